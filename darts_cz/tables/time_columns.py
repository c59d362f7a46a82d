"""Find the column that holds the time, and join the columns that hold its parts."""

import re
from itertools import pairwise

import numpy as np
import pandas as pd

from .cells import SAMPLE_ROWS, as_text, distinct, filled_down, floats, is_empty, matches, replaced
from .dates import CLOCK, MONTH_NAME, SERIAL_DAY, YEAR, is_packed_date, numbered_months
from .kinds import DATE, NUMBER, TEXT, is_named, is_time_name, words
from .model import Layout, TableError, quoted

QUARTER_NAME = r"(?:q|qtr|quarter) ?[1-4]|[1-4] ?q"
_ID_WORDS = {"id", "store", "shop", "sku", "item", "product", "region", "branch", "site", "filiale"}
_SEASON = r"(?:i{1,3}|iv)(?:\W.*)?|winter|spring|summer|autumn|fall"
_NUMBERED = r"\D*\d+\D*"
_WEEKS_IN_YEAR = (52, 53)
# The parts of a date: the number of the last one, and their labels.
_PARTS = {
    "quarter": ((4,), QUARTER_NAME),
    "month": ((12,), MONTH_NAME + r"|m\d\d"),
    "week": (_WEEKS_IN_YEAR, r"(?:w|wk|kw|week) ?\d\d?"),
    "day": ((31,), r"day ?\d\d?"),
}
_PARTS_OF_DAY = (24, 48, 96)  # hours, half hours and quarter hours
_PARTS_OF_YEAR = (12, 13, 52, 53, 365, 366)  # months, four-week periods, weeks and days
_NEARLY_ALL, _MAJORITY = 0.9, 0.7  # below 1, so that a typo or a gap does not hide a time


def find_time(frame: pd.DataFrame, free: dict[str, str], layout: Layout) -> str | None:
    """Among the ``free`` columns, given with their kinds, the one that the time starts from."""
    dated = [name for name, kind in free.items() if kind == DATE]
    sizes = {name: frame[name].nunique() for name in dated}
    if max(sizes.values(), default=0) > 1:
        return _main_date(frame, sizes, layout)
    numeric = [name for name, kind in free.items() if kind == NUMBER]
    if len(numeric) == 1 and not layout.targets:
        numeric = []
    text = [name for name, kind in free.items() if kind == TEXT]
    heads = {name: as_text(frame[name].iloc[:SAMPLE_ROWS]) for name in numeric + text}
    packed = [name for name in numeric if is_packed_date(heads[name])]
    named = [
        name
        for name in filter(is_time_name, heads)
        if name in text or matches(heads[name], rf"-?\d*|{SERIAL_DAY}").mean() > _NEARLY_ALL
    ]
    years = [name for name in heads if _is_run_of_years(frame[name], heads[name])]
    named.sort(key=lambda name: (not is_named(name, "year"), frame.columns.get_loc(name)))
    # A counter of steps goes before years, but 'Period' or 'Month' may be a part of them.
    steps = [name for name in named if is_named(name, "step") or is_named(name, "year")]
    counters = [name for name in named if name in numeric]
    return next(iter(packed + steps + years + counters + dated + named), None)


def join_time(
    frame: pd.DataFrame, time: str, free: list[str], layout: Layout
) -> tuple[pd.Series, list[str]]:
    """Join a time that is spread over columns, whose parts would otherwise pass for ids."""
    times = frame[time]
    parts: list[str] = []
    head = as_text(times.iloc[:SAMPLE_ROWS])
    if times.dtype.kind != "M" and (matches(head, f"|{YEAR}").all() or is_named(time, "year")):
        times, parts = _join_year(frame, _bare_years(times), free, layout)
    elif matches(head, _NUMBERED).all() and (years := _years_of_weeks(frame, time, free)):
        times, _ = _join_year(frame, _bare_years(frame[years]), [time], layout)
        parts = [years]
    free = [name for name in free if name not in parts]
    clock, names = _find_clock(frame, free)
    if clock is not None and times.duplicated().any():
        days = replaced(as_text(times), r"[ T]00:00(:00)?$", "")
        if not matches(days, ".*:.*").any():
            times, parts = days + " " + clock, parts + names
    return times.rename(time), parts


def _bare_years(column: pd.Series) -> pd.Series:
    return replaced(as_text(filled_down(column)), r"(?i)^fy ?(\d{4})$", r"\1")


