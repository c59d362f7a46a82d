"""Forecasts beyond a short output, made by feeding a model its own forecasts as Darts does.

Two models with the same error one step ahead can differ widely there: one keeps a season's
swings, and the other lets them fade.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from darts_cz.augmenters.core.data import TrainingData
from darts_cz.augmenters.core.window import Window

MOST_SERIES, MOST_STEPS, FEWEST_ORIGINS, MOST_ORIGINS = 8, 24, 4, 32


@dataclass(frozen=True)
class Rollout:
    """Real stretches that are `steps - chunk` longer than the training windows in `like`."""

    like: Window
    target: Tensor
    covariates: Tensor
    chunk: int
    steps: int

    @classmethod
    def of(cls, data: TrainingData, first_start: int) -> "Rollout | None":
        """From windows that start here or later, if the output is short beside the input."""
        sample = data.sample
        labels = data.reading.labels_in(sample)
        chunk = len(labels)
        steps = min(sample.input_end, MOST_STEPS) // chunk * chunk
        if labels[0] != sample.input_end or steps <= 2 * chunk:
            return None
        length, targets, covariates = sample.duration + steps - chunk, [], []
        for index in range(min(len(data.series), MOST_SERIES)):
            history = data.series[index]
            starts = np.arange(first_start, len(history.target) - length + 1)
            if history.starts is not None:
                starts = starts[history.starts[starts] > 0]
            times = starts[:: 1 + len(starts) // MOST_ORIGINS, None] + np.arange(length)
            times = times[np.isfinite(history.target[times]).all(axis=(1, 2))]
            targets.append(torch.from_numpy(history.target[times]))
            covariates.append(torch.from_numpy(history.covariates[times]))
        if sum(map(len, targets)) < FEWEST_ORIGINS:
            return None
        return cls(sample, torch.cat(targets), torch.cat(covariates), chunk, steps)

    def errors(self, forecast: Callable[[Window], Tensor]) -> Tensor:
        """Each channel's mean squared error. `forecast` gives `(rows, chunk, channels)` values."""
        path, origin = self.target.clone(), self.like.input_end
        for done in range(0, self.steps, self.chunk):
            times = slice(done, done + self.like.duration)
            covariates = None if self.like.covariates is None else self.covariates[:, times]
            window = self.like._replace(target=path[:, times], covariates=covariates)
            path[:, origin + done : origin + done + self.chunk] = forecast(window)
        return (path - self.target)[:, origin : origin + self.steps].square().mean(dim=(0, 1))
