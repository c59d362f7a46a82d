"""Finds the season of some series: a period that their dates suggest, or their values show."""

from collections.abc import Callable, Sequence
from math import log
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.signal import correlate
from scipy.special import fdtrc

# Akaike's rule: a mean for each step of a period must explain twice what it would of mere noise.
AKAIKE_RATIO = 2.0
USUAL_PERIODS = (4, 7, 12, 24)  # Of quarters, days, months and hours, for series with no dates.
SEARCHED_SERIES, SEARCHED_STEPS = 4, 2000  # The search reads the latest steps of a few series.
# The significance that a usual period needs, and that of the best among all other periods.
USUAL_CHANCE, SEARCHED_CHANCE = 0.05, 0.005
# A season whose shape drifts has no steady means, but its changes correlate: by this much, and by
# so many standard errors.
CLEAR_ECHO, ECHO_ERRORS = 0.3, 3.2
SMALLEST_VARIANCE = 1e-20  # Less is rounding.


def find_season(
    lines: Sequence[NDArray],
    expected: Sequence[int],
    search_up_to: int = 0,
    error: Callable[[int], float] | None = None,
) -> int:
    """Return the period of the lines' season, or 1 if they have none.

    Parameters
    ----------
    expected
        The periods that the dates suggest.
    search_up_to
        The longest other period to look for in the values.
    error
        The error of the model that will use the season, under a period. It picks among 1, the
        expected periods and those found. By default the model is a mean for each step.
    """
    found = _search([line[-SEARCHED_STEPS:] for line in lines[:SEARCHED_SERIES]], search_up_to)
    candidates = dict.fromkeys([1, *expected, *found])
    return min(candidates, key=error or (lambda period: -_Evidence.of(lines, period).gain))


class _Evidence(NamedTuple):
    """An F test of whether the changes from step to step have a mean for each step of a period."""

    ratio: float
    means: int
    freedom: int

    @classmethod
    def of(cls, lines: Sequence[NDArray], period: int) -> "_Evidence":
        ratios, freedom = [], 0
        for line in lines:
            if period == 1 or len(line) < 2 * period:
                continue
            changes = np.diff(line)
            phases = np.arange(len(changes)) % period
            means = np.bincount(phases, changes) / np.bincount(phases)
            left = (changes - means[phases]).var()
            explained = (changes.var() - left) / (period - 1)
            ratios.append(explained / (left / (len(changes) - period) + SMALLEST_VARIANCE))
            freedom += len(changes) - period
        return cls(sum(ratios) / max(1, len(ratios)), len(ratios) * (period - 1), freedom)

    @property
    def gain(self) -> float:
        """About twice the gain in log likelihood, beyond what Akaike's rule asks."""
        share = self.means / max(1, self.freedom)
        return self.freedom * log((1 + share * self.ratio) / (1 + share * AKAIKE_RATIO))

    @property
    def chance(self) -> float:
        """That of so large a ratio in noise."""
        return float(fdtrc(self.means, self.freedom, self.ratio)) if self.gain > 0 else 1.0


def _search(lines: list[NDArray], longest: int) -> list[int]:
    """The periods that stand out, without the multiples of a stronger one."""
    if longest < 2:
        return []
    evidence = {period: _Evidence.of(lines, period) for period in range(2, longest + 1)}
    ranked = sorted(evidence, key=lambda period: -evidence[period].gain)
    found = [p for p in ranked[:2] if evidence[p].chance < SEARCHED_CHANCE / len(evidence)]
    found += [p for p in USUAL_PERIODS if p <= longest and evidence[p].chance < USUAL_CHANCE]
    found = sorted({*found, *_echo(lines, longest)}, key=ranked.index)
    return [p for place, p in enumerate(found) if all(p % other for other in found[:place])]


def _echo(lines: list[NDArray], longest: int) -> list[int]:
    """The lag at which the changes repeat most, if they clearly do."""
    correlations = []
    for changes in map(np.diff, lines):
        if len(changes) > longest and np.ptp(changes) > 0:
            changes = changes - changes.mean()
            products = correlate(changes, changes)[len(changes) - 1 :][: longest + 1]
            correlations.append(products / products[0])
    if not correlations:
        return []
    correlation = np.mean(correlations, axis=0)
    falls = int(np.argmax(correlation < 0))  # Before this, smooth series correlate at any lag.
    lag = falls + int(np.argmax(correlation[falls:]))
    needed = max(CLEAR_ECHO, ECHO_ERRORS / sum(map(len, lines)) ** 0.5)
    return [lag] if lag > 1 and correlation[lag] > needed else []
