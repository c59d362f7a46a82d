"""Chronos-2, on the series less the effects that the analog model's regression finds.

It follows a level and a season well, but learns little of a covariate from one series' past. With
the effects taken out and put back, it also reads one channel in place of many.
"""

from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any, Self

import numpy as np
from darts import TimeSeries
from darts.utils.likelihood_models.torch import QuantileRegression
from numpy.typing import NDArray

from darts_cz import models
from darts_cz.analog.cases import Cases
from darts_cz.analog.encoder import Encoder
from darts_cz.analog.forecasts import Request, forecast_in_groups
from darts_cz.analog.scales import is_logarithm_better
from darts_cz.analog.view import KNEES, View
from darts_cz.darts_adapter.quiet import quiet
from darts_cz.fitting.jobs import Recipe
from darts_cz.forecasting.members.base import Member, Trained
from darts_cz.forecasting.members.networks.plan import CHRONOS_LEVELS
from darts_cz.forecasting.preparation import Origins, Prepared, series_and_seen
from darts_cz.levels import LEVELS, at_levels, with_mean

# It reads whole patches of steps, and forecasts no further than it was trained to.
LONGEST_CONTEXT, PATCH, LONGEST_HORIZON = 2048, 16, 1024


@dataclass(frozen=True, kw_only=True, eq=False)
class Chronos(Member):
    """Only the regression is saved, since the weights can be had again."""

    encoder: Encoder | None = None
    context: int = LONGEST_CONTEXT

    seconds = 10.0

    def fit(self, data: Prepared, recipe: Recipe) -> Self:
        panel, horizon = data.placed.panel, data.task.horizon
        if horizon > LONGEST_HORIZON:
            raise ValueError(
                f"Chronos-2 forecasts at most {LONGEST_HORIZON} steps, and the horizon is "
                f"{horizon}. Lower it, or do without the pretrained model."
            )
        knee = KNEES["mild"] if is_logarithm_better(panel, horizon) else None
        encoder, _ = Encoder.fit(
            panel.sample(), horizon, knee, count=0, rng=np.random.default_rng(0)
        )
        # The whole history, with room for that to grow.
        steps = max(map(len, data.clean.series)) + 2 * horizon
        context = min(LONGEST_CONTEXT, PATCH * int(np.ceil(steps / PATCH)))
        return replace(self, encoder=encoder, context=context)

    def forecast(self, data: Prepared, origins: Origins) -> NDArray:
        encoder, horizon = self.encoder, data.task.horizon
        assert encoder is not None
        place, (series, seen) = data.placed, series_and_seen(origins)
        common = encoder.common(place.panel.sample())

        def shares_of(view: View, lines: NDArray, starts: NDArray) -> NDArray:
            parts = encoder.cases(view, common, lines, starts)
            return with_mean(np.concatenate([self._quantiles(*part, horizon) for part in parts]))

        request = Request(place.panel, place.lines(series), place.steps(series, seen), horizon)
        # A Darts model forecasts in one thread at a time.
        return place.by_series(
            forecast_in_groups(request, encoder.view_of, shares_of, most_threads=1)
        )

    def __str__(self) -> str:
        return "Chronos-2"

    def _fit_and_test(self, data: Prepared, recipe: Recipe, tested: Origins) -> Trained:
        """As for the analog model, the panel's pooled effects serve both. A series' own are
        fitted before each origin.
        """
        fitted = self.fit(data, recipe)
        return Trained(fitted, fitted.forecast(data, tested) if tested else None)

    def _quantiles(self, cases: Cases, origins: NDArray, horizon: int) -> NDArray:
        """`(cases, horizon, LEVELS)`, in shares of each series' size."""
        view, histories, effects = cases.setting.view, [], []
        for case, origin in enumerate(origins):
            start = max(cases.first[case], origin - self.context)
            read = slice(min(start, origin - 1), origin)
            # It does best on plain values of their true size, so they keep their usual effect.
            usual = np.median(cases.effect[case, read])
            history = view.as_shares(cases.adjusted[case, read] + usual)
            histories.append(TimeSeries.from_values(history.astype(np.float32)))
            effects.append(cases.effect[case, origin : origin + horizon, None] - usual)
        with quiet():
            forecasts = _model(self.context, horizon).predict(
                horizon, histories, predict_likelihood_parameters=True, verbose=False
            )
        quantiles = np.sort([forecast.values(copy=False) for forecast in forecasts])
        quantiles = at_levels(quantiles, CHRONOS_LEVELS, LEVELS)
        return view.as_shares(view.from_shares(quantiles) + np.array(effects))


@lru_cache(1)
def _model(context: int, horizon: int) -> Any:
    likelihood = QuantileRegression(CHRONOS_LEVELS)
    model = models.Chronos2Model((1, context), horizon, likelihood=likelihood)
    # Darts asks for a fit before any forecast. This one loads the weights, and trains nothing.
    return model.fit(TimeSeries.from_values(np.zeros(horizon + 1, np.float32)), verbose=False)
