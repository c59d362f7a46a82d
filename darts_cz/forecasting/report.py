"""What a forecast's page says and shows."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from darts_cz.evaluation.comparison import Comparison
from darts_cz.forecasting.backtest import delivered
from darts_cz.forecasting.preparation import Prepared
from darts_cz.forecasting.results import future_times
from darts_cz.reports import pages, plots
from darts_cz.tables import Table

MOST_SHOWN, MOST_LISTED = 12, 1000
THIS = "This forecast"
# The page warns beyond this lead of a baseline, miss, bias, and shortfall of the band.
LEAD, LARGE_MISS, LARGE_BIAS, SHORTFALL = 1.1, 0.5, 0.1, 0.1
FEW_OUTCOMES = 30


@dataclass(frozen=True)
class Shown:
    """Forecasts to draw. A unit is a series' index and one of its targets."""

    table: Table
    data: Prepared
    values: dict[int, NDArray]
    band: tuple[float, float]

    @cached_property
    def units(self) -> pd.DataFrame:
        """One row for each unit, the largest forecast first."""
        names, targets = self.data.clean.names, self.table.layout.targets
        rows = [
            (index, place, names[index], target, np.abs(delivered(own[:, place], [0.5])).mean())
            for index, own in self.values.items()
            for place, target in enumerate(targets)
        ]
        table = pd.DataFrame(rows, columns=["index", "place", "name", "target", "size"])
        titles = table.name + (": " + table.target if len(targets) > 1 else "")
        table["title"] = titles if self.table.layout.ids else table.target
        return table.sort_values("size", ascending=False, kind="stable")

    def largest(self, count: int = MOST_SHOWN) -> plots.NotebookFigure:
        return self.figure(self.units.head(count))

    def figure(self, units: pd.DataFrame) -> plots.NotebookFigure:
        frames, panels = list(self.table.frames.values()), []
        for index, place, target, title in units[["index", "place", "target", "title"]].to_numpy():
            series = self.data.clean.series[index]
            history = frames[index][target].iloc[: len(series)]
            values = delivered(self.values[index][:, place], [self.band[0], 0.5, self.band[1]])
            ahead = pd.DataFrame(values, future_times(series, len(values)))
            local: Any = (own.set_axis(self.table.stamps(own.index)) for own in (history, ahead))
            panels.append(plots.Outlook(title, *local))
        return plots.outlooks(panels, self.band[1] - self.band[0])


def page(shown: Shown, backtest: Comparison | None, refusal: str, notes: list[str]) -> str:
    units, nominal = shown.units, shown.band[1] - shown.band[0]
    many = len(units) > MOST_SHOWN
    figures = {"largest": shown.largest(MOST_SHOWN // 2 if many else MOST_SHOWN)}
    verdict = (
        f"There is no telling whether to trust this forecast, as it cannot be tested. {refusal}"
    )
    accuracy = None
    if backtest is not None:
        own = backtest.reference
        accuracy = backtest.accuracy().loc[[own, *backtest.baselines]].rename({own: THIS})
        outcomes = sum(
            run[-1] - run[0] + backtest.backtest.horizon
            for run in backtest.backtest.origins.values()
        )
        verdict = _verdict(accuracy, nominal, outcomes)
        units = units.join(_by_unit(backtest, own), on=["name", "place"])
        if many:
            figures["worst"] = shown.figure(units.nlargest(MOST_SHOWN // 2, "wape"))
        notes = notes + [
            note for note in backtest.notes() if note.startswith(("Not", "Also", "Fail"))
        ]
    return pages.render(
        "forecast.html",
        figures,
        verdict=verdict,
        accuracy=None if accuracy is None else pages.plain_terms(accuracy),
        backtest=backtest and backtest.backtest,
        units=pages.plain_terms(units.head(MOST_LISTED).set_index("title").iloc[:, 4:]),
        count=len(units),
        nominal=f"{nominal:.0%}",
        horizon=shown.data.preset.horizon,
        notes=notes,
    )


def _by_unit(backtest: Comparison, name: str) -> pd.DataFrame:
    fits, held = backtest.fits(name).values(), backtest.backtest
    miss, bias, size = np.mean([[fit.miss, fit.bias, fit.size] for fit in fits], axis=0)
    size = np.where(size > 0, size, np.nan)
    keys = [[held.names[index] for index in held.origins], range(held.real.series[0].width)]
    columns = {"mae": miss, "wape": miss / size, "bias": bias / size}
    return pd.DataFrame(columns, pd.MultiIndex.from_product(keys))


def _verdict(accuracy: pd.DataFrame, nominal: float, outcomes: int) -> str:
    own, rival = accuracy.loc[THIS], accuracy.drop(THIS).sort_values("mae").iloc[0]
    doubts = {
        f"{rival.name} did clearly better": own.mae > LEAD * rival.mae,
        "its misses are large beside the values": own.wape > LARGE_MISS,
        f"it ran {abs(own.bias):.0%} too {'high' if own.bias > 0 else 'low'}": abs(own.bias)
        > LARGE_BIAS,
        "its band was too narrow": own.coverage < nominal - SHORTFALL,
        f"it could be tested on only {outcomes} values": outcomes < FEW_OUTCOMES,
    }
    held = [doubt for doubt, holds in doubts.items() if holds]
    opening = (
        f"Use this forecast with care: {', and '.join(held)}."
        if held
        else "This forecast can be trusted."
    )
    if not np.isfinite(own.wape):
        return "There is no telling whether to trust this forecast: every tested value was zero."
    miss = pages.significant(accuracy.mae[THIS], 3)
    return (
        f"{opening} On data that it had not seen, it missed by {miss} on average, or "
        f"{own.wape:.1%}, where the best simple method, {rival.name}, missed by {rival.wape:.1%}. "
        f"Its {nominal:.0%} band held {own.coverage:.0%} of the outcomes."
    )
