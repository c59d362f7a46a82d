"""Peaks that several series have at once, and for a reason, as in a chain's deepest price cut.

One series alone cannot tell such a peak from a typo.
"""

from collections import Counter
from collections.abc import Hashable

import numpy as np
from numpy.typing import NDArray

from darts_cz.evaluation.data import Data
from darts_cz.simulation.scales import plausible_range

# A typo does not strike so many series at once, and this share of them.
FEWEST_AT_ONCE, SHARE_AT_ONCE = 3, 0.01
# A covariate lifts a series if they correlate by so many standard errors. It is a peak's cause if
# it lay so many standard deviations to that side.
CLEAR_CORRELATION, UNUSUAL_SCORE = 3.0, 0.7
# Beyond this multiple of the plausible range, it is a faulty export that has struck them all.
LARGEST_PEAK = 10.0


def shared_peaks(data: Data, doubtful: list[int], known: list[int]) -> set[Hashable]:
    """The times at which several of the `doubtful` series are far above their other values."""
    if not (data.covariates and data.series[0].has_datetime_index):
        return set()
    counts = Counter[Hashable]()
    for index in doubtful:
        values = data.series[index].values(copy=False)
        _, high = plausible_range(values[: known[index]])
        counts.update(data.series[index].time_index[(values > high).any(axis=1)])
    fewest = max(FEWEST_AT_ONCE, SHARE_AT_ONCE * len(data.series))
    return {time for time, count in counts.items() if count >= fewest}


def may_be_caused(values: NDArray, covariates: NDArray, known: int) -> NDArray:
    """The steps at which a covariate is unusual, in a way that lifts the other `known` values."""
    low, high = plausible_range(values[:known])
    usual = np.flatnonzero((low <= values[:known]) & (values[:known] <= high))
    scores = _standard_scores(covariates, usual)
    correlations = _standard_scores(values, usual)[usual] @ scores[usual] / len(usual)
    lifts = np.abs(correlations) > CLEAR_CORRELATION / np.sqrt(len(usual))
    has_cause = (lifts & (np.sign(correlations) * scores > UNUSUAL_SCORE)).any(axis=1)
    return has_cause & (values - high < LARGEST_PEAK * (high - low))


def _standard_scores(values: NDArray, usual: NDArray) -> NDArray:
    spread = values[usual].std(axis=0)
    return (values - values[usual].mean(axis=0)) / np.where(spread > 0, spread, np.inf)
