"""Checks whether real windows hold something that the statistical models miss."""

import numpy as np
from numpy.typing import NDArray
from scipy import linalg

MOST_ROWS = 400  # A kernel regression's cost grows with the cube of its rows.
FOLDS = 4  # Each costs one more solution for each penalty.
FEWEST_ROWS = 24  # With fewer, a fold's error is mostly chance.
FEWEST_WINDOWS = 100  # Learning from whole inputs takes more rows than from a few lags.
PENALTIES = (1e-4, 1e-2, 0.3)  # For data with next to no noise, with some, and with much.
LEADS = 4  # So many steps, spread over the horizon, stand for all of it.
# A simple rule is lost among many lags, so a few are tried beside the model's, up to a bound.
FEW_LAGS, MOST_LAGS = (2, 5), 64
VALUES_PER_LAG = 4  # So that most of a short series is left to be forecast.
TINY = 1e-12  # Keeps a ratio finite where a series is forecast exactly.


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
    leads = np.unique(np.linspace(1, len(errors), LEADS).round().astype(int)) - 1
    lags = min(lags, len(values) // VALUES_PER_LAG, MOST_LAGS)
    if len(origins := _origins(known, lags, leads)) < FEWEST_ROWS:
        return np.inf
    targets = origins[:, None] + leads
    reference = np.square(errors[leads, targets]).mean(axis=0) + TINY
    past, best = origins[:, None] - 1 - np.arange(lags), np.full(len(leads), np.inf)
    for depth in dict.fromkeys(min(lags, depth) for depth in (*FEW_LAGS, lags)):
        lagged = values[past[:, :depth]]
        tables = [lagged]
        if others.shape[1]:
            rest = others[past[:, :depth]], ahead[targets]
            tables.append(np.hstack([lagged, *(part.reshape(len(lagged), -1) for part in rest)]))
        for table in tables:
            labels = values[targets] - values[targets].mean(axis=0)
            kernel = _kernel(table - table.mean(axis=0))
            squared_errors = _cross_validated(kernel, labels, origins, leads[-1]).min(axis=0)
            best = np.minimum(best, squared_errors)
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
    among_real = kernel[: len(real), : len(real)]
    from_real = _cross_validated(among_real, labels[is_real], origins, leads[-1])
    from_simulated = _squared_errors(kernel, labels, ~is_real, is_real) / len(real)
    best_from_real = from_real.sum(axis=1).min() + TINY
    best_from_simulated = from_simulated.sum(axis=1).min() + TINY
    return float(np.sqrt(best_from_real / best_from_simulated))


def _origins(known: NDArray, lags: int, leads: NDArray) -> NDArray:
    origins = np.arange(lags, len(known) - leads[-1])
    origins = origins[known[origins[:, None] + leads].all(axis=1)]
    return origins[:: max(1, len(origins) // (2 * MOST_ROWS))][-MOST_ROWS:]


def _kernel(table: NDArray) -> NDArray:
    """A linear and a Gaussian kernel together."""
    products = table @ table.T
    distances = products.diagonal() + products.diagonal()[:, None] - 2 * products
    usual = distances.mean() + TINY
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
    within, across = kernel[np.ix_(learned, learned)], kernel[np.ix_(tested, learned)]
    solved = (
        linalg.solve(within + penalty * np.eye(len(within)), labels[learned], assume_a="pos")
        for penalty in PENALTIES
    )
    return np.array(
        [np.square(across @ weights - labels[tested]).sum(axis=0) for weights in solved]
    )
