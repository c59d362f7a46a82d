"""Find the regular grid that a table's times lie on."""

from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from pandas import offsets
from pandas.tseries.frequencies import to_offset

from . import model
from .model import TableError, quoted

DAY = pd.Timedelta(days=1)
_ALIASES = {
    **{"h": "h", "hourly": "h", "d": "D", "daily": "D", "b": "B", "w": "W", "weekly": "W"},
    **{"m": "MS", "monthly": "MS", "q": "QS", "quarterly": "QS", "y": "YS", "yearly": "YS"},
}
_MONTHS_IN = {"M": 1, "Q": 3, "Y": 12}


@dataclass(frozen=True)
class Grid:
    index: pd.Index  # regular, from the first time in any series to the last
    positions: np.ndarray  # each row's place in the index, or -1 if it falls between places
    day_of_month: int | None = None  # where the dates were moved to the starts of their months

    @property
    def freq(self) -> str | None:
        return getattr(self.index, "freqstr", None)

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


def date_grid(times: pd.DatetimeIndex, series: np.ndarray, freq: str | None) -> Grid:
    if freq:
        return _named_grid(times, _offset(freq))
    gap = pd.Timedelta(_usual_gap(times.to_numpy().astype("int64"), series), "us")
    if not gap:
        raise TableError(
            f"Each series has only one date, such as {times[0]}. Add more rows, or check --time."
        )
    distinct = times.unique()
    if gap >= 27 * DAY:
        in_weeks = not gap % (7 * DAY) and distinct.day_of_week.nunique() == 1
        exact = len(distinct) > 5 and ((distinct - distinct[0]) % gap == pd.Timedelta(0)).all()
        if np.ptp(distinct.day) <= 3 or not (in_weeks or exact):
            return _month_grid(times, _usual_gap(_months(times), series) or 1)
    if 13 * DAY <= gap <= 17 * DAY and distinct.day_of_week.nunique() > 1:
        for twice_a_month in (offsets.SemiMonthBegin(), offsets.SemiMonthEnd()):
            if all(map(twice_a_month.is_on_offset, distinct)):
                return _grid(times, times.min(), twice_a_month)
    if gap == DAY and distinct.day_of_week.max() < 5 and distinct.max() - distinct.min() > 7 * DAY:
        return _grid(times, times.min(), offsets.BDay())
    return _fixed_grid(times, gap)


def _offset(freq: str) -> offsets.BaseOffset:
    with suppress(ValueError, OverflowError):
        offset = to_offset(_ALIASES.get(freq.strip().lower(), freq))
        if 0 < offset.n < 100_000 and offset.rule_code != "ns":
            return offset
    raise TableError(f"--freq {quoted(freq)} is not a frequency. Try 15min, h, D, B, W, M, Q or Y.")


def _named_grid(times: pd.DatetimeIndex, offset: offsets.BaseOffset) -> Grid:
    """The flag gives the length of a step, and the dates say where the steps fall."""
    name = offset.rule_code.removeprefix("B")
    if name[:1] in _MONTHS_IN:
        return _month_grid(times, offset.n * _MONTHS_IN[name[0]])
    if isinstance(offset, offsets.Week):
        return _fixed_grid(times, offset.n * 7 * DAY)
    if isinstance(offset, offsets.Day | offsets.Tick):
        return _fixed_grid(times, pd.Timedelta(offset.nanos).as_unit("us"))
    return _grid(times, times.min(), offset)


def _fixed_grid(times: pd.DatetimeIndex, gap: pd.Timedelta) -> Grid:
    start, end = times.min(), times.max()
    if (end - start) // gap > model.MAX_ROWS:
        raise TableError(
            f"From {start} to {end} in steps of {to_offset(gap).freqstr} is over the limit of "
            f"{model.MAX_ROWS:,} rows. Check those two dates, and --freq."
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
    near = np.abs(times.day - np.minimum(day, times.days_in_month)) <= 4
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
