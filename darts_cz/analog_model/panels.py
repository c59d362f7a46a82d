"""Lays Darts series out as a `Panel`, with one line for each series and component."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from darts import TimeSeries
from darts.utils.utils import generate_index
from numpy.typing import NDArray

from darts_cz.analog.calendar import Calendar
from darts_cz.analog.panel import Panel
from darts_cz.darts_adapter.data.ranges import cell_weights
from darts_cz.evaluation.data import Data, times_at

ONE_DAY = pd.Timedelta(days=1)
# Older steps are not read: they are over six years of hours.
MOST_STEPS = 60_000
MOST_CELLS = 200_000_000
# These periods are dated by their last day. A week that is dated on another day starts on it.
END_DATED_WEEKS = ("W-FRI", "W-SAT", "W-SUN")
END_DATED = ("ME", "QE", "YE", "BME", "BQE", "BYE")


@dataclass(frozen=True)
class Placed:
    """A panel, and where each series starts on its timeline."""

    panel: Panel
    starts: NDArray
    width: int

    def lines(self, series: NDArray) -> NDArray:
        """The lines of each series' components in turn."""
        return (series[:, None] * self.width + np.arange(self.width)).ravel()

    def steps(self, series: NDArray, seen: NDArray) -> NDArray:
        """For those lines, the step that follows so many of their series' own."""
        return np.repeat(self.starts[series] + seen, self.width)

    def by_series(self, values: NDArray) -> NDArray:
        """Turn `(lines, horizon, ...)` values into `(series, horizon, components, ...)` ones."""
        return values.reshape(-1, self.width, *values.shape[1:]).swapaxes(1, 2)


def placed(
    data: Data, known: Sequence[int], horizon: int, calendar_of: Callable[[pd.Index], Calendar]
) -> Placed:
    """`calendar_of` gets the times of all the steps, and of one more."""
    first = data.series[0]
    for name, series in zip(data.names, data.series, strict=True):
        if series.freq != first.freq:
            raise ValueError(f"{name} has steps of {series.freq}, unlike {data.names[0]}.")
    begins, ends = times_at(data.series, 0), times_at(data.series, -1)
    start, end = data.series[begins.argmin()].start_time(), data.series[ends.argmax()].end_time()
    length = len(generate_index(start, end, freq=first.freq)) + horizon + 1
    times = generate_index(start, length=length + 1, freq=first.freq)
    starts = times.searchsorted(begins)
    skipped = max(0, (starts + known).min() - MOST_STEPS)
    times, starts, length = times[skipped:], starts - skipped, length - skipped
    if len(starts) * first.width * length > MOST_CELLS:
        raise ValueError(
            f"{len(starts):,} series from {times[0]} to {end} are over the limit of "
            f"{MOST_CELLS:,} steps in all. Leave out the oldest rows, or some of the series."
        )

    def laid_out(arrays: Iterable[NDArray], absent: float) -> NDArray:
        table = np.full((len(starts), first.width, length), absent)
        for lines, start, values in zip(table, starts.tolist(), arrays, strict=True):
            lines[:, max(0, start) : start + len(values)] = values[max(0, -start) :].T
        return table.reshape(-1, length)

    weights = None
    if isinstance(data.sample_weight, list):
        weights = laid_out(map(cell_weights, data.series, data.sample_weight), 0.0)

    def for_each_line(by_series: NDArray) -> NDArray:
        return np.repeat(by_series, first.width, axis=0) if first.width > 1 else by_series

    panel = Panel(
        calendar=calendar_of(times),
        values=laid_out((series.values(copy=False) for series in data.weighted_series()), np.nan),
        future=for_each_line(_covariates(data.future_covariates, times[:-1], len(starts))),
        past=for_each_line(_covariates(data.past_covariates, times[:-1], len(starts))),
        statics=_statics(data.series),
        known=for_each_line(starts + known),
        weights=weights,
    )
    return Placed(panel, starts, first.width)


def edges_of(times: pd.DatetimeIndex, freq: pd.offsets.BaseOffset) -> pd.DatetimeIndex:
    """Where each step starts, also if its date names its end."""
    is_end = freq.name in END_DATED_WEEKS or freq.name.partition("-")[0] in END_DATED
    return times - freq + ONE_DAY if is_end else times


def _covariates(group: list[TimeSeries] | None, times: pd.Index, count: int) -> NDArray:
    """Beyond its ends, a covariate holds its nearest value."""
    table = np.empty((count, len(times), group[0].width if group else 0))
    for rows, series in zip(table, group or (), strict=False):
        steps = np.arange(len(times)) - times.searchsorted(series.start_time())
        if series.start_time() < times[0]:
            steps += series._time_index.searchsorted(times[0])
        rows[:] = series.values(copy=False)[steps.clip(0, len(series) - 1)]
    return table


def _statics(group: list[TimeSeries]) -> NDArray:
    """`(lines, static covariates)`."""
    width = group[0].width
    if group[0].static_covariates is None:
        return np.empty((len(group) * width, 0))
    try:
        tables = [series.static_covariates.to_numpy(float) for series in group]
    except (AttributeError, ValueError):
        raise ValueError(
            "Every series needs the same static covariates, as numbers. Darts' "
            "StaticCovariatesTransformer turns text into those."
        ) from None
    return np.concatenate([np.broadcast_to(table, (width, table.shape[1])) for table in tables])
