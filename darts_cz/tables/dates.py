"""Find every way in which a column of text can be read as dates."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date

import numpy as np
import pandas as pd

from .model import TableError, quoted

# pandas guesses no format for 'Jan 2019', '1/2/19' or '01/2019', and its format-free parser may
# swap day and month from row to row. So these are tried, on text with spaces as separators.
_QUARTER, _WEEK, _SERIAL, _UNIX = "quarters", "ISO weeks", "spreadsheet days", "Unix time"
_FORMATS = [
    *("%Y %m %d", "%d %m %Y", "%m %d %Y", "%d %m %y", "%m %d %y", "%y %m %d"),
    *("%d %b %Y", "%b %d %Y", "%Y %b %d", "%d %b %y", "%b %d %y", "%d%b%Y", "%d%b%y"),
    *("%Y %m", "%m %Y", "%b %Y", "%Y %b", "%b %y", "%y %b", "%b%Y", "%Ym%m", "%Y m%m"),
    *(_QUARTER, _WEEK),
]
_DIGITS = {
    "%Y": r"1\d{3}|2[01]\d\d",
    "%Y%m": r"(?:1[6-9]|2[01])\d{4}",
    "%Y%m%d": r"(?:1[6-9]|2[01])\d{6}",
    "%Y%m%d%H": r"(?:19|20)\d{8}",
    "%Y%m%d%H%M": r"(?:19|20)\d{10}",
    _SERIAL: r"[1-6]\d{4}(?:\.\d+)?",
    _UNIX: r"[6-9]\d{8}|1[0-8]\d{8}(?:\d{3})?",
}
CLOCK = r"\d{1,2}:\d\d(?::\d\d(?:\.\d+)?)?(?: ?[AaPp][Mm])?"
_OFFSET = r"Z|UTC|GMT|[+-]\d\d(?::?\d\d)?"
_PARTS = rf"^(.*?)(?:[T ,]+({CLOCK}) ?({_OFFSET})?)?$"
_SEPARATORS = r"[-/.,'\s年月日]+"
_MONTH = "jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec"


@dataclass(frozen=True)
class Reading:
    form: str  # a strptime format, or the name of a form that has none
    wall: pd.DatetimeIndex  # as written, without any offset
    offsets: pd.TimedeltaIndex | None  # from UTC, where the file gives them


def is_date(cells: pd.Series, date_format: str | None, forms: list[str] = _FORMATS) -> np.ndarray:
    found = np.zeros(len(cells), dtype=bool)
    for reading in _attempts(cells, date_format, forms):
        found |= reading.wall.notna()
        if found.all():
            break
    return found


def is_packed_date(cells: pd.Series) -> bool:
    """Whether a column of numbers is dates written without separators, such as 20190131."""
    return any(is_date(cells, None, [form]).all() for form in ("%Y%m", "%Y%m%d"))


def is_serial(cells: pd.Series) -> bool:
    return bool(cells.str.fullmatch(_DIGITS[_SERIAL]).all())


def readings(cells: pd.Series, date_format: str | None) -> list[Reading]:
    """The distinct readings that fit every cell."""
    codes, distinct = pd.factorize(cells)
    sample = pd.Series(distinct[:: len(distinct) // 200 + 1])
    forms = [*_FORMATS, *_DIGITS]
    if not date_format:
        forms = [tried.form for tried in _attempts(sample, None, forms) if tried.wall.notna().any()]
    attempts = list(_attempts(pd.Series(distinct), date_format, forms or _FORMATS[:1]))
    whole = {tried.wall.to_numpy().tobytes(): tried for tried in reversed(attempts)}
    fitting = [tried for tried in reversed(whole.values()) if not tried.wall.hasnans]
    if not fitting:
        nearest = min(attempts, key=lambda tried: np.count_nonzero(tried.wall.isna()))
        wrong = cells[nearest.wall.isna()[codes]]
        like = f"in the form {date_format}" if date_format else "like the others"
        raise TableError(
            f"Row {wrong.index[0]}: {quoted(wrong.iloc[0])} in column {quoted(cells.name)} is not "
            f"a date{f' {like}' if date_format or len(wrong) < len(cells) else ''}. "
            "Correct it, or name the form with --date-format or the column with --time."
        )
    separator = re.search("[-/.]", cells.iloc[0].split(" ")[0])
    found = []
    for reading in fitting:
        offsets = None if reading.offsets is None else reading.offsets[codes]
        if offsets is not None and offsets.hasnans:
            raise TableError(
                f"Row {cells.index[offsets.isna()][0]} has no valid UTC offset, but other rows "
                "do. Write all the times in the same way."
            )
        form = reading.form.replace(" %", separator[0] + "%") if separator else reading.form
        found.append(Reading(date_format or form, reading.wall[codes], offsets))
    return found


def _attempts(cells: pd.Series, date_format: str | None, forms: list[str]) -> Iterator[Reading]:
    """One reading a form, with NaT where a cell does not fit it."""
    text = cells.str.normalize("NFKC").str.replace(r"\s+", " ", regex=True)
    day, clock, offset = (text.str.replace(_PARTS, rf"\{part}", regex=True) for part in "123")
    # Each part is parsed once for each distinct value, and there are few of those.
    codes, distinct = pd.factorize(day)
    days = _plain(pd.Series(distinct))
    clocks, offsets = _clocks(clock), _offsets(offset)
    if date_format:
        form = re.sub(" ?%[zZ]$|Z$", "", date_format)
        local = text.str.replace(f"({CLOCK}) ?(?:{_OFFSET})$", r"\1", regex=True)
        yield Reading(form, _parse(local, form), offsets)
        forms = [re.sub(_SEPARATORS, " ", form).replace("%B", "%b")]
    for form in forms:
        numeric = form in _DIGITS and not date_format
        parsed = _parse_digits(pd.Series(distinct), form) if numeric else _parse(days, form)
        yield Reading(form, parsed[codes] + clocks, clocks * 0 if form == _UNIX else offsets)


def _plain(days: pd.Series) -> pd.Series:
    days = days.str.lower().str.replace(r"^(mon|tue|wed|thu|fri|sat|sun)[a-z]*", "", regex=True)
    days = days.str.replace(f"({_MONTH})[a-z]*", r"\1", regex=True)
    days = days.str.replace(r"(\d)(st|nd|rd|th)\b", r"\1", regex=True)
    return days.str.replace(_SEPARATORS, " ", regex=True).str.strip()


def _parse(days: pd.Series, form: str) -> pd.DatetimeIndex:
    if form == _QUARTER:
        days = days.str.replace(r"^(q[1-4]) ?(\d{4})$", r"\2\1", regex=True)
        days = days.where(days.str.fullmatch(r"[12]\d{3} ?q[1-4]"))
        for quarter, month in enumerate([1, 4, 7, 10], start=1):
            days = days.str.replace(f" ?q{quarter}", f" {month}", regex=True)
        form = "%Y %m"
    elif form == _WEEK:
        days = days.str.replace(r"^(\d{4}) ?w ?(\d\d?)$", r"\1 w\2 1", regex=True)
        form = "%G w%V %u"
    days = days.where(days.str.contains(r"\d"))  # pandas reads 'now' and 'today' in any format
    try:
        parsed = pd.DatetimeIndex(pd.to_datetime(days, format=form, errors="coerce", utc=True))
    except (ValueError, re.error) as error:
        raise TableError(f"--date-format is not a valid format: {error}.") from error
    parsed = parsed.tz_localize(None).as_unit("us")
    if "%y" in form:  # strptime would put 1949 in 2049
        too_late = parsed.year > date.today().year + 15
        parsed = parsed.where(~too_late, parsed - pd.DateOffset(years=100))
    return pd.DatetimeIndex(parsed.where((parsed.year >= 1000) & (parsed.year < 3000)))


def _parse_digits(cells: pd.Series, form: str) -> pd.DatetimeIndex:
    cells = cells.where(cells.str.fullmatch(_DIGITS[form]))
    if form not in (_SERIAL, _UNIX):
        return _parse(cells, form)
    numbers = cells.astype(float).to_numpy()
    if form == _SERIAL:
        milliseconds = np.round((numbers - 25569) * 86400) * 1000  # day 25569 is 1970-01-01
    else:
        milliseconds = np.where(numbers < 1e11, numbers * 1000, numbers)
    return pd.to_datetime(milliseconds, unit="ms").as_unit("us")


def _clocks(cells: pd.Series) -> pd.TimedeltaIndex:
    codes, clocks = pd.factorize(cells)
    day_end = clocks.str.fullmatch("24:00(:00)?")
    text = ("2000-01-01 " + clocks).where(~day_end, "2000-01-02")
    times = pd.to_datetime(text, format="mixed", errors="coerce")
    return (times - pd.Timestamp("2000-01-01")).as_unit("us")[codes]


def _offsets(cells: pd.Series) -> pd.TimedeltaIndex | None:
    codes, offsets = pd.factorize(cells)
    if (offsets == "").all():
        return None
    text = ("2000-01-01 00:00:00 " + offsets).where(offsets != "")
    instants = pd.to_datetime(text, format="mixed", errors="coerce", utc=True)
    return (pd.Timestamp("2000-01-01", tz="UTC") - instants).as_unit("us")[codes]
