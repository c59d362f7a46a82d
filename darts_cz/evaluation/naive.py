"""The seasonal-naive forecast that a network has to beat."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from darts import TimeSeries
from numpy.typing import NDArray
from statsmodels.tsa.stattools import acf

from darts_cz.evaluation.scoring import Forecasts

CYCLES = [pd.Timedelta(days=days) for days in (1 / 24, 1, 7, 365.25)]
MAX_SEASON = 400
SAMPLED_SERIES = 50


def infer_season(train: Sequence[TimeSeries], horizon: int) -> int:
    """Return the period, or 1, whose repetition best forecasts the training part this far."""
    sample = [series for series in train[:SAMPLED_SERIES] if len(series) > 3]
    if not sample:
        return 1
    longest = min(MAX_SEASON, int(np.median([len(series) for series in sample])) // 2)
    values = [series.values(copy=False)[:, 0] for series in sample if len(series) >= 2 * longest]
    if sample[0].has_datetime_index:
        times = sample[0].time_index
        step = (times[-1] - times[0]) / (len(times) - 1)
        periods = [period for cycle in CYCLES if 1 < (period := round(cycle / step)) <= longest]
    else:
        periods = [_strongest_lag(values, longest)]
    ahead = np.arange(min(horizon, longest))

    def error(period: int) -> float:
        lags, counts = np.unique(period * (ahead // period + 1), return_counts=True)
        return float(counts @ np.array([_repeat_error(values, lag) for lag in lags]))

    return min([1, *periods], key=error)


def _strongest_lag(values: list[NDArray], longest: int) -> int:
    varying = [np.diff(one) for one in values if np.ptp(np.diff(one)) > 0]
    if longest < 4 or not varying:
        return 1
    correlation = np.mean([acf(steps, nlags=longest - 1) for steps in varying], axis=0)
    falls = int(np.argmax(correlation < 0))
    lag = falls + int(np.argmax(correlation[falls:]))
    return lag if lag > 1 and correlation[lag] > 0.3 else 1


def seasonal_naive(
    series: TimeSeries, starts: NDArray, horizon: int, season: int, shift: int, spread: bool
) -> Forecasts:
    """Repeat the last season seen. With `spread`, add the quantiles of its earlier errors."""
    values = series.values(copy=False)
    seen = starts[0] - shift
    season = season if season < seen else 1
    lags = season * ((np.arange(horizon) + shift) // season + 1)
    forecasts = values[starts[:, None] + np.arange(horizon) - lags][..., None]
    if spread:
        levels = np.linspace(0.005, 0.995, 100)
        errors = {
            lag: np.quantile(values[lag:seen] - values[: seen - lag], levels, axis=0).T
            for lag in set(np.minimum(lags, seen - 1))
        }
        forecasts = forecasts + np.stack([errors[min(lag, seen - 1)] for lag in lags])
    return Forecasts(starts, forecasts)


def _repeat_error(values: list[NDArray], lag: int) -> float:
    return sum(np.abs(one[lag:] - one[:-lag]).mean() / (one.std() or 1) for one in values)
