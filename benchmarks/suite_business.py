"""Short stretches of single business series, as cases for the suite. Many of them have bursts."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from business_sets import CONFIRM as CONFIRM_SETS
from business_sets import BusinessSet, business_sets
from darts import TimeSeries
from numpy.random import Generator
from suite_series import CONFIRM, SEARCH, SPLIT, Case, case, road_sensors

TRIES = 200
# Among the training values, at least this share is not zero.
FEWEST_SALES = 0.3
# The input length, the horizon, and the season that the peers are told.
WINDOWS = {"hourly": (48, 24, 24), "daily": (28, 7, 7), "weekly": (16, 4, 1)}
SENSORS = (15, 111, 222, 333, 444, 555, 666, 777)


class Source(NamedTuple):
    name: str
    kind: str
    steps: int
    cases: int


SOURCES = (
    Source("gefcom2012_load", "hourly", 500, 3),
    Source("emergency_arrivals", "hourly", 500, 2),
    Source("m4_hourly", "hourly", 400, 3),
    Source("rossmann", "daily", 250, 4),
    Source("chicago_l", "daily", 250, 5),
    Source("m5_foods", "daily", 250, 5),
    Source("wikipedia_views", "daily", 250, 7),
    Source("dominicks_oj", "weekly", 121, 7),
    Source("jewelry", "weekly", 124, 6),
    Source("bike_hourly", "hourly", 500, 4),
    Source("nab_tweets", "hourly", 500, 8),
    Source("nn5", "daily", 250, 8),
    Source("french_bakery", "daily", 250, 10),
    Source("avocado", "weekly", 124, 10),
)


def business_cases(data_dir: Path, with_covariates: bool) -> list[Case]:
    rng = np.random.default_rng(5)
    sets = {data.name: data for data in business_sets(data_dir)}
    cases: list[Case] = []
    for source in SOURCES:
        stretches = _stretches(sets[source.name], source, rng, with_covariates)
        cases += islice(stretches, source.cases)
    if with_covariates:
        return cases
    roads = road_sensors(data_dir)
    for sensor in SENSORS:
        values = roads.iloc[:, sensor].to_numpy()
        cases.append(case(f"Traffic-{sensor}", values, "hourly", SEARCH, *WINDOWS["hourly"]))
    return cases


def _stretches(
    data: BusinessSet, source: Source, rng: Generator, with_covariates: bool
) -> Iterator[Case]:
    """The series take turns, each from a random start."""
    part = CONFIRM if source.name in CONFIRM_SETS else SEARCH
    for series in np.resize(rng.permutation(data.table.id.unique()), TRIES):
        rows = data.table[data.table.id == series].set_index("date")
        start = rng.integers(max(1, len(rows) - source.steps + 1))
        rows = rows.iloc[start : start + source.steps]
        values = rows.y.to_numpy(float)
        sales = np.mean(values[: int(SPLIT * len(values))] != 0)
        if np.isnan(values).any() or sales < FEWEST_SALES:
            continue
        name, window = f"{source.name}-{series}-{start}", WINDOWS[source.kind]
        if with_covariates:
            known = rows[data.covariates] if data.covariates else _calendar(rows.index, source.kind)
            dated = case(name, rows.y, source.kind, part, *window)
            yield replace(dated, covariates=[TimeSeries.from_dataframe(known.astype(float))])
        else:
            yield case(name, values, source.kind, part, *window)


def _calendar(dates: pd.DatetimeIndex, kind: str) -> pd.DataFrame:
    """A cyclic encoder's two columns, for a set with no covariates of its own."""
    turns = {
        "hourly": dates.hour / 24,
        "daily": dates.dayofweek / 7,
        "weekly": dates.dayofyear / 365.25,
    }
    angles = 2 * np.pi * turns[kind]
    return pd.DataFrame({"sine": np.sin(angles), "cosine": np.cos(angles)}, index=dates)
