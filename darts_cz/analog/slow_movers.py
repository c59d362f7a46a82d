"""The expected sales of a slow mover, which the network is too slow to revise.

Real slow movers often die out or stay out of stock for long. So where zero is a likely outcome,
the mean leans on an exponential mean of the latest sales, as in the TSB method.
"""

import numpy as np
from numpy.typing import NDArray
from scipy.signal import lfilter

from darts_cz.analog.sums import RunningSums
from darts_cz.analog.view import View
from darts_cz.levels import LEVELS, MEAN

RATE, WEIGHT = 0.1, 0.7
# A series is a slow mover from this share of zeros on, over at most so many steps.
FEWEST_ZEROS, STEPS = 0.3, 200
# Zero is a likely outcome if the lower quartile is under this share of the series' size.
NEAR_ZERO, LOWER_QUARTILE = 0.1, LEVELS.index(0.25)
# A step that the network is sure of, such as a weekday with no deliveries, stays about as it is.
MOST_GROWTH, LARGEST_LIFT = 2.5, 6.0


def with_recent_sales(
    shares: NDArray, effects: NDArray, view: View, series: NDArray, origins: NDArray
) -> NDArray:
    """Revise `(origins, horizon, OUTPUTS)` shares, whose covariates add `effects` on the view."""
    zeros = RunningSums(view.values == 0, view.first).mean(series, origins, STEPS)
    if view.panel.calendar.kind == "hours" or not (zeros >= FEWEST_ZEROS).any():
        return shares
    has_begun = np.arange(view.shares.shape[1]) >= view.first[:, None]
    sums, counts = (
        lfilter([RATE], [1, RATE - 1], part) for part in (view.shares * has_begun, has_begun)
    )
    recent = sums[series, origins - 1] / counts[series, origins - 1].clip(RATE)
    usual = RunningSums(view.values, view.first).mean(series, origins, STEPS)
    lifts = (1 + effects / usual.clip(1e-3)[:, None]).clip(0, LARGEST_LIFT)
    means = shares[..., MEAN]
    revised = np.minimum(means + WEIGHT * (recent[:, None] * lifts - means), MOST_GROWTH * means)
    applies = (
        (zeros >= FEWEST_ZEROS)[:, None] & (shares[..., LOWER_QUARTILE] < NEAR_ZERO) & (means > 0)
    )
    shares[..., MEAN] = np.where(applies & (recent >= 0)[:, None], revised, means)
    return shares
