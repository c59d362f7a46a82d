"""Which season, waves and covariates explain a series."""

from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import fft, linalg, ndimage, signal
from sklearn.linear_model import orthogonal_mp

from darts_cz.seasons import USUAL_PERIODS, find_season
from darts_cz.simulation.forms import INTEGRATED
from darts_cz.simulation.model import SMALLEST_SHOCK, Model

# A longer season is a sum of waves, since each of its steps cannot have a level of its own.
LONGEST_FREE_SEASON = 60
SEARCH_PRICE = 8  # A period that was searched for must do this much better than an expected one.
LONGEST_USUAL_YEAR = 12  # With no dates, a longer season may be a day, and so have a week.
DAYS_IN_WEEK = 7
FEWEST_CYCLES = 1.5  # With fewer, a long wave cannot be told from a trend.

# Bounds that keep the search for regressors fast.
MOST_HARMONICS, MOST_REGRESSORS, MOST_CANDIDATES = 64, 96, 600
HARMONICS_BESIDE_WEEK = 3  # More would take over part of the week's own pattern.
VALUES_PER_REGRESSOR = 4  # So that most of the values are left to judge the fit by.
TERM_PRICE = 3  # What a regressor must gain, beyond what the best of mere noise would.
EXACT_FIT = 100 * SMALLEST_SHOCK  # Smaller residuals are rounding, and need no explaining.
SMALLEST_NEW_SHARE = 1e-4  # Of a candidate, beyond what the model has. Less is rounding.
SMOOTHING_WIDTHS = (0.04, 0.15)  # As shares of a day: about one hour, and about four.
BENDS = (0.25, 0.5, 0.75)  # A covariate's effect may bend at its quartiles.

PADDING = 16  # A spectrum this much finer places a period well enough to extend its wave.
FEWEST_REPEATS = 3  # A wave that was searched for must come round this often.
PEAK_MARGIN = 5  # Noise passes its expected highest peak by this much in under 1% of series.
SMALLEST_SHARE_LEFT = 1e-12  # It keeps the logarithm of an exact fit finite.


