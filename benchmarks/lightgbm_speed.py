"""Time `Forecaster(model="lightgbm")` beside plain LightGBM on the same rows and quantiles."""

import argparse
from pathlib import Path

import pandas as pd
from darts import TimeSeries
from darts.models import LightGBMModel
from timing.clock import fastest

from darts_cz import Forecaster
from darts_cz.darts_adapter.quiet import quiet
from darts_cz.forecasting.members.networks.plan import RECURSIVE_CHUNK

STORES, HORIZON, INPUT, QUANTILES = 20, 42, 84, [0.1, 0.5, 0.9]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", type=Path, help="rossmann.parquet; see docs/benchmarks.md")
    table = pd.read_parquet(parser.parse_args().file)
    table = table[table.id.isin(table.id.unique()[:STORES])]
    covariates = list(table.columns.drop(["id", "date", "y"]))
    is_known = table.date < table.date.drop_duplicates().nlargest(HORIZON).min()

    def ours() -> None:
        settings = {"future_covariates": covariates, "input_length": INPUT, "quantiles": QUANTILES}
        forecaster = Forecaster(HORIZON, model="lightgbm", **settings)
        forecaster.fit(table.assign(y=table.y.where(is_known))).predict()

    def plain() -> None:
        series, known = (
            TimeSeries.from_group_dataframe(rows, "id", "date", columns, drop_group_cols="id")
            for rows, columns in ((table[is_known], "y"), (table, covariates))
        )
        model = LightGBMModel(
            INPUT,
            lags_future_covariates=(1, RECURSIVE_CHUNK),
            output_chunk_length=RECURSIVE_CHUNK,
            likelihood="quantile",
            quantiles=QUANTILES,
            verbose=-1,
        )
        model.fit(series, future_covariates=known)
        model.predict(HORIZON, series, future_covariates=known, num_samples=100)

    with quiet():
        seconds = fastest({"Forecaster": ours, "plain LightGBM": plain}, rounds=1)
    print(pd.Series(seconds).round(1).to_string())


if __name__ == "__main__":
    main()
