"""Several models of one channel, each weighted by how well it forecasts."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from statsmodels.tsa.stattools import levinson_durbin_pacf, pacf_burg

from darts_cz.simulation import forms, scales
from darts_cz.simulation.forms import Form
from darts_cz.simulation.model import Model
from darts_cz.simulation.scales import Scale
from darts_cz.simulation.structure import Structure

# A series with this share of equal values, such as zeros, is modelled by its ranks.
TIED_SHARE = 0.2
RANK_ROUNDS = 3  # How often its ties are redrawn. Each round costs a fit.
SMALLEST_SPREAD = 1e-6  # The redrawing divides by the shocks' spread.
# Scaling has hidden the true zero, so it is tried this many ranges below the values.
LOG_OFFSETS = (0.05, 0.3, 1.2)
LOG_TOLERANCE = 3.0  # A logarithm that loses more log-likelihood than this is clearly wrong.
# An autoregression's order is bounded for speed, and so that each lag has values to learn from.
MOST_LAGS, VALUES_PER_LAG = 64, 5
LAGS_OF_OTHER_FORMS = 2  # An autoregression with no more lags than these adds nothing.
VALUES_PER_HORIZON = 3  # A longer horizon would leave too few forecasts to score.
TINY = 1e-18  # Keeps the logarithm of an exact fit's error finite.
# A weight is the error to minus this power, at so many values. With more, the power grows.
SHARPNESS, SHARPNESS_STEPS = 12.0, 100
# A model with a mean gets this share of its weight, since the mean is fitted to the very steps
# that it is scored on.
WITH_MEAN = 0.3
SLIGHTEST_WEIGHT = 0.02  # Below this share of the best one's weight, a model is not worth a draw.


class Part(NamedTuple):
    """`errors` are `(horizon, steps)`, on the values' own scale."""

    model: Model
    scale: Scale
    errors: NDArray


@dataclass(frozen=True)
class Mixture:
    structure: Structure
    parts: list[Part]
    weights: NDArray
    reverting: bool

    @classmethod
    def fit(
        cls,
        structure: Structure,
        lags: int,
        horizon: int,
        bounded: bool,
        thorough: bool,
        reverting: bool,
    ) -> "Mixture":
        """Raises a `ValueError` where no model fits. The user's model has these `lags`.

        With `reverting`, no model lets a burst last or a logarithm enlarge it.
        """
        base, values, known = structure.model, structure.values, structure.known
        ties = np.unique(values[known], return_counts=True)[1].max() / known.sum()
        if bounded or ties >= TIED_SHARE:
            used = [_rank_scale(values if known.all() else _nearest(values, values[known]), base)]
        elif reverting:
            used = [scales.plain(values)]
        else:
            used = [scales.plain(values), *_log_scale(values, base)]
        horizon, parts = min(horizon, len(values) // VALUES_PER_HORIZON), []
        for scale in used:
            for form in _forms(scale.values, structure.season, base.regressors, lags, thorough):
                if reverting and not form.has_mean:
                    continue
                with suppress(ValueError):
                    model = Model.fit(form, scale.values, base.regressors)
                    forecasts = scale.back(scale.values - model.errors(horizon))
                    if np.isfinite(forecasts).all():
                        parts.append(Part(model, scale, values - forecasts))
        if not parts:
            raise ValueError("No model fits.")
        return cls(structure, parts, _weights(parts, known, structure.season), reverting)

    @property
    def errors(self) -> NDArray:
        """The `(horizon, steps)` errors of its mean forecast."""
        return np.tensordot(self.weights, [part.errors for part in self.parts], axes=1)


def recency(steps: int, power: float) -> NDArray:
    """Chances that grow toward the last step, which is the most like the future."""
    rising = np.arange(1.0, steps + 1) ** power
    return rising / rising.sum()


def _forms(
    values: NDArray, season: int, regressors: NDArray, lags: int, thorough: bool
) -> Iterator[Form]:
    families = [forms.DRIFT, forms.DAMPED, forms.STATIONARY]
    if thorough:
        families += [forms.TREND, forms.INTEGRATED, forms.CYCLING]
    yield from (form._replace(season=season) for form in families)
    if thorough:
        yield from _autoregressions(values, season, regressors, lags)


def _autoregressions(values: NDArray, season: int, regressors: NDArray, lags: int) -> list[Form]:
    """A long autoregression by Burg's method, for cycles. Akaike's criterion picks its order."""
    steps = len(values)
    design = np.vstack([np.eye(season)[:, np.arange(steps) % season], regressors[:, :steps]])
    rest = values - np.linalg.lstsq(design.T, values)[0] @ design
    most = min(MOST_LAGS, max(lags, 2), steps // VALUES_PER_LAG)
    partial, variances = pacf_burg(rest, most)
    orders = np.arange(most + 1)
    criterion = steps * np.log(variances.clip(TINY)) + 2 * orders * steps / (steps - orders - 1)
    order = int(np.nan_to_num(criterion, nan=np.inf).argmin())
    if order <= LAGS_OF_OTHER_FORMS:
        return []
    ar = np.r_[1, -levinson_durbin_pacf(partial[: order + 1])[0]]
    return [forms.fixed_autoregression(ar, season)]


def _log_scale(values: NDArray, base: Model) -> list[Scale]:
    """The logarithm that evens the shocks out best, unless all are much worse than none."""
    candidates = [scales.plain(values), *(scales.logarithmic(values, c) for c in LOG_OFFSETS)]
    sizes = np.array([np.log(base.size_of(scale.values)) for scale in candidates])
    best = 1 + int(sizes[1:].argmin())
    lost_likelihood = len(values) * (sizes[best] - sizes[0])
    return [candidates[best]] if lost_likelihood < LOG_TOLERANCE else []


def _rank_scale(values: NDArray, base: Model) -> Scale:
    """Ties that are broken at random blur the effects, so redraw them from each fit in turn."""
    ranks, rng = scales.Ranks(values), np.random.default_rng(0)
    scale = ranks.scale(rng)
    for _ in range(RANK_ROUNDS):
        model = Model.fit(base.form, scale.values, base.regressors)
        spread = model.shocks.std() + SMALLEST_SPREAD
        scale = ranks.scale(rng, scale.values - model.best.residuals, spread)
    return scale


def _nearest(values: NDArray, seen: NDArray) -> NDArray:
    ordered = np.sort(seen)
    return ordered[ordered.searchsorted(values).clip(max=len(seen) - 1)]


def _weights(parts: list[Part], known: NDArray, season: int) -> NDArray:
    """A power of each part's error. Picking the best alone would trust a short record too much."""
    horizon, steps = parts[0].errors.shape
    counts = np.where(known, recency(steps, 1), 0.0)
    counts[: min(steps // 2, season + horizon)] = 0
    errors = np.array([np.sqrt(np.square(part.errors) @ counts + TINY) for part in parts])
    logs = np.log(errors).mean(axis=1)
    weights = np.exp(-SHARPNESS * np.sqrt(steps / SHARPNESS_STEPS) * (logs - logs.min()))
    weights *= [WITH_MEAN if part.model.form.has_mean else 1 for part in parts]
    weights[weights < SLIGHTEST_WEIGHT * weights.max()] = 0
    return weights / weights.sum()
