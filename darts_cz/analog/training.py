"""The training loop, for pretraining and for fine-tuning alike."""

from collections.abc import Callable

import torch
from torch import Tensor

from darts_cz.analog.network import AnalogNetwork, loss_of
from darts_cz.analog.rows import Rows

Batch = tuple[Rows, Tensor, Tensor]
WARM_UP = 0.05


def train(
    network: AnalogNetwork,
    next_batch: Callable[[], Batch],
    steps: int,
    rate: float,
    decay: float = 0.0,
) -> None:
    """AdamW, at a rate that warms up and then falls to zero. A batch is rows, labels, weights."""
    weights = [value for value in network.parameters() if value.numel()]
    optimiser = torch.optim.AdamW(weights, rate, betas=(0.9, 0.98), weight_decay=decay, fused=True)
    for step in range(steps):
        share = min((step + 1) / (WARM_UP * steps + 1), 1 - step / steps)
        optimiser.param_groups[0]["lr"] = rate * share
        rows, labels, row_weights = next_batch()
        optimiser.zero_grad()
        loss_of(rows, network(rows), labels, row_weights).backward()
        torch.nn.utils.clip_grad_norm_(weights, 1.0, foreach=True)
        optimiser.step()
