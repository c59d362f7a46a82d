"""Tests what `auto` proposes on held-out real windows, and drops what clearly does harm."""

import math
from collections.abc import Callable
from typing import Literal, NamedTuple

import torch
from torch import Tensor

from darts_cz.augmenters.auto.proxy import FEWEST_WINDOWS, FOLDS, Proxy
from darts_cz.augmenters.core.base import Augmenter
from darts_cz.augmenters.core.combinators import Chain
from darts_cz.augmenters.core.data import TrainingData

# Harm is clear where the proxy's error is higher by this factor, with this many standard errors
# to spare. On a short series the check is noisy, and there the proposal is usually right.
TOLERATED, STANDARD_ERRORS = 1.01, 1.0
# Neighbouring windows have like errors, so the standard error is taken over stretches of them.
STRETCHES = 8
# What is put down to chance in the last fold alone, and in its few forecasts beyond the output.
LATEST_MARGIN, ROLLED_OUT_MARGIN = 1.04, 1.1
# These move a component about its own level, or blend it, which belies whatever else it follows.
RESHAPING = ("flip", "level", "mixup", "scale")
# The simulator has seen the held-out windows, so a smaller gain than this may be none.
CLEAR_GAIN = 0.92
# On fewer windows a network overfits where the proxy does not, and needs what the proxy can spare.
FEWEST_FOR_A_LONE_SERIES = 200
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
    part: Augmenter
    harm: Harm
    reason: Literal["harms", "belies a cause", "gains nothing"] = "harms"


class Checked(NamedTuple):
    """`harm` is that of the parts that were kept, or `None` if they could not be checked."""

    kept: list[Augmenter]
    dropped: list[Dropped]
    harm: Harm | None


def checked(propose: Callable[[set[str]], list[Augmenter]], data: TrainingData) -> Checked:
    """`propose` gives the fitted parts, without those of the given names."""
    parts = propose(set())
    if not parts or len(data.sample.target) < _fewest_windows(data):
        return Checked(parts, [], None)
    proxy = Proxy(data)
    dropped = _objections(parts, proxy, data)
    parts = propose({entry.part.name for entry in dropped})
    harm = harm_of(parts, proxy)
    while harm.at_least > TOLERATED:
        # The part to blame is the one without which the others do best.
        left_out = {entry.part.name for entry in dropped}
        rests = [propose(left_out | {part.name}) for part in parts]
        harms = [harm_of(rest, proxy) for rest in rests]
        best = min(range(len(parts)), key=lambda place: harms[place].ratio)
        dropped.append(Dropped(parts[best], harm))
        parts, harm = rests[best], harms[best]
    if data.reading.is_linear and parts:
        # A linear regression with enough rows has little to gain, and then only stands to lose.
        errors = proxy.errors(Chain.of(*parts)).by_window, proxy.real_errors.by_window
        ratio = float(_ratios(*(side.mean(dim=0) for side in errors)).log().mean().exp())
        if ratio > CLEAR_GAIN:
            dropped += [Dropped(part, Harm(ratio, ratio, 0), "gains nothing") for part in parts]
            parts = []
    return Checked(parts, dropped, harm)


def _fewest_windows(data: TrainingData) -> int:
    return FEWEST_FOR_A_LONE_SERIES if data.network and not data.has_causes else FEWEST_WINDOWS


def harm_of(parts: list[Augmenter], proxy: Proxy) -> Harm:
    if not parts:
        return Harm(1.0, 1.0, 0)
    real, augmented = proxy.real_errors, proxy.errors(Chain.of(*parts))
    harms = [_over_all_folds(augmented.by_window, real.by_window)]
    if proxy.reading.is_linear:
        # This proxy is the model itself, and its last fold is a true forecast: that alone counts.
        latest = slice(-len(real.by_window) // FOLDS, None)
        errors = (side.by_window[latest].mean(dim=0) for side in (augmented, real))
        ratios = _ratios(*errors)
        harms.append(_worst(ratios, ratios / LATEST_MARGIN))
    if real.rolled_out is not None and augmented.rolled_out is not None:
        ratios = _ratios(augmented.rolled_out, real.rolled_out)
        harms.append(_worst(ratios, ratios / ROLLED_OUT_MARGIN))
    return max(harms, key=lambda harm: harm.at_least)


def _objections(parts: list[Augmenter], proxy: Proxy, data: TrainingData) -> list[Dropped]:
    """The proxy can learn to take a shift out again exactly, as no tree or network does."""
    reshaping = [part for part in parts if part.name in RESHAPING]
    if reshaping and (driven := proxy.driven_components()):
        component, growth = max(driven.items(), key=lambda entry: entry[1])
        harm = Harm(growth, growth, component)
        return [Dropped(part, harm, "belies a cause") for part in reshaping]
    if not data.network or data.sample.covariates is None:
        return []
    # A shift also denies that a covariate's effect grows with the level, so it must show a gain.
    # The bends are left out, since they gain from any level that they have not seen.
    ratios = [(part, proxy.straight_ratio(part)) for part in reshaping]
    return [
        Dropped(part, Harm(ratio, ratio, 0), "gains nothing")
        for part, ratio in ratios
        if ratio > CLEAR_GAIN
    ]


def _over_all_folds(augmented: Tensor, real: Tensor) -> Harm:
    ratios = _ratios(augmented.mean(dim=0), real.mean(dim=0))
    # How the logarithm of each ratio would vary with other windows, by the delta method.
    with_it, without = (side / (side.mean(dim=0) + SMALLEST_ERROR**2) for side in (augmented, real))
    stretches = ((with_it - without) / 2).tensor_split(STRETCHES)
    by_stretch = torch.stack([stretch.mean(dim=0) for stretch in stretches])
    standard_errors = by_stretch.std(dim=0) / math.sqrt(STRETCHES)
    # The worst of many components looks worse by chance alone.
    margin = math.sqrt(STANDARD_ERRORS**2 + 2 * math.log(len(ratios)))
    return _worst(ratios, ratios * torch.exp(-margin * standard_errors))


def _ratios(augmented: Tensor, real: Tensor) -> Tensor:
    """From mean squared errors to the ratios of their roots."""
    return ((augmented + SMALLEST_ERROR**2) / (real + SMALLEST_ERROR**2)).sqrt()


def _worst(ratios: Tensor, bounds: Tensor) -> Harm:
    component = int(bounds.argmax())
    return Harm(float(ratios[component]), float(bounds[component]), component)
