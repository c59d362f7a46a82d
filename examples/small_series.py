"""Tables 2, 7 and 9 of the comfort-zone paper, and Beer's half of Table 5: four short series."""

import math
from argparse import Namespace
from types import SimpleNamespace

import numpy as np
import pandas as pd
from darts import TimeSeries
from matplotlib.figure import Figure
from reproduction import report
from reproduction.files import locate
from reproduction.options import parse_options
from reproduction.running import ABLATION, announce, cz_grid, grid, ordered, run_fits, run_script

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
SMALLER = {
    "nbeats": {"num_stacks": 4, "layer_widths": 128},
    "transformer": {
        "d_model": 16,
        "nhead": 1,
        "num_encoder_layers": 1,
        "num_decoder_layers": 1,
        "dim_feedforward": 32,
    },
}
# Validation chooses between no dropout and Darts' default, where that is not none.
DROPOUTS = {"tcn": [0.0, 0.2], "transformer": [0.0, 0.1]}
BATCH = 32  # Darts' default, which turns steps into epochs.
BEFORE_VALIDATION = 0.8  # The rest of the training part chooses the settings.
PRESETS = {
    "default": {
        "datasets": list(DATASETS),
        "models": list(MODELS),
        "augment": ["mixup", "noise", "cz", "cz + noise", "auto"],
        "scalings": ["train"],
        "size": "smaller",
        "seeds": 5,
        "validation_seeds": 1,
        "epochs": 300,
        "most_steps": 1200,
        "alphas": [0.2, 1.0, 4.0],
        "rhos": [0.7, 0.9],
    },
    "quick": {"datasets": ["air"], "models": ["nbeats", "tcn"], "seeds": 3},
    "full": {
        "scalings": ["train", "whole"],
        "size": "darts",
        "seeds": 100,
        "validation_seeds": 10,
        "most_steps": 10**6,
        "alphas": [tenths / 10 for tenths in range(1, 11)],
        "rhos": [0.8, 0.85, 0.9, 0.95],
    },
}
CELL = ["dataset", "model", "scaling"]
MEASURES = [prefix + name for prefix in ("", "rolling_") for name in ("rmse", "mape", "r2")]


def forecasts(backtest: Backtest, fit: Fitted) -> SimpleNamespace:
    """Every forecast, beside its actual values."""
    pairs = np.hstack([[run.actual, run.point] for run in backtest.forecasts(fit)])[..., 0]
    return SimpleNamespace(actual=pairs[0], predicted=pairs[1])


def forecasting(
    options: Namespace, dataset: str, model: str, scaling: str, dropout: float, period: str
) -> Backtest:
    """The "validation" period is the last fifth of the training part."""
    file, last_trained, length, horizon = DATASETS[dataset]
    table = pd.read_csv(locate(file, options.data_dir))
    dates = pd.to_datetime(table.select_dtypes(exclude="number").iloc[:, 0])
    values = table.select_dtypes("number").iloc[dates.argsort(), 0].to_numpy(float)
    # Errors are in these units either way; "train" scales again, on the training part alone.
    series = TimeSeries.from_values((values - values.min()) / np.ptp(values))
    split = int((dates <= last_trained).sum())
    if period == "validation":
        series, split = series[:split], int(BEFORE_VALIDATION * split)
    batches = math.ceil(max(1, split - length - horizon + 1) / BATCH)
    epochs = min(options.epochs, math.ceil(options.most_steps / batches))
    size = SMALLER.get(model, {}) if options.size == "smaller" else {}
    built = MODELS[model](length, horizon, n_epochs=epochs, dropout=dropout, **size)
    return Backtest.of(
        built, series, split, horizon=horizon, scaler=scaling == "train", measure=forecasts
    )


def planned(cells: pd.DataFrame, period: str, augment: list[str], seeds: int) -> pd.DataFrame:
    fits = grid(period=[period], augment=augment, seed=range(seeds))
    return cells.merge(fits.assign(method=fits.augment), how="cross")


def tested(cells: pd.DataFrame, options: Namespace) -> pd.DataFrame:
    """Each cell comes with its dropout, and with its best `augment` of comfort-zone's grid."""
    plain = cells.drop(columns="augment")
    best = cells.merge(
        grid(period=["test"], method=["best cz"], seed=range(options.seeds)), "cross"
    )
    ablated = plain.query("dataset == 'beer' and model == 'nbeats'")
    return pd.concat(
        [
            planned(plain, "test", ["none", *options.augment], options.seeds),
            best,
            planned(ablated, "test", [f"cz({v})" for v in ABLATION], options.seeds),
        ]
    )


def measured(plan: pd.DataFrame, options: Namespace) -> pd.DataFrame:
    fits = run_fits(ordered(plan), forecasting, options)
    return fits.join(pd.DataFrame(map(measures, fits.actual, fits.predicted)))


def best_of(fits: pd.DataFrame, *settings: str) -> pd.DataFrame:
    """Each cell's settings with the lowest mean error over the seeds."""
    errors = fits.groupby([*CELL, *settings], sort=False, as_index=False).rolling_rmse.mean()
    best = errors.groupby(CELL, sort=False).rolling_rmse.idxmin()
    return errors.loc[best, [*CELL, *settings]]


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
    rows = math.ceil(len(ratios) / columns)
    figure = new_figure(0.6 + 2.4 * rows, 1 + 2.6 * columns)
    for place, (cell, ratio) in enumerate(ratios.iterrows(), start=1):
        axes = figure.add_subplot(rows, columns, place)
        ratio.unstack("ρ").plot(ax=axes, marker="o", title=" ".join(cell), legend=place == 1)
        axes.axhline(1, color="black", linewidth=1)
    figure.supylabel("Validation error over that of none", fontsize="medium")
    return figure


def main() -> None:
    choices = {"scalings": PRESETS["full"]["scalings"], "size": ["smaller", "darts"]}
    options = parse_options(
        "small_series", __doc__, PRESETS, datasets=DATASETS, models=MODELS, **choices
    )
    cells = grid(dataset=options.datasets, model=options.models, scaling=options.scalings)
    dropouts = cells.assign(dropout=[DROPOUTS.get(model, [0.0]) for model in cells.model])
    settings = cz_grid(options)
    seeds = options.validation_seeds
    plain = planned(dropouts.explode("dropout"), "validation", ["none"], seeds)
    # The later fits depend on the earlier ones' results, but their number hardly does.
    unchosen = cells.assign(dropout=0.0)
    later = planned(unchosen, "validation", [*settings], seeds)
    last = tested(unchosen.assign(augment=[*settings][-1]), options)
    announce(pd.concat([plain, later, last]), options)

    cells = best_of(measured(plain, options), "dropout")
    tried = measured(planned(cells, "validation", ["none", *settings], seeds), options)
    cells = best_of(tried[tried.method != "none"], "dropout", "augment")
    print(f"Chosen on validation:\n{cells.to_string(index=False)}")
    fits = measured(tested(cells, options), options)
    table = report.beside_published(report.summarise(fits, CELL, MEASURES), "small_series")
    figure = grid_figure(report.summarise(tried, CELL, MEASURES), settings)
    report.finish(table, fits, options, "the mean RMSE of the rolling forecasts", grid=figure)
    for scaling, scaling_table in table.groupby("scaling"):
        print(f"With --scalings {scaling}:")
        report.print_gains(scaling_table, "rmse")
        report.print_gains(scaling_table, "rolling_rmse")


if __name__ == "__main__":
    run_script(main)
