"""The discrete wavelet transform along the time axis, as two matrices from PyWavelets."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np
import pywt
import torch
from torch import Tensor

WAVELETS = tuple(pywt.wavelist(kind="discrete"))


class Wavelets(NamedTuple):
    """`analysis` is `(coefficients, time)`, whose first `coarse` rows are the approximation."""

    analysis: Tensor
    synthesis: Tensor
    coarse: int

    def replace(self, z: Tensor, marked: Tensor, source: Tensor | None = None) -> Tensor:
        """Take those marked in `(batch, coefficients, 1)` from `source`, or zero them."""
        difference = (-z if source is None else source - z).mT @ self.analysis.T
        return z + ((difference * marked.mT) @ self.synthesis.T).mT


@lru_cache(maxsize=4)
def wavelets(
    length: int, name: str, levels: int, dtype: torch.dtype, device: torch.device
) -> Wavelets:
    """A window that is too short for so many levels gets as many as it can take, or one."""
    levels = max(1, min(levels, pywt.dwt_max_level(length, name)))
    parts = pywt.wavedec(np.eye(length), name, level=levels, axis=0)
    ends = np.cumsum([len(part) for part in parts])
    synthesis = pywt.waverec(np.split(np.eye(ends[-1]), ends[:-1]), name, axis=0)[:length]
    matrices = (torch.from_numpy(m).to(device, dtype) for m in (np.concatenate(parts), synthesis))
    return Wavelets(next(matrices), next(matrices), len(parts[0]))
