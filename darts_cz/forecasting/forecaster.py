"""One object from a table to a forecast, its totals and reasons, its backtest and its report."""

import os
from collections.abc import Callable, Iterable, Sequence
from dataclasses import fields, replace
from functools import partial
from typing import Any, Self

import pandas as pd
from darts.utils.likelihood_models.torch import QuantileRegression

from darts_cz.analog_model.holidays import holiday_calendar
from darts_cz.augmenters import Augmenter, parse
from darts_cz.darts_adapter.quiet import quiet
from darts_cz.evaluation.arguments import SEED_LIMIT, Candidates, check_counts, seed_list
from darts_cz.evaluation.comparison import Comparison
from darts_cz.evaluation.data import Split
from darts_cz.evaluation.runner import Runner, on_one_thread, progress_bar
from darts_cz.evaluation.scoring import Metric
from darts_cz.evaluation.tune import Study, search, worth_trying
from darts_cz.files import write_atomically
from darts_cz.fitting.jobs import Recipe
from darts_cz.forecasting import arguments, inputs, notes, partitions, report, storage
from darts_cz.forecasting.backtest import split_for
from darts_cz.forecasting.ensemble import Ensemble, train_ensembles
from darts_cz.forecasting.exclusions import check_names, read_exclusions
from darts_cz.forecasting.members.darts_model import DartsModel
from darts_cz.forecasting.other_frames import as_kind, kind_of
from darts_cz.forecasting.outlook import Outlook, to_forecast
from darts_cz.forecasting.pipeline import Pipeline
from darts_cz.forecasting.preparation import Prepared
from darts_cz.forecasting.presets import Model, checked_model
from darts_cz.forecasting.reasons import reasons_table
from darts_cz.forecasting.totals import By, totals
from darts_cz.forecasting.trials import Trial, column_names, distinct_augmenters
from darts_cz.reports.plots import NotebookFigure
from darts_cz.tables import Layout, Table

SETTINGS = (*(field.name for field in fields(Pipeline)), "augment", "random_state")


