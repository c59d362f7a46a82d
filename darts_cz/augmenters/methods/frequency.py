"""Augmenters that edit the spectrum of the joined window. Covariates get the same edit."""

from dataclasses import dataclass, field
from typing import Annotated

import torch
from torch import Tensor

from darts_cz.augmenters.core import draws
from darts_cz.augmenters.core.base import Augmenter, Chance
from darts_cz.augmenters.core.draws import Random
from darts_cz.augmenters.core.settings import SHARE, Between, Search
from darts_cz.augmenters.core.window import Transform, Window
from darts_cz.functional.temporal import reorder_frequencies, replace_frequencies


@dataclass(frozen=True)
class FrequencyMask(Augmenter):
    """Zeroes random bins of the real FFT (FrAug; Chen et al. 2023).

    Parameters
    ----------
    rate
        The chance that each bin is zeroed.
    spared
        How many bins never are, the level among them. They are chosen as in FrAug's code.
    """

    name = "freq_mask"
    reads_time = True

    p: Chance = field(default=0.5, kw_only=True)
    rate: Annotated[float, SHARE, Search(0.05, 0.5)] = 0.2
    spared: Annotated[int, Between(0, whole=True)] = 6

    def draw(self, window: Window, generator: Random) -> Transform:
        bins = _random_bins(window, self.rate, self.spared, generator)
        return lambda other: other.mapped_in_time(lambda z: replace_frequencies(z, bins))


@dataclass(frozen=True)
class FrequencyMix(Augmenter):
    """Takes random bins of the real FFT from another window (FrAug; Chen et al. 2023).

    Parameters
    ----------
    rate
        The chance that each bin is taken from the partner.
    spared
        How many bins never are, as for `FrequencyMask`.
    """

    name = "freq_mix"
    pairs_rows = True
    reads_time = True

    p: Chance = field(default=0.5, kw_only=True)
    rate: Annotated[float, SHARE, Search(0.05, 0.5)] = 0.2
    spared: Annotated[int, Between(0, whole=True)] = 3

    def draw(self, window: Window, generator: Random) -> Transform:
        bins = _random_bins(window, self.rate, self.spared, generator)
        rows = draws.partners(window.target, generator)
        return lambda other: other.mapped_in_time(
            lambda z: replace_frequencies(z, bins, z.index_select(0, rows))
        )


@dataclass(frozen=True)
class DominantShuffle(Augmenter):
    """Permutes the strongest bins of the real FFT, and keeps the level (Zhao et al. 2024).

    Parameters
    ----------
    k
        How many bins are permuted. They are ranked over all of the target's channels.
    """

    reads_time = True

    p: Chance = field(default=0.5, kw_only=True)
    k: Annotated[int, Between(2, whole=True), Search(2, 8)] = 4

    def draw(self, window: Window, generator: Random) -> Transform:
        strength = _strength(window)
        strength[:, 0] = -1
        order = draws.shuffle_top(strength, min(self.k, strength.shape[1] - 1), generator)
        return lambda other: other.mapped_in_time(lambda z: reorder_frequencies(z, order))


def _strength(window: Window) -> Tensor:
    """The `(batch, bins)` power of the target, over all of its channels."""
    spectrum = torch.fft.rfft(window.with_gap(window.target.detach()), dim=1)
    return (spectrum.real.square() + spectrum.imag.square()).sum(dim=2)


def _random_bins(window: Window, rate: float, spared: int, generator: Random) -> Tensor:
    strength = _strength(window)
    # FrAug takes the level to be the strongest bin, as it is on data with an offset.
    strength[:, 0] = torch.inf
    # It then spares bin i if the i-th strongest is one of the lowest: mostly the lowest bins.
    eligible = strength.argsort(dim=1, descending=True) >= spared
    return (eligible & (draws.uniform(strength.shape, strength, generator) < rate))[..., None]
