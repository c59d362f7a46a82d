"""The ratio of two errors, with an interval that covers the seeds and the test period."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray
from scipy import fft, signal, stats

Key = TypeVar("Key")
CONFIDENCE = 0.95  # The usual level, and the one that the notes and reports state.
# A perfect forecast of one series would otherwise make a geometric mean zero.
PERFECT_RATIO = 0.01
WIDEST_LOG_MARGIN = 700  # The exponential of much more would overflow a float.
# Lazarus et al.'s rule for the number of cosine waves: 0.4 times the origins to the power 2/3.
WAVES_FACTOR, WAVES_POWER = 0.4, 2 / 3
FEWEST_WAVES = 3  # Each is a degree of freedom, and with fewer the t value is huge.


@dataclass(frozen=True)
class Ratio:
    ratio: float
    low: float
    high: float

    @property
    def verdict(self) -> str:
        if self.high < 1:
            return "better"
        return "worse" if self.low > 1 else "unclear"


def mean_error(losses: NDArray, baseline: NDArray) -> float:
    """Average `(seeds, units, origins)` losses, geometrically over units so that none dominates."""
    errors, reference = _unit_means(losses), _unit_means(baseline)
    if len(errors) == 1:
        return float(errors[0])
    return float(stats.gmean(np.where(errors > 0, errors, PERFECT_RATIO * reference)))


def error_ratio(losses: NDArray, baseline: NDArray) -> float:
    return mean_error(losses, baseline) / mean_error(baseline, baseline)


def has_error(baseline: NDArray) -> NDArray:
    """Mark the units that have a ratio: those where the baseline has an error at all."""
    return np.nansum(baseline, axis=(0, 2)) > 0


def paired_ratio(losses: NDArray, baseline: NDArray, overlap: float, comparisons: int) -> Ratio:
    """Compare two `(seeds, units, origins)` arrays of losses, paired by seed and origin.

    Parameters
    ----------
    overlap
        How many origins in a row forecast the same step: the horizon over the stride.
    comparisons
        How many ratios share the 5% chance of a false verdict.
    """
    ratio = error_ratio(losses, baseline)
    # To first order, the log ratio is the mean of these terms over seeds and origins.
    terms = _shares(losses) - _shares(baseline)
    seeds, origins = terms.shape
    if seeds < 2 or origins < 2:
        return Ratio(ratio, 0.0, np.inf)
    period_variance, waves = _period_variance(terms.mean(axis=0), overlap)
    variances = np.array([terms.mean(axis=1).var(ddof=1) / seeds, period_variance])
    width = _half_width(variances, np.array([seeds - 1, waves]), (1 - CONFIDENCE) / comparisons)
    margin = np.exp(min(width, WIDEST_LOG_MARGIN))
    return Ratio(ratio, float(ratio / margin), float(ratio * margin))


def step_down(ratios: dict[Key, Callable[[int], Ratio]]) -> dict[Key, Ratio]:
    """Holm's rule: once some ratios have a verdict, only the others share the 5%.

    Each function gives its ratio for a number of comparisons.
    """
    found: dict[Key, Ratio] = {}
    unclear = list(ratios)
    while unclear:
        count = len(unclear)
        found |= {key: ratios[key](count) for key in unclear}
        unclear = [key for key in unclear if found[key].verdict == "unclear"]
        if len(unclear) == count:
            break
    return found


def _half_width(variances: NDArray, freedom: NDArray, chance: float) -> float:
    """The narrower of two t intervals for a sum of the seeds' and the period's variance.

    One gives each part its own t value (Banerjee 1961). The other pools their degrees of freedom
    (Satterthwaite 1946), which helps few seeds, but never beyond the period's: that would trust a
    period whose few waves happen to be small.
    """
    total = variances.sum()
    if not total:
        return 0.0
    pooled = min(1 / (np.square(variances / total) / freedom).sum(), freedom[1])
    *separate, joint = stats.t.isf(chance / 2, [*freedom, pooled])
    return float(np.sqrt(min(np.square(separate) @ variances, joint**2 * total)))


def _period_variance(terms: NDArray, overlap: float) -> tuple[float, int]:
    """Return the variance of the mean over origins, and its degrees of freedom.

    Neighbouring origins' errors are alike, so only the slowest cosine waves tell how far their
    mean can stray (Lazarus, Lewis, Stock and Watson 2018).
    """
    origins = len(terms)
    wanted = int(min(WAVES_FACTOR * origins**WAVES_POWER, origins / overlap))
    waves = min(origins - 1, max(FEWEST_WAVES, wanted))
    basis = fft.idct(np.eye(waves + 1, origins), norm="ortho")
    # Overlapping forecasts act as a moving average, which damps even those waves: undo that.
    shared = np.ones((1, int(np.ceil(overlap))))
    gains = np.square(signal.convolve(basis, shared)).sum(axis=1)
    return np.mean((basis[1:] @ terms) ** 2 * gains[0] / gains[1:]) / origins, waves


def _unit_means(losses: NDArray) -> NDArray:
    return np.nanmean(losses, axis=(0, 2))


def _shares(losses: NDArray) -> NDArray:
    """Each seed's and origin's share of the error, averaged over units; their mean is 1."""
    totals = np.nansum(losses, axis=2).mean(axis=0)[:, None]
    shares = np.nan_to_num(losses) / np.where(totals > 0, totals, np.inf)
    return shares.mean(axis=1) * losses.shape[2]
