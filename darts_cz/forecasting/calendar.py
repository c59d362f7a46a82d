"""Future covariates from the dates: holidays, weekends and a yearly pattern."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import holidays
import numpy as np
import pandas as pd
from darts import TimeSeries
from darts.utils.utils import generate_index

from darts_cz.darts_adapter.data.histories import calendar_periods
from darts_cz.evaluation.data import Data
from darts_cz.tables import Table

YEAR = pd.Timedelta(days=365.25)
HARMONICS, FEWEST_YEARS, FEWEST_WEEKS = 3, 1.5, 3
WITHOUT_FUTURE_COVARIATES = ("blockrnn", "nbeats", "nhits", "tcn", "transformer")
END_DATED = ("ME", "QE", "YE", "BME", "BQE", "BYE")


def calendar_features(train: Data, country: str | None, model: str | None) -> tuple[str, ...]:
    """What the dates add, beyond the season that a network sees in its input."""
    longest = max(train.series, key=len)
    if country and not longest.has_datetime_index:
        raise ValueError("Holidays need dates, and this table has only steps.")
    features, periods = ("holidays",) * bool(country), calendar_periods(longest)
    if len(periods) < 2 or model in WITHOUT_FUTURE_COVARIATES:  # A week or more is one step.
        return features
    span = longest.duration
    features += ("year",) * (span >= FEWEST_YEARS * YEAR)
    return features + ("weekend",) * (len(periods) > 2 and span.days >= 7 * FEWEST_WEEKS)


def holiday_calendar(country: str, years: Sequence[int] = ()) -> Any:
    code, _, region = country.upper().partition("-")
    try:
        return holidays.country_holidays(code, subdiv=region or None, years=years)
    except NotImplementedError:
        raise ValueError(
            f"No holidays are known for {country!r}. Give a country's ISO code, such as US or DE, "
            "or one with a region, such as DE-BY."
        ) from None


def with_calendar(
    data: Data, table: Table, features: tuple[str, ...], country: str | None, horizon: int
) -> Data:
    """Add the features to the future covariates, on the table's own clock."""
    if not features:
        return data
    own = data.future_covariates or [None] * len(data.series)
    indices = [
        generate_index(one.start_time(), length=len(one) + horizon, freq=one.freq)
        if given is None
        else given.time_index
        for one, given in zip(data.series, own, strict=True)
    ]
    times = pd.DatetimeIndex(np.unique(np.concatenate(indices)))
    starts, ends = (
        pd.DatetimeIndex(table.stamps(index)).tz_localize(None)
        for index in (times, times + data.series[0].freq)
    )
    columns: dict[str, Any] = {}
    if country:
        years = range(starts[0].year - 1, ends[-1].year + 1)
        days = pd.DatetimeIndex(sorted(holiday_calendar(country, years)))
        if data.series[0].freq.name.startswith(END_DATED):
            starts, ends = (
                t + pd.Timedelta(days=1) for t in (starts - data.series[0].freq, starts)
            )
        reach = np.maximum(ends.normalize(), starts.normalize() + pd.Timedelta(days=1))
        columns["holidays"] = days.searchsorted(reach) - days.searchsorted(starts.normalize())
    if "weekend" in features:
        columns |= {"Saturday": starts.dayofweek == 5, "Sunday": starts.dayofweek == 6}
    for harmonic in range(1, HARMONICS + 1) if "year" in features else ():
        angle = 2 * np.pi * harmonic * ((starts - pd.Timestamp("2000")) / YEAR).to_numpy()
        columns |= {f"year cos {harmonic}": np.cos(angle), f"year sin {harmonic}": np.sin(angle)}
    values = np.column_stack(list(columns.values())).astype(float)
    names = [f"calendar: {name}" for name in columns]
    made = [TimeSeries(i, values[times.searchsorted(i)], components=names) for i in indices]
    joined = [
        new if given is None else given.stack(new) for given, new in zip(own, made, strict=True)
    ]
    return replace(data, future_covariates=joined)
