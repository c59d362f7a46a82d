"""Forecast sums over what was sold, on all series of the business sets that have many zeros."""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd
from business_sets import BusinessSet, business_sets
from statsforecast.models import TSB, CrostonClassic

from darts_cz import Forecaster

FEWEST_ZEROS = 0.25
PEERS = {"Croston": CrostonClassic(), "TSB": TSB(alpha_d=0.1, alpha_p=0.1)}


def sums_over_actual(data: BusinessSet) -> pd.Series:
    columns = {"time": "date", "id": "id", "target": "y", "future_covariates": data.covariates}
    forecaster = Forecaster(data.horizon, quantiles=[0.5], **columns).fit(data.known_at(0))
    sums = []
    for table in map(data.known_at, range(data.windows)):
        forecast = forecaster.predict(table)
        row = {"Forecaster": forecast.y.sum(), "its median": forecast["y_q0.5"].sum()}
        histories = [rows.dropna().to_numpy(float) for _, rows in table.groupby("id").y]
        for name, peer in PEERS.items():
            row[name] = np.sum([peer.forecast(past, data.horizon)["mean"] for past in histories])
        sums.append(row)
    sold = data.table.groupby("id").y.tail(data.windows * data.horizon).sum()
    return pd.DataFrame(sums).sum() / sold


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data-dir", type=Path, required=True)
    sets = business_sets(parser.parse_args().data_dir)
    rows = {
        data.name: sums_over_actual(data)
        for data in sets
        if (data.table.y == 0).mean() > FEWEST_ZEROS
    }
    print(pd.DataFrame(rows).T.round(2).to_string())


if __name__ == "__main__":
    main()
