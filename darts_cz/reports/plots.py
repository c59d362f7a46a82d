"""Figures of results. They are made without pyplot, so no window opens and none leaks."""

import io
import math
import textwrap
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
from matplotlib import dates, ticker
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from numpy.typing import NDArray

VERDICT_COLOURS = {"better": "#1b7837", "worse": "#b2182b", "unclear": "#555555"}
LINE_COLOURS = ("#e08214", "#2166ac", "#1b7837")
WIDEST_RATIO = 5.0  # Intervals are cut here, so that a wide one does not squeeze the others.
LONGEST_PLOT = 400  # Forecast steps. More would blur together.
_ALWAYS_SHOWN = (0.9, 1.1)  # Ratios, so that a tiny difference does not fill the axis.
_MARGIN = 1.05  # A factor, as the axis is logarithmic.
# The axis' right end over its left. Wider axes get fewer ticks, so that their labels fit.
_LOG_TICKS_ABOVE, _SPARSE_TICKS_FROM = 2, 12
_MOST_IN_ONE_COLUMN = 3  # More panels would make the figure too tall.
_HISTORY_STEPS, _HISTORY_HORIZONS = 36, 5  # The longer is shown, so that the forecast has room.
_DOTTED_BELOW = 9  # A history of fewer steps hardly shows as a line.


class NotebookFigure(Figure):
    """Shows itself in a notebook even where pyplot has not been set up."""

    def _repr_png_(self) -> bytes:
        image = io.BytesIO()
        self.savefig(image, format="png", dpi=130)
        return image.getvalue()


def new_figure(height: float, width: float = 8.0) -> NotebookFigure:
    return NotebookFigure(figsize=(width, height), layout="constrained")


def ratios(table: pd.DataFrame) -> NotebookFigure:
    rows = table.iloc[1:]
    figure = new_figure(1.1 + 0.5 * len(rows))
    axes = figure.subplots()
    bounds = rows[["ci_low", "ci_high"]].clip(1 / WIDEST_RATIO, WIDEST_RATIO)
    ends = np.r_[bounds.to_numpy().ravel(), rows.ratio, _ALWAYS_SHOWN]
    left, right = np.nanmin(ends) / _MARGIN, np.nanmax(ends) * _MARGIN
    for place, (_, row) in enumerate(rows.iterrows()):
        colour = VERDICT_COLOURS[row.verdict]
        axes.hlines(place, max(row.ci_low, left), min(row.ci_high, right), colour, linewidth=2.5)
        axes.plot(row.ratio, place, "o", color=colour, markersize=8)
    labels = [f"{_short(name)}: {verdict}" for name, verdict in rows.verdict.items()]
    axes.set_yticks(range(len(rows)), labels, parse_math=False)
    axes.axvline(1, color="black", linewidth=1)
    axes.set(xscale="log", xlim=(left, right), ylim=(len(rows) - 0.5, -0.5))
    axes.set_xlabel(f"Error over that of {table.index[0]} (lower is better)", parse_math=False)
    steps = (1, 1.25, 1.5, 2, 3, 4, 5, 6, 8) if right / left < _SPARSE_TICKS_FROM else (1, 2, 5)
    axes.xaxis.set_major_locator(
        ticker.LogLocator(subs=steps) if right / left > _LOG_TICKS_ABOVE else ticker.MaxNLocator(7)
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
    band: NDArray | None


def forecasts(panels: Sequence[Panel]) -> NotebookFigure:
    figure = new_figure(0.6 + 2.4 * len(panels))
    rows = figure.subplots(len(panels), squeeze=False)[:, 0]
    for (title, series, start, lines, band), axes in zip(panels, rows, strict=True):
        times = series.index
        end = min(len(series), start + LONGEST_PLOT)
        shown = slice(max(0, start - (end - start)), end)
        axes.plot(times[shown], series.iloc[shown], "k", linewidth=1, label="truth")
        for (name, values), colour in zip(lines.items(), LINE_COLOURS, strict=False):
            line = values[: end - start]
            axes.plot(times[start : start + len(line)], line, color=colour, label=_short(name))
        axes.axvline(times[start], color="grey", linestyle=":")
        if band is not None:
            low, high = band[:, : end - start]
            colour = LINE_COLOURS[min(1, len(lines) - 1)]
            axes.fill_between(
                times[start : start + len(low)], low, high, color=colour, alpha=0.2, lw=0
            )
        _finish(axes, title.removeprefix("series: "), times)
    return _with_legend(figure)


class Outlook(NamedTuple):
    """`ahead` has the band's low end, the forecast and the high end in its columns."""

    title: str
    history: pd.Series
    ahead: pd.DataFrame


def outlooks(panels: Sequence[Outlook], share: float) -> NotebookFigure:
    columns = 2 if len(panels) > _MOST_IN_ONE_COLUMN else 1
    rows = math.ceil(len(panels) / columns)
    row_height = 3.2 if rows == 1 else 2.1
    figure = new_figure(0.5 + row_height * rows)
    colour = LINE_COLOURS[1]
    for place, (title, history, ahead) in enumerate(panels, start=1):
        axes = figure.add_subplot(rows, columns, place)
        history = history.iloc[-max(_HISTORY_STEPS, _HISTORY_HORIZONS * len(ahead)) :]
        marker = "." if len(history) < _DOTTED_BELOW else ""
        axes.plot(history, "k", linewidth=1, marker=marker, label="history")
        # Starting at the last value, even one step shows as a line and a band.
        times = history.index[-1:].append(ahead.index)
        low, forecast, high = np.vstack([np.full(3, history.iloc[-1]), ahead]).T
        axes.plot(times, forecast, color=colour, label="forecast")
        axes.fill_between(
            times, low, high, color=colour, alpha=0.2, lw=0, label=f"{share:.0%} band"
        )
        _finish(axes, title, times)
    return _with_legend(figure)


def _finish(axes: Axes, title: str, times: pd.Index) -> None:
    axes.set_title(_short(title, 48), loc="left", size=11, parse_math=False)
    axes.spines[["top", "right"]].set_visible(False)
    if isinstance(times, pd.DatetimeIndex):
        locator = dates.AutoDateLocator(times.tz, minticks=3, maxticks=7)
        axes.xaxis.set_major_locator(locator)
        axes.xaxis.set_major_formatter(dates.ConciseDateFormatter(locator, times.tz))


def _with_legend(figure: NotebookFigure) -> NotebookFigure:
    handles, labels = figure.axes[0].get_legend_handles_labels()
    legend = figure.legend(handles, labels, loc="outside lower center", ncols=4, frameon=False)
    for text in legend.get_texts():
        text.set_parse_math(False)
    return figure


def _short(text: object, width: int = 36) -> str:
    return textwrap.fill(str(text), width, max_lines=2, placeholder="…")
