"""What the dates say about each step: its cycles, its holidays and its place in the month."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from dateutil.easter import easter
from numpy.typing import NDArray

DAY = pd.Timedelta(days=1)
DAYS_IN_A_YEAR = 365.25
NEVER = 2**29
# A holiday's effect is learned for each of the days or longer steps around it.
DAYS_AROUND, STEPS_AROUND = (-3, -2, -1, 0, 1, 2, 3, 4), (-1, 0, 1)
# In months, it is learned for each of these weeks, if its date moves by more than so many days.
WEEKS_AROUND, FIXED_WITHIN = (-2, -1, 0, 1), 10
WEEK_OF_THE_YEAR = "week of the year"
# These dates stand out nearly everywhere, so they need no country.
SPECIAL_DATES = {"24 December": 1224, "25 December": 1225, "31 December": 1231, "1 January": 101}
# So do the days around Easter, Ascension and Whitsun, which no date in an earlier year would find.
AROUND_EASTER = {"days": (*range(-4, 4), 38, 39, 40, 49, 50), "hours": (-2, -1, 0, 1)}


@dataclass(frozen=True)
class Calendar:
    """The steps that the series of a panel share.

    Attributes
    ----------
    edges
        Where each step starts, and the last one ends, on the local clock. `None` with no dates.
    season
        The period to use where the dates suggest none.
    holidays
        The dates of each holiday, by its name.
    """

    length: int
    edges: pd.DatetimeIndex | None = None
    season: int = 1
    holidays: Mapping[str, pd.DatetimeIndex] | None = None

    @cached_property
    def starts(self) -> pd.DatetimeIndex:
        assert self.edges is not None
        return self.edges[:-1]

    @cached_property
    def days_in_a_step(self) -> float:
        """The usual length of a step, which passes over weekends and changes of the clock."""
        if self.edges is None:
            return np.nan
        return float(np.median((self.edges[1:] - self.edges[:-1]) / DAY))

    @cached_property
    def kind(self) -> str:
        """`"hours"`, `"days"`, `"weeks"`, `"months"`, or `"other"` for steps with no calendar."""
        days = self.days_in_a_step
        if 1 / 300 < days <= 0.5 and abs(1 / days - round(1 / days)) < 1e-6:
            return "hours"
        if days == 1:
            return "days"
        if days in (7, 14):
            return "weeks"
        return "months" if 27 < days < 185 else "other"

    @cached_property
    def day(self) -> int:
        """How many steps make a day, and 1 where they are longer."""
        return round(1 / self.days_in_a_step) if self.kind == "hours" else 1

    @cached_property
    def cycles(self) -> tuple[int, int]:
        """The shortest cycle, or 1 if there is none, and a longer one that is made of those."""
        if self.kind == "hours":
            return self.day, 7 * self.day
        if self.kind == "days":
            week = 7 if (self.starts.dayofweek >= 5).any() else 5
            return week, week
        if self.kind == "weeks":
            return 1, round(DAYS_IN_A_YEAR / self.days_in_a_step)
        if self.kind == "months":
            year = round(DAYS_IN_A_YEAR / self.days_in_a_step)
            return year, year
        # With no dates, a long season is most likely a day.
        return self.season, self.season * (7 if self.season in (24, 48, 96) else 1)

    @property
    def surprise_cycle(self) -> int:
        """A value is judged against those whole such cycles earlier. For hours it is a week."""
        short, long = self.cycles
        return long if self.kind == "hours" else short

    @cached_property
    def year(self) -> int:
        """The whole cycles that come nearest to a year, in steps. With no calendar, none passes."""
        if self.kind == "other":
            return NEVER
        return 52 * self.cycles[1] if self.kind in ("hours", "days") else self.cycles[1]

    @cached_property
    def weekday(self) -> NDArray:
        """From Monday as 0, for steps of a day or less, and otherwise 0."""
        if self.kind not in ("hours", "days"):
            return np.zeros(self.length, dtype=int)
        return self.starts.dayofweek.to_numpy().astype(int)

    @cached_property
    def time_of_day(self) -> NDArray:
        """Each step's number in its day, by the local clock."""
        if self.kind != "hours":
            return np.zeros(self.length, dtype=int)
        return np.asarray((self.starts - self.starts.normalize()) / DAY * self.day + 1e-6, int)

    @cached_property
    def day_of_month(self) -> NDArray:
        """From 1, with the last days counted back from -1. Business days count only themselves."""
        if self.kind not in ("hours", "days"):
            return np.zeros(self.length, dtype=int)
        days = self.starts.to_numpy().astype("datetime64[D]")
        months = days.astype("datetime64[M]")
        week = "1111100" if self.cycles[0] == 5 and self.kind == "days" else "1111111"
        number = np.busday_count(months.astype(days.dtype), days, week) + 1
        left = np.busday_count(days, (months + 1).astype(days.dtype), week)
        return np.where(left <= 3, -left, number)

    @cached_property
    def is_year_end(self) -> NDArray:
        if self.kind not in ("hours", "days"):
            return np.zeros(self.length, dtype=bool)
        return (self._month_and_day >= 1224) | (self._month_and_day <= 102)

    def years_before(self, years: int) -> NDArray:
        """For each step, the one that holds the same date so many years earlier, or -1."""
        if self.kind == "other" or self.edges is None:
            return np.full(self.length, -1)
        middles = self.starts + (self.edges[1:] - self.starts) / 2
        dates = (self.starts if self.kind == "days" else middles) - pd.DateOffset(years=years)
        return _steps_holding(self.edges, dates)

    @cached_property
    def holiday_flags(self) -> dict[tuple[str, int], NDArray]:
        """For each holiday and distance from it, in days or longer steps: the steps it marks."""
        flags: dict[tuple[str, int], NDArray] = {}
        if self.edges is None or self.kind == "other":
            return flags
        days = self.starts.to_numpy().astype("datetime64[D]")
        for name, dates in (self.holidays or {}).items():
            if self.kind in ("hours", "days"):
                holidays = dates.to_numpy().astype("datetime64[D]")
                for offset in DAYS_AROUND if self.kind == "days" else STEPS_AROUND:
                    flags[name, offset] = np.isin(days.view(int), holidays.view(int) + offset)
            else:
                steps = self._steps_of_moving(dates)
                for offset in STEPS_AROUND:
                    flags[name, offset] = np.isin(np.arange(self.length) - offset, steps)
        return flags

    @cached_property
    def holiday(self) -> NDArray:
        """A number for each step's holiday and distance from it, the nearest first, or 0."""
        numbers = np.zeros(self.length, dtype=int)
        keys = list(self.holiday_flags)
        for key in sorted(keys, key=lambda key: -abs(key[1])):
            numbers[self.holiday_flags[key]] = 1 + keys.index(key)
        return numbers

    @cached_property
    def is_holiday(self) -> NDArray:
        days = [flag for (_, offset), flag in self.holiday_flags.items() if offset == 0]
        return np.any([np.zeros(self.length, dtype=bool), *days], axis=0)

    @cached_property
    def terms(self) -> dict[tuple[str, int], NDArray]:
        """What a regression reads of the calendar, each under its name and a number."""
        terms = self._holiday_shares() if self.kind == "months" else dict(self.holiday_flags)
        if self.kind == "weeks":
            numbers = (self.starts + 3 * DAY).isocalendar().week.to_numpy(int)
            terms |= {(WEEK_OF_THE_YEAR, week): numbers == week for week in range(1, 54)}
        if self.kind in ("hours", "days"):
            is_unnamed = self.holiday == 0
            for name, day in SPECIAL_DATES.items():
                terms[name, 0] = (self._month_and_day == day) & is_unnamed
            terms["the turn of the year", 0] = self.is_year_end & is_unnamed
            for offset in AROUND_EASTER[self.kind]:
                terms["days after Easter", offset] = (
                    self._days_after_easter == offset
                ) & is_unnamed
        if self.kind == "days":
            for day in (-2, -1, 1, 2, 3, 15):
                terms["day of the month", day] = self.day_of_month == day
        if self.kind == "months":
            terms["working days", 0] = self._working_days()
        return terms

    @cached_property
    def _days_after_easter(self) -> NDArray:
        years, places = np.unique(self.starts.year, return_inverse=True)
        sundays = np.array([easter(year).timetuple().tm_yday for year in years.tolist()])
        return np.asarray(self.starts.dayofyear - sundays[places])

    @cached_property
    def _month_and_day(self) -> NDArray:
        return np.asarray(100 * self.starts.month + self.starts.day)

    def _steps_of_moving(self, dates: pd.DatetimeIndex) -> NDArray:
        """A holiday that is always in the same month is part of the season already."""
        assert self.edges is not None
        if self.kind == "months" and dates.month.nunique() < 2:
            return np.empty(0, dtype=int)
        # One step is added at each end, so that a flag does not depend on where the steps stop.
        step = self.days_in_a_step * DAY
        edges = self.edges.insert(0, self.edges[0] - step).append(self.edges[-1:] + step)
        steps = _steps_holding(pd.DatetimeIndex(edges), dates)
        return steps[(steps >= 0) & (dates < edges[-1])] - 1

    def _holiday_shares(self) -> dict[tuple[str, int], NDArray]:
        """For each holiday that moves, each month's share of the weeks before and after it."""
        assert self.edges is not None
        terms, edges = {}, self.edges.to_numpy().astype("datetime64[D]")
        for name, dates in (self.holidays or {}).items():
            if not dates.empty and np.ptp(dates.dayofyear) > FIXED_WITHIN:
                days = dates.to_numpy().astype("datetime64[D]")
                firsts = days[np.diff(days, prepend=days[0] - 365).astype(int) > FIXED_WITHIN]
                for week in WEEKS_AROUND:
                    covered = np.sort((firsts[:, None] + 7 * week + np.arange(7)).ravel())
                    terms[name, week] = np.diff(covered.searchsorted(edges)) / 7
        return terms

    def _working_days(self) -> NDArray:
        """Each step's Mondays to Fridays that are no holidays, over their usual number."""
        assert self.edges is not None
        days = self.edges.to_numpy().astype("datetime64[D]")
        free = [date.date() for dates in (self.holidays or {}).values() for date in dates]
        counts = np.busday_count(days[:-1], days[1:], holidays=free)
        steps_in_a_year = self.cycles[0]
        return 10 * (counts / (DAYS_IN_A_YEAR * 5 / 7 / steps_in_a_year) - 1)


def _steps_holding(edges: pd.DatetimeIndex, dates: pd.DatetimeIndex) -> NDArray:
    # The local clock runs back an hour each autumn.
    ordered = np.maximum.accumulate(edges.as_unit("us").to_numpy())
    return ordered.searchsorted(dates.as_unit("us").to_numpy(), side="right") - 1
