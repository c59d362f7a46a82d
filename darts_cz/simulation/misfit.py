"""Checks whether real windows hold something that the statistical models miss."""

import numpy as np
from numpy.typing import NDArray
from scipy import linalg

MOST_ROWS, FEWEST_ROWS, FOLDS = 400, 24, 4
FEWEST_WINDOWS = 100
PENALTIES = (1e-4, 1e-2, 0.3)


def flexible_over_statistical(
    values: NDArray, errors: NDArray, known: NDArray, others: NDArray, ahead: NDArray, lags: int
) -> float:
    """The cross-validated error of the best kernel regression, over that of the models.

    Parameters
    ----------
    errors
        The models' `(horizon, steps)` errors.
    others, ahead
        The `(steps, count)` other channels and covariates; and those of them known in advance.
    """
    leads = np.unique(np.linspace(1, len(errors), 4).round().astype(int)) - 1
    lags = min(lags, len(values) // 4, 64)
    if len(origins := _origins(known, lags, leads)) < FEWEST_ROWS:
        return np.inf
    targets = origins[:, None] + leads
    reference = np.square(errors[leads, targets]).mean(axis=0) + 1e-12
    past, best = origins[:, None] - 1 - np.arange(lags), np.full(len(leads), np.inf)
    for depth in dict.fromkeys(min(lags, depth) for depth in (2, 5, lags)):
        own = values[past[:, :depth]]
        tables = [own]
        if others.shape[1]:
            rest = others[past[:, :depth]], ahead[targets]
            tables.append(np.hstack([own, *(part.reshape(len(own), -1) for part in rest)]))
        for table in tables:
            labels = values[targets] - values[targets].mean(axis=0)
            kernel = _kernel(table - table.mean(axis=0))
            found = _cross_validated(kernel, labels, origins, leads[-1]).min(axis=0)
            best = np.minimum(best, found)
    return float(np.sqrt(best.sum() / reference.sum()))


def real_over_simulated(values: NDArray, known: NDArray, simulated: NDArray, inputs: int) -> float:
    """A kernel regression's error on real windows: taught by others, over taught by `simulated`.

    This sees what the models fit well with the calendar's help, but simulate too weakly for a
    forecaster to learn from its input, such as a weekend in hourly data.
    """
    leads = np.arange(simulated.shape[1] - inputs)
    origins = _origins(known, inputs, leads)
    if min(len(origins), len(simulated)) < FEWEST_WINDOWS:
        return np.inf
    real = values[origins[:, None] + np.arange(-inputs, len(leads))]
    windows = np.vstack([real, simulated[:MOST_ROWS]])
    table, labels = np.hsplit(windows - windows[:, :inputs].mean(axis=1, keepdims=True), [inputs])
    kernel, is_real = _kernel(table), np.arange(len(table)) < len(real)
    own = _cross_validated(kernel[: len(real), : len(real)], labels[is_real], origins, leads[-1])
    other = _squared_errors(kernel, labels, ~is_real, is_real) / len(real)
    return float(np.sqrt((own.sum(axis=1).min() + 1e-12) / (other.sum(axis=1).min() + 1e-12)))


def _origins(known: NDArray, lags: int, leads: NDArray) -> NDArray:
    origins = np.arange(lags, len(known) - leads[-1])
    origins = origins[known[origins[:, None] + leads].all(axis=1)]
    return origins[:: max(1, len(origins) // (2 * MOST_ROWS))][-MOST_ROWS:]


def _kernel(table: NDArray) -> NDArray:
    """A linear and a Gaussian kernel together."""
    products = table @ table.T
    distances = products.diagonal() + products.diagonal()[:, None] - 2 * products
    usual = distances.mean() + 1e-12
    return 1 + 2 * products / usual + np.exp(-2 * distances / usual)


def _cross_validated(kernel: NDArray, labels: NDArray, origins: NDArray, gap: int) -> NDArray:
    """The `(penalties, columns)` mean squared errors."""
    total = np.zeros((len(PENALTIES), labels.shape[1]))
    for fold in np.array_split(np.arange(len(kernel)), FOLDS):
        # Windows whose labels overlap the fold's would give them away.
        apart = (origins < origins[fold[0]] - gap) | (origins > origins[fold[-1]] + gap)
        total += _squared_errors(kernel, labels, apart, fold)
    return total / len(kernel)


def _squared_errors(kernel: NDArray, labels: NDArray, learned: NDArray, tested: NDArray) -> NDArray:
    own, across = kernel[np.ix_(learned, learned)], kernel[np.ix_(tested, learned)]
    solved = (
        linalg.solve(own + penalty * np.eye(len(own)), labels[learned], assume_a="pos")
        for penalty in PENALTIES
    )
    return np.array([np.square(across @ one - labels[tested]).sum(axis=0) for one in solved])
