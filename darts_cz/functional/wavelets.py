"""The discrete wavelet transform along the time axis, from PyWavelets."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np
import pywt
import torch
from numpy.typing import NDArray
from torch import Tensor

WAVELETS = tuple(pywt.wavelist(kind="discrete"))
# Up to this many steps, one product with the transform's matrix is faster than its filters.
LONGEST_BY_MATRIX = 512


@dataclass(frozen=True)
class Wavelets:
    """The transform of windows of one length. The approximation's coefficients come first."""

    length: int
    name: str
    levels: int

    @cached_property
    def level_sizes(self) -> list[int]:
        parts = pywt.wavedec(np.zeros(self.length), self.name, level=self.levels)
        return [len(part) for part in parts]

    def replace(self, z: Tensor, marked: Tensor, source: Tensor | None = None) -> Tensor:
        """Take those marked in `(batch, coefficients, 1)` from `source`, or zero them."""
        difference = (-z if source is None else source - z).mT
        coefficients = self._apply(self._analyse, difference) * marked.mT
        return z + self._apply(self._synthesise, coefficients).mT

    def _analyse(self, values: NDArray) -> NDArray:
        return np.concatenate(pywt.wavedec(values, self.name, level=self.levels), axis=-1)

    def _synthesise(self, coefficients: NDArray) -> NDArray:
        parts = np.split(coefficients, np.cumsum(self.level_sizes)[:-1], axis=-1)
        return pywt.waverec(parts, self.name)[..., : self.length]

    def _apply(self, transform: Callable[[NDArray], NDArray], values: Tensor) -> Tensor:
        if self.length > LONGEST_BY_MATRIX:
            return torch.from_numpy(transform(values.numpy(force=True))).to(values)
        return values @ _matrix(transform, values.shape[-1], values.dtype, values.device).T


@lru_cache(maxsize=8)
def _matrix(
    transform: Callable[[NDArray], NDArray], size: int, dtype: torch.dtype, device: torch.device
) -> Tensor:
    return torch.from_numpy(transform(np.eye(size)).T.copy()).to(device, dtype)


@lru_cache(maxsize=4)
def wavelets(length: int, name: str, levels: int) -> Wavelets:
    """A window that is too short for so many levels gets as many as it can take, or one."""
    return Wavelets(length, name, max(1, min(levels, pywt.dwt_max_level(length, name))))
