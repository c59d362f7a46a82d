"""Exponential smoothing and Theta for thousands of series at once.

A library fits one series in a tenth of a second, which a panel cannot afford. Here every series
and every setting of a fixed grid advance together, one step at a time.
"""

from collections.abc import Sequence
from itertools import product
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import softmax
from statsmodels.tsa.seasonal import seasonal_decompose

from darts_cz.seasons import find_season

ALPHAS = (0.03, 0.1, 0.2, 0.35, 0.5, 0.7, 0.85, 1.0)
# Each is the slope's rate of change as a share of the level's, its damping, and its start as a
# share of the whole series' slope, or NaN for the slope of the first steps.
TRENDS = ((0, 0, 0), (0.03, 0.98, np.nan), (0.1, 0.9, np.nan), (0.4, 0.85, np.nan), (0, 1, 1))
THETA_DRIFTS = (0.5, 1.0)
GAMMAS = (0.0, 0.15, 0.4)
MOST_STEPS, MOST_CELLS = 400, 2**22
# Below 1, a forecast draws on more settings than their likelihood alone would allow.
TEMPER = 0.5


class Smoothed(NamedTuple):
    """`(series, horizon)` forecasts, and the standard deviations of their errors."""

    mean: NDArray
    spread: NDArray


def ets(histories: Sequence[NDArray], season: int, horizon: int) -> Smoothed:
    """Holt-Winters with a damped trend or none, averaged over its settings by Akaike weights."""
    settings = product(ALPHAS, TRENDS, GAMMAS if season > 1 else (0,))
    grid = [(a, a * b, phi, drift, g * (1 - a)) for a, (b, phi, drift), g in settings]
    return _in_chunks(histories, season, horizon, np.array(grid))


def theta(histories: Sequence[NDArray], season: int, horizon: int) -> Smoothed:
    """Simple smoothing with a share of the linear trend as its drift (Hyndman and Billah 2003)."""
    grid = [(alpha, 0, 1, drift, 0) for alpha, drift in product(ALPHAS, THETA_DRIFTS)]
    return _in_chunks(histories, season, horizon, np.array(grid))


def _in_chunks(histories: Sequence[NDArray], season: int, horizon: int, grid: NDArray) -> Smoothed:
    size, steps = max(1, MOST_CELLS // (len(grid) * (season + horizon))), MOST_STEPS + 3 * season
    parts = [
        _smooth([past[-steps:] for past in histories[i : i + size]], season, horizon, grid)
        for i in range(0, len(histories), size)
    ]
    return Smoothed(*map(np.concatenate, zip(*parts, strict=True)))


class _Start(NamedTuple):
    """A series in units of its size, and its first state. Its last step ends the `pattern`."""

    values: NDArray
    size: float
    pattern: NDArray
    is_seasonal: bool
    is_product: bool
    level: float
    slope: float
    overall_slope: float

    @classmethod
    def of(cls, history: NDArray, season: int) -> "_Start":
        size = float(np.abs(history).mean()) or 1.0
        values, steps = history / size, len(history)
        is_product = bool(values.min() > 0.05)
        pattern = np.full(season, float(is_product))
        if is_seasonal := find_season([values], [season]) > 1:
            kind = "multiplicative" if is_product else "additive"
            pattern = seasonal_decompose(values, kind, period=season).seasonal[-season:]
        seasonal = pattern[np.arange(-steps, 0) % season]
        adjusted = values / seasonal if is_product else values - seasonal
        slope = _slope(first := adjusted[: max(10, 2 * season)])
        level = first[:4].mean() - slope * (min(4, steps) + 1) / 2
        return cls(values, size, pattern, is_seasonal, is_product, level, slope, _slope(adjusted))


def _slope(values: NDArray) -> float:
    time = np.arange(len(values)) - (len(values) - 1) / 2
    return float(time @ values / (time @ time)) if len(values) > 3 else 0.0


def _smooth(
    histories: list[NDArray], season: int, horizon: int, grid: NDArray
) -> tuple[NDArray, NDArray]:
    """States are `(series, settings)`. The series end together, and each waits for its start."""
    starts = [_Start.of(history, season) for history in histories]
    columns = [np.array(column)[:, None] for column in [*zip(*starts, strict=True)][1:]]
    size, pattern, is_seasonal, is_product, level, slope, overall = columns
    counts = np.array([len(history) for history in histories])[:, None]
    table = np.full((counts.max(), len(starts), 1), np.nan)
    for column, start in enumerate(starts):
        table[len(table) - len(start.values) :, column, 0] = start.values
    alpha, beta, phi, drift, gamma = grid.T
    gamma = gamma * is_seasonal
    slope = np.where(np.isnan(drift), slope, drift * overall)
    level = level + np.zeros_like(slope)
    pattern = np.repeat(pattern.T.swapaxes(1, 2), len(grid), axis=2)
    squares = np.zeros_like(level)
    for step, value in enumerate(table, start=-len(table)):
        begun, seasonal, base = ~np.isnan(value), pattern[step % season], level + phi * slope
        factor = np.where(is_product, seasonal, 1.0)
        error = np.where(begun, value - np.where(is_product, base * seasonal, base + seasonal), 0)
        # Where the season multiplies, errors grow with the level too.
        squares += np.square(error / np.where(is_product, value, 1.0), where=begun, out=0 * error)
        level = np.where(begun, base + alpha * error / factor, level)
        slope = np.where(begun, phi * slope + beta * error / factor, slope)
        seasonal += gamma * error / np.where(is_product, np.maximum(base, 0.05), 1.0)
        np.maximum(seasonal, np.where(is_product, 0.01, -np.inf), out=seasonal)
    spent = 2 + (phi > 0) + 2 * (beta > 0) + is_seasonal * (season - 1)
    weights = softmax(-TEMPER * (counts / 2 * np.log(squares + 1e-20) + spent), axis=1)
    ahead = np.arange(1, horizon + 1)[:, None, None]
    damped, seasonal = np.cumsum(phi**ahead, axis=0), pattern[np.arange(horizon) % season]
    base = level + damped * slope
    means = np.where(is_product, base * seasonal, base + seasonal)
    echoes = np.square(alpha + beta * damped + gamma * (ahead % season == 0))
    variances = squares / np.maximum(counts - spent, counts / 2) * (1 + echoes.cumsum(0) - echoes)
    variances = variances * np.where(is_product, np.square(np.maximum(base, level) * seasonal), 1.0)
    mean = (weights * means).sum(axis=2)
    variance = (weights * (variances + np.square(means - mean[..., None]))).sum(axis=2)
    return mean.T * size, np.sqrt(variance).T * size
