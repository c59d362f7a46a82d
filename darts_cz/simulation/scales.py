"""The scales on which a series is modelled, and cleaning it first."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray
from scipy.special import ndtr, ndtri

# A value this many times the bulk's spread beyond the bulk is a mistake, or a one-off.
OUTLYING = 2.0
MOST_OUTLIERS = 0.02  # The bulk leaves out this share at each end. More would be a pattern.
FEWEST_TO_JUDGE = 12  # Fewer values show no bulk.
# A series that is at its lowest value this often is a slow mover. Its orders differ by multiples.
SLOW_MOVER_SHARE, OUTLYING_ORDER = 0.3, 50.0
# A covariate is unusual in this share of the steps at each end. It accounts for a far value if it
# has had at least this share of that effect elsewhere.
RARE, SHARE_BORNE_OUT = 0.05, 0.2
# Other steps are alike if their covariate is this share as unusual. A median needs a few of them.
NEARLY_AS_UNUSUAL, FEWEST_ALIKE = 0.5, 3
# A flat run at either end may be chance, unless it has so many steps, and is so many times as long
# as any other.
SHORTEST_DORMANCY, DORMANCY_FACTOR = 4, 3
# A peak of a longer period than this, such as Christmas week, may be so many steps off.
LOOSE_PERIOD, LOOSE_STEPS = 30, 1.5
LARGEST_EXPONENT = 20  # Keeps a draw that has exploded from overflowing.


class Scale(NamedTuple):
    """The values as they are modelled, and the way back for any array."""

    values: NDArray
    back: Callable[[NDArray], NDArray]


def plausible_range(values: NDArray) -> tuple[NDArray, NDArray]:
    """The bounds, along the first axis, beyond which a few values count as outliers."""
    ordered, known = np.sort(values, axis=0), (~np.isnan(values)).sum(axis=0, keepdims=True)
    skipped = np.minimum(np.ceil(MOST_OUTLIERS * known).astype(int), (known - 1) // 4).clip(0)
    low, high = (np.take_along_axis(ordered, i, 0)[0] for i in (skipped, known - 1 - skipped))
    # Where nearly all values are equal, as in sparse counts, the few others are the signal.
    margin = np.where(high > low, OUTLYING * (high - low), np.inf)
    return low - margin, high + margin


def outliers(values: NDArray, periods: Sequence[float], covariates: NDArray) -> NDArray:
    """Mark the lone values far beyond the rest, which no season or rare covariate explains."""
    if len(values) < FEWEST_TO_JUDGE:
        return np.zeros(len(values), dtype=bool)
    far = _far_values(values)
    if not far.any():
        return far
    steps = np.flatnonzero(far)
    apart = np.abs(steps[:, None] - steps)
    repeats = apart == 1  # Two in a row may be a new level.
    for period in (period for period in periods if period > 2):
        slack = LOOSE_STEPS if period > LOOSE_PERIOD else 0.0
        repeats |= (apart > 0) & (np.abs(apart - period) <= slack)
    far[steps[repeats.any(axis=1)]] = False
    for step in np.flatnonzero(far).tolist():
        far[step] = not any(_explains(column, values, step) for column in covariates.T)
    return far


def _far_values(values: NDArray) -> NDArray:
    known = values[~np.isnan(values)]
    if not len(known) or np.mean(known == known.min()) < SLOW_MOVER_SHARE:
        low, high = plausible_range(values)
        return (values < low) | (values > high)
    orders = known[known > known.min()] - known.min()
    if len(orders) < FEWEST_TO_JUDGE:
        return np.zeros(len(values), dtype=bool)
    large_order = np.quantile(orders, 1 - MOST_OUTLIERS, method="lower")
    return values - known.min() > OUTLYING_ORDER * large_order


def _explains(covariate: NDArray, values: NDArray, step: int) -> bool:
    """Whether the covariate is unusual at this step, and the other steps bear its effect out."""
    others = ~np.isnan(values) & (np.arange(len(values)) != step)
    causes, cause_at_step = covariate[others], covariate[step]
    low, high = np.quantile(causes, [RARE, 1 - RARE], method="nearest")
    if low <= cause_at_step <= high:
        return False
    usual = np.median(values[others])
    effects = (values[others] - usual) / (values[step] - usual)
    # The steps that are nearly as unusual, and on the same side.
    edge = high if cause_at_step > high else low
    alike = (causes - edge) / (cause_at_step - edge) >= NEARLY_AS_UNUSUAL
    if alike.any() and (low == high or alike.sum() >= FEWEST_ALIKE):
        return bool(np.median(effects[alike]) >= SHARE_BORNE_OUT)
    if low == high:
        return True  # A flag's first time cannot be checked.
    slope = np.polyfit(causes, effects, 1)[0]
    return bool(slope * (cause_at_step - np.median(causes)) >= SHARE_BORNE_OUT)


def dormant(values: NDArray) -> NDArray:
    """Mark the steps before a launch and after an end: a far longer flat run than any between."""
    marked = np.zeros(len(values), dtype=bool)
    starts = np.flatnonzero(np.r_[True, values[1:] != values[:-1]])
    lengths = np.diff(starts, append=len(values))
    if len(starts) < 3:
        return marked
    for run in (0, -1):
        if lengths[run] >= max(SHORTEST_DORMANCY, DORMANCY_FACTOR * lengths[1:-1].max()):
            marked[starts[run] : starts[run] + lengths[run]] = True
    return marked if (~marked).sum() >= FEWEST_TO_JUDGE else np.zeros_like(marked)


def filled(values: NDArray, season: int = 1) -> NDArray:
    """Interpolate the NaN, about the mean of their step of the season."""
    known, steps = ~np.isnan(values), np.arange(len(values))
    pattern, phase = np.zeros(len(values)), steps % season
    if season > 1:
        rest = values - np.polyval(np.polyfit(steps[known], values[known], 2), steps)
        counts = np.bincount(phase[known], minlength=season)
        pattern = (np.bincount(phase[known], rest[known], season) / counts.clip(1))[phase]
    between = np.interp(steps, steps[known], (values - pattern)[known]) + pattern
    return np.where(known, values, between)


def plain(values: NDArray) -> Scale:
    return Scale(values, lambda modelled: modelled)


def logarithmic(values: NDArray, offset: float) -> Scale:
    """For values from 0 to 1 whose true zero, which scaling has hidden, lies `offset` below."""
    logs = np.log(values + offset)
    size = np.exp(logs.mean())  # With it, errors on both scales can be compared.

    def back(modelled: NDArray) -> NDArray:
        return np.exp((modelled / size).clip(max=LARGEST_EXPONENT)) - offset

    return Scale(size * logs, back)


class Ranks:
    """Normal scores, which map back to the values seen: so counts stay counts, and zeros zeros."""

    def __init__(self, values: NDArray) -> None:
        self.ordered = np.sort(values)
        places = (self.ordered.searchsorted(values, side) for side in ("left", "right"))  # type: ignore[call-overload]
        self.low, self.high = (ndtri((place + 0.5) / (len(values) + 1)) for place in places)

    def scale(self, rng: Generator, mean: NDArray | float = 0.0, spread: float = 1.0) -> Scale:
        """Tied values share a stretch of scores. Each draws one, given its mean and spread."""
        low, high = (ndtr((end - mean) / spread) for end in (self.low, self.high))
        drawn = mean + spread * ndtri(rng.uniform(low, high))
        return Scale(drawn.clip(self.low, self.high), self.back)

    def back(self, scores: NDArray) -> NDArray:
        places = ndtr(np.nan_to_num(scores)) * (len(self.ordered) + 1) - 0.5
        return self.ordered[places.astype(int).clip(0, len(self.ordered) - 1)]
