"""Scales the part of a matrix that lies outside its leading singular vectors."""

from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from scipy.linalg import blas
from torch import Tensor

from darts_cz.functional.on_cpu import has_long_rows, suits_numpy
from darts_cz.functional.precision import full_precision

# Below this share of the largest, a singular value is float32 rounding and not data.
NEGLIGIBLE = 2e-7


class Blend(NamedTuple):
    """`scale` times a matrix, plus `projected` times its projection on each vector of a basis."""

    basis: Any
    scale: Any
    projected: Any

    @classmethod
    def of(
        cls, values: NDArray, vectors: Any, kept: Any, lam: Any, may_complement: bool = True
    ) -> "Blend | None":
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
            if over_rows and has_long_rows(z):
                return self._as_one_product(z)
            return torch.from_numpy(self._on_array(z.numpy(), over_rows))
        work = z.float() if z.element_size() < torch.float32.itemsize else z
        basis = torch.as_tensor(self.basis).to(work)
        with full_precision(z):
            left, right = (basis, basis.mT @ work) if over_rows else (work @ basis, basis.mT)
            if z.ndim == 2:
                return work.addmm(left, right, beta=self.scale, alpha=self.projected).to(z.dtype)
            projection = (left * self.projected.to(work)) @ right
            return projection.addcmul(work, self.scale.to(work)).to(z.dtype)

    def _as_one_product(self, z: Tensor) -> Tensor:
        """It passes over long rows once, on all of torch's threads."""
        weights = self.scale * np.eye(len(z)) + self.projected * self.basis @ self.basis.T
        with full_precision(z):
            return torch.from_numpy(weights).to(z) @ z

    def _on_array(self, z: NDArray, over_rows: bool) -> NDArray:
        basis = self.basis.astype(z.dtype)
        gemm = blas.sgemm if z.itemsize == 4 else blas.dgemm
        # BLAS reads by columns, so it gets the transpose. Its last call also scales and adds.
        if over_rows:
            left, right = gemm(1.0, z.T, basis), basis.T
        else:
            left, right = basis, gemm(1.0, basis.T, z.T)
        return gemm(self.projected, left, right, self.scale, z.T).T
