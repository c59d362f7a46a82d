"""Bagged ETS's bootstrap (Bergmeir, Hyndman and Benítez 2016), cut into windows."""

from collections.abc import Sequence
from contextlib import suppress

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray
from scipy.special import boxcox, inv_boxcox
from statsmodels.nonparametric.smoothers_lowess import lowess
from statsmodels.tsa.seasonal import STL

from darts_cz.simulation.history import History
from darts_cz.simulation.pool import (
    Pool,
    Shape,
    joined,
    quietly,
    sampled,
    start_chances,
    windows_each,
)
from darts_cz.simulation.scales import dormant
from darts_cz.simulation.structure import Structure

# Scaling has hidden the true zero, so Box-Cox takes it to lie this many ranges below the values.
OFFSET = 0.5
# Residuals are drawn in blocks of two seasons, or of this many steps, as in the paper.
UNSEASONAL_BLOCK = 8
TREND_NEIGHBOURS = 6  # The paper's span for the trend of a series with no season.
# STL's seasonal smoother spans this many times the series, which holds the season fixed.
FIXED_SEASON_SPAN = 10
POWERS = np.linspace(0, 1, 21)  # Box-Cox is tried from the logarithm to no change.


def bootstrapped_pool(series: Sequence[History], shape: Shape) -> Pool:
    histories, rng = sampled(series, shape), np.random.default_rng(shape.seed)
    count = windows_each(histories, shape)
    with quietly():
        return joined(
            {index: _windows(history, shape, count, rng) for index, history in histories.items()}
        )


def _windows(history: History, shape: Shape, count: int, rng: Generator) -> tuple[NDArray, NDArray]:
    chances = start_chances(history, shape)
    if not chances.any():
        starts = np.empty(0, dtype=int)
    elif history.starts is None:
        starts = rng.integers(len(chances), size=count)
    else:
        starts = rng.choice(len(chances), count, p=chances / chances.sum())
    times = starts[:, None] + np.arange(shape.length)
    target, seed = history.target[times], rng.integers(2**32)
    for channel, values in enumerate(history.target.T):
        with suppress(ValueError):  # A channel that is too short or constant stays real.
            structure = Structure.of(values, history.covariates, history.periods, shape.inputs, 0)
            # With one seed, channels of one season take the same blocks, and stay correlated.
            resampled = _resampled(structure, times, np.random.default_rng(seed))
            resampled = structure.low + structure.span * resampled
            target[..., channel] = np.where(dormant(values)[times], values[times], resampled)
    return target, history.covariates[times]


def _resampled(structure: Structure, times: NDArray, rng: Generator) -> NDArray:
    """Keep the trend, the season and the covariates' effects, and draw the rest in blocks."""
    steps, season, effects = len(structure.values), structure.season, structure.effects
    unexplained = structure.values - effects
    positive = unexplained - unexplained.min() + OFFSET
    power = _guerrero(positive, max(2, season))
    values = boxcox(positive, power)
    if season > 1:
        span = FIXED_SEASON_SPAN * steps + 1
        remainder = STL(values, season, seasonal=span, seasonal_deg=0).fit().resid
    else:
        trend = lowess(values, np.arange(steps), TREND_NEIGHBOURS / steps, 0, return_sorted=False)
        remainder = values - trend
    block = min(2 * season if season > 1 else UNSEASONAL_BLOCK, steps // 2)
    count, length = times.shape
    which, within = np.divmod(rng.integers(block, size=(count, 1)) + np.arange(length), block)
    firsts = rng.integers(steps - block + 1, size=(count, length // block + 2))
    drawn = remainder[np.take_along_axis(firsts, which, axis=1) + within]
    resampled = inv_boxcox((values - remainder)[times] + drawn, power)
    return resampled + unexplained.min() - OFFSET + effects[times]


def _guerrero(values: NDArray, season: int) -> float:
    """The power from 0 to 1 under which each season's spread varies least (Guerrero 1993)."""
    seasons = values[len(values) % season :].reshape(-1, season)
    spreads = seasons.std(axis=1) / seasons.mean(axis=1) ** (1 - POWERS[:, None])
    return float(POWERS[np.nan_to_num(spreads.std(axis=1) / spreads.mean(axis=1)).argmin()])
