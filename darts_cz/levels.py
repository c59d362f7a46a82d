"""The outputs of every probabilistic forecast: a few quantiles, and then the mean."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtri

# Every model forecasts these, so asking for others never changes its training.
LEVELS = (0.025, 0.1, 0.25, 0.5, 0.75, 0.9, 0.975)
MEDIAN, MEAN = LEVELS.index(0.5), len(LEVELS)
OUTPUTS = len(LEVELS) + 1


def at_levels(values: NDArray, given: Sequence[float], wanted: Sequence[float]) -> NDArray:
    """Read other quantiles off the last axis, along straight lines in the normal scores."""
    low, share = _places(given, ndtri(wanted))
    return values[..., low] * (1 - share) + values[..., low + 1] * share


def at_scores(outputs: NDArray, scores: NDArray) -> NDArray:
    """Turn `(..., samples)` normal scores into samples of the `(..., OUTPUTS)` forecasts."""
    low, share = _places(LEVELS, scores)
    below, above = (np.take_along_axis(outputs, place, axis=-1) for place in (low, low + 1))
    return below + share * (above - below)


def with_mean(quantiles: NDArray) -> NDArray:
    """Append the mean of the distribution that quantiles at `LEVELS` describe."""
    return np.concatenate([quantiles, (quantiles @ MEAN_WEIGHTS)[..., None]], axis=-1)


def pinball(outputs: NDArray, actual: NDArray) -> NDArray:
    """Twice the mean pinball loss of `(..., OUTPUTS)` forecasts of `(...)` outcomes."""
    levels, misses = np.array(LEVELS), actual[..., None] - outputs[..., :MEAN]
    return 2 * np.maximum(levels * misses, (levels - 1) * misses).mean(axis=-1)


def standard_errors(outputs: NDArray, actual: NDArray) -> NDArray:
    """Errors about the mean, over the standard deviation that the 95% band suggests."""
    deviations = (outputs[..., MEAN - 1] - outputs[..., 0]) / (2 * ndtri(LEVELS[-1]))
    return (actual - outputs[..., MEAN]) / np.where(deviations > 0, deviations, np.nan)


def _places(given: Sequence[float], scores: NDArray) -> tuple[NDArray, NDArray]:
    """The given level at the start of each score's line, and how far along it the score lies."""
    known = ndtri(given)
    low = (known.searchsorted(scores, "right") - 1).clip(0, len(given) - 2)
    return low, (scores - known[low]) / np.diff(known)[low]


# Each level's part in the mean of a hundred evenly spread quantiles, which stands for the mean.
_PERCENTILES = [(number + 0.5) / 100 for number in range(100)]
MEAN_WEIGHTS = at_levels(np.eye(len(LEVELS)), LEVELS, _PERCENTILES).mean(axis=1).tolist()
