"""Table 3 of the comfort-zone paper: ensembles of N-BEATS on Electricity and Traffic."""

from argparse import Namespace
from functools import cache
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
from darts import TimeSeries
from darts.utils.losses import SmapeLoss
from reproduction import report
from reproduction.files import locate, read_numbers
from reproduction.options import parse_options
from reproduction.running import announce, cz_grid, grid, run_fits, run_script
from reproduction.schedule import for_steps
from reproduction.uci import read_electricity, read_traffic
from torch import nn

from darts_cz import Backtest, Fitted, NBEATSModel

# The file, its reader, and each split's last training hour.
DATASETS = {
    "electricity": (
        "electricity/LD2011_2014.txt.zip",
        read_electricity,
        {"deepar": "2014-08-31 23:00", "deepfactors": "2014-03-30 23:00", "last": "2014-12-25"},
    ),
    "traffic": (
        "traffic/PEMS-SF.zip",
        read_traffic,
        {"deepar": "2008-06-14 23:00", "deepfactors": "2008-01-13 23:00", "last": "2009-03-24"},
    ),
}
DAY = 24  # Hours, and the horizon.
TESTED = 7 * DAY  # The paper tests on the week after each split.
WINDOWS = 240  # A member trains on each series' latest windows alone.
# Not quite zero, which would mark a true zero as a value that is not to be read.
LEAST_WEIGHT = 1e-30
CELL = ["dataset", "split", "model"]
PRESETS = {
    "default": {
        "datasets": list(DATASETS),
        "splits": ["deepar", "deepfactors", "last"],
        "models": ["generic", "interpretable"],
        "lookbacks": [2, 4],
        "losses": ["smape", "mape", "mase"],
        "seeds": 1,
        "steps": 1000,
        "batch": 128,
        "blocks": 4,
        "widths": [128, 64, 128],
        "alphas": [0.2],
        "rhos": [0.9],
    },
    "quick": {"datasets": ["electricity"], "splits": ["last"], "models": ["generic"], "steps": 500},
    "full": {
        "lookbacks": [2, 3, 4, 5, 6, 7],
        "seeds": 10,
        "steps": 15_000,
        "batch": 1024,
        "blocks": 30,
        "widths": [512, 256, 2048],
        "alphas": [tenths / 10 for tenths in range(1, 11)],
        "rhos": [0.8, 0.85, 0.9],
    },
}


def forecast(backtest: Backtest, fit: Fitted) -> SimpleNamespace:
    """A member's `(hours, series)` forecast."""
    values = np.concatenate([run.values.ravel() for run in backtest.forecasts(fit)], dtype="f4")
    return SimpleNamespace(forecast=values.reshape(-1, TESTED).T)


@cache
def tables(dataset: str, data_dir: Path | None) -> list[pd.DataFrame]:
    """The whole data set; or else excerpts, as CSV files with a column of hours first."""
    file, read, _ = DATASETS[dataset]
    try:
        path = locate(file, data_dir)
    except FileNotFoundError:
        excerpts = sorted((data_dir / dataset).glob("*.csv*"))
        if not excerpts:
            raise
    else:
        return [read(path)]
    return [read_numbers(path, index_col=0, parse_dates=True) for path in excerpts]


def hours(dataset: str, split: str, data_dir: Path | None) -> np.ndarray | None:
    """`(hours, series)` values up to the end of the test week, from the widest table with it."""
    last_trained = pd.Timestamp(DATASETS[dataset][2][split])
    for table in sorted(tables(dataset, data_dir), key=lambda table: -table.shape[1]):
        end = table.index.searchsorted(last_trained, side="right") + TESTED
        if last_trained in table.index and end <= len(table):
            return table.to_numpy(np.float32)[:end]
    return None


def hours_trained_on(lookback: int) -> int:
    return WINDOWS + (lookback + 1) * DAY - 1


