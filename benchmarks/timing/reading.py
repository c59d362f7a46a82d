"""Time the table reader on large generated files.

python benchmarks/timing/reading.py FOLDER [ROWS]
"""

import sys
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd

from darts_cz.tables import Layout, read_table

DAYS = 1000  # For each store of a panel.
ROWS = "4999000"  # Just under the reader's limit.


def panel(rows: int) -> pd.DataFrame:
    stores = [f"store{number}" for number in range(rows // DAYS)]
    index = pd.MultiIndex.from_product([stores, pd.date_range("2020-01-01", periods=DAYS)])
    sales = np.random.default_rng(0).gamma(4, 300, len(index)).round(2)
    return pd.DataFrame({"sales": sales}, index).reset_index(names=["store", "date"])


def minutes(rows: int) -> pd.DataFrame:
    times = pd.date_range("2015-01-01", periods=rows, freq="min")
    return pd.DataFrame({"time": times, "sales": np.random.default_rng(0).random(rows).round(5)})


def wide(rows: int) -> pd.DataFrame:
    values = np.random.default_rng(0).gamma(4, 300, (rows // 100, 200)).round(2)
    hours = pd.date_range("2015-01-01", periods=len(values), freq="h", name="time")
    return pd.DataFrame(values, hours).add_prefix("meter").rename(columns={"meter0": "sales"})


FILES: dict[str, Callable[[int, Path], object]] = {
    "panel.csv": lambda rows, path: panel(rows).to_csv(path, index=False),
    "german.csv": lambda rows, path: panel(rows).to_csv(
        path, index=False, sep=";", decimal=",", date_format="%d.%m.%Y"
    ),
    "minutes.csv": lambda rows, path: minutes(rows).to_csv(path, index=False),
    "wide.csv": lambda rows, path: wide(rows).to_csv(path),
    "panel.parquet": lambda rows, path: panel(rows).to_parquet(path),
}


def main(folder: str, rows: str = ROWS) -> None:
    Path(folder).mkdir(parents=True, exist_ok=True)
    for name, write in FILES.items():
        path = Path(folder) / f"{rows}-{name}"
        if not path.exists():
            write(int(rows), path)
        started = time.perf_counter()
        read_table(path, Layout(targets=("sales",) if name == "wide.csv" else ()))
        print(f"{name:14} {time.perf_counter() - started:6.2f} s")


if __name__ == "__main__":
    main(*sys.argv[1:])
