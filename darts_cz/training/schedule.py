"""The steps of an ordinary Lightning fit, and the random numbers that it would draw in each."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import NamedTuple

import torch
from pytorch_lightning import Trainer
from torch import Generator, Tensor


class Step(NamedTuple):
    epoch: int
    batch: int
    rows: int
    ends_epoch: bool
    validates: bool


@dataclass(frozen=True)
class Schedule:
    """Which batches a trainer would run over `windows` shuffled rows, and when it validates."""

    trainer: Trainer
    windows: int
    batch_size: int
    has_validation: bool

    @property
    def batches(self) -> int:
        whole = math.ceil(self.windows / self.batch_size)
        limit = self.trainer.limit_train_batches
        return min(whole, limit) if isinstance(limit, int) else int(whole * limit)

    def __len__(self) -> int:
        """The number of steps, or 0 where nothing ends the fit. Lightning's "no limit" is -1."""
        limits = [self.trainer.max_steps] if self.trainer.max_steps >= 0 else []
        epochs = self.trainer.max_epochs
        if epochs is not None and epochs >= 0:
            limits.append(epochs * self.batches)
        return min(limits, default=0) if self.batches else 0

    def __iter__(self) -> Iterator[Step]:
        batches = self.batches
        interval = self.trainer.val_check_interval
        every = self.trainer.check_val_every_n_epoch
        interval = interval if isinstance(interval, int) else max(1, int(batches * (interval or 1)))
        for done in range(len(self)):
            epoch, batch = divmod(done, batches)
            rows = min(self.batch_size, self.windows - batch * self.batch_size)
            due = (batch + 1 if every else done + 1) % interval == 0
            validates = self.has_validation and due and (epoch + 1) % (every or 1) == 0
            yield Step(epoch, batch, rows, batch + 1 == batches, validates)

    def chunks(self, length: int) -> Iterator[list[Step]]:
        steps = iter(self)
        while chunk := list(islice(steps, length)):
            yield chunk


class Dropout(NamedTuple):
    """One call of a dropout layer: its chance, and an empty tensor laid out like its input."""

    chance: float
    like: Tensor


class SeedStream:
    """Draws what torch's global stream would in one fit: the order of the rows, and dropout."""

    def __init__(self, state: Tensor, windows: int, dropouts: Sequence[Dropout]) -> None:
        self.windows = windows
        self.dropouts = dropouts
        self.generator = Generator()
        self.generator.set_state(state)
        self.order = torch.empty(0)

    def draw(self, step: Step) -> tuple[Tensor, list[Tensor]]:
        """Return a step's rows, and which cells each dropout keeps. Call it for every step."""
        if step.batch == 0:
            self._seed()  # A DataLoader draws one for its workers, and its sampler the next.
            shuffler = Generator().manual_seed(self._seed())
            self.order = torch.randperm(self.windows, generator=shuffler)
        rows, self.order = self.order[: step.rows], self.order[step.rows :]
        masks = []
        for chance, like in self.dropouts:
            mask = like.new_empty_strided((step.rows, *like.shape[1:]), like.stride())
            masks.append(mask.bernoulli_(1 - chance, generator=self.generator))
        if step.validates:
            self._seed()
        return rows, masks

    def _seed(self) -> int:
        return int(torch.empty((), dtype=torch.int64).random_(generator=self.generator))
