"""Table 4 of the comfort-zone paper, with DLinear, FrAug and TPS beside it."""

from argparse import Namespace
from collections import defaultdict
from types import SimpleNamespace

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

# The file, the three horizons, and each model's input length.
DATASETS = {
    "ili": ("national_illness.csv", (24, 36, 48), {"nbeats": 36, "dlinear": 104}),
    "exchange": ("exchange_rate.csv", (96, 192, 336), {"nbeats": 96, "dlinear": 336}),
    "ettm2": ("ETTm2.csv", (96, 192, 336), {"nbeats": 96, "dlinear": 336}),
    "weather": ("weather.csv", (96, 192, 336), {"nbeats": 96, "dlinear": 336}),
}
ETT_ENDS = (34_560, 46_080, 57_600)
CHECKS = 10
PRESETS = {
    "default": {
        "datasets": ["ili", "exchange"],
        "models": ["nbeats", "dlinear"],
        "horizons": ["short", "middle", "long"],
        "seeds": 3,
        "steps": 1000,
        "width": 256,
        "norm": "instance",
        "alphas": [0.2, 1.0],
        "rhos": [0.9],
        "rates": [0.2, 0.5],
    },
    "quick": {"datasets": ["ili"], "horizons": ["short"], "seeds": 2},
    "full": {
        "datasets": list(DATASETS),
        "steps": 5000,
        "width": 512,
        "alphas": [tenths / 10 for tenths in range(1, 11)],
        "rhos": [0.85, 0.9, 0.95],
        "rates": [0.1, 0.2, 0.3, 0.4, 0.5],
    },
}


def errors(backtest: Backtest, fit: Fitted) -> SimpleNamespace:
    """The MSE and MAE over all channels and origins."""
    by_series = defaultdict(list)
    for run in backtest.forecasts(fit):
        error = run.point - run.actual
        by_series[run.series].append([np.square(error).mean((1, 2)), np.abs(error).mean((1, 2))])
    squared, absolute = np.mean([np.hstack(runs) for runs in by_series.values()], axis=0)
    return SimpleNamespace(
        validation=fit.validation_loss,
        losses=squared[None],
        mse=squared.mean(),
        mae=absolute.mean(),
    )


def long_forecasting(options: Namespace, dataset: str, model: str, horizon: int) -> Backtest:
    file, _, lengths = DATASETS[dataset]
    # By row, as Weather's dates are irregular.
    values = read_numbers(locate(f"long_horizon/{file}", options.data_dir)).to_numpy()
    rows, length = len(values), lengths[model]
    ends = ETT_ENDS if dataset == "ettm2" else (int(0.7 * rows), rows - int(0.2 * rows), rows)
    values = StandardScaler().fit(values[: ends[0]]).transform(values[: ends[2]]).astype(np.float32)
    checks = {"val_check_interval": -(-options.steps // CHECKS), "check_val_every_n_epoch": None}
    settings = for_steps(options.steps, 1e-3, **checks)
    if model == "dlinear":
        series = [TimeSeries.from_values(values)]
        built = DLinearModel(length, horizon, shared_weights=True, **settings)
    else:
        # N-BEATS is univariate: one model learns from every channel.
        series = [TimeSeries.from_values(channel) for channel in values.T]
        size = {"num_stacks": 3, "num_layers": 2, "layer_widths": options.width}
        size["expansion_coefficient_dim"] = options.width // 4
        size["use_reversible_instance_norm"] = options.norm == "instance"
        built = NBEATSModel(
            length, horizon, batch_size=256, loss_fn=nn.L1Loss(), **size, **settings
        )
    return Backtest.of(
        built,
        series,
        ends[1],
        validation_split=ends[0],
        keep_best=True,
        scaler=False,
        measure=errors,
    )


def methods(options: Namespace, model: str) -> dict[str, list[str]]:
    """Each method, with the settings that the validation part chooses from."""
    listed = {"none": ["none"], "cz": list(cz_grid(options)), "auto": ["auto"]}
    if model == "dlinear":
        for name in ("freq_mask", "freq_mix"):
            listed[name] = [f"{name}(rate={rate})" for rate in options.rates]
        listed["tps"] = [f"tps(rate={min(1, 2 * rate)})" for rate in options.rates]
    return listed


def main() -> None:
    default = PRESETS["default"]
    choices = {"datasets": DATASETS, "models": default["models"], "horizons": default["horizons"]}
    options = parse_options("long_horizon", __doc__, PRESETS, norm=["instance", "none"], **choices)
    picked = [default["horizons"].index(horizon) for horizon in options.horizons]
    plan = pd.concat(
        grid(
            dataset=[dataset],
            model=[model],
            horizon=[DATASETS[dataset][1][index] for index in picked],
            method=[method],
            augment=texts,
            seed=range(options.seeds),
        )
        for dataset in options.datasets
        for model in options.models
        for method, texts in methods(options, model).items()
    )
    fits = run_fits(announce(plan, options), long_forecasting, options)
    cell = ["dataset", "model", "horizon"]
    chosen = report.chosen_on_validation(fits, cell)
    table = report.summarise(chosen, cell, ["mse", "mae"])
    table = report.beside_published(table, "long_horizon")
    report.finish(table, fits, options, "the test MSE")
    report.print_gains(table, "mse")


if __name__ == "__main__":
    run_script(main)
