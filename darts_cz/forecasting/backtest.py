"""Backtests exactly what a forecaster delivers, beside ETS and Theta."""

import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import date
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from darts_cz.augmenters import Augmenter
from darts_cz.darts_adapter.quiet import quiet
from darts_cz.evaluation.arguments import check_counts
from darts_cz.evaluation.data import Data, Split
from darts_cz.evaluation.forecasts import Forecasts
from darts_cz.evaluation.holdout import Holdout
from darts_cz.evaluation.partition import Needs, Partition
from darts_cz.evaluation.runner import Group
from darts_cz.evaluation.scoring import Score, Scorer
from darts_cz.fitting.jobs import Fitted, Recipe
from darts_cz.fitting.predicting import by_series
from darts_cz.fitting.spec import has_gpu
from darts_cz.forecasting.ensemble import train_ensembles
from darts_cz.forecasting.headers import Headers
from darts_cz.forecasting.limits import floors, limited, quantiles_of
from darts_cz.forecasting.members import statistical
from darts_cz.forecasting.members.base import Member
from darts_cz.forecasting.preparation import Prepared
from darts_cz.forecasting.task import Task
from darts_cz.levels import MEAN, OUTPUTS
from darts_cz.tables import Table

TRAINED_SHARE, MOST_FORECASTS = 0.8, 2000
RECIPES_AT_ONCE = 4  # Networks train faster together, up to a point.


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class ForecasterBacktest(Holdout):
    """From each origin, it forecasts as `predict` would from the data up to there."""

    name: str
    task: Task
    members: list[Member]
    headers: Headers

    @classmethod
    def of(
        cls,
        name: str,
        task: Task,
        members: list[Member],
        table: Table,
        data: Data,
        split: Split,
        stride: int | None,
        scorer: Scorer,
    ) -> "ForecasterBacktest":
        horizon = task.horizon
        if stride is None:
            tested = sum(map(len, data.series)) - sum(data.lengths_before(split))
            stride = min(horizon, 1 + tested // MOST_FORECASTS)
        check_counts(stride=stride)
        # A series with one value is forecast too, and so it is tested.
        needs = Needs(window=1, chunk=horizon, shift=0, horizon=horizon, least=1)
        parts = Partition.of(needs, data, split, None, stride, needs)
        keys = dict(zip(data.names, table.frames, strict=True))
        return cls(
            real=parts.data,
            cuts=parts.cuts,
            origins=parts.origins,
            skipped=parts.skipped,
            scorer=scorer,
            horizon=horizon,
            stride=stride,
            name=name,
            task=task,
            members=members,
            headers=Headers.of(table).of_series([keys[name] for name in parts.data.names]),
        )

    @property
    def takes_augment(self) -> bool:
        return any(member.takes_augment for member in self.members)

    def checked(self, candidates: list[Augmenter]) -> list[Augmenter]:
        """Refuse, before any fit, an augmenter that a member cannot take."""
        with quiet():
            for member in self.members:
                for candidate in candidates:
                    member.check(candidate, self._trained)
        return candidates

    @property
    def model_name(self) -> str:
        return self.name

    def notes(self) -> list[str]:
        notes = [
            f"Model: {'; '.join(map(str, self.members))}.",
            "ETS and Theta are fitted anew at each origin.",
            "Absolute errors are those of the median. Squared errors and the bias are those of "
            "the expected value.",
        ]
        if self.stride > 1:
            notes.append(f"A test forecast starts every {self.stride} steps.")
        return notes

    def forecasts(self, fit: Fitted) -> Iterator[Forecasts]:
        return self._as_scored(fit.model.forecast(self._whole, self.origins))

    def forecast_keys(self, series: NDArray, origins: pd.Index, dates: pd.Index) -> dict[str, Any]:
        times = {"origin": origins, self.headers.time: dates}
        shown = {name: self.headers.shown(index) for name, index in times.items()}
        return self.headers.id_columns(series) | shown

    def baselines(self) -> dict[str, Score]:
        def runs(method: Any) -> Iterator[Any]:
            for chunk in self._whole.chunks(self.origins):
                histories = self._whole.histories(chunk)
                outputs = statistical.smoothed(method, histories, self.task)
                yield from by_series(iter([limited(outputs, floors(histories))]), chunk)

        methods = statistical.METHODS.items()
        return {name: self.score_runs(self._as_scored(runs(method))) for name, method in methods}

    def score_column(self, name: str, column: dict[str, pd.Series]) -> Score:
        """Score the forecasts that a user already makes, which `column` has for each series."""

        def runs() -> Iterator[tuple[int, range, NDArray]]:
            for index, origins in self.origins.items():
                times = self.real.series[index].time_index
                values = column.get(self.names[index], pd.Series(dtype=float)).reindex(times)
                steps = np.array(origins)[:, None] + np.arange(self.horizon)
                if len(blank := steps[np.isnan(values.to_numpy()[steps])]):
                    raise ValueError(
                        f"The column {name!r} has no forecast of {self.names[index]} for "
                        f"{self.headers.shown(times[blank[:1]]).astype(str)[0]}. Fill it in, or "
                        "choose a later split."
                    )
                points = values.to_numpy()[steps][..., None, None]
                yield index, origins, np.repeat(points, OUTPUTS + 2, axis=-1)

        return self.score_runs(self._as_scored(runs()))

    @property
    def uses_gpu(self) -> bool:
        return has_gpu()

    def groups(self, members: Sequence[Recipe]) -> list[Group]:
        count = max(2, -(-len(members) // RECIPES_AT_ONCE))
        seconds = sum(member.seconds for member in self.members)
        parts = (list(members[first::count]) for first in range(count))
        return [Group(part, seconds * len(part)) for part in parts if part]

    def _train(self, members: Sequence[Recipe]) -> list[Fitted | Exception]:
        started = time.perf_counter()
        ensembles = train_ensembles(self.members, self._trained, members)
        seconds = (time.perf_counter() - started) / len(members)
        return [
            ensemble if isinstance(ensemble, Exception) else Fitted(ensemble, recipe.seed, seconds)
            for ensemble, recipe in zip(ensembles, members, strict=True)
        ]

    def _as_scored(self, runs: Iterator[tuple[int, range, NDArray]]) -> Iterator[Forecasts]:
        levels = tuple(sorted({0.5, *self.scorer.quantiles}))
        for index, origins, outputs in runs:
            quantiles = quantiles_of(outputs, levels)
            yield self.beside_actual(index, origins, quantiles, levels, outputs[..., MEAN])

    @cached_property
    def _trained(self) -> Prepared:
        return Prepared.of(self.task, self.real.head(self.cuts))

    @cached_property
    def _whole(self) -> Prepared:
        return Prepared.of(self.task, self.real, self.cuts)


def split_for(data: Data, table: Table, horizon: int, given: Split | None) -> Split:
    """A date is on the table's own clock. By default the last fifth is tested, or one horizon."""
    if isinstance(given, str | date) and (zone := table.calendar.zone):
        stamp = pd.Timestamp(given)
        return (stamp if stamp.tz else stamp.tz_localize(zone)).tz_convert(None)
    if isinstance(given, str | date) and (day := table.calendar.day_of_month):
        stamp = pd.Timestamp(given)  # The index is at the start of each month.
        return stamp.replace(day=1) if stamp.day <= day else stamp
    if given is not None:
        return given
    trained = data.lengths_before(TRAINED_SHARE)
    tested = max(len(series) - n for series, n in zip(data.series, trained, strict=True))
    return TRAINED_SHARE if tested >= horizon else -horizon
