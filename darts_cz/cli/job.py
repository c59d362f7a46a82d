"""Turns a table and the flags into series, and a model that suits them."""

import math
import sys
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from typing import Any

import click
import numpy as np
import pandas as pd
from darts import TimeSeries, metrics
from darts.utils.likelihood_models.torch import QuantileRegression
from torch.nn import MSELoss

from darts_cz import models
from darts_cz.darts_adapter.quiet import quiet
from darts_cz.evaluation.data import Data
from darts_cz.evaluation.naive import infer_season
from darts_cz.tables import Table

BUILT_IN_HORIZON = 12
BATCH = 32
STEPS = 1000
MOST_STEPS = 3000
MOST_FORECASTS = 2000
SPARE_ROWS = 4
# A season shows only against a forecast this long, even when the horizon is shorter.
SEASON_REACH = 24
NORMED = {"use_reversible_instance_norm": True}
# Sized for short series and a laptop.
MODELS: dict[str, tuple[type, dict[str, Any]]] = {
    "nbeats": (models.NBEATSModel, {"num_stacks": 3, "num_layers": 2, "layer_widths": 64} | NORMED),
    "nhits": (models.NHiTSModel, {"layer_widths": 64} | NORMED),
    "tcn": (models.TCNModel, {"num_filters": 8, "dropout": 0.0}),
    "rnn": (models.RNNModel, {"model": "LSTM"}),
    "blockrnn": (models.BlockRNNModel, {"model": "LSTM"} | NORMED),
    "transformer": (
        models.TransformerModel,
        {"d_model": 16, "num_encoder_layers": 1, "num_decoder_layers": 1, "dim_feedforward": 32},
    ),
    "tft": (models.TFTModel, {"add_relative_index": True, "loss_fn": MSELoss()} | NORMED),
    "dlinear": (models.DLinearModel, {}),
    "nlinear": (models.NLinearModel, {"normalize": False}),
    "tide": (models.TiDEModel, {"hidden_size": 64}),
    "tsmixer": (models.TSMixerModel, {"hidden_size": 32, "ff_size": 32} | NORMED),
}


@dataclass(frozen=True)
class Job:
    table: Table
    flags: dict[str, Any]

    @property
    def horizon(self) -> int:
        return self.flags["horizon"] or BUILT_IN_HORIZON

    @cached_property
    def data(self) -> Data:
        return self.data_from(self.table.frames)

    def data_from(self, frames: dict[tuple[str, ...], pd.DataFrame]) -> Data:
        layout = self.table.layout

        def series(columns: tuple[str, ...]) -> list[TimeSeries] | None:
            if not columns:
                return None
            return [_until_first_blank(frame, list(columns)) for frame in frames.values()]

        names = [" / ".join(ids) or "series" for ids in frames]
        return Data.of(
            series(layout.targets),
            names if len(set(names)) == len(names) else list(map(str, frames)),
            past_covariates=series(layout.past_covariates),
            future_covariates=series(layout.future_covariates),
        )

    def input_length(self, train: Data) -> int:
        """Two seasons or two horizons, if the typical series leaves enough windows for that."""
        lengths = [len(series) for series in train.series]
        given = self.flags["input_length"]
        needed = (given or self.horizon + 1) + self.horizon + SPARE_ROWS
        if max(lengths) < needed:
            raise ValueError(
                f"Too short: there are {max(lengths)} rows to train on, and a horizon of "
                f"{self.horizon} needs {needed}. Add rows, or lower --horizon"
                f"{' or --input-length' if given else ''}."
            )
        wanted = max(
            2 * infer_season(train.series, max(self.horizon, SEASON_REACH)), 2 * self.horizon, 8
        )
        room = (int(np.median(lengths)) - self.horizon) // 3
        return given or max(min(wanted, room), self.horizon + 1)

    def model(self, train: Data) -> Any:
        """Make the model from the training part alone, and say on stderr what it is."""
        name = self.flags["model"] or ("tide" if train.future_covariates else "nbeats")
        model_class, sizes = MODELS[name]
        length = self.input_length(train)
        longest = max(len(series) for series in train.series)
        batches = math.ceil(len(train.series) * (longest - length - self.horizon + 1) / BATCH)
        epochs = self.flags["epochs"] or math.ceil(STEPS / batches)
        settings = sizes | {"input_chunk_length": length, "n_epochs": epochs, "batch_size": BATCH}
        if name == "rnn":
            settings["training_length"] = length + self.horizon - 1
        else:
            settings["output_chunk_length"] = self.horizon
        if not self.flags["epochs"] and batches > MOST_STEPS:
            settings["pl_trainer_kwargs"] = {"limit_train_batches": (batches := MOST_STEPS)}
        if asked := self.flags["quantiles"]:
            # Darts wants the median, and each quantile's mirror image.
            quantiles = sorted({0.5, *asked, *(round(1 - q, 3) for q in asked)})
            settings["likelihood"] = QuantileRegression(quantiles if len(quantiles) > 1 else None)
        with quiet():
            model = model_class(**settings)
        for kind in train.covariates:
            if not getattr(model, f"supports_{kind}"):
                raise ValueError(f"{name} takes no {kind.replace('_', ' ')}: try --model tide.")
        click.echo(
            f"Model: {name}, input length {length}, {epochs} epochs of {batches} steps.", err=True
        )
        return model

    def backtest_arguments(self) -> dict[str, Any]:
        """What `compare` and `tune` share."""
        data, split = self.data, self.flags["split"]
        if isinstance(split, datetime) and (zone := self.table.calendar.zone):
            split = pd.Timestamp(split.replace(tzinfo=zone)).tz_convert(None)
        train = data.before(split)
        tested = sum(map(len, data.series)) - sum(map(len, train.series))
        stride = self.flags["stride"] or min(self.horizon, math.ceil((tested + 1) / MOST_FORECASTS))
        if stride > 1:
            click.echo(f"A test forecast starts every {stride} steps.", err=True)
        return {
            "model": self.model(train),
            "series": data.series,
            "names": data.names,
            **data.covariates,
            "horizon": self.horizon,
            "split": split,
            "stride": stride,
            "metric": self.flags["metric"] and getattr(metrics, self.flags["metric"]),
            "n_jobs": self.flags["jobs"],
            "cache": self.flags["cache"],
            "verbose": sys.stderr.isatty(),
        }


def _until_first_blank(frame: pd.DataFrame, columns: list[str]) -> TimeSeries:
    values = frame[columns].to_numpy()
    rows = int(np.argmax(np.r_[np.isnan(values).any(axis=1), True]))
    return TimeSeries(frame.index[:rows], values[:rows], components=columns)
