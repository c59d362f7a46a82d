"""Measure augmenters on the suite, over the error without augmentation or over AutoETS's.

Finished fits are cached, so a stopped run resumes, and a second run only prints the tables.
"""

import argparse
import math
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from accuracy import BANDS, QUANTILES, measure
from darts.utils.likelihood_models.torch import QuantileRegression
from joblib import Parallel, delayed
from peers import PEERS, peer_measures
from scipy.stats import gmean
from suite_business import business_cases
from suite_series import SPLIT, Case, core_cases, suite_cases

import darts_cz
from darts_cz import Backtest, Forecaster, NBEATSModel, RNNModel, TCNModel, TiDEModel, parse
from darts_cz.augmenters import standalone
from darts_cz.darts_adapter.quiet import quiet
from darts_cz.evaluation.runner import Failure, Fit, Runner
from darts_cz.forecasting.inputs import data_of, table_of

STEPS = 1000
BATCH = 32
SMALL = {"num_stacks": 3, "num_layers": 2, "layer_widths": 64}
NORMED = SMALL | {"use_reversible_instance_norm": True}
MODELS: dict[str, Callable[..., Any]] = {
    "nbeats": lambda i, h, **k: NBEATSModel(i, h, **SMALL, **k),
    "nbeats-norm": lambda i, h, **k: NBEATSModel(i, h, **NORMED, **k),
    "tcn": lambda i, h, **k: TCNModel(i, h, num_filters=8, dropout=0.0, **k),
    "nbeats-quantiles": lambda i, h, **k: NBEATSModel(
        i, h, likelihood=QuantileRegression(list(QUANTILES)), **NORMED, **k
    ),
    "lstm": lambda i, h, **k: RNNModel(i, model="LSTM", training_length=i + h - 1, **k),
    "nbeats-default": NBEATSModel,
    "tide": lambda i, h, **k: TiDEModel(i, h, hidden_size=32, **k),
    "linear": lambda i, h, **k: darts_cz.LinearRegressionModel(i, output_chunk_length=h, **k),
    "lightgbm": lambda i, h, **k: darts_cz.LightGBMModel(
        i, output_chunk_length=h, verbose=-1, n_jobs=1, **k
    ),
}
REGRESSIONS = ("linear", "lightgbm")
# No augmentation, and the weights that were best on the last fifth of the training part.
EARLY_STOPPING = "early stopping"
KEYS = ["part", "kind", "series"]


def backtest_of(case: Case, model: str, stops_early: bool = False) -> Backtest:
    longest = max(int(SPLIT * len(series)) for series in case.series)
    windows = len(case.series) * (longest - case.input_length - case.horizon + 1)
    epochs = math.ceil(STEPS / math.ceil(windows / BATCH))
    settings: dict[str, Any] = {"n_epochs": epochs, "batch_size": BATCH}
    if model in REGRESSIONS:
        settings = {"lags_future_covariates": (0, case.horizon)} if case.covariates else {}
    with quiet():
        built = MODELS[model](case.input_length, case.horizon, **settings)
    kind = "future_covariates" if built.supports_future_covariates else "past_covariates"
    options: dict[str, Any] = {kind: case.covariates, "keep_best": stops_early}
    options |= {"horizon": case.horizon, "stride": case.stride}
    return Backtest.of(built, case.series, SPLIT, measure=measure, **options)


def network_rows(cases: list[Case], options: argparse.Namespace) -> list[dict[str, Any]]:
    """One row for each method, model, series of each case, and seed."""
    plan = []
    for case in cases:
        for model in options.models:
            backtest = backtest_of(case, model)
            for text in dict.fromkeys(options.augment):
                stops = text == EARLY_STOPPING
                own, augmenter = (
                    (backtest_of(case, model, True), parse(None))
                    if stops
                    else (backtest, parse(text))
                )
                plan += [(case, model, text, Fit(own, augmenter, s)) for s in range(options.seeds)]
    with Runner(options.jobs, options.cache, verbose=None) as runner:
        results = runner.run([fit for *_, fit in plan])
    rows = []
    for (case, model, text, _), result in zip(plan, results, strict=True):
        if isinstance(result, Failure):
            print(f"Failed: {text} on {case.name} with {model}: {result.reason}")
        else:
            rows += as_rows(case, text, model, result)
    return rows


def forecaster_rows(cases: list[Case], jobs: int) -> list[dict[str, Any]]:
    """`Forecaster` at its defaults and one seed, forecasting from the data up to each origin."""

    def rows(case: Case) -> list[dict[str, Any]]:
        forecaster = Forecaster(case.horizon)
        table = table_of(case.series, forecaster.layout)
        cuts = [int(SPLIT * len(series)) for series in case.series]
        backtest = forecaster._pipeline.backtest(table, data_of(table), cuts, case.stride, None)
        backtest = replace(backtest, scorer=replace(backtest.scorer, quantiles=QUANTILES))
        with quiet():
            return as_rows(case, "Forecaster", "peer", measure(backtest, *backtest.train("auto")))

    return [row for part in Parallel(jobs)(map(delayed(rows), cases)) for row in part]


