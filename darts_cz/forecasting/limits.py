"""Forecasts with the limits that every quantile and every sampled path must keep to.

The last axis of a limited forecast holds a member's outputs, and then the two limits.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from darts_cz.analog.limits import closures_of, limits_of
from darts_cz.forecasting.preparation import Origins, Prepared, series_and_seen
from darts_cz.levels import LEVELS, MEAN, at_levels


def limited(outputs: NDArray, limits: NDArray) -> NDArray:
    limits = np.broadcast_to(limits, (*outputs.shape[:-1], 2))
    return np.concatenate([within(outputs, limits), limits], axis=-1)


def within(values: NDArray, forecasts: NDArray) -> NDArray:
    return values.clip(forecasts[..., -2:-1], forecasts[..., -1:])


def quantiles_of(forecasts: NDArray, levels: Sequence[float]) -> NDArray:
    return within(at_levels(forecasts, LEVELS, levels), forecasts)


def on_values_seen(outputs: NDArray, histories: list[NDArray]) -> NDArray:
    """The quantiles of small counts are whole, and no quantile lies just above a likely zero."""
    for forecast, history in zip(outputs, histories, strict=True):
        if history.all():
            continue
        quantiles = forecast[..., :MEAN]
        smallest = np.where(history > 0, history, np.inf).min(axis=0)
        stops_at_zero = (history.min(axis=0) == 0) & np.isfinite(smallest)
        quantiles[quantiles < np.where(stops_at_zero, smallest / 2, -np.inf)[:, None]] = 0
        are_counts = stops_at_zero & (history == history.round()).all(axis=0)
        quantiles[:, are_counts] = quantiles[:, are_counts].round()
    return outputs


def floors(histories: list[NDArray]) -> NDArray:
    """What was never negative is not forecast to be."""
    lowest = np.array([np.where(history.min(axis=0) < 0, -np.inf, 0) for history in histories])
    return np.stack([lowest, np.full_like(lowest, np.inf)], axis=-1)[:, None]


def learned_limits(data: Prepared, origins: Origins, shared_closures: list[str]) -> NDArray:
    """The floors, and also the ceilings and closures that each history has shown."""
    place, (series, seen) = data.placed, series_and_seen(origins)
    distinct, lines = np.unique(place.lines(series), return_inverse=True)
    closures = closures_of(place.panel.take(distinct), shared_closures)
    closed = closures.ahead(lines, place.steps(series, seen), data.task.horizon)
    by_line = (line for history in data.histories(origins) for line in history.T)
    return place.by_series(limits_of(by_line, closed))
