"""Series that say little of their own spread: the very short, and those that have never moved."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from darts_cz.levels import LEVELS, MEAN, MEDIAN, with_mean

# With fewer values than this, a series is forecast at the median of its latest ones.
FEWEST_TO_SMOOTH, LATEST = 8, 5
MOST_CHANGES = 20_000
# A series of zeros is taken to be as large as this quantile of the others' sizes.
SMALL_SERIES = 0.1


@dataclass(frozen=True)
class UsualChanges:
    """What the other series suggest.

    Attributes
    ----------
    shares
        `(horizon, targets, LEVELS)`: how far values stray from the earlier level, over that level.
    small_size
        `(targets,)`: the size of a small series.
    """

    shares: NDArray
    small_size: NDArray

    @classmethod
    def of(cls, series: Sequence[NDArray], horizon: int) -> "UsualChanges":
        width = series[0].shape[1]
        moving = [values for values in series[:MOST_CHANGES] if np.ptp(values, axis=0).any()]
        changes = []
        for values in moving:
            if len(values) >= LATEST + horizon:
                windows = np.lib.stride_tricks.sliding_window_view(values, LATEST + horizon, axis=0)
                windows = windows[-max(1, MOST_CHANGES // len(moving)) :]
                level, size = _level_and_size(windows[..., :LATEST].T)
                changes.append((windows[..., LATEST:].T - level) / np.where(size > 0, size, np.nan))
        if not changes:
            return cls(np.zeros((horizon, width, len(LEVELS))), np.zeros(width))
        found = np.nan_to_num(np.nanquantile(np.concatenate(changes, axis=2), LEVELS, axis=2))
        sizes = np.quantile([np.abs(values).mean(axis=0) for values in moving], SMALL_SERIES, 0)
        return cls(np.moveaxis(found - found[MEDIAN], 0, -1), sizes)

    def for_newcomer(self, history: NDArray, smoothed: NDArray) -> NDArray:
        """The forecast of a series that no member serves, given that of ETS and Theta."""
        if len(history) >= FEWEST_TO_SMOOTH:
            return self.at_least_as_wide(history, smoothed)
        level, _ = _level_and_size(history[-LATEST:])
        return self.at_least_as_wide(history, np.zeros_like(smoothed) + level[:, None])

    def at_least_as_wide(self, history: NDArray, outputs: NDArray) -> NDArray:
        """Widen a `(horizon, targets, OUTPUTS)` forecast to the band that the others suggest."""
        _, size = _level_and_size(history[-LATEST:])
        is_idle = ~history.any(axis=0)
        borrowed = self.shares * np.where(is_idle, self.small_size, size)[:, None]
        median = outputs[..., MEDIAN, None]
        spread = outputs[..., :MEAN] - median
        quantiles = median + np.where(np.abs(spread) > np.abs(borrowed), spread, borrowed)
        means = np.where(is_idle, with_mean(quantiles.clip(0))[..., MEAN], outputs[..., MEAN])
        return np.concatenate([quantiles, means[..., None]], axis=-1)


def _level_and_size(latest: NDArray) -> tuple[NDArray, NDArray]:
    return np.median(latest, axis=0), np.abs(latest).mean(axis=0)
