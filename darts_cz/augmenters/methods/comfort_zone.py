"""Comfort-zone: shrink the small singular values of each batch."""

import math
from dataclasses import dataclass
from typing import Annotated, Any, Literal

import numpy as np
from torch import Tensor

from darts_cz.augmenters.core import draws
from darts_cz.augmenters.core.draws import Random
from darts_cz.augmenters.core.rows import RowMap
from darts_cz.augmenters.core.settings import FLAG, POSITIVE, SHARE, Between, Choice, Search
from darts_cz.augmenters.core.window import Transform, Window
from darts_cz.functional.neighbours import intrinsic_dimension
from darts_cz.functional.spectrum import scale_down_map


@dataclass(frozen=True)
class ComfortZone(RowMap):
    """Multiplies the batch's small singular values by one λ ~ Beta(alpha, alpha).

    From "Comfort Zone: A Vicinal Distribution for Regression Problems". Covariates move with the
    target.

    Parameters
    ----------
    alpha
        Small values put λ near 0 or 1; 1 makes it uniform.
    rho
        The leading singular values that sum to at most this share of the total are kept.
    center
        Subtract the batch's mean window first, so that the level does not use up `rho`.
    rank
        Keep this many singular values instead, or as many as the batch's `"intrinsic"` dimension
        by TwoNN, as in FOMA (Kaufman and Azencot 2024).
    part
        Which singular values are scaled: the `"small"` ones, or the `"large"` ones instead.
    loss_power
        The loss is multiplied by λ to this power.
    inflate
        Draw λ uniformly between 1 and this instead. With `rho=0` it scales the whole batch.
    """

    name = "cz"

    alpha: Annotated[float, POSITIVE, Search(0.1, 4.0, log=True)] = 0.2
    rho: Annotated[float, SHARE, Search(0.5, 0.98)] = 0.9
    center: Annotated[bool, FLAG] = False
    rank: Annotated[
        int | Literal["intrinsic"] | None, Between(1, whole=True, also=("intrinsic", None))
    ] = None
    part: Annotated[Literal["small", "large"], Choice("small", "large")] = "small"
    loss_power: Annotated[int, Between(0, 2, whole=True)] = 0
    inflate: Annotated[float | None, Between(1, also=(None,))] = None

    def draw(self, window: Window, generator: Random) -> Transform:
        matrix = window.target.flatten(1)
        if self.center:
            matrix = matrix - window.batch_mean(matrix)
        if window.batches > 1:
            matrix = window.by_batch(matrix)
        if self.inflate is None:
            lam = draws.beta(self.alpha, generator)
        else:
            lam = 1 + (self.inflate - 1) * draws.fraction(generator)
        is_plain = self.part == "small" and not window.probabilistic
        # With a factor of 0 the map keeps the large part alone, and `scale` applies λ itself.
        factor = lam if is_plain else 0.0
        scale_small = scale_down_map(matrix, factor, self.rho, self.rank_of(matrix))

        def scale(values: Tensor) -> Tensor:
            if is_plain:
                return scale_small(values)
            large = scale_small(values)
            scaled = large if self.part == "large" else values - large
            if window.probabilistic:
                # A likelihood reads its intervals from the noise: refill it from another row.
                refill = window.per_row(np.sqrt(np.maximum(0, 1 - lam**2)))
            else:
                refill = window.per_row(np.zeros_like(lam))
            change = window.per_row(lam - 1) * scaled + refill * window.from_other_rows(scaled)
            return values + change

        def around_mean(values: Tensor) -> Tensor:
            centred = values - window.batch_mean(values)
            return values + (scale(centred) - centred)

        weight = None
        if self.loss_power:
            loss_factor = window.per_row(lam**self.loss_power)
            weight = matrix.new_ones(len(window.target), 1, 1) * loss_factor
        return lambda other: other.mapped(around_mean if self.center else scale).weighted(weight)

    def rank_of(self, matrix: Tensor) -> Any:
        """How many singular values of each matrix `rank` keeps, or None if `rho` decides."""
        if self.rank != "intrinsic":
            return self.rank
        if matrix.ndim > 2:
            return [self.rank_of(batch) for batch in matrix]
        return max(1, math.ceil(min(intrinsic_dimension(matrix), matrix.shape[1] - 1)))
