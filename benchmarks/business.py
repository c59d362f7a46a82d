"""Measure `Forecaster` on the business sets, beside Chronos-2, AutoETS or MSTL, and LightGBM.

Settings may be chosen with `--part search`. Results are cached by `--label`, so a run resumes.
"""

import argparse
import time
import warnings
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from business_sets import CONFIRM, QUANTILES, BusinessSet, business_sets
from joblib import Memory, Parallel, delayed
from scipy.stats import gmean

from darts_cz import Forecaster
from darts_cz.darts_adapter.quiet import quiet
from darts_cz.evaluation.runner import on_one_thread

REFERENCE = "Chronos-2"
PEER_NAMES = (REFERENCE, "AutoETS or MSTL", "LightGBM")
BAND = (0.1, 0.9)


def forecaster_row(data: BusinessSet, seed: int, settings: dict[str, Any]) -> dict[str, float]:
    """As the peers do, it forecasts the scored series from their whole history."""
    if settings.get("holidays"):
        settings = settings | {"holidays": data.country}
    columns = {"time": "date", "id": "id", "target": "y", "future_covariates": data.covariates}
    forecaster = Forecaster(
        data.horizon, quantiles=QUANTILES, random_state=seed, **settings, **columns
    )
    tables, scored = list(map(data.known_at, range(data.windows))), data.scales().index
    started = time.process_time()
    forecaster.fit(tables[0])
    forecasts = [forecaster.predict(table[table.id.isin(scored)]) for table in tables]
    seconds = time.process_time() - started
    values = np.array(
        [forecast.set_index("id").loc[scored].filter(like="y") for forecast in forecasts]
    )
    values = values.reshape(data.windows, len(scored), data.horizon, -1)
    row = data.scores(values[..., 1:]) | {"seconds": seconds}
    row["sum_over_actual"] = values[..., 0].sum() / data.outcomes().sum()
    if settings:
        return row
    return row | totals_coverage(
        forecaster, data, [table[table.id.isin(scored)] for table in tables]
    )


def totals_coverage(
    forecaster: Forecaster, data: BusinessSet, tables: list[pd.DataFrame]
) -> dict[str, float]:
    """How often the 80% band held: of each series' sum over its steps, and of each step's sum."""
    over_steps, over_series, scored = [], [], data.scales().index
    for table, actual in zip(tables, data.outcomes(), strict=True):
        sums = forecaster.totals(quantiles=BAND, data=table).set_index("id").loc[scored]
        over_steps.append(holds(sums, actual.sum(axis=1)))
        if len(scored) > 1 and table.groupby("id").date.max().nunique() == 1:
            sums = forecaster.totals("all", data.freq, quantiles=BAND, data=table)
            over_series.append(holds(sums, actual.sum(axis=0)))
    return {"over_steps": np.mean(over_steps), "over_series": np.mean(over_series or np.nan)}


def holds(sums: pd.DataFrame, actual: np.ndarray) -> float:
    return float(
        np.mean((sums["y_q0.1"].to_numpy() <= actual) & (actual <= sums["y_q0.9"].to_numpy()))
    )


def peer_row(data: BusinessSet, name: str) -> dict[str, float]:
    from business_peers import PEERS

    with quiet(), on_one_thread():
        started = time.process_time()
        forecasts = PEERS[name](data)
        seconds = time.process_time() - started
    floor = 0 if data.table.y.min() >= 0 else -np.inf
    return data.scores(np.maximum(forecasts, floor)) | {"seconds": seconds}


def measured(
    data: BusinessSet, method: str, seed: int, settings: Any, label: str
) -> dict[str, Any]:
    with warnings.catch_warnings(action="ignore"):
        row = (
            peer_row(data, method) if method in PEER_NAMES else forecaster_row(data, seed, settings)
        )
    return {"set": data.name, "method": method} | row


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data-dir", type=Path, required=True)
    parser.add_argument("--part", choices=["search", "confirm", "all"], default="all")
    parser.add_argument("--sets", nargs="+", help="take only the sets of these names")
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--augment", nargs="*", default=[], help="add a row for each of these")
    parser.add_argument("--holidays", action="store_true", help="add a row with each set's country")
    parser.add_argument(
        "--pretrained", action="store_true", help="add a row with Chronos-2 blended"
    )
    parser.add_argument("--peers", action="store_true", help="add all peers; needs the peers extra")
    parser.add_argument("--label", default="", help="change it to measure our rows anew")
    parser.add_argument("--jobs", type=int, default=1)
    parser.add_argument("--csv", help="write every set's figures here")
    options = parser.parse_args()
    sets = [
        replace(data, table=data.table[["id", "date", "y", *data.covariates]])
        for data in business_sets(options.data_dir)
        if options.part in ("all", "confirm" if data.name in CONFIRM else "search")
        and (not options.sets or data.name in options.sets)
    ]
    variants = {f"augment={text}": {"augment": text} for text in options.augment}
    variants |= {
        name: {name: True} for name in ("holidays", "pretrained") if getattr(options, name)
    }
    # The rows that vary one setting have the first seed only.
    runs = [(peer, 0, None, "") for peer in (PEER_NAMES if options.peers else [REFERENCE])]
    runs += [("Forecaster", seed, {}, options.label) for seed in range(options.seeds)]
    runs += [(name, 0, settings, options.label) for name, settings in variants.items()]
    cached = Memory(".cache/business", verbose=0).cache(measured)
    rows = Parallel(options.jobs)(delayed(cached)(data, *run) for data in sets for run in runs)
    if options.csv:
        pd.DataFrame(rows).to_csv(options.csv, index=False)
    print_tables(pd.DataFrame(rows).groupby(["set", "method"], sort=False).mean())


def print_tables(means: pd.DataFrame) -> None:
    losses, seconds = (means[name].unstack(sort=False) for name in ("loss", "seconds"))
    ratios = losses.div(losses[REFERENCE], axis=0)
    by_set = ratios.drop(columns=REFERENCE).join(means.xs("Forecaster", level="method").iloc[:, 1:])
    print(by_set.round(3).to_string(na_rep=""), end="\n\n")
    summary = {
        "loss": ratios.agg(gmean),
        "confirm sets": np.exp(np.log(ratios[ratios.index.isin(CONFIRM)]).mean()),
        "worst": ratios.max(),
        "band off by": means.distance.groupby("method").mean(),
        "time": seconds.sum() / seconds[REFERENCE].sum(),
        "totals over steps": means.over_steps.groupby("method").mean(),
        "over series": means.over_series.groupby("method").mean(),
    }
    print(pd.DataFrame(summary).round(3).to_string(na_rep=""))


if __name__ == "__main__":
    main()
