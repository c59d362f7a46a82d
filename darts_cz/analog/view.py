"""A panel's values on one scale, with its gaps and closures bridged."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from darts_cz.analog.limits import Closures
from darts_cz.analog.panel import Panel

# Below such a share of a series' size, the logarithmic scale turns linear, and so takes zeros.
# Each has a network of its own, and their forecasts are averaged.
KNEES = {"mild": 0.4, "strong": 0.1}


@dataclass(frozen=True)
class View:
    """On the plain scale, which has no `knee`, effects add. On a logarithmic one they multiply."""

    panel: Panel
    closures: Closures
    knee: float | None

    @property
    def is_logarithmic(self) -> bool:
        return self.knee is not None

    @cached_property
    def units(self) -> NDArray:
        return np.where(self.panel.sizes > 0, self.panel.sizes, 1.0)

    @cached_property
    def is_real(self) -> NDArray:
        return ~np.isnan(self.panel.values) & ~self.closures.so_far

    @cached_property
    def first(self) -> NDArray:
        """Each series' first real step."""
        return self.is_real.argmax(axis=1)

    @cached_property
    def sources(self) -> NDArray:
        """The step that stands in for each: itself, the latest real one in phase, or any latest."""
        real = np.where(self.is_real, np.arange(self.is_real.shape[1]), -1)
        latest = np.maximum.accumulate(real, axis=1)
        for cycle in dict.fromkeys(self.panel.calendar.cycles):
            if self.panel.calendar.kind != "weeks":
                in_phase = along_phase(np.maximum, real, cycle)
                latest = np.where(in_phase >= 0, in_phase, latest)
        return np.where(latest >= 0, latest, self.first[:, None])

    @cached_property
    def shares(self) -> NDArray:
        """`(series, steps)` values, in shares of each series' size."""
        filled = np.take_along_axis(self.panel.values, self.sources, axis=1)
        return np.nan_to_num(filled) / self.units[:, None]

    @cached_property
    def values(self) -> NDArray:
        """`(series, steps)`, in which zero is still zero."""
        return self.from_shares(self.shares)

    def from_shares(self, shares: NDArray) -> NDArray:
        return np.arcsinh(shares / self.knee) if self.knee else shares

    def as_shares(self, values: NDArray) -> NDArray:
        return self.knee * np.sinh(values.clip(-20, 20)) if self.knee else values

    def slope(self, values: NDArray) -> NDArray:
        """What a small change at these values is worth, in shares of the series' size."""
        return self.knee * np.cosh(values.clip(-20, 20)) if self.knee else np.ones_like(values)


def along_phase(operation: np.ufunc, values: NDArray, cycle: int) -> NDArray:
    """Accumulate `(series, steps, ...)` values over the steps that are whole cycles apart."""
    if cycle == 1:
        return operation.accumulate(values, axis=1)
    lines, steps, *rest = values.shape
    padded = np.zeros((lines, -(-steps // cycle) * cycle, *rest), values.dtype)
    padded[:, :steps] = values
    by_cycle = padded.reshape(lines, -1, cycle, *rest)
    return operation.accumulate(by_cycle, axis=1).reshape(padded.shape)[:, :steps]
