"""A whole fit with `auto`, its statistical fits included, over the same fit in plain Darts."""

import tracemalloc
from argparse import Namespace
from collections.abc import Callable
from functools import partial
from typing import Any

import darts.models
import pandas as pd

import darts_cz
from darts_cz.darts_adapter.quiet import quiet
from darts_cz.simulation import pool
from timing.clock import PLAIN, fastest, generated, model_of
from timing.tools import SMALL

SHORT, PANEL = (1, 163, 1), (1000, 100, 1)  # The short one's 250 epochs make 1,000 steps.
REGRESSIONS = {
    "LinearRegression": {},
    "RandomForest": {"n_estimators": 8, "max_depth": 8, "n_jobs": -1},
    "LightGBM": {"verbose": -1, "n_estimators": 30},
    "XGB": {"n_estimators": 30},
    "CatBoost": {"iterations": 30, "allow_writing_files": False},
}


def regression(name: str, augment: str) -> Any:
    settings = {"lags": 24, "output_chunk_length": 4} | REGRESSIONS[name]
    if augment == PLAIN:
        return getattr(darts.models, f"{name}Model")(**settings)
    return getattr(darts_cz, f"{name}Model")(augment=augment, **settings)


def fit(model: Callable[[str], Any], augment: str, series: list) -> None:
    pool._RECENT.clear()
    with quiet():
        model(augment).fit(series)


def peak(run: Callable[[], None]) -> int:
    tracemalloc.start()
    run()
    most = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return most


def fits(_: Namespace) -> pd.DataFrame:
    """A whole fit's time with `auto` over plain Darts', and for a panel its arrays' peak memory."""
    jobs: dict[tuple[str, tuple[int, int, int]], Callable[[str], Any]] = {
        (name, SHORT): partial(model_of, name, length=24, horizon=12, n_epochs=250, **size)
        for name, size in {"NBEATS": SMALL, "DLinear": {}}.items()
    }
    for name in REGRESSIONS:
        if isinstance(getattr(darts.models, f"{name}Model"), type):
            jobs |= dict.fromkeys([(name, SHORT), (name, PANEL)], partial(regression, name))
    rows = {}
    for (name, shape), model in jobs.items():
        runs = {text: partial(fit, model, text, generated(*shape)) for text in (PLAIN, "auto")}
        is_quick = name in REGRESSIONS and shape == SHORT
        seconds = fastest(runs, rounds=2 if is_quick else 1)
        row = {"plain, s": seconds[PLAIN]}
        row |= {"auto, s": seconds["auto"], "time": seconds["auto"] / seconds[PLAIN]}
        if shape == PANEL and name == "LinearRegression":
            row["memory"] = peak(runs["auto"]) / peak(runs[PLAIN])
        rows[name, f"{shape[0]} series"] = row
    return pd.DataFrame(rows).T
