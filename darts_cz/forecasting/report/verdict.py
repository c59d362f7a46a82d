"""Whether a backtest says that the forecast can be trusted."""

import numpy as np
import pandas as pd

from darts_cz.reports import pages

THIS = "This forecast"
# The page warns beyond this lead of a baseline, miss, bias, and shortfall of the band.
LEAD, LARGE_MISS, LARGE_BIAS, SHORTFALL = 1.1, 0.5, 0.1, 0.1
FEW_OUTCOMES = 30


def verdict(accuracy: pd.DataFrame, nominal: float, outcomes: int) -> str:
    """`accuracy` has a row for `THIS`, and one for each simple method."""
    this, rival = accuracy.loc[THIS], accuracy.drop(THIS).sort_values("mae").iloc[0]
    if not np.isfinite(this.wape):
        return "There is no telling whether to trust this forecast: every tested value was zero."
    direction = "high" if this.bias > 0 else "low"
    doubts = {
        f"{rival.name} did clearly better": this.mae > LEAD * rival.mae,
        "its misses are large beside the values": this.wape > LARGE_MISS,
        f"it ran {abs(this.bias):.0%} too {direction}": abs(this.bias) > LARGE_BIAS,
        "its band was too narrow": this.coverage < nominal - SHORTFALL,
        f"it could be tested on only {outcomes} values": outcomes < FEW_OUTCOMES,
    }
    opening = "This forecast can be trusted."
    if held := [doubt for doubt, holds in doubts.items() if holds]:
        opening = f"Use this forecast with care: {', and '.join(held)}."
    return (
        f"{opening} On data that it had not seen, it missed by {pages.amount(accuracy.mae[THIS])} "
        f"on average, or {this.wape:.1%}, where the best simple method, {rival.name}, missed by "
        f"{rival.wape:.1%}. Its {nominal:.0%} band held {this.coverage:.0%} of the outcomes."
    )
