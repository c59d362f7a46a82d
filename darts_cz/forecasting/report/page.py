"""Puts a forecast's page together: the total, whether to trust it, and the series behind it."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from darts_cz.evaluation.comparison import Comparison
from darts_cz.forecasting.outlook import Outlook
from darts_cz.forecasting.reasons import BASELINE, reasons
from darts_cz.forecasting.report.attention import needing_a_look
from darts_cz.forecasting.report.shown import Shown
from darts_cz.forecasting.report.verdict import THIS, verdict
from darts_cz.forecasting.totals import totals
from darts_cz.reports import pages

MOST_DRAWN, MOST_FLAGGED, MOST_LISTED, MOST_DATES = 6, 20, 1000, 3
NEGLIGIBLE = 1e-4  # A smaller share of a total is shown as none.
SIMPLE_METHODS = {
    "seasonal naive": "repeating the last cycle",
    "ETS": "exponential smoothing (ETS)",
    "Theta": "smoothing with a trend (Theta)",
}


def page(shown: Shown, backtest: Comparison | None, refusal: str, notes: list[str]) -> str:
    units, nominal, accuracy = shown.units, shown.band[1] - shown.band[0], None
    trust = f"There is no telling whether to trust this forecast, as it cannot be tested. {refusal}"
    if backtest is not None:
        test, names = backtest.backtest, {backtest.reference: THIS} | SIMPLE_METHODS
        accuracy = backtest.accuracy().rename(names)
        outcomes = sum(run[-1] - run[0] + test.horizon for run in test.origins.values())
        trust = verdict(accuracy, nominal, outcomes)
        units = units.join(_by_unit(backtest), on=["name", "place"])
        notes = notes + backtest.caveats()
    flagged, largest = needing_a_look(shown, units), units.head(MOST_DRAWN)
    figures = {"largest": shown.figure(largest)}
    others = flagged.drop(largest.index, errors="ignore").head(MOST_DRAWN)
    if len(others):
        figures["flagged_figure"] = shown.figure(others)
    listed = units.head(MOST_LISTED).set_index("title").drop(columns=["row", "place", "name"])
    current, explained = _current(shown.outlook), pd.concat([largest, others])
    return pages.render(
        "forecast.html",
        figures,
        period=_period(current),
        headlines=list(_headlines(shown, current)),
        verdict=trust,
        flagged=flagged.head(MOST_FLAGGED)[["title", "reason"]].to_numpy().tolist(),
        flagged_count=len(flagged),
        reasons=_reasons_table(shown.outlook, explained),
        leaned_on=_leaned_on_by_unit(shown.outlook, explained),
        accuracy=None if accuracy is None else pages.plain_terms(accuracy),
        backtest=backtest and backtest.backtest,
        units=pages.plain_terms(listed.dropna(axis="columns", how="all")),
        count=len(units),
        drawn=len(largest),
        nominal=f"{nominal:.0%}",
        notes=notes,
    )


def _current(outlook: Outlook) -> Outlook:
    """The series that reach the table's last date. Any other is forecast for an earlier period."""
    if not outlook.headers.is_dated:
        return outlook
    firsts = outlook.times[:: outlook.data.task.horizon]
    return outlook.of_rows(np.flatnonzero(firsts == firsts.max()).tolist())


def _period(outlook: Outlook) -> str:
    first, last = _as_text(outlook, pd.Index([outlook.times.min(), outlook.times.max()]))
    return first if first == last else f"{first} to {last}"


def _as_text(outlook: Outlook, times: pd.Index) -> list[str]:
    if not outlook.headers.is_dated:
        return [f"step {step}" for step in times]
    stamps, kind = outlook.table.stamps(times), outlook.data.placed.panel.calendar.kind
    if kind == "months":
        return [f"{stamp:%b %Y}" for stamp in stamps]
    has_clock = kind == "hours" or any(stamp.hour or stamp.minute for stamp in stamps)
    return [
        f"{stamp.day} {stamp:%b %Y}" + (f" {stamp:%H:%M}" if has_clock else "") for stamp in stamps
    ]


def _headlines(shown: Shown, current: Outlook) -> Iterator[dict[str, str]]:
    overall = totals(current, [], None, shown.band).iloc[0]
    left_out = len(shown.outlook.indices) - len(current.indices)
    is_current = np.isin(shown.outlook.indices, current.indices)[shown.units.row]
    for place, target in enumerate(shown.outlook.table.layout.targets):
        units = shown.units[is_current & (shown.units.place == place)]
        known, change = units.dropna(subset="last_year"), ""
        if (before := known.last_year.sum()) > 0:
            ratio = known.total.sum() / before
            who = "That is" if len(known) == len(units) else "The series that existed then are"
            change = (
                f"{who} {abs(ratio - 1):.1%} {'above' if ratio >= 1 else 'below'} the "
                f"{pages.amount(before)} of the same period last year."
            )
        if left_out:
            change += f" It leaves out {left_out:,} series whose data ends earlier."
        low, high = (pages.amount(overall[f"{target}_q{level:g}"]) for level in shown.band)
        total = pages.amount(overall[target])
        yield {"target": target, "total": total, "low": low, "high": high, "change": change}


def _reasons_table(outlook: Outlook, units: pd.DataFrame) -> pd.DataFrame:
    """Each unit's total in its parts."""
    rows = sorted(set(units.row))
    few = outlook.of_rows(rows)
    cells = np.searchsorted(rows, units.row), slice(None), units.place.to_numpy()
    parts = {name: part[cells].sum(axis=1) for name, part in reasons(few).items()}
    table = pd.DataFrame({"Expected total": units.total.map(pages.amount).to_numpy()}, units.title)
    baseline, smallest = parts.pop(BASELINE), NEGLIGIBLE * units.total.abs().to_numpy()
    parts = {name: np.where(np.abs(part) > smallest, part, 0) for name, part in parts.items()}
    if parts:
        table["In usual conditions"] = list(map(pages.amount, baseline))
    for name, part in parts.items():
        if part.any():
            table[f"From {name}"] = [("+" if n > 0 else "") + pages.amount(n) for n in part]
    return table


def _leaned_on_by_unit(outlook: Outlook, units: pd.DataFrame) -> list[tuple[str, str]]:
    cells = units[["title", "row", "place"]].to_numpy()
    dates = [
        (title, _leaned_on(outlook, outlook.indices[row], place)) for title, row, place in cells
    ]
    return [(title, text) for title, text in dates if text]


def _leaned_on(outlook: Outlook, index: int, target: int) -> str:
    for member in outlook.ensemble.members:
        if (shares := member.leaned_on(outlook.data, index, target)) is not None:
            times = outlook.data.clean.series[index].time_index
            # Hours are told by their day.
            texts = pd.Series(_as_text(outlook, times[shares > 0])).str.replace(
                r" \d\d:\d\d$", "", regex=True
            )
            by_text = pd.Series(shares[shares > 0]).groupby(texts).sum()
            return ", ".join(by_text.nlargest(MOST_DATES).index)
    return ""


def _by_unit(backtest: Comparison) -> pd.DataFrame:
    fits, test = backtest.fits(backtest.reference).values(), backtest.backtest
    miss, bias, size = np.mean([[fit.miss, fit.bias, fit.size] for fit in fits], axis=0)
    size = np.where(size > 0, size, np.nan)
    keys = [[test.names[index] for index in test.origins], range(test.real.series[0].width)]
    columns = {"mae": miss, "wape": miss / size, "bias": bias / size}
    return pd.DataFrame(columns, pd.MultiIndex.from_product(keys))
