"""Tables 2, 7 and 9 of the comfort-zone paper, and Beer's half of Table 5: four short series."""

from argparse import Namespace
from types import SimpleNamespace

import numpy as np
import pandas as pd
from darts import TimeSeries
from matplotlib.figure import Figure
from reproduction import report
from reproduction.files import locate
from reproduction.options import parse_options
from reproduction.running import ABLATION, announce, cz_grid, grid, run_fits, run_script

from darts_cz import Backtest, Fitted, NBEATSModel, RNNModel, TCNModel, TransformerModel
from darts_cz.reports.plots import new_figure

# The file, the last training date, the input length and the horizon (Table 6).
DATASETS = {
    "air": ("darts/air_passengers.csv", "1958-12-01", 12, 6),
    "beer": ("darts/ausbeer.csv", "2002-06-01", 12, 6),
    "gasoline": ("darts/us_gasoline.csv", "2015-01-01", 125, 18),
    "sunspots": ("darts/sunspots.csv", "1940-10-01", 125, 18),
}
MODELS = {
    "nbeats": NBEATSModel,
    "rnn": lambda i, h, **settings: RNNModel(i, training_length=max(24, i + h), **settings),
    "tcn": TCNModel,
    "transformer": TransformerModel,
}
PRESETS = {
    "default": {
        "datasets": ["air", "beer"],
        "models": list(MODELS),
        "augment": ["mixup", "noise", "cz", "cz + noise", "auto"],
        "parts": ["methods", "ablation", "grid"],
        "scalings": ["train"],
        "seeds": 10,
        "grid_seeds": 2,
        "epochs": 300,
        "alphas": [0.2, 1.0, 4.0],
        "rhos": [0.7, 0.9],
    },
    "quick": {"datasets": ["air"], "models": ["rnn", "tcn"], "seeds": 3},
    "full": {
        "datasets": list(DATASETS),
        "scalings": ["train", "whole"],
        "seeds": 100,
        "grid_seeds": 100,
        "alphas": [tenths / 10 for tenths in range(1, 11)],
        "rhos": [0.8, 0.85, 0.9, 0.95],
    },
}
CELL = ["dataset", "model", "scaling"]


def forecasts(backtest: Backtest, fit: Fitted) -> SimpleNamespace:
    """Every forecast, beside its actual values."""
    pairs = np.hstack([[run.actual, run.point] for run in backtest.forecasts(fit)])[..., 0]
    return SimpleNamespace(actual=pairs[0], predicted=pairs[1])


def forecasting(options: Namespace, dataset: str, model: str, scaling: str) -> Backtest:
    file, last_trained, length, horizon = DATASETS[dataset]
    table = pd.read_csv(locate(file, options.data_dir))
    dates = pd.to_datetime(table.select_dtypes(exclude="number").iloc[:, 0])
    values = table.select_dtypes("number").iloc[dates.argsort(), 0].to_numpy(float)
    # Errors are in these units either way; "train" scales again, on the training part alone.
    series = TimeSeries.from_values((values - values.min()) / np.ptp(values))
    built = MODELS[model](length, horizon, n_epochs=options.epochs)
    split = int((dates <= last_trained).sum())
    return Backtest.of(
        built, series, split, horizon=horizon, scaler=scaling == "train", measure=forecasts
    )


def planned(options: Namespace) -> pd.DataFrame:
    cells = {"dataset": options.datasets, "model": options.models, "scaling": options.scalings}
    seeds = range(options.seeds)
    parts = {
        "methods": grid(**cells, augment=["none", *options.augment], seed=seeds),
        "ablation": grid(
            **cells, augment=["none", "cz", *(f"cz({v})" for v in ABLATION)], seed=seeds
        ).query("dataset == 'beer' and model == 'nbeats'"),
        "grid": grid(
            **cells, augment=["none", *cz_grid(options)], seed=seeds[: options.grid_seeds]
        ),
    }
    plan = pd.concat(parts[part] for part in options.parts)
    if plan.empty:
        raise ValueError("The ablation needs --datasets beer and --models nbeats.")
    return plan.assign(method=plan.augment)


def measures(actual: np.ndarray, predicted: np.ndarray) -> dict[str, object]:
    """The paper's measures of the first forecast, and the same of all forecasts together."""
    rolling = report.errors(actual.ravel(), predicted.ravel())
    return {
        **report.errors(actual[0], predicted[0]),
        **{f"rolling_{name}": value for name, value in rolling.items()},
        "losses": np.sqrt(np.square(predicted - actual).mean(axis=1))[None],
        "horizon": actual.shape[1],
    }


def grid_figure(table: pd.DataFrame, settings: dict[str, tuple[float, float]]) -> Figure:
    """Section 6: one panel for each cell, with the error over alpha, and a line for each rho."""
    ratios = table.ratio.unstack("method").reindex(columns=settings)
    ratios.columns = pd.MultiIndex.from_tuples(settings.values(), names=["α", "ρ"])
    columns = min(len(ratios), 4)
    rows = -(-len(ratios) // columns)
    figure = new_figure(0.6 + 2.4 * rows, 1 + 2.6 * columns)
    for place, (cell, ratio) in enumerate(ratios.iterrows(), start=1):
        axes = figure.add_subplot(rows, columns, place)
        ratio.unstack("ρ").plot(ax=axes, marker="o", title=" ".join(cell), legend=place == 1)
        axes.axhline(1, color="black", linewidth=1)
    figure.supylabel("Ratio to no augmentation", fontsize="medium")
    return figure


def main() -> None:
    choices = {"parts": PRESETS["default"]["parts"], "scalings": PRESETS["full"]["scalings"]}
    options = parse_options(
        "small_series", __doc__, PRESETS, datasets=DATASETS, models=MODELS, **choices
    )
    fits = run_fits(announce(planned(options), options), forecasting, options)
    fits = fits.join(pd.DataFrame(map(measures, fits.actual, fits.predicted)))
    names = [prefix + name for prefix in ("", "rolling_") for name in ("rmse", "mape", "r2")]
    table = report.beside_published(report.summarise(fits, CELL, names), "small_series")
    figures = {}
    if "grid" in options.parts:
        figures["grid"] = grid_figure(table, cz_grid(options))
    report.finish(table, fits, options, "the mean RMSE of the rolling forecasts", **figures)
    for scaling, own in table.groupby("scaling"):
        print(f"With --scalings {scaling}:")
        report.print_gains(own, "rmse")
        report.print_gains(own, "rolling_rmse")


if __name__ == "__main__":
    run_script(main)
