"""Splits a forecast into a baseline and the part of each covariate and holiday.

A part is what the forecast loses when that one cause is set to its usual value. Where causes act
together, such as a promotion on a holiday, their joint effect is shared out by their sizes.
"""

from collections import Counter, defaultdict
from collections.abc import Collection
from dataclasses import replace

import numpy as np
import pandas as pd
from darts import TimeSeries
from numpy.typing import NDArray

from darts_cz.analog.design import PAST_LAGS
from darts_cz.evaluation.data import times_at
from darts_cz.forecasting.outlook import Outlook
from darts_cz.forecasting.preparation import Prepared
from darts_cz.levels import MEAN
from darts_cz.tables.categories import SEPARATOR

BASELINE = "baseline"
# A flag is usually 0, unless it is set on this share of the steps, as `open` is.
MOSTLY_SET = 2 / 3


def reasons(outlook: Outlook) -> dict[str, NDArray]:
    """The baseline and each part by name, as `(series, horizon, targets)`. They add up."""
    whole, causes = outlook.outputs[..., MEAN], [*_covariates(outlook), *_holidays(outlook)]

    def without(names: Collection[str]) -> NDArray:
        data = _with_usual_values(outlook, names)
        return Outlook.of(outlook.ensemble, outlook.table, data, outlook.indices).outputs[..., MEAN]

    labels = [f"{name} (covariate)" if name == BASELINE else name for name in causes]
    if not causes:
        return {BASELINE: whole}
    baseline = without(causes)
    if len(causes) == 1:
        return {BASELINE: baseline, labels[0]: whole - baseline}
    parts = np.array([whole - without([name]) for name in causes])
    sizes = np.abs(parts).sum(axis=0)
    joint = whole - baseline - parts.sum(axis=0)
    parts += joint * np.divide(np.abs(parts), sizes, out=np.zeros_like(parts), where=sizes > 0)
    return {BASELINE: whole - parts.sum(axis=0), **dict(zip(labels, parts, strict=True))}


def reasons_table(outlook: Outlook) -> pd.DataFrame:
    """With several targets, each has its own rows, under a column `target`."""
    targets, keys = outlook.table.layout.targets, pd.DataFrame(outlook.keys())
    if len(targets) > 1:
        keys = keys.loc[keys.index.repeat(len(targets))].reset_index(drop=True)
        keys["target"] = np.resize(targets, len(keys))
    return keys.assign(**{name: part.ravel() for name, part in reasons(outlook).items()})


def _covariates(outlook: Outlook) -> dict[str, list[str]]:
    """Each covariate's columns, of which a text has one for each value."""
    layout, columns = outlook.table.layout, defaultdict(list)
    for column in layout.future_covariates + layout.past_covariates + layout.static_covariates:
        text = column.partition(SEPARATOR)[0]
        columns[text if text in layout.text_covariates else column].append(column)
    return columns


def _holidays(outlook: Outlook) -> list[str]:
    """Those in the horizon, or so soon after it that they cast their shadow."""
    task, end = outlook.data.task, _usual_end(outlook)
    if not task.country:
        return []
    freq = outlook.data.clean.series[0].freq
    edges = task.edges(pd.date_range(end + freq, periods=task.horizon + 2, freq=freq))
    first, last = edges[0].normalize(), edges[-1] + pd.Timedelta(days=2)
    dates = task.holidays(edges) or {}
    return [name for name, days in dates.items() if ((first <= days) & (days < last)).any()]


def _usual_end(outlook: Outlook) -> pd.Timestamp:
    ends = Counter(times_at(outlook.data.clean.series, -1)[outlook.indices])
    return ends.most_common(1)[0][0]


def _with_usual_values(outlook: Outlook, names: Collection[str]) -> Prepared:
    data, task, known = outlook.data.clean, outlook.data.task, _covariates(outlook)
    columns = [column for name in names for column in known.get(name, ())]
    changed = {}
    for kind, group in data.covariates.items():
        # A past covariate acts through its latest values.
        back = task.horizon + PAST_LAGS if kind == "past_covariates" else 0
        changed[kind] = list(group)
        for index in outlook.indices if group[0].components.isin(columns).any() else ():
            changed[kind][index] = _made_usual(group[index], columns, len(data.series[index]), back)
    changed["series"] = _with_usual_statics(data.series, columns)
    usual = replace(outlook.data, clean=replace(data, **changed))  # type: ignore[arg-type]
    holidays = [name for name in names if name not in known]
    return _without_holidays(outlook, usual, holidays) if holidays else usual


def _without_holidays(outlook: Outlook, data: Prepared, names: list[str]) -> Prepared:
    """The same dates in earlier years must go too, or they would still show the holidays."""
    freq, calendar = data.clean.series[0].freq, outlook.data.placed.panel.calendar
    start = data.task.edges(pd.date_range(_usual_end(outlook) + freq, periods=1, freq=freq))[0]
    flags = [flag for (name, _), flag in calendar.holiday_flags.items() if name in names]
    is_earlier_year = calendar.starts < start - pd.DateOffset(months=6)
    return replace(
        data,
        task=replace(data.task, dropped_holidays=dict.fromkeys(names, start.normalize())),
        unread_steps=np.flatnonzero(np.any(flags, axis=0) & is_earlier_year),
    )


def _made_usual(covariates: TimeSeries, columns: list[str], seen: int, back: int) -> TimeSeries:
    values = covariates.values()
    for place in np.flatnonzero(covariates.components.isin(columns)):
        history = values[:seen, place]
        is_flag = np.isin(history, (0, 1)).all()
        usual = float(history.mean() > MOSTLY_SET) if is_flag else np.median(history)
        values[max(0, seen - back) :, place] = usual
    return covariates.with_values(values)


def _with_usual_statics(group: list[TimeSeries], columns: list[str]) -> list[TimeSeries]:
    first = group[0].static_covariates
    if first is None or not first.columns.isin(columns).any():
        return group
    means = np.mean([series.static_covariates_values()[0] for series in group], axis=0)
    usual = {name: mean for name, mean in zip(first, means, strict=True) if name in columns}
    return [s.with_static_covariates(s.static_covariates.assign(**usual)) for s in group]
