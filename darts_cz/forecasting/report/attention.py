"""Which series a reader should look at, and why."""

from collections import defaultdict
from collections.abc import Hashable

import numpy as np
import pandas as pd

from darts_cz.forecasting.notes import Treatment, treated_apart
from darts_cz.forecasting.report.shown import Shown

# A series stands out if its change on last year differs from the others' by this factor, or if it
# missed by this many times their share, and by at least this share.
LARGE_CHANGE, TIMES_AS_HARD, LARGE_MISS = 1.4, 2.0, 0.2
REASONS = {
    Treatment.CLEANED: "A typo or a one-off spell in its past was set aside.",
    Treatment.SHORT: "It is too new for the model, so its forecast follows its latest level.",
    Treatment.CONSTANT: "It has never changed.",
    Treatment.ENDED_EARLY: "Its data ends before that of the others.",
}


def needing_a_look(shown: Shown, units: pd.DataFrame) -> pd.DataFrame:
    """Those of the units that have a `reason`, the largest first."""
    reasons: dict[Hashable, list[str]] = defaultdict(list)
    ratios = (units.total / units.last_year.where(units.last_year > 0)).dropna()
    usual = ratios.median() if len(ratios) > 2 else 1.0
    for unit, ratio in ratios[~(ratios / usual).between(1 / LARGE_CHANGE, LARGE_CHANGE)].items():
        side = "above" if ratio > 1 else "below"
        reasons[unit].append(f"It is forecast {abs(ratio - 1):.0%} {side} last year.")
    if "wape" in units and units.wape.notna().any():
        is_hard = units.wape > max(LARGE_MISS, TIMES_AS_HARD * units.wape.median())
        for unit, miss in units.wape[is_hard].items():
            reasons[unit].append(f"In the test, its forecasts missed by {miss:.0%}.")
    indices = np.array(shown.outlook.indices)[units.row]
    for treatment, applies in treated_apart(shown.outlook).items():
        for unit in units.index[applies[indices]]:
            reasons[unit].append(REASONS[treatment])
    texts = pd.Series({unit: " ".join(parts) for unit, parts in reasons.items()}, dtype=object)
    return units.assign(reason=texts).dropna(subset="reason")
