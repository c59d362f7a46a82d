"""Augmenters that edit the wavelet coefficients of the joined window, and of its covariates."""

from dataclasses import dataclass, field
from typing import Annotated

import torch
from torch import Tensor

from darts_cz.augmenters.core import draws
from darts_cz.augmenters.core.base import Augmenter, Chance
from darts_cz.augmenters.core.draws import Random
from darts_cz.augmenters.core.settings import SHARE, Between, Choice, Search
from darts_cz.augmenters.core.window import Transform, Window
from darts_cz.functional.wavelets import WAVELETS, Wavelets, wavelets


@dataclass(frozen=True)
class WaveletEdit(Augmenter, abstract=True):
    """Edits a random share of the coefficients at each level.

    Parameters
    ----------
    rate, coarse_rate
        The chance for each detail coefficient, and for each of the approximation's.
    wavelet
        Any discrete wavelet of PyWavelets.
    levels
        How many levels of detail there are, if the window is long enough.
    """

    reads_time = True

    p: Chance = field(default=0.5, kw_only=True)
    rate: Annotated[float, SHARE, Search(0.05, 0.9)] = 0.2
    coarse_rate: Annotated[float, SHARE, Search(0.0, 0.5)] = 0.0
    wavelet: Annotated[str, Choice(*WAVELETS)] = "db2"
    levels: Annotated[int, Between(1, whole=True), Search(1, 4)] = 2

    def marked(self, window: Window, generator: Random) -> tuple[Wavelets, Tensor]:
        like = window.target
        basis = wavelets(window.duration, self.wavelet, self.levels)
        places = torch.arange(sum(basis.level_sizes), device=like.device)[:, None]
        rates = torch.where(places < basis.level_sizes[0], self.coarse_rate, self.rate)
        return basis, draws.uniform((len(like), len(places), 1), like, generator) < rates


@dataclass(frozen=True)
class WaveMask(WaveletEdit):
    """Zeroes random wavelet coefficients (Wave-Mask; Arabi et al. 2024)."""

    def draw(self, window: Window, generator: Random) -> Transform:
        basis, marked = self.marked(window, generator)
        return lambda other: other.mapped_in_time(lambda z: basis.replace(z, marked))


@dataclass(frozen=True)
class WaveMix(WaveletEdit):
    """Takes random wavelet coefficients from another window (Wave-Mix; Arabi et al. 2024)."""

    pairs_rows = True

    def draw(self, window: Window, generator: Random) -> Transform:
        basis, marked = self.marked(window, generator)
        rows = draws.partners(window.target, generator)
        return lambda other: other.mapped_in_time(
            lambda z: basis.replace(z, marked, z.index_select(0, rows))
        )
