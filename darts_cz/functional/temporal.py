"""Linear maps along the time axis of `(batch, time, channels)` tensors."""

import torch
from torch import Tensor
from torch.nn.functional import embedding_bag


def replace_frequencies(z: Tensor, bins: Tensor, source: Tensor | None = None) -> Tensor:
    """Take the real FFT's bins marked in `(batch, bins, 1)` from `source`, or else zero them."""
    difference = torch.fft.rfft(-z if source is None else source - z, dim=1)
    return z + torch.fft.irfft(difference * bins, n=z.shape[1], dim=1)


def reorder_frequencies(z: Tensor, order: Tensor) -> Tensor:
    """Give each bin of the real FFT the value of the bin that `(batch, bins)` `order` names."""
    return torch.fft.irfft(take_steps(torch.fft.rfft(z, dim=1), order), n=z.shape[1], dim=1)


def patch_steps(length: int, patch: int, stride: int, device: torch.device) -> Tensor:
    """Return the `(patches, patch)` steps of overlapping patches. A short tail is left out."""
    return torch.arange(length, device=device).unfold(0, patch, stride)


def reorder_patches(z: Tensor, steps: Tensor, order: Tensor) -> Tensor:
    """Put patch `order[row, i]` in place of patch `i`, and average where patches overlap."""
    rows, length, channels = z.shape
    places, by_place = steps.flatten().sort(stable=True)
    bounds = torch.searchsorted(places, torch.arange(length + 1, device=z.device))
    patch = steps.shape[1]
    firsts = _flat_steps(z, steps[order, 0]).view(rows, -1)
    which_patch = (by_place // patch).expand(rows, -1)
    sources = firsts.gather(1, which_patch).add_(by_place % patch).flatten()
    starts = bounds[:-1] + len(places) * torch.arange(rows, device=z.device)[:, None]
    # One pass takes each step's sources and adds them up, with no copy of the patches.
    sums = embedding_bag(sources, z.reshape(-1, channels), starts.flatten(), mode="sum")
    cover = bounds.diff().to(z.dtype)[:, None]
    return sums.view(z.shape).addcmul(z, (cover == 0).to(z.dtype)).div_(cover.clamp_min(1))


def resample(z: Tensor, positions: Tensor) -> Tensor:
    """Read each row at the `(batch, time)` fractional steps, by linear interpolation."""
    below = positions.floor().long()
    above = (below + 1).clamp_max(z.shape[1] - 1)
    return torch.lerp(take_steps(z, below), take_steps(z, above), (positions - below)[..., None])


def moving_average(z: Tensor, radius: int) -> Tensor:
    """Average each step with `radius` neighbours on each side, repeating the ends."""
    padded = torch.cat([z[:, :1].expand(-1, radius, -1), z, z[:, -1:].expand(-1, radius, -1)], 1)
    length = z.shape[1]
    width = 2 * radius + 1
    total = padded[:, :length]
    for shift in range(1, width):
        total = total + padded[:, shift : shift + length]
    return total / width


def fill_invalid(z: Tensor, valid: Tensor) -> Tensor:
    """Replace invalid cells by the last valid one before them, or else by the first after."""
    valid = valid.expand_as(z)
    steps = torch.arange(z.shape[1], device=z.device)[:, None]
    first = valid.byte().argmax(dim=1, keepdim=True)
    return z.where(valid, 0).gather(1, torch.where(valid, steps, first).cummax(dim=1).values)


def take_steps(z: Tensor, steps: Tensor) -> Tensor:
    """Read each row at its own `(batch, count)` steps."""
    # Copying whole steps is several times as fast as gathering cell by cell.
    return z.flatten(0, 1).index_select(0, _flat_steps(z, steps)).unflatten(0, steps.shape)


def _flat_steps(z: Tensor, steps: Tensor) -> Tensor:
    return (steps + z.shape[1] * torch.arange(len(z), device=z.device)[:, None]).flatten()
