"""Choose the reading of the time column, and the clock, that spaces the rows evenly."""

from dataclasses import dataclass, field, replace
from datetime import timezone, tzinfo
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
from dateutil.tz import tzfile

from .cells import as_text, is_empty, is_whole
from .dates import Reading, readings
from .kinds import is_named
from .model import Calendar, Layout, TableError, quoted
from .spacing import DAY, Grid, date_grid, step_bounds, step_grid, transactions_hint
from .time_columns import runs_backwards

_STEPS_BELOW = 1e15  # longer numbers may not be exact as floats
_FIRST_YEAR = 1000  # the earliest that is read as a date


@dataclass(frozen=True)
class Timeline:
    grid: Grid
    calendar: Calendar = field(default_factory=Calendar)
    form: str | None = None
    # For rows that are to be aggregated: their own times, and the steps that they cover in part.
    exact: np.ndarray = field(default_factory=lambda: np.empty(0))
    partial: tuple[int, ...] = ()


def place_rows(
    times: pd.Series | None, series: np.ndarray, layout: Layout, notes: list[str]
) -> Timeline:
    if times is None or layout.in_order or _counts_steps(times, layout):
        timeline = Timeline(step_grid(_steps(times, series, layout, notes), series))
    else:
        timeline = _place_dates(times, series, layout, notes)
    grid = timeline.grid
    if times is not None and len(stray := as_text(times[grid.positions < 0].iloc[:1])):
        advice = (
            f" (frequency {grid.freq}). Correct it, or set {layout.option('freq')}."
            + transactions_hint(layout)
            if grid.freq
            else f". Correct it, or pass {layout.option('in_order', True)}."
        )
        raise TableError(
            f"Row {stray.index[0]}: {quoted(stray.iloc[0])} is out of step with the other rows"
            + advice
        )
    return timeline


def _counts_steps(times: pd.Series, layout: Layout) -> bool:
    """Whole numbers are steps unless they are all large enough to be years or other dates."""
    if layout.date_format or not is_whole(times) or is_empty(times).any():
        return False
    numbers = times.astype("float64")
    if numbers.abs().max() >= _STEPS_BELOW:
        return False
    return is_named(times.name, "step") or numbers.median() < _FIRST_YEAR or numbers.min() < 2


def _steps(
    times: pd.Series | None, series: np.ndarray, layout: Layout, notes: list[str]
) -> np.ndarray:
    if layout.freq:
        raise TableError(
            f"{layout.option('freq')} needs dates, and the rows are counted in steps. "
            f"Leave it out, or name a column of dates with {layout.option('time')}."
        )
    if times is not None and not layout.in_order:
        return times.astype("int64").to_numpy()
    backwards = times is not None and runs_backwards(times)
    if times is not None and backwards:
        notes.append(f"Column {quoted(times.name)} counts down, so the last row is taken first.")
    return pd.Series(series).groupby(series).cumcount(ascending=not backwards).to_numpy()


def _place_dates(
    times: pd.Series, series: np.ndarray, layout: Layout, notes: list[str]
) -> Timeline:
    zone = _zone(layout) or getattr(times.dtype, "tz", None)
    found = readings(times, layout)
    reading = found[0] if len(found) == 1 else _evenest(found, times, series, layout)
    if reading.offsets is not None and zone:
        utc = reading.wall - reading.offsets
        wall = utc.tz_localize("UTC").tz_convert(zone).tz_localize(None)
        reading = Reading(reading.form, wall, wall - utc)
    if layout.aggregate:
        timeline = _place_in_steps(reading, series, layout, zone)
    else:
        timeline = _choose_clock(reading, series, layout, zone)
    if reading.form and not layout.date_format and not reading.form.startswith("%Y-%m"):
        notes.append(f"Dates: {reading.form} ({layout.option('date_format')}).")
    if (zone := timeline.calendar.zone) and not layout.timezone:
        notes.append(f"Times are shown in {zone} ({layout.option('timezone')}).")
    # pandas 2 gives zones from pytz, which `datetime` reads with their oldest offset.
    if getattr(zone, "zone", None) or isinstance(zone, tzfile):
        zone = ZoneInfo(named_zone(str(zone)))
    calendar = replace(timeline.calendar, zone=zone, day_of_month=timeline.grid.day_of_month)
    return replace(timeline, calendar=calendar, form=reading.form if "%" in reading.form else None)


def named_zone(text: str) -> str:
    """A zone's name, from how it prints. One of dateutil's prints as the path of its file."""
    return text.removeprefix("tzfile('").removesuffix("')").rpartition("zoneinfo/")[2]


