"""Fitted models, and the one forecast that they make together with ETS and Theta."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import accumulate
from typing import Any

import numpy as np
from numpy.typing import NDArray

from darts_cz.fitting.other_models import forecaster_of
from darts_cz.fitting.predicting import by_series, own_quantiles
from darts_cz.forecasting import statistical
from darts_cz.forecasting.preparation import Prepared
from darts_cz.forecasting.presets import LEVELS, Preset
from darts_cz.forecasting.statistical import MEDIAN, at_levels

Origins = dict[int, range]
SAMPLES, MOST_CELLS = 500, 2**21
# ETS and Theta get their full share where their recent error is at most the first of these times
# the networks', and none beyond the second. The networks were trained on those steps, so they
# must lead clearly.
STATISTICAL_SHARE, TOLERATED = 0.35, (1.3, 1.8)
CHECKED_SERIES, CHECKED_FORECASTS = 200, 24
# A band is wider by this over the number of values seen, for what a short history cannot show.
WIDENING = 3.0
FEWEST_FOR_PADDING = 6


@dataclass(frozen=True)
class Ensemble:
    """Holds, for each of the preset's input lengths, its copies of the model.

    Attributes
    ----------
    share
        The weight of ETS and Theta together.
    """

    trained: Prepared
    models: list[list[Any]]
    share: float

    @classmethod
    def of(cls, trained: Prepared, models: list[list[Any]]) -> "Ensemble":
        alone = cls(trained, models, 0.0)
        if not trained.preset.blends:
            return alone
        share = np.interp(alone.statistical_over_own(), TOLERATED, (STATISTICAL_SHARE, 0))
        return replace(alone, share=float(share))

    @property
    def preset(self) -> Preset:
        return self.trained.preset

    def needs_steps(self, length: int) -> int:
        """The history that the models of one input length need. A panel's are used to padding."""
        if not self.preset.trains:
            return statistical.FEWEST_TO_SMOOTH
        padded = max(2 * self.preset.season, FEWEST_FOR_PADDING)
        return min(length, padded) if self.preset.is_panel else length

    def forecast(self, data: Prepared, origins: Origins) -> Iterator[tuple[int, range, NDArray]]:
        """Yield each series' index, a run of its origins, and their forecasts at `LEVELS`."""
        preset = self.preset
        for chunk in chunks(origins, preset.horizon * data.clean.series[0].width):
            histories = histories_of(data.clean, chunk)
            own = self._from_models(data, chunk)
            simple = statistical.combined(histories, preset.season, preset.horizon)
            if self.models[0][0].likelihood is None:
                own = own + simple - simple[..., MEDIAN, None]
            for row, history in enumerate(histories):
                if len(history) < self.needs_steps(min(preset.lengths)):
                    own[row] = statistical.for_newcomer(history, simple[row], self._changes)
                else:
                    blend = own[row] + self.share * (simple[row] - own[row])
                    own[row] = blend + WIDENING / len(history) * (blend - blend[..., MEDIAN, None])
                    constant = np.ptp(history, axis=0) == 0
                    own[row][:, constant] = history[0, constant, None]
            yield from by_series(iter([floored(own, histories)]), chunk)

    def statistical_over_own(self) -> float:
        """The error of ETS and Theta over that of the models, on the last steps of training."""
        series, horizon = self.trained.clean.series, self.preset.horizon
        first = self.needs_steps(min(self.preset.lengths))
        long = [index for index, one in enumerate(series) if len(one) - horizon >= first]
        long = long[:: 1 + len(long) // CHECKED_SERIES]
        count, origins = max(1, CHECKED_FORECASTS // max(1, len(long))), {}
        for index in long:
            last = len(series[index]) - horizon
            origins[index] = range(last, first - 1, -max(1, horizon // 3))[:count][::-1]
        if not origins:
            return 1.0
        histories = histories_of(self.trained.clean, origins)
        simple = statistical.combined(histories, self.preset.season, horizon)[..., MEDIAN]
        own = self._from_models(self.trained, origins)[..., MEDIAN]
        pairs = [(index, seen) for index, run in origins.items() for seen in run]
        actual = np.array(
            [series[i].values(copy=False)[seen : seen + horizon] for i, seen in pairs]
        )
        scales = self.trained.scaling.scalers["series"].ranges[[i for i, _ in pairs], 1:]
        errors = [np.mean(np.abs(one - actual) / scales) + 1e-9 for one in (simple, own)]
        return float(errors[0] / errors[1])

    def _from_models(self, data: Prepared, origins: Origins) -> NDArray:
        """The mean of the models that each history is long enough for, in the data's units."""
        horizon, width = self.preset.horizon, data.clean.series[0].width
        *before, count = accumulate(map(len, origins.values()), initial=0)
        starts = dict(zip(origins, before, strict=True))
        total = np.zeros((count, horizon, width, len(LEVELS)))
        counts = np.zeros(len(total))
        for length, models in zip(self.preset.lengths, self.models, strict=True):
            least = self.needs_steps(length)
            able = {i: run[sum(n < least for n in run) :] for i, run in origins.items()}
            if self.preset.for_young and length == self.preset.lengths[0]:
                grown = self.needs_steps(self.preset.lengths[1])
                able = {i: run[: sum(n < grown for n in run)] for i, run in able.items()}
            if not (able := {index: run for index, run in able.items() if run}):
                continue
            inputs, pad = data.scaled.take(list(able)), 0
            if self.preset.is_panel:
                inputs, pad = data.for_forecasts.take(list(able)), max(self.preset.lengths)
            runs = [range(run.start + pad, run.stop + pad, run.step) for run in able.values()]
            windows = forecaster_of(models[0], inputs.series, inputs.covariates, runs, horizon)
            firsts = (starts[i] + origins[i].index(run[0]) for i, run in able.items())
            rows = np.concatenate([next(firsts) + np.arange(len(run)) for run in able.values()])
            for model in models:
                total[rows] += _quantiles(model, windows, horizon)
                counts[rows] += 1
        total /= counts.clip(1)[:, None, None, None]
        return np.concatenate(
            [data.scaling.restore(values, i) for i, _, values in by_series(iter([total]), origins)]
        )

    @cached_property
    def _changes(self) -> NDArray:
        series = [one.values(copy=False) for one in self.trained.clean.series]
        return statistical.usual_changes(series, self.preset.horizon)


def chunks(origins: Origins, cells: int) -> Iterator[Origins]:
    """Split the origins, so that the forecasts of one part fit in memory."""
    most, chunk, count = max(1, MOST_CELLS // (cells * len(LEVELS))), dict[int, range](), 0
    for index, run in origins.items():
        while run:
            chunk[index], run = run[: most - count], run[most - count :]
            if (count := count + len(chunk[index])) == most:
                yield chunk
                chunk, count = {}, 0
    if chunk:
        yield chunk


def histories_of(data: Any, origins: Origins) -> list[NDArray]:
    return [data.series[i].values(copy=False)[:seen] for i, run in origins.items() for seen in run]


def floored(values: NDArray, histories: list[NDArray]) -> NDArray:
    """What was never negative is not forecast to be."""
    floors = np.array([np.where(history.min(axis=0) < 0, -np.inf, 0) for history in histories])
    return np.maximum(values, floors[:, None, :, None])


def _quantiles(model: Any, windows: Any, horizon: int) -> NDArray:
    """A recurrent model has quantiles for one step only, so further ones come from samples."""
    exact, samples = own_quantiles(model, horizon), 1 if model.likelihood is None else SAMPLES
    return np.concatenate(
        [
            at_levels(run, exact, LEVELS)
            if exact
            else np.moveaxis(np.quantile(run, LEVELS, -1), 0, -1)
            for run in windows.forecast(model, samples, 0, bool(exact))
        ]
    )
