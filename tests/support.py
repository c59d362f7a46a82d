"""Small real Darts models and series, shared by the tests."""

from contextlib import contextmanager
from unittest import mock

import darts.models
import numpy as np
import pandas as pd
import torch
from darts import TimeSeries
from darts.models.forecasting.pl_forecasting_module import PLForecastingModule

import darts_cz
from darts_cz.augmenters import Chain, OneOf, standalone

QUIET = {"enable_progress_bar": False, "enable_model_summary": False, "accelerator": "cpu"}
SIZES = {
    "NBEATSModel": {"num_stacks": 2, "num_layers": 2, "layer_widths": 16},
    "NHiTSModel": {"num_stacks": 2, "layer_widths": 16},
    "TCNModel": {"num_filters": 4},
    "RNNModel": {"hidden_dim": 8, "training_length": 16},
    "BlockRNNModel": {"hidden_dim": 8},
    "TransformerModel": {
        "d_model": 8,
        "nhead": 2,
        "num_encoder_layers": 1,
        "num_decoder_layers": 1,
        "dim_feedforward": 8,
    },
    "TFTModel": {"hidden_size": 4, "num_attention_heads": 1, "add_relative_index": True},
    "DLinearModel": {"kernel_size": 5},
    "NLinearModel": {},
    "TiDEModel": {"hidden_size": 8},
    "TSMixerModel": {"hidden_size": 8, "ff_size": 8},
}
FROM_SERIES = [known() for known in standalone() if known().traits.needs_series]
AUGMENTERS = [
    *(known() for known in standalone() if not known().traits.needs_series),
    darts_cz.ComfortZone(center=True),
    darts_cz.ComfortZone(rank=2),
    darts_cz.ComfortZone(part="large"),
    darts_cz.ComfortZone(rho=0, inflate=1.3),
    darts_cz.ComfortZone(labels=False),
    darts_cz.ComfortZone(rank="intrinsic"),
    darts_cz.GaussianNoise(on="window", relative=True),
    darts_cz.ComfortZone() + darts_cz.UniformNoise(p=0.5),
    Chain(darts_cz.Erase(), darts_cz.SignFlip(), p=0.8),
    OneOf(darts_cz.Mixup(), darts_cz.GaussianNoise() + darts_cz.Trend()),
]


def settings_for(name="NBEATSModel", trainer=None, **overrides):
    lengths = {"input_chunk_length": 12} | (
        {} if name == "RNNModel" else {"output_chunk_length": 4}
    )
    common = {"n_epochs": 1, "random_state": 0, "pl_trainer_kwargs": QUIET | (trainer or {})}
    return lengths | common | SIZES[name] | overrides


def drop_in(name="NBEATSModel", **overrides):
    return getattr(darts_cz, name)(**settings_for(name, **overrides))


def plain(name="NBEATSModel", **overrides):
    return getattr(darts.models, name)(**settings_for(name, **overrides))


def as_series(values, columns=None, dtype=np.float32):
    values = np.asarray(values, dtype=dtype)
    times = pd.date_range("2000-01-01", periods=len(values), freq="D")
    return TimeSeries.from_times_and_values(times, values, columns=columns)


def seasonal(length=80, channels=1, seed=0, noise=0.1, dtype=np.float32):
    """A noisy wave, min-max scaled."""
    rng = np.random.default_rng(seed)
    steps = np.arange(length)[:, None]
    values = np.sin(2 * np.pi * steps / 7 + rng.uniform(0, 6, channels))
    values += noise * rng.normal(size=values.shape)
    return as_series((values - values.min(0)) / np.ptp(values, axis=0), dtype=dtype)


def weights(model):
    return torch.cat([value.flatten().double() for value in model.model.state_dict().values()])


@contextmanager
def recording(step="training_step"):
    """Collect the batches that reach Darts' own step, as those of a stack do not."""
    batches, original = [], getattr(PLForecastingModule, step)

    def record(self, batch, batch_idx):
        batches.append(batch)
        return original(self, batch, batch_idx)

    with mock.patch.object(PLForecastingModule, step, record):
        yield batches


@contextmanager
def recording_fits(step="training_step"):
    """As `recording`, with the fits of `compare` and `tune` run one by one."""
    with (
        mock.patch("darts_cz.fitting.stack.stackable.stacks_with", return_value=False),
        recording(step) as batches,
    ):
        yield batches


def trained_on(model, *args, **kwargs):
    with recording() as batches:
        model.fit(*args, **kwargs)
    return batches


def stacked(batches, field):
    return torch.cat([getattr(batch, field) for batch in batches])
