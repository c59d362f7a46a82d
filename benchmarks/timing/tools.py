"""`compare` and `tune` beside the serial loops that a user would write, and the command line."""

import subprocess
import sys
import tempfile
from argparse import Namespace
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd
from darts import TimeSeries
from darts.dataprocessing.transformers import Scaler
from darts.metrics import rmse
from joblib.externals.loky import get_reusable_executor

import darts_cz
from darts_cz.darts_adapter.quiet import quiet
from darts_cz.evaluation.runner import Runner
from timing.clock import PLAIN, fastest, generated, model_of

SMALL = {"num_stacks": 3, "num_layers": 2, "layer_widths": 64}
# The model and its size; the series' count, length and channels; and the epochs.
JOBS = {
    "N-BEATS, 10 epochs": ("NBEATS", SMALL, (1, 200, 1), 10),
    "N-BEATS": ("NBEATS", SMALL, (1, 200, 1), 250),
    "TiDE": ("TiDE", {"hidden_size": 64}, (1, 200, 1), 250),
    "TCN": ("TCN", {"num_filters": 8, "dropout": 0.0}, (1, 200, 1), 250),
    "N-BEATS, 200 series": ("NBEATS", SMALL, (200, 100, 1), 4),
}
AUGMENT = ["auto", "cz", "mixup"]
SEEDS = 6
FITS = SEEDS * (len(AUGMENT) + 1)  # `compare` adds no augmentation as a candidate.
TRIALS = 12  # With two seeds each, `tune` makes as many fits.
TIMED = 3  # Each fit of a loop takes as long as the others, so this many stand for all.
TRAINING_SHARE = 0.8  # The loop splits where `compare` does by default.


def by_hand(model: Callable[..., Any], series: list[TimeSeries], split: int) -> None:
    scaled = Scaler().fit([whole[:split] for whole in series]).transform(series)
    with quiet():
        for seed in range(TIMED):
            fitted = model(random_state=seed).fit([whole[:split] for whole in scaled])
            fitted.backtest(scaled, start=split, forecast_horizon=12, retrain=False, metric=rmse)


def tools(_: Namespace) -> pd.DataFrame:
    """How many times as fast as a loop of plain Darts' `fit` and `backtest`, for 24 fits."""
    rows = {}
    for job, (name, size, shape, epochs) in JOBS.items():
        series = generated(*shape)
        split = int(TRAINING_SHARE * shape[1])
        model = partial(model_of, name, PLAIN, 24, 12, n_epochs=epochs, **size)
        compare = partial(darts_cz.compare, model(), series, AUGMENT, SEEDS, verbose=False)
        runs = {"loop": partial(by_hand, model, series, split), "compare": compare}
        if name == "NBEATS" and shape[0] == 1:
            get_reusable_executor().shutdown()
            Runner._workers_last_used = -float("inf")
            runs = {"loop": runs["loop"], "compare, first call": compare}
        if job == "N-BEATS":
            tune = partial(darts_cz.tune, model(), series, TRIALS, seeds=2, verbose=False)
            runs |= {"compare": compare, "tune": tune}
        seconds = fastest(runs, rounds=1)
        loop = seconds.pop("loop") * FITS / TIMED
        rows |= {(job, call): (loop, taken, loop / taken) for call, taken in seconds.items()}
    return pd.DataFrame(rows, index=["by hand, s", "ours, s", "speed-up"]).T


def commands(_: Namespace) -> pd.DataFrame:
    """Seconds from the start of the process, for monthly series of 100 points."""
    rows = {}
    run = partial(subprocess.run, check=True, capture_output=True)
    dates = pd.date_range("2015-01-01", periods=100, freq="MS", name="date")
    with tempfile.TemporaryDirectory() as folder:
        for count in (1, 40, 500, 5000):
            path = f"{folder}/{count}.csv"
            frames = {
                f"s{number}": series.to_dataframe().set_index(dates)
                for number, series in enumerate(generated(count, len(dates), 1))
            }
            pd.concat(frames, names=["id"]).set_axis(["value"], axis=1).to_csv(path)
            calls = {"forecast": ["forecast"]}
            if count in (1, 500):
                calls["forecast --report"] = ["forecast", "--report", f"{folder}/page.html"]
            if count == 1:
                calls["compare"] = ["compare"]
            program = Path(sys.executable).with_name("darts-cz")
            shared = [path, "--horizon", "12"]
            runs = {name: partial(run, [program, *words, *shared]) for name, words in calls.items()}
            rows[f"{count} series"] = fastest(runs, rounds=1)
    return pd.DataFrame(rows)
