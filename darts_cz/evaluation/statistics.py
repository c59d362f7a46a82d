"""The ratio of two errors, with an interval that covers the seeds and the test period."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy import fft, signal, stats

CONFIDENCE = 0.95
# A perfect forecast of one series would otherwise make a geometric mean zero.
PERFECT_RATIO = 0.01


@dataclass(frozen=True)
class Ratio:
    ratio: float
    low: float
    high: float

    @property
    def verdict(self) -> str:
        return "better" if self.high < 1 else "worse" if self.low > 1 else "unclear"


def mean_error(losses: NDArray, baseline: NDArray) -> float:
    """Average `(seeds, units, origins)` losses, geometrically over units so that none dominates."""
    own, reference = _unit_means(losses), _unit_means(baseline)
    if len(own) == 1:
        return float(own[0])
    return float(stats.gmean(np.where(own > 0, own, PERFECT_RATIO * reference)))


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
        How many ratios share the 5% chance of a false verdict (Bonferroni).
    """
    ratio = error_ratio(losses, baseline)
    # To first order, the log ratio is the mean of these terms over seeds and origins.
    terms = _shares(losses) - _shares(baseline)
    seeds, origins = terms.shape
    if seeds < 2 or origins < 2:
        return Ratio(ratio, 0.0, np.inf)
    period_variance, waves = _period_variance(terms.mean(axis=0), overlap)
    variances = np.array([terms.mean(axis=1).var(ddof=1) / seeds, period_variance])
    # Each part takes its own t value (Banerjee 1961); pooled degrees of freedom trust a period
    # whose few waves happen to be small.
    critical = stats.t.isf((1 - CONFIDENCE) / (2 * comparisons), [seeds - 1, waves])
    margin = np.exp(min(np.sqrt(critical**2 @ variances), 700))
    return Ratio(ratio, float(ratio / margin), float(ratio * margin))


def _period_variance(terms: NDArray, overlap: float) -> tuple[float, int]:
    """Return the variance of the mean over origins, and its degrees of freedom.

    Neighbouring origins' errors are alike, so only the slowest cosine waves tell how far their
    mean can stray (Lazarus, Lewis, Stock and Watson 2018).
    """
    origins = len(terms)
    waves = min(origins - 1, max(3, int(min(0.4 * origins ** (2 / 3), origins / overlap))))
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
