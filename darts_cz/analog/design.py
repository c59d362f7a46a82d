"""Turns covariates and the calendar into the terms of a regression, free of their units."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.signal import lfilter

from darts_cz.analog.calendar import WEEK_OF_THE_YEAR
from darts_cz.analog.panel import Panel
from darts_cz.analog.view import View

# A covariate counts as at most this many standard deviations beyond the values seen.
REACH = 2.0
# A curve, such as load against temperature, may bend at these standard scores.
BENDS = (-0.8, 0.0, 0.8)
MOST_CURVED, MOST_LAGGED = 4, 12
# A flag may act differently on Mondays, Fridays and each day of the weekend.
WEEKDAYS_APART, MOST_BY_WEEKDAY = (0, 4, 5, 6), 4
PAST_LAGS = 3
# Series whose means of a covariate differ by this share have their own level of it, as prices do.
OWN_LEVEL = 0.02
# Buildings follow the weather of the last hours and the last day, here as shares of a day.
MEMORIES = (0.15, 1.0)
# A week stands out if it differs from its neighbours by this many times the usual, in every year.
STANDS_OUT, FEWEST_YEARS = 4.0, 3


@dataclass(frozen=True)
class Units:
    """How each covariate of one kind is made a standard score. A flag becomes 0 or 1.

    Attributes
    ----------
    is_relative
        Whether it is first divided by its mean in each series.
    low, high
        The lowest and highest scores in training.
    """

    is_flag: NDArray
    is_relative: NDArray
    centre: NDArray
    spread: NDArray
    low: NDArray
    high: NDArray

    @classmethod
    def of(cls, covariates: NDArray, panel: Panel) -> "Units":
        columns = []
        for column in np.moveaxis(covariates, 2, 0):
            seen, means = column[panel.is_known], panel.known_mean(column)[panel.known > 0]
            low, high = seen.min(), seen.max()
            if ((seen == low) | (seen == high)).all():
                # A constant has shown no effect, so it stays at zero.
                span = high - low if high > low else np.inf
                columns.append((True, False, low, span, 0.0, 1.0))
                continue
            is_relative = low > 0 and means.std() > OWN_LEVEL * means.mean()
            if is_relative:
                seen = _over_own_mean(column, panel)[panel.is_known]
            centre, spread = seen.mean(), seen.std() if np.ptp(seen) > 1e-9 * high else np.inf
            bounds = (seen.min() - centre) / spread, (seen.max() - centre) / spread
            columns.append((False, is_relative, centre, spread, *bounds))
        is_flag, is_relative, *numbers = np.array(columns, dtype=float).reshape(-1, 6).T
        return cls(is_flag > 0, is_relative > 0, *numbers)

    def scores(self, covariates: NDArray, panel: Panel) -> NDArray:
        scores = covariates.astype(np.float64)
        for index in np.flatnonzero(self.is_relative):
            scores[..., index] = _over_own_mean(scores[..., index], panel)
        scores = np.nan_to_num((scores - self.centre) / self.spread)
        return scores.clip(self.low - REACH, self.high + REACH).astype(np.float32)


def _over_own_mean(column: NDArray, panel: Panel) -> NDArray:
    means = panel.known_mean(column)[:, None]
    return np.divide(column, means, out=np.ones_like(column, dtype=float), where=means > 0)


@dataclass(frozen=True)
class Design:
    """The terms of one panel.

    Attributes
    ----------
    future, past
        The covariates' `(series, steps, covariates)` standard scores.
    terms
        `(series, steps, terms)`, from the covariates.
    shared_terms
        `(steps, terms)`, which all series share.
    """

    future: NDArray
    past: NDArray
    terms: NDArray
    shared_terms: NDArray

    @classmethod
    def of(
        cls, panel: Panel, future: Units, past: Units, horizon: int, calendar_keys: list
    ) -> "Design":
        """`calendar_keys` are those of the calendar's terms that training has seen."""
        calendar, steps = panel.calendar, np.arange(panel.calendar.length)
        ahead, behind = future.scores(panel.future, panel), past.scores(panel.past, panel)
        terms = list(np.moveaxis(ahead, 2, 0))
        for index in np.flatnonzero(~future.is_flag)[:MOST_CURVED]:
            terms += _curves(ahead[..., index], panel)
        for index, is_flag in enumerate(future.is_flag[:MOST_LAGGED]):
            if calendar.kind != "hours":
                # A promotion borrows sales from the next step, and a closure lends them.
                terms.append(ahead[:, (steps - 1).clip(0), index])
                if is_flag:  # People stock up before a closure, and wait for a promotion.
                    terms.append(ahead[:, (steps + 1).clip(max=steps[-1]), index])
            elif is_flag:
                terms += [ahead[..., index] * wave for wave in _daily_waves(panel)]
        if calendar.kind == "days":
            for index in np.flatnonzero(future.is_flag)[:MOST_BY_WEEKDAY]:
                terms += [ahead[..., index] * (calendar.weekday == day) for day in WEEKDAYS_APART]
        for lag in range(horizon, horizon + PAST_LAGS):  # These are known for every step ahead.
            terms += list(np.moveaxis(behind[:, (steps - lag).clip(0)], 2, 0))
        absent = np.zeros(calendar.length)
        shared = [calendar.terms.get(key, absent) for key in calendar_keys]
        return cls(
            ahead,
            behind,
            np.stack(terms, axis=2, dtype=np.float32) if terms else ahead,
            np.array(shared, dtype=np.float32).reshape(-1, calendar.length).T,
        )

    def terms_of(self, series: NDArray) -> NDArray:
        shape = (len(series), *self.shared_terms.shape)
        return np.concatenate([self.terms[series], np.broadcast_to(self.shared_terms, shape)], 2)


