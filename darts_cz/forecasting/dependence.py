"""How errors move together across steps and series, which sets the band of a total."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import cholesky, toeplitz
from scipy.optimize import brentq

from darts_cz.forecasting.held_out import HeldOut
from darts_cz.levels import standard_errors

# The defaults below count as much as this many forecasts: of one series, or of all at one time.
PRIOR_FORECASTS, PRIOR_MOMENTS = 12.0, 2.0
LARGEST_ERROR, LARGEST_CORRELATION = 3.0, 0.98


@dataclass(frozen=True)
class Dependence:
    """A Gaussian copula. Each error is a part that all series share, and a part of its own.

    Attributes
    ----------
    shared
        The correlation of two series' errors at one step.
    shared_persistence, own_persistence
        For each part, the mean correlation between two steps of one forecast.
    """

    shared: float = 0.3
    shared_persistence: float = 0.4
    own_persistence: float = 0.35

    @classmethod
    def fit(cls, forecasts: NDArray | None, test: HeldOut) -> "Dependence":
        prior = cls()
        if forecasts is None:
            return prior
        errors = standard_errors(forecasts, test.outcomes).clip(-LARGEST_ERROR, LARGEST_ERROR)
        errors = np.nan_to_num(errors).swapaxes(1, 2).reshape(-1, errors.shape[1])
        if not errors.any():
            return prior
        errors = errors / np.sqrt(np.mean(errors**2))
        moments = np.repeat(test.moments, test.data.width)
        counts, sums = np.bincount(moments), np.zeros((moments.max() + 1, errors.shape[1]))
        np.add.at(sums, moments, errors)
        within = _shrunk(
            _products(errors)[1] / len(errors), prior.own_persistence, len(errors) / PRIOR_FORECASTS
        )
        pairs = counts @ (counts - 1)
        if not pairs:
            return cls(prior.shared, within, within)
        same_step, other_steps = (np.subtract(_products(sums), _products(errors)) / pairs).tolist()
        evidence = np.count_nonzero(counts > 1) / PRIOR_MOMENTS
        shared = _shrunk(same_step, prior.shared, 2 * evidence)
        across = _shrunk(other_steps, prior.shared_persistence * shared, evidence)
        apart = (within - across) / (1 - shared)
        return cls(shared, *np.clip([across / shared, apart], 0, LARGEST_CORRELATION).tolist())

    def scores(self, sizes: list[int], horizon: int, samples: int) -> Iterator[NDArray]:
        """Yield `(lines, horizon, samples)` normal scores for each group of so many lines."""
        rng = np.random.default_rng(0)

        def draw(lines: int, root: NDArray) -> NDArray:
            half = root @ rng.standard_normal((lines, horizon, samples // 2), dtype=np.float32)
            return np.concatenate([half, -half], axis=2)  # Mirrored, to halve the noise.

        common = draw(1, _root(self.shared_persistence, horizon, self.shared))
        own_root = _root(self.own_persistence, horizon, 1 - self.shared)
        for lines in sizes:
            yield common + draw(lines, own_root)


def _products(errors: NDArray) -> tuple[float, float]:
    """Summed over the rows: the mean product at one step, and that of two different steps."""
    steps, squares = errors.shape[1], np.sum(errors**2)
    others = np.sum(errors.sum(axis=1) ** 2) - squares
    return float(squares / steps), float(others / max(1, steps * (steps - 1)))


def _shrunk(found: float, prior: float, evidence: float) -> float:
    return float(np.clip((evidence * found + prior) / (evidence + 1), 1e-3, LARGEST_CORRELATION))


def _root(persistence: float, horizon: int, variance: float) -> NDArray:
    """The root of a covariance that fades with the square root of the steps between."""
    lags = np.arange(horizon)

    def excess(neighbours: float) -> float:
        return np.average(neighbours ** np.sqrt(lags[1:]), weights=horizon - lags[1:]) - persistence

    neighbours = brentq(excess, 0, 1) if horizon > 1 else 0.0
    correlations = toeplitz(neighbours ** np.sqrt(lags))
    return cholesky(variance * correlations, lower=True).astype(np.float32)
