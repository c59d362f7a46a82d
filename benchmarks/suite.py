"""Measure augmenters on the suite: each one's error over the error without augmentation.

Finished fits are cached, so a stopped run resumes, and a second run only prints the table.
"""

import argparse
import math
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from scipy.stats import gmean
from suite_series import Case, fresh_cases, suite_cases

from darts_cz import NBEATSModel, RNNModel, TCNModel, parse
from darts_cz.augmenters import standalone
from darts_cz.evaluation.backtest import Backtest
from darts_cz.evaluation.runner import Failure, Fit, Runner

STEPS = 1000
BATCH = 32
SPLIT = 0.8
SMALL = {"num_stacks": 3, "num_layers": 2, "layer_widths": 64}
MODELS: dict[str, Callable[..., Any]] = {
    "nbeats": lambda i, h, **k: NBEATSModel(i, h, **SMALL, **k),
    "nbeats-norm": lambda i, h, **k: NBEATSModel(
        i, h, use_reversible_instance_norm=True, **SMALL, **k
    ),
    "tcn": lambda i, h, **k: TCNModel(i, h, num_filters=8, dropout=0.0, **k),
    "lstm": lambda i, h, **k: RNNModel(i, model="LSTM", training_length=i + h - 1, **k),
    "nbeats-default": NBEATSModel,
}

VARIANTS = [
    "cz(center=True)",
    "cz(rank=intrinsic)",
    "cz(where=latent)",
    "mixup(where=latent)",
    "consistency(cz)",
    "consistency(auto)",
    "orbit(level + flip)",
    "cz(labels=False)",
    "cz(rho=0, inflate=1.2)",
    "cz(loss_power=1)",
    "cz(loss_power=2)",
    "cz(part=large, loss_power=1)",
]


def backtest(case: Case, model: str) -> Backtest:
    windows = int(SPLIT * len(case.series)) - case.input_length - case.horizon + 1
    epochs = math.ceil(STEPS / math.ceil(windows / BATCH))
    built = MODELS[model](case.input_length, case.horizon, n_epochs=epochs, batch_size=BATCH)
    return Backtest.of(built, case.series, SPLIT, horizon=case.horizon)


def measure(options: argparse.Namespace) -> pd.DataFrame:
    """Return one row for each augmenter, series and model, averaged over the seeds."""
    cases = fresh_cases() if options.part == "fresh" else suite_cases()
    cases = [case for case in cases if options.part in (None, case.part)][:: options.every]
    cases = [case for case in cases if not options.series or case.name in options.series]
    cells = [(case, model, backtest(case, model)) for case in cases for model in options.models]
    augmenters = [parse(text) for text in dict.fromkeys(["none", *options.augment])]
    plan = [(a, *cell, seed) for a in augmenters for cell in cells for seed in range(options.seeds)]
    with Runner(len(plan), options.jobs, options.cache, verbose=True) as runner:
        scores = runner.run([Fit(prepared, a, seed) for a, _, _, prepared, seed in plan])
    rows = []
    for (augmenter, case, model, _, _), score in zip(plan, scores, strict=True):
        if isinstance(score, Failure):
            raise RuntimeError(f"{augmenter} on {case.name} with {model}: {score.reason}")
        rows.append(
            (str(augmenter), case.part, case.name, model, score.losses.mean(), score.seconds)
        )
    keys = ["augment", "part", "series", "model"]
    means = pd.DataFrame(rows, columns=[*keys, "error", "seconds"]).groupby(keys, sort=False).mean()
    plain = means.loc["none"].reindex(means.index.droplevel("augment"))
    return means.assign(ratio=means.error / plain.error.to_numpy()).drop("none").reset_index()


def summarise(cells: pd.DataFrame) -> pd.DataFrame:
    ratios = cells.groupby("augment").ratio
    by = [cells.pivot_table("ratio", "augment", key, gmean) for key in ("part", "model")]
    losing = ratios.agg(lambda ratio: np.sum(ratio > 1.1)).rename("over 1.1")
    columns = [ratios.agg(gmean).rename("all"), *by, ratios.max().rename("worst"), losing]
    return pd.concat(columns, axis=1).sort_values("all")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    everything = [known.name for known in standalone()] + VARIANTS
    parser.add_argument("augment", nargs="*", default=everything)
    parser.add_argument("--models", nargs="+", choices=MODELS, default=list(MODELS)[:3])
    parser.add_argument("--part", choices=["search", "confirm", "fresh"])
    parser.add_argument("--every", type=int, default=1, help="take every n-th series")
    parser.add_argument("--series", nargs="+", help="take only the series of these names")
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--jobs", type=int, default=-1)
    parser.add_argument("--cache", default=".cache/suite")
    parser.add_argument("--csv", help="write each series' and model's ratio here")
    options = parser.parse_args()
    cells = measure(options)
    if options.csv:
        cells.to_csv(options.csv, index=False)
    print(summarise(cells).round(3).to_string())


if __name__ == "__main__":
    main()
