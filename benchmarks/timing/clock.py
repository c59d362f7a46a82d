"""What the timings share."""

import time
from collections.abc import Callable
from typing import Any

import darts.models
import numpy as np
from darts import TimeSeries

import darts_cz

SILENT = {"enable_progress_bar": False, "enable_model_summary": False}
PLAIN = "plain"


def fastest(runs: dict[str, Callable[[], object]], rounds: int, calls: int = 1) -> dict[str, float]:
    """Take turns, so that a slow spell of the machine hits all alike."""
    seconds = dict.fromkeys(runs, np.inf)
    for _ in range(rounds):
        for name, run in runs.items():
            started = time.perf_counter()
            for _ in range(calls):
                run()
            seconds[name] = min(seconds[name], (time.perf_counter() - started) / calls)
    return seconds


def generated(count: int, length: int, channels: int) -> list[TimeSeries]:
    """Noisy waves on random walks."""
    rng = np.random.default_rng(0)
    shape = (count, length, channels)
    waves = np.sin(np.arange(length)[:, None] / 2 + rng.uniform(0, 6, (count, 1, channels)))
    values = waves + 0.3 * rng.normal(size=shape) + 0.1 * rng.normal(size=shape).cumsum(axis=1)
    return [TimeSeries.from_values(series) for series in values.astype(np.float32)]


def model_of(name: str, augment: Any, length: int, horizon: int, **settings: Any) -> Any:
    """A model at Darts' default size: Darts' own for `PLAIN`, or else the drop-in."""
    if name == "RNN":
        settings["training_length"] = length + horizon - 1
    else:
        settings["output_chunk_length"] = horizon
    if name.endswith("Linear"):
        settings["shared_weights"] = True
    if name == "TFT":
        settings["add_relative_index"] = True
    settings["pl_trainer_kwargs"] = SILENT | settings.get("pl_trainer_kwargs", {})
    if augment == PLAIN:
        return getattr(darts.models, f"{name}Model")(length, **settings)
    return getattr(darts_cz, f"{name}Model")(length, augment=augment, **settings)
