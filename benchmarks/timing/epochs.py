"""An epoch of `fit` with each augmenter, over an epoch of plain Darts without one."""

import time
from argparse import Namespace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import torch
from pytorch_lightning import Callback
from tqdm.auto import tqdm

from darts_cz.augmenters import parse, standalone
from darts_cz.darts_adapter.quiet import quiet
from timing.clock import PLAIN, generated, model_of

AUGMENTERS = [*(known.name for known in standalone()), "cz(where=latent)", "consistency(cz)"]
MODELS = ["RNN", "BlockRNN", "TCN", "TiDE", "TSMixer", "NHiTS", "NBEATS", "Transformer", "TFT"]
MODELS += ["DLinear", "NLinear"]
SECONDS_A_TURN = 0.1  # Short epochs repeat for this long, so that the fastest can be taken.


class Input(NamedTuple):
    """The series' count, length and channels; the input length, horizon and batch; and the models
    timed by default. Those of a large input have the cheapest steps, and so the worst ratios."""

    shape: tuple[int, int, int]
    window: tuple[int, int, int]
    models: list[str]


INPUTS = {
    "short": Input((1, 100, 1), (24, 12, 32), MODELS),
    "panel": Input((10_000, 36, 1), (24, 12, 256), ["BlockRNN", "DLinear"]),
    "channels": Input((1, 247, 40), (96, 24, 32), ["TSMixer", "DLinear"]),
    "wide": Input((1, 247, 321), (96, 24, 32), ["BlockRNN", "TCN", "TSMixer", "TiDE", "DLinear"]),
    "horizon": Input((1, 1615, 1), (768, 720, 32), ["TCN", "TiDE", "NHiTS", "DLinear"]),
    "batch": Input((1, 8311, 1), (96, 24, 4096), ["TCN", "NHiTS", "DLinear"]),
}


class Stopwatch(Callback):
    """Notes when each epoch ends, and stops the fit once it has seen enough after the first."""

    def __init__(self) -> None:
        self.ends: list[float] = []

    def on_train_epoch_end(self, trainer: Any, module: Any) -> None:
        if module.device.type != "cpu":
            torch.accelerator.synchronize()
        self.ends.append(time.perf_counter())
        trainer.should_stop = self.ends[-1] - self.ends[0] >= SECONDS_A_TURN


def epoch_seconds(model: str, augment: str, given: Input, series: list) -> float:
    length, horizon, batch = given.window
    watch = Stopwatch()
    settings = {"batch_size": batch, "n_epochs": 1000, "pl_trainer_kwargs": {"callbacks": [watch]}}
    with quiet():
        model_of(model, augment, length, horizon, **settings).fit(series)
    return np.diff(watch.ends).min()


def takes(model: str, augment: str) -> bool:
    """The linear models have no hidden layer, and TFT's quantiles rule out a few augmenters."""
    parsed = parse(augment)
    try:
        with quiet():
            model_of(model, parsed, 24, 12)
    except ValueError:
        return False
    return True


def epochs(options: Namespace) -> pd.DataFrame:
    """An epoch's time over plain Darts', the fastest of each."""
    columns = {}
    cells = []
    for name in options.inputs:
        cells += [(name, model) for model in options.models or INPUTS[name].models]
    for name, model in tqdm(cells, leave=False, disable=None):
        given = INPUTS[name]
        series = generated(*given.shape)
        texts = [text for text in options.augment if takes(model, text)]
        seconds: dict[str, float] = {}
        for text in [PLAIN, *texts] * options.rounds + [PLAIN]:
            taken = epoch_seconds(model, text, given, series)
            seconds[text] = min(taken, seconds.get(text, np.inf))
        columns[name, model] = {"plain, ms": 1e3 * seconds[PLAIN]}
        columns[name, model] |= {text: seconds[text] / seconds[PLAIN] for text in texts}
    return pd.DataFrame(columns)
