"""Reads UCI's Electricity and PEMS-SF files as hourly tables, a piece at a time.

Hours are labelled by their end, and prepared as for N-BEATS (Oreshkin et al. 2019).
"""

import zipfile
from pathlib import Path

import numpy as np
import pandas as pd

ROWS_AT_ONCE = 8192  # So that the raw readings are never all in memory.
# N-BEATS leaves out 2011, when many clients had not joined.
ELECTRICITY_START = "2012-01-01 01:00"
TRAFFIC_START = "2008-01-01"
# The days that PEMS-SF leaves out. Its files hold no dates.
TRAFFIC_SKIPS = pd.to_datetime(
    [
        *("2008-01-01", "2008-01-21", "2008-02-18", "2008-03-09", "2008-05-26"),
        *("2008-07-04", "2008-09-01", "2008-10-13", "2008-11-11", "2008-11-27"),
        *("2008-12-25", "2009-01-01", "2009-01-19", "2009-02-16", "2009-03-08"),
    ]
)


def read_electricity(path: Path) -> pd.DataFrame:
    """Sum each client's four readings an hour, from `LD2011_2014.txt` or its archive."""
    with _member(path, "LD2011_2014.txt").open("rb") as file:
        chunks = pd.read_csv(
            file, sep=";", decimal=",", index_col=0, parse_dates=True, chunksize=ROWS_AT_ONCE
        )
        hours = pd.concat(chunk.groupby(chunk.index.ceil("h")).sum() for chunk in chunks)
    return hours.groupby(level=0).sum().loc[ELECTRICITY_START:].astype(np.float32)


def read_traffic(path: Path) -> pd.DataFrame:
    """Average each sensor's six readings an hour, from PEMS-SF's archive or its `PEMS_train`."""
    days = []
    for name in ("PEMS_train", "PEMS_test"):
        with _member(path, name).open() as lines:
            for line in filter(str.strip, lines):
                sensors = np.loadtxt(line.strip().strip("[]").split(";"), np.float32, ndmin=2)
                days.append(sensors.reshape(len(sensors), 24, 6).mean(axis=2).T)
    numbers = np.array(_member(path, "randperm").read_text().strip().strip("[]").split(), int)
    if len(numbers) != len(days):
        raise ValueError(f"{path} has {len(days)} days, but its randperm orders {len(numbers)}.")
    calendar = pd.date_range(TRAFFIC_START, periods=len(days) + len(TRAFFIC_SKIPS))
    dates = calendar.difference(TRAFFIC_SKIPS)[: len(days)].to_numpy()
    hours = np.add.outer(dates, np.arange(1, 25).astype("timedelta64[h]")).ravel()
    return pd.DataFrame(np.concatenate([days[line] for line in numbers.argsort()]), hours)


def _member(path: Path, name: str) -> Path | zipfile.Path:
    if path.suffix != ".zip":
        return path.with_name(name)
    if not zipfile.is_zipfile(path):
        raise ValueError(f"{path} is not a whole zip archive: download it again.")
    return zipfile.Path(path, name)