class Forecaster:
    """Forecasts a table with a blend of models that suit it, and bands that were tested.

    Parameters
    ----------
    horizon
        How many steps to forecast.
    quantiles
        Forecast these too, beside the expected value. They never change it.
    model
        One model in place of the blend: a name such as `"analog"`, `"nbeats"`, `"lightgbm"` or
        `"chronos2"`, or any Darts model.
    augment
        What the models train with.
    input_length, epochs
        By default they are chosen from the data. An input length adds networks to any blend.
    holidays
        A country's ISO code, such as `"US"`, or one with a region, such as `"DE-BY"`.
    pretrained
        Whether to add Chronos-2 to the blend. It downloads its weights once.
    exclude
        Periods to leave out, as `(from, to)` for all series or `(id, from, to)` for one.
    bounds
        The lowest and the highest value that a forecast may have. Either may be `None`.
    verbose
        Whether to show progress bars; by default, on a terminal or in a notebook.
    columns
        How to read the table: `time`, `target`, `id`, `past_covariates`, `future_covariates`,
        `static_covariates`, `ignore`, `freq`, `aggregate`, `fill`, `in_order`, `date_format`,
        `decimal`, `encoding`, `sheet` and `timezone`. What is left out is inferred.

    Attributes
    ----------
    notes
        What the last `fit` or forecast inferred and chose, which series it treated apart, and
        whether a refit is due.
    """

    def __init__(
        self,
        horizon: int,
        *,
        quantiles: Sequence[float] = (),
        model: Model = None,
        augment: Augmenter | str | None = "auto",
        input_length: int | None = None,
        epochs: int | None = None,
        holidays: str | None = None,
        pretrained: bool = False,
        exclude: Any = None,
        bounds: tuple[float | None, float | None] | None = None,
        random_state: int = 0,
        verbose: bool | None = None,
        **columns: Any,
    ) -> None:
        counts = {"input_length": input_length, "epochs": epochs}
        check_counts(horizon=horizon, **{name: n for name, n in counts.items() if n is not None})
        if holidays:
            holiday_calendar(holidays)
        self.horizon, self.quantiles = int(horizon), arguments.read_quantiles(quantiles)
        self.model, self.augment = checked_model(model), parse(augment)
        self.input_length, self.epochs = (n and int(n) for n in counts.values())
        self.holidays, self.pretrained = holidays, bool(pretrained)
        self.exclude, self.bounds = read_exclusions(exclude), arguments.read_bounds(bounds)
        [self.random_state], self.verbose = seed_list([random_state]), verbose
        self.layout = Layout.from_arguments(**columns)
        self.notes: list[str] = []
        self._fitted: tuple[Table, Ensemble] | None = None
        self._frame_kind: str | None = None
        self._partitions: Any = None
        self._own_outlook: Outlook | None = None
        self._report_backtest: Comparison | None = None

    def fit(self, data: Any) -> Self:
        """Train on a pandas, Polars or Arrow table, a file's path, or Darts series.

        Of a Dask DataFrame or a folder of Parquet, it trains on a sample of the series.
        """
        if partitions.is_partitioned(data):
            return self._fit_on_a_sample(partitions.as_partitions(data))
        table, pipeline = inputs.table_of(data, self.layout), self._pipeline
        series = pipeline.data_of(table)
        check_names(self.exclude, series)
        to_forecast(table, series, self.horizon)  # Now, and not after the training.
        task = pipeline.task(table, series)
        members = pipeline.members(table, series, task)
        recipes = [Recipe(self.augment, self.random_state)]
        with (
            quiet(),
            on_one_thread(),
            progress_bar(len(members), self.verbose, desc="Training", unit="model") as bar,
        ):
            prepared = Prepared.of(task, series)
            for member in members:
                member.check(self.augment, prepared)
            [ensemble] = train_ensembles(members, prepared, recipes, bar.update)
        if isinstance(ensemble, Exception):
            raise ensemble
        self._take(table, ensemble, kind_of(data))
        return self

    def predict(self, data: Any = None) -> Any:
        """One row for each series and step: the expected value, and then each quantile.

        Parameters
        ----------
        data
            The rows since the fit, or the whole table, to forecast from without refitting. They
            may restate earlier rows, start new series, or plan other future covariates.
        """
        return self._deliver(partial(Outlook.as_table, quantiles=self.quantiles), data)

    def totals(
        self,
        by: By = None,
        freq: str | None = None,
        *,
        quantiles: Sequence[float] | None = None,
        data: Any = None,
    ) -> Any:
        """Sums of the forecast, whose quantiles allow for errors that move together.

        Parameters
        ----------
        by
            Columns with one value for each series, such as `"region"`, or `"all"` for one total.
            By default each series has its own.
        freq
            Calendar periods to sum within, such as `"W"` or `"M"`. By default, the whole horizon.
        quantiles
            By default, the forecaster's own.
        data
            As for `predict`.
        """
        levels = self.quantiles if quantiles is None else arguments.read_quantiles(quantiles)
        if by is not None and self._partitions_for(data) is not None:
            raise ValueError("Totals across series need them in one table: compute it first.")
        return self._deliver(partial(totals, by=by, freq=freq, levels=levels), data)

    def explain(self, data: Any = None) -> Any:
        """Split each expected value into a `baseline` and a part for each covariate and holiday."""
        return self._deliver(reasons_table, data)

    def backtest(
        self,
        data: Any = None,
        *,
        augment: Candidates = None,
        models: Sequence[Model] = (),
        seeds: int | Iterable[int] | None = None,
        split: Split | None = None,
        stride: int | None = None,
        metric: Metric | None = None,
        n_jobs: int | None = None,
        cache: str | os.PathLike[str] | None = None,
    ) -> Comparison:
        """Train this same pipeline before a split, and score it beside the baselines.

        The parameters that are not listed are as for `compare`.

        Parameters
        ----------
        data
            By default, what `fit` was given. With it, no `fit` is needed.
        augment
            Compare these, beside no augmentation, in place of the forecaster's own choice.
        models
            Compare these on the same origins: `None` for the default blend, a model's name, any
            Darts model, or the name of a column that holds your own forecasts.
        seeds
            By default its own and the next, since a verdict needs two.
        split
            By default the last fifth is tested, or the last horizon if that is more.
        stride
            By default it grows, up to the horizon, to keep the test to about 2,000 forecasts.
        """
        models = list(models) if isinstance(models, list | tuple) else [models]
        table = self._table_to_test(data, column_names(models))
        if seeds is None:
            seeds = [self.random_state, (self.random_state + 1) % SEED_LIMIT]
        trial = Trial(self._pipeline, table, split, stride, metric)
        return trial.run(models, self.augment, augment, seeds, Runner(n_jobs, cache, self.verbose))

    def tune(
        self,
        data: Any = None,
        n_trials: int = 40,
        *,
        augment: Candidates = None,
        seeds: int | Iterable[int] = 3,
        split: Split | None = None,
        stride: int | None = None,
        metric: Metric | None = None,
        n_jobs: int | None = None,
        cache: str | os.PathLike[str] | None = None,
    ) -> Study:
        """Search for this pipeline's best augmenter, as `tune` does, before `backtest`'s split."""
        table = self._table_to_test(data)
        whole = self._pipeline.data_of(table)
        earlier = whole.before(split_for(whole, table, self.horizon, split))
        validation = split_for(earlier, table, self.horizon, None)
        backtest = self._pipeline.backtest(table, earlier, validation, stride, metric)
        asked = distinct_augmenters(augment or worth_trying(QuantileRegression()))
        runner = Runner(n_jobs, cache, self.verbose)
        return search(backtest, backtest.checked(asked), n_trials, seeds, self.random_state, runner)

    def plot(self, data: Any = None) -> NotebookFigure:
        """Draw the largest series with their forecasts and bands. `data` is as for `predict`."""
        return report.Shown(self._outlook(data), self._pipeline.band).largest()

    def to_html(self, path: str | os.PathLike[str] | None = None, data: Any = None) -> str:
        """Return one page with the forecast and its backtest, and write it to any `path`."""
        shown, refusal = report.Shown(self._outlook(data), self._pipeline.band), ""
        try:
            if self._report_backtest is None:
                trial, runner = (
                    Trial(self._pipeline, self._table_to_test(None)),
                    Runner(1, None, self.verbose),
                )
                self._report_backtest = trial.alone(self.augment, self.random_state, runner)
        except ValueError as error:
            refusal = str(error)
        page = report.page(shown, self._report_backtest, refusal, self.notes)
        if path is not None:
            write_atomically(path, page.encode())
        return page

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write one file, which holds the models and the table that they were fitted on."""
        settings = {name: getattr(self, name) for name in SETTINGS} | {"augment": str(self.augment)}
        if not isinstance(self.model, str):
            settings["model"] = None  # A Darts model is saved as a member.
        with quiet():
            storage.save(path, storage.Stored(settings, self.layout, *self._state))

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        """Read what `save` wrote."""
        with quiet():
            settings, layout, table, ensemble = storage.load(path)
            loaded = cls(**settings)
            if isinstance(first := ensemble.members[0], DartsModel):
                loaded.model = first.spec.build(None, seed=0)
        loaded.layout = layout
        loaded._take(table, ensemble, None)
        return loaded

    @property
    def chosen_augment(self) -> str:
        """The text form of what the first model trained with."""
        return self._state[1].chosen_augment

    @property
    def _pipeline(self) -> Pipeline:
        return Pipeline(**{field.name: getattr(self, field.name) for field in fields(Pipeline)})

    @property
    def _state(self) -> tuple[Table, Ensemble]:
        if self._fitted is None:
            raise ValueError("This Forecaster has no data yet: call fit first.")
        return self._fitted

    def _take(self, table: Table, ensemble: Ensemble, frame_kind: str | None) -> None:
        self._fitted, self._frame_kind = (table, ensemble), frame_kind
        self._own_outlook = self._report_backtest = self._partitions = None
        self._notes_on_fit = notes.notes_on_fit(ensemble)
        self.notes = [*table.notes, *self._notes_on_fit]

    def _outlook(self, data: Any) -> Outlook:
        table, ensemble = self._state
        advice = []
        if data is None:
            outlook = self._own_outlook or Outlook.of(ensemble, table, ensemble.trained)
            self._own_outlook = outlook
        else:
            table = inputs.newer_table(data, self.layout, table)
            outlook = Outlook.of(
                ensemble, table, ensemble.trained.newer(self._pipeline.data_of(table))
            )
            advice = notes.refit_advice(outlook)
        self.notes = [*table.notes, *self._notes_on_fit, *notes.notes_on_series(outlook), *advice]
        return outlook

    def _deliver(self, as_table: Callable[[Outlook], pd.DataFrame], data: Any) -> Any:
        """A result as the kind of table that the user gave."""
        if (given := self._partitions_for(data)) is not None:
            table, ensemble = self._state
            example = as_table(Outlook.of_the_first(ensemble, table))[:0]
            return partitions.map_partitions(partial(_of_partition, as_table), self, given, example)
        kind = self._frame_kind if data is None else kind_of(data)
        return as_kind(as_table(self._outlook(data)), kind)

    def _fit_on_a_sample(self, given: Any) -> Self:
        self.layout = replace(self.layout, ids=partitions.id_columns(given, self.layout))
        table = inputs.table_of(partitions.sample_of(given, self.layout.ids), self.layout)
        note = f"Trained on a sample of {len(table.frames):,} series, which tests and pages show."
        self.fit(replace(table, notes=[*table.notes, note], is_sample=True))
        self._partitions = given
        return self

    def _partitions_for(self, data: Any) -> Any:
        if data is not None:
            return partitions.as_partitions(data) if partitions.is_partitioned(data) else None
        if self._state[0].is_sample and self._partitions is None:
            raise ValueError("This forecaster holds only a sample of its data: pass the data.")
        return self._partitions

    def _table_to_test(self, data: Any, columns: Sequence[str] = ()) -> Table:
        if data is None:
            return self._state[0].without_look_ahead()
        others = tuple(name for name in columns if name not in self.layout.columns)
        layout = replace(self.layout, ignored=self.layout.ignored + others)
        return inputs.table_of(data, layout).without_look_ahead()


def _of_partition(
    as_table: Callable[[Outlook], pd.DataFrame], forecaster: Forecaster, rows: pd.DataFrame
) -> pd.DataFrame:
    table = inputs.newer_table(rows, forecaster.layout, forecaster._state[0])
    return as_table(forecaster._outlook(table))
