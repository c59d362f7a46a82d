"""Figures of a comparison. They are made without pyplot, so no window opens and none leaks."""

import io
import textwrap

import numpy as np
import pandas as pd
from matplotlib import dates, ticker
from matplotlib.figure import Figure
from numpy.typing import NDArray

from darts_cz.evaluation.backtest import Backtest

VERDICT_COLOURS = {"better": "#1b7837", "worse": "#b2182b", "unclear": "#555555"}
LINE_COLOURS = ("#e08214", "#2166ac", "#1b7837")
WIDEST_RATIO = 5.0
LONGEST_PLOT = 400


class NotebookFigure(Figure):
    """Shows itself in a notebook even where pyplot has not been set up."""

    def _repr_png_(self) -> bytes:
        image = io.BytesIO()
        self.savefig(image, format="png", dpi=130)
        return image.getvalue()


def new_figure(height: float, width: float = 8.0) -> NotebookFigure:
    return NotebookFigure(figsize=(width, height), layout="constrained")


def ratios(table: pd.DataFrame) -> NotebookFigure:
    rows = table.drop("none")
    figure = new_figure(1.1 + 0.5 * len(rows))
    axes = figure.subplots()
    bounds = rows[["ci_low", "ci_high"]].clip(1 / WIDEST_RATIO, WIDEST_RATIO)
    ends = np.r_[bounds.to_numpy().ravel(), rows.ratio, 0.9, 1.1]
    left, right = np.nanmin(ends) / 1.05, np.nanmax(ends) * 1.05
    for place, (_, row) in enumerate(rows.iterrows()):
        colour = VERDICT_COLOURS[row.verdict]
        axes.hlines(place, max(row.ci_low, left), min(row.ci_high, right), colour, linewidth=2.5)
        axes.plot(row.ratio, place, "o", color=colour, markersize=8)
    labels = [f"{_short(name)}: {verdict}" for name, verdict in rows.verdict.items()]
    axes.set_yticks(range(len(rows)), labels, parse_math=False)
    axes.axvline(1, color="black", linewidth=1)
    axes.set(xscale="log", xlim=(left, right), ylim=(len(rows) - 0.5, -0.5))
    axes.set_xlabel("Error over the error without augmentation (lower is better)")
    steps = (1, 1.25, 1.5, 2, 3, 4, 5, 6, 8) if right / left < 12 else (1, 2, 5)
    axes.xaxis.set_major_locator(
        ticker.LogLocator(subs=steps) if right / left > 2 else ticker.MaxNLocator(7)
    )
    axes.xaxis.set_major_formatter("{x:.3g}")
    axes.xaxis.set_minor_locator(ticker.NullLocator())
    axes.spines[["top", "right"]].set_visible(False)
    return figure


def forecasts(backtest: Backtest, starts: NDArray, lines: dict[str, NDArray]) -> NotebookFigure:
    """Draw each candidate's `(units, steps)` forecasts, from each series' step in `starts`."""
    units = len(lines["none"])
    figure = new_figure(0.6 + 2.4 * units)
    for unit, axes in enumerate(figure.subplots(units, squeeze=False)[:, 0]):
        row, component = divmod(unit, backtest.real.series[0].width)
        series = backtest.real.series[backtest.scored[row]]
        times, start = series.time_index, starts[row]
        end = min(len(series), start + LONGEST_PLOT)
        shown = slice(max(0, start - (end - start)), end)
        axes.plot(times[shown], series.values()[shown, component], "k", linewidth=1, label="truth")
        for (name, values), colour in zip(lines.items(), LINE_COLOURS, strict=False):
            line = values[unit, : end - start]
            axes.plot(times[start : start + len(line)], line, color=colour, label=_short(name))
        axes.axvline(times[start], color="grey", linestyle=":")
        title = f"{backtest.real.names[backtest.scored[row]]}: {series.components[component]}"
        axes.set_title(_short(title.removeprefix("series: "), 80), loc="left", parse_math=False)
        axes.spines[["top", "right"]].set_visible(False)
        if series.has_datetime_index:
            axes.xaxis.set_major_formatter(
                dates.ConciseDateFormatter(axes.xaxis.get_major_locator())
            )
    handles, labels = figure.axes[0].get_legend_handles_labels()
    legend = figure.legend(handles, labels, loc="outside lower center", ncols=4, frameon=False)
    for text in legend.get_texts():
        text.set_parse_math(False)
    return figure


def _short(text: object, width: int = 36) -> str:
    return textwrap.fill(str(text), width, max_lines=2, placeholder="…")
