"""Short stretches of single business series, as cases for the suite. Many of them have bursts."""

from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from business_sets import CONFIRM as CONFIRM_SETS
from business_sets import business_sets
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


def business_cases(data_dir: Path) -> list[Case]:
    rng = np.random.default_rng(5)
    tables = {data.name: data.table for data in business_sets(data_dir)}
    cases: list[Case] = []
    for source in SOURCES:
        cases += islice(_stretches(tables[source.name], source, rng), source.cases)
    roads = road_sensors(data_dir)
    for sensor in SENSORS:
        values = roads.iloc[:, sensor].to_numpy()
        cases.append(case(f"Traffic-{sensor}", values, "hourly", SEARCH, *WINDOWS["hourly"]))
    return cases


def _stretches(table: pd.DataFrame, source: Source, rng: Generator) -> Iterator[Case]:
    """The series take turns, each from a random start."""
    part = CONFIRM if source.name in CONFIRM_SETS else SEARCH
    for series in np.resize(rng.permutation(table.id.unique()), TRIES):
        values = table[table.id == series].y.to_numpy(float)
        start = rng.integers(max(1, len(values) - source.steps + 1))
        values = values[start : start + source.steps]
        sales = np.mean(values[: int(SPLIT * len(values))] != 0)
        if not np.isnan(values).any() and sales >= FEWEST_SALES:
            name = f"{source.name}-{series}-{start}"
            yield case(name, values, source.kind, part, *WINDOWS[source.kind])