def member(
    options: Namespace, dataset: str, split: str, model: str, lookback: int, loss: str
) -> Backtest:
    values = hours(dataset, split, options.data_dir)[-(hours_trained_on(lookback) + TESTED) :]
    # Both are the absolute error times a weight. It comes from the real values, so that an
    # augmented label near zero cannot swamp a batch.
    naive_error = np.abs(values[DAY:-TESTED] - values[: -TESTED - DAY]).mean(axis=0)
    divisor = np.abs(values) if loss == "mape" else np.broadcast_to(naive_error, values.shape)
    weights = np.divide(1, divisor, out=np.full_like(values, LEAST_WEIGHT), where=divisor > 0)
    generic, *trend_and_season = options.widths
    if model == "generic":
        size = {"num_stacks": options.blocks, "layer_widths": generic}
        size["expansion_coefficient_dim"] = generic // 4
    else:
        size = {"generic_architecture": False, "num_stacks": 2, "num_blocks": 3}
        size |= {"layer_widths": trend_and_season, "trend_polynomial_degree": 3}
    built = NBEATSModel(
        lookback * DAY,
        DAY,
        batch_size=options.batch,
        loss_fn=SmapeLoss() if loss == "smape" else nn.L1Loss(),
        **size,
        **for_steps(options.steps, 1e-3, gradient_clip_val=1.0),
    )
    return Backtest.of(
        built,
        list(map(TimeSeries.from_values, values.T)),
        -TESTED,
        sample_weight=None if loss == "smape" else list(map(TimeSeries.from_values, weights.T)),
        stride=DAY,
        scaler=False,
        measure=forecast,
    )


def planned(options: Namespace) -> pd.DataFrame:
    plan = grid(
        dataset=options.datasets,
        split=options.splits,
        model=options.models,
        lookback=options.lookbacks,
        loss=options.losses,
        augment=["none", *cz_grid(options), "auto"],
        seed=range(options.seeds),
    )
    plan["method"] = plan.augment.replace({"cz(alpha=0.2, rho=0.9)": "cz"})  # Its defaults.
    return plan if options.dry_run else covered(plan, options.data_dir)


def covered(plan: pd.DataFrame, data_dir: Path | None) -> pd.DataFrame:
    """Drop the members that an excerpt is too short for."""
    for (dataset, split), rows in plan.groupby(["dataset", "split"]):
        values = hours(dataset, split, data_dir)
        longest = 0 if values is None else (len(values) - TESTED) // DAY - 1
        unfit = rows[rows.lookback > longest]
        if len(unfit):
            which = "" if values is None else f" with lookbacks over {longest}"
            print(f"Leaving out {dataset}'s split {split}{which}: the data does not cover it.")
            plan = plan.drop(unfit.index)
    if plan.empty:
        raise ValueError("The data covers none of these splits.")
    return plan


def daily_deviation(forecast: np.ndarray, actual: np.ndarray) -> np.ndarray:
    """Each test day's `(1, days)` error, which averages to the normalised deviation, ND."""
    return np.abs(forecast - actual).reshape(1, TESTED // DAY, -1).mean(2) / np.abs(actual).mean()


def ensembles(fits: pd.DataFrame, values: np.ndarray) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Score one cell's members and their medians. Return its table, and its fits' figures."""
    actual = values[-TESTED:]
    fits["losses"] = [daily_deviation(forecast, actual) for forecast in fits.forecast]
    fits["member_nd"] = fits.losses.map(np.mean)
    table = report.summarise(fits, CELL, ["member_nd"], paired_by=("lookback", "loss", "seed"))
    table["nd"] = fits.groupby([*CELL, "method"]).forecast.apply(
        lambda members: daily_deviation(np.median(np.stack(members), axis=0), actual).mean()
    )
    table["naive_nd"] = daily_deviation(values[-TESTED - DAY : -DAY], actual).mean()
    table["hours_before"] = len(values) - TESTED
    return table, fits.drop(columns="forecast")


def main() -> None:
    choices = {
        name: PRESETS["default"][name] for name in ("datasets", "splits", "models", "losses")
    }
    options = parse_options("nbeats_ensemble", __doc__, PRESETS, **choices)
    if len(options.widths) != 3:
        raise ValueError("--widths takes three: of generic, trend and seasonality blocks.")
    # One cell at a time, since all of the full protocol's forecasts come to 31 GB.
    scored = [
        ensembles(run_fits(plan, member, options), hours(dataset, split, options.data_dir))
        for (dataset, split, _), plan in announce(planned(options), options).groupby(CELL)
    ]
    table, fits = map(pd.concat, zip(*scored, strict=True))
    table = report.beside_published(table, "nbeats_ensemble")
    report.finish(table, fits, options, "the members' mean ND")
    report.print_gains(table, "nd")
    needed = hours_trained_on(max(options.lookbacks))
    if (table.hours_before < needed).any():
        print(f"A split with under {needed} hours before it has less data than the paper had.")


if __name__ == "__main__":
    run_script(main)
