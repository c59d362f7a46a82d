"""What is asked of a forecaster, apart from the data."""

from dataclasses import dataclass, field

import pandas as pd

from darts_cz.analog.calendar import Calendar
from darts_cz.analog_model.holidays import holidays_around
from darts_cz.analog_model.panels import edges_of
from darts_cz.tables.model import Calendar as Clock


@dataclass(frozen=True)
class Task:
    """The same for training and for every later forecast.

    Attributes
    ----------
    year
        The steps in a year, by which one-off spells are found. With 0, none are looked for.
    clock
        Turns the series' times into local ones.
    weeks_start_on_date
        Whether a week that is dated Friday to Sunday starts on that day. Usually it ends there.
    bounds
        The lowest and the highest value that the user allows.
    dropped_holidays
        For a what-if: the date from which each of these holidays is left out.
    """

    horizon: int
    season: int
    year: int
    clock: Clock
    weeks_start_on_date: bool
    country: str | None
    bounds: tuple[float, float]
    dropped_holidays: dict[str, pd.Timestamp] = field(default_factory=dict)

    def calendar(self, times: pd.Index) -> Calendar:
        """The calendar of the steps at all but the last of these evenly spaced times."""
        edges = self.edges(times) if isinstance(times, pd.DatetimeIndex) else None
        return Calendar(len(times) - 1, edges, self.season, self.holidays(times))

    def edges(self, times: pd.DatetimeIndex) -> pd.DatetimeIndex:
        """Where the step at each time starts, on the local clock."""
        assert times.freq is not None
        local = pd.DatetimeIndex(self.clock.stamps(times)).tz_localize(None)
        if self.weeks_start_on_date and isinstance(times.freq, pd.offsets.Week):
            return local
        return edges_of(local, times.freq)

    def holidays(self, times: pd.Index) -> dict[str, pd.DatetimeIndex] | None:
        if not self.country:
            return None
        holidays = holidays_around(self.country, times)
        for name in holidays.keys() & self.dropped_holidays.keys():
            holidays[name] = holidays[name][holidays[name] < self.dropped_holidays[name]]
        return holidays
