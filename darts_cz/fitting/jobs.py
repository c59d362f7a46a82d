"""What a trainer takes and gives, and the trainer that runs one ordinary Darts fit at a time."""

import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from math import nan
from typing import Any, NamedTuple

from darts_cz.augmenters import Augmenter
from darts_cz.training.averaging import KeepBest


class Recipe(NamedTuple):
    """One of the fits that share a model's settings and data."""

    augmenter: Augmenter
    seed: int


@dataclass(frozen=True)
class TrainingJob:
    """A model's spec, the arguments of its `fit`, and whether it ends on its best weights."""

    spec: Any
    arguments: dict[str, Any]
    keep_best: bool = False

    def fit(self, model: Any) -> Any:
        return self.spec.fit(model, self.arguments)


@dataclass(frozen=True)
class Fitted:
    """A trained model.

    Attributes
    ----------
    model
        A drop-in, which forecasts in the scaled units that it was trained in.
    seconds
        The time of its training, or its share of that of a stack.
    validation_loss
        The loss of the weights that `keep_best` kept.
    """

    model: Any
    seed: int
    seconds: float
    validation_loss: float = nan


def train_in_turn(job: TrainingJob, members: Sequence[Recipe]) -> Iterator[Fitted | Exception]:
    """Yield each member's fit, or the error that ended it."""
    for augmenter, seed in members:
        started = time.perf_counter()
        best = KeepBest()
        watchers = [best] if job.keep_best else []
        try:
            model = job.fit(job.spec.build(augmenter, seed, watchers))
        except Exception as error:
            yield error
        else:
            loss = nan if best.weights is None else best.loss
            yield Fitted(model, seed, time.perf_counter() - started, loss)
