"""Frozen settings objects that draw random numbers and call `darts_cz.functional`."""

from darts_cz.augmenters.affine import LevelJitter, ScaleJitter, SignFlip, Trend
from darts_cz.augmenters.auto import Auto
from darts_cz.augmenters.average import Average, average
from darts_cz.augmenters.base import CATALOGUE, Augmenter, TrainingOption
from darts_cz.augmenters.combinators import Chain, NoAugmentation, OneOf, standalone
from darts_cz.augmenters.comfort_zone import ComfortZone
from darts_cz.augmenters.data import TrainingData
from darts_cz.augmenters.dimension import d_aug
from darts_cz.augmenters.frequency import DominantShuffle, FrequencyMask, FrequencyMix
from darts_cz.augmenters.mixing import CMixup, Mixup
from darts_cz.augmenters.noise import Erase, GaussianNoise, RandomWalk, UniformNoise
from darts_cz.augmenters.settings import Between, Search
from darts_cz.augmenters.simulate import Bootstrap, Simulate
from darts_cz.augmenters.text import parse
from darts_cz.augmenters.timing import Smooth, SpeedChange, TemporalPatchShuffle
from darts_cz.augmenters.traits import Traits
from darts_cz.augmenters.wavelet import WaveMask, WaveMix
from darts_cz.augmenters.window import Transform, Window
from darts_cz.augmenters.wrappers import Consistency, Orbit, consistency, orbit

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
