"""Runs a forecaster's backtest beside other models, the user's own forecasts and the baselines."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import pandas as pd

from darts_cz.augmenters import Augmenter, NoAugmentation, parse
from darts_cz.darts_adapter.quiet import quiet
from darts_cz.evaluation.arguments import Candidates, as_list
from darts_cz.evaluation.compare import Entry, run_entries
from darts_cz.evaluation.comparison import Comparison
from darts_cz.evaluation.data import Data, Split
from darts_cz.evaluation.runner import Runner
from darts_cz.evaluation.scoring import Metric
from darts_cz.forecasting import inputs
from darts_cz.forecasting.backtest import ForecasterBacktest, split_for
from darts_cz.forecasting.pipeline import Pipeline
from darts_cz.forecasting.presets import Model, checked_model, is_model_name
from darts_cz.tables import Table


@dataclass(frozen=True)
class Trial:
    """What all candidates of one backtest share."""

    pipeline: Pipeline
    table: Table
    split: Split | None = None
    stride: int | None = None
    metric: Metric | None = None

    def run(
        self,
        models: Sequence[Model],
        own: Augmenter,
        asked: Candidates,
        seeds: int | Iterable[int],
        runner: Runner,
    ) -> Comparison:
        """`own` is the forecaster's augmenter, and `asked` any that replace it."""
        columns = {name: inputs.column_of(self.table, name) for name in column_names(models)}
        models = [model for model in models if not (isinstance(model, str) and model in columns)]
        # Beside the user's own method, the question is which forecasts best as it stands.
        is_contest = asked is None and (columns or any(map(_is_darts_model, models)))
        data = self.pipeline.data_of(self.table)
        split = self._split(data, columns)
        metric = self.metric or ("mae" if columns else None)
        entries = []
        for model in {id(model): model for model in models}.values() or [self.pipeline.model]:
            pipeline = replace(self.pipeline, model=checked_model(model))
            if pipeline.model is not self.pipeline.model:
                pipeline = replace(pipeline, pretrained=False)
            backtest = pipeline.backtest(self.table, data, split, self.stride, metric)
            candidates: list[Augmenter] = [NoAugmentation()]
            if backtest.takes_augment and is_contest:
                candidates = [
                    parse(getattr(model, "augment", None)) if _is_darts_model(model) else own
                ]
            elif backtest.takes_augment:
                candidates += distinct_augmenters(own if asked is None else asked)
            entries.append(Entry(backtest, backtest.checked(candidates), backtest.takes_augment))
        return _beside_baselines(entries, columns, seeds, runner)

    def alone(self, augmenter: Augmenter, seed: int, runner: Runner) -> Comparison:
        """One more training, of this very pipeline, is all that a report needs."""
        data = self.pipeline.data_of(self.table)
        backtest = self.pipeline.backtest(self.table, data, self._split(data, {}), None, "mae")
        return _beside_baselines([Entry(backtest, [augmenter])], {}, [seed], runner)

    def _split(self, data: Data, columns: dict[str, dict[str, pd.Series]]) -> Split:
        """By default, the test starts no earlier than the user's own forecasts do."""
        split = split_for(data, self.table, self.pipeline.horizon, self.split)
        if self.split is not None or not columns:
            return split
        starts = [values.index[0] for column in columns.values() for values in column.values()]
        begun = [series.time_index.searchsorted(min(starts)) for series in data.series]
        return list(map(int, map(max, data.lengths_before(split), begun)))


def column_names(models: Sequence[Model]) -> list[str]:
    return [model for model in models if isinstance(model, str) and not is_model_name(model)]


def distinct_augmenters(augment: Candidates) -> list[Augmenter]:
    asked = dict.fromkeys(map(parse, as_list(augment)))
    return [augmenter for augmenter in asked if not isinstance(augmenter, NoAugmentation)]


def _is_darts_model(model: Model) -> bool:
    return not isinstance(model, str | None)


def _beside_baselines(
    entries: list[Entry],
    columns: dict[str, dict[str, pd.Series]],
    seeds: int | Iterable[int],
    runner: Runner,
) -> Comparison:
    backtest = entries[0].backtest
    assert isinstance(backtest, ForecasterBacktest)
    # First, so that a blank in one costs no fit.
    scores = {name: backtest.score_column(name, column) for name, column in columns.items()}
    result = run_entries(entries, seeds, len(entries) + len(columns) > 1, runner)
    with quiet():
        return replace(result, baselines=result.baselines | scores | backtest.baselines())
