"""Short stretches of single business series, as cases for the suite. Many of them have bursts."""

from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.random import Generator
from suite_series import CONFIRM, SEARCH, SPLIT, Case, case

TRIES = 200
# Among the training values, at least this share is not zero.
FEWEST_SALES = 0.3
# The input length, the horizon, and the season that the peers are told.
WINDOWS = {"hourly": (48, 24, 24), "daily": (28, 7, 7), "weekly": (16, 4, 1)}
SENSORS, SENSOR_HOURS = (15, 111, 222, 333, 444, 555, 666, 777), 320


class Source(NamedTuple):
    name: str
    kind: str
    steps: int
    cases: int
    part: str


SOURCES = (
    Source("gefcom2012_load", "hourly", 500, 3, SEARCH),
    Source("emergency_arrivals", "hourly", 500, 2, SEARCH),
    Source("m4_hourly", "hourly", 400, 3, SEARCH),
    Source("rossmann", "daily", 250, 4, SEARCH),
    Source("chicago_l", "daily", 250, 5, SEARCH),
    Source("m5_foods", "daily", 250, 5, SEARCH),
    Source("wikipedia_views", "daily", 250, 7, SEARCH),
    Source("dominicks_oj", "weekly", 121, 7, SEARCH),
    Source("jewelry", "weekly", 124, 6, SEARCH),
    Source("bike_hourly", "hourly", 500, 4, CONFIRM),
    Source("nab_tweets", "hourly", 500, 8, CONFIRM),
    Source("nn5", "daily", 250, 8, CONFIRM),
    Source("french_bakery", "daily", 250, 10, CONFIRM),
    Source("avocado", "weekly", 124, 10, CONFIRM),
)


def business_cases(data_dir: Path) -> list[Case]:
    rng = np.random.default_rng(5)
    cases: list[Case] = []
    for source in SOURCES:
        table = pd.read_parquet(data_dir / f"business/{source.name}.parquet")
        cases += islice(_stretches(table, source, rng), source.cases)
    roads = pd.read_csv(data_dir / "traffic/pems_sf_963_2008-01-07_336h.csv.gz", index_col=0)
    for sensor in SENSORS:
        values = roads.iloc[:SENSOR_HOURS, sensor].to_numpy()
        cases.append(case(f"Traffic-{sensor}", values, "hourly", SEARCH, *WINDOWS["hourly"]))
    return cases


def _stretches(table: pd.DataFrame, source: Source, rng: Generator) -> Iterator[Case]:
    """The series take turns, each from a random start."""
    for series in np.resize(rng.permutation(table.id.unique()), TRIES):
        values = table[table.id == series].sort_values("date").y.to_numpy(float)
        start = rng.integers(max(1, len(values) - source.steps + 1))
        values = values[start : start + source.steps]
        sales = np.mean(values[: int(SPLIT * len(values))] != 0)
        if not np.isnan(values).any() and sales >= FEWEST_SALES:
            name = f"{source.name}-{series}-{start}"
            yield case(name, values, source.kind, source.part, *WINDOWS[source.kind])
