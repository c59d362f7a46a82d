"""A user's own Darts model."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import numpy as np
from darts.models.forecasting.forecasting_model import ForecastingModel
from darts.models.forecasting.torch_forecasting_model import TorchForecastingModel
from numpy.typing import NDArray

from darts_cz.augmenters import Augmenter, NoAugmentation
from darts_cz.evaluation.data import Data
from darts_cz.fitting.jobs import Recipe, TrainingJob
from darts_cz.fitting.other_models import forecaster_of, spec_of
from darts_cz.forecasting.members.base import Member
from darts_cz.forecasting.members.darts_files import load_model, save_model
from darts_cz.forecasting.members.scaled import Scaled, as_outputs, gives_spread, quantiles_from
from darts_cz.forecasting.members.statistical import with_band
from darts_cz.forecasting.preparation import Origins, Prepared


@dataclass(frozen=True, kw_only=True, eq=False)
class DartsModel(Member):
    """It gets the covariates that it can read. A local model is fitted anew at each origin."""

    spec: Any
    model: Any = None
    scaled: Scaled | None = None

    seconds = 2.0

    @classmethod
    def of(cls, model: ForecastingModel) -> Self:
        spec = spec_of(model)
        shortest = model.min_train_series_length
        if not spec.is_local:
            shortest = max(1, -(model.extreme_lags[0] or 0))
        return cls(spec=spec, needs_steps=shortest)

    @property
    def takes_augment(self) -> bool:  # type: ignore[override]
        return self.spec.takes_augment

    @property
    def earliest_test(self) -> int:
        return max(self.needs_steps, self.spec.build(None, seed=0).min_train_series_length)

    def fit(self, data: Prepared, recipe: Recipe) -> Self:
        if self.spec.is_local:
            return self
        model = self.spec.build(recipe.augmenter if self.takes_augment else None, recipe.seed)
        scaled, window = (
            Scaled.for_training(self._readable(data.clean)),
            model.min_train_series_length,
        )
        usable = [i for i, series in enumerate(data.clean.series) if len(series) >= window]
        if not usable:
            raise ValueError(f"Too short: {self} needs a series of {window} steps to train on.")
        model = TrainingJob(self.spec, scaled.data.take(usable).groups).fit(model)
        return replace(self, model=model, scaled=scaled)

    def forecast(self, data: Prepared, origins: Origins) -> NDArray:
        inputs, horizon = self._readable(data.clean.take(list(origins))), data.task.horizon
        runs = dict(enumerate(origins.values()))
        if self.scaled is None:
            points = [self._refitted(inputs, i, seen, horizon) for i in runs for seen in runs[i]]
            return with_band(np.array(points), data, origins)
        scaled = self.scaled.applied_to(inputs, [data.known[index] for index in origins])
        windows = forecaster_of(
            self.model, scaled.data.series, scaled.data.covariates, list(runs.values()), horizon
        )
        quantiles = scaled.restored(quantiles_from(self.model, windows, horizon), runs)
        return as_outputs(quantiles, gives_spread(self.model), data, origins)

    def check(self, augmenter: Augmenter, data: Prepared) -> None:
        self.spec.build(augmenter if self.takes_augment else NoAugmentation(), seed=0)

    @property
    def chosen_augment(self) -> str:
        return getattr(self.model, "chosen_augment", None) or "none"

    def save(self, stem: Path) -> dict[str, Any]:
        model = self.spec.build(None, seed=0) if self.model is None else self.model
        save_model(model, str(stem))
        return {"is_network": isinstance(model, TorchForecastingModel)}

    @classmethod
    def load(cls, stem: Path, facts: dict[str, Any], data: Prepared) -> Self:
        kind = TorchForecastingModel if facts["is_network"] else ForecastingModel
        model = load_model(kind, str(stem))
        member = cls.of(model)
        if member.spec.is_local:
            return member
        return replace(
            member, model=model, scaled=Scaled.for_training(member._readable(data.clean))
        )

    def __str__(self) -> str:
        return self.spec.model_class.__name__

    def _readable(self, data: Data) -> Data:
        model = self.spec.build(None, seed=0)
        unread: Any = {
            kind: None for kind in data.covariates if not getattr(model, f"supports_{kind}")
        }
        return replace(data, sample_weight=None, **unread)

    def _refitted(self, data: Data, index: int, seen: int, horizon: int) -> NDArray:
        history, columns = data.series[index][:seen], []
        covariates = {kind: group[index] for kind, group in data.covariates.items()}
        for target in history.components:
            model = self.spec.build(None, seed=0)
            model.fit(history[target], **covariates)
            columns.append(model.predict(horizon, **covariates).values()[:, 0])
        return np.column_stack(columns)
