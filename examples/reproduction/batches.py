"""Ways to deal an epoch's rows into batches: at random, or by FOMA's near neighbours.

Kaufman and Azencot (2024) measure nearness between labels. Each way uses every row once.
"""

from collections.abc import Callable, Iterator
from functools import partial

import torch
from torch import Tensor

LEAST_NEARNESS = 1e-9  # Above zero, so that rows can be drawn even where all are tied.


def random_batches(labels: Tensor, size: int) -> Iterator[Tensor]:
    return iter(torch.randperm(len(labels)).split(size))


def near_batches(labels: Tensor, size: int, drawn: bool) -> Iterator[Tensor]:
    """A random row, with its nearest rows or with ones `drawn` by the inverse of their distance."""
    left = torch.randperm(len(labels))
    while len(left) > size:
        anchor, left = left[:1], left[1:]
        nearness = 1 / (labels[left] - labels[anchor]).norm(dim=1)
        # A tie is as near as the nearest row that differs.
        nearest = nearness.nan_to_num(posinf=0).max().clamp_min(LEAST_NEARNESS)
        if drawn:
            picks = nearness.clamp_max(nearest).multinomial(size - 1)
        else:
            picks = nearness.topk(size - 1).indices
        yield torch.cat([anchor, left[picks]])
        left = left[~torch.isin(left, left[picks])]
    yield left


BATCHES: dict[str, Callable[[Tensor, int], Iterator[Tensor]]] = {
    "random": random_batches,
    "nearest": partial(near_batches, drawn=False),
    "near": partial(near_batches, drawn=True),
}
