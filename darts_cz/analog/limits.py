"""What a planner sees at a glance: closures that mean zero, a floor of zero, and a ceiling."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from darts_cz.analog.panel import Panel

# A run of zeros is a closure if chance would give it less often than this.
BY_CHANCE = 1e-3
FEWEST_CLOSURES = 2
# A ceiling has been touched this often, and this many times as often as any other of its upper
# values. With fewer different values than this, a series is a small count, which has none.
FEWEST_TOUCHES, TOUCH_LEAD, FEWEST_VALUES = 5, 2, 10


class Closures(NamedTuple):
    """The steps under a condition, such as `open = 0`, in which the target has always been zero.

    Attributes
    ----------
    last_origins
        `(series, steps)`: the last origin from which a step is forecast as zero, or -1. A later
        origin has seen a sale under the same condition.
    shared
        The conditions that hold for the whole panel.
    """

    last_origins: NDArray
    shared: list[str]

    @property
    def so_far(self) -> NDArray:
        """`(series, steps)`: those that were zero by rule when they came."""
        return self.last_origins > np.arange(self.last_origins.shape[1])

    def ahead(self, series: NDArray, origins: NDArray, horizon: int) -> NDArray:
        """`(origins, horizon)`: the steps that are forecast as zero."""
        steps = origins[:, None] + np.arange(horizon)
        return self.last_origins[series[:, None], steps] >= origins[:, None]


def closures_of(panel: Panel, shared: list[str] | None = None) -> Closures:
    """The `shared` conditions of a training panel cover a series that has not met them yet."""
    last_origins, found = np.full(panel.values.shape, -1, dtype=np.int32), list[str]()
    is_zero = panel.is_known & (panel.values == 0)
    if not is_zero.any() and not shared:
        return Closures(last_origins, found)
    conditions, has_sold = _conditions(panel), np.abs(panel.values) > 0
    # The commonest first, so that a holiday is not blamed for what `open = 0` explains.
    for key in sorted(conditions, key=lambda key: -(conditions[key] & is_zero).sum()):
        holds, counted = conditions[key], panel.is_known & (last_origins < 0)
        met, zeros = (counted & holds).sum(axis=1), (counted & holds & is_zero).sum(axis=1)
        others = counted & ~holds
        usual_share = ((others & is_zero).sum(axis=1) + 0.5) / (others.sum(axis=1) + 1)
        evidence = -met * np.log(usual_share)
        closes = (met >= FEWEST_CLOSURES) & (evidence > -np.log(BY_CHANCE))
        is_shared = key in shared if shared is not None else False
        if shared is None and (met == zeros).all() and met.sum() >= FEWEST_CLOSURES:
            is_shared = evidence.sum() > -np.log(BY_CHANCE)
        if is_shared:
            found.append(key)
        refutes = holds & has_sold
        refuted_at = np.where(refutes.any(axis=1), refutes.argmax(axis=1), panel.calendar.length)
        is_rule = (closes | is_shared) & (met == zeros) & (refuted_at >= panel.known)
        applies = holds & is_rule[:, None]
        np.maximum(last_origins, refuted_at[:, None], out=last_origins, where=applies)
    return Closures(last_origins, found)


def _conditions(panel: Panel) -> dict[str, NDArray]:
    conditions = {}
    for index, covariate in enumerate(np.moveaxis(panel.future, 2, 0)):
        conditions[f"covariate {index} is 0"] = covariate == 0
        conditions[f"covariate {index} is 1"] = covariate == 1
    for (name, offset), flag in panel.calendar.holiday_flags.items():
        conditions[f"{name} {offset:+}"] = np.broadcast_to(flag, panel.values.shape)
    return conditions


def within_limits(forecasts: NDArray, histories: Iterable[NDArray], closed: NDArray) -> NDArray:
    """Put `(origins, horizon, outputs)` forecasts within their bounds, and at zero if `closed`."""
    limits = limits_of(histories, closed)
    return forecasts.clip(limits[..., :1], limits[..., 1:])


def limits_of(histories: Iterable[NDArray], closed: NDArray) -> NDArray:
    """`(origins, horizon, 2)`: the lowest and the highest value that each step may have."""
    bounds = np.array([bounds_of(history) for history in histories])
    return np.where(closed[..., None], 0, bounds[:, None])


def bounds_of(history: NDArray) -> tuple[float, float]:
    """The lowest and the highest value that a forecast from this history may have."""
    seen = history[~np.isnan(history)]
    if not len(seen):
        return -np.inf, np.inf
    floor = 0.0 if seen.min() >= 0 else -np.inf
    touches = np.count_nonzero(seen == seen.max())
    if touches < FEWEST_TOUCHES:
        return floor, np.inf
    values, counts = np.unique(seen, return_counts=True)
    is_ceiling = len(values) >= FEWEST_VALUES and touches >= TOUCH_LEAD * counts[-6:-1].max()
    return floor, float(values[-1]) if is_ceiling else np.inf
