"""Augmenters that add noise to the target, or take some of its input away."""

from dataclasses import dataclass, field
from typing import Annotated, Literal

import torch
from torch import Tensor

from darts_cz.augmenters.core import draws
from darts_cz.augmenters.core.base import Augmenter, Chance
from darts_cz.augmenters.core.draws import Random
from darts_cz.augmenters.core.settings import FLAG, SHARE, SIZE, Choice, Search
from darts_cz.augmenters.core.window import Transform, Window
from darts_cz.functional.temporal import take_steps


@dataclass(frozen=True)
class UniformNoise(Augmenter):
    """Adds noise, uniform on ±scale/2, to the target's whole window.

    Parameters
    ----------
    scale
        The noise's width, as a share of each channel's range.
    """

    name = "noise"

    scale: Annotated[float, SIZE, Search(0.01, 0.4, log=True)] = 0.1

    def draw(self, window: Window, generator: Random) -> Transform:
        noise = draws.uniform(window.target.shape, window.target, generator)
        noise.sub_(0.5).mul_(self.scale)
        return lambda other: other.plus(noise)


@dataclass(frozen=True)
class GaussianNoise(Augmenter):
    """Adds normal noise to the target, which acts as a penalty on the model's slope.

    Parameters
    ----------
    scale
        The noise's standard deviation, as a share of each channel's range.
    on
        `"input"` leaves the labels real; `"window"` adds noise to them too.
    relative
        Take `scale` as a share of the window's roughness, the spread of its input's steps.
    """

    name = "gaussian"

    scale: Annotated[float, SIZE, Search(0.005, 0.2, log=True)] = 0.03
    on: Annotated[Literal["input", "window"], Choice("input", "window")] = "input"
    relative: Annotated[bool, FLAG] = False

    @property
    def moves_labels(self) -> bool:
        return self.on == "window"

    @property
    def undoable(self) -> bool:
        return self.on == "input" and not self.relative

    def draw(self, window: Window, generator: Random) -> Transform:
        steps = window.input_end if self.on == "input" else None
        noise = draws.normal(window.target[:, :steps].shape, window.target, generator)
        noise *= _size(self.scale, self.relative, window)
        return lambda other: other.plus_input(noise) if self.on == "input" else other.plus(noise)


@dataclass(frozen=True)
class RandomWalk(Augmenter):
    """Adds a random walk to the target's whole window, which teaches trust in the latest level.

    Parameters
    ----------
    scale
        The standard deviation of one step, as a share of each channel's range.
    relative
        Take `scale` as a share of the window's roughness, the spread of its input's steps.
    """

    name = "walk"
    reads_time = True

    scale: Annotated[float, SIZE, Search(0.002, 0.1, log=True)] = 0.015
    relative: Annotated[bool, FLAG] = False

    def draw(self, window: Window, generator: Random) -> Transform:
        rows, _, channels = window.target.shape
        steps = draws.normal((rows, window.duration, channels), window.target, generator)
        walk = window.without_gap(steps.cumsum_(dim=1))
        walk *= _size(self.scale, self.relative, window)
        return lambda other: other.plus(walk)


@dataclass(frozen=True)
class Erase(Augmenter):
    """Erases a stretch of the target's input, holding the value before it (Zhong et al. 2020).

    Parameters
    ----------
    share
        The longest stretch, as a share of the input.
    """

    reads_time = True
    moves_labels = False

    p: Chance = field(default=0.5, kw_only=True)
    share: Annotated[float, SHARE, Search(0.05, 0.5)] = 0.25

    def draw(self, window: Window, generator: Random) -> Transform:
        shape = (len(window.target), 1, 1)
        place = draws.uniform(shape, window.target, generator)
        extent = draws.uniform(shape, window.target, generator)
        length = (extent * self.share * (window.input_end - 1)).ceil()
        held = (place * (window.input_end - length)).long()
        steps = torch.arange(window.input_end, device=held.device)[:, None]
        erased = (steps > held) & (steps <= held + length)

        def erase(other: Window) -> Window:
            inputs = other.inputs
            return other.plus_input((take_steps(inputs, held[..., 0]) - inputs).mul_(erased))

        return erase


def _size(scale: float, relative: bool, window: Window) -> Tensor | float:
    return scale * window.roughness() if relative else scale
