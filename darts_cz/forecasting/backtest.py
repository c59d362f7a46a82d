"""Backtests exactly what a forecaster delivers, beside ETS and Theta."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import date
from functools import cached_property
from typing import Any

import pandas as pd

from darts_cz.augmenters import Augmenter
from darts_cz.darts_adapter.quiet import quiet
from darts_cz.evaluation.arguments import check_counts, read_candidates
from darts_cz.evaluation.data import Data, Split
from darts_cz.evaluation.forecasts import Forecasts
from darts_cz.evaluation.holdout import Holdout
from darts_cz.evaluation.partition import Needs, Partition
from darts_cz.evaluation.runner import Group
from darts_cz.evaluation.scoring import Score, Scorer
from darts_cz.fitting.jobs import Fitted, Member
from darts_cz.fitting.other_models import spec_of
from darts_cz.fitting.predicting import by_series
from darts_cz.fitting.spec import has_gpu
from darts_cz.forecasting import statistical
from darts_cz.forecasting.ensemble import chunks, floored, histories_of
from darts_cz.forecasting.preparation import Prepared
from darts_cz.forecasting.presets import LEVELS, Preset
from darts_cz.forecasting.training import train_ensembles
from darts_cz.tables import Table

TRAINED_SHARE, MOST_FORECASTS = 0.8, 2000
# How many models train as one job, and a rough guess at the time of each.
MODELS_AT_ONCE, SECONDS_EACH = 8, 0.6


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class ForecasterBacktest(Holdout):
    """From each origin, it forecasts as `predict` would from the data up to there."""

    preset: Preset

    @classmethod
    def of(
        cls, preset: Preset, data: Data, split: Split, stride: int | None, scorer: Scorer
    ) -> "ForecasterBacktest":
        horizon, tested = (
            preset.horizon,
            sum(map(len, data.series)) - sum(data.lengths_before(split)),
        )
        stride = min(horizon, 1 + tested // MOST_FORECASTS) if stride is None else stride
        check_counts(stride=stride)
        # A series with one value is forecast too, and so it is tested.
        needs = Needs(window=1, chunk=horizon, shift=0, horizon=horizon, least=1)
        parts = Partition.of(needs, data, split, None, stride, needs)
        return cls(
            real=parts.data,
            cuts=parts.cuts,
            origins=parts.origins,
            skipped=parts.skipped,
            scorer=scorer,
            horizon=horizon,
            stride=stride,
            preset=preset,
        )

    def checked(self, candidates: list[Augmenter]) -> list[Augmenter]:
        """Refuse, before any fit, an augmenter that the models cannot take."""
        with quiet():
            spec = spec_of(self.preset.build(self.preset.lengths[0], self.real, 1))
        return read_candidates(candidates, spec)

    @property
    def model_name(self) -> str:
        return "the ensemble" if self.preset.is_ensemble else self.preset.model

    def notes(self) -> list[str]:
        apart = [f"A test forecast starts every {self.stride} steps."] * (self.stride > 1)
        return [f"Model: {self.preset}.", "ETS and Theta are fitted anew at each origin.", *apart]

    def forecasts(self, fit: Fitted) -> Iterator[Forecasts]:
        return self._as_scored(fit.model.forecast(self._whole, self.origins))

    def baselines(self) -> dict[str, Score]:
        def runs(method: Any) -> Iterator[Any]:
            for chunk in chunks(self.origins, self.horizon * self.real.series[0].width):
                histories = histories_of(self._whole.clean, chunk)
                values = statistical.smoothed(method, histories, self.preset.season, self.horizon)
                yield from by_series(iter([floored(values, histories)]), chunk)

        methods = statistical.BASELINES.items()
        return {name: self.score_runs(self._as_scored(runs(method))) for name, method in methods}

    @property
    def uses_gpu(self) -> bool:
        return has_gpu()

    def groups(self, members: Sequence[Member]) -> list[Group]:
        count = max(2, -(-len(members) * self.preset.copies // MODELS_AT_ONCE))
        each = SECONDS_EACH * self.preset.copies * len(self.preset.lengths)
        parts = (list(members[first::count]) for first in range(count))
        return [
            Group(part, each * len(part) * (1 + 5 * self.preset.is_panel)) for part in parts if part
        ]

    def _train(self, members: Sequence[Member]) -> list[Fitted | Exception]:
        return train_ensembles(self._trained, members)

    def _as_scored(self, runs: Iterator[Any]) -> Iterator[Forecasts]:
        wanted = tuple(sorted({0.5, *self.scorer.quantiles}))
        for index, origins, values in runs:
            yield self.beside_actual(index, origins, delivered(values, wanted), wanted)

    @cached_property
    def _trained(self) -> Prepared:
        return Prepared.of(self.preset, self.real.head(self.cuts), self.cuts, None)

    @cached_property
    def _whole(self) -> Prepared:
        return Prepared.of(self.preset, self.real, self.cuts, self._trained)


def delivered(values: Any, levels: Sequence[float]) -> Any:
    """Other quantiles from those at `LEVELS`. A tail that stops at zero is not drawn beyond it."""
    made = statistical.at_levels(values, LEVELS, levels)
    return made.clip(min=0, where=values[..., :1] >= 0, out=made)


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