def calendar_keys(view: View) -> list[tuple[str, int]]:
    """The calendar's terms that training has met. A week's number counts only if it stands out."""
    seen, terms = view.panel.is_known, view.panel.calendar.terms
    spikes = np.zeros(view.values.shape)
    spikes[:, 1:-1] = np.diff(view.values, 2, axis=1) * (seen[:, 2:] & seen[:, :-2])
    counts = np.count_nonzero(spikes, axis=0)
    means = spikes.sum(axis=0) / counts.clip(1)
    usual = np.median(np.abs(means[counts > 0])) if counts.any() else 0.0

    def stands_out(term: NDArray) -> bool:
        found = means[term & (counts > 0)]
        return len(found) >= FEWEST_YEARS and max(found.min(), -found.max()) > STANDS_OUT * usual

    is_met = seen.any(axis=0)
    return [
        key
        for key, term in terms.items()
        if (stands_out(term) if key[0] == WEEK_OF_THE_YEAR else term[is_met].any())
    ]


def _curves(scores: NDArray, panel: Panel) -> list[NDArray]:
    """Each bend opens away from the middle, so that a rare extreme has a term of its own."""

    def bent(values: NDArray) -> list[NDArray]:
        return [np.maximum(values - at if at >= 0 else at - values, 0) for at in BENDS]

    terms = bent(scores)
    if panel.calendar.kind != "hours":
        return terms
    for memory in MEMORIES:
        rate = min(1.0, 1 / (memory * panel.calendar.day))
        smooth = lfilter([rate], [1, rate - 1], scores - scores[:, :1], axis=1) + scores[:, :1]
        terms += [smooth, *bent(smooth)[1:]]
    return terms + [term * wave for term in (scores, terms[1]) for wave in _daily_waves(panel)]


def _daily_waves(panel: Panel) -> list[NDArray]:
    angle = 2 * np.pi * panel.calendar.time_of_day / panel.calendar.day
    return [wave(harmonic * angle) for harmonic in (1, 2) for wave in (np.cos, np.sin)]