def _years_of_weeks(frame: pd.DataFrame, time: str, free: list[str]) -> str | None:
    """Where the time is a week that starts again each year, the column of those years."""
    for name in free:
        if _is_run_of_years(frame[name], as_text(frame[name].iloc[:SAMPLE_ROWS])):
            weeks = _numbers_in(as_text(frame[time]), _NUMBERED)
            years = _bare_years(frame[name])
            if _cycles(weeks, years, _WEEKS_IN_YEAR, False) or _weeks_run_on(weeks, years):
                return name
    return None


def _join_year(
    frame: pd.DataFrame, years: pd.Series, free: list[str], layout: Layout
) -> tuple[pd.Series, list[str]]:
    """Add the finest part of the year that a column holds."""
    for unit, mark in [("month", ""), ("week", "W"), ("quarter", "Q")]:
        if (part := _find_part(frame, free, years, unit)) is None:
            continue
        times = years + f"-{mark}" + part
        free = [name for name in free if name != part.name]
        if unit == "month":
            if (day := _find_part(frame, free, times, "day")) is not None:
                return times + "-" + day, [str(part.name), str(day.name)]
            weeks = [name for name in free if is_named(name, "week")]
            if _find_part(frame, weeks, years, "week") is not None:
                continue
        if not layout.in_order:
            _check_year_start(years, part, max(_PARTS[unit][0]), layout)
        return times, [str(part.name)]
    return years, []


def is_unread_part(column: pd.Series, times: pd.Series) -> bool:
    """Whether an apparent id divides each year or day, as 'H1' and 'H2' or 48 half hours do."""
    codes, labels = distinct(column)
    if _ID_WORDS & set(words(column.name)):
        return False
    numbers = _numbers_in(as_text(labels), _NUMBERED)
    numbered = np.ptp(numbers) == len(labels) - 1 and numbers.min() <= 1
    cycling = (np.diff(codes) < 0).any()
    if not matches(as_text(times.iloc[:SAMPLE_ROWS]), YEAR).all():
        return bool(numbered and cycling and len(labels) in _PARTS_OF_DAY)
    if not numbered:
        # In the corner of a table with years across it, 'Time' and 'Year' name the header.
        names_header = words(column.name) == ["time"] or is_named(column.name, "year")
        names_part = is_time_name(column.name) and not names_header
        seasons = names_part or matches(as_text(labels), _SEASON).all()
        return bool(seasons or (cycling and len(labels) == 12))
    return len(labels) in _PARTS_OF_YEAR or bool(cycling and len(labels) in (2, 4))


def runs_backwards(labels: pd.Series) -> bool:
    """Whether labels count down, judged where one of their numbers changes and no other."""
    texts = numbered_months(as_text(labels.drop_duplicates().iloc[:SAMPLE_ROWS]))
    numbers = [list(map(int, re.findall(r"\d{1,18}", text))) for text in texts]
    steps = [np.subtract(b, a) for a, b in pairwise(numbers) if len(a) == len(b)]
    return sum(np.sign(step.sum()) for step in steps if np.count_nonzero(step) == 1) < 0


def _main_date(frame: pd.DataFrame, sizes: dict[str, int], layout: Layout) -> str:
    named = {name: size > 1 and is_named(name, "date") for name, size in sizes.items()}
    time = max(sizes, key=lambda name: (named[name], sizes[name]))
    for other in sizes:
        rival = other != time and named[other] == named[time]
        if rival and (~frame.duplicated([time, other])).sum() > sizes[time]:
            raise TableError(
                f"Columns {quoted(time)} and {quoted(other)} both hold dates. "
                f"Choose with {layout.option('time')}."
            )
    return time


def _is_run_of_years(column: pd.Series, head: pd.Series) -> bool:
    if matches(head, YEAR).sum() <= _NEARLY_ALL * (~is_empty(head)).sum():
        return False
    years = _numbers_in(as_text(column.drop_duplicates()), YEAR)
    gaps = np.diff(np.sort(years[~np.isnan(years)]))
    even = len(gaps) > 1 and set(gaps) in ({5}, {10})
    return even or (len(gaps) > 0 and (gaps == 1).mean() >= _NEARLY_ALL)


def _numbers_in(labels: pd.Series, pattern: str) -> np.ndarray:
    digits = replaced(labels, r"\D", "")
    return floats(digits, matches(labels, pattern) & ~is_empty(digits))


