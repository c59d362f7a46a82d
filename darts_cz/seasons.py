"""Finds the season of some series: a period that their dates suggest, or their values show."""

from collections.abc import Callable, Sequence
from math import log
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import fdtrc
from statsmodels.tsa.stattools import acf

# Akaike's rule: a mean for each step of a period must explain twice what it would of mere noise.
AKAIKE_RATIO = 2.0
USUAL_PERIODS = (4, 7, 12, 24)  # Of quarters, days, months and hours, for series with no dates.
SEARCHED_SERIES, SEARCHED_STEPS = 8, 2000  # Bounds on the time that a search takes.
# The significance that a usual period needs, and that of the best among all other periods.
USUAL_P_VALUE, SEARCHED_P_VALUE = 0.05, 0.005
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
    found = _search(_sample_of(lines), search_up_to) if search_up_to > 1 else []
    candidates = dict.fromkeys([1, *expected, *found])
    return min(candidates, key=error or (lambda period: -_Evidence.of(lines, period).gain))


class _Evidence(NamedTuple):
    """An F test of whether the changes from step to step have a mean for each step of a period.

    Attributes
    ----------
    means, freedom
        The degrees of freedom that those means take, and those that are left.
    """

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
    def p_value(self) -> float:
        return float(fdtrc(self.means, self.freedom, self.ratio)) if self.gain > 0 else 1.0


def _sample_of(lines: Sequence[NDArray]) -> list[NDArray]:
    """The latest steps of a few lines that vary, from all over the panel."""
    varying = [line[-SEARCHED_STEPS:] for line in lines if np.ptp(line[-SEARCHED_STEPS:]) > 0]
    return varying[:: 1 + len(varying) // (SEARCHED_SERIES + 1)]


def _search(lines: list[NDArray], longest: int) -> list[int]:
    """The periods that stand out, without the multiples of a stronger one."""
    evidence = {period: _Evidence.of(lines, period) for period in range(2, longest + 1)}
    ranked = sorted(evidence, key=lambda period: -evidence[period].gain)
    found = [p for p in ranked[:2] if evidence[p].p_value < SEARCHED_P_VALUE / len(evidence)]
    found += [p for p in USUAL_PERIODS if p <= longest and evidence[p].p_value < USUAL_P_VALUE]
    found = sorted({*found, *_echo(lines, longest)}, key=ranked.index)
    return [p for place, p in enumerate(found) if all(p % other for other in found[:place])]


def _echo(lines: list[NDArray], longest: int) -> list[int]:
    """The lag at which the changes repeat most, if they clearly do."""
    usable = [c for c in map(np.diff, lines) if len(c) > longest and np.ptp(c) > 0]
    if not usable:
        return []
    correlation = np.mean([acf(changes, nlags=longest) for changes in usable], axis=0)
    falls = int(np.argmax(correlation < 0))  # Before this, smooth series correlate at any lag.
    lag = falls + int(np.argmax(correlation[falls:]))
    needed = max(CLEAR_ECHO, ECHO_ERRORS / sum(map(len, lines)) ** 0.5)
    return [lag] if lag > 1 and correlation[lag] > needed else []
