"""What one channel shows before any model is chosen: its outliers, season and regressors."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from darts_cz.simulation.model import Model
from darts_cz.simulation.scales import dormant, filled, outliers
from darts_cz.simulation.seasons import chosen_regressors, seasonal_model

FEWEST_VALUES = 10  # Fewer would leave even the plainest model next to no residuals to draw from.
# The first regressors may have hidden the dynamics, or a weaker term, so there is a second search.
SEARCHES = 2
# A series reverts if it is worth so many independent values. A random walk is worth about three.
FEWEST_INDEPENDENT_VALUES = 20
TINY = 1e-30  # An exact season leaves nothing to divide by.


@dataclass(frozen=True)
class Structure:
    """A plain model of `(target - low) / span`, where those leave outliers out.

    Attributes
    ----------
    known
        Which values are real, and not filled in for an outlier, a dormant step or a value with no
        weight.
    """

    model: Model
    known: NDArray
    low: float
    span: float
    has_covariates: bool

    @classmethod
    def of(
        cls, target: NDArray, covariates: NDArray, periods: Sequence[float], lags: int, ahead: int
    ) -> "Structure":
        """Raises a `ValueError` where the values are too few or constant.

        Parameters
        ----------
        lags
            How far back a covariate's effect is sought.
        ahead
            How many steps beyond the values the regressors must reach.
        """
        target = np.where(dormant(target), np.nan, target)
        known = ~(np.isnan(target) | outliers(target, periods, covariates))
        if known.sum() < FEWEST_VALUES or not (span := float(np.ptp(target[known]))):
            raise ValueError("The values are too few, or constant.")
        low = float(target[known].min())
        gappy = np.where(known, (target - low) / span, np.nan)
        model = seasonal_model(filled(gappy), periods, len(target) + ahead)
        form, values = model.form, filled(gappy, model.form.season)
        model = model if known.all() else Model.fit(form, values, model.regressors)
        for _ in range(SEARCHES):
            if not len(more := chosen_regressors(model, periods, covariates, lags)):
                break
            model = Model.fit(form, values, np.vstack([model.regressors, more]))
        return cls(model, known, low, span, covariates.shape[1] > 0)

    @property
    def values(self) -> NDArray:
        return self.model.values

    @property
    def season(self) -> int:
        return self.model.form.season

    @property
    def reverts(self) -> bool:
        """Whether the values, without their season, keep coming back to one mean."""
        # A covariate's swings can hide a drift, which shows once they are taken out.
        if self.has_covariates and not _reverts(self.values - self.effects, self.season):
            return False
        return _reverts(self.values, self.season)

    @property
    def effects(self) -> NDArray:
        """What the regressors add to each value."""
        regressors = self.model.regressors[:, : len(self.values)]
        return self.model.best.coefficients[: len(regressors)] @ regressors


def _reverts(values: NDArray, season: int) -> bool:
    """If they stay away from their mean for long, their running sum grows, as in the KPSS test."""
    phases = np.arange(len(values)) % season
    pattern = np.bincount(phases, values) / np.bincount(phases)
    rest = values - pattern[phases]
    # Were the values independent, the running sum's mean square would be about this.
    if_independent = np.square(rest).sum() / 6
    steps_for_each_value = np.square(rest.cumsum()).mean() / max(if_independent, TINY)
    return bool(len(rest) > FEWEST_INDEPENDENT_VALUES * steps_for_each_value)
