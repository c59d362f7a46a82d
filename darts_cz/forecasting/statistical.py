"""Quantile forecasts that need no training: ETS, Theta, and those of series with little history."""

from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtri

from darts_cz.forecasting.presets import LEVELS
from darts_cz.forecasting.smoothing import Smoothed, ets, theta

BASELINES = {"ETS": ets, "Theta": theta}
MEDIAN = LEVELS.index(0.5)
# With fewer values than this, a series is forecast at the median of its latest ones.
FEWEST_TO_SMOOTH, LATEST = 8, 5
MOST_CHANGES = 20_000


def smoothed(
    method: Callable[..., Smoothed], histories: Sequence[NDArray], season: int, horizon: int
) -> NDArray:
    """Return `(histories, horizon, components, levels)` values for `(time, components)` ones."""
    mean, spread = method([channel for own in histories for channel in own.T], season, horizon)
    values = mean[..., None] + spread[..., None] * ndtri(LEVELS)
    return values.reshape(len(histories), -1, horizon, len(LEVELS)).swapaxes(1, 2)


def combined(histories: Sequence[NDArray], season: int, horizon: int) -> NDArray:
    return np.mean(
        [smoothed(one, histories, season, horizon) for one in BASELINES.values()], axis=0
    )


def usual_changes(series: Sequence[NDArray], horizon: int) -> NDArray:
    """`(horizon, components, levels)`: how far values stray from the earlier level, over it."""
    shares = []
    for values in series:
        if len(values) >= LATEST + horizon:
            windows = np.lib.stride_tricks.sliding_window_view(values, LATEST + horizon, axis=0)
            windows = windows[-max(1, MOST_CHANGES // len(series)) :]
            level, size = _level_and_size(windows[..., :LATEST].T)
            shares.append((windows[..., LATEST:].T - level) / np.where(size > 0, size, np.nan))
    if not shares:
        return np.zeros((horizon, series[0].shape[1], len(LEVELS)))
    found = np.nan_to_num(np.nanquantile(np.concatenate(shares, axis=2), LEVELS, axis=2))
    return np.moveaxis(found - found[MEDIAN], 0, -1)


def for_newcomer(history: NDArray, own: NDArray, changes: NDArray) -> NDArray:
    """A short history says little of its spread, so it takes at least that of the older series."""
    level, size = _level_and_size(history[-LATEST:])
    borrowed, centre = changes * size[:, None], own[..., MEDIAN, None]
    if len(history) < FEWEST_TO_SMOOTH:
        return level[:, None] + borrowed
    return centre + np.where(np.abs(own - centre) > np.abs(borrowed), own - centre, borrowed)


def at_levels(values: NDArray, given: Sequence[float], wanted: Sequence[float]) -> NDArray:
    """Read other quantiles off the last axis, along straight lines in the normal scores."""
    scores, asked = ndtri(given), ndtri(wanted)
    low = (scores.searchsorted(asked, "right") - 1).clip(0, len(given) - 2)
    share = (asked - scores[low]) / np.diff(scores)[low]
    return values[..., low] * (1 - share) + values[..., low + 1] * share


def _level_and_size(latest: NDArray) -> tuple[NDArray, NDArray]:
    return np.median(latest, axis=0), np.abs(latest).mean(axis=0)
