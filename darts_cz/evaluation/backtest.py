"""One model on one split of the data, ready to be fitted with any augmenter and seed."""

import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from numbers import Integral
from typing import Any, Self

import numpy as np
from darts import TimeSeries
from darts.dataprocessing.transformers import Scaler
from darts.models.forecasting.torch_forecasting_model import TorchForecastingModel
from numpy.typing import DTypeLike

from darts_cz.augmenters import Augmenter
from darts_cz.darts_adapter.likelihoods import is_bounded
from darts_cz.darts_adapter.spec import ModelSpec
from darts_cz.evaluation.data import Data, Split
from darts_cz.evaluation.naive import seasonal_naive
from darts_cz.evaluation.scaling import Scaling, with_scaled_statics
from darts_cz.evaluation.scoring import Forecasts, Score, Scorer

VALIDATION_SHARE = 0.2
# Bounds on the cells in one batch of predictions, and in the forecasts held at once.
BATCH_STEPS = 2**16
HELD_CELLS = 2**24


@dataclass(frozen=True)
class Backtest:
    """Holds the series that are long enough to train on; `scored` indexes those also tested.

    Attributes
    ----------
    real, scaled
        The whole series, in the data's units and as the model sees them.
    cuts
        Each series' number of steps before the split.
    skipped
        Why each series that is not scored was left out, by name.
    """

    spec: ModelSpec
    real: Data
    scaled: Data
    fit_arguments: dict[str, Any]
    cuts: list[int]
    scored: list[int]
    skipped: dict[str, str]
    scaling: Scaling
    scorer: Scorer
    horizon: int
    stride: int
    shift: int
    num_samples: int

    @classmethod
    def of(
        cls,
        model: TorchForecastingModel,
        data: Data,
        split: Split,
        *,
        horizon: int | None = None,
        stride: int = 1,
        metric: Callable[..., Any] | None = None,
        scaler: Scaler | bool | None = True,
        dtype: DTypeLike = np.float32,
        num_samples: int = 200,
        fit_kwargs: dict[str, Any] | None = None,
    ) -> Self:
        spec = ModelSpec.of(model)
        horizon = model.output_chunk_length if horizon is None else horizon
        check_counts(horizon=horizon, stride=stride, num_samples=num_samples)
        for argument in data.covariates:
            if not getattr(model, f"supports_{argument}"):
                raise ValueError(f"{type(model).__name__} takes no {argument}.")
        for name in fit_kwargs or {}:
            if name.endswith(("series", "covariates", "sample_weight", "trainer")):
                raise ValueError(f"fit_kwargs cannot hold {name}: each fit gets its own from here.")
        window, shift = model.min_train_series_length, model.output_chunk_shift
        held_out = model.output_chunk_length + shift if spec.needs_validation else 0
        cuts = data.lengths_before(split)
        skipped = dict(_too_short(data, cuts, window + held_out, horizon + shift))
        if len(skipped) == len(cuts):
            name, reason = next(iter(skipped.items()))
            raise ValueError(
                f"No series can be scored: {name} {reason}. Use more data, another split, or a "
                "shorter horizon or input."
            )
        usable = [index for index, cut in enumerate(cuts) if cut >= window + held_out]
        data, cuts = data.take(usable), [cuts[index] for index in usable]
        data = replace(data, series=[series.astype(np.float64) for series in data.series])
        data.check_covariates(horizon)
        if scaler:
            data = with_scaled_statics(data, getattr(model, "categorical_embedding_sizes", ()))
        scaling = Scaling.fit(data.head(cuts), scaler, is_bounded(model.likelihood), dtype)
        scaled = scaling.apply(data)
        return cls(
            spec=spec,
            real=data,
            scaled=scaled,
            fit_arguments=(fit_kwargs or {}) | _fit_arguments(scaled.head(cuts), window, held_out),
            cuts=cuts,
            scored=[index for index, name in enumerate(data.names) if name not in skipped],
            skipped=skipped,
            scaling=scaling,
            scorer=Scorer.of(metric, model.likelihood),
            horizon=horizon,
            stride=stride,
            shift=shift,
            num_samples=1 if model.likelihood is None else num_samples,
        )

    @property
    def uses_gpu(self) -> bool:
        return self.spec.uses_gpu

    @property
    def trains_on_a_test_period(self) -> bool:
        pairs = [(s.time_index, cut) for s, cut in zip(self.real.series, self.cuts, strict=True)]
        first_tested = min(pairs[index][0][self.cuts[index]] for index in self.scored)
        last_trained = max(times[cut - 1] for times, cut in pairs)
        return self.real.share_a_timeline and last_trained >= first_tested

    def run(self, augmenter: Augmenter, seed: int) -> Score:
        """Fit a new model, and score it with no refit."""
        started = time.perf_counter()
        score = self.scorer.score(self.forecasts(self.fit(augmenter, seed), seed))
        return replace(score, seconds=time.perf_counter() - started)

    def fit(self, augmenter: Augmenter, seed: int) -> TorchForecastingModel:
        arguments = dict(self.fit_arguments)
        # Darts pops keys from the dict that it is given.
        arguments["dataloader_kwargs"] = dict(arguments.get("dataloader_kwargs") or {})
        return self.spec.build(augmenter, seed).fit(**arguments)

    def run_naive(self, season: int, like: Score | None = None) -> Score:
        """Score the seasonal-naive forecast from a fit's origins, or else from every origin."""

        def forecasts(row: int, index: int) -> tuple[TimeSeries, Forecasts]:
            series = self.real.series[index]
            if like is None:
                last = len(series) - self.horizon
                steps = np.arange(self.cuts[index] + self.shift, last + 1, self.stride)
            else:
                steps = like.starts_of(row)
            spread = self.num_samples > 1
            return series, seasonal_naive(series, steps, self.horizon, season, self.shift, spread)

        return self.scorer.score(forecasts(*pair) for pair in enumerate(self.scored))

    def forecasts(self, model: Any, seed: int) -> Iterator[tuple[TimeSeries, Forecasts]]:
        """Yield each scored series, with a fitted model's forecasts from every origin."""
        steps = model.input_chunk_length + self.horizon
        for group in self._groups():
            scaled = self.scaled.take(group)
            forecasts = model.historical_forecasts(
                scaled.series,
                **scaled.covariates,
                start=self.cuts[group[0]] - len(scaled.series[0]),
                start_format="position",
                forecast_horizon=self.horizon,
                stride=self.stride,
                num_samples=self.num_samples,
                retrain=False,
                last_points_only=False,
                show_warnings=False,
                random_state=seed,
                predict_kwargs={"batch_size": max(model.batch_size, BATCH_STEPS // steps)},
            )
            for index, own in zip(group, forecasts, strict=True):
                truth = self.real.series[index]
                values = np.stack([forecast.all_values(copy=False) for forecast in own])
                if not np.isfinite(values).all():
                    raise FloatingPointError(
                        "the forecasts are not finite: training diverged, or a covariate holds NaN"
                    )
                first = truth.time_index.get_loc(own[0].start_time())
                starts = first + self.stride * np.arange(len(own))
                yield truth, Forecasts(starts, self.scaling.restore(values, index))

    def _groups(self) -> Iterator[Sequence[int]]:
        """Runs of series with test parts of one length, as Darts takes one `start` for all."""
        tested = [
            len(series) - cut for series, cut in zip(self.real.series, self.cuts, strict=True)
        ]
        cells = self.horizon * self.real.series[0].width * self.num_samples / self.stride
        group: list[int] = []
        for index in self.scored:
            full = len(group) * tested[index] * cells > HELD_CELLS
            if group and (full or tested[index] != tested[group[0]]):
                yield group
                group = []
            group.append(index)
        yield group


def check_counts(**counts: object) -> None:
    for name, count in counts.items():
        if not isinstance(count, Integral) or int(count) < 1:
            raise ValueError(f"{name} must be a whole number of 1 or more, got {count!r}.")


def _too_short(data: Data, cuts: list[int], train: int, test: int) -> Iterator[tuple[str, str]]:
    for name, series, cut in zip(data.names, data.series, cuts, strict=True):
        if cut < train:
            yield name, f"has {cut} steps before the split, and training needs {train}"
        elif len(series) - cut < test:
            yield (
                name,
                f"has {len(series) - cut} steps after the split, and a forecast needs {test}",
            )


def _fit_arguments(train: Data, window: int, held_out: int) -> dict[str, Any]:
    """With `held_out` steps or more, the end of the training part becomes the validation set."""
    arguments = {"series": train.series, "sample_weight": train.sample_weight, **train.covariates}
    if held_out:
        lengths = [len(series) for series in train.series]
        ends = [max(window, n - max(held_out, int(VALIDATION_SHARE * n))) for n in lengths]
        pairs = list(zip(train.series, ends, strict=True))
        arguments["series"] = [series[:end] for series, end in pairs]
        arguments["val_series"] = [series[end - window + held_out :] for series, end in pairs]
        arguments |= {f"val_{argument}": given for argument, given in train.covariates.items()}
    return arguments
