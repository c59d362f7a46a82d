"""One model on one split of the data, in steps: prepare, train, forecast and score."""

import os
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice
from typing import Any, Self

import numpy as np
from darts.dataprocessing.transformers import Scaler
from numpy.typing import DTypeLike, NDArray

from darts_cz.augmenters import parse
from darts_cz.darts_adapter.fitting import Fitted, Member, TrainingJob, train_in_turn
from darts_cz.darts_adapter.likelihoods import is_bounded
from darts_cz.darts_adapter.predicting import RUN_CELLS, ForecastWindows, own_quantiles
from darts_cz.darts_adapter.quiet import quiet
from darts_cz.darts_adapter.spec import ModelSpec
from darts_cz.darts_adapter.stack_trainer import train_stacked
from darts_cz.darts_adapter.stackable import Workload, stacks_with
from darts_cz.evaluation.arguments import Candidates, as_list, check_counts, seed_list
from darts_cz.evaluation.data import Data, Many, Split
from darts_cz.evaluation.forecasts import Forecasts
from darts_cz.evaluation.naive import SeasonalNaive
from darts_cz.evaluation.partition import Partition
from darts_cz.evaluation.runner import Fit, Group, Runner
from darts_cz.evaluation.scaling import Scaling, with_scaled_statics
from darts_cz.evaluation.scoring import Score, Scorer

Trainer = Callable[[TrainingJob, Sequence[Member]], Iterable[Fitted | Exception]]
Measure = Callable[["Backtest", Fitted], Any]


