"""One object from a table to a forecast, its backtest and its report."""

import os
from collections.abc import Iterable, Sequence
from dataclasses import asdict, replace
from typing import Any, Self

import numpy as np
import pandas as pd
from darts import metrics
from darts.utils.likelihood_models.torch import QuantileRegression
from numpy.typing import NDArray

from darts_cz.augmenters import Augmenter, NoAugmentation, parse
from darts_cz.darts_adapter.quiet import quiet
from darts_cz.evaluation.arguments import Candidates, as_list, check_counts, seed_list
from darts_cz.evaluation.compare import Entry, run_entries
from darts_cz.evaluation.comparison import Comparison
from darts_cz.evaluation.data import Data, Split
from darts_cz.evaluation.runner import Runner, on_one_thread, progress_bar
from darts_cz.evaluation.scoring import Metric, Scorer, checked_metric
from darts_cz.evaluation.tune import Study, search, worth_trying
from darts_cz.files import write_atomically
from darts_cz.fitting.jobs import Member
from darts_cz.forecasting import calendar, inputs, report, results, storage
from darts_cz.forecasting.backtest import ForecasterBacktest, split_for
from darts_cz.forecasting.ensemble import Ensemble
from darts_cz.forecasting.preparation import Prepared
from darts_cz.forecasting.presets import MODELS, Preset
from darts_cz.forecasting.training import train_ensembles
from darts_cz.reports.plots import NotebookFigure
from darts_cz.tables import Layout, Table

BAND = (0.1, 0.9)
SETTINGS = ("horizon", "quantiles", "model", "input_length", "epochs", "holidays", "random_state")