def _zone(layout: Layout) -> tzinfo | None:
    try:
        return pd.Timestamp("2000-01-01", tz=layout.timezone or None).tzinfo
    except (ValueError, KeyError, OSError) as error:
        raise TableError(
            f"{layout.option('timezone')} {quoted(layout.timezone)} is not a time zone. "
            "Use a name like Europe/Paris."
        ) from error


def _evenest(found: list[Reading], times: pd.Series, series: np.ndarray, layout: Layout) -> Reading:
    faults, refusals = [], []
    for reading in found:
        try:
            wall = step_bounds(reading.wall, layout)[0] if layout.aggregate else reading.wall
            faults.append(float(date_grid(wall, series, layout).faults(series)))
        except TableError as error:
            faults.append(np.inf)
            refusals.append(error)
    if len(refusals) == len(found):
        raise refusals[0]
    best, second = np.argsort(faults, kind="stable")[:2]
    # A reading with gaps wins only if the other is far worse.
    far_worse = 2 * faults[best] + len(times) / 2 if faults[best] else 0
    if faults[second] > far_worse:
        return found[best]
    leader, rival = found[best], found[second]
    row = int(np.argmax(leader.wall != rival.wall))
    raise TableError(
        f"Row {times.index[row]}: {quoted(times.iloc[row])} could be {leader.wall[row]:%d %B %Y} "
        f"or {rival.wall[row]:%d %B %Y}. Pass {layout.option('date_format', leader.form)} or "
        f"{layout.option('date_format', rival.form)}"
    )


def _place_in_steps(
    reading: Reading, series: np.ndarray, layout: Layout, zone: tzinfo | None
) -> Timeline:
    """Give each row the position of the step that it falls in."""
    wall, offsets = reading.wall, reading.offsets
    starts, end = step_bounds(wall, layout)
    timeline = Timeline(date_grid(starts, series, layout))
    if timeline.grid.is_within_day and (zone or offsets is not None):
        shown = offsets is not None
        offsets = wall - _to_utc(wall, series, layout, zone) if offsets is None else offsets
        timeline = _choose_clock(Reading("", starts, offsets), series, layout, zone)
        timeline = replace(timeline, calendar=replace(timeline.calendar, show_offset=shown))
    # An end is cut off if more of its step is without rows than any stretch in between.
    longest = wall.unique().sort_values().to_series().diff().max()
    longest = DAY if pd.isna(longest) else longest
    is_cut = {0: wall.min() - starts.min() >= longest}
    last = len(timeline.grid.index) - 1
    is_cut[last] = is_cut.get(last, False) or end - wall.max() > longest
    is_one_day = last == 0 and end - starts.min() == DAY  # which has no night to measure by
    partial = tuple(position for position in is_cut if is_cut[position] and not is_one_day)
    exact = wall if offsets is None else wall - offsets
    return replace(timeline, exact=exact.to_numpy(), partial=partial)


def _choose_clock(
    reading: Reading, series: np.ndarray, layout: Layout, zone: tzinfo | None
) -> Timeline:
    """Count days and longer steps on the wall clock, and shorter ones in UTC where that fits."""
    wall, local = reading.wall, date_grid(reading.wall, series, layout)
    if reading.offsets is not None:
        utc = wall - reading.offsets
        latest = int(utc.argmax())
        calendar = Calendar(zone or timezone(wall[latest] - utc[latest]))
    elif zone and local.is_within_day:
        # A logger that ignores clock changes has no faults, and has the hour that was skipped.
        if not local.faults(series) and wall.tz_localize(zone, "NaT", "NaT").hasnans:
            return Timeline(local)
        utc, calendar = _to_utc(wall, series, layout, zone), Calendar(zone, show_offset=False)
    else:
        return Timeline(local)
    grid = date_grid(utc, series, layout)
    extra_faults = grid.faults(series) - local.faults(series)
    if extra_faults < 0 or (extra_faults == 0 and grid.is_within_day):
        return Timeline(grid, calendar)
    return Timeline(local)


def _to_utc(
    wall: pd.DatetimeIndex, series: np.ndarray, layout: Layout, zone: tzinfo | None
) -> pd.DatetimeIndex:
    """Only the order of the rows tells the two passes of a repeated autumn hour apart."""
    newest_first = pd.Series(wall.astype("int64")).groupby(series).diff().median() < 0
    rows = pd.DataFrame({"series": series, "wall": wall})
    second_pass = rows.duplicated(keep="last" if newest_first else "first").to_numpy()
    utc = wall.tz_localize(zone, ambiguous=~second_pass, nonexistent="NaT").tz_convert(None)
    if utc.hasnans:
        raise TableError(
            f"The clocks in {zone} skipped {wall[utc.isna()][0]}. "
            f"Check {layout.option('timezone')}."
        )
    return utc
