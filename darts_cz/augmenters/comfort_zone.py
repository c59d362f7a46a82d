"""Comfort-zone: shrink the small singular values of each batch."""

from dataclasses import dataclass
from typing import Annotated, Literal

from torch import Generator, Tensor

from darts_cz.augmenters import draws
from darts_cz.augmenters.base import Augmenter
from darts_cz.augmenters.settings import FLAG, POSITIVE, SHARE, Between, Search
from darts_cz.augmenters.window import Transform, Window
from darts_cz.functional.neighbours import intrinsic_dimension
from darts_cz.functional.spectrum import scale_down_map


@dataclass(frozen=True)
class ComfortZone(Augmenter):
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
    """

    name = "cz"

    alpha: Annotated[float, POSITIVE, Search(0.1, 4.0, log=True)] = 0.2
    rho: Annotated[float, SHARE, Search(0.5, 0.98)] = 0.9
    center: Annotated[bool, FLAG] = False
    rank: Annotated[
        int | Literal["intrinsic"] | None, Between(1, whole=True, also=("intrinsic", None))
    ] = None

    def draw(self, window: Window, generator: Generator | None) -> Transform:
        matrix = window.target.flatten(1)
        if self.center:
            matrix = matrix - matrix.mean(dim=0)
        lam = draws.beta(self.alpha, generator)
        over_rows = scale_down_map(matrix, lam, self.rho, self._rank(matrix))

        def around_mean(values: Tensor) -> Tensor:
            centred = values - values.mean(dim=0)
            return values + (over_rows(centred) - centred)

        return lambda other: other.mapped(around_mean if self.center else over_rows)

    def _rank(self, matrix: Tensor) -> int | None:
        if self.rank == "intrinsic":
            return max(1, round(min(intrinsic_dimension(matrix), *matrix.shape)))
        return self.rank
