"""Replaces typos, one-off spells, and the values in periods that the user has excluded."""

from collections import defaultdict
from collections.abc import Hashable, Iterator

import numpy as np
import pandas as pd
from darts import TimeSeries
from darts.utils.utils import generate_index
from numpy.typing import NDArray

from darts_cz.analog.view import along_phase
from darts_cz.darts_adapter.data.histories import calendar_periods
from darts_cz.evaluation.data import Data
from darts_cz.forecasting.shared_peaks import may_be_caused, shared_peaks
from darts_cz.forecasting.spells import FEWEST_YEARS, without_spells
from darts_cz.forecasting.task import Task
from darts_cz.simulation.scales import filled, outliers, plausible_range

# A peak recurs if one of at least this share of its size lies so many days from its anniversary.
RECURRING_SHARE, DAYS_FROM_ANNIVERSARY = 0.4, 8
DAYS_IN_A_YEAR = 365.25


def bridged(series: TimeSeries, season: int) -> TimeSeries:
    """Fill each NaN from the latest value in its phase of the season, so as not to look ahead."""
    values = series.values(copy=False).T
    is_known = ~np.isnan(values)
    if is_known.all():
        return series
    steps = np.where(is_known, np.arange(len(series)), -1)
    in_phase, latest = along_phase(np.maximum, steps, season), np.maximum.accumulate(steps, axis=1)
    sources = np.where(in_phase >= 0, in_phase, latest)
    sources = np.where(sources >= 0, sources, is_known.argmax(axis=1, keepdims=True))
    return series.with_values(np.take_along_axis(values, sources, axis=1).T)


def cleaned(
    data: Data, known: list[int], task: Task, earlier_peaks: frozenset[Hashable]
) -> tuple[list[TimeSeries], frozenset[Hashable]]:
    """Also return the shared peaks. A series with nothing to replace is returned itself."""
    group = list(data.series)
    doubtful = list(_with_far_values(group, known))
    peaks = earlier_peaks | shared_peaks(data, doubtful, known)
    for index in doubtful:
        group[index] = _without_outliers(data, index, known[index], task, peaks)
    # A covariate may be the cause of a spell, and the model should then learn it.
    if task.year and not data.covariates:
        group = [_without_spells(s, n, task.year) for s, n in zip(group, known, strict=True)]
    return group, peaks


def _with_far_values(group: list[TimeSeries], known: list[int]) -> Iterator[int]:
    """Those that are worth a closer look. Series of one length are screened together."""
    alike = defaultdict(list)
    for index, series in enumerate(group):
        alike[len(series), known[index]].append(index)
    for (_, steps), indices in alike.items():
        values = np.stack([group[index].values(copy=False) for index in indices], axis=1)
        low, high = plausible_range(values[:steps])
        is_doubtful = ((values < low) | (values > high)).any(axis=0) | np.isinf(high)
        yield from np.array(indices)[is_doubtful.any(axis=1)].tolist()


def _without_spells(series: TimeSeries, known: int, year: int) -> TimeSeries:
    if known < (FEWEST_YEARS + 1) * year:
        return series
    values = series.values()
    for channel in values[:known].T:
        channel[:] = without_spells(channel, year)
    is_same = np.array_equal(values, series.values(copy=False))
    return series if is_same else series.with_values(values)


def _without_outliers(
    data: Data, index: int, known: int, task: Task, peaks: frozenset[Hashable]
) -> TimeSeries:
    """Each value after the `known` ones is judged by those before it alone."""
    series = data.series[index]
    real = series.values(copy=False)
    low, high = plausible_range(real[:known])
    far = (real < low) | (real > high)
    periods = (task.season, *calendar_periods(series))
    given = [group[index].values(copy=False)[: len(real)] for group in data.covariates.values()]
    covariates = np.hstack([real[:, :0], *(part for part in given if len(part) == len(real))])
    is_shared = series.time_index.isin(peaks)
    clean = real.copy()
    for channel, values in enumerate(real.T):
        is_explained = is_shared
        if is_shared.any():
            is_explained = is_shared & may_be_caused(values, covariates, known)
        sudden = 1 + np.flatnonzero(far[1:, channel] & ~far[:-1, channel])
        for first, end in [(0, known), *((step, step + 1) for step in sudden[sudden >= known])]:
            wrong = outliers(values[:end], periods, covariates[:end]) & ~is_explained[:end]
            if wrong[first:].any() and series.has_datetime_index:
                wrong = _without_occasions(wrong, values[:end], series, task)
            if wrong[first:].any():
                kept = np.where(wrong, np.nan, values[:end])
                repaired = filled(kept, task.season).clip(np.nanmin(kept), np.nanmax(kept))
                clean[first:end, channel] = repaired[first:]
    return series if np.array_equal(clean, real) else series.with_values(clean)


def _without_occasions(wrong: NDArray, values: NDArray, series: TimeSeries, task: Task) -> NDArray:
    """Spare a peak that comes at about the same date each year, or with the same holiday."""
    calendar = task.calendar(
        generate_index(series.start_time(), length=len(values) + 1, freq=series.freq)
    )
    days = np.asarray((calendar.starts - calendar.starts[0]) / pd.Timedelta(days=1))
    excess, wrong = values - np.median(values), wrong.copy()
    for step in np.flatnonzero(wrong):
        years = np.round((days - days[step]) / DAYS_IN_A_YEAR)
        is_near = np.abs(days - days[step] - years * DAYS_IN_A_YEAR) <= DAYS_FROM_ANNIVERSARY
        if calendar.holiday[step]:
            is_near |= calendar.holiday == calendar.holiday[step]
        others = excess[is_near & (years != 0)]
        if len(others):
            wrong[step] = (others / excess[step]).max() < RECURRING_SHARE
        else:
            wrong[step] = not calendar.is_holiday[step]
    return wrong
