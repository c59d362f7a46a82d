"""Sum up the three forecasting reproductions, from the tables that they wrote."""

import argparse
from pathlib import Path

import pandas as pd
from reproduction import report
from reproduction.running import run_script

# Each experiment's own measure. The ensembles' excerpts have no comparable published figure.
MEASURES = {
    "small_series": ["rmse", "published_rmse"],
    "long_horizon": ["mse", "published_mse"],
    "nbeats_ensemble": ["nd"],
}


def errors(results: Path, name: str) -> pd.DataFrame:
    table = pd.read_csv(results / name / "table.csv")
    cell = table.loc[:, :"method"].iloc[:, :-1].astype(str).agg(" ".join, axis=1)
    scores = table.set_index([cell, "method"])[MEASURES[name]]
    return scores.set_axis(["error", "published_error"][: scores.shape[1]], axis=1)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("results", nargs="?", type=Path, default=Path("results"))
    results = parser.parse_args().results
    report.print_gains(pd.concat(errors(results, name) for name in MEASURES), "error")


if __name__ == "__main__":
    run_script(main)
