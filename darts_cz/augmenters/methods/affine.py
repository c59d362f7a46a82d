"""Augmenters that shift, stretch, tilt or mirror each window as a whole."""

from dataclasses import dataclass, field
from typing import Annotated

import torch
from torch import Tensor

from darts_cz.augmenters.core import draws
from darts_cz.augmenters.core.base import Augmenter, Chance
from darts_cz.augmenters.core.draws import Random
from darts_cz.augmenters.core.settings import SIZE, Between, Search
from darts_cz.augmenters.core.window import Transform, Window


@dataclass(frozen=True)
class LevelJitter(Augmenter):
    """Adds a normal constant to each channel of the target, which teaches levels not yet seen.

    Parameters
    ----------
    scale
        The constant's standard deviation, as a share of each channel's range.
    """

    name = "level"
    with_likelihood = "unbounded"
    undoable = True

    scale: Annotated[float, SIZE, Search(0.05, 1.0, log=True)] = 0.2

    def draw(self, window: Window, generator: Random) -> Transform:
        shift = self.scale * draws.normal(window.target[:, :1].shape, window.target, generator)
        return lambda other: other.plus(shift)


@dataclass(frozen=True)
class Trend(Augmenter):
    """Adds a straight line with a normal slope to each channel of the target.

    Parameters
    ----------
    scale
        The standard deviation of the rise over the window, as a share of each channel's range.
    """

    with_likelihood = "unbounded"
    undoable = True
    reads_time = True

    scale: Annotated[float, SIZE, Search(0.02, 0.5, log=True)] = 0.1

    def draw(self, window: Window, generator: Random) -> Transform:
        rise = self.scale * draws.normal(window.target[:, :1].shape, window.target, generator)
        ramp = torch.linspace(-0.5, 0.5, window.duration, dtype=rise.dtype, device=rise.device)
        ramp = window.without_gap(ramp[None, :, None])
        return lambda other: other._replace(target=other.target.addcmul(rise, ramp))


@dataclass(frozen=True)
class ScaleJitter(Augmenter):
    """Stretches each window and its covariates about the input's mean, by a log-normal factor.

    Parameters
    ----------
    scale
        The standard deviation of the factor's logarithm.
    """

    name = "scale"
    with_likelihood = "unbounded"
    undoable = True

    scale: Annotated[float, Between(0, 5), Search(0.05, 0.6, log=True)] = 0.2

    def draw(self, window: Window, generator: Random) -> Transform:
        spread = draws.normal((len(window.target), 1, 1), window.target, generator)
        return _stretch(window, (self.scale * spread).exp())


@dataclass(frozen=True)
class SignFlip(Augmenter):
    """Mirrors each window and its covariates about the input's mean, so that rises become falls."""

    name = "flip"
    with_likelihood = "refused"  # Mirrored noise would hide a skew from the intervals.
    undoable = True

    p: Chance = field(default=0.5, kw_only=True)

    def draw(self, window: Window, generator: Random) -> Transform:
        return _stretch(window, -1.0)


def _stretch(window: Window, factor: Tensor | float) -> Transform:
    def centre(values: Tensor) -> Tensor:
        return values[:, : window.input_end].mean(dim=1, keepdim=True)

    def transform(other: Window) -> Window:
        moved = other.mapped(lambda values: torch.lerp(centre(values), values, factor))
        if other is window or not other.overlaps:
            return moved
        # A forecast in the labels' place has overwritten the input, whose centre still counts.
        return moved.plus((1 - factor) * (centre(window.target) - centre(other.target)))

    return transform
