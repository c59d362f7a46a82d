"""Future covariates from the dates: holidays, weekends and a yearly pattern."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from darts import TimeSeries
from darts.utils.utils import generate_index

from darts_cz.darts_adapter.data.histories import calendar_periods
from darts_cz.evaluation.data import Data
from darts_cz.forecasting.task import Task

DAY, YEAR = pd.Timedelta(days=1), pd.Timedelta(days=365.25)
HARMONICS, FEWEST_YEARS, FEWEST_WEEKS = 3, 1.5, 3
WITHOUT_FUTURE_COVARIATES = ("blockrnn", "nbeats", "nhits", "tcn", "transformer")


def calendar_features(train: Data, country: str | None, model: str | None) -> tuple[str, ...]:
    """What the dates add, beyond the season that a network sees in its input."""
    longest = max(train.series, key=len)
    features, periods = ["holidays"] if country else [], calendar_periods(longest)
    is_daily_or_finer = len(periods) >= 2
    if is_daily_or_finer and model not in WITHOUT_FUTURE_COVARIATES:
        if longest.duration >= FEWEST_YEARS * YEAR:
            features.append("year")
        if len(periods) > 2 and longest.duration.days >= 7 * FEWEST_WEEKS:
            features.append("weekend")
    return tuple(features)


def with_calendar(data: Data, task: Task, features: tuple[str, ...]) -> Data:
    """Add the features to the future covariates, on the table's own clock."""
    if not features:
        return data
    given = data.future_covariates or [None] * len(data.series)
    indices = [
        generate_index(series.start_time(), length=len(series) + task.horizon, freq=series.freq)
        if covariates is None
        else covariates.time_index
        for series, covariates in zip(data.series, given, strict=True)
    ]
    freq = data.series[0].freq
    first, last = min(index[0] for index in indices), max(index[-1] for index in indices)
    times = pd.date_range(first, last + freq, freq=freq)
    columns = _columns(times, task, features)
    values = np.column_stack(list(columns.values())).astype(float)
    names = [f"calendar: {name}" for name in columns]
    added = [TimeSeries(i, values[times.searchsorted(i)], components=names) for i in indices]
    pairs = zip(given, added, strict=True)
    return replace(
        data, future_covariates=[new if old is None else old.stack(new) for old, new in pairs]
    )


def _columns(times: pd.DatetimeIndex, task: Task, features: tuple[str, ...]) -> dict[str, Any]:
    edges = task.edges(times)
    starts, columns = edges[:-1], dict[str, Any]()
    if "holidays" in features:
        by_name = task.holidays(times) or {}
        days = pd.DatetimeIndex(sorted({day for dates in by_name.values() for day in dates}))
        ends = np.maximum(edges[1:].normalize(), starts.normalize() + DAY)
        columns["holidays"] = days.searchsorted(ends) - days.searchsorted(starts.normalize())
    if "weekend" in features:
        columns |= {"Saturday": starts.dayofweek == 5, "Sunday": starts.dayofweek == 6}
    if "year" in features:
        turns = ((starts - pd.Timestamp("2000")) / YEAR).to_numpy()
        for harmonic in range(1, HARMONICS + 1):
            angle = 2 * np.pi * harmonic * turns
            columns |= {
                f"year cos {harmonic}": np.cos(angle),
                f"year sin {harmonic}": np.sin(angle),
            }
    return columns
