"""Comfort-zone's kernel, from the Gram matrix of a batch's smaller side."""

import math
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import ArrayLike, NDArray
from scipy.linalg import lapack
from torch import Tensor

from darts_cz.functional.on_cpu import one_thread, suits_numpy

# Below this share of the largest, a singular value is float32 rounding and not data.
NEGLIGIBLE = 2e-7


def scale_down(z: Tensor, lam: float | Tensor, rho: float) -> Tensor:
    """Multiply the small singular values of a matrix by `lam`.

    Parameters
    ----------
    z
        A `(batch, features)` matrix, or `(..., batch, features)` for several, each on its own.
        The result has its dtype and device. Gradients flow to it, with the singular vectors
        held fixed.
    lam
        The factor for the small singular values: one number, or one for each matrix.
    rho
        The leading singular values that sum to at most this share of the total are kept.
        At least one is kept, unless `rho` is 0.
    """
    if z.ndim < 2 or not z.is_floating_point():
        raise ValueError(
            f"z must be a floating-point (batch, features) matrix, got {z.dtype} {tuple(z.shape)}."
        )
    if not 0 <= rho <= 1:
        raise ValueError(f"rho must be between 0 and 1, got {rho}.")
    tall = z.shape[-2] > z.shape[-1]
    with one_thread(z):
        values, vectors = _decompose(z, tall)
        blend = _Blend.of(values, vectors, kept_count(values, rho), lam)
        return z.clone() if blend is None else blend.apply(z, over_rows=not tall)


def scale_down_map(
    z: Tensor, lam: ArrayLike, rho: float, rank: ArrayLike | None = None
) -> Callable[[Tensor], Tensor]:
    """Return `scale_down` as a linear map over rows, for anything that must move with `z`.

    The map takes any tensor with as many rows as all of `z`'s matrices together. A `rank` keeps
    that many singular values, whatever `rho` is.
    """
    tall = z.shape[-2] > z.shape[-1]
    with one_thread(z):
        values, vectors = _decompose(z, tall)
    kept = kept_count(values, rho) if rank is None else np.asarray(rank)
    blend = _Blend.of(values, vectors, kept, lam, may_complement=not tall)
    if blend is None:
        return lambda other: other
    if tall:
        over_rows = normalised(z) @ torch.as_tensor(blend.basis)
        blend = blend._replace(basis=torch.nn.functional.normalize(over_rows, dim=-2))

    def move(other: Tensor) -> Tensor:
        matrix = other.reshape(*z.shape[:-1], -1)
        with one_thread(matrix):
            return blend.apply(matrix, over_rows=True).reshape(other.shape)

    return move


def singular_values(z: Tensor) -> list[float]:
    """Return the singular values of a matrix, largest first."""
    return torch.linalg.svdvals(in_float64(z)).tolist()


def kept_count(values: ArrayLike, rho: float) -> Any:
    """Count the leading singular values that `rho` leaves unchanged, along the last axis."""
    running = np.add.accumulate(values, axis=-1)
    # Offset data has one value above the share alone; scaling it would shrink the whole batch.
    kept = 1 + (running[..., 1:] <= rho * running[..., -1:]).sum(axis=-1)
    return kept if rho > 0 else 0 * kept  # Zero for each matrix.


def in_float64(z: Tensor) -> Tensor:
    """Detach and widen, on the tensor's own device unless that is MPS, which lacks float64."""
    return (z.detach().cpu() if z.is_mps else z.detach()).double()


def normalised(z: Tensor) -> Tensor:
    """A multiple of each matrix, in float64, whose squares neither overflow nor vanish."""
    precise = in_float64(z)
    if z.dtype != torch.float64 or not z.numel():
        return precise
    largest = precise.abs().amax(dim=(-2, -1), keepdim=True)
    return precise / largest.masked_fill(largest == 0, 1)


def _decompose(z: Tensor, tall: bool) -> tuple[NDArray, Any]:
    """Return the singular values, largest first, and the smaller side's vectors, largest last."""
    # A Gram matrix squares the condition number, which is why it is taken in float64.
    if suits_numpy(z):
        precise = z.numpy().astype(float) if z.dtype == torch.float32 else normalised(z).numpy()
        squares, vectors, _ = lapack.dsyevd(_gram(precise, tall))
    else:
        found, vectors = torch.linalg.eigh(_gram(normalised(z), tall))
        squares = found.numpy(force=True)
    return np.sqrt(np.maximum(squares[..., ::-1], 0)), vectors


def _gram(z: Any, tall: bool) -> Any:
    gram = z.swapaxes(-2, -1) @ z if tall else z @ z.swapaxes(-2, -1)
    if not math.isfinite(gram.sum()):
        raise ValueError("Cannot decompose a batch that holds NaN or infinite values.")
    return gram


class _Blend(NamedTuple):
    """`scale` times a matrix, plus `projected` times its projection on each vector of a basis."""

    basis: Any
    scale: Any
    projected: Any

    @classmethod
    def of(
        cls, values: NDArray, vectors: Any, kept: Any, lam: Any, may_complement: bool = True
    ) -> "_Blend | None":
        """Keep the part along the last `kept` vectors, and multiply the rest by `lam`."""
        size = values.shape[-1]
        if values.ndim == 1:
            if kept >= size or values[int(kept)] <= NEGLIGIBLE * values[0]:
                return None
            # Projecting on the smaller group of vectors gives the same for less.
            if may_complement and kept > size - kept:
                return cls(vectors[:, : size - kept], 1.0, float(lam) - 1)
            return cls(vectors[:, size - kept :], float(lam), 1 - float(lam))
        noisy = kept < (values > NEGLIGIBLE * values[..., :1]).sum(axis=-1)
        if not noisy.any():
            return None
        scale = np.where(noisy, lam.numpy(force=True) if isinstance(lam, Tensor) else lam, 1.0)
        most = int(np.max(np.where(noisy, kept, 0)))
        is_kept = np.arange(most, 0, -1) <= np.asarray(kept)[..., None]
        projected = (1 - scale[..., None]) * is_kept
        return cls(
            basis=vectors[..., size - most :],
            scale=torch.from_numpy(scale[..., None, None]),
            projected=torch.from_numpy(projected[..., None, :]),
        )

    def apply(self, z: Tensor, over_rows: bool) -> Tensor:
        if isinstance(self.basis, np.ndarray) and suits_numpy(z):
            return torch.from_numpy(self._on_array(z.numpy(), over_rows))
        work = z.float() if z.element_size() < torch.float32.itemsize else z
        basis = torch.as_tensor(self.basis).to(work)
        with full_precision(z):
            left, right = (basis, basis.mT @ work) if over_rows else (work @ basis, basis.mT)
            if z.ndim == 2:
                return work.addmm(left, right, beta=self.scale, alpha=self.projected).to(z.dtype)
            projection = (left * self.projected.to(work)) @ right
            return projection.addcmul(work, self.scale.to(work)).to(z.dtype)

    def _on_array(self, z: NDArray, over_rows: bool) -> NDArray:
        basis = self.basis.astype(z.dtype)
        scaled = self.projected * basis
        result = scaled @ (basis.T @ z) if over_rows else (z @ basis) @ scaled.T
        result += z if self.scale == 1 else self.scale * z
        return result


def full_precision(like: Tensor) -> AbstractContextManager[object]:
    """Switch autocast off, which would round float32 products to 16 bits."""
    device = like.device.type
    if torch.amp.is_autocast_available(device) and torch.is_autocast_enabled(device):
        return torch.autocast(device, enabled=False)
    return nullcontext()
