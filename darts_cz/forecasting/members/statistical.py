"""The mean of ETS and Theta, which need no training."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtri

from darts_cz.forecasting.members.base import WIDENING, Member, widened
from darts_cz.forecasting.members.smoothing import Smoothed, ets, theta
from darts_cz.forecasting.preparation import Origins, Prepared, series_and_seen
from darts_cz.forecasting.task import Task
from darts_cz.levels import LEVELS, MEAN, MEDIAN, OUTPUTS

METHODS = {"ETS": ets, "Theta": theta}


@dataclass(frozen=True, kw_only=True, eq=False)
class Statistical(Member):
    def forecast(self, data: Prepared, origins: Origins) -> NDArray:
        _, seen = series_and_seen(origins)
        return widened(combined(data.histories(origins), data.task), 1 + WIDENING / seen)

    def __str__(self) -> str:
        return "ETS and Theta"


def smoothed(method: Callable[..., Smoothed], histories: Sequence[NDArray], task: Task) -> NDArray:
    """Return `(histories, horizon, targets, OUTPUTS)` values for `(steps, targets)` ones."""
    lines = [channel for history in histories for channel in history.T]
    mean, spread = method(lines, task.season, task.horizon)
    values = mean[..., None] + spread[..., None] * np.append(ndtri(LEVELS), 0)
    return values.reshape(len(histories), -1, task.horizon, OUTPUTS).swapaxes(1, 2)


def combined(histories: Sequence[NDArray], task: Task) -> NDArray:
    return np.mean([smoothed(method, histories, task) for method in METHODS.values()], axis=0)


def with_band(points: NDArray, data: Prepared, origins: Origins) -> NDArray:
    """Give `(origins, horizon, targets)` point forecasts a band, whose width a test then sets."""
    simple = Statistical().forecast(data, origins)
    spreads = simple - simple[..., MEDIAN, None]
    spreads[..., MEAN] = 0
    return points[..., None] + spreads
