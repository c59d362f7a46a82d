"""The Darts model that forecasts each step from like steps in the whole history."""

import os
from collections.abc import Sequence
from dataclasses import replace
from numbers import Integral
from typing import Any, Self

import numpy as np
import pandas as pd
from darts import TimeSeries
from darts.models.forecasting.forecasting_model import GlobalForecastingModel
from darts.utils.data.utils import _process_sample_weight
from darts.utils.likelihood_models.base import Likelihood, LikelihoodType, quantile_names
from darts.utils.serialization import add_safe_globals
from numpy.typing import NDArray

from darts_cz.analog.calendar import Calendar
from darts_cz.analog.fitted import FittedAnalogs
from darts_cz.analog.limits import bounds_of
from darts_cz.analog_model.augmenting import AnalogAugmentation
from darts_cz.analog_model.holidays import holiday_calendar, holidays_around
from darts_cz.analog_model.panels import Placed, edges_of, placed
from darts_cz.augmenters import Augmenter, parse
from darts_cz.darts_adapter.drop_in import Augmentable
from darts_cz.evaluation.arguments import SEED_LIMIT, check_counts
from darts_cz.evaluation.data import Data, Many
from darts_cz.evaluation.naive import season_of
from darts_cz.evaluation.runner import on_one_thread
from darts_cz.files import staged
from darts_cz.levels import LEVELS, MEAN, MEDIAN, at_levels, at_scores

FEWEST_STEPS = 2


class Quantiles(Likelihood):
    def __init__(self, quantiles: Sequence[float]) -> None:
        self.quantiles = sorted(map(float, quantiles))
        if not self.quantiles or not all(0 < quantile < 1 for quantile in self.quantiles):
            raise ValueError(f"quantiles must lie between 0 and 1, such as 0.9, got {quantiles}.")
        super().__init__(LikelihoodType.Quantile, quantile_names(self.quantiles))


