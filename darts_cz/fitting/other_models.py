"""Copies and forecasts of the Darts models that are not networks in training.

Those are regression, local and pretrained models, ensembles, and conformal wrappers.
"""

import copy
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from darts import TimeSeries
from darts.models.forecasting.conformal_models import ConformalModel
from darts.models.forecasting.ensemble_model import EnsembleModel
from darts.models.forecasting.forecasting_model import ForecastingModel, GlobalForecastingModel
from darts.models.forecasting.sklearn_model import SKLearnModel
from darts.models.forecasting.torch_forecasting_model import TorchForecastingModel
from numpy.typing import NDArray

from darts_cz.augmenters import Augmenter, NoAugmentation, parse
from darts_cz.darts_adapter.drop_in import Augmentable
from darts_cz.darts_adapter.regression.mixin import RegressionMixin
from darts_cz.fitting.predicting import RUN_CELLS, SEED_LIMIT, ForecastWindows
from darts_cz.fitting.spec import ModelSpec, with_mixin


def spec_of(model: Any) -> "ModelSpec | OtherSpec":
    if not isinstance(model, ForecastingModel):
        raise ValueError(
            "model must be a Darts forecasting model, such as "
            f"NBEATSModel(input_chunk_length=24, output_chunk_length=6), got {model!r}."
        )
    return ModelSpec.of(model) if isinstance(model, TorchForecastingModel) else OtherSpec.of(model)


@dataclass(frozen=True)
class OtherSpec:
    """A model's class and settings, and the specs of any models that it is made of."""

    model_class: type
    settings: dict[str, Any]
    parts: list[Any]
    is_local: bool

    needs_validation: ClassVar[bool] = False

    @classmethod
    def of(cls, model: ForecastingModel) -> "OtherSpec":
        settings = {name: given for name, given in model.model_params.items() if name != "augment"}
        parts = []
        if isinstance(model, EnsembleModel):
            parts = model.forecasting_models
            settings["forecasting_models"] = None
            settings["train_forecasting_models"] = True  # Trained ones may have seen the test.
        elif isinstance(model, ConformalModel):
            parts = [model.model]
            settings["model"] = None
        specs = [spec_of(part) for part in parts]
        is_local = not isinstance(model, GlobalForecastingModel) or any(s.is_local for s in specs)
        return cls(type(model), copy.deepcopy(settings), specs, is_local)

    @property
    def uses_gpu(self) -> bool:
        return any(part.uses_gpu for part in self.parts)

    @property
    def takes_augment(self) -> bool:
        takes_it_itself = issubclass(self.model_class, SKLearnModel | Augmentable)
        return takes_it_itself or any(part.takes_augment for part in self.parts)

    def build(self, augment: Augmenter | str | None, seed: int, _: Sequence[Any] = ()) -> Any:
        """Make an untrained model. A conformal wrapper needs a trained one, so `fit` adds it."""
        settings = copy.deepcopy(self.settings)
        augmenter = parse(augment)
        if not (self.takes_augment or isinstance(augmenter, NoAugmentation)):
            raise ValueError(f"{self.model_class.__name__} trains on no windows to augment.")
        parts = [
            part.build(augmenter if part.takes_augment else None, part_seed % SEED_LIMIT)
            for part_seed, part in enumerate(self.parts, start=seed * len(self.parts))
        ]
        if issubclass(self.model_class, ConformalModel):
            return parts[0]
        if "random_state" in settings:
            settings["random_state"] = seed
        if parts:
            return self.model_class(**settings | {"forecasting_models": parts})
        if not self.takes_augment:
            return self.model_class(**settings)
        if "random_state" in getattr(settings.get("model"), "get_params", dict)():
            settings["model"].set_params(random_state=seed)
        model_class = self.model_class
        if issubclass(model_class, SKLearnModel):
            model_class = with_mixin(model_class, RegressionMixin)
        model = model_class(**settings)
        model.augment = augmenter
        return model

    def fit(self, model: Any, arguments: dict[str, Any]) -> Any:
        if self.is_local:
            return model  # It is fitted at each origin instead.
        if issubclass(self.model_class, ConformalModel):
            return self.model_class(
                **self.settings | {"model": self.parts[0].fit(model, arguments)}
            )
        model.fit(**{name: given for name, given in arguments.items() if given is not None})
        return model


def forecaster_of(model: Any, *inputs: Any, refit: bool = False) -> Any:
    """What forecasts for all fits like this one, from the inputs of `ForecastWindows`."""
    if isinstance(model, TorchForecastingModel):
        return ForecastWindows(model, *inputs)
    return HistoricalForecasts(refit, *inputs)


@dataclass(frozen=True)
class HistoricalForecasts:
    """As `ForecastWindows`, for any model, through Darts' `historical_forecasts`."""

    refit: bool
    series: list[TimeSeries]
    covariates: dict[str, list[TimeSeries]]
    origins: Sequence[range]
    horizon: int

    def forecast(self, model: Any, samples: int, seed: int, exact: bool) -> Iterator[NDArray]:
        """Yield `(origins, horizon, components, samples)` values; if `exact`, quantiles instead."""
        for index, (series, origins) in enumerate(zip(self.series, self.origins, strict=True)):
            length = max(1, RUN_CELLS // (self.horizon * series.width * samples))
            for first in range(0, len(origins), length):
                run = origins[first : first + length]
                options = {argument: group[index] for argument, group in self.covariates.items()}
                options |= {
                    "num_samples": 1 if exact else samples,
                    "predict_likelihood_parameters": exact,
                    "random_state": (seed + first) % SEED_LIMIT,
                    "show_warnings": False,
                }
                forecasts = self._from_run(model, series, run, options)
                if len(forecasts) != len(run):
                    raise ValueError(
                        f"it forecast from {len(forecasts)} of {len(run)} origins: it needs a "
                        "longer history or covariates, or a later split"
                    )
                values = np.stack([forecast.all_values(copy=False) for forecast in forecasts])
                values = values.reshape(len(run), self.horizon, series.width, -1)
                yield np.sort(values) if exact else values

    def _from_run(
        self, model: Any, series: TimeSeries, run: range, options: dict[str, Any]
    ) -> list[TimeSeries]:
        if run[0] == len(series):  # Darts starts no historical forecast beyond the series.
            return [model.predict(self.horizon, series=series, **options)]
        return model.historical_forecasts(
            series[: max(run[-1], run[0] + 1)],
            start=series.time_index[run[0]],
            forecast_horizon=self.horizon,
            stride=run.step,
            retrain=self.refit,
            overlap_end=True,
            last_points_only=False,
            **options,
        )[: len(run)]
