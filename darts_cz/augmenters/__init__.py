"""Frozen settings objects that draw random numbers and call `darts_cz.functional`."""

from darts_cz.augmenters.auto.proposal import Auto
from darts_cz.augmenters.core.base import CATALOGUE, Augmenter, TrainingOption
from darts_cz.augmenters.core.combinators import Chain, NoAugmentation, OneOf, standalone
from darts_cz.augmenters.core.data import TrainingData
from darts_cz.augmenters.core.settings import Between, Search
from darts_cz.augmenters.core.text import parse
from darts_cz.augmenters.core.traits import Traits
from darts_cz.augmenters.core.window import Transform, Window
from darts_cz.augmenters.methods.affine import LevelJitter, ScaleJitter, SignFlip, Trend
from darts_cz.augmenters.methods.comfort_zone import ComfortZone
from darts_cz.augmenters.methods.dimension import d_aug
from darts_cz.augmenters.methods.frequency import DominantShuffle, FrequencyMask, FrequencyMix
from darts_cz.augmenters.methods.mixing import CMixup, Mixup
from darts_cz.augmenters.methods.noise import Erase, GaussianNoise, RandomWalk, UniformNoise
from darts_cz.augmenters.methods.shock import Shock
from darts_cz.augmenters.methods.simulate import Bootstrap, Simulate
from darts_cz.augmenters.methods.timing import Smooth, SpeedChange, TemporalPatchShuffle
from darts_cz.augmenters.methods.wavelet import WaveMask, WaveMix
from darts_cz.augmenters.moved import register_old_modules
from darts_cz.augmenters.options.average import Average, average
from darts_cz.augmenters.options.wrappers import Consistency, Orbit, consistency, orbit

register_old_modules()

__all__ = [
    "CATALOGUE",
    "Augmenter",
    "Auto",
    "Average",
    "Between",
    "Bootstrap",
    "CMixup",
    "Chain",
    "ComfortZone",
    "Consistency",
    "DominantShuffle",
    "Erase",
    "FrequencyMask",
    "FrequencyMix",
    "GaussianNoise",
    "LevelJitter",
    "Mixup",
    "NoAugmentation",
    "OneOf",
    "Orbit",
    "RandomWalk",
    "ScaleJitter",
    "Search",
    "Shock",
    "SignFlip",
    "Simulate",
    "Smooth",
    "SpeedChange",
    "TemporalPatchShuffle",
    "TrainingData",
    "TrainingOption",
    "Traits",
    "Transform",
    "Trend",
    "UniformNoise",
    "WaveMask",
    "WaveMix",
    "Window",
    "average",
    "consistency",
    "d_aug",
    "orbit",
    "parse",
    "standalone",
]
