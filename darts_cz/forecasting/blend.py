"""The members' weights, fitted on held-out forecasts and shrunk toward their priors."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize

from darts_cz.forecasting.held_out import HeldOut
from darts_cz.forecasting.members.base import Trained
from darts_cz.levels import MEDIAN, pinball

# The priors count as much as this many unrelated forecasts.
PRIOR_EVIDENCE = 30.0
# The evidence grows with this power of the loss that the priors cost. A large gain is no accident.
GAIN_POWER = 12


@dataclass(frozen=True)
class Blend:
    weights: list[float]

    @classmethod
    def fit(cls, trained: Sequence[Trained], test: HeldOut) -> "Blend":
        """A member that had seen the outcomes keeps its prior: its lead may be overfitting."""
        weights = np.array([result.member.prior for result in trained])
        if test.origins and len(trained) > 1:
            forecasts = np.array([result.forecasts for result in trained])
            is_fair = np.array([result.is_held_out for result in trained])
            if is_fair.sum() > 1:
                weights[is_fair] = _reweighted(weights[is_fair], forecasts[is_fair], test)
        return cls((weights / weights.sum()).tolist())

    def held_out(self, trained: Sequence[Trained]) -> NDArray | None:
        """What the blend would have forecast without having seen the outcomes, if that is known.

        A member that had seen them lends only its spread, which tells little of them.
        """
        weights = np.array(self.weights)
        is_fair = np.array([result.is_held_out for result in trained])
        if trained[0].forecasts is None or not is_fair.any():
            return None
        forecasts = np.array([result.forecasts for result in trained])
        blended, fair = _mixed(weights, forecasts), _mixed(weights[is_fair], forecasts[is_fair])
        return blended + (fair - blended)[..., MEDIAN, None]


def _reweighted(priors: NDArray, forecasts: NDArray, test: HeldOut) -> NDArray:
    start = priors / priors.sum()
    unit = _loss(start, forecasts, test)
    best = minimize(
        lambda weights: _loss(weights, forecasts, test) / unit,
        start,
        method="SLSQP",
        bounds=[(1e-6, 1)] * len(start),
        constraints={"type": "eq", "fun": lambda weights: weights.sum() - 1},
        options={"eps": 1e-3, "ftol": 1e-5},
    )
    evidence = test.evidence / max(best.fun, 1e-3) ** GAIN_POWER
    trust = evidence / (evidence + PRIOR_EVIDENCE)
    return priors.sum() * (start + trust * (best.x - start))


def _mixed(weights: NDArray, forecasts: NDArray) -> NDArray:
    return np.tensordot(weights / weights.sum(), forecasts, axes=1)


def _loss(weights: NDArray, forecasts: NDArray, test: HeldOut) -> float:
    losses = pinball(_mixed(weights, forecasts), test.outcomes) / test.scales
    return float(np.nansum(losses)) + 1e-9
