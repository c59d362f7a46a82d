"""Check on jobs unlike the suite's that an augmenter makes nothing worse."""

import argparse
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from darts import TimeSeries, datasets
from darts.utils.likelihood_models.torch import NegativeBinomialLikelihood, QuantileRegression
from suite import SMALL

import darts_cz

Job = dict[str, Any]
STEPS = 1000  # The same for each large job, however many windows it has.


def budget(epochs: int = 4) -> dict[str, Any]:
    """1,000 steps, for data with 250 batches or more."""
    return {"n_epochs": epochs, "pl_trainer_kwargs": {"limit_train_batches": STEPS // epochs}}


def promotions(likelihood: Any = None) -> Job:
    """80 products that sell 0.1 to 3 units a day, and three times that on promotion."""
    rng = np.random.default_rng(0)
    days = np.arange(200)
    promoted = rng.random((80, len(days))) < 0.1
    is_weekend = days % 7 > 4
    weekday_rates = np.exp(rng.uniform(np.log(0.1), np.log(3), (80, 1)))
    rates = weekday_rates * np.where(is_weekend, 1.4, 1.0)
    sales = rng.poisson(rates * np.where(promoted, 3, 1))
    return {
        "model": darts_cz.TiDEModel(28, 7, hidden_size=32, likelihood=likelihood, **budget()),
        "series": [TimeSeries.from_values(row.astype(float)) for row in sales],
        "future_covariates": [TimeSeries.from_values(row.astype(float)) for row in promoted],
        "stride": 7,
    }


def load(_: Path) -> Job:
    table = datasets.ETTh1Dataset().load()
    return {
        "model": darts_cz.NBEATSModel(96, 24, **SMALL, **budget()),
        "series": table["OT"],
        "past_covariates": table.drop_columns("OT"),
        "stride": 12,
    }


def electricity(data_dir: Path) -> Job:
    path = data_dir / "electricity" / "electricity_321_last840h.csv"
    table = pd.read_csv(path, index_col="date", parse_dates=True).astype(float)
    model = darts_cz.NBEATSModel(96, 24, use_reversible_instance_norm=True, **SMALL, **budget())
    series = [TimeSeries.from_series(table[client]) for client in table if table[client].any()]
    return {"model": model, "series": series, "scaler": False, "stride": 24}


def quantiles(_: Path) -> Job:
    likelihood = QuantileRegression([0.05, 0.25, 0.5, 0.75, 0.95])
    model = darts_cz.NBEATSModel(60, 14, likelihood=likelihood, n_epochs=20, **SMALL)
    series = datasets.TemperatureDataset().load().to_series().interpolate()[-2000:]
    return {"model": model, "series": TimeSeries.from_series(series), "stride": 3}


def multivariate(_: Path) -> Job:
    model = darts_cz.NBEATSModel(48, 12, n_epochs=43, **SMALL)
    return {"model": model, "series": datasets.ETTh2Dataset().load()[:1000], "stride": 3}


JOBS: dict[str, Callable[[Path], Job]] = {
    "promotions": lambda _: promotions(),
    "promotions-counts": lambda _: promotions(NegativeBinomialLikelihood()),
    "load": load,
    "electricity": electricity,
    "quantiles": quantiles,
    "multivariate": multivariate,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("augment", nargs="*", default=["auto", "cz"])
    parser.add_argument("--data-dir", type=Path, help="holds electricity/; see docs/benchmarks.md")
    parser.add_argument("--only", nargs="+", choices=JOBS, default=list(JOBS))
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--cache", default=".cache/jobs")
    options = parser.parse_args()
    for name in options.only:
        if name == "electricity" and options.data_dir is None:
            print("electricity: not run, as it needs --data-dir\n")
            continue
        job = JOBS[name](options.data_dir)
        result = darts_cz.compare(
            augment=options.augment, seeds=options.seeds, cache=options.cache, **job
        )
        print(name, result.table().round(3).to_string(), *result.failures.values(), "", sep="\n")


if __name__ == "__main__":
    main()