def as_rows(case: Case, method: str, model: str, measures: object) -> list[dict[str, Any]]:
    keys = dict(zip(KEYS, (case.part, case.kind, case.name), strict=True))
    table = pd.DataFrame(vars(measures)).reset_index(names="member")
    return table.assign(method=method, model=model, **keys).to_dict("records")


def by_case(rows: list[dict[str, Any]]) -> pd.DataFrame:
    """Average over seeds. Over a panel's series, errors are averaged geometrically."""
    keys = ["method", "model", *KEYS]
    means = pd.DataFrame(rows).groupby([*keys, "member"], sort=False).mean()
    how = {name: "mean" if name in BANDS else gmean for name in means}
    return means.groupby(keys, sort=False).agg(how).reset_index()


def over_none(cells: pd.DataFrame) -> pd.DataFrame:
    cells = cells[cells.model.isin(list(MODELS))]
    plain = cells[cells.method == "none"].set_index(["model", "series"]).rmse
    cells = cells.assign(
        ratio=cells.rmse / plain[list(zip(cells.model, cells.series, strict=True))].to_numpy()
    )
    ratios = cells.groupby("method").ratio
    by = [cells.pivot_table("ratio", "method", "model", gmean)]
    by.append(cells.pivot_table("ratio", "method", "model", "max").add_prefix("worst, "))
    losing = ratios.agg(lambda ratio: np.sum(ratio > 1.1)).rename("over 1.1")
    columns = [ratios.agg(gmean).rename("all"), *by, losing]
    return pd.concat(columns, axis=1).drop("none").sort_values("all")


def over_ets(cells: pd.DataFrame) -> pd.DataFrame:
    ets = cells[cells.method == "AutoETS"].set_index("series").loc[cells.series]
    cells = cells.assign(
        **{name: cells[name] / ets[name].to_numpy() for name in ("rmse", "pinball")}
    )
    groups = cells.groupby(["model", "method"], sort=False)
    means = groups.agg(rmse=("rmse", gmean), worst=("rmse", "max"), pinball=("pinball", gmean))
    kinds = cells.pivot_table("rmse", ["model", "method"], "kind", gmean)
    return pd.concat([means, groups[list(BANDS)].mean(), kinds], axis=1)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("augment", nargs="*", default=[known.name for known in standalone()])
    parser.add_argument("--models", nargs="+", choices=MODELS, default=list(MODELS)[:3])
    parser.add_argument("--part", choices=["core", "search", "confirm", "all"], default="core")
    parser.add_argument(
        "--peers", nargs="*", choices=PEERS, help="add the table over AutoETS, with these or all"
    )
    parser.add_argument("--forecaster", action="store_true", help="add `Forecaster` to that")
    parser.add_argument("--data-dir", type=Path, help="adds series; see docs/benchmarks.md")
    parser.add_argument("--business", action="store_true", help="take short business series")
    parser.add_argument("--covariates", action="store_true", help="give those their covariates")
    parser.add_argument("--every", type=int, default=1, help="take every n-th series")
    parser.add_argument("--series", nargs="+", help="take only the series of these names")
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--jobs", type=int, default=-1)
    parser.add_argument("--cache", default=".cache/suite")
    parser.add_argument("--csv", help="write each series' and model's figures here")
    options = parser.parse_args()
    options.augment = ["none", *options.augment]
    if options.business and options.data_dir is None:
        parser.error("--business needs --data-dir.")
    has_peers = options.peers is not None
    if options.covariates and (not options.business or options.forecaster or has_peers):
        parser.error("--covariates needs --business, and reaches only --models.")
    if options.business:
        cases = business_cases(options.data_dir, options.covariates)
    else:
        cases = core_cases() if options.part == "core" else suite_cases(options.data_dir)
    cases = [case for case in cases if options.part in ("core", "all", case.part)]
    cases = [case for case in cases if not options.series or case.name in options.series]
    cases = cases[:: options.every]
    rows = network_rows(cases, options)
    if options.forecaster:
        rows += forecaster_rows(cases, options.jobs)
    for peer in dict.fromkeys(["AutoETS", *(options.peers or PEERS)]) if has_peers else ():
        rows += [
            row for case in cases for row in as_rows(case, peer, "peer", peer_measures(case, peer))
        ]
    cells = by_case(rows)
    if options.csv:
        cells.to_csv(options.csv, index=False)
    pd.set_option("display.width", 200)
    for table in (over_none, over_ets) if has_peers else (over_none,):
        print(table(cells).round(3).to_string(na_rep=""), end="\n\n")


if __name__ == "__main__":
    main()
