"""Singular values and vectors, from the Gram matrix of a batch's smaller side."""

import math
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from scipy.linalg import blas, lapack
from torch import Tensor

from darts_cz.functional.on_cpu import has_long_rows, suits_numpy
from darts_cz.functional.precision import full_precision, in_float64

# The products of so many columns are summed in float32, and those sums in float64. Their rounding
# errors then average out, to under 1e-7 of the largest squared singular value.
BLOCK = 256
# So that will do where the smallest one is above this share of it, and far from underflow.
FAINTEST_SHARE, SMALLEST_SQUARE = 1e-5, 1e-20


def decompose(z: Tensor, tall: bool) -> tuple[NDArray, Any]:
    """Return the singular values, largest first, and the smaller side's vectors, largest last."""
    if has_long_rows(z) and (decomposed := _in_float32(z)):
        return decomposed
    # A Gram matrix squares the condition number, which is why it is otherwise taken in float64.
    if suits_numpy(z):
        precise = z.numpy().astype(float) if z.dtype == torch.float32 else normalised(z).numpy()
        # Only the upper half is computed, and read.
        gram = blas.dsyrk(1.0, precise.T, trans=not tall)
        squares, vectors, _ = lapack.dsyevd(_finite(gram), overwrite_a=True)
    else:
        wide = normalised(z).mT if tall else normalised(z)
        found, vectors = torch.linalg.eigh(_finite(wide @ wide.mT))
        squares = found.numpy(force=True)
    return np.sqrt(np.maximum(squares[..., ::-1], 0)), vectors


def normalised(z: Tensor) -> Tensor:
    """A multiple of each matrix, in float64, whose squares neither overflow nor vanish."""
    precise = in_float64(z)
    if z.dtype != torch.float64 or not z.numel():
        return precise
    largest = precise.abs().amax(dim=(-2, -1), keepdim=True)
    return precise / largest.masked_fill(largest == 0, 1)


def _in_float32(z: Tensor) -> tuple[NDArray, NDArray] | None:
    """`decompose` for long rows, or None where float32 would lose what the data holds."""
    # What all rows share would swamp their differences, so the others are taken less the first.
    apart = z - z[0]
    apart[0] = z[0]
    add_first = np.eye(len(z))
    add_first[:, 0] = 1
    gram = _gram_by_blocks(apart).numpy()
    if not np.isfinite(gram).all():
        return None
    squares, vectors, _ = lapack.dsyevd(add_first @ gram @ add_first.T)
    if squares[0] < max(FAINTEST_SHARE * squares[-1], SMALLEST_SQUARE):
        return None
    return np.sqrt(squares[::-1]), vectors


def _gram_by_blocks(z: Tensor) -> Tensor:
    whole = z.shape[1] // BLOCK * BLOCK
    blocks, rest = z[:, :whole].unflatten(1, (-1, BLOCK)).swapaxes(0, 1), z[:, whole:]
    with full_precision(z):
        return (blocks @ blocks.mT).sum(dim=0, dtype=torch.float64) + rest @ rest.T


def _finite(gram: Any) -> Any:
    if not math.isfinite(gram.sum()):
        raise ValueError("Cannot decompose a batch that holds NaN or infinite values.")
    return gram
