"""Augmenters that move values along time. Covariates get the same move."""

from dataclasses import dataclass, field
from typing import Annotated

import torch

from darts_cz.augmenters.core import draws
from darts_cz.augmenters.core.base import Augmenter, Chance
from darts_cz.augmenters.core.draws import Random
from darts_cz.augmenters.core.settings import SHARE, Between, Search
from darts_cz.augmenters.core.window import Transform, Window
from darts_cz.functional.temporal import moving_average, patch_steps, reorder_patches, resample


@dataclass(frozen=True)
class TemporalPatchShuffle(Augmenter):
    """Permutes the calmest of overlapping patches, and averages them (TPS; Bakhshaliyev 2025).

    Parameters
    ----------
    patch
        The length of a patch. A window shorter than this is left as it is.
    stride
        The steps between the starts of patches.
    rate
        The share of the patches that is permuted, those of lowest variance first.
    """

    name = "tps"
    reads_time = True

    p: Chance = field(default=0.5, kw_only=True)
    patch: Annotated[int, Between(1, whole=True), Search(4, 48, log=True)] = 16
    stride: Annotated[int, Between(1, whole=True), Search(1, 8)] = 5
    rate: Annotated[float, SHARE, Search(0.2, 1.0)] = 0.5

    def draw(self, window: Window, generator: Random) -> Transform:
        target = window.with_gap(window.target.detach())
        patch = min(self.patch, window.duration)
        steps = patch_steps(window.duration, patch, self.stride, target.device)
        mean = target.mean(2).unfold(1, patch, self.stride).mean(2)
        square = (target * target).mean(2).unfold(1, patch, self.stride).mean(2)
        variance = square - mean * mean
        order = draws.shuffle_top(-variance, int(len(steps) * self.rate), generator)
        return lambda other: other.mapped_in_time(lambda z: reorder_patches(z, steps, order))


@dataclass(frozen=True)
class SpeedChange(Augmenter):
    """Plays each window slower, about the end of its input (after Le Guennec et al. 2016).

    It never plays faster, which would need values from outside the window.

    Parameters
    ----------
    slowest
        The speed is uniform between this and 1.
    """

    name = "speed"
    with_likelihood = "refused"  # Interpolated labels are smoother than real ones.
    reads_time = True

    p: Chance = field(default=0.5, kw_only=True)
    slowest: Annotated[float, Between(0.1, 1), Search(0.6, 0.98)] = 0.9

    def draw(self, window: Window, generator: Random) -> Transform:
        share = draws.uniform((len(window.target), 1), window.target, generator)
        last_input = window.input_end - 1
        steps = torch.arange(window.duration, device=share.device) - last_input
        positions = last_input + steps * (1 - share * (1 - self.slowest))
        return lambda other: other.mapped_in_time(lambda z: resample(z, positions))


@dataclass(frozen=True)
class Smooth(Augmenter):
    """Moves each window a uniform share of the way to its moving average.

    Parameters
    ----------
    radius
        The number of neighbours on each side that are averaged.
    """

    reads_time = True

    p: Chance = field(default=0.5, kw_only=True)
    radius: Annotated[int, Between(1, 100, whole=True), Search(1, 4)] = 1

    def draw(self, window: Window, generator: Random) -> Transform:
        share = draws.uniform((len(window.target), 1, 1), window.target, generator)
        return lambda other: other.mapped_in_time(
            lambda z: torch.lerp(z, moving_average(z, self.radius), share)
        )
