"""One model on one split of the data, in steps: prepare, train, forecast and score."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import DTypeLike

from darts_cz.darts_adapter.data.likelihoods import is_bounded
from darts_cz.darts_adapter.quiet import quiet
from darts_cz.evaluation.arguments import check_counts
from darts_cz.evaluation.data import Data, Many, Split
from darts_cz.evaluation.forecasts import Forecasts
from darts_cz.evaluation.holdout import Holdout, Measure
from darts_cz.evaluation.naive import infer_season
from darts_cz.evaluation.partition import Needs, Partition
from darts_cz.evaluation.runner import Group
from darts_cz.evaluation.scaling import Scaling, with_scaled_statics
from darts_cz.evaluation.scoring import Metric, Scorer
from darts_cz.fitting.jobs import Fitted, Recipe, TrainingJob
from darts_cz.fitting.other_models import forecaster_of, spec_of
from darts_cz.fitting.predicting import by_series, own_quantiles
from darts_cz.fitting.stack.stackable import Workload
from darts_cz.fitting.stack.trainer import train_group

Trainer = Callable[[TrainingJob, Sequence[Recipe]], Iterable[Fitted | Exception]]


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Backtest(Holdout):
    """Trains copies of a model before a split, and forecasts from every later origin with no refit.

    Make one with `Backtest.of`. It holds the series that are long enough to train on.
    """

    job: TrainingJob
    scaled: Data
    scaling: Scaling
    num_samples: int
    trainer: Trainer | None = None

    @classmethod
    def of(
        cls,
        model: Any,
        series: Many | Data,
        split: Split = 0.8,
        *,
        validation_split: Split | None = None,
        keep_best: bool = False,
        measure: Measure | None = None,
        trainer: Trainer | None = None,
        beside: Sequence[Any] = (),
        horizon: int | None = None,
        stride: int = 1,
        metric: Metric | None = None,
        season: int | None = None,
        scaler: Any = True,
        dtype: DTypeLike = np.float32,
        num_samples: int = 200,
        fit_kwargs: dict[str, Any] | None = None,
        **inputs: Any,
    ) -> Self:
        """Split and scale the data. The parameters that are not listed are as for `compare`.

        Parameters
        ----------
        validation_split
            Where, in the training part, the validation set starts. By default it is the last
            fifth, if `keep_best`, early stopping or a scheduler needs one.
        keep_best
            End each fit on the weights with the lowest validation loss.
        measure
            What `run` keeps of each fit, in place of its score: a function of this backtest and
            the `Fitted`, which returns an object whose attributes are arrays or numbers.
        trainer
            A function from the job and some `(augmenter, seed)` members to a `Fitted` for each,
            or the error that ended it. By default, whatever can be stacked is.
        beside
            All the models of one comparison. It takes the series, origins and metric that suit
            them all.
        inputs
            `past_covariates`, `future_covariates`, `sample_weight` and `names`.
        """
        data = series if isinstance(series, Data) else Data.of(series, **inputs)
        with quiet():
            spec = spec_of(model)
            models = list(beside) or [model]
            if validation_split is None and (keep_best or spec.needs_validation):
                validation_split = Partition.LAST_FIFTH
            validates = validation_split is Partition.LAST_FIFTH
            validates |= any(spec_of(other).needs_validation for other in beside)
            needs = Needs.of(models, horizon, validates)
            check_counts(horizon=needs.horizon, stride=stride, num_samples=num_samples)
            _check_inputs(models, data, fit_kwargs or {})
            _check_past_covariates(model, data, needs.horizon)
            parts = Partition.of(needs, data, split, validation_split, stride, Needs.of([model], 1))
            real = parts.data
            data = _as_taken_by(model, real)
            if scaler:
                data = with_scaled_statics(data, _categorical(model, "static"))
            scaling = Scaling.fit(
                data.head(parts.cuts),
                # A local model scales for itself, and may need the true zero.
                False if spec.is_local and scaler is True else scaler,
                is_bounded(model.likelihood),
                np.float64 if spec.is_local else dtype,
                _categorical(model, "past") + _categorical(model, "future"),
            )
            scaled = scaling.apply(data)
            if season is None:
                season = infer_season(real.head(parts.cuts).series, needs.horizon)
        check_counts(season=season)
        scorer = Scorer.of(metric, models, season)
        is_sampled = model.likelihood or (
            scorer.quantiles and model.supports_probabilistic_prediction
        )
        return cls(
            job=TrainingJob(spec, (fit_kwargs or {}) | parts.fit_arguments(scaled), keep_best),
            real=real,
            scaled=scaled,
            cuts=parts.cuts,
            origins=parts.origins,
            skipped=parts.skipped,
            scaling=scaling,
            scorer=scorer,
            horizon=needs.horizon,
            stride=stride,
            shift=needs.shift,
            num_samples=num_samples if is_sampled else 1,
            measure=measure,
            trainer=trainer,
        )

    @property
    def model_name(self) -> str:
        return self.job.spec.model_class.__name__

    def notes(self) -> list[str]:
        if self.job.spec.is_local:
            return [f"{self.model_name} is fitted anew at each origin, on each series alone."]
        notes = [self.scaling.description]
        if "val_series" in self.job.arguments:
            notes.append("The end of the training part is held out as the validation set.")
        return notes

    def forecasts(self, fit: Fitted) -> Iterator[Forecasts]:
        """Yield a fit's forecasts, series by series, in runs of origins of a bounded size."""
        exact = own_quantiles(fit.model, self.horizon) if self.scorer.reads_quantiles else ()
        if not set(self.scorer.quantiles) <= set(exact):
            exact = ()
        runs = self._windows(fit.model).forecast(fit.model, self.num_samples, fit.seed, bool(exact))
        for index, origins, values in by_series(runs, self.origins):
            yield self.beside_actual(index, origins, self.scaling.restore(values, index), exact)

    @property
    def uses_gpu(self) -> bool:
        return self.job.spec.uses_gpu

    def groups(self, members: Sequence[Recipe]) -> list[Group]:
        workload = self._workload
        return [Group(group, workload.seconds(len(group))) for group in workload.groups(members)]

    def _train(self, members: Sequence[Recipe]) -> Iterable[Fitted | Exception]:
        if self.trainer:
            return self.trainer(self.job, members)
        return train_group(self.job, self._workload, members)

    @cached_property
    def _workload(self) -> Workload:
        workload = Workload.of(self.job)
        return replace(workload, most_members=0) if self.trainer else workload

    def _windows(self, model: Any) -> Any:
        if "windows" not in vars(self):
            tested = self.scaled.take(list(self.origins))
            origins = list(self.origins.values())
            vars(self)["windows"] = forecaster_of(
                model,
                tested.series,
                tested.covariates,
                origins,
                self.horizon,
                refit=self.job.spec.is_local,
            )
        return vars(self)["windows"]


