"""A forecaster's settings, and what follows from them for one table."""

from dataclasses import dataclass, replace
from typing import Any

from darts import metrics

from darts_cz.darts_adapter.data.histories import calendar_periods
from darts_cz.evaluation.data import Data, Split
from darts_cz.evaluation.naive import season_of
from darts_cz.evaluation.scoring import Metric, Scorer, checked_metric
from darts_cz.forecasting import inputs
from darts_cz.forecasting.backtest import ForecasterBacktest
from darts_cz.forecasting.exclusions import Exclusion, with_exclusions
from darts_cz.forecasting.members.base import Member
from darts_cz.forecasting.members.networks.plan import Plan
from darts_cz.forecasting.presets import Choices, Model, members_for
from darts_cz.forecasting.task import Task
from darts_cz.tables import Table

USUAL_BAND = 0.1


@dataclass(frozen=True)
class Pipeline:
    """See `Forecaster` for each setting."""

    horizon: int
    quantiles: list[float]
    model: Model
    input_length: int | None
    epochs: int | None
    holidays: str | None
    pretrained: bool
    exclude: list[Exclusion]
    bounds: tuple[float, float]

    @property
    def band(self) -> tuple[float, float]:
        """The widest even band that the quantiles suggest."""
        tails = (min(level, round(1 - level, 6)) for level in self.quantiles if level != 0.5)
        lowest = min(tails, default=USUAL_BAND)
        return lowest, round(1 - lowest, 6)

    def data_of(self, table: Table) -> Data:
        return with_exclusions(inputs.data_of(table), table, self.exclude)

    def task(self, table: Table, train: Data) -> Task:
        return Task(
            horizon=self.horizon,
            season=season_of(train.series, self.horizon),
            year=_steps_in_a_year(train),
            # A month that is dated on its 15th is still that calendar month.
            clock=replace(table.calendar, day_of_month=None),
            weeks_start_on_date=bool(table.layout.aggregate),
            country=self.holidays,
            bounds=self.bounds,
        )

    def members(self, table: Table, train: Data, task: Task) -> list[Member]:
        task.holidays(train.series[0].time_index)  # It refuses a table with no dates.
        choices = Choices(self.model, self.input_length, self.epochs, self.pretrained, table.layout)
        return members_for(train, task, choices)

    def window_length(self, table: Table, data: Data) -> int:
        """The input that one network would read of these series, for a preview of its windows."""
        choices = Choices("tide", self.input_length, None, False, table.layout)
        return Plan.of(data, self.task(table, data), False, choices).lengths[0]

    def backtest(
        self, table: Table, data: Data, split: Split, stride: int | None, metric: Metric | None
    ) -> ForecasterBacktest:
        train = data.before(split)
        task = self.task(table, train)
        mirrored = {*self.quantiles, *(round(1 - level, 6) for level in self.quantiles)}
        usual: Any = metrics.mql if mirrored - {0.5} else metrics.rmse
        levels = tuple(sorted({0.5, *mirrored, *self.band}))
        scorer = Scorer(checked_metric(metric or usual), levels, task.season)
        members = self.members(table, train, task)
        name = self.model if isinstance(self.model, str) else str(members[0])
        name = "the ensemble" if self.model is None else name
        return ForecasterBacktest.of(name, task, members, table, data, split, stride, scorer)


def _steps_in_a_year(data: Data) -> int:
    """For days or shorter steps it is 52 weeks, so that weekdays match."""
    *shorter, year = calendar_periods(max(data.series, key=len)) or (0,)
    return round(52 * shorter[-1] if shorter else year)
