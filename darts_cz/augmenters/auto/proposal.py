"""`auto`: simulated windows, jitter and averaged weights, as far as the data needs them."""

from dataclasses import dataclass, replace
from typing import Annotated

import numpy as np

from darts_cz.augmenters.auto.check import Checked, checked
from darts_cz.augmenters.auto.notes import AVERAGED, notes_on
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

# The sizes here were chosen on the search part of the suite. docs/auto.md has them as a table.
# Up to this many training windows, the jitter is at full strength.
SCARCE = 120
NEGLIGIBLE = 0.01
# The simulated share at so many windows, and the part of it that is left at such a misfit.
BY_WINDOWS = (300, 2000, 6000), (1.0, 0.6, 0.0)
BY_MISFIT = (0.6, 0.95), (0.0, 1.0)
# An RNN learns one step, and then feeds on its own forecasts. Real windows soon teach that better.
RECURRENT_BY_WINDOWS = (200, 400), (1.0, 0.0)
SMALLEST_SHARE, OVERLAPPING_SHARE = 0.1, 0.7
# A series that reverts to its mean will look as it did, so its real windows are worth more.
BY_REVERTING = (0.0, 1.0), (1.0, 0.5)
# The simulator misses some of what covariates do, which only real windows can teach.
LARGEST_SHARE_WITH_COVARIATES = 0.8
# On a larger panel, some series would have no models of their own, and borrow another's windows.
MOST_CHANNELS_TO_SIMULATE = MOST_FITS
# From this many channels on, each pass over a batch takes much of a step.
WIDE = 32
# A network that has causes to learn, or learns from every step of a window, is often still
# improving at its last step. A longer average would lag behind it.
RECENT_WEIGHTS = 16.0


@dataclass(frozen=True)
class Auto(Augmenter):
    """Simulates where data is scarce, jitters the real windows, and drops what does harm.

    A network's weights are averaged too. A fitted model's `chosen_augment` tells what it became,
    and its `augment_notes` why.

    Parameters
    ----------
    strength
        Multiplies the simulated share, and every size of the jitter.
    """

    reads_time = True

    strength: Annotated[float, Between(0, 10), Search(0.25, 2.0, log=True)] = 1.0

    def fitted(self, data: TrainingData) -> Augmenter:
        if data.is_whole_series:
            return Simulate(p=self.p).fitted(data)
        share = self._simulated_share(data)
        simulated = [Simulate(p=share).fitted(data)] if share else []
        has_covariates = data.sample.covariates is not None
        # The jitter reaches only the windows that stay real, and would blur a covariate's effect.
        jitters_too = share < 1 and not has_covariates
        # Where only its covariates move a series far from its mean, a shift has nothing to teach.
        holds_level = bool(simulated) and has_covariates and Simulate().pool(data).reverting == 1

        def propose(left_out: set[str]) -> list[Augmenter]:
            simulates = bool(simulated) and Simulate.name not in left_out
            parts = self._jitter(data) if jitters_too or not simulates else []
            parts += simulated + ([] if holds_level else self._level(data))
            return [part for part in parts if part.name not in left_out]

        # One batch of a plain loop is too little to check on, and comes at every step.
        result = Checked(propose(set()), [], None) if data.is_batch else checked(propose, data)
        data.notes.extend(notes_on(result, data.sample.target.shape[2]))
        # No part moves a covariate, so there is none to exempt.
        return Chain.limited_like(replace(self, exempt=()), *result.kept)

    def _jitter(self, data: TrainingData) -> list[Augmenter]:
        sample, scarcity = data.sample, _scarcity(data)
        size = self.strength * scarcity
        noise = size * data.profile.noise
        # Blends and mirror images help the shortest series, and harm long clean ones.
        chance = min(1.0, size * scarcity**2)
        is_narrow = sample.target.shape[2] < WIDE
        # TCN and RNN also learn from the first steps of a window, which show too little of a
        # blend or a walk for them to tell it from noise. They get a gentler mixture.
        trains_on_every_step = sample.overlaps
        parts: list[Augmenter] = []
        # These would move covariates too, and flatten any curved effect that they have.
        if is_narrow and sample.covariates is None and not data.bounded:
            if not trains_on_every_step and (p := _rounded(chance)):
                parts.append(Mixup(alpha=1.0, p=p))
            flips = (0.05 if trains_on_every_step else 0.1) * chance
            if not sample.probabilistic and (p := _rounded(flips)):
                parts.append(SignFlip(p=p))
            if scale := _rounded(0.25 * size):
                parts.append(ScaleJitter(scale))
        walks = is_narrow and not sample.probabilistic and not trains_on_every_step
        if walks and (scale := _rounded(0.35 * noise)):
            parts.append(RandomWalk(scale, relative=True))
        if scale := _rounded((0.6 if trains_on_every_step else 0.85) * noise):
            parts.append(GaussianNoise(scale, relative=True))
        return parts

    def _level(self, data: TrainingData) -> list[Augmenter]:
        scale = _rounded(2 * self.strength * _scarcity(data) ** 0.5 * data.profile.level_spread)
        if data.bounded or not scale:
            return []
        return [LevelJitter(scale, p=0.75 if data.sample.overlaps else 1.0)]

    def _simulated_share(self, data: TrainingData) -> float:
        windows, shares = BY_WINDOWS
        share = self.strength * np.interp(np.log(data.windows), np.log(windows), shares)
        sample = data.sample
        if sample.overlaps and sample.duration == sample.input_end + 1:
            share *= np.interp(data.windows, *RECURRENT_BY_WINDOWS)
        channels = len(data.series) * sample.target.shape[2]
        if share < SMALLEST_SHARE or not 0 < channels <= MOST_CHANNELS_TO_SIMULATE:
            return 0.0
        pool = Simulate().pool(data)
        share *= np.interp(pool.misfit, *BY_MISFIT)
        share *= np.interp(pool.reverting, *BY_REVERTING)
        if sample.overlaps:
            share *= OVERLAPPING_SHARE
        if share < SMALLEST_SHARE or not len(pool.target):
            return 0.0
        largest = 1.0 if sample.covariates is None else LARGEST_SHARE_WITH_COVARIATES
        return min(largest, round(float(share), 2))


def chosen_for(augmenter: Augmenter, data: TrainingData) -> Augmenter:
    """What a model applies to this data. Wherever `auto` stands, the whole fit is averaged."""
    parts, chosen = list(augmenter.walk()), augmenter.fitted(data)
    has_auto = any(isinstance(part, Auto) and part.strength and part.p for part in parts)
    if data.network and has_auto and not any(isinstance(part, Average) for part in parts):
        data.notes.append(AVERAGED)
        learns_slowly = data.has_causes or data.sample.overlaps
        return chosen + (Average(RECENT_WEIGHTS) if learns_slowly else Average())
    return chosen


def _scarcity(data: TrainingData) -> float:
    return min(1.0, (SCARCE / data.windows) ** 0.5)


def _rounded(size: float) -> float:
    """To two digits, so that the text form is short. A negligible size becomes 0."""
    return float(f"{size:.2g}") if size >= NEGLIGIBLE else 0.0