class AnalogModel(Augmentable, GlobalForecastingModel):
    """Forecasts each step as a learned, adjusted mean of like steps from the whole history.

    The series need no scaling. `predict` gives the median, or with `num_samples` or
    `predict_likelihood_parameters` the whole distribution. It can look beyond
    `output_chunk_length`, and never reads past covariates after a forecast's start.

    Parameters
    ----------
    output_chunk_length
        How many steps ahead it trains for.
    quantiles, likelihood
        The quantiles that `predict_likelihood_parameters` gives, as a list or as Darts'
        `QuantileRegression`. They never change the training.
    holidays
        A country's ISO code, such as `"US"`, or one with a region, such as `"DE-BY"`.
    n_epochs
        Passes over the values, of at most 84 steps each. By default it is chosen from the data.
    augment
        `"auto"` starts from weights that were learned on simulated panels, and `None` from
        scratch. Add any augmenter of the input, as in `"auto + shock"`.
    """

    def __init__(
        self,
        output_chunk_length: int = 1,
        *,
        quantiles: Sequence[float] | None = None,
        likelihood: Any = None,
        holidays: str | None = None,
        n_epochs: int | None = None,
        use_static_covariates: bool = True,
        add_encoders: dict[str, Any] | None = None,
        random_state: int | None = None,
        augment: Augmenter | str | None = "auto",
    ) -> None:
        super().__init__(add_encoders=add_encoders)
        check_counts(output_chunk_length=output_chunk_length)
        if n_epochs is not None:
            check_counts(n_epochs=n_epochs)
        if likelihood not in (None, "quantile") and not hasattr(likelihood, "quantiles"):
            raise ValueError(f"AnalogModel forecasts quantiles, and cannot take {likelihood!r}.")
        if holidays:
            holiday_calendar(holidays)
        asked = getattr(likelihood, "quantiles", LEVELS) if quantiles is None else quantiles
        self._likelihood = Quantiles(asked)
        self._horizon, self.holidays, self.n_epochs = int(output_chunk_length), holidays, n_epochs
        self._considers_static_covariates = use_static_covariates
        self._seed = _whole_seed(random_state)
        self.augment = augment

    def fit(
        self,
        series: Many,
        past_covariates: Many | None = None,
        future_covariates: Many | None = None,
        sample_weight: Many | str | None = None,
        verbose: bool | None = None,
    ) -> Self:
        """Fit on one series or many. A value of zero weight is not read, then or as an analog."""
        targets = Data.of(series).series
        if isinstance(sample_weight, str):
            # The first step of a linear ramp weighs nothing, but it is still a value.
            ramps = _process_sample_weight(sample_weight, targets)
            sample_weight = [ramp + float(np.finfo(np.float32).eps) for ramp in ramps]
        self.encoders = self.initialize_encoders()
        if self.encoders.encoding_available:
            past_covariates, future_covariates = self.generate_fit_encodings(
                series, past_covariates, future_covariates
            )
        super().fit(series, past_covariates, future_covariates)
        data = self._data(targets, past_covariates, future_covariates, sample_weight)
        self._widths, self._season = _widths(data), season_of(targets, self._horizon)
        self._unweighted = _unweighted_cells(Data([], targets, sample_weight=data.sample_weight))
        augmentation = AnalogAugmentation.of(parse(self.augment))
        panel = self._placed(data, 0).panel
        with on_one_thread():
            training = augmentation.training(
                data, panel, lambda given: self._placed(given, 0).panel, self._seed, self.n_epochs
            )
            [self._fitted] = FittedAnalogs.fit(panel, self._horizon, training)
        self._record_choice(str(augmentation), augmentation.notes)
        return self

    def predict(
        self,
        n: int,
        series: Many | None = None,
        past_covariates: Many | None = None,
        future_covariates: Many | None = None,
        num_samples: int = 1,
        verbose: bool | None = None,
        predict_likelihood_parameters: bool = False,
        show_warnings: bool = True,
        random_state: int | None = None,
    ) -> Any:
        """Forecast `n` steps. Series that are passed together inform each other."""
        check_counts(n=n, num_samples=num_samples)
        series = self.training_series if series is None else series
        if series is None:
            raise ValueError("Call fit first, and after a fit on several series pass series=.")
        if isinstance(series, TimeSeries):
            past_covariates = past_covariates or self.past_covariate_series
            future_covariates = future_covariates or self.future_covariate_series
        if self.encoders is not None and self.encoders.encoding_available:
            past_covariates, future_covariates = self.generate_fit_predict_encodings(
                n, series, past_covariates, future_covariates
            )
        options = num_samples, verbose, predict_likelihood_parameters
        super().predict(n, series, past_covariates, future_covariates, *options, False)
        targets = Data.of(series).series
        data = self._data(targets, past_covariates, future_covariates, self._weights_of(targets))
        self._check_like_training(data, n)
        place, indices = self._placed(data, n), np.arange(len(data.series))
        origins = place.steps(indices, np.array([len(target) for target in targets]))
        with on_one_thread():
            outputs = self._fitted.forecast(place.panel, place.lines(indices), origins, n)
        rng = np.random.default_rng(self._seed if random_state is None else random_state)
        forecasts = [
            self._as_series(values, target, num_samples, predict_likelihood_parameters, rng)
            for values, target in zip(place.by_series(outputs), targets, strict=True)
        ]
        return forecasts[0] if isinstance(series, TimeSeries) else forecasts

    def save(self, path: Any = None, clean: bool = False, **pkl_kwargs: Any) -> None:
        """Save as Darts does, whole or not at all."""
        if not isinstance(path, str | os.PathLike):  # A new file's name, or an open file.
            return super().save(path, clean, **pkl_kwargs)
        with staged(path) as file:
            super().save(file, clean, **pkl_kwargs)

    def _check(self, augmenter: Augmenter) -> None:
        AnalogAugmentation.of(augmenter)

    def _data(self, targets: list[TimeSeries], past: Any, future: Any, weights: Any) -> Data:
        if not self.uses_static_covariates:
            targets = [target.with_static_covariates(None) for target in targets]
        data = Data.of(
            targets, past_covariates=past, future_covariates=future, sample_weight=weights
        )
        data.check_covariates(horizon=0)
        if data.past_covariates is None:
            return data
        known = data.head([len(target) for target in data.series])
        return replace(data, past_covariates=known.past_covariates)

    def _weights_of(self, targets: list[TimeSeries]) -> list[TimeSeries] | None:
        """A value that had no weight in training is not read as an analog either."""
        if not len(self._unweighted):
            return None
        kept = (~np.isin(_cells(target), self._unweighted) for target in targets)
        return [TimeSeries(s.time_index, 1.0 * k) for s, k in zip(targets, kept, strict=True)]

    def _check_like_training(self, data: Data, n: int) -> None:
        for (kind, width), trained in zip(
            _widths(data).items(), self._widths.values(), strict=True
        ):
            if width != trained:
                raise ValueError(f"The model was fitted with {trained} {kind}, and not {width}.")
        for index, given in enumerate(data.future_covariates or ()):
            target = data.series[index]
            ahead = given.values(copy=False)[given.time_index > target.end_time()][:n]
            if len(ahead) < n or np.isnan(ahead).any():
                raise ValueError(
                    f"The future_covariates of {data.names[index]} must have values for the {n} "
                    f"steps after {target.end_time()}."
                )

    def _placed(self, data: Data, ahead: int) -> Placed:
        def calendar_of(times: pd.Index) -> Calendar:
            holidays = holidays_around(self.holidays, times) if self.holidays else None
            freq = data.series[0].freq
            edges = edges_of(times, freq) if isinstance(times, pd.DatetimeIndex) else None
            return Calendar(len(times) - 1, edges, self._season, holidays)

        return placed(data, [len(target) for target in data.series], ahead, calendar_of)

    def _as_series(
        self,
        outputs: NDArray,
        target: TimeSeries,
        samples: int,
        as_quantiles: bool,
        rng: np.random.Generator,
    ) -> TimeSeries:
        bounds = np.array([bounds_of(line) for line in target.values(copy=False).T]).T[..., None]
        if as_quantiles:
            values = at_levels(outputs[..., :MEAN], LEVELS, self._likelihood.quantiles).clip(
                *bounds
            )
            names = self._likelihood.component_names(target)
            flat = values.reshape(len(values), -1).astype(target.dtype)
            return self._build_forecast_series(flat, target, names, False, False)
        values = outputs[..., MEDIAN, None]
        if samples > 1:
            values = at_scores(outputs, rng.normal(size=(*outputs.shape[:2], samples))).clip(
                *bounds
            )
        return self._build_forecast_series(values.astype(target.dtype), target)

    # What Darts asks of a model.

    supports_multivariate = True
    supports_past_covariates = True
    supports_future_covariates = True
    supports_static_covariates = True
    supports_probabilistic_prediction = True
    supports_optimized_historical_forecasts = False
    min_train_samples = 1

    @property
    def likelihood(self) -> Quantiles:
        return self._likelihood

    @property
    def output_chunk_length(self) -> int:
        return self._horizon

    @property
    def _target_window_lengths(self) -> tuple[int, int]:
        return FEWEST_STEPS, self._horizon

    @property
    def extreme_lags(self) -> tuple[int | None, ...]:
        past = (-FEWEST_STEPS, -1) if self.uses_past_covariates else (None, None)
        future = (-FEWEST_STEPS, self._horizon - 1) if self.uses_future_covariates else (None, None)
        return -FEWEST_STEPS, self._horizon - 1, *past, *future, 0

    @property
    def _model_encoder_settings(self) -> tuple[Any, ...]:
        return FEWEST_STEPS, self._horizon, True, True, None, None


def _widths(data: Data) -> dict[str, int]:
    statics = data.series[0].static_covariates
    return {
        "past covariates": data.past_covariates[0].width if data.past_covariates else 0,
        "future covariates": data.future_covariates[0].width if data.future_covariates else 0,
        "static covariates": 0 if statics is None else statics.shape[1],
    }


def _cells(series: TimeSeries) -> NDArray:
    """Each value together with its time, as one complex number."""
    times = series.time_index.to_numpy()
    moments = times.astype("datetime64[s]") if series.has_datetime_index else times
    return moments.astype(float)[:, None] + 1j * series.values(copy=False)


def _unweighted_cells(data: Data) -> NDArray:
    pairs = zip(data.series, data.weighted_series(), strict=True)
    cells = [
        _cells(series)[np.isnan(masked.values(copy=False))]
        for series, masked in pairs
        if masked is not series
    ]
    return np.concatenate([np.empty(0, complex), *cells])


def _whole_seed(random_state: Any) -> int:
    if isinstance(random_state, Integral):
        return int(random_state) % SEED_LIMIT
    return int(np.random.default_rng(random_state).integers(SEED_LIMIT))


add_safe_globals([AnalogModel, Quantiles])