class Forecaster:
    """Forecasts a table with an ensemble of augmented networks, ETS and Theta.

    Parameters
    ----------
    horizon
        How many steps to forecast.
    quantiles
        Forecast these too, beside the median. They never change it.
    model
        One model in place of the ensemble, such as `"nbeats"`, `"lightgbm"` or `"chronos2"`.
    augment
        What the models train with.
    input_length, epochs
        By default they are chosen from the data.
    holidays
        A country's ISO code, such as `"US"`, or one with a region, such as `"DE-BY"`.
    verbose
        Whether to show progress bars; by default, on a terminal or in a notebook.
    columns
        How to read the table: `time`, `target`, `id`, `past_covariates`, `future_covariates`,
        `static_covariates`, `ignore`, `freq`, `aggregate`, `fill`, `in_order`, `date_format`,
        `decimal`, `sheet` and `timezone`. What is left out is inferred.

    Attributes
    ----------
    notes
        What the last `fit` or `predict` inferred and chose, and which series it treated apart.
    """

    def __init__(
        self,
        horizon: int,
        *,
        quantiles: Sequence[float] = (),
        model: str | None = None,
        augment: Augmenter | str | None = "auto",
        input_length: int | None = None,
        epochs: int | None = None,
        holidays: str | None = None,
        random_state: int = 0,
        verbose: bool | None = None,
        **columns: Any,
    ) -> None:
        counts = {"input_length": input_length, "epochs": epochs}
        check_counts(horizon=horizon, **{name: n for name, n in counts.items() if n is not None})
        self.quantiles = sorted(set(map(float, np.ravel(quantiles))))
        if not all(0 < quantile < 1 for quantile in self.quantiles):
            raise ValueError(f"quantiles must lie between 0 and 1, such as 0.9, got {quantiles}.")
        model = _check_model(model)
        if holidays:
            calendar.holiday_calendar(holidays)
        self.horizon, self.model, self.augment = int(horizon), model, parse(augment)
        self.input_length, self.epochs = (n and int(n) for n in counts.values())
        self.holidays = holidays
        [self.random_state], self.verbose = seed_list([random_state]), verbose
        self.layout = Layout.from_arguments(**columns)
        self.notes: list[str] = []
        self._fitted: tuple[Table, tuple[str, ...], Ensemble] | None = None
        self._report_backtest: Comparison | None = None

    def fit(self, data: Any) -> Self:
        """Train on a DataFrame, a file's path, a Darts `TimeSeries` or a list of those series."""
        table = inputs.table_of(data, self.layout)
        own = inputs.data_of(table)
        results.to_forecast(table, own, self.horizon)  # Now, and not after the training.
        features = calendar.calendar_features(own, self.holidays, self.model)
        own = calendar.with_calendar(own, table, features, self.holidays, self.horizon)
        preset = self._preset(own, self.model, table)
        with (
            quiet(),
            on_one_thread(),
            progress_bar(len(preset.lengths), self.verbose, desc="Training", unit="stack") as bar,
        ):
            prepared = _prepared(preset, own)
            [fit] = train_ensembles(prepared, [Member(self.augment, self.random_state)], bar.update)
        if isinstance(fit, Exception):
            raise fit
        self._fitted, self._report_backtest = (table, features, fit.model), None
        self.notes = self._notes_on_fit(table)
        return self

    def predict(self, data: Any = None) -> pd.DataFrame:
        """One row for each series and step, in the table's own names, dates and units.

        Parameters
        ----------
        data
            Newer data with the same columns, to forecast from without refitting. It may hold
            new series.
        """
        table, prepared, values = self._forecast(data)
        return results.forecast_table(table, prepared.clean, values, self.quantiles)

    def backtest(
        self,
        data: Any = None,
        *,
        augment: Candidates = None,
        models: Sequence[str | None] = (),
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
        augment, models
            Compare these, beside no augmentation, in place of the forecaster's own choice.
        seeds
            By default its own and the next, since a verdict needs two.
        split
            By default the last fifth is tested, or the last horizon if that is more.
        stride
            By default it grows, up to the horizon, to keep the test to about 2,000 forecasts.
        """
        table = self._table_to_test(data)
        own = inputs.data_of(table)
        split = split_for(own, table, self.horizon, split)
        candidates = _candidates(self.augment if augment is None else augment)
        entries = []
        for name in dict.fromkeys(models or [self.model]):
            backtest = self._backtest(own, table, _check_model(name), split, stride, metric)
            trains = backtest.preset.trains
            entries.append(
                Entry(backtest, [NoAugmentation(), *backtest.checked(candidates * trains)], trains)
            )
        seeds = [self.random_state, (self.random_state + 1) % 2**32] if seeds is None else seeds
        return _beside_baselines(entries, seeds, Runner(n_jobs, cache, self.verbose))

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
        own = inputs.data_of(table)
        own = own.before(split_for(own, table, self.horizon, split))
        validation = split_for(own, table, self.horizon, None)
        backtest = self._backtest(own, table, self.model, validation, stride, metric)
        asked = worth_trying(QuantileRegression()) if augment is None else _candidates(augment)
        runner = Runner(n_jobs, cache, self.verbose)
        return search(backtest, backtest.checked(asked), n_trials, seeds, self.random_state, runner)

    def plot(self, data: Any = None) -> NotebookFigure:
        """Draw the largest series with their forecasts and bands. `data` is as for `predict`."""
        return report.Shown(*self._forecast(data), self._band).largest()

    def to_html(self, path: str | os.PathLike[str] | None = None) -> str:
        """Return one page with the forecast and its backtest, and write it to any `path`."""
        shown, refusal = report.Shown(*self._forecast(None), self._band), ""
        try:
            self._report_backtest = self._report_backtest or self._backtest_alone()
        except ValueError as error:
            refusal = str(error)
        page = report.page(shown, self._report_backtest, refusal, self.notes)
        if path is not None:
            write_atomically(path, page.encode())
        return page

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write one file, which holds the models and the table that they were fitted on."""
        table, features, ensemble = self._state
        settings = {name: getattr(self, name) for name in SETTINGS} | {"augment": str(self.augment)}
        facts: dict[str, Any] = {"settings": settings, "layout": asdict(self.layout)}
        facts |= {"features": features, "share": ensemble.share}
        with quiet():
            storage.save(path, storage.Stored(table, ensemble.preset, ensemble.models, facts))

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        """Read what `save` wrote."""
        with quiet():
            table, preset, models, facts = storage.load(path)
            loaded, features = cls(**facts["settings"]), tuple(facts["features"])
            loaded.layout = storage.layout_from(facts["layout"])
            prepared = _prepared(preset, loaded._with_calendar(table, features))
        loaded._fitted = table, features, Ensemble(prepared, models, facts["share"])
        loaded.notes = loaded._notes_on_fit(table)
        return loaded

    @property
    def chosen_augment(self) -> str:
        """The text form of what the first model trained with."""
        return getattr(self._state[2].models[0][0], "chosen_augment", None) or "none"

    @property
    def _state(self) -> tuple[Table, tuple[str, ...], Ensemble]:
        if self._fitted is None:
            raise ValueError("This Forecaster has no data yet: call fit first.")
        return self._fitted

    @property
    def _band(self) -> tuple[float, float]:
        lowest = min((min(q, round(1 - q, 6)) for q in self.quantiles if q != 0.5), default=BAND[0])
        return lowest, round(1 - lowest, 6)

    def _preset(self, train: Data, model: str | None, table: Table) -> Preset:
        preset = Preset.of(train, self.horizon, model, self.input_length, self.epochs, table.layout)
        with quiet():
            built = preset.build(preset.lengths[0], train, 1)
        kinds = [*train.covariates, *["static_covariates"] * bool(table.layout.static_covariates)]
        for kind in kinds:
            if not getattr(built, f"supports_{kind}"):
                also = ", such as holidays" * (kind == "future_covariates" and bool(self.holidays))
                raise ValueError(
                    f"{preset.model} takes no {kind.replace('_', ' ')}{also}: try "
                    f"{table.layout.option('model', 'tide')}."
                )
        return preset

    def _with_calendar(self, table: Table, features: tuple[str, ...]) -> Data:
        own = inputs.data_of(table)
        return calendar.with_calendar(own, table, features, self.holidays, self.horizon)

    def _forecast(self, data: Any) -> tuple[Table, Prepared, dict[int, NDArray]]:
        table, features, ensemble = self._state
        prepared = ensemble.trained
        if data is not None:
            kept = {
                name: getattr(table.layout, name) for name in ("freq", "ids", "text_covariates")
            }
            layout = replace(self.layout, **kept)
            table = inputs.with_columns_of(inputs.table_of(data, layout), table)
            prepared = _prepared(ensemble.preset, self._with_calendar(table, features), prepared)
        wanted = results.to_forecast(table, prepared.clean, self.horizon)
        origins = {i: range(n, n + 1) for i in wanted for n in [len(prepared.clean.series[i])]}
        with quiet(), on_one_thread():
            values = {index: run[0] for index, _, run in ensemble.forecast(prepared, origins)}
        if not all(np.isfinite(own).all() for own in values.values()):
            raise ValueError("Training diverged. Try another seed, model or augmenter.")
        self.notes = [*self._notes_on_fit(table), *results.notes_on(prepared, ensemble, wanted)]
        return table, prepared, values

    def _notes_on_fit(self, table: Table) -> list[str]:
        _, features, ensemble = self._state
        share = f", and ETS and Theta with a weight of {ensemble.share:.0%}" * (ensemble.share > 0)
        added = [f"Added from the dates: {', '.join(features)}."] * bool(features)
        chosen = [f"Model: {ensemble.preset}{share}.", f"Augmented with: {self.chosen_augment}"]
        return [*table.notes, *added, *chosen]

    def _backtest_alone(self) -> Comparison:
        """One more training, of this very pipeline, is all that a report needs."""
        table = self._table_to_test(None)
        own = inputs.data_of(table)
        split = split_for(own, table, self.horizon, None)
        entry = Entry(self._backtest(own, table, self.model, split, None, "mae"), [self.augment])
        return _beside_baselines([entry], [self.random_state], Runner(1, None, self.verbose))

    def _table_to_test(self, data: Any) -> Table:
        table = self._state[0] if data is None else data
        return inputs.table_of(table, self.layout).without_look_ahead()

    def _backtest(
        self,
        data: Data,
        table: Table,
        model: str | None,
        split: Split,
        stride: int | None,
        metric: Metric | None,
    ) -> ForecasterBacktest:
        features = calendar.calendar_features(data.before(split), self.holidays, model)
        data = calendar.with_calendar(data, table, features, self.holidays, self.horizon)
        preset = self._preset(data.before(split), model, table)
        mirrored = {*self.quantiles, *(round(1 - quantile, 6) for quantile in self.quantiles)}
        chosen = checked_metric(metric or (metrics.mql if mirrored - {0.5} else metrics.rmse))
        scorer = Scorer(chosen, tuple(sorted({0.5, *mirrored, *self._band})), preset.season)
        return ForecasterBacktest.of(preset, data, split, stride, scorer)


def _beside_baselines(entries: list[Entry], seeds: Any, runner: Runner) -> Comparison:
    result = run_entries(entries, seeds, len(entries) > 1, runner)
    assert isinstance(result.backtest, ForecasterBacktest)
    with quiet():
        return replace(result, baselines=result.baselines | result.backtest.baselines())


def _candidates(augment: Candidates) -> list[Augmenter]:
    asked = dict.fromkeys(map(parse, as_list(augment)))
    return [one for one in asked if not isinstance(one, NoAugmentation)]


def _prepared(preset: Preset, data: Data, trained: Prepared | None = None) -> Prepared:
    return Prepared.of(preset, data, list(map(len, data.series)), trained)


def _check_model(name: str | None) -> str | None:
    if name is None or name == "ensemble":
        return None
    if not isinstance(name, str) or name not in MODELS:
        raise ValueError(f"model must be one of {', '.join(MODELS)}, got {name!r}.")
    return name
