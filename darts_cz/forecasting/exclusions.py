"""Periods that the user leaves out, such as a lockdown or a stock-out."""

from collections.abc import Mapping
from dataclasses import replace
from datetime import date
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from darts import TimeSeries
from numpy.typing import NDArray

from darts_cz.evaluation.data import Data
from darts_cz.tables import Table
from darts_cz.tables.cells import cell_text

FORMS = "(from, to) for all series, or (id, from, to) for one"


class Exclusion(NamedTuple):
    """Both ends count. Each is a date as text, or a step. `series` is a name, or `None` for all."""

    series: str | None
    first: str | int
    last: str | int


def read_exclusions(given: Any) -> list[Exclusion]:
    """From a list of periods, or from a dict that gives each id its own list."""
    if isinstance(given, Mapping):
        given = [(name, *period) for name, periods in given.items() for period in _listed(periods)]
    exclusions = []
    for period in _listed(given or []):
        if not isinstance(period, tuple | list) or len(period) not in (2, 3):
            raise ValueError(f"exclude must be a list of {FORMS}, got {period!r}.")
        *ids, first, last = period
        exclusion = Exclusion(_name(*ids), _end(first), _end(last))
        if _span(exclusion.first)[0] > _span(exclusion.last)[1]:
            raise ValueError(f"The excluded period from {first} to {last} ends before it starts.")
        exclusions.append(exclusion)
    return exclusions


def check_names(exclusions: list[Exclusion], data: Data) -> None:
    for name in {exclusion.series for exclusion in exclusions} - {None, *data.names}:
        raise ValueError(f"exclude names {name!r}, which is not a series, as {data.names[0]!r} is.")


def with_exclusions(data: Data, table: Table, exclusions: list[Exclusion]) -> Data:
    """Give the excluded steps a weight of zero."""
    if not exclusions:
        return data
    weights = []
    for name, series in zip(data.names, data.series, strict=True):
        periods = [exclusion for exclusion in exclusions if exclusion.series in (None, name)]
        is_kept = ~_is_excluded(table.stamps(series.time_index), periods)
        if not is_kept.any():
            raise ValueError(f"Every value of {name} is excluded. Shorten the excluded periods.")
        weights.append(TimeSeries(series.time_index, is_kept.astype(float)))
    return replace(data, sample_weight=weights)


def _is_excluded(times: pd.Index, periods: list[Exclusion]) -> NDArray:
    excluded, is_dated = np.zeros(len(times), dtype=bool), isinstance(times, pd.DatetimeIndex)
    local = pd.DatetimeIndex(times).tz_localize(None) if is_dated else times
    for _, first, last in periods:
        if is_dated:  # A whole number is then a year.
            first, last = str(first), str(last)
        elif isinstance(first, str) or isinstance(last, str):
            raise ValueError(f"The table has steps and no dates, so it cannot exclude {first}.")
        excluded |= (_span(first)[0] <= local) & (local <= _span(last)[1])
    return excluded


def _listed(periods: Any) -> list[Any]:
    """One period may stand alone."""
    is_one = isinstance(periods, str) or (
        len(periods) and not isinstance(periods[-1], tuple | list)
    )
    return [periods] if is_one else list(periods)


def _name(ids: Any = None) -> str | None:
    if ids is None:
        return None
    return " / ".join(map(cell_text, ids if isinstance(ids, tuple | list) else [ids]))


def _end(end: Any) -> str | int:
    if isinstance(end, Integral):
        return int(end)
    if isinstance(end, date | np.datetime64):
        return str(pd.Timestamp(end).tz_localize(None)).removesuffix(" 00:00:00")
    return str(end).strip()


def _span(end: str | int) -> tuple[Any, Any]:
    """The first and the last moment that an end names: a date covers its day, 2020-03 its month."""
    if isinstance(end, int):
        return end, end
    try:
        if not end[:4].isdigit():
            raise ValueError("The day and the month could be swapped.")
        period = pd.Period(end)
    except ValueError:
        raise ValueError(f"exclude takes dates such as 2020-03-15, got {end!r}.") from None
    return period.start_time, period.end_time