def _find_part(
    frame: pd.DataFrame, free: list[str], whole: pd.Series, unit: str
) -> pd.Series | None:
    """The column that numbers the months, say, of each ``whole`` year, as bare numbers."""
    counts, label = _PARTS[unit]
    for name in free:
        codes, labels = distinct(filled_down(frame[name]))
        if len(labels) > 2 * max(counts) + 10:
            continue
        labels = as_text(labels)
        is_part = len(labels) > 2 and matches(labels, label).mean() > _MAJORITY
        labels = numbered_months(labels)
        numbers = _numbers_in(labels, r"(?:[mpqt]|period)?\W*\d+\W*")
        is_part = is_part or _cycles(numbers[codes], whole, counts, is_time_name(name))
        if unit == "week" and not is_part:
            is_part = _weeks_run_on(_numbers_in(labels, _NUMBERED)[codes], whole)
        named = is_named(name, unit) and (unit != "week" or len(labels) > 5)  # not of a month
        is_id = _ID_WORDS & set(words(name)) and unit not in words(name)
        if named or (is_part and not is_id):
            bare = replaced(labels, r"^\D*(\d+)\D*$", r"\1")
            return bare.take(codes).set_axis(frame.index).rename(name)
    return None


def _cycles(numbers: np.ndarray, whole: pd.Series, counts: tuple[int, ...], named: bool) -> bool:
    """Whether numbers go from 1 up to one of ``counts`` within each ``whole``."""
    if numbers.max() not in counts or numbers.min() != 1:
        return False
    pairs = pd.DataFrame({"whole": whole.array, "part": numbers})
    if pairs.whole.nunique() * 2 > len(pairs) or pairs.part.nunique() < numbers.max():
        return False
    if counts == (31,) and pairs.groupby("whole").part.max().min() == 31:
        return False  # every month has 31 of these, so they are no days
    steps = np.diff(numbers)
    steps = steps[steps != 0]
    if len(steps) < numbers.max():  # each value stands in one block, as an id does
        return named
    in_turn = max((steps == 1).mean(), (steps == -1).mean()) > _MAJORITY
    return named or in_turn or pairs.value_counts().nunique() == 1


def _weeks_run_on(numbers: np.ndarray, years: pd.Series) -> bool:
    """Whether numbers run on from the last week of each year to the first week of the next."""
    if np.isnan(numbers).any() or numbers.max() not in _WEEKS_IN_YEAR:
        return False
    spans = pd.Series(numbers).groupby(years.array).agg(["min", "max", "nunique"])
    is_unbroken = (spans["max"] - spans["min"] + 1 == spans["nunique"]).all()
    wraps = spans["max"].iloc[:-1].isin(_WEEKS_IN_YEAR).all() and (spans["min"].iloc[1:] == 1).all()
    # The same numbers in each of several years could be ids.
    return bool(is_unbroken and wraps and (len(spans) == 1 or len(spans.drop_duplicates()) > 1))


def _check_year_start(years: pd.Series, parts: pd.Series, count: int, layout: Layout) -> None:
    """In a year that runs from April to March, January would be put nine months too early."""
    pairs = pd.DataFrame({"year": years.array, "part": _numbers_in(parts, r"\d+")})
    orders = [part.to_numpy() for _, part in pairs.drop_duplicates().groupby("year").part]
    full = [order for order in orders if len(order) == count]
    if full and all(set(np.diff(order)) in ({1, 1 - count}, {-1, count - 1}) for order in full):
        raise TableError(
            f"The years in column {quoted(years.name)} start at {full[0][0]:.0f} in column "
            f"{quoted(parts.name)}, so they are not calendar years. Add a column of dates, or "
            f"pass {layout.option('in_order', True)}."
        )


def _find_clock(frame: pd.DataFrame, free: list[str]) -> tuple[pd.Series | None, list[str]]:
    for name in free:
        if re.match(CLOCK, str(frame[name].iloc[0])):
            return replaced(as_text(frame[name]), rf"^({CLOCK}) ?- ?{CLOCK}$", r"\1"), [name]
    hours = [name for name in free if is_named(name, "hour")]
    minutes = [name for name in free if is_named(name, "minute")][:1]
    if not hours:
        return None, []
    minute = as_text(frame[minutes[0]]).str.zfill(2) if minutes else "00"
    return as_text(frame[hours[0]]) + ":" + minute, [hours[0], *minutes]
