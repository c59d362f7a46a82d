"""The models, input lengths and training that suit some data."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from darts.utils.likelihood_models.torch import QuantileRegression

from darts_cz import models
from darts_cz.darts_adapter.data.histories import calendar_periods
from darts_cz.evaluation.data import Data
from darts_cz.evaluation.naive import infer_season
from darts_cz.simulation.pool import MOST_FITS
from darts_cz.tables import Layout

# Every model forecasts these, so asking for others never changes its training.
LEVELS = (0.025, 0.1, 0.25, 0.5, 0.75, 0.9, 0.975)
CHRONOS_LEVELS = [0.01, 0.05, 0.1, 0.25, 0.5, 0.75, 0.9, 0.95, 0.99]
SHORTEST_INPUT, CHRONOS_INPUT = 4, 512
# A season shows only against a forecast this long, even when the horizon is shorter.
SEASON_REACH = 24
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
INPUTS, PANEL_INPUTS = (2.0, 4.0), (1.5, 2.5, 4.0)
LONG_UNIT, LONG_INPUTS = 24, (1.25, 2.0)
STEPS, ENSEMBLE_STEPS, BATCH, PANEL_BATCH = 1000, 600, 64, 128


@dataclass(frozen=True)
class Preset:
    """What is trained. It is saved with a forecaster, whose meaning then outlasts these rules.

    Attributes
    ----------
    lengths, copies
        There are `copies` models for each input length.
    for_young
        Whether the first length serves only the series that are too short for the others.
    blends
        Whether ETS and Theta may join in.
    recent
        For a large panel, how many of each series' latest windows are trained on. Its series are
        padded, so that short ones and the last steps give windows too.
    """

    model: str
    settings: dict[str, Any]
    lengths: list[int]
    copies: int
    horizon: int
    season: int
    for_young: bool
    blends: bool
    is_panel: bool
    recent: int | None
    epochs: int | None

    @classmethod
    def of(
        cls,
        train: Data,
        horizon: int,
        model: str | None,
        input_length: int | None,
        epochs: int | None,
        layout: Layout,
    ) -> "Preset":
        """`layout` tells whether a message names flags or arguments."""
        counts = [len(series) for series in train.series]
        season, longest = _season(train, horizon), max(counts)
        shortest = input_length or max(SHORTEST_INPUT, (horizon + 1) * (model == "tcn"))
        if longest < shortest + horizon:
            raise ValueError(
                f"Too short: there are {longest} rows to train on, besides any that are tested, "
                f"and a horizon of {horizon} needs {shortest + horizon}. Add rows, or lower "
                f"{layout.option('horizon')}"
                f"{' or ' + layout.option('input_length') if input_length else ''}."
            )
        has_inputs = bool(train.covariates) or train.series[0].static_covariates is not None
        only_past = not train.future_covariates and train.series[0].static_covariates is None
        name = model or ("nbeats" if only_past else "tide")
        is_panel = len(counts) > MOST_FITS and name not in ("chronos2", "rnn", "tcn", *REGRESSIONS)
        unit, usual = max(season, horizon, 4), PANEL_INPUTS if is_panel else INPUTS
        factors = (2.0,) if model else LONG_INPUTS if unit > LONG_UNIT else usual
        room = _longest_input(counts, horizon, season, is_panel, name)
        wanted = (min(round(factor * unit), room) for factor in factors)
        lengths = [input_length] if input_length else sorted({max(shortest, n) for n in wanted})
        if name == "chronos2":
            lengths = [input_length or CHRONOS_INPUT]
        # ETS and Theta, which stand in for a short history, would miss its promotions.
        short = max(2 * horizon, 8)
        young = has_inputs and not (model or input_length) and short < lengths[0] > min(counts)
        lengths = [short] * young + lengths
        recent = max(5 * horizon, 7 * season, 4000 // len(counts))
        return cls(
            model=name,
            settings=MODELS[name][1] if model else _ensemble_settings(name, train, is_panel),
            lengths=lengths,
            copies=1 if model else 2,
            horizon=horizon,
            season=season,
            for_young=young,
            blends=not (model or has_inputs),
            is_panel=is_panel,
            recent=recent if is_panel and not has_inputs else None,
            epochs=epochs,
        )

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
            settings["lags_past_covariates"] = data.past_covariates and length
            settings["lags_future_covariates"] = data.future_covariates and (1, self.horizon)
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

    def __str__(self) -> str:
        lengths = " and ".join(", ".join(map(str, self.lengths)).rsplit(", ", 1))
        if not self.is_ensemble:
            return f"{self.model}, with an input of {lengths} steps"
        count = self.copies * len(self.lengths)
        return f"an ensemble of {count} {self.model} networks, with inputs of {lengths} steps"


def _longest_input(counts: list[int], horizon: int, season: int, is_panel: bool, name: str) -> int:
    typical = int(np.median(np.repeat(counts, counts))) - horizon  # New series count for little.
    room = max(counts) if is_panel else max(typical * 2 // 3, min(season, typical))
    return min(room, max(counts) - horizon - (name in REGRESSIONS))  # They need two rows.


def _ensemble_settings(name: str, train: Data, is_panel: bool) -> dict[str, Any]:
    settings = MODELS[name][1] | ENSEMBLE_SIZES[name]
    if is_panel and name == "nbeats":
        settings |= {"layer_widths": 128}
    if _is_intermittent(train):
        # A window of zeros has no spread to normalise by, and would get a band of none.
        return {key: value for key, value in settings.items() if key not in NORMED}
    return settings


def _is_intermittent(train: Data) -> bool:
    """Whether a good share of the steps repeat the one before, as zeros do in sparse sales."""
    steps = (np.diff(series.values(copy=False), axis=0) for series in train.series[:200])
    return bool(np.mean(np.concatenate(list(steps)) == 0) > REPEATED_SHARE)


def _season(train: Data, horizon: int) -> int:
    """Months and quarters have their year. Finer steps have several cycles to choose from."""
    longest = max(train.series, key=len)
    if (periods := calendar_periods(longest)) in ((4,), (12,)) and len(longest) > periods[0]:
        return int(periods[0])
    return infer_season(train.series, max(horizon, SEASON_REACH))
