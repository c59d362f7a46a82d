"""The families of models, each as a linear filter: `ar(B) values = ma(B) shocks`.

Exponential smoothing and ARIMA both take this form, so one fit and one simulation serve them all.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit

Polynomials = tuple[NDArray, NDArray]
DIFFERENCE = np.array([1.0, -1.0])
SEASON_PRIOR = 1.0  # A season starts out keeping about three quarters of its last pattern.
# A trend's damping lies from 0.8 to 0.98, the usual bounds in exponential smoothing.
LOWEST_DAMPING, DAMPING_RANGE = 0.8, 0.18


class Form(NamedTuple):
    """`polynomials` takes unbounded parameters, each with a normal prior about its `start`.

    Attributes
    ----------
    powers
        The powers of time that are regressors: 0 for a mean, and 1 for a drift.
    season
        A period whose pattern changes slowly, as in Holt-Winters and the airline model, or 1.
    given
        How many coefficients were estimated beforehand.
    """

    name: str
    unseasonal_polynomials: Callable[..., Polynomials]
    unseasonal_start: tuple[float, ...]
    powers: tuple[int, ...] = ()
    season: int = 1
    given: int = 0

    @property
    def has_mean(self) -> bool:
        return 0 in self.powers

    @property
    def start(self) -> NDArray:
        if self.season > 1:
            return np.array([*self.unseasonal_start, SEASON_PRIOR])
        return np.array(self.unseasonal_start)

    def polynomials(self, parameters: NDArray) -> Polynomials:
        ar, ma = self.unseasonal_polynomials(*parameters[: len(self.unseasonal_start)])
        if self.season == 1:
            return ar, ma
        # Both factors sum over one season. The nearer the memory is to 1, the more they cancel.
        memory = expit(parameters[-1]) ** (np.arange(self.season) / self.season)
        return np.convolve(ar, np.ones(self.season)), np.convolve(ma, memory)


def _level(memory: float) -> Polynomials:
    return DIFFERENCE, np.array([1.0, -np.tanh(memory)])


def _damped_trend(level: float, slope: float, damping: float) -> Polynomials:
    alpha, phi = expit(level), LOWEST_DAMPING + DAMPING_RANGE * expit(damping)
    beta = alpha * expit(slope)
    ma = np.array([1.0, alpha + phi * beta - 1 - phi, (1 - alpha) * phi])
    return np.convolve(DIFFERENCE, [1.0, -phi]), ma


def _linear_trend(level: float, slope: float) -> Polynomials:
    alpha = expit(level)
    ma = np.array([1.0, alpha + alpha * expit(slope) - 2, 1 - alpha])
    return np.convolve(DIFFERENCE, DIFFERENCE), ma


def _integrated(persistence: float, memory: float) -> Polynomials:
    return np.convolve(DIFFERENCE, [1.0, -np.tanh(persistence)]), _level(memory)[1]


def _stationary(first: float, second: float, memory: float) -> Polynomials:
    # Partial autocorrelations keep it stable.
    at_lag_1, at_lag_2 = np.tanh(first), np.tanh(second)
    return np.array([1.0, -at_lag_1 * (1 - at_lag_2), -at_lag_2]), _level(memory)[1]


def _cycling(first: float, second: float, memory: float) -> Polynomials:
    ar, ma = _stationary(first, second, memory)
    return np.convolve(DIFFERENCE, ar), ma


def fixed_autoregression(ar: NDArray, season: int) -> Form:
    return Form("autoregression", lambda: (ar, np.ones(1)), (), (0,), season, len(ar) - 1)


# Each start is a mild setting of its form, such as a slope that changes slowly.
DRIFT = Form("drift", _level, (0.5,), powers=(1,))
DAMPED = Form("damped trend", _damped_trend, (0.0, -2.0, 0.5))
TREND = Form("linear trend", _linear_trend, (0.0, -3.0))
INTEGRATED = Form("ARIMA(1, 1, 1)", _integrated, (0.3, 0.7))
CYCLING = Form("ARIMA(2, 1, 1)", _cycling, (0.3, 0.0, 0.7))
STATIONARY = Form("ARMA(2, 1)", _stationary, (1.0, 0.0, 0.2), powers=(0,))
