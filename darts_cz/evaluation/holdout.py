"""The part of the data that is held out, and running and scoring fits against it."""

import os
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from darts_cz.augmenters import parse
from darts_cz.darts_adapter.quiet import quiet
from darts_cz.evaluation.arguments import Candidates, as_list, seed_list
from darts_cz.evaluation.data import Data
from darts_cz.evaluation.forecasts import Forecasts
from darts_cz.evaluation.naive import SeasonalNaive
from darts_cz.evaluation.runner import Fit, Group, Runner
from darts_cz.evaluation.scoring import Score, Scorer
from darts_cz.fitting.jobs import Fitted, Recipe
from darts_cz.fitting.predicting import RUN_CELLS

Measure = Callable[[Any, Fitted], Any]


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Holdout:
    """A subclass says what is trained before the split, and how it forecasts.

    Attributes
    ----------
    cuts
        Each series' number of steps before the split.
    origins
        For each series that is tested, by its index, how many steps each forecast has seen.
    skipped
        Why each series that is not scored was left out, by name.
    """

    real: Data
    cuts: list[int]
    origins: dict[int, range]
    skipped: dict[str, str]
    scorer: Scorer
    horizon: int
    stride: int
    shift: int = 0
    measure: Measure | None = None

    @property
    def names(self) -> list[str]:
        """The names of the series that it holds."""
        return self.real.names

    @property
    def model_name(self) -> str:
        raise NotImplementedError

    def notes(self) -> list[str]:
        """What a reader of its scores should know about the training."""
        raise NotImplementedError

    def train(self, augment: Candidates = None, seeds: int | Iterable[int] = 1) -> list[Fitted]:
        """Fit each augmenter on each seed, in this process. The first one's fits come first."""
        members = members_of(augment, seeds)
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
        raise NotImplementedError

    def score(self, fit: Fitted) -> Score:
        """Measure the error of each of a fit's forecasts."""
        started = time.perf_counter()
        score = self.score_runs(self.forecasts(fit))
        return replace(score, seconds=fit.seconds + time.perf_counter() - started)

    def run(
        self,
        augment: Candidates = None,
        seeds: int | Iterable[int] = 1,
        *,
        n_jobs: int | None = None,
        cache: str | os.PathLike[str] | None = None,
        verbose: bool | None = None,
    ) -> dict[str, dict[int, Any]]:
        """Train and measure on workers. Return each result or `Failure`, by augmenter and seed."""
        members = members_of(augment, seeds)
        with Runner(n_jobs, cache, verbose) as runner:
            outcomes = runner.run([Fit(self, *member) for member in members])
        results: dict[str, dict[int, Any]] = {}
        for (augmenter, seed), outcome in zip(members, outcomes, strict=True):
            results.setdefault(str(augmenter), {})[seed] = outcome
        return results

    def score_runs(self, runs: Iterable[Forecasts]) -> Score:
        return self.scorer.score(runs, self._truth)

    def score_naive(self) -> Score:
        """Score the seasonal-naive forecast from the same origins."""
        season = self.scorer.season
        spread = bool(self.scorer.quantiles)

        def forecasts() -> Iterator[Forecasts]:
            for index, origins in self.origins.items():
                values = self.real.series[index].values(copy=False)
                naive = SeasonalNaive(values, origins[0], self.horizon, season, self.shift, spread)
                length = max(1, RUN_CELLS // naive.cells)
                for first in range(0, len(origins), length):
                    run = origins[first : first + length]
                    yield self.beside_actual(index, run, naive.forecast(np.array(run)))

        with quiet():
            return self.score_runs(forecasts())

    def beside_actual(
        self,
        index: int,
        origins: range,
        values: NDArray,
        quantiles: tuple[float, ...] = (),
        means: NDArray | None = None,
    ) -> Forecasts:
        if not np.isfinite(values).all():
            raise FloatingPointError(
                "the forecasts are not finite: training diverged, or a covariate holds NaN"
            )
        starts = np.array(origins) + self.shift
        actual = self._truth[index].values(copy=False)[starts[:, None] + np.arange(self.horizon)]
        return Forecasts(index, starts, values, actual, quantiles, means)

    def forecast_keys(self, series: NDArray, origins: pd.Index, dates: pd.Index) -> dict[str, Any]:
        """The first columns of a table of forecasts, from each row's series and times."""
        return {"id": np.array(self.names)[series], "origin": origins, "date": dates}

    # The runner's `Task`.

    @property
    def uses_gpu(self) -> bool:
        raise NotImplementedError

    def groups(self, members: Sequence[Recipe]) -> list[Group]:
        raise NotImplementedError

    def results(self, members: Sequence[Recipe]) -> Iterator[Any]:
        for fit in self._train(members):
            try:
                measure = self.measure or Holdout.score
                yield fit if isinstance(fit, Exception) else measure(self, fit)
            except Exception as error:
                yield error

    def __getstate__(self) -> dict[str, Any]:
        """What is worked out on demand belongs neither in a cache's key nor on the wire."""
        return {name: vars(self)[name] for name in self.__dataclass_fields__}

    def _train(self, members: Sequence[Recipe]) -> Iterable[Fitted | Exception]:
        raise NotImplementedError

    @cached_property
    def _truth(self) -> list[Any]:
        return self.real.weighted_series()


def members_of(augment: Candidates, seeds: int | Iterable[int]) -> list[Recipe]:
    numbers = seed_list(seeds)
    augmenters = map(parse, as_list(augment))
    return [Recipe(augmenter, seed) for augmenter in augmenters for seed in numbers]
