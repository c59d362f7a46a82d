"""A run of one series' forecasts, beside what happened."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True)
class Forecasts:
    """Forecasts of one series from origins in a row, in the data's units.

    Attributes
    ----------
    series
        The series' place in the backtest's `names`.
    starts
        `(origins,)`: the step of the series at which each forecast starts.
    values
        `(origins, horizon, components, samples)`.
    actual
        `(origins, horizon, components)`, with NaN where a value has no weight.
    quantiles
        If there are any, the last axis of `values` holds these and not samples.
    means
        `(origins, horizon, components)` expected values, if they were forecast apart.
    """

    series: int
    starts: NDArray
    values: NDArray
    actual: NDArray
    quantiles: tuple[float, ...] = ()
    means: NDArray | None = None

    def quantile(self, levels: Sequence[float]) -> NDArray:
        """Return `(origins, horizon, components, levels)` values."""
        if self.quantiles:
            return self.values[..., [self.quantiles.index(level) for level in levels]]
        # As np.quantile, which is ten times slower than one sort on many short rows.
        places = np.asarray(levels) * (self.values.shape[-1] - 1)
        low = self._sorted[..., np.floor(places).astype(int)]
        high = self._sorted[..., np.ceil(places).astype(int)]
        return low + (high - low) * (places % 1)

    @cached_property
    def _sorted(self) -> NDArray:
        return np.sort(np.ascontiguousarray(self.values))

    @property
    def point(self) -> NDArray:
        """The `(origins, horizon, components)` forecasts, or their medians."""
        return self.values[..., 0] if self.values.shape[-1] == 1 else self.quantile([0.5])[..., 0]

    @property
    def expected(self) -> NDArray:
        """The expected values, or else `point`."""
        return self.point if self.means is None else self.means
