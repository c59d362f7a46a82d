"""Augmenters that replace windows with new ones, made from the whole training series."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from darts_cz.augmenters.core import draws
from darts_cz.augmenters.core.base import Augmenter, Chance
from darts_cz.augmenters.core.data import TrainingData
from darts_cz.augmenters.core.draws import Random
from darts_cz.augmenters.core.window import Transform, Window
from darts_cz.simulation.bootstrap import bootstrapped_pool
from darts_cz.simulation.pool import Pool, Shape, simulated_pool

# For a whole series, the models are judged as if they looked this far back, and ahead.
USUAL_INPUT, USUAL_HORIZON = 24, 8


class Supply(NamedTuple):
    """A pool's windows, and for each training series the first and the number that it draws from.

    With `in_order`, the rows take different windows.
    """

    target: Tensor
    covariates: Tensor
    ranges: Tensor
    in_order: bool

    @classmethod
    def of(cls, pool: Pool, data: TrainingData) -> "Supply":
        ranges = np.zeros((len(data.series), 2), dtype=np.int64)
        # A series that was not fitted borrows from all, unless that would break what it is.
        ranges[:, 1] = 0 if data.bounded or data.has_statics else len(pool.target)
        ranges[pool.series] = np.column_stack([pool.counts.cumsum() - pool.counts, pool.counts])
        windows = (torch.from_numpy(values) for values in (pool.target, pool.covariates))
        target, covariates = (
            data.sample.without_gap(values).to(data.sample.target) for values in windows
        )
        return cls(target, covariates, torch.from_numpy(ranges), data.is_whole_series)


class Replacement(Augmenter, abstract=True):
    """Takes each row from a pool of windows of that row's series, with their covariates."""

    needs_series = True
    reads_time = True

    def pool(self, data: TrainingData) -> Pool:
        raise NotImplementedError

    def fit(self, data: TrainingData) -> Supply:
        if not data.series:
            raise ValueError(
                f"{self.name} learns from whole series, and here only windows are known. Pass it "
                "to a model as augment=, and train with fit or on one of Darts' own datasets."
            )
        supply = Supply.of(self.pool(data), data)
        if data.is_whole_series and not len(supply.target):
            raise ValueError(
                f"{self.name} found no model of a series: it is too short, or constant."
            )
        return supply

    def draw(self, window: Window, generator: Random) -> Transform:
        supply, like = self.state, window.target
        assert window.origins is not None
        if not len(supply.target):
            return lambda other: other
        first, count = supply.ranges[window.origins[:, 0].cpu()].unbind(dim=1)
        share = draws.uniform((len(like),), torch.empty(0, dtype=torch.float64), generator)
        picks = (
            torch.arange(len(like)) % count if supply.in_order else first + (share * count).long()
        )
        target = supply.target.index_select(0, picks).to(like)
        covariates = None if window.covariates is None else supply.covariates[picks].to(like)
        supplied = (count > 0).to(like.device)[:, None, None]

        def replace(other: Window) -> Window:
            unchanged = None if other.input_change is None else torch.zeros_like(target)
            new = other._replace(target=target, covariates=covariates, input_change=unchanged)
            return other.where(supplied, new)

        return replace


@dataclass(frozen=True)
class Simulate(Replacement):
    """Replaces windows with ones simulated from statistical models of the training series.

    The models are exponential smoothing, ARIMA and a long autoregression, with the seasons and
    covariates' effects that the series shows.
    """

    with_likelihood = "any"

    p: Chance = field(default=0.75, kw_only=True)

    def pool(self, data: TrainingData) -> Pool:
        return simulated_pool(data.series, _shape(data), data.bounded)


@dataclass(frozen=True)
class Bootstrap(Replacement):
    """Resamples blocks of what STL leaves, as bagged ETS does (Bergmeir et al. 2016)."""

    with_likelihood = "unbounded"

    p: Chance = field(default=0.5, kw_only=True)

    def pool(self, data: TrainingData) -> Pool:
        return bootstrapped_pool(data.series, _shape(data))


def _shape(data: TrainingData) -> Shape:
    window = data.sample
    if data.copies is not None:
        number, seed = data.copies
        return Shape(
            window.duration,
            USUAL_INPUT,
            USUAL_HORIZON,
            is_whole_series=True,
            copies=number,
            seed=seed,
        )
    ahead = window.duration - window.input_end
    expected = ahead if data.fits_mean else 0
    return Shape(window.duration, window.input_end, max(1, ahead), expected=expected)
