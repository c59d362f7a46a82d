"""The latest origins in the training data, on which the members are tested."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from darts_cz.darts_adapter.data.ranges import counted_cells
from darts_cz.forecasting.preparation import Origins, Prepared, series_and_seen

# About so many steps are forecast, from a bounded number of origins in all and in each series.
FORECAST_STEPS, ORIGINS, ROUNDS = 6000, (12, 300), (3, 24)
# A test starts no earlier than this share of a series, unless one horizon takes more.
EARLIEST_SHARE = 0.6


@dataclass(frozen=True)
class HeldOut:
    data: Prepared
    origins: Origins

    @classmethod
    def of(cls, data: Prepared, needs_steps: int) -> "HeldOut":
        """Every origin has seen at least `needs_steps`. There are none if the series are short."""
        horizon, lengths = data.task.horizon, np.array([len(s) for s in data.clean.series])
        # An excluded opening is filled from the first value after it, which a test must have seen.
        earliest = needs_steps + _excluded_openings(data)
        usable = np.flatnonzero(lengths - horizon >= earliest)
        if not len(usable):
            return cls(data, {})
        lasts = lengths - horizon
        rooms = (lasts - np.maximum(earliest, EARLIEST_SHARE * lengths)).clip(0).astype(int)
        wanted = int(np.clip(FORECAST_STEPS // (horizon * data.width), *ORIGINS))
        rounds = int(np.clip(-(-wanted // len(usable)), *ROUNDS))
        stride = int(np.clip(np.median(rooms[usable]) // (rounds - 1), 1, horizon))
        picks = np.linspace(0, len(usable) - 1, min(len(usable), wanted // rounds))
        origins = {}
        for index in usable[picks.round().astype(int)].tolist():
            last, earlier = int(lasts[index]), min(rounds - 1, int(rooms[index]) // stride)
            origins[index] = range(last - earlier * stride, last + 1, stride)
        return cls(data, origins)

    @cached_property
    def outcomes(self) -> NDArray:
        """`(origins, horizon, targets)`, with NaN where a step is excluded."""
        return self.data.outcomes(self.origins)

    @cached_property
    def scales(self) -> NDArray:
        """`(origins, 1, targets)`: each series' usual change over a season, and at least tiny."""
        season, scales = self.data.task.season, []
        for index, run in self.origins.items():
            values = self.data.clean.series[index].values(copy=False)
            lag = season if len(values) > 2 * season else 1
            change = np.abs(values[lag:] - values[:-lag]).mean(axis=0)
            scales += [np.where(change > 0, change, np.inf)] * len(run)
        return np.array(scales)[:, None]

    @cached_property
    def moments(self) -> NDArray:
        """`(origins,)`: a number for each, which is the same for those that start at one time."""
        pairs = zip(*series_and_seen(self.origins), strict=True)
        times = [self.data.clean.series[index].time_index[seen] for index, seen in pairs]
        return np.unique(times, return_inverse=True)[1]

    @property
    def evidence(self) -> float:
        """About how many unrelated forecasts these are worth. Series often err together."""
        horizon = self.data.task.horizon
        periods = [1 + (run[-1] - run[0]) / horizon for run in self.origins.values()]
        return float(np.mean(periods) * np.sqrt(len(periods) * self.data.width))


def _excluded_openings(data: Prepared) -> NDArray:
    """How many steps come before each series' first one that counts."""
    weights = data.clean.sample_weight
    if not isinstance(weights, list):
        return np.zeros(len(data.clean.series), dtype=int)
    counted = map(counted_cells, data.clean.series, weights)
    return np.array([cells.any(axis=1).argmax() for cells in counted])
