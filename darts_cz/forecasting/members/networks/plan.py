"""The models, input lengths and training that suit some data."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from darts.utils.likelihood_models.torch import QuantileRegression

from darts_cz import models
from darts_cz.evaluation.data import Data
from darts_cz.forecasting.task import Task
from darts_cz.levels import LEVELS

CHRONOS_LEVELS = [0.01, 0.05, 0.1, 0.25, 0.5, 0.75, 0.9, 0.95, 0.99]
SHORTEST_INPUT, CHRONOS_INPUT = 4, 512
FEWEST_FOR_CHRONOS, FEWEST_FOR_PADDING = 8, 6
# With more series than this, there are windows enough to pad the series and drop the oldest.
LARGEST_SMALL_PANEL, FEWEST_WINDOWS = 64, 4000
# Sales are sparse where this share of the steps repeat the one before.
REPEATED_SHARE = 0.3
NORMED = {"use_reversible_instance_norm": True}
# Sized for short series and a laptop.
MODELS: dict[str, tuple[str, dict[str, Any]]] = {
    "nbeats": ("NBEATSModel", {"num_stacks": 3, "num_layers": 2, "layer_widths": 64} | NORMED),
    "nhits": ("NHiTSModel", {"layer_widths": 64} | NORMED),
    "tcn": ("TCNModel", {"num_filters": 8, "dropout": 0.0}),
    "rnn": ("RNNModel", {"model": "LSTM"}),
    "blockrnn": ("BlockRNNModel", {"model": "LSTM"} | NORMED),
    "transformer": (
        "TransformerModel",
        {"d_model": 16, "num_encoder_layers": 1, "num_decoder_layers": 1, "dim_feedforward": 32},
    ),
    "tft": ("TFTModel", {"add_relative_index": True} | NORMED),
    "dlinear": ("DLinearModel", {}),
    "nlinear": ("NLinearModel", {"normalize": False}),
    "tide": ("TiDEModel", {"hidden_size": 64}),
    "tsmixer": ("TSMixerModel", {"hidden_size": 32, "ff_size": 32} | NORMED),
    "linear": ("LinearRegressionModel", {}),
    "lightgbm": ("LightGBMModel", {"verbose": -1}),
    "chronos2": ("Chronos2Model", {}),
}
REGRESSIONS = ("linear", "lightgbm")
LONGEST_DIRECT, RECURSIVE_CHUNK = 12, 7
# The kinds of covariates that a model cannot read.
UNREAD: dict[str, tuple[str, ...]] = {"rnn": ("past", "static"), "chronos2": ("static",)}
UNREAD |= dict.fromkeys(("nbeats", "nhits", "tcn", "transformer"), ("future", "static"))
# What the ensemble changes in those sizes, and its inputs in seasons or horizons.
ENSEMBLE_SIZES: dict[str, dict[str, Any]] = {
    "nbeats": {"expansion_coefficient_dim": 32, "optimizer_kwargs": {"lr": 3e-3}},
    "tide": {
        "dropout": 0.0,
        "temporal_hidden_size_past": 16,
        "temporal_hidden_size_future": 16,
        "optimizer_kwargs": {"lr": 3e-3},
    },
}
LONE_INPUT, INPUTS, PANEL_INPUTS = (2.0,), (2.0, 4.0), (1.5, 2.5, 4.0)
LONG_UNIT, LONG_INPUTS = 24, (1.25, 2.0)
STEPS, ENSEMBLE_STEPS, BATCH, PANEL_BATCH = 1000, 600, 64, 128


@dataclass(frozen=True)
class Plan:
    """What is trained. It is saved with a forecaster, whose meaning then outlasts these rules.

    Attributes
    ----------
    lengths, copies
        There are `copies` models for each input length.
    recent
        For a large panel, how many of each series' latest windows are trained on. Its series are
        padded, so that short ones and the last steps give windows too.
    for_young
        In files of format 1: whether the first length serves only the series that are too short
        for the others.
    """

    model: str
    settings: dict[str, Any]
    lengths: list[int]
    copies: int
    horizon: int
    season: int
    is_panel: bool
    recent: int | None
    epochs: int | None
    for_young: bool = False

    @classmethod
    def of(cls, train: Data, task: Task, adds_covariates: bool, choices: Any) -> "Plan":
        """`choices` are the user's, and `adds_covariates` tells whether the dates give some."""
        model, input_length, horizon = choices.model, choices.input_length, task.horizon
        if model == "chronos2":
            check_length(train, horizon, SHORTEST_INPUT, choices)
            _check_covariates(model, train, adds_covariates, task, choices)
            lengths = [input_length or CHRONOS_INPUT]
            return cls(model, {}, lengths, 1, horizon, task.season, False, None, None)
        shortest = input_length or max(SHORTEST_INPUT, horizon + 1 if model == "tcn" else 0)
        check_length(train, horizon, shortest, choices)
        counts, season = [len(series) for series in train.series], task.season
        has_statics = train.series[0].static_covariates is not None
        looks_ahead = bool(train.future_covariates) or adds_covariates or has_statics
        has_inputs = looks_ahead or bool(train.past_covariates)
        name = model or ("tide" if looks_ahead else "nbeats")
        _check_covariates(name, train, adds_covariates, task, choices)
        is_panel = len(counts) > LARGEST_SMALL_PANEL and name not in ("rnn", "tcn", *REGRESSIONS)
        unit = max(season, horizon, SHORTEST_INPUT)
        factors: tuple[float, ...] = PANEL_INPUTS if is_panel else INPUTS
        if model:
            factors = LONE_INPUT
        elif unit > LONG_UNIT:
            factors = LONG_INPUTS
        room = _longest_input(counts, horizon, season, is_panel, name)
        wanted = {max(shortest, min(round(factor * unit), room)) for factor in factors}
        recent = max(5 * horizon, 7 * season, FEWEST_WINDOWS // len(counts))
        return cls(
            model=name,
            settings=MODELS[name][1] if model else _ensemble_settings(name, train, is_panel),
            lengths=[input_length] if input_length else sorted(wanted),
            copies=1 if model else 2,
            horizon=horizon,
            season=season,
            is_panel=is_panel,
            recent=recent if is_panel and not has_inputs else None,
            epochs=choices.epochs,
        )

    def needs_steps(self, length: int) -> int:
        """The history that the models of one input length need. A panel's are used to padding."""
        if not self.trains:
            return FEWEST_FOR_CHRONOS
        return min(length, max(2 * self.season, FEWEST_FOR_PADDING)) if self.is_panel else length

    def histories_served(self, length: int) -> tuple[int, float]:
        """The models of one input length forecast from so many steps, and fewer than so many."""
        is_for_young = self.for_young and length == self.lengths[0]
        most = self.needs_steps(self.lengths[1]) if is_for_young else math.inf
        return self.needs_steps(length), most

    @property
    def is_ensemble(self) -> bool:
        return self.copies > 1

    @property
    def is_normed(self) -> bool:
        return NORMED.items() <= self.settings.items()

    @property
    def batch_size(self) -> int:
        return PANEL_BATCH if self.is_panel else BATCH

    @property
    def trains(self) -> bool:
        return self.model != "chronos2"

    @property
    def model_class(self) -> Any:
        return getattr(models, MODELS[self.model][0])

    def build(self, length: int, data: Data, windows: int) -> Any:
        """An untrained model for one input length, and so many training windows."""
        settings = self.settings | {"output_chunk_length": self.horizon}
        if self.model in REGRESSIONS:
            ahead = settings["output_chunk_length"] = self._steps_at_once(data)
            settings["lags_past_covariates"] = data.past_covariates and length
            # A linear model must see the past promotions, to take them out of its input.
            earlier = length if self.model == "linear" else 1
            settings["lags_future_covariates"] = data.future_covariates and (earlier, ahead)
            return self.model_class(length, **settings)
        if not self.trains:
            return self.model_class(
                (1, length), likelihood=QuantileRegression(CHRONOS_LEVELS), **settings
            )
        if self.model == "rnn":
            settings["training_length"] = length + settings.pop("output_chunk_length") - 1
        batches = math.ceil(windows / self.batch_size)
        steps = ENSEMBLE_STEPS if self.is_ensemble else STEPS
        return self.model_class(
            length,
            likelihood=QuantileRegression(list(LEVELS)),
            batch_size=self.batch_size,
            n_epochs=self.epochs or math.ceil(steps / batches),
            pl_trainer_kwargs={} if self.epochs else {"max_steps": steps},
            **settings,
        )

    def _steps_at_once(self, data: Data) -> int:
        """LightGBM fits one model for each step, so beyond a few it feeds on its own forecasts."""
        if self.model == "lightgbm" and not data.past_covariates and self.horizon > LONGEST_DIRECT:
            return RECURSIVE_CHUNK
        return self.horizon

    def __str__(self) -> str:
        lengths = " and ".join(", ".join(map(str, self.lengths)).rsplit(", ", 1))
        if not self.trains:
            return "Chronos-2"
        if not self.is_ensemble:
            return f"{self.model}, with an input of {lengths} steps"
        count = self.copies * len(self.lengths)
        return f"{count} {self.model} networks with inputs of {lengths} steps"


def check_length(train: Data, horizon: int, shortest_input: int, choices: Any) -> None:
    longest, option = max(map(len, train.series)), choices.layout.option
    if longest < shortest_input + horizon:
        options = option("horizon") + (
            f" or {option('input_length')}" if choices.input_length else ""
        )
        raise ValueError(
            f"Too short: there are {longest} rows to train on, besides any that are tested, and a "
            f"horizon of {horizon} needs {shortest_input + horizon}. Add rows, or lower {options}."
        )


def _check_covariates(
    name: str, train: Data, adds_covariates: bool, task: Task, choices: Any
) -> None:
    given = {
        "past": train.past_covariates is not None,
        "future": train.future_covariates is not None or adds_covariates,
        "static": train.series[0].static_covariates is not None,
    }
    for kind in UNREAD.get(name, ()):
        if given[kind]:
            also = ", such as holidays" if kind == "future" and task.country else ""
            raise ValueError(
                f"{name} takes no {kind} covariates{also}: try "
                f"{choices.layout.option('model', 'tide')}."
            )


def _longest_input(counts: list[int], horizon: int, season: int, is_panel: bool, name: str) -> int:
    typical = int(np.median(np.repeat(counts, counts))) - horizon  # New series count for little.
    room = max(counts) if is_panel else max(typical * 2 // 3, min(season, typical))
    fewest_windows = 2 if name in REGRESSIONS else 1
    return min(room, max(counts) - horizon - fewest_windows + 1)


def _ensemble_settings(name: str, train: Data, is_panel: bool) -> dict[str, Any]:
    settings = MODELS[name][1] | ENSEMBLE_SIZES[name]
    if is_panel and name == "nbeats":
        settings |= {"layer_widths": 128}
    if is_intermittent(train):
        # A window of zeros has no spread to normalise by, and would get a band of none.
        return {key: value for key, value in settings.items() if key not in NORMED}
    return settings


def is_intermittent(train: Data) -> bool:
    """Whether a good share of the steps repeat the one before, as zeros do in sparse sales."""
    steps = (np.diff(series.values(copy=False), axis=0) for series in train.series[:200])
    return bool(np.mean(np.concatenate(list(steps)) == 0) > REPEATED_SHARE)
