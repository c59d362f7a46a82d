"""Find the regular grid that a table's times lie on."""

import warnings
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from pandas import offsets
from pandas.tseries.frequencies import to_offset

from . import model
from .model import Layout, TableError, quoted

DAY = pd.Timedelta(days=1).as_unit("us")
_ALIASES = {
    **{"h": "h", "hourly": "h", "d": "D", "daily": "D", "b": "B", "w": "W", "weekly": "W"},
    **{"m": "MS", "monthly": "MS", "q": "QS", "quarterly": "QS", "y": "YS", "yearly": "YS"},
}
_MONTHS_IN = {"M": 1, "Q": 3, "Y": 12}
_SHORTEST_MONTH, _HALF_MONTH = 27 * DAY, (13 * DAY, 17 * DAY)  # months differ in length
_MONTHLY_DRIFT = 4  # days by which a monthly date may move to dodge a holiday


@dataclass(frozen=True)
class Grid:
    index: pd.Index  # regular, from the first time in any series to the last
    positions: np.ndarray  # each row's place in the index, or -1 if it falls between places
    day_of_month: int | None = None  # where the dates were moved to the starts of their months

    @property
    def freq(self) -> str | None:
        return getattr(self.index, "freqstr", None)

    @property
    def is_within_day(self) -> bool:
        freq = getattr(self.index, "freq", None)
        return isinstance(freq, offsets.Tick) and not isinstance(freq, offsets.Day)

    def faults(self, series: np.ndarray) -> int:
        """How many rows are off the grid, repeated or missing."""
        rows = pd.DataFrame({"series": series, "place": self.positions})[self.positions >= 0]
        places = rows.drop_duplicates().groupby("series")["place"]
        distinct = places.size().sum()
        return int(len(series) - distinct + (places.max() - places.min() + 1).sum() - distinct)


def step_grid(steps: np.ndarray, series: np.ndarray) -> Grid:
    step = _usual_gap(steps, series) or 1
    first = steps.min() + _commonest((steps - steps.min()) % step)
    index = pd.RangeIndex(first, steps.max() + 1, step)
    return Grid(index, index.get_indexer(pd.Index(steps)))


def date_grid(times: pd.DatetimeIndex, series: np.ndarray, layout: Layout) -> Grid:
    if layout.freq:
        return _named_grid(times, layout)
    gap = pd.Timedelta(_usual_gap(times.to_numpy().astype("int64"), series), "us")
    if not gap:
        raise TableError(
            f"Each series has only one date, such as {times[0]}. Add more rows, or check "
            f"{layout.option('time')}."
        )
    distinct = times.unique()
    if gap >= _SHORTEST_MONTH:
        in_weeks = not gap % (7 * DAY) and distinct.day_of_week.nunique() == 1
        exact = len(distinct) > 5 and ((distinct - distinct[0]) % gap == pd.Timedelta(0)).all()
        if np.ptp(distinct.day) <= 3 or not (in_weeks or exact):
            return _month_grid(times, _usual_gap(_months(times), series) or 1)
    if _HALF_MONTH[0] <= gap <= _HALF_MONTH[1] and distinct.day_of_week.nunique() > 1:
        for twice_a_month in (offsets.SemiMonthBegin(), offsets.SemiMonthEnd()):
            if all(map(twice_a_month.is_on_offset, distinct)):
                return _grid(times, times.min(), twice_a_month)
    if gap == DAY and distinct.day_of_week.max() < 5 and distinct.max() - distinct.min() > 7 * DAY:
        return _grid(times, times.min(), offsets.BDay())
    return _fixed_grid(times, gap, layout)


def step_bounds(times: pd.DatetimeIndex, layout: Layout) -> tuple[pd.DatetimeIndex, pd.Timestamp]:
    """The start of the step that each time falls in, and the end of the last step."""
    offset = _offset(layout)
    if months := _months_in(offset):
        first_months = _months(times) - (_months(times) - _first_month(offset)) % months
        starts = (first_months - 1970 * 12).astype("datetime64[M]")
        end = pd.Timestamp(starts.max() + months)
        return pd.DatetimeIndex(starts.astype("datetime64[us]")), end
    step = _length(offset) or DAY
    origin = pd.Timestamp("1970-01-05")  # a Monday
    if isinstance(offset, offsets.Week):
        last_day = offset.kwds.get("weekday") or 0  # pandas names a week by its last day
        origin += (last_day + 1) * DAY
    floored = (times - (times - origin.as_unit("us")) % step).as_unit("us")
    return floored, floored.max() + step


def transactions_hint(layout: Layout) -> str:
    options = f"{layout.option('freq', layout.freq or 'D')} {layout.option('aggregate', 'sum')}"
    return "" if layout.aggregate else f" If the rows are transactions, pass {options}."


