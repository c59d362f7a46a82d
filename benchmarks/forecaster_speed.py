"""Time `Forecaster` on generated data, in Python and by command. `panel` needs the peers extra."""

import argparse
import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import chdir
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from darts_cz import Forecaster

HORIZON, WEEKS = 13, 104
COMMAND = [sys.executable, "-c", "from darts_cz.cli import main; main()", "forecast"]


def weekly_sales(count: int, weeks: int = WEEKS) -> pd.DataFrame:
    rng, dates = np.random.default_rng(0), pd.date_range("2022-01-03", periods=weeks, freq="W-MON")
    promo = rng.random((count, weeks)) < 0.15
    season = 1 + 0.3 * np.sin(2 * np.pi * np.arange(weeks) / 52)
    sales = rng.poisson(rng.lognormal(3, 1, (count, 1)) * season * (1 + 0.5 * promo))
    ids = np.repeat(np.arange(count), weeks)
    columns = {"unique_id": ids, "ds": np.tile(dates, count), "y": sales.ravel().astype(float)}
    return pd.DataFrame(columns | {"promo": promo.ravel().astype(float)})


def seconds(work: Callable[[], Any]) -> float:
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def command(*arguments: Any) -> None:
    subprocess.run([*COMMAND, *map(str, arguments)], check=True, capture_output=True)


def planning(count: int) -> dict[str, float]:
    """Each call on a loaded forecaster makes its own forecast."""
    table = weekly_sales(count, WEEKS + 1 + HORIZON)
    dates = table.ds.unique()
    new_rows = table.assign(y=table.y.where(table.ds <= dates[WEEKS]))[table.ds >= dates[WEEKS]]
    table.assign(y=table.y.where(table.ds < dates[WEEKS])).to_parquet("sales.parquet")
    new_rows.to_parquet("new.parquet")
    settings = {"id": "unique_id", "target": "y", "future_covariates": "promo"}
    forecaster = Forecaster(HORIZON, quantiles=[0.1, 0.9], **settings)
    times = {"fit": seconds(partial(forecaster.fit, "sales.parquet"))}
    times["predict"] = seconds(forecaster.predict)
    times["totals, after predict"] = seconds(forecaster.totals)
    times["explain, after predict"] = seconds(forecaster.explain)
    times["to_html, after predict"] = seconds(forecaster.to_html)
    times["page's megabytes"] = len(forecaster.to_html().encode()) / 1e6
    forecaster.save("model.zip")
    times["load and predict(new_rows)"] = seconds(
        lambda: Forecaster.load("model.zip").predict(new_rows)
    )
    flags = [
        "--horizon",
        HORIZON,
        "--id",
        "unique_id",
        "--target",
        "y",
        "--future-covariate",
        "promo",
    ]
    times["forecast"] = seconds(partial(command, "sales.parquet", *flags))
    for more in ((), ("--totals",), ("--explain",)):
        label = " ".join(["forecast --load", *more])
        times[label] = seconds(partial(command, "new.parquet", "--load", "model.zip", *more))
    return times


def panel(count: int) -> dict[str, float]:
    """From a DataFrame to a forecast, beside mlforecast's LightGBM point forecast."""
    from lightgbm import LGBMRegressor
    from mlforecast import MLForecast

    table = weekly_sales(count).drop(columns="promo")
    ours = seconds(lambda: Forecaster(HORIZON, quantiles=[0.1, 0.9]).fit(table).predict())
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
    peer = MLForecast(
        LGBMRegressor(verbose=-1), "W-MON", lags=[1, 2, 3, 4, 8, 13, 26, 52], date_features=["week"]
    )
    theirs = seconds(lambda: peer.fit(table).predict(HORIZON))
    return {"Forecaster": ours, "its peak in GB": peak, "mlforecast": theirs}


def first_forecast(_: int) -> dict[str, float]:
    """By command, for one short series."""
    times = {}
    for name, freq in {"monthly": "MS", "daily": "D"}.items():
        table = weekly_sales(1).assign(ds=pd.date_range("2015-01-01", periods=WEEKS, freq=freq))
        table[["ds", "y"]].to_csv("short.csv", index=False)
        times[name] = seconds(partial(command, "short.csv", "--horizon", 6))
    return times | {"--help": seconds(partial(command, "--help"))}


def main() -> None:
    parts = {part.__name__: part for part in (planning, panel, first_forecast)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=parts)
    parser.add_argument("counts", type=int, nargs="*", default=[1], help="numbers of series")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        table = pd.DataFrame({count: parts[options.part](count) for count in options.counts})
    print(table.round(2).to_string())


if __name__ == "__main__":
    main()
