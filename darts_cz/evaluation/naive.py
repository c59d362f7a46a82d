"""The seasonal-naive forecast that a network has to beat."""

from collections.abc import Sequence

import numpy as np
from darts import TimeSeries
from numpy.typing import NDArray

from darts_cz.darts_adapter.data.histories import calendar_periods
from darts_cz.seasons import find_season

LEVELS = np.linspace(0.005, 0.995, 100)
MAX_SEASON = 400
SAMPLED_SERIES = 50
# A season shows only against a forecast this long, even when the horizon is shorter.
SEASON_REACH = 24


def season_of(train: Sequence[TimeSeries], horizon: int) -> int:
    """The season to model: a year of months or quarters, or the best cycle of finer steps."""
    longest = max(train, key=len)
    if (periods := calendar_periods(longest)) in ((4,), (12,)) and len(longest) > periods[0]:
        return int(periods[0])
    return infer_season(train, max(horizon, SEASON_REACH))


def infer_season(train: Sequence[TimeSeries], horizon: int) -> int:
    """Return the period, or 1, whose repetition best forecasts the training part this far."""
    sample = [series for series in train[:SAMPLED_SERIES] if len(series) > 3]
    if not sample:
        return 1
    longest = min(MAX_SEASON, int(np.median([len(series) for series in sample])) // 2)
    values = [series.values(copy=False)[:, 0] for series in sample if len(series) >= 2 * longest]
    expected = [round(p) for p in calendar_periods(sample[0]) if round(p) <= longest]
    ahead = np.arange(min(horizon, longest))

    def error(period: int) -> float:
        lags, counts = np.unique(period * (ahead // period + 1), return_counts=True)
        return float(counts @ np.array([_repeat_error(values, lag) for lag in lags]))

    return find_season(values, expected, 0 if sample[0].has_datetime_index else longest, error)


class SeasonalNaive:
    """Repeats the last season. With `spread`, it adds quantiles of its errors so far."""

    def __init__(
        self, values: NDArray, seen: int, horizon: int, season: int, shift: int, spread: bool
    ) -> None:
        season = season if season < seen else 1
        ahead = np.arange(horizon) + shift
        lags = season * (ahead // season + 1)
        self.values, self.steps = values, ahead - lags
        self.errors = np.zeros((horizon, values.shape[1], 1))
        if spread:
            errors = {
                lag: _mirrored_quantiles(values[lag:seen] - values[: seen - lag])
                for lag in set(np.minimum(lags, seen - 1))
            }
            self.errors = np.stack([errors[min(lag, seen - 1)] for lag in lags])
        self.cells = self.errors.size

    def forecast(self, origins: NDArray) -> NDArray:
        """Return `(origins, horizon, components, samples)` values."""
        return self.values[origins[:, None] + self.steps][..., None] + self.errors


def _mirrored_quantiles(errors: NDArray) -> NDArray:
    """With their mirror images, so that the median stays the seasonal-naive forecast."""
    return np.quantile(np.vstack([errors, -errors]), LEVELS, axis=0).T


def _repeat_error(values: list[NDArray], lag: int) -> float:
    return sum(np.abs(line[lag:] - line[:-lag]).mean() / (line.std() or 1) for line in values)
