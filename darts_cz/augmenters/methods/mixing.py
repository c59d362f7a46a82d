"""Augmenters that blend each window with another."""

import math
from dataclasses import dataclass
from typing import Annotated, ClassVar

import numpy as np
import torch
from torch import Tensor

from darts_cz.augmenters.core import draws
from darts_cz.augmenters.core.draws import Random
from darts_cz.augmenters.core.rows import RowMap
from darts_cz.augmenters.core.settings import POSITIVE, Search
from darts_cz.augmenters.core.traits import LikelihoodRule
from darts_cz.augmenters.core.window import Transform, Window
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

    at_the_input: ClassVar[LikelihoodRule] = "unbounded"

    alpha: Annotated[float, POSITIVE, Search(0.1, 4.0, log=True)] = 0.4

    def draw(self, window: Window, generator: Random) -> Transform:
        lam = draws.beta(self.alpha, generator)
        share = window.per_row(np.minimum(lam, 1 - lam))
        spread = window.per_row(1 / np.hypot(lam, 1 - lam)) if window.probabilistic else None
        partners = self._partners(window, generator)

        def blend(values: Tensor) -> Tensor:
            blended = torch.lerp(values, values.index_select(0, partners), share)
            if spread is None:
                return blended
            # Blending averages noise away, which would narrow the intervals: restore the spread.
            return torch.lerp(window.batch_mean(values), blended, spread)

        return lambda other: other.mapped(blend)

    def _partners(self, window: Window, generator: Random) -> Tensor:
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
    at_the_input = "refused"  # A partner chosen by its label would give the label away.

    alpha: Annotated[float, POSITIVE, Search(0.1, 4.0, log=True)] = 2.0
    bandwidth: Annotated[float, POSITIVE, Search(0.01, 1.0, log=True)] = 0.1

    def __post_init__(self) -> None:
        super().__post_init__()
        if not self.labels:
            raise ValueError("cmixup chooses partners by their labels: labels can only be True.")

    def _partners(self, window: Window, generator: Random) -> Tensor:
        labels = window.by_batch(window.labels.flatten(1))
        picks = window.by_batch(draws.uniform((len(window.target), 1), labels, generator))
        batches, rows, steps = labels.shape
        groups = max(1, math.ceil(rows / MOST_COMPARED))
        partners = []
        first = rows * torch.arange(batches, device=labels.device)[:, None]
        label_groups = labels.tensor_split(groups, 1)
        pick_groups = picks.tensor_split(groups, 1)
        for group, pick in zip(label_groups, pick_groups, strict=True):
            distances = squared_distances(group) / steps
            distances.diagonal(dim1=1, dim2=2).fill_(torch.inf)
            chances = (-distances / (2 * self.bandwidth**2)).softmax(dim=2)
            picked = (chances.cumsum(dim=2) <= pick).sum(dim=2).clamp_max(group.shape[1] - 1)
            partners.append(first + picked)
            first = first + group.shape[1]
        return torch.cat(partners, dim=1).flatten()
