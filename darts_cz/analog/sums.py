"""Running sums, from which any window's mean or any phase's is read in constant time."""

import numpy as np
from numpy.typing import NDArray

from darts_cz.analog.view import along_phase


class RunningSums:
    """Of `(lines, steps)` values. Each line's steps before its `first` do not count."""

    def __init__(self, values: NDArray, first: NDArray, cycle: int = 1) -> None:
        self.first, self.cycle = first, cycle
        counted = np.where(np.arange(values.shape[1]) >= first[:, None], values, 0)
        self.width = values.shape[1] + 1
        self.sums = np.zeros((len(values), self.width))
        self.sums[:, 1:] = along_phase(np.add, counted.astype(np.float64), cycle)

    def before(self, lines: NDArray, ends: NDArray) -> NDArray:
        """The sum of the step before each end, and of all that are whole cycles earlier."""
        return self.sums.take(lines * self.width + np.maximum(ends, 0))

    def mean(self, lines: NDArray, ends: NDArray, length: NDArray | int) -> NDArray:
        """The mean of up to `length` steps before each end, and 0 where there are none."""
        count = np.minimum(ends - self.first[lines], length).clip(0)
        total = self.before(lines, ends) - self.before(lines, ends - count)
        return total / count.clip(1)

    def trailing(self, length: int) -> NDArray:
        """`(lines, steps)`: the mean of up to `length` steps that end with each."""
        totals = self.sums[:, 1:].copy()
        totals[:, length:] -= self.sums[:, 1:-length]
        return totals / (np.arange(1, self.width) - self.first[:, None]).clip(1, length)


class Profile:
    """How far each phase of a cycle lay from the trend, in the last few cycles before an origin."""

    def __init__(self, values: NDArray, levels: RunningSums, cycle: int, most: int) -> None:
        self.levels, self.cycle, self.most = levels, cycle, most
        self.phases = RunningSums(values, levels.first, cycle) if cycle > 1 else None

    def at(self, lines: NDArray, origins: NDArray, steps: NDArray) -> NDArray:
        """For `(rows, 1)` lines and origins, the profile at the phases of `(rows, n)` steps."""
        if self.phases is None:
            return np.zeros(steps.shape)
        cycle, levels = self.cycle, self.levels
        count = np.minimum((origins - levels.first[lines]) // cycle, self.most).clip(0)
        span = count * cycle
        back = (origins - 1 - steps) % cycle
        ends = origins - back
        means = (self.phases.before(lines, ends) - self.phases.before(lines, ends - span)) / (
            count.clip(1)
        )
        rise = levels.mean(lines, origins, cycle) - levels.mean(
            lines, origins - (span - cycle).clip(0), cycle
        )
        slope = rise / (span - cycle).clip(1)
        trend = levels.mean(lines, origins, span) + slope * ((cycle - 1) / 2 - back)
        return np.where(count > 0, means - trend, 0)


class Echo:
    """How well swings repeat those of one lag before: 0 by chance, and 0.7 at the most."""

    BY_CHANCE = 0.7  # What the misses come to, over the sizes, for unrelated normal swings.

    def __init__(self, swings: NDArray, first: NDArray, lag: int) -> None:
        self.gains = self.sizes = None
        if lag < swings.shape[1]:
            sizes, misses = np.zeros_like(swings), np.zeros_like(swings)
            sizes[:, lag:] = np.abs(swings[:, lag:]) + np.abs(swings[:, :-lag])
            misses[:, lag:] = np.abs(swings[:, lag:] - swings[:, :-lag])
            self.gains = RunningSums(self.BY_CHANCE * sizes - misses, first + lag)
            self.sizes = RunningSums(sizes, first + lag)

    def at(self, lines: NDArray, origins: NDArray) -> NDArray:
        if self.gains is None or self.sizes is None:
            return np.zeros(lines.shape)
        return self.gains.before(lines, origins) / (self.sizes.before(lines, origins) + 1e-4)


def sums_of_changes(values: NDArray, first: NDArray, lag: int, power: int = 1) -> RunningSums:
    sizes = np.zeros_like(values)
    sizes[:, lag:] = np.abs(values[:, lag:] - values[:, :-lag]) ** power
    return RunningSums(sizes, first + lag)


def cells_at(table: NDArray, lines: NDArray, steps: NDArray) -> NDArray:
    """As `table[lines, steps]`, and a few times as fast."""
    return table.take(lines * table.shape[1] + steps)
