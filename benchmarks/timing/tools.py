"""`compare`, `tune` and the command line, beside the serial loops that a user would write."""

import subprocess
import sys
import tempfile
from argparse import Namespace
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from darts import TimeSeries
from darts.dataprocessing.transformers import Scaler
from darts.metrics import rmse
from joblib.externals.loky import get_reusable_executor

import darts_cz
from darts_cz.darts_adapter.quiet import quiet
from timing.clock import PLAIN, fastest, generated, model_of

SMALL = {"num_stacks": 3, "num_layers": 2, "layer_widths": 64}
# The series' count, length and channels, and the epochs.
INPUTS = {"short": ((1, 200, 1), 200), "panel": ((200, 100, 1), 1)}
AUGMENT, SEEDS, TRIALS = ["cz", "mixup"], 5, 9


def by_hand(model: Callable[..., Any], series: list[TimeSeries], fits: int, split: int) -> None:
    """As many plain Darts fits and backtests."""
    scaled = Scaler().fit([one[:split] for one in series]).transform(series)
    with quiet():
        for seed in range(fits):
            fitted = model(random_state=seed).fit([one[:split] for one in scaled])
            fitted.backtest(scaled, start=split, forecast_horizon=12, retrain=False, metric=rmse)


def tools(_: Namespace) -> pd.DataFrame:
    """How many times as fast as a loop of plain Darts' `fit` and `backtest`."""
    rows = {}
    for name, (shape, epochs) in INPUTS.items():
        series, split = generated(*shape), int(0.8 * shape[1])
        model = partial(model_of, "NBEATS", PLAIN, 24, 12, n_epochs=epochs, **SMALL)
        fits = SEEDS * (len(AUGMENT) + 1)
        compare = partial(darts_cz.compare, model(), series, AUGMENT, SEEDS, verbose=False)
        get_reusable_executor().shutdown()
        runs = {"loop": partial(by_hand, model, series, fits, split), "cold": compare}
        seconds = fastest(runs | {"warm": compare}, rounds=1)
        rows["compare, starting its workers", name] = seconds["loop"], seconds["cold"]
        rows["compare, workers running", name] = seconds["loop"], seconds["warm"]
        if name == "short":
            head = [one[:split] for one in series]
            runs = {
                "loop": partial(by_hand, model, head, 2 * TRIALS, int(0.75 * split)),
                "tune": partial(darts_cz.tune, model(), series, TRIALS, seeds=2, verbose=False),
            }
            rows["tune, workers running", name] = tuple(fastest(runs, rounds=1).values())
    return _with_speed_up(rows)


def script(path: str, fits: int, epochs: int) -> None:
    """What a user would write in place of the command."""
    table = pd.read_csv(path, parse_dates=["date"])
    series = TimeSeries.from_group_dataframe(table, "id", "date", drop_group_cols="id")
    series = [one.astype(np.float32) for one in series]
    settings = {"n_epochs": epochs, "use_reversible_instance_norm": True, **SMALL}
    model = partial(model_of, "NBEATS", PLAIN, 24, 12, **settings)
    if fits:
        return by_hand(model, series, fits, int(0.8 * len(series[0])))
    scaler = Scaler()
    scaled = scaler.fit_transform(series)
    forecasts = scaler.inverse_transform(model().fit(scaled).predict(12, scaled))
    pd.concat(one.to_dataframe() for one in forecasts).to_csv(f"{path}.out")


def commands(_: Namespace) -> pd.DataFrame:
    """How many times as fast as a plain Darts script, from the start of the process."""
    rows = {}
    run = partial(subprocess.run, check=True, capture_output=True, cwd=Path(__file__).parents[1])
    dates = pd.date_range("2015-01-01", periods=100, freq="MS", name="date")
    with tempfile.TemporaryDirectory() as folder:
        for count, epochs in ((1, 10), (1, 500), (40, 20)):
            path, series = f"{folder}/{count}.csv", generated(count, len(dates), 1)
            frames = {f"s{i}": one.to_dataframe().set_index(dates) for i, one in enumerate(series)}
            pd.concat(frames, names=["id"]).set_axis(["value"], axis=1).to_csv(path)
            ours = [Path(sys.executable).with_name("darts-cz")]
            shared = [path, "--horizon", "12", "--input-length", "24", "--epochs", str(epochs)]
            for command, fits, flags in (
                ("forecast", 0, ["--output", f"{folder}/{count}.out.csv"]),
                ("compare", 9, ["--seeds", "3"]),
            ):
                code = f"from timing.tools import script; script({path!r}, {fits}, {epochs})"
                runs = {
                    "script": partial(run, [sys.executable, "-c", code]),
                    "ours": partial(run, [*ours, command, *shared, *flags]),
                }
                label = f"{count} series, {epochs} epochs"
                rows[f"darts-cz {command}", label] = tuple(fastest(runs, 1).values())
    return _with_speed_up(rows)


def _with_speed_up(rows: dict[tuple[str, str], tuple[float, ...]]) -> pd.DataFrame:
    table = pd.DataFrame(rows, index=["by hand, s", "ours, s"]).T
    return table.assign(**{"speed-up": table["by hand, s"] / table["ours, s"]})
