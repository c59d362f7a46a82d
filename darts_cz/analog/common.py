"""What the other series of a panel tell of each one."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from darts_cz.analog.view import View

# The others' covariates count from so many series on. A few say little, so their mean is shrunk
# as if so many more had their usual values.
FEWEST_SERIES, USUAL_SERIES = 8, 4
# A covariate is each series' own, as a price is, if the panel's mean has under this share of its
# variance. Any other, such as the weather, already says what the others' does.
MOST_SHARED = 0.8
MOST_COVARIATES = 6


class Common(NamedTuple):
    """What a panel's series do together.

    Attributes
    ----------
    path, members
        The `(steps,)` path that they follow, and how many they are.
    covariates
        `(steps, covariates)`: the mean of each one that is their own, about its usual value. A
        price cut elsewhere takes sales away.
    """

    path: NDArray
    members: int
    covariates: NDArray

    @classmethod
    def of(cls, view: View, members: int, scores: NDArray) -> "Common":
        """`scores` are `(series, steps, covariates)`, about their usual values."""
        length = view.panel.calendar.length
        if members == 1:
            return cls(np.zeros(length), members, np.zeros(scores.shape[1:]))
        # The sum of the mean changes does not jump when a series starts or ends.
        has_value = ~np.isnan(view.panel.values)
        counted = has_value[:, 1:] & has_value[:, :-1]
        changes = (np.diff(view.values, axis=1) * counted).sum(axis=0) / counted.sum(axis=0).clip(1)
        means = scores.sum(axis=0) / (len(scores) + USUAL_SERIES)
        if members < FEWEST_SERIES:
            means = np.zeros_like(means)
        return cls(np.r_[0, changes.cumsum()], members, means)


def own_covariates(view: View, scores: NDArray) -> NDArray:
    """The places of the future covariates whose mean over the panel is worth a term."""
    panel = view.panel
    if len(panel) < FEWEST_SERIES or panel.calendar.edges is None:
        return np.empty(0, dtype=int)
    seen = scores[:, panel.is_known.any(axis=0)]
    is_own = seen.mean(axis=0).var(axis=0) < MOST_SHARED * seen.var(axis=1).mean(axis=0)
    return np.flatnonzero(is_own)[:MOST_COVARIATES]
