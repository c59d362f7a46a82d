"""Measure how often a 90% interval holds the truth, with and without each augmenter."""

import argparse

import numpy as np
import pandas as pd
from darts import TimeSeries
from darts.utils.likelihood_models.torch import GaussianLikelihood, QuantileRegression
from scipy.signal import lfilter
from suite import SMALL

import darts_cz

TRAIN, TEST = 800, 1200


def generated(noise: float, persistence: float) -> TimeSeries:
    """A daily cycle with autoregressive noise, and a test part long enough to count on."""
    steps = np.arange(TRAIN + TEST)
    errors = lfilter([noise], [1, -persistence], np.random.default_rng(0).normal(size=len(steps)))
    return TimeSeries.from_values(np.sin(2 * np.pi * steps / 24) + errors)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "augment", nargs="*", default=["cz", "mixup", "noise", "auto", "cz(where=latent)"]
    )
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--cache", default=".cache/coverage")
    options = parser.parse_args()
    quantiles = QuantileRegression([0.05, 0.5, 0.95])
    models = {
        "N-BEATS, quantiles": darts_cz.NBEATSModel(
            24, 6, likelihood=quantiles, n_epochs=40, **SMALL
        ),
        "RNN, Gaussian": darts_cz.RNNModel(24, likelihood=GaussianLikelihood(), n_epochs=40),
    }
    columns = {}
    for kind, series in {"noisy": generated(0.4, 0.0), "smooth": generated(0.05, 0.8)}.items():
        for name, model in models.items():
            result = darts_cz.compare(
                model,
                series,
                options.augment,
                options.seeds,
                split=TRAIN,
                stride=5,
                cache=options.cache,
            )
            columns[name, kind] = 100 * result.table().coverage.drop("seasonal naive")
    print(pd.DataFrame(columns).round(1).to_string())


if __name__ == "__main__":
    main()
