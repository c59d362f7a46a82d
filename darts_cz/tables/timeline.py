"""Choose the reading of the time column, and the clock, that spaces the rows evenly."""

from dataclasses import dataclass, field, replace
from datetime import timezone, tzinfo

import numpy as np
import pandas as pd

from .dates import Reading, readings
from .model import Calendar, Layout, TableError, folded, quoted
from .roles import STEP_NAMES, WHOLE
from .spacing import Grid, date_grid, step_grid

# One zone for each common rule on when the clocks change.
_CLOCK_RULES = [
    *("Europe/Berlin", "Europe/London", "Europe/Athens", "America/New_York"),
    *("Australia/Sydney", "Pacific/Auckland", "America/Santiago", "Asia/Jerusalem"),
]


@dataclass(frozen=True)
class Timeline:
    grid: Grid
    calendar: Calendar = field(default_factory=Calendar)
    form: str | None = None
    note: str | None = None


def place_rows(
    times: pd.Series | None, series: np.ndarray, layout: Layout, notes: list[str]
) -> Timeline:
    if times is None or _counts_steps(times, layout):
        if layout.freq:
            raise TableError("--freq needs dates. Name their column with --time, or leave it out.")
        steps = pd.Series(series).groupby(series).cumcount() if times is None else times
        return Timeline(step_grid(steps.astype("int64").to_numpy(), series))
    zone = _zone(layout.timezone) if layout.timezone else None
    found = readings(times, layout.date_format)
    reading = found[0] if len(found) == 1 else _evenest(found, times, series, layout.freq)
    timeline = _choose_clock(reading, series, layout.freq, zone)
    if not layout.date_format and not reading.form.startswith("%Y-%m"):
        notes.append(f"Dates: {reading.form} (--date-format).")
    if timeline.note:
        notes.append(timeline.note)
    calendar = replace(timeline.calendar, day_of_month=timeline.grid.day_of_month)
    return Timeline(timeline.grid, calendar, reading.form if "%" in reading.form else None)


def _counts_steps(times: pd.Series, layout: Layout) -> bool:
    """Whole numbers are steps unless they are all large enough to be years or other dates."""
    if layout.date_format or not times.str.fullmatch(WHOLE).all():
        return False
    numbers = times.astype("int64")
    return (
        folded([str(times.name)])[0] in STEP_NAMES or numbers.median() < 1000 or numbers.min() < 2
    )


def _zone(name: str) -> tzinfo | None:
    try:
        return pd.Timestamp("2000-01-01", tz=name).tzinfo
    except (ValueError, KeyError, OSError) as error:
        raise TableError(
            f"--timezone {quoted(name)} is not a time zone. Use a name like Europe/Paris."
        ) from error


def _evenest(
    found: list[Reading], times: pd.Series, series: np.ndarray, freq: str | None
) -> Reading:
    faults, refusals = [], []
    for reading in found:
        try:
            faults.append(float(date_grid(reading.wall, series, freq).faults(series)))
        except TableError as error:
            faults.append(np.inf)
            refusals.append(error)
    if len(refusals) == len(found):
        raise refusals[0]
    best, second = np.argsort(faults, kind="stable")[:2]
    # A reading with gaps wins only if the other is far worse.
    if faults[second] > (faults[best] and 2 * faults[best] + len(times) / 2):
        return found[best]
    one, other = found[best], found[second]
    row = int(np.argmax(one.wall != other.wall))
    raise TableError(
        f"Row {times.index[row]}: {quoted(times.iloc[row])} could be {one.wall[row]:%d %B %Y} or "
        f"{other.wall[row]:%d %B %Y}. Pass --date-format '{one.form}' or '{other.form}'."
    )


def _choose_clock(
    reading: Reading, series: np.ndarray, freq: str | None, zone: tzinfo | None
) -> Timeline:
    """Count days and longer steps on the wall clock, and shorter ones in UTC where that fits."""
    wall = reading.wall
    utc = None if reading.offsets is None else wall - reading.offsets
    if utc is not None and zone:
        wall = utc.tz_localize("UTC").tz_convert(zone).tz_localize(None)
    best = Timeline(date_grid(wall, series, freq))
    if not isinstance(getattr(best.grid.index, "freq", None), pd.offsets.Tick) and utc is None:
        return best
    faults = best.grid.faults(series)

    if utc is not None:
        grid = date_grid(utc, series, freq)
        within_day = isinstance(getattr(grid.index, "freq", None), pd.offsets.Tick)
        if grid.faults(series) < faults + within_day:
            latest = int(utc.argmax())
            zone = zone or timezone(wall[latest] - utc[latest])
            return Timeline(grid, Calendar(zone), note=f"Times are shown in {zone} (--timezone).")
        return best

    for candidate in [zone] if zone else map(_zone, _CLOCK_RULES if faults else []):
        utc = _to_utc(wall, series, candidate)
        if utc.hasnans:
            if zone and faults:
                raise TableError(
                    f"The clocks in {zone} skipped {wall[utc.isna()][0]}. Check --timezone."
                )
            continue
        grid = date_grid(utc, series, freq)
        if (left := grid.faults(series)) < faults + bool(zone):
            note = None if zone else f"The clocks change as they do in {candidate} (--timezone)."
            best, faults = Timeline(grid, Calendar(candidate, show_offset=False), note=note), left
        if not faults:
            break
    return best


def _to_utc(wall: pd.DatetimeIndex, series: np.ndarray, zone: tzinfo | None) -> pd.DatetimeIndex:
    """Only the order of the rows tells the two passes of a repeated autumn hour apart."""
    newest_first = pd.Series(wall.astype("int64")).groupby(series).diff().median() < 0
    rows = pd.DataFrame({"series": series, "wall": wall})
    second_pass = rows.duplicated(keep="last" if newest_first else "first").to_numpy()
    return wall.tz_localize(zone, ambiguous=~second_pass, nonexistent="NaT").tz_convert(None)
