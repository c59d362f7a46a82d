"""`auto`: simulated windows, jitter and averaged weights, as far as the data needs them."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Annotated

import numpy as np

from darts_cz.augmenters.core.base import Augmenter
from darts_cz.augmenters.core.combinators import Chain
from darts_cz.augmenters.core.data import TrainingData
from darts_cz.augmenters.core.settings import Between, Search
from darts_cz.augmenters.methods.affine import LevelJitter, ScaleJitter, SignFlip
from darts_cz.augmenters.methods.mixing import Mixup
from darts_cz.augmenters.methods.noise import GaussianNoise, RandomWalk
from darts_cz.augmenters.methods.simulate import Simulate
from darts_cz.augmenters.options.average import Average
from darts_cz.simulation.pool import MOST_FITS

# Up to this many training windows, the jitter is at full strength. See docs/auto.md.
SCARCE = 120
NEGLIGIBLE = 0.01
# The simulated share at so many windows, and the part of it that is left at such a misfit.
BY_WINDOWS = (300, 2000, 6000), (1.0, 0.6, 0.0)
BY_MISFIT = (0.6, 0.95), (0.0, 1.0)
# An RNN learns one step, and then feeds on its own forecasts. Real windows soon teach that better.
RECURRENT_BY_WINDOWS = (200, 400), (1.0, 0.0)
SMALLEST_SHARE, OVERLAPPING_SHARE = 0.1, 0.7
# From this many channels on, each pass over a batch takes much of a step.
WIDE = 32


@dataclass(frozen=True)
class Auto(Augmenter):
    """Simulates where data is scarce and statistical models fit it, and jitters the real windows.

    A network's weights are averaged too. A fitted model's `chosen_augment` tells what it became.

    Parameters
    ----------
    strength
        Multiplies the simulated share, and every size of the jitter.
    """

    reads_time = True

    strength: Annotated[float, Between(0, 10), Search(0.25, 2.0, log=True)] = 1.0

    def fitted(self, data: TrainingData) -> Augmenter:
        if data.copies:
            return Simulate(p=self.p).fitted(data)
        share, sample, profile = self._simulated_share(data), data.sample, data.profile
        scarcity = min(1.0, (SCARCE / data.windows) ** 0.5)
        size = self.strength * scarcity * (share < 1)
        # Blends and mirror images help the shortest series, and harm long clean ones.
        chance, noise = min(1.0, size * scarcity**2), size * profile.noise
        narrow, point = sample.target.shape[2] < WIDE, not sample.probabilistic
        # Those would move covariates too, and flatten any curved effect that they have.
        reshapes = narrow and sample.covariates is None and not data.bounded
        level = 2 * self.strength * scarcity**0.5 * profile.level_spread
        # TCN and RNN also learn from the first steps of a window, which show too little of a
        # blend or a walk for them to tell it from noise. They get a gentler mixture.
        gentle = sample.overlaps
        options: list[tuple[float, Callable[[float], Augmenter]]] = [
            (reshapes * (not gentle) * chance, lambda p: Mixup(alpha=1.0, p=p)),
            (reshapes * point * (0.05 if gentle else 0.1) * chance, lambda p: SignFlip(p=p)),
            (reshapes * 0.25 * size, ScaleJitter),
            (narrow * point * (not gentle) * 0.35 * noise, partial(RandomWalk, relative=True)),
            ((0.6 if gentle else 0.85) * noise, partial(GaussianNoise, relative=True)),
            (share, lambda p: Simulate(p=p)),
            ((not data.bounded) * level, partial(LevelJitter, p=0.75 if gentle else 1.0)),
        ]
        parts = [make(float(f"{value:.2g}")) for value, make in options if value >= NEGLIGIBLE]
        # No part moves a covariate, so there is none to exempt.
        return Chain.limited_like(replace(self, exempt=()), *parts).fitted(data)

    def _simulated_share(self, data: TrainingData) -> float:
        share = self.strength * np.interp(
            np.log(data.windows), np.log(BY_WINDOWS[0]), BY_WINDOWS[1]
        )
        sample = data.sample
        if sample.overlaps and sample.duration == sample.input_end + 1:
            share *= np.interp(data.windows, *RECURRENT_BY_WINDOWS)
        fits = len(data.series) * sample.target.shape[2]
        if share < SMALLEST_SHARE or not 0 < fits <= MOST_FITS:
            return 0.0
        pool = Simulate().pool(data)
        share *= np.interp(pool.misfit, *BY_MISFIT) * (len(pool.target) > 0)
        share *= OVERLAPPING_SHARE if sample.overlaps else 1
        return min(1.0, round(float(share), 2)) * bool(share >= SMALLEST_SHARE)


def chosen_for(augmenter: Augmenter, data: TrainingData) -> Augmenter:
    """What a model applies to this data. Wherever `auto` stands, the whole fit is averaged."""
    parts, chosen = list(augmenter.walk()), augmenter.fitted(data)
    averages = data.network and any(isinstance(p, Auto) and p.strength and p.p for p in parts)
    return (
        chosen + Average()
        if averages and not any(isinstance(p, Average) for p in parts)
        else chosen
    )