@dataclass(frozen=True, eq=False, repr=False)
class Backtest:
    """Trains copies of a model before a split, and forecasts from every later origin with no refit.

    Make one with `Backtest.of`. It holds the series that are long enough to train on.

    Attributes
    ----------
    skipped
        Why each series that is not scored was left out, by name.
    """

    job: TrainingJob
    real: Data
    scaled: Data
    cuts: list[int]
    origins: dict[int, range]
    skipped: dict[str, str]
    scaling: Scaling
    scorer: Scorer
    horizon: int
    stride: int
    shift: int
    num_samples: int
    measure: Measure | None = None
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
        horizon: int | None = None,
        stride: int = 1,
        metric: Callable[..., Any] | None = None,
        scaler: Scaler | bool | None = True,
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
        inputs
            `past_covariates`, `future_covariates`, `sample_weight` and `names`.
        """
        data = series if isinstance(series, Data) else Data.of(series, **inputs)
        horizon = getattr(model, "output_chunk_length", 1) if horizon is None else horizon
        with quiet():
            spec = ModelSpec.of(model)
            check_counts(horizon=horizon, stride=stride, num_samples=num_samples)
            _check_inputs(model, data, fit_kwargs or {})
            if validation_split is None and (keep_best or spec.needs_validation):
                validation_split = Partition.LAST_FIFTH
            parts = Partition.of(model, data, split, validation_split, horizon, stride)
            data = parts.data
            if scaler:
                data = with_scaled_statics(data, getattr(model, "categorical_embedding_sizes", ()))
            scaling = Scaling.fit(
                data.head(parts.cuts), scaler, is_bounded(model.likelihood), dtype
            )
            scaled = scaling.apply(data)
        return cls(
            job=TrainingJob(spec, (fit_kwargs or {}) | parts.fit_arguments(scaled), keep_best),
            real=data,
            scaled=scaled,
            cuts=parts.cuts,
            origins=parts.origins,
            skipped=parts.skipped,
            scaling=scaling,
            scorer=Scorer.of(metric, model.likelihood),
            horizon=horizon,
            stride=stride,
            shift=model.output_chunk_shift,
            num_samples=1 if model.likelihood is None else num_samples,
            measure=measure,
            trainer=trainer,
        )

    @property
    def names(self) -> list[str]:
        """The names of the series that it holds."""
        return self.real.names

    def train(self, augment: Candidates = None, seeds: int | Iterable[int] = 1) -> list[Fitted]:
        """Fit each augmenter on each seed, in this process. The first one's fits come first."""
        members = _members(augment, seeds)
        fits: dict[int, Any] = {}
        with quiet():
            for group in self.groups(members):
                fits.update(zip(map(id, group.members), self._train(group.members), strict=True))
        for fit in fits.values():
            if isinstance(fit, Exception):
                raise fit
        return [fits[id(member)] for member in members]

    def forecasts(self, fit: Fitted) -> Iterator[Forecasts]:
        """Yield a fit's forecasts, series by series, in runs of origins of a bounded size."""
        exact = own_quantiles(fit.model, self.horizon) if self.scorer.reads_quantiles else ()
        runs = self._windows(fit.model).forecast(fit.model, self.num_samples, fit.seed, bool(exact))
        values: Any = np.empty(0)
        for index, origins in self.origins.items():
            while origins:
                if not len(values):
                    with quiet():
                        values = next(runs)
                count = min(len(origins), len(values))
                if not np.isfinite(values[:count]).all():
                    raise FloatingPointError(
                        "the forecasts are not finite: training diverged, or a covariate holds NaN"
                    )
                restored = self.scaling.restore(values[:count], index)
                yield self.beside_actual(index, origins[:count], restored, exact)
                origins, values = origins[count:], values[count:]

    def score(self, fit: Fitted) -> Score:
        """Measure the error of each of a fit's forecasts."""
        started = time.perf_counter()
        score = self.scorer.score(self.forecasts(fit), self._truth)
        return replace(score, seconds=fit.seconds + time.perf_counter() - started)

    def run(
        self,
        augment: Candidates = None,
        seeds: int | Iterable[int] = 1,
        *,
        n_jobs: int | None = None,
        cache: str | os.PathLike[str] | None = None,
        verbose: bool = True,
    ) -> dict[str, dict[int, Any]]:
        """Train and measure on workers. Return each result or `Failure`, by augmenter and seed."""
        members = _members(augment, seeds)
        with Runner(len(members), n_jobs, cache, verbose) as runner:
            outcomes = runner.run([Fit(self, *member) for member in members])
        results: dict[str, dict[int, Any]] = {}
        for (augmenter, seed), outcome in zip(members, outcomes, strict=True):
            results.setdefault(str(augmenter), {})[seed] = outcome
        return results

    def score_naive(self, season: int) -> Score:
        """Score the seasonal-naive forecast from the same origins."""

        def forecasts() -> Iterator[Forecasts]:
            for index, origins in self.origins.items():
                values, spread = self.real.series[index].values(copy=False), self.num_samples > 1
                naive = SeasonalNaive(values, origins[0], self.horizon, season, self.shift, spread)
                length = max(1, RUN_CELLS // naive.cells)
                for first in range(0, len(origins), length):
                    run = origins[first : first + length]
                    yield self.beside_actual(index, run, naive.forecast(np.array(run)))

        with quiet():
            return self.scorer.score(forecasts(), self._truth)

    def beside_actual(
        self, index: int, origins: range, values: NDArray, quantiles: tuple[float, ...] = ()
    ) -> Forecasts:
        starts = np.array(origins) + self.shift
        actual = self._truth[index].values(copy=False)[starts[:, None] + np.arange(self.horizon)]
        return Forecasts(index, starts, values, actual, quantiles)

    # The runner's `Task`.

    @property
    def uses_gpu(self) -> bool:
        return self.job.spec.uses_gpu

    def groups(self, members: Sequence[Member]) -> list[Group]:
        """Stack by seed, since members of one seed share their order of rows and their dropout."""
        workload = self._workload
        stacked = sorted(filter(self._stacks, members), key=lambda member: member.seed)
        waiting, sizes = iter(stacked), workload.sizes(len(stacked)) if stacked else []
        groups = [list(islice(waiting, size)) for size in sizes]
        groups += [[member] for member in members if not self._stacks(member)]
        return [Group(group, workload.seconds(len(group))) for group in groups]

    def results(self, members: Sequence[Member]) -> Iterator[Any]:
        for fit in self._train(members):
            try:
                measure = self.measure or Backtest.score
                yield fit if isinstance(fit, Exception) else measure(self, fit)
            except Exception as error:
                yield error

    def __getstate__(self) -> dict[str, Any]:
        """What is worked out on demand belongs neither in a cache's key nor on the wire."""
        return {name: vars(self)[name] for name in self.__dataclass_fields__}

    def _train(self, members: Sequence[Member]) -> Iterable[Fitted | Exception]:
        trainer = self.trainer or (train_stacked if self._stacks(members[0]) else train_in_turn)
        return trainer(self.job, members)

    def _stacks(self, member: Member) -> bool:
        can_stack = self.trainer is None and self._workload.most_members > 0
        return can_stack and stacks_with(member.augmenter)

    @cached_property
    def _workload(self) -> Workload:
        return Workload.of(self.job)

    @cached_property
    def _truth(self) -> list[Any]:
        return self.real.weighted_series()

    def _windows(self, model: Any) -> ForecastWindows:
        if "windows" not in vars(self):
            tested, origins = self.scaled.take(list(self.origins)), list(self.origins.values())
            vars(self)["windows"] = ForecastWindows(
                model, tested.series, tested.covariates, origins, self.horizon
            )
        return vars(self)["windows"]


def _members(augment: Candidates, seeds: int | Iterable[int]) -> list[Member]:
    numbers = seed_list(seeds)
    return [Member(one, seed) for one in map(parse, as_list(augment)) for seed in numbers]


def _check_inputs(model: Any, data: Data, fit_kwargs: dict[str, Any]) -> None:
    for argument in data.covariates:
        if not getattr(model, f"supports_{argument}"):
            raise ValueError(f"{type(model).__name__} takes no {argument}.")
    for name in fit_kwargs:
        if name.endswith(("series", "covariates", "sample_weight", "trainer")):
            raise ValueError(f"fit_kwargs cannot hold {name}: each fit gets its own from here.")
