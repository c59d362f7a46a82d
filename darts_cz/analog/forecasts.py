"""Forecasts a panel a group of series at a time, and keeps each forecast within its limits."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from joblib import Parallel, cpu_count, delayed
from numpy.typing import NDArray

from darts_cz.analog.limits import within_limits
from darts_cz.analog.panel import Panel
from darts_cz.analog.view import View
from darts_cz.levels import OUTPUTS

CELLS_AT_ONCE = 200_000
MOST_THREADS = 8  # Beyond this they wait for each other in Python.


class Request(NamedTuple):
    """Each line of the panel is to be forecast from its origin. A line may come several times."""

    panel: Panel
    lines: NDArray
    origins: NDArray
    horizon: int


def forecast_in_groups(
    request: Request,
    view_of: Callable[[Panel], View],
    shares_of: Callable[[View, NDArray, NDArray], NDArray],
    most_threads: int = MOST_THREADS,
) -> NDArray:
    """Return `(origins, horizon, OUTPUTS)` values.

    `shares_of` takes a group's view, series in it and their origins. It gives their forecasts in
    shares of each series' size.
    """
    panel, lines, origins, horizon = request
    forecasts, distinct = np.empty((len(lines), horizon, OUTPUTS)), np.unique(lines)
    size = max(1, CELLS_AT_ONCE // panel.calendar.length)
    groups = [distinct[first : first + size] for first in range(0, len(distinct), size)]

    def forecast_group(group: NDArray) -> None:
        wanted = np.flatnonzero((group[0] <= lines) & (lines <= group[-1]))
        view = view_of(panel.take(group))
        series, starts = group.searchsorted(lines[wanted]), origins[wanted]
        values = shares_of(view, series, starts) * view.units[series, None, None]
        histories = (view.panel.values[s, :end] for s, end in zip(series, starts, strict=True))
        closed = view.closures.ahead(series, starts, horizon)
        forecasts[wanted] = within_limits(values, histories, closed)

    # No group affects another, so the result is the same on any number of cores.
    threads = min(len(groups), cpu_count(), most_threads)
    Parallel(threads, backend="threading")(map(delayed(forecast_group), groups))
    return forecasts
