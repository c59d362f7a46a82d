"""Series and their covariates on one timeline, as plain arrays."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from darts_cz.analog.calendar import Calendar

# Training reads a sample of a large panel: about so many cells, and at least so many series.
SAMPLED_CELLS, FEWEST_SAMPLED = 300_000, 8


@dataclass(frozen=True)
class Panel:
    """The timeline runs on to the last step that is forecast.

    Attributes
    ----------
    values
        `(series, steps)`, with NaN where a value is not known.
    future, past
        `(series, steps, covariates)`: those known ahead, and those known up to each origin.
    statics
        `(series, covariates)`.
    known
        For each series, the step before which its values may be read to set its units.
    weights
        `(series, steps)` weights for training, if there are any.
    """

    calendar: Calendar
    values: NDArray
    future: NDArray
    past: NDArray
    statics: NDArray
    known: NDArray
    weights: NDArray | None = None

    def __len__(self) -> int:
        return len(self.values)

    def take(self, series: NDArray) -> "Panel":
        arrays = {name: getattr(self, name) for name in self.__dataclass_fields__}
        del arrays["calendar"]
        return replace(self, **{name: a[series] for name, a in arrays.items() if a is not None})

    def sampled_lines(self, cells: int = SAMPLED_CELLS) -> NDArray:
        """Evenly spread lines, with about so many cells in all."""
        count = min(len(self), max(FEWEST_SAMPLED, cells // max(1, self.known.max())))
        return np.linspace(0, len(self) - 1, count).round().astype(int)

    def sample(self, cells: int = SAMPLED_CELLS) -> "Panel":
        return self.take(self.sampled_lines(cells))

    def before(self, ends: NDArray) -> "Panel":
        """Hide each series' values from its step in `ends` on."""
        is_earlier = np.arange(self.calendar.length) < ends[:, None]
        values = np.where(is_earlier, self.values, np.nan)
        return replace(self, values=values, known=np.minimum(self.known, ends))

    @cached_property
    def is_known(self) -> NDArray:
        """`(series, steps)`: the values that may set the units."""
        is_earlier = np.arange(self.calendar.length) < self.known[:, None]
        return is_earlier & ~np.isnan(self.values)

    def known_mean(self, values: NDArray) -> NDArray:
        """Each series' mean of `(series, steps)` values over its known steps, or 0."""
        return np.where(self.is_known, values, 0).sum(axis=1) / self.is_known.sum(axis=1).clip(1)

    @cached_property
    def sizes(self) -> NDArray:
        """Each series' unit: its mean absolute value, or else its first that is not zero."""
        sizes = np.nan_to_num(np.abs(self.values))
        means = self.known_mean(sizes)
        return np.where(means > 0, means, sizes[np.arange(len(self)), (sizes > 0).argmax(axis=1)])
