"""Replaces typos, one-off spells, and the values in periods that the user has excluded."""

import numpy as np
import pandas as pd
from darts import TimeSeries
from darts.utils.utils import generate_index
from numpy.typing import NDArray

from darts_cz.analog.view import along_phase
from darts_cz.darts_adapter.data.histories import calendar_periods
from darts_cz.evaluation.data import Data
from darts_cz.forecasting.spells import without_spells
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


def cleaned(data: Data, index: int, known: int, task: Task) -> TimeSeries:
    """The series itself, if there is nothing to replace."""
    series = _without_outliers(data, index, known, task)
    # A covariate may be the cause of a spell, and the model should then learn it.
    if data.covariates or not task.year:
        return series
    values = series.values()
    for channel in values[:known].T:
        channel[:] = without_spells(channel, task.year)
    return (
        series if np.array_equal(values, series.values(copy=False)) else series.with_values(values)
    )


def _without_outliers(data: Data, index: int, known: int, task: Task) -> TimeSeries:
    """Each value after the `known` ones is judged by those before it alone."""
    series = data.series[index]
    real = series.values(copy=False)
    low, high = plausible_range(real[:known])
    far = (real < low) | (real > high)
    if not far.any() and np.isfinite(high).all():
        return series
    periods = (task.season, *calendar_periods(series))
    given = [group[index].values(copy=False)[: len(real)] for group in data.covariates.values()]
    covariates = np.hstack([real[:, :0], *(part for part in given if len(part) == len(real))])
    clean = real.copy()
    for channel, values in enumerate(real.T):
        sudden = 1 + np.flatnonzero(far[1:, channel] & ~far[:-1, channel])
        for first, end in [(0, known), *((step, step + 1) for step in sudden[sudden >= known])]:
            wrong = outliers(values[:end], periods, covariates[:end])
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
