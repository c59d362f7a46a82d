"""Comfort-zone's kernel, from the Gram matrix of a batch's smaller side."""

import math
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from itertools import accumulate
from typing import Any, TypeVar

import numpy as np
import torch
from torch import Tensor

# Below this share of the largest, a singular value is float32 rounding and not data.
NEGLIGIBLE = 2e-7
TINY = 8192
Matrix = TypeVar("Matrix", Tensor, np.ndarray)


def scale_down(z: Tensor, lam: float, rho: float) -> Tensor:
    """Multiply the small singular values of a matrix by `lam`.

    Parameters
    ----------
    z
        A `(batch, features)` matrix. The result has its dtype and device. Gradients flow to it,
        with the singular vectors held fixed.
    lam
        The factor for the small singular values.
    rho
        The leading singular values that sum to at most this share of the total are kept.
        At least one is kept, unless `rho` is 0.
    """
    if z.ndim != 2 or not z.is_floating_point():
        raise ValueError(
            f"z must be a floating-point (batch, features) matrix, got {z.dtype} {tuple(z.shape)}."
        )
    if not 0 <= rho <= 1:
        raise ValueError(f"rho must be between 0 and 1, got {rho}.")
    tall = z.shape[0] > z.shape[1]
    # On a matrix this small the time goes into the calls, and NumPy's are cheaper.
    tiny = z.is_cpu and z.numel() <= TINY and z.element_size() >= 4 and not z.requires_grad
    precise: Any = z.numpy().astype(np.float64) if tiny else in_float64(z)
    values, vectors = _decompose(precise, tall)
    kept = kept_count(values, rho)
    if _is_noise_free(values, kept):
        return z.clone()
    if tiny:
        return torch.from_numpy(_blend(precise, vectors, kept, lam, not tall)).to(z.dtype)
    return _blend_tensor(z, vectors, kept, lam, over_rows=not tall)


def scale_down_map(
    z: Tensor, lam: float, rho: float, rank: int | None = None
) -> Callable[[Tensor], Tensor]:
    """Return `scale_down` as a linear map over rows, for anything that must move with `z`.

    The map takes any `(batch, ...)` tensor. A `rank` keeps that many singular values, whatever
    `rho` is.
    """
    precise = in_float64(z)
    tall = z.shape[0] > z.shape[1]
    values, vectors = _decompose(precise, tall)
    kept = kept_count(values, rho) if rank is None else rank
    if _is_noise_free(values, kept):
        return lambda other: other
    if tall:
        vectors = precise @ vectors[:, len(values) - kept :]
        vectors /= torch.linalg.vector_norm(vectors, dim=0)
    return lambda other: _blend_tensor(
        other.reshape(len(other), -1), vectors, kept, lam, over_rows=True
    ).reshape(other.shape)


def singular_values(z: Tensor) -> list[float]:
    """Return the singular values of a matrix, largest first."""
    return _decompose(in_float64(z), tall=z.shape[0] > z.shape[1])[0]


def kept_count(values: list[float], rho: float) -> int:
    """Count the leading singular values that `rho` leaves unchanged."""
    running = list(accumulate(values, initial=0.0))
    limit = rho * running[-1]
    kept = sum(total <= limit for total in running) - 1
    # Offset data has one value above the share alone; scaling it would shrink the whole batch.
    return max(kept, 1) if rho > 0 else 0


def in_float64(z: Tensor) -> Tensor:
    """Detach and widen, on the tensor's own device unless that is MPS, which lacks float64."""
    return (z.detach().cpu() if z.is_mps else z.detach()).double()


def _decompose(z: Matrix, tall: bool) -> tuple[list[float], Matrix]:
    """Return the singular values, largest first, and the smaller side's vectors, largest last."""
    # A Gram matrix squares the condition number, which is why `z` is in float64.
    gram = z.T @ z if tall else z @ z.T
    if not math.isfinite(gram.trace()):
        raise ValueError("Cannot decompose a batch that holds NaN or infinite values.")
    squares, vectors = (torch if isinstance(gram, Tensor) else np).linalg.eigh(gram)
    return [math.sqrt(max(square, 0.0)) for square in reversed(squares.tolist())], vectors


def _is_noise_free(values: list[float], kept: int) -> bool:
    return kept >= len(values) or values[kept] <= NEGLIGIBLE * values[0]


def _blend(z: Matrix, vectors: Matrix, kept: int, lam: float, over_rows: bool) -> Matrix:
    """Keep the part of `z` along the last `kept` vectors, and multiply the rest by `lam`."""
    size, count = vectors.shape
    # With a full basis, projecting on the smaller group of vectors gives the same for less.
    if count == size and kept > size - kept:
        basis, own, projected = vectors[:, : size - kept], 1.0, lam - 1
    else:
        basis, own, projected = vectors[:, count - kept :], lam, 1 - lam
    left, right = (basis, basis.T @ z) if over_rows else (z @ basis, basis.T)
    if isinstance(z, Tensor):
        return z.addmm(left, right, beta=own, alpha=projected)
    return own * z + (projected * left) @ right


def _blend_tensor(z: Tensor, vectors: Tensor, kept: int, lam: float, over_rows: bool) -> Tensor:
    work = z.float() if z.element_size() < 4 else z
    with full_precision(z):
        return _blend(work, vectors.to(work), kept, lam, over_rows).to(z.dtype)


def full_precision(like: Tensor) -> AbstractContextManager[object]:
    """Switch autocast off, which would round float32 products to 16 bits."""
    device = like.device.type
    if torch.amp.is_autocast_available(device) and torch.is_autocast_enabled(device):
        return torch.autocast(device, enabled=False)
    return nullcontext()
