"""A regression whose errors follow a `Form`, fitted by restricted maximum likelihood."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray
from scipy import linalg, optimize, signal

from darts_cz.simulation.forms import Form

# Wide enough to yield to the data, and yet keep a short series' fit off its bounds.
PRIOR_SPREAD = 1.5
# An exact line or wave has no residuals, and its likelihood no maximum.
SMALLEST_SHOCK = 1e-9
RIDGE = 1e-10  # Lets the equations be solved where one regressor repeats others.
SPARE_VALUES = 3  # Beyond one for each parameter: the shocks' size is estimated from them.
# A rough optimum will do, since the parameters are then drawn at random about it.
ROUGH_SEARCH = {"ftol": 1e-4, "xtol": 1e-3, "maxfev": 80, "epsfcn": 1e-8, "factor": 1}
# Residuals are enlarged for what the fit has used up. These bounds keep that from blowing them up.
MOST_LEVERAGE, LEAST_UNSPENT = 0.9, 0.2


class Filtered(NamedTuple):
    """The values under one setting of the parameters, as a linear regression with white errors."""

    ar: NDArray
    ma: NDArray
    values: NDArray
    design: NDArray
    root: NDArray
    coefficients: NDArray

    @classmethod
    def of(cls, form: Form, parameters: NDArray, table: NDArray) -> "Filtered":
        """`table` has the values, and then the regressors, in its rows."""
        (ar, ma), steps = form.polynomials(parameters), table.shape[1]
        whitened = signal.lfilter(ar, ma, table)
        # The state before the first step is unknown. Each part of it adds an echo that dies away.
        states = max(len(ar), len(ma)) - 1
        echo = signal.lfilter([1.0], ma, signal.unit_impulse(steps + states, states))
        echoes = np.lib.stride_tricks.sliding_window_view(echo, steps)[1:]
        design = np.concatenate([whitened[1:], echoes])
        gram = design @ design.T
        gram.flat[:: len(gram) + 1] *= 1 + RIDGE
        root = linalg.cholesky(gram, lower=True, check_finite=False)
        solved = linalg.cho_solve((root, True), design @ whitened[0], check_finite=False)
        return cls(ar, ma, whitened[0], design, root, solved)

    @property
    def residuals(self) -> NDArray:
        return self.values - self.coefficients @ self.design

    @property
    def freedom(self) -> int:
        return len(self.values) - len(self.design)

    def restricted_residuals(self) -> NDArray:
        """Least squares on these maximises the likelihood, with the coefficients integrated out."""
        return self.residuals * np.exp(np.log(self.root.diagonal()).sum() / self.freedom)


class Path(NamedTuple):
    """One draw of a model: the values with their forecast, their shocks, and a shock's effect."""

    values: NDArray
    shocks: NDArray
    response: NDArray


@dataclass(frozen=True)
class Model:
    """`regressors` are `(count, steps)`, and reach beyond the values as far as a forecast may."""

    form: Form
    values: NDArray
    regressors: NDArray
    parameters: NDArray
    spread: NDArray
    best: Filtered

    @classmethod
    def fit(cls, form: Form, values: NDArray, regressors: NDArray) -> "Model":
        """Raises a `ValueError` where the values are too few, or the fit fails."""
        time = np.arange(regressors.shape[1]) / len(values)
        regressors = np.vstack([*(time**power for power in form.powers), regressors])
        table, start = np.vstack([values, regressors[:, : len(values)]]), form.start
        first = Filtered.of(form, start, table)
        if first.freedom < len(start) + SPARE_VALUES:
            raise ValueError(f"{len(values)} values are too few for {form.name}.")
        if not len(start):
            return cls(form, values, regressors, start, np.empty((0, 0)), first)

        def weighted(parameters: NDArray) -> NDArray:
            residuals = Filtered.of(form, parameters, table).restricted_residuals()
            prior = (parameters - start) / PRIOR_SPREAD
            # The prior multiplies the sum of squares, since the likelihood is a power of that.
            size = np.sqrt(residuals @ residuals / first.freedom) + SMALLEST_SHOCK
            return np.concatenate([residuals, size * prior])

        parameters, inverse, *_ = optimize.leastsq(
            weighted, start, full_output=True, **ROUGH_SEARCH
        )
        variance = np.square(weighted(parameters)).sum() / first.freedom
        spread = np.zeros((len(start),) * 2) if inverse is None else linalg.cholesky(inverse)
        best = Filtered.of(form, parameters, table)
        return cls(form, values, regressors, parameters, spread * np.sqrt(variance), best)

    @cached_property
    def leverage(self) -> NDArray:
        """How much each residual was drawn to zero by the coefficients."""
        solved = linalg.solve_triangular(self.best.root, self.best.design, lower=True)
        return np.square(solved).sum(axis=0).clip(max=MOST_LEVERAGE)

    @property
    def _unspent(self) -> float:
        return max(LEAST_UNSPENT, 1 - (len(self.parameters) + self.form.given) / self.best.freedom)

    @cached_property
    def shocks(self) -> NDArray:
        """The residuals at about the size that they would have had out of sample."""
        return self.best.residuals / np.sqrt((1 - self.leverage) * self._unspent)

    def size_of(self, values: NDArray) -> float:
        """The size of the residuals that other values would leave, with the same parameters."""
        table = np.vstack([values, self.regressors[:, : len(values)]])
        residuals = Filtered.of(self.form, self.parameters, table).residuals
        return float(residuals.std()) + SMALLEST_SHOCK

    def errors(self, horizon: int) -> NDArray:
        """`(horizon, steps)`: each value's error, as forecast from 1, 2 and more steps before."""
        left_out = self.best.residuals / ((1 - self.leverage) * self._unspent)
        earlier = linalg.toeplitz(np.zeros(horizon), left_out)
        earlier[0, 0] = left_out[0]
        return np.cumsum(_response(self.best, horizon)[:, None] * earlier, axis=0)

    def path(self, length: int, rng: Generator, doubt: float) -> Path:
        """A path whose parameters are drawn at `doubt` times the spread of their posterior."""
        steps = len(self.values)
        parameters = self.parameters + doubt * rng.normal(size=len(self.parameters)) @ self.spread
        drawn = Filtered.of(
            self.form, parameters, np.vstack([self.values, self.regressors[:, :steps]])
        )
        size = doubt * np.sqrt(np.square(drawn.residuals).sum() / drawn.freedom)
        noise = linalg.solve_triangular(drawn.root.T, rng.normal(size=len(drawn.root)))
        coefficients = drawn.coefficients + size * noise
        shocks = drawn.values - coefficients @ drawn.design
        explained = coefficients[: len(self.regressors)] @ self.regressors
        rest, ahead = self.values - explained[:steps], np.zeros(len(explained) - steps)
        state = signal.lfiltic(drawn.ma, drawn.ar, rest[::-1], shocks[::-1])
        forecast, _ = signal.lfilter(drawn.ma, drawn.ar, ahead, zi=state)
        values = np.concatenate([self.values, forecast + explained[steps:]])
        return Path(values, np.concatenate([shocks, ahead]), _response(drawn, length))


def _response(filtered: Filtered, length: int) -> NDArray:
    return signal.lfilter(filtered.ma, filtered.ar, signal.unit_impulse(length))