def _takes(model: Any, argument: str) -> bool:
    return getattr(model, f"supports_{argument}")


def _as_taken_by(model: Any, data: Data) -> Data:
    unused: dict[str, Any] = {name: None for name in data.covariates if not _takes(model, name)}
    return replace(data, **unused)


def _categorical(model: Any, kind: str) -> list[str]:
    embedded = getattr(model, "categorical_embedding_sizes", ()) if kind == "static" else ()
    return [*embedded, *(getattr(model, f"categorical_{kind}_covariates", None) or ())]


def _check_past_covariates(model: Any, data: Data, horizon: int) -> None:
    """Beyond its output, a model reads their real later values, which no real forecast has."""
    if data.past_covariates and _takes(model, "past_covariates"):
        latest = model.extreme_lags[3]  # The latest lag of the past covariates.
        chunk = model.output_chunk_length
        if latest is not None and chunk and horizon - chunk + latest >= 0:
            raise ValueError(
                f"At horizon {horizon}, {type(model).__name__} would read past_covariates from the "
                f"test period: give it output_chunk_length={horizon}."
            )


def _check_inputs(models: list[Any], data: Data, fit_kwargs: dict[str, Any]) -> None:
    for argument in data.covariates:
        if not any(_takes(model, argument) for model in models):
            raise ValueError(f"{type(models[0]).__name__} takes no {argument}.")
    for name in fit_kwargs:
        if name.endswith(("series", "covariates", "sample_weight", "trainer")):
            raise ValueError(f"fit_kwargs cannot hold {name}: each fit gets its own from here.")
