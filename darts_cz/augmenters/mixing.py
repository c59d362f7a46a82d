"""Augmenters that blend each window with another."""

import math
from dataclasses import dataclass
from typing import Annotated, ClassVar

import torch
from torch import Generator, Tensor

from darts_cz.augmenters import draws
from darts_cz.augmenters.base import LikelihoodRule
from darts_cz.augmenters.rows import RowMap
from darts_cz.augmenters.settings import POSITIVE, Search
from darts_cz.augmenters.window import Transform, Window
from darts_cz.functional.neighbours import MOST_COMPARED, squared_distances


@dataclass(frozen=True)
class Mixup(RowMap):
    """Blends each window with a random partner, by one λ ~ Beta(alpha, alpha) (Zhang et al. 2017).

    Covariates are blended too. A window keeps the larger share, since its static covariates and
    sample weights stay its own. With `where`, this is manifold mixup (Verma et al. 2019).

    Parameters
    ----------
    alpha
        Small values blend little; 1 makes λ uniform.
    """

    with_likelihood: ClassVar[LikelihoodRule] = "unbounded"

    alpha: Annotated[float, POSITIVE, Search(0.1, 4.0, log=True)] = 0.4

    def draw(self, window: Window, generator: Generator | None) -> Transform:
        lam = draws.beta(self.alpha, generator)
        share = min(lam, 1 - lam)
        partners = self._partners(window, generator)

        def blend(values: Tensor) -> Tensor:
            blended = torch.lerp(values, values.index_select(0, partners), share)
            if not window.probabilistic:
                return blended
            # Blending averages noise away, which would narrow the intervals: restore the spread.
            return torch.lerp(values.mean(dim=0), blended, 1 / math.hypot(share, 1 - share))

        return lambda other: other.mapped(blend)

    def _partners(self, window: Window, generator: Generator | None) -> Tensor:
        return draws.partners(window.target, generator)


@dataclass(frozen=True)
class CMixup(Mixup):
    """Mixup with partners from the batch whose labels are close (Yao et al. 2022).

    A batch of over 256 rows is split into equal groups, and partners come from a row's own.

    Parameters
    ----------
    bandwidth
        The width of the Gaussian kernel on the root-mean-square distance between labels.
    """

    name = "cmixup"
    with_likelihood = "refused"  # A partner chosen by its label would give the label away.

    alpha: Annotated[float, POSITIVE, Search(0.1, 4.0, log=True)] = 2.0
    bandwidth: Annotated[float, POSITIVE, Search(0.01, 1.0, log=True)] = 0.1

    def __post_init__(self) -> None:
        super().__post_init__()
        if not self.labels:
            raise ValueError("cmixup chooses partners by their labels: labels can only be True.")

    def _partners(self, window: Window, generator: Generator | None) -> Tensor:
        labels = window.labels.flatten(1)
        picks = draws.uniform((len(labels), 1), labels, generator)
        groups, partners = max(1, math.ceil(len(labels) / MOST_COMPARED)), []
        first = 0
        for own, pick in zip(labels.tensor_split(groups), picks.tensor_split(groups), strict=True):
            distances = squared_distances(own).fill_diagonal_(torch.inf) / own.shape[1]
            chances = (-distances / (2 * self.bandwidth**2)).softmax(dim=1)
            picked = (chances.cumsum(dim=1) <= pick).sum(dim=1).clamp_max(len(own) - 1)
            partners.append(first + picked)
            first += len(own)
        return torch.cat(partners)
