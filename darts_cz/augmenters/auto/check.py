"""Tests what `auto` proposes on held-out real windows, and drops what clearly does harm."""

import math
from collections.abc import Callable
from typing import NamedTuple

import torch

from darts_cz.augmenters.auto.proxy import FEWEST_WINDOWS, FOLDS, Proxy
from darts_cz.augmenters.core.base import Augmenter
from darts_cz.augmenters.core.combinators import Chain
from darts_cz.augmenters.core.data import TrainingData
from darts_cz.augmenters.methods.affine import LevelJitter

# Harm is clear where the proxy's error is higher by this factor, with this many standard errors
# to spare. On a short series the check is noisy, and there the proposal is usually right.
TOLERATED, STANDARD_ERRORS = 1.01, 1.0
# Neighbouring windows have like errors, so the standard error is taken over stretches of them.
STRETCHES = 8
LATEST_MARGIN = 1.04  # What chance is allowed in the last fold alone.
# An error under this share of a series' range is rounding.
SMALLEST_ERROR = 1e-4


class Harm(NamedTuple):
    """For the component that fares worst: the proxy's error over that with no augmentation.

    `at_least` is what is left of that ratio once chance is allowed for.
    """

    ratio: float
    at_least: float
    component: int


class Dropped(NamedTuple):
    """If `is_driven`, `harm` is that of hiding the inputs which that component follows."""

    part: Augmenter
    harm: Harm
    is_driven: bool = False


class Checked(NamedTuple):
    """`harm` is that of the parts that were kept, or `None` if they could not be checked."""

    kept: list[Augmenter]
    dropped: list[Dropped]
    harm: Harm | None


def checked(propose: Callable[[set[str]], list[Augmenter]], data: TrainingData) -> Checked:
    """`propose` gives the fitted parts, without those of the given names."""
    parts = propose(set())
    if not parts or len(data.sample.target) < FEWEST_WINDOWS:
        return Checked(parts, [], None)
    proxy, dropped = Proxy(data), list[Dropped]()
    level = next((part for part in parts if isinstance(part, LevelJitter)), None)
    # The proxy could learn to take a shift out again exactly, as no tree or network does. So where
    # a shifted label belies its cause, `level` goes without a trial.
    if level and (driven := proxy.driven_components()):
        component, growth = max(driven.items(), key=lambda entry: entry[1])
        dropped.append(Dropped(level, Harm(growth, growth, component), is_driven=True))
        parts = propose({level.name})
    elif level and data.network and data.sample.covariates is not None:
        # A shift also denies that a covariate's effect grows with the level. The bends would hide
        # that harm, since they gain so much from any level that they have not seen.
        if (ratio := proxy.straight_ratio(level)) > TOLERATED:
            dropped.append(Dropped(level, Harm(ratio, ratio, 0)))
            parts = propose({level.name})
    harm = harm_of(parts, proxy)
    while harm.at_least > TOLERATED:
        # The part to blame is the one without which the others do best.
        left_out = {entry.part.name for entry in dropped}
        rests = [propose(left_out | {part.name}) for part in parts]
        harms = [harm_of(rest, proxy) for rest in rests]
        best = min(range(len(parts)), key=lambda place: harms[place].ratio)
        dropped.append(Dropped(parts[best], harm))
        parts, harm = rests[best], harms[best]
    return Checked(parts, dropped, harm)


def harm_of(parts: list[Augmenter], proxy: Proxy) -> Harm:
    if not parts:
        return Harm(1.0, 1.0, 0)
    real = proxy.real_errors + SMALLEST_ERROR**2
    augmented = proxy.errors(Chain.of(*parts)) + SMALLEST_ERROR**2
    ratios = (augmented.mean(dim=0) / real.mean(dim=0)).sqrt()
    # How the logarithm of each ratio would vary with other windows, by the delta method.
    shares = (augmented / augmented.mean(dim=0) - real / real.mean(dim=0)) / 2
    by_stretch = torch.stack([part.mean(dim=0) for part in shares.tensor_split(STRETCHES)])
    standard_errors = by_stretch.std(dim=0) / math.sqrt(STRETCHES)
    # The worst of many components looks worse by chance alone.
    margin = math.sqrt(STANDARD_ERRORS**2 + 2 * math.log(len(ratios)))
    bounds = ratios * torch.exp(-margin * standard_errors)
    if proxy.reading.is_linear:
        # This proxy is the model itself, and its last fold is a true forecast: that alone counts.
        latest = slice(-len(real) // FOLDS, None)
        latest_ratios = (augmented[latest].mean(dim=0) / real[latest].mean(dim=0)).sqrt()
        latest_bounds = latest_ratios / LATEST_MARGIN
        ratios = ratios.where(bounds >= latest_bounds, latest_ratios)
        bounds = bounds.maximum(latest_bounds)
    worst = int(bounds.argmax())
    return Harm(float(ratios[worst]), float(bounds[worst]), worst)
