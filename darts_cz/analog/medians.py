"""A series' recent medians and quantiles, which one burst does not move as it does a mean."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from darts_cz.analog.cases import Cases
from darts_cz.analog.sums import cells_at

# A span is read at so many steps. The count is a prime, so that they meet every phase of a cycle.
SAMPLED_STEPS = 23
LOW, MIDDLE, HIGH = 3, 11, 19  # Places among those, once they are sorted.


class OrderStatistics(NamedTuple):
    """Of the values less their settled profile: `(rows, spans)`, for a few spans before an origin.

    Attributes
    ----------
    below, above
        How far a low and a high quantile lie from the median.
    """

    medians: NDArray
    below: NDArray
    above: NDArray

    @classmethod
    def at(cls, cases: Cases, case: NDArray, origin: NDArray) -> "OrderStatistics":
        """`case` and `origin` are `(rows, 1)`."""
        # The steps ahead of one origin share these.
        keys = (case * (cases.calendar.length + 1) + origin)[:, 0]
        _, firsts, places = np.unique(keys, return_index=True, return_inverse=True)
        case, origin = case[firsts], origin[firsts]
        _, _, cycle, longest = cases.windows
        age, shares = (origin - cases.first[case]).clip(1), np.arange(SAMPLED_STEPS) / SAMPLED_STEPS
        spans = []
        for span in (cycle, longest, 4 * longest):
            steps = origin - 1 - (shares * np.minimum(span, age)).astype(int)
            values = cells_at(cases.adjusted, case, steps)
            spans.append(values - cases.profiles[2].at(case, origin, steps))
        ordered = np.sort(np.stack(spans, axis=1), axis=2)  # (origins, spans, sampled steps)
        low, middle, high = (ordered[places, :, rank] for rank in (LOW, MIDDLE, HIGH))
        return cls(middle, middle - low, high - middle)
