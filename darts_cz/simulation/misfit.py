"""Checks whether a forecaster that assumes nothing does better than the statistical models."""

import numpy as np
from numpy.typing import NDArray
from scipy import linalg, spatial

MOST_ROWS, FEWEST_ROWS, FOLDS = 400, 24, 4
PENALTIES = (1e-4, 1e-2, 0.3)


def flexible_over_statistical(
    values: NDArray, errors: NDArray, known: NDArray, others: NDArray, ahead: NDArray, lags: int
) -> float:
    """The cross-validated error of the best kernel regression, over that of the models.

    Below 1, real windows hold something that simulated ones lack.

    Parameters
    ----------
    errors
        The models' `(horizon, steps)` errors.
    others, ahead
        The `(steps, count)` other channels and covariates; and those of them known in advance.
    """
    leads = np.unique(np.linspace(1, len(errors), 4).round().astype(int)) - 1
    lags = min(lags, len(values) // 4, 64)
    origins = np.arange(lags, len(values) - leads[-1])
    origins = origins[known[origins[:, None] + leads].all(axis=1)]
    origins = origins[:: max(1, len(origins) // (2 * MOST_ROWS))][-MOST_ROWS:]
    if len(origins) < FEWEST_ROWS:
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
            found = _cross_validated(table, values[targets], origins, leads[-1])
            best = np.minimum(best, found)
    return float(np.sqrt(best.sum() / reference.sum()))


def _cross_validated(table: NDArray, labels: NDArray, origins: NDArray, gap: int) -> NDArray:
    """The lowest squared error for each column, of a linear and a Gaussian kernel together."""
    table, labels = table - table.mean(axis=0), labels - labels.mean(axis=0)
    distances = spatial.distance.cdist(table, table, "sqeuclidean")
    usual = distances.mean() + 1e-12
    kernel = 1 + 2 * table @ table.T / usual + np.exp(-2 * distances / usual)
    squares = np.zeros((len(PENALTIES), labels.shape[1]))
    for fold in np.array_split(np.arange(len(table)), FOLDS):
        # Windows whose labels overlap the fold's would give them away.
        apart = (origins < origins[fold[0]] - gap) | (origins > origins[fold[-1]] + gap)
        own, across = kernel[np.ix_(apart, apart)], kernel[np.ix_(fold, apart)]
        for total, penalty in zip(squares, PENALTIES, strict=True):
            solved = linalg.solve(own + penalty * np.eye(len(own)), labels[apart], assume_a="pos")
            total += np.square(across @ solved - labels[fold]).sum(axis=0)
    return squares.min(axis=0) / len(table)
