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
UNSEASONAL_BLOCK = 8


def bootstrapped_pool(series: Sequence[History], shape: Shape) -> Pool:
    histories, rng = sampled(series, shape), np.random.default_rng(shape.seed)
    count = windows_each(histories, shape)
    with quietly():
        return joined({index: _windows(own, shape, count, rng) for index, own in histories.items()})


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
            found = Structure.of(values, history.covariates, history.periods, shape.inputs, 0)
            # With one seed, channels of one season take the same blocks, and stay correlated.
            made = _resampled(found, times, np.random.default_rng(seed))
            made = found.low + found.span * made
            target[..., channel] = np.where(dormant(values)[times], values[times], made)
    return target, history.covariates[times]


def _resampled(found: Structure, times: NDArray, rng: Generator) -> NDArray:
    """Keep the trend, the season and the covariates' effects, and draw the rest in blocks."""
    steps, season, effects = len(found.values), found.season, found.effects
    own = found.values - effects
    power = _guerrero(positive := own - own.min() + OFFSET, max(2, season))
    values = boxcox(positive, power)
    if season > 1:
        remainder = STL(values, season, seasonal=10 * steps + 1, seasonal_deg=0).fit().resid
    else:
        remainder = values - lowess(values, np.arange(steps), 6 / steps, 0, return_sorted=False)
    block = min(2 * season if season > 1 else UNSEASONAL_BLOCK, steps // 2)
    count, length = times.shape
    which, within = np.divmod(rng.integers(block, size=(count, 1)) + np.arange(length), block)
    firsts = rng.integers(steps - block + 1, size=(count, length // block + 2))
    drawn = remainder[np.take_along_axis(firsts, which, axis=1) + within]
    made = inv_boxcox((values - remainder)[times] + drawn, power)
    return made + own.min() - OFFSET + effects[times]


def _guerrero(values: NDArray, season: int) -> float:
    """The power from 0 to 1 under which each season's spread varies least (Guerrero 1993)."""
    seasons, powers = values[len(values) % season :].reshape(-1, season), np.linspace(0, 1, 21)
    spreads = seasons.std(axis=1) / seasons.mean(axis=1) ** (1 - powers[:, None])
    return float(powers[np.nan_to_num(spreads.std(axis=1) / spreads.mean(axis=1)).argmin()])
