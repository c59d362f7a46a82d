"""How far the bands are stretched, so that they would have held on held-out forecasts."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize_scalar

from darts_cz.forecasting.held_out import HeldOut
from darts_cz.forecasting.members.base import widened
from darts_cz.levels import MEAN, pinball

# Leaving the bands as they are counts as much as this many unrelated forecasts.
PRIOR_EVIDENCE = 30.0
# The logarithm of a factor is within about this by chance. Far beyond it, few forecasts will do.
BY_CHANCE = 0.45
LOG_FACTORS = (-7.0, 3.0)
# A forecast counts as no narrower than this share of its series' usual change.
NARROWEST = 0.05


@dataclass(frozen=True)
class Calibration:
    factor: float = 1.0

    @classmethod
    def fit(cls, forecasts: NDArray | None, test: HeldOut) -> "Calibration":
        if forecasts is None:
            return cls()
        # In units of its own width each forecast counts alike, as it does in the coverage.
        units = np.ptp(forecasts[..., :MEAN], axis=-1) + NARROWEST * test.scales
        floors = np.where(np.nanmin(test.outcomes, axis=1) < 0, -np.inf, 0)[:, None, :, None]

        def loss(log_factor: float) -> float:
            stretched = np.maximum(widened(forecasts, np.exp(log_factor)), floors)
            return float(np.nansum(pinball(stretched, test.outcomes) / units))

        best = minimize_scalar(loss, bounds=LOG_FACTORS, options={"xatol": 0.005})
        if not best.fun < loss(0):
            return cls()
        evidence = test.evidence * (1 + (best.x / BY_CHANCE) ** 4)
        return cls(float(np.exp(best.x * evidence / (evidence + PRIOR_EVIDENCE))))

    def apply(self, forecasts: NDArray) -> NDArray:
        return widened(forecasts, self.factor)
