"""The training loop, for pretraining and for fine-tuning alike."""

from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor

from darts_cz.analog.muon import Muon
from darts_cz.analog.network import AnalogNetwork, loss_of
from darts_cz.analog.rows import Rows

Batch = tuple[Rows, Tensor, Tensor]
WARM_UP = 0.05


class Schedule(NamedTuple):
    """The rate warms up, and then falls to zero. AdamW trains whatever Muon does not."""

    steps: int
    rate: float
    decay: float = 0.0
    uses_muon: bool = False


def train(network: AnalogNetwork, next_batch: Callable[[], Batch], schedule: Schedule) -> None:
    """A batch is rows, labels and weights."""
    weights: list[Tensor] = [value for value in network.parameters() if value.numel()]
    matrices = [value for value in weights if schedule.uses_muon and value.ndim == 2]
    others = [value for value in weights if not schedule.uses_muon or value.ndim != 2]
    muon, steps = Muon(matrices, schedule.decay), schedule.steps
    adam = torch.optim.AdamW(others, betas=(0.9, 0.98), weight_decay=schedule.decay, fused=True)
    for step in range(steps):
        rate = schedule.rate * min((step + 1) / (WARM_UP * steps + 1), 1 - step / steps)
        adam.param_groups[0]["lr"] = rate
        rows, labels, row_weights = next_batch()
        network.zero_grad()
        loss_of(rows, network(rows), labels, row_weights).backward()
        torch.nn.utils.clip_grad_norm_(weights, 1.0, foreach=True)
        adam.step()
        muon.step(rate)
