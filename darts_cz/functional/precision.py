"""Keeps the arithmetic as precise as the data, on any device and under autocast."""

from contextlib import AbstractContextManager, nullcontext

import torch
from torch import Tensor


def in_float64(z: Tensor) -> Tensor:
    """Detach and widen, on the tensor's own device unless that is MPS, which lacks float64."""
    return (z.detach().cpu() if z.is_mps else z.detach()).double()


def full_precision(like: Tensor) -> AbstractContextManager[object]:
    """Switch autocast off, which would round float32 products to 16 bits."""
    device = like.device.type
    if torch.amp.is_autocast_available(device) and torch.is_autocast_enabled(device):
        return torch.autocast(device, enabled=False)
    return nullcontext()
