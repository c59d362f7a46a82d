"""Table 4 of the comfort-zone paper, with DLinear, FrAug and TPS beside it."""

import math
from argparse import Namespace
from collections import defaultdict
from types import SimpleNamespace
from typing import NamedTuple

import numpy as np
import pandas as pd
from darts import TimeSeries
from reproduction import report
from reproduction.files import locate, read_numbers
from reproduction.options import parse_options
from reproduction.running import announce, cz_grid, grid, run_fits, run_script
from reproduction.schedule import for_steps
from sklearn.preprocessing import StandardScaler
from torch import nn

from darts_cz import Backtest, DLinearModel, Fitted, NBEATSModel


class Dataset(NamedTuple):
    """`inputs` are each model's steps. DLinear takes a `batch` of windows, with all channels."""

    file: str
    horizons: tuple[int, int, int] = (96, 192, 336)
    inputs: tuple[int, int] = (96, 336)
    batch: int = 16
    validations: int = 4
    is_long: bool = True


MODELS = ("nbeats", "dlinear")
DATASETS = {
    "ili": Dataset("national_illness.csv", (24, 36, 48), (36, 104), 32, 10, is_long=False),
    "exchange": Dataset("exchange_rate.csv", validations=10, is_long=False),
    "ettm2": Dataset("ETTm2.csv"),
    "weather": Dataset("weather.csv", batch=8),
}
# The benchmark's usual splits. ETT's parts end after 12, 16 and 20 months of 30 days.
ETT_ENDS = (34_560, 46_080, 57_600)
TRAINING_SHARE, TEST_SHARE = 0.7, 0.2
PRESETS = {
    "default": {
        "datasets": list(DATASETS),
        "models": list(MODELS),
        "horizons": ["short", "middle", "long"],
        "seeds": 3,
        "steps": 1000,
        "width": 128,
        "norm": "instance",
        "stride": 5,
        "rivals_on": ["ili", "exchange"],
        "alphas": [0.2],
        "rhos": [0.9, 0.95],
        "rates": [0.2],
    },
    "quick": {"datasets": ["ili"], "horizons": ["short"], "seeds": 2},
    "full": {
        "steps": 5000,
        "width": 512,
        "stride": 1,
        "rivals_on": list(DATASETS),
        "alphas": [tenths / 10 for tenths in range(1, 11)],
        "rhos": [0.85, 0.9, 0.95],
        "rates": [0.1, 0.2, 0.3, 0.4, 0.5],
    },
}


def errors(backtest: Backtest, fit: Fitted) -> SimpleNamespace:
    """The MSE and MAE over all channels and origins, and the MSE of repeating the last value.

    `moved` is the mean square of the forecast's distance from that value. Where changes cannot
    be forecast, as in a random walk, all of it adds to the error.
    """
    by_series = defaultdict(list)
    for run in backtest.forecasts(fit):
        last = backtest.real.series[run.series].values(copy=False)[run.starts - 1, None]
        error = run.point - run.actual
        parts = error**2, np.abs(error), (last - run.actual) ** 2, (run.point - last) ** 2
        by_series[run.series].append([part.mean((1, 2)) for part in parts])
    by_origin = [np.hstack(run_errors) for run_errors in by_series.values()]
    squared, absolute, naive, moved = np.mean(by_origin, axis=0)
    return SimpleNamespace(
        validation=fit.validation_loss,
        losses=squared[None],
        mse=squared.mean(),
        mae=absolute.mean(),
        naive_mse=naive.mean(),
        moved=moved.mean(),
    )


def long_forecasting(options: Namespace, dataset: str, model: str, horizon: int) -> Backtest:
    file, _, inputs, batch, validations, is_long = DATASETS[dataset]
    # By row, as Weather's dates are irregular.
    values = read_numbers(locate(f"long_horizon/{file}", options.data_dir)).to_numpy()
    rows = len(values)
    length = inputs[MODELS.index(model)]
    if dataset == "ettm2":
        ends = ETT_ENDS
    else:
        ends = (int(TRAINING_SHARE * rows), rows - int(TEST_SHARE * rows), rows)
    values = StandardScaler().fit(values[: ends[0]]).transform(values[: ends[2]]).astype(np.float32)
    every = math.ceil(options.steps / validations)
    settings = for_steps(
        options.steps, 1e-3, val_check_interval=every, check_val_every_n_epoch=None
    )
    if model == "dlinear":
        series = [TimeSeries.from_values(values)]
        built = DLinearModel(length, horizon, shared_weights=True, batch_size=batch, **settings)
    else:
        # N-BEATS is univariate: one model learns from every channel.
        series = [TimeSeries.from_values(channel) for channel in values.T]
        size = {"num_stacks": 3, "num_layers": 2, "layer_widths": options.width}
        size["expansion_coefficient_dim"] = options.width // 4
        size["use_reversible_instance_norm"] = options.norm == "instance"
        built = NBEATSModel(
            length, horizon, batch_size=256, loss_fn=nn.L1Loss(), **size, **settings
        )
    stride = options.stride if is_long else 1
    return Backtest.of(
        built,
        series,
        ends[1],
        validation_split=ends[0],
        keep_best=True,
        stride=stride,
        fit_kwargs={"stride": stride},
        scaler=False,
        measure=errors,
    )


def methods(options: Namespace, dataset: str, model: str) -> dict[str, list[str]]:
    """Each method, with the settings that the validation part chooses from."""
    listed = {"none": ["none"], "cz": ["cz"], "best cz": list(cz_grid(options)), "auto": ["auto"]}
    if model == "dlinear" and dataset in options.rivals_on:
        for name in ("freq_mask", "freq_mix"):
            listed[name] = [f"{name}(rate={rate})" for rate in options.rates]
        listed["tps"] = [f"tps(rate={min(1, 2 * rate)})" for rate in options.rates]
    return listed


def main() -> None:
    default = PRESETS["default"]
    choices = {"datasets": DATASETS, "models": default["models"], "horizons": default["horizons"]}
    choices |= {"norm": ["instance", "none"], "rivals_on": DATASETS}
    options = parse_options("long_horizon", __doc__, PRESETS, **choices)
    picked = [default["horizons"].index(horizon) for horizon in options.horizons]
    plan = pd.concat(
        grid(
            dataset=[dataset],
            model=[model],
            horizon=[DATASETS[dataset].horizons[index] for index in picked],
            method=[method],
            augment=texts,
            seed=range(options.seeds),
        )
        for dataset in options.datasets
        for model in options.models
        for method, texts in methods(options, dataset, model).items()
    )
    fits = run_fits(announce(plan, options), long_forecasting, options)
    cell = ["dataset", "model", "horizon"]
    chosen = report.chosen_on_validation(fits, cell)
    table = report.summarise(chosen, cell, ["mse", "mae", "naive_mse", "moved"])
    table = report.beside_published(table, "long_horizon")
    report.finish(table, fits, options, "the test MSE")
    report.print_gains(table, "mse")


if __name__ == "__main__":
    run_script(main)
