"""What a user would pick instead, on the suite's origins. Needs the `peers` extra.

Parameters are fitted on the training part, and each forecast reads the series up to its origin.
"""

import math
import warnings
from functools import lru_cache
from types import SimpleNamespace
from typing import Any

import numpy as np
from accuracy import QUANTILES, measured
from darts import TimeSeries
from joblib import Memory
from scipy.stats import norm
from suite_series import SPLIT, Case

from darts_cz import Forecasts
from darts_cz.darts_adapter.quiet import quiet

SAME_INPUT = "Chronos-2, same input"  # It reads only as many steps as the networks do.
PEERS = ("AutoETS", "AutoARIMA", "ETS and ARIMA", "Chronos-2", SAME_INPUT, "seasonal naive")
LEVELS = [50, 80, 95]  # The bands whose ends are `QUANTILES`.
# Longer seasons are taken out by STL first, as R's forecast package does: both fail or crawl there.
LONGEST_SEASON = {"AutoETS": 24, "AutoARIMA": 12}
CHRONOS_QUANTILES = [0.01, 0.05, 0.1, 0.25, 0.5, 0.75, 0.9, 0.95, 0.99]
CHRONOS_PATCH = 16  # It reads its input in patches of this many steps.
memory = Memory(".cache/peers", verbose=0)


def statistical_model(peer: str, season: int) -> Any:
    from statsforecast import models

    if peer == "seasonal naive":
        return models.SeasonalNaive(season)
    if season <= LONGEST_SEASON.get(peer, season):
        return getattr(models, peer)(season_length=season)
    inner = models.AutoETS(model="ZZN") if peer == "AutoETS" else models.AutoARIMA()
    return models.MSTL(season, trend_forecaster=inner)


@lru_cache(maxsize=1)
def chronos(length: int, horizon: int) -> Any:
    from darts.models import Chronos2Model
    from darts.utils.likelihood_models.torch import QuantileRegression

    model = Chronos2Model((1, length), horizon, likelihood=QuantileRegression(CHRONOS_QUANTILES))
    return model.fit(TimeSeries.from_values(np.arange(horizon + 8, dtype=np.float32)))


def chronos_quantiles(histories: list[np.ndarray], horizon: int) -> np.ndarray:
    """Return `(histories, horizon, quantiles)`. Those that it lacks are read off a normal scale."""
    patches = math.ceil(max(map(len, histories)) / CHRONOS_PATCH)  # All of the history.
    model = chronos(CHRONOS_PATCH * patches, horizon)
    series = [TimeSeries.from_values(history.astype(np.float32)) for history in histories]
    forecasts = model.predict(horizon, series, predict_likelihood_parameters=True, verbose=False)
    predicted = np.sort([forecast.values() for forecast in forecasts])
    scores = norm.ppf(QUANTILES), norm.ppf(CHRONOS_QUANTILES)
    return np.apply_along_axis(lambda values: np.interp(*scores, values), 2, predicted)


@memory.cache
def quantiles(peer: str, values: np.ndarray, origins: range, horizon: int, season: int) -> Any:
    """Return `(origins, horizon, quantiles)` forecasts of one series."""
    if peer == "ETS and ARIMA":
        members = [quantiles(name, values, origins, horizon, season) for name in PEERS[:2]]
        return np.mean(members, axis=0)
    if peer == "Chronos-2":
        with quiet():
            return chronos_quantiles([values[:seen] for seen in origins], horizon)
    keys = [*(f"lo-{n}" for n in LEVELS[::-1]), "mean", *(f"hi-{n}" for n in LEVELS)]
    with warnings.catch_warnings(action="ignore"):
        model = statistical_model(peer, season).fit(values[: origins[0]])
        ahead = model.forecast if peer == "seasonal naive" else model.forward
        forecasts = [ahead(y=values[:seen], h=horizon, level=LEVELS) for seen in origins]
    return np.array([np.column_stack([forecast[key] for key in keys]) for forecast in forecasts])


@memory.cache
def from_inputs(inputs: list[np.ndarray], horizon: int) -> np.ndarray:
    with quiet():
        return chronos_quantiles(inputs, horizon)


def peer_measures(case: Case, peer: str) -> SimpleNamespace:
    runs = []
    for index, series in enumerate(case.series):
        values = series.values()[:, 0]
        origins = range(int(SPLIT * len(values)), len(values) - case.horizon + 1, case.stride)
        if peer == SAME_INPUT:
            inputs = [values[seen - case.input_length : seen] for seen in origins]
            predicted = from_inputs(inputs, case.horizon)
        else:
            predicted = quantiles(peer, values, origins, case.horizon, case.season)
        actual = values[np.array(origins)[:, None] + np.arange(case.horizon), None]
        runs.append(Forecasts(index, np.array(origins), predicted[:, :, None], actual, QUANTILES))
    return measured(runs)
