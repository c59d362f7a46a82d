"""What a user would pick instead, on the business sets. Needs the `peers` extra.

Each returns `(windows, scored series, horizon, quantiles)` forecasts.
"""

import numpy as np
import pandas as pd
import torch
from business_sets import QUANTILES, BusinessSet
from darts import TimeSeries
from darts.models import Chronos2Model
from darts.utils.likelihood_models.torch import QuantileRegression
from numpy.typing import NDArray

CONTEXT = 2048
LONGEST_ETS_SEASON = 12
BAND_COLUMNS = ("lo-80", "lo-50", "mean", "hi-50", "hi-80")


def scored_tables(data: BusinessSet, window: int) -> list[pd.DataFrame]:
    by_id = data.known_at(window).groupby("id")
    return [by_id.get_group(name) for name in data.scales().index]


def chronos(data: BusinessSet) -> NDArray:
    """Zero-shot, with the covariates. It forecasts the scored series only."""
    series, covariates = [], []
    for window in range(data.windows):
        for table in scored_tables(data, window):
            table = table[-CONTEXT - data.horizon :]
            series.append(TimeSeries.from_values(table.y[: -data.horizon].to_numpy(np.float32)))
            if data.covariates:
                covariates.append(TimeSeries.from_values(table[data.covariates].to_numpy("f4")))
    length = min(CONTEXT, 16 * -(-max(map(len, series)) // 16))  # Whole patches of 16 steps.
    model = Chronos2Model((1, length), data.horizon, likelihood=QuantileRegression(list(QUANTILES)))
    model.fit(series[0], future_covariates=covariates[0] if covariates else None, verbose=False)
    forecasts = model.predict(
        data.horizon,
        series,
        future_covariates=covariates or None,
        predict_likelihood_parameters=True,
        verbose=False,
    )
    values = np.sort([forecast.values() for forecast in forecasts])
    return values.reshape(data.windows, -1, data.horizon, len(QUANTILES))


def classical(data: BusinessSet) -> NDArray:
    """AutoETS, or MSTL for a long season, fitted at each origin without covariates."""
    from statsforecast import models

    model = models.AutoETS(season_length=data.season)
    if data.season > LONGEST_ETS_SEASON:
        model = models.MSTL(data.season)

    def forecast(table: pd.DataFrame) -> NDArray:
        bands = model.forecast(table.y.dropna().to_numpy(float), data.horizon, level=[50, 80])
        return np.column_stack([bands[column] for column in BAND_COLUMNS])

    windows = range(data.windows)
    return np.array([list(map(forecast, scored_tables(data, window))) for window in windows])


def lightgbm(data: BusinessSet) -> NDArray:
    """mlforecast's recursive LightGBM on lags, dates and covariates, with conformal bands."""
    from lightgbm import LGBMRegressor
    from mlforecast import MLForecast
    from mlforecast.lag_transforms import RollingMean
    from mlforecast.target_transforms import LocalStandardScaler

    history = data.known_at(0).dropna()
    shortest = history.groupby("id").size().min()
    lags = {1, 2, 3, data.season, 2 * data.season, 7 * data.season}
    model = MLForecast(
        {"mean": LGBMRegressor(verbose=-1, n_jobs=torch.get_num_threads())},
        data.freq,
        lags=sorted(lag for lag in lags if lag <= shortest // 3),
        lag_transforms={1: [RollingMean(min(data.season, shortest // 3))]},
        date_features=["hour", "dayofweek", "day", "month"],
        target_transforms=[LocalStandardScaler()],
    )
    names = {"id_col": "id", "time_col": "date", "target_col": "y", "static_features": []}
    windows = int(np.clip(shortest // (4 * data.horizon), 1, 4))
    tests = model.cross_validation(history, windows, data.horizon, refit=False, **names)
    errors = (tests.y - tests["mean"]).abs().groupby(tests.id)
    inner, outer = (errors.quantile(level)[data.scales().index] for level in (0.5, 0.8))
    offsets = np.column_stack([-outer, -inner, 0 * inner, inner, outer])
    model.fit(history, **names)
    forecasts = []
    for window in range(data.windows):
        known = data.known_at(window)
        ahead = known[known.y.isna()].drop(columns="y") if data.covariates else None
        points = model.predict(data.horizon, new_df=known.dropna(), X_df=ahead).groupby("id")[
            "mean"
        ]
        forecasts.append([points.get_group(name) for name in data.scales().index])
    return np.array(forecasts)[..., None] + offsets[:, None]


PEERS = {"Chronos-2": chronos, "AutoETS or MSTL": classical, "LightGBM": lightgbm}