def seasonal_model(values: NDArray, periods: Sequence[float], steps: int) -> Model:
    """A plain model, with the season under which it fits best."""
    nothing, longest = np.empty((0, steps)), min(LONGEST_FREE_SEASON, len(values) // 2)
    expected = [int(period) for period in periods if period % 1 == 0 and period <= longest]
    unpriced = periods or USUAL_PERIODS

    @cache
    def model_with(period: int) -> Model:
        form = INTEGRATED._replace(season=period)
        return Model.fit(form, values, nothing)

    def error(period: int) -> float:
        try:
            model = model_with(period)
        except ValueError:
            return np.inf
        return _criterion(model) + (0 if period in (1, *unpriced) else SEARCH_PRICE)

    return model_with(find_season([values], expected, longest, error))


def chosen_regressors(
    model: Model, periods: Sequence[float], covariates: NDArray, lags: int
) -> NDArray:
    """The `(count, steps)` waves and covariates' terms that explain what the model leaves."""
    candidates, fit = _candidates(model, periods, covariates, lags), model.best
    known = len(model.values)
    if not len(candidates) or np.abs(fit.residuals).max() < EXACT_FIT:
        return candidates[:0]
    whitened = signal.lfilter(fit.ar, fit.ma, candidates[:, :known])
    rest = whitened - linalg.cho_solve((fit.root, True), fit.design @ whitened.T).T @ fit.design
    # What the season explains already, such as a calendar encoder, has nothing to add.
    sizes = linalg.norm(rest, axis=1)
    useful = sizes > SMALLEST_NEW_SHARE * linalg.norm(whitened, axis=1)
    most = min(MOST_REGRESSORS, useful.sum(), fit.freedom // VALUES_PER_REGRESSOR)
    if most < 1:
        return candidates[:0]
    rest, target = rest[useful] / sizes[useful, None], fit.residuals / linalg.norm(fit.residuals)
    path = orthogonal_mp(rest.T, target, n_nonzero_coefs=most, return_path=True)
    path = np.column_stack([np.zeros(len(rest)), path.reshape(len(rest), -1)])
    left = np.square(target[:, None] - rest.T @ path).sum(axis=0).clip(SMALLEST_SHARE_LEFT)
    # Each term must beat the best of this many that are mere noise.
    price = TERM_PRICE + 2 * np.log(len(rest))
    criterion = fit.freedom * np.log(left) + price * np.arange(len(left))
    return candidates[useful][path[:, criterion.argmin()] != 0]


def _candidates(model: Model, periods: Sequence[float], covariates: NDArray, lags: int) -> NDArray:
    steps, known, season = model.regressors.shape[1], len(model.values), model.form.season
    if not periods and season > LONGEST_USUAL_YEAR:
        periods = [DAYS_IN_WEEK * season]
    long = [p for p in periods if p != season and 2 < p <= known / FEWEST_CYCLES]
    # A calendar among the covariates, beside the other weeks' mean, would give each value away.
    whole = [p for p in long if p % season == 0 and LONGEST_FREE_SEASON < p <= known / 2]
    week = int(max(whole, default=0)) if season > 1 and not covariates.shape[1] else 0
    terms = [_waves(period, steps) for period in long if period != week]
    if (peak := _peak(model.shocks)) and all(abs(known / peak - known / p) > 1 for p in long):
        terms.append(_waves(peak, steps, HARMONICS_BESIDE_WEEK if week else MOST_HARMONICS))
    if week:
        day = max([season, *(int(p) for p in long if p < week and week % p == 0 == p % season)])
        terms.append(_other_weeks(model.values, steps, day, week))
    return np.vstack([*terms, _terms(covariates, lags, steps)])


def _criterion(model: Model) -> float:
    """Akaike's final prediction error, which lets two years show their season."""
    steps, spent = len(model.values), len(model.best.design) + len(model.parameters)
    size = np.square(model.best.residuals).mean() + SMALLEST_SHOCK**2
    return steps * np.log(size * (steps + spent) / max(1, steps - spent))


def _peak(shocks: NDArray) -> float | None:
    """The period of a wave that stands far out of the shocks' spectrum, and repeats thrice."""
    length = PADDING * len(shocks)
    power = np.abs(fft.rfft(shocks - shocks.mean(), length)) ** 2
    slowest = FEWEST_REPEATS * PADDING
    if len(power) <= slowest + 2:
        return None
    peak = slowest + int(power[slowest:-1].argmax())
    stands_out = power[peak] > (np.log(len(shocks)) + PEAK_MARGIN) * power.mean()
    return length / peak if stands_out else None


def _waves(period: float, steps: int, most: int = MOST_HARMONICS) -> NDArray:
    harmonics = np.arange(1, min(most, int(period / 2)) + 1)
    angles = 2 * np.pi / period * harmonics[:, None] * np.arange(steps)
    return np.vstack([np.cos(angles), np.sin(angles)])


def _other_weeks(values: NDArray, steps: int, day: int, week: int) -> NDArray:
    """How each step stood out from the usual day in the other weeks, as it is and smoothed.

    A sharp pattern, such as a weekend's mornings, would take too many waves. A value is left out
    of its own mean, so the coefficient shrinks as far as the weeks differ.
    """
    weeks = np.full((-(-steps // week), week), np.nan)
    weeks.flat[: len(values)] = values - ndimage.uniform_filter1d(values, week)
    known, deviations = np.isfinite(weeks), np.nan_to_num(weeks)
    means = (deviations.sum(axis=0) - deviations) / (known.sum(axis=0) - known)
    means = means.reshape(len(weeks), -1, day)
    others = (means - means.mean(axis=1, keepdims=True)).ravel()[:steps]
    smoothed = (ndimage.gaussian_filter1d(others, day * width) for width in SMOOTHING_WIDTHS)
    return np.array([others, *smoothed])


def _terms(covariates: NDArray, lags: int, steps: int) -> NDArray:
    """Each covariate at each lag, and bent in a few ways at the first lags."""
    varying = covariates[:, np.ptp(covariates, axis=0) > 0].T
    if not len(varying):
        return np.empty((0, steps))
    lags = min(lags, MOST_CANDIDATES // len(varying))
    padded = np.pad(varying, ((0, 0), (lags, steps - varying.shape[1])), mode="edge")
    lagged = [padded[:, lags - lag :][:, :steps] for lag in range(lags + 1)]
    smooth = [len(np.unique(covariate)) > 2 for covariate in varying]
    bends: Any = np.quantile(varying[smooth], BENDS, axis=1)[..., None] if any(smooth) else []
    bent = [np.maximum(lagged[0][smooth] - bend, 0) for bend in bends]
    return np.vstack([*lagged, *bent, np.square(lagged[0][smooth])])