def _offset(layout: Layout) -> offsets.BaseOffset:
    freq = layout.freq or ""
    # Each version of pandas deprecates other spellings.
    with suppress(ValueError, OverflowError), warnings.catch_warnings(action="ignore"):
        offset = to_offset(_ALIASES.get(freq.strip().lower(), freq))
        if 0 < offset.n < 100_000 and offset.rule_code != "ns":
            return offset
    raise TableError(
        f"{layout.option('freq')} {quoted(freq)} is not a frequency. "
        "Try 15min, h, D, B, W, M, Q or Y."
    )


def _months_in(offset: offsets.BaseOffset) -> int:
    return offset.n * _MONTHS_IN.get(offset.rule_code.removeprefix("B")[:1], 0)


def _first_month(offset: offsets.BaseOffset) -> int:
    """A month, counted from 0, in which a step starts: March for `QS-MAR`, April for `QE-MAR`."""
    anchor = offset.kwds.get("startingMonth") or offset.kwds.get("month")
    if anchor is None:
        return 0
    names_last_month = offset.rule_code.partition("-")[0].endswith("E")
    return anchor if names_last_month else anchor - 1


def _length(offset: offsets.BaseOffset) -> pd.Timedelta | None:
    if isinstance(offset, offsets.Week):
        return offset.n * 7 * DAY
    fixed = isinstance(offset, offsets.Day | offsets.Tick)
    return pd.Timedelta(offset.nanos).as_unit("us") if fixed else None


def _named_grid(times: pd.DatetimeIndex, layout: Layout) -> Grid:
    """The option gives the length of a step, and the dates say where the steps fall."""
    offset = _offset(layout)
    if months := _months_in(offset):
        return _month_grid(times, months)
    length = _length(offset)
    return _fixed_grid(times, length, layout) if length else _grid(times, times.min(), offset)


def _fixed_grid(times: pd.DatetimeIndex, gap: pd.Timedelta, layout: Layout) -> Grid:
    start, end = times.min(), times.max()
    if (end - start) // gap > model.MAX_STEPS:
        raise TableError(
            f"From {start} to {end} in steps of {to_offset(gap).freqstr} is over the limit of "
            f"{model.MAX_STEPS:,} rows. Check those two dates, and {layout.option('freq')}."
            + transactions_hint(layout)
        )
    start += _commonest((times - start) % gap)
    if gap % DAY:
        return _grid(times, start, to_offset(gap))
    weeks, days = divmod(gap.days, 7)
    offset = offsets.Day(gap.days) if days else offsets.Week(weeks, weekday=start.day_of_week)
    return _grid(times, start, offset)


def _month_grid(times: pd.DatetimeIndex, step: int) -> Grid:
    times, months = times.normalize(), _months(times)
    first = months.min() + _commonest((months - months.min()) % step)
    start = pd.Timestamp(year=first // 12, month=first % 12 + 1, day=1)
    month = f"-{start.month_name()[:3].upper()}"
    unit = {3: "Q{}" + month, 12: "Y{}" + month}.get(step, "M{}")
    count = "" if step in (1, 3, 12) else str(step)
    forms = [count + days + unit.format(edge) for days in ("", "B") for edge in "SE"]
    distinct = times.unique()
    for offset in map(to_offset, forms):
        if all(map(offset.is_on_offset, distinct)):
            return _grid(times, start, offset)
    # pandas has no frequency for the 15th of each month, nor for dates that dodge holidays.
    day = 31 if times.is_month_end.mean() > 0.5 else int(_commonest(times.day))
    near = np.abs(times.day - np.minimum(day, times.days_in_month)) <= _MONTHLY_DRIFT
    starts = times - pd.to_timedelta(times.day - 1, unit="D")
    grid = _grid(starts, start, to_offset(forms[0]))
    return Grid(grid.index, np.where(near, grid.positions, -1), day if day > 1 else None)


def _grid(times: pd.DatetimeIndex, start: pd.Timestamp, offset: offsets.BaseOffset) -> Grid:
    index = pd.date_range(start, times.max(), freq=offset, unit="us")
    return Grid(index, index.get_indexer(times))


def _months(times: pd.DatetimeIndex) -> np.ndarray:
    return np.asarray(times.year * 12 + times.month - 1, dtype="int64")


def _usual_gap(values: np.ndarray, series: np.ndarray) -> int:
    """The commonest gap within a series, or 0 if there is none."""
    order = np.lexsort((values, series))
    gaps = np.diff(values[order])[np.diff(series[order]) == 0]
    return int(_commonest(gaps[gaps > 0])) if gaps.any() else 0


def _commonest(values: np.ndarray | pd.Index) -> Any:
    return pd.Series(values).mode().iloc[0]
