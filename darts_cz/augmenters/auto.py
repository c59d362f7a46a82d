"""`auto`: a fixed mixture, with strengths read from the training data."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Annotated

from darts_cz.augmenters.affine import LevelJitter, ScaleJitter, SignFlip
from darts_cz.augmenters.base import Augmenter
from darts_cz.augmenters.combinators import Chain
from darts_cz.augmenters.data import TrainingData
from darts_cz.augmenters.mixing import Mixup
from darts_cz.augmenters.noise import GaussianNoise, RandomWalk
from darts_cz.augmenters.settings import Between, Search

# Up to this many training windows, the mixture is at full strength. See docs/auto.md.
SCARCE = 120
NEGLIGIBLE = 0.01


@dataclass(frozen=True)
class Auto(Augmenter):
    """Chooses a mixture from the amount of data, its noise, and how far its level wanders.

    A fitted model's `chosen_augment` tells what it became.

    Parameters
    ----------
    strength
        Multiplies every size in the mixture.
    """

    reads_time = True

    strength: Annotated[float, Between(0, 10), Search(0.25, 2.0, log=True)] = 1.0

    def fitted(self, data: TrainingData) -> Augmenter:
        profile, sample = data.profile, data.sample
        scarcity = min(1.0, (SCARCE / data.windows) ** 0.5)
        size = self.strength * scarcity
        # Blends and mirror images help the shortest series, and harm long clean ones.
        chance = min(1.0, self.strength * scarcity**3)
        noise = size * profile.noise
        # Those would move covariates too, and flatten any curved effect that they have.
        reshapes = sample.covariates is None and not data.bounded
        point = not sample.probabilistic
        level = 2 * self.strength * scarcity**0.5 * profile.level_spread
        # TCN and RNN also learn from the first steps of a window, which show too little of a
        # blend or a walk for them to tell it from noise. They get a gentler mixture.
        gentle = sample.overlaps
        options: list[tuple[float, Callable[[float], Augmenter]]] = [
            (reshapes * (not gentle) * chance, lambda p: Mixup(alpha=1.0, p=p)),
            (reshapes * point * (0.05 if gentle else 0.1) * chance, lambda p: SignFlip(p=p)),
            (reshapes * 0.25 * size, ScaleJitter),
            ((not data.bounded) * level, partial(LevelJitter, p=0.75 if gentle else 1.0)),
            (point * (not gentle) * 0.35 * noise, partial(RandomWalk, relative=True)),
            ((0.6 if gentle else 0.85) * noise, partial(GaussianNoise, relative=True)),
        ]
        parts = [make(float(f"{value:.2g}")) for value, make in options if value >= NEGLIGIBLE]
        return Chain.limited_like(self, *parts)


def chosen_for(augmenter: Augmenter, data: TrainingData) -> Augmenter:
    """What a model applies to this data."""
    return augmenter.fitted(data)
