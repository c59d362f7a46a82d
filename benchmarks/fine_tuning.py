"""Chronos-2 with its real weights on short series: zero-shot, fine-tuned, and with `auto`."""

import argparse
import math

import pandas as pd
from scipy.stats import gmean
from suite_series import CONFIRM, SPLIT, suite_cases

from darts_cz import Chronos2Model, compare
from darts_cz.darts_adapter.quiet import quiet

BATCH = 16
LEARNING_RATE = 1e-5  # Low, as the weights are already trained.
LONGEST_SERIES = 200  # The benchmark is of short series.


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--series", type=int, default=6, help="how many, evenly spread")
    parser.add_argument("--steps", type=int, default=30)
    parser.add_argument("--seeds", type=int, default=1)
    parser.add_argument("--jobs", type=int)
    parser.add_argument("--cache", default=".cache/fine-tuning")
    options = parser.parse_args()
    cases = [case for case in suite_cases(None) if case.part == CONFIRM and case.kind != "panel"]
    cases = [case for case in cases if len(case.series[0]) <= LONGEST_SERIES]
    rows = {}
    for case in cases[:: len(cases) // options.series][: options.series]:
        window = (case.input_length, case.horizon)
        [series] = case.series
        batches = math.ceil((int(SPLIT * len(series)) - sum(window) + 1) / BATCH)
        tuning = {"n_epochs": math.ceil(options.steps / batches), "batch_size": BATCH}
        tuning |= {"enable_finetuning": True, "optimizer_kwargs": {"lr": LEARNING_RATE}}
        with quiet():
            models = [Chronos2Model(*window), Chronos2Model(*window, **tuning)]
        run = {"stride": case.stride, "n_jobs": options.jobs, "cache": options.cache}
        ratios = compare(models, series, ["auto"], options.seeds, **run).table().ratio
        rows[case.name] = {"fine-tuned": ratios.iloc[1], "with auto": ratios.iloc[2]}
    table = pd.DataFrame(rows).T
    table.loc["geometric mean"] = table.agg(gmean)
    print("RMSE over that of zero-shot", table.round(3).to_string(), sep="\n")


if __name__ == "__main__":
    main()
