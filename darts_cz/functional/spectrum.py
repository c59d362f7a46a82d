"""Comfort-zone's kernel: it multiplies a batch's small singular values by one factor."""

from bisect import bisect_right
from collections.abc import Callable
from itertools import accumulate
from typing import Any

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor

from darts_cz.functional.blend import Blend
from darts_cz.functional.gram import decompose, normalised
from darts_cz.functional.on_cpu import one_thread
from darts_cz.functional.precision import in_float64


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
        values, vectors = decompose(z, tall)
        blend = Blend.of(values, vectors, kept_count(values, rho), lam)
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
        values, vectors = decompose(z, tall)
    kept = kept_count(values, rho) if rank is None else np.asarray(rank)
    blend = Blend.of(values, vectors, kept, lam, may_complement=not tall)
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
    values = np.asarray(values)
    if values.ndim > 1:
        return np.array([kept_count(row, rho) for row in values], dtype=int)
    if rho == 0 or not len(values):
        return 0
    # In plain Python, which is quicker than NumPy on a few dozen numbers.
    running = list(accumulate(values.tolist()))
    # Offset data has one value above the share alone; scaling it would shrink the whole batch.
    return max(1, bisect_right(running, rho * running[-1]))
