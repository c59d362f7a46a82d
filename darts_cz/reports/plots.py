"""Figures of a comparison. They are made without pyplot, so no window opens and none leaks."""

import io
import textwrap
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
from matplotlib import dates, ticker
from matplotlib.figure import Figure
from numpy.typing import NDArray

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


class Panel(NamedTuple):
    """One component's true values, and each candidate's forecasts end to end from step `start`."""

    title: str
    truth: pd.Series
    start: int
    lines: dict[str, NDArray]


def forecasts(panels: Sequence[Panel]) -> NotebookFigure:
    figure = new_figure(0.6 + 2.4 * len(panels))
    rows = figure.subplots(len(panels), squeeze=False)[:, 0]
    for (title, series, start, lines), axes in zip(panels, rows, strict=True):
        times = series.index
        end = min(len(series), start + LONGEST_PLOT)
        shown = slice(max(0, start - (end - start)), end)
        axes.plot(times[shown], series.iloc[shown], "k", linewidth=1, label="truth")
        for (name, values), colour in zip(lines.items(), LINE_COLOURS, strict=False):
            line = values[: end - start]
            axes.plot(times[start : start + len(line)], line, color=colour, label=_short(name))
        axes.axvline(times[start], color="grey", linestyle=":")
        axes.set_title(_short(title.removeprefix("series: "), 80), loc="left", parse_math=False)
        axes.spines[["top", "right"]].set_visible(False)
        if isinstance(times, pd.DatetimeIndex):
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
