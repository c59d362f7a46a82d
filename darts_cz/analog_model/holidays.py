"""A country's public holidays by name, from the `holidays` package."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from functools import lru_cache
from typing import Any

import holidays
import pandas as pd


def holiday_calendar(country: str, years: Iterable[int] = ()) -> Any:
    """The names are English on any machine, since a saved model knows its holidays by them."""
    code, _, region = country.upper().partition("-")
    try:
        return holidays.country_holidays(code, subdiv=region or None, years=years, language="en_US")
    except NotImplementedError:
        raise ValueError(
            f"No holidays are known for {country!r}. Give a country's ISO code, such as US or DE, "
            "or one with a region, such as DE-BY."
        ) from None


def holidays_around(country: str, times: pd.Index) -> dict[str, pd.DatetimeIndex]:
    """Each holiday's dates in the years of these times, and in one more at each end."""
    if not isinstance(times, pd.DatetimeIndex):
        raise ValueError("Holidays need dates, and this data has only steps.")
    return dict(_dates_by_name(country, range(times[0].year - 1, times[-1].year + 2)))


def holiday_caveats(country: str, first_year: int, last_year: int) -> list[str]:
    """What the calendar lacks: whole years, or days that most of the country's regions keep."""
    calendar, caveats = holiday_calendar(country, [last_year]), []
    if first_year < calendar.start_year or last_year > calendar.end_year:
        caveats.append(
            f"The holidays of {country} are known for {calendar.start_year} to "
            f"{calendar.end_year} only. The other years count as having none."
        )
    regions = () if calendar.subdiv else calendar.subdivisions
    days = {
        region: holidays.country_holidays(calendar.country, region, last_year, language="en_US")
        for region in regions
    }
    counts = Counter(day for kept in days.values() for day in kept if day not in calendar)
    if widely_kept := {day for day, count in counts.items() if count > len(regions) / 2}:
        region = max(days, key=lambda region: len(widely_kept & days[region].keys()))
        names = ", ".join(days[region][day] for day in sorted(widely_kept & days[region].keys()))
        caveats.append(
            f"Plain {country} lacks days that most of its regions keep: {names}. Name the region, "
            f"such as {country.upper()}-{region}."
        )
    return caveats


@lru_cache(maxsize=16)
def _dates_by_name(country: str, years: range) -> dict[str, pd.DatetimeIndex]:
    calendar, dates = holiday_calendar(country, years), defaultdict(list)
    for day in sorted(calendar):
        for name in calendar.get_list(day):
            dates[name.replace(" (estimated)", "").replace(", estimated", "")].append(day)
    return {name: pd.DatetimeIndex(days) for name, days in dates.items()}
