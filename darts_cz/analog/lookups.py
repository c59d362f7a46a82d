"""Finds each forecast step's analogs: the earlier steps that are most like it."""

import numpy as np
from numpy.typing import NDArray

from darts_cz.analog.calendar import Calendar

# How many analogs there are of each kind, in the order of their slots.
SLOTS = {
    "latest": 4,
    "short cycle": 8,
    "long cycle": 5,
    "beside": 2,
    "same date": 3,
    "same weekday a year ago": 6,
    "same event": 5,
    "same conditions": 4,
    "same day of the month": 3,
}
ANALOGS = sum(SLOTS.values())
YEARS = 3
SUNDAY = 6


class Index:
    """Finds the latest steps of a series that have the same key as another step."""

    def __init__(self, keys: NDArray, is_real: NDArray) -> None:
        count, self.length = keys.shape
        numbers = np.unique(keys, return_inverse=True)[1].reshape(keys.shape)
        self.groups = numbers * count + np.arange(count)[:, None]
        entries = self.groups * self.length + np.arange(self.length)
        self.entries = np.sort(np.append(entries[is_real], -1))

    def latest(self, series: NDArray, origins: NDArray, targets: NDArray, count: int) -> NDArray:
        """`(rows, count)` steps before the origins, and -1 where there are too few."""
        base = self.groups[series, targets] * self.length
        places = self.entries.searchsorted(base + origins)[:, None] - 1 - np.arange(count)
        return np.maximum(self.entries[places.clip(0)] - base[:, None], -1)


class Lookups:
    """`events` numbers each step's holiday and flags, and `conditions` the size of its effects."""

    def __init__(
        self, calendar: Calendar, events: NDArray, conditions: NDArray, is_real: NDArray
    ) -> None:
        self.calendar = calendar
        self.years = np.column_stack([calendar.years_before(1 + n) for n in range(YEARS)])
        hour, day = calendar.time_of_day, calendar.day
        # Weekday hours are alike, so they share a kind of day. Days have their own weekday.
        weekday = calendar.weekday.clip(4) if calendar.kind == "hours" else calendar.weekday
        self.events = Index(events * day + hour, is_real)
        self.conditions = Index((conditions * 7 + weekday) * day + hour, is_real)
        self.month_days = None
        if calendar.kind in ("hours", "days"):
            keys = np.broadcast_to(calendar.day_of_month * day + hour, is_real.shape)[:1]
            self.month_days = Index(keys, np.ones_like(keys, dtype=bool))

    def analogs(self, series: NDArray, origins: NDArray, targets: NDArray) -> NDArray:
        """`(rows, ANALOGS)` steps. Those that are negative, or not before the origin, are void."""
        short, long = self.calendar.cycles
        origin, target = origins[:, None], targets[:, None]

        def in_phase(cycle: int, cycles_back: NDArray) -> NDArray:
            return target - cycle * ((target - origin) // cycle + 1 + cycles_back)

        latest = origin - 1 - np.arange(SLOTS["latest"])
        # With no cycle, the same phase is simply the steps before the latest ones.
        nearer = np.arange(SLOTS["short cycle"]) + (SLOTS["latest"] if short == 1 else 0)
        further = np.arange(SLOTS["long cycle"])
        if short == 1 or short == long:
            long_cycle = in_phase(short, nearer[-1] + (1 + further) * (2 + further) // 2)
        else:
            long_cycle = in_phase(long, further)
        beside = in_phase(short, np.zeros(1, dtype=int)) + np.array([-1, 1])
        if self.calendar.kind == "days" and short == 7:  # A holiday is often like a weekend.
            sunday = origin - 1 - (self.calendar.weekday[origin - 1] - SUNDAY) % 7
            beside = sunday - np.array([0, 1])
        month_days = np.full((len(series), SLOTS["same day of the month"]), -1)
        if self.month_days is not None:
            month_days = self.month_days.latest(0 * series, origins, targets, month_days.shape[1])
        parts = [
            latest,
            in_phase(short, nearer),
            long_cycle,
            beside,
            self.years[targets],
            self._around_the_date(targets),
            self.events.latest(series, origins, targets, SLOTS["same event"]),
            self.conditions.latest(series, origins, targets, SLOTS["same conditions"]),
            month_days,
        ]
        return np.concatenate(parts, axis=1)

    def _around_the_date(self, targets: NDArray) -> NDArray:
        """In earlier years, the same weekday and those a week away; for longer steps, the next."""
        dates = self.years[targets][:, [0, 0, 0, 1, 1, 2]]
        if self.calendar.kind in ("hours", "days"):
            week = self.calendar.cycles[1]
            lags = np.round((targets[:, None] - dates) / week).astype(int) * week
            around = targets[:, None] - lags + week * np.array([0, -1, 1, 0, 1, 0])
        else:
            around = dates + np.array([-1, 1, 2, -1, 1, 1])
        return np.where(dates >= 0, around, -1)
