"""Find every way in which a column of text can be read as dates."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date

import numpy as np
import pandas as pd

from .cells import SAMPLE_ROWS, as_text, distinct, floats, is_text, matches, replaced, split
from .model import Layout, TableError, counted, quoted

# pandas guesses no format for 'Jan 2019', '1/2/19' or '01/2019', and its format-free parser may
# swap day and month from row to row. So these are tried, on text with spaces as separators.
_QUARTER, _WEEK, _SERIAL, _UNIX = "quarters", "ISO weeks", "spreadsheet days", "Unix time"
_PACKED_WEEK, _PACKED_QUARTER = "years and ISO weeks", "years and quarters"
_MONTH_FORMATS = ["%Y %m", "%m %Y", "%b %Y", "%Y %b", "%b %y", "%y %b", "%b%Y", "%Ym%m", "%Y m%m"]
_PERIODS = {"Y": ["%Y"], "Q": [_QUARTER], "M": _MONTH_FORMATS}
_FORMATS = [
    *("%Y %m %d", "%d %m %Y", "%m %d %Y", "%d %m %y", "%m %d %y", "%y %m %d"),
    *("%d %b %Y", "%b %d %Y", "%Y %b %d", "%d %b %y", "%b %d %y", "%d%b%Y", "%d%b%y"),
    *(*_MONTH_FORMATS, _QUARTER, _WEEK),
]
YEAR = r"(?:fy ?)?(?:1[6-9]|20)\d\d"
SERIAL_DAY = r"[1-6]\d{4}(?:\.\d+)?"
_DIGITS = {
    "%Y": r"1\d{3}|2[01]\d\d",
    "%Y%m": r"(?:1[6-9]|2[01])\d{4}",
    _PACKED_QUARTER: r"(?:19|20)\d\d[1-4]",
    _PACKED_WEEK: r"(?:19|20)\d{4}",
    "%Y%m%d": r"(?:1[6-9]|2[01])\d{6}",
    "%Y%m%d%H": r"(?:19|20)\d{8}",
    "%Y%m%d%H%M": r"(?:19|20)\d{10}",
    _SERIAL: SERIAL_DAY,
    _UNIX: r"[6-9]\d{8}|1[0-8]\d{8}(?:\d{3})?",
}
_PACKED = {form: _DIGITS[form] for form in ("%Y%m", _PACKED_WEEK, "%Y%m%d")}
_PACKED |= {"%Y %m": r"(?:19|20)\d\d\.\d\d", "%m %Y": r"\d\d\.(?:19|20)\d\d"}
CLOCK = r"\d{1,2}:\d\d(?::\d\d(?:\.\d+)?)?(?: ?[AaPp][Mm])?"
_OFFSET = r"Z|UTC|GMT|[+-]\d\d(?::?\d\d)?"
_PARTS = rf"(?s)^(?P<day>.*?)(?:[T ,]+(?P<clock>{CLOCK}) ?(?P<offset>{_OFFSET})?)?$"
_SEPARATORS = r"[-/.,'\s年月日]+"
# In English, German, Dutch, French, Spanish, Italian and Portuguese.
_MONTHS = {
    "jan": "jan(?:uar[yi]?|v|vier|eiro)?|jän(?:ner)?|ene(?:ro)?|gen(?:naio)?",
    "feb": "feb(?:ruar[yi]?|rero|braio)?|f[eé]v(?:r|rier|ereiro)?",
    "mar": "mar(?:ch|s|zo|ço)?|märz?|mrz|maart|mrt",
    "apr": "apr(?:ile?)?|a[bv]r(?:il)?",
    "may": "ma[iy]o?|mei|mag(?:gio)?",
    "jun": "jun(?:e|io?|ho)?|juin|giu(?:gno)?",
    "jul": "jul(?:y|io?|ho)?|juil(?:let)?|lug(?:lio)?",
    "aug": "aug(?:ust|ustus)?|ao[uû]t?|ago(?:sto)?",
    "sep": "sept?|septi?emb(?:er|re)|set(?:tembre|embro)?",
    "oct": "o[ck]t(?:ober|[ou]bre)?|ott(?:obre)?|out(?:ubro)?",
    "nov": "nov(?:i?emb(?:er|r[eo]))?",
    "dec": "d[eéi][cz](?:i?emb(?:er|r[eo]))?",
}
MONTH_NAME = rf"(?:{'|'.join(_MONTHS.values())})\.?"
FEWEST_HEADER_DATES = 3  # a row of data may hold two, such as a start and an end
_TRIAL_CELLS = 200  # forms are tried on so many first, to spare parsing all cells in each
_YEARS_AHEAD = 15  # a two-digit year further ahead than this is taken for the last century's
_SERIAL_1970 = 25569  # a spreadsheet's number for 1970-01-01
_UNIX_SECONDS_BELOW = 1e11  # larger Unix times are in milliseconds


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
    """Whether a column of numbers is dates, such as 20190131 or 01.2019."""
    cells = cells.iloc[:SAMPLE_ROWS]
    if not matches(cells, "|".join(_PACKED.values())).all():
        return False
    forms = [form for form, digits in _PACKED.items() if matches(cells, digits).all()]
    return any(is_date(cells, None, [form]).all() for form in forms)


def numbered_months(cells: pd.Series) -> pd.Series:
    return _with_months(cells.str.lower(), [f" {number} " for number in range(1, 13)]).str.strip()


def _with_months(cells: pd.Series, spellings: list[str]) -> pd.Series:
    if matches(cells, f".*{MONTH_NAME}.*").any():
        for name, spelling in zip(_MONTHS.values(), spellings, strict=True):
            cells = replaced(cells, f"(^|[^a-zà-ÿ])(?:{name})($|[^a-zà-ÿ])", rf"\1{spelling}\2")
    return cells


def one_frequency(times: pd.Series, layout: Layout, notes: list[str]) -> np.ndarray | None:
    """Where years, quarters and months share a column, the rows of the frequency asked for."""
    if not is_text(times) or layout.date_format or matches(times.iloc[:1], r".*(:|\d{7}).*").all():
        return None
    codes, cells = distinct(times)
    found = {freq: is_date(cells, None, forms) for freq, forms in _PERIODS.items()}
    found = {freq: rows for freq, rows in found.items() if rows.any()}
    if len(found) < 2 or not np.any(list(found.values()), axis=0).all():
        return None
    freq = (layout.freq or "").strip()[:1].upper()
    if freq not in found:
        mix = " and ".join(quoted(cells[rows].iloc[0]) for rows in found.values())
        raise TableError(
            f"Column {quoted(times.name)} mixes frequencies, as in {mix}. Pick one with "
            f"{' or '.join(layout.option('freq', freq) for freq in found)}."
        )
    notes.append(f"Left out {counted((~found[freq][codes]).sum(), 'row')} of other frequencies.")
    return found[freq][codes]


def readings(times: pd.Series, layout: Layout) -> list[Reading]:
    """The distinct readings that fit every cell."""
    if times.dtype.kind == "M":
        return [_typed_reading(times)]
    date_format = layout.date_format
    _check_format(layout)
    codes, cells = distinct(times)
    cells = as_text(cells)
    forms = [*_FORMATS, *_DIGITS]
    if not date_format:
        sample = cells.iloc[:: len(cells) // _TRIAL_CELLS + 1]
        forms = [tried.form for tried in _attempts(sample, None, forms) if tried.wall.notna().any()]
    attempts = list(_attempts(cells, date_format, forms or _FORMATS[:1]))
    whole = {tried.wall.to_numpy().tobytes(): tried for tried in reversed(attempts)}
    fitting = [tried for tried in reversed(whole.values()) if not tried.wall.hasnans]
    if len(fitting) > 1:  # 202401 to 202412 are months
        fitting = [tried for tried in fitting if tried.form != _PACKED_WEEK]
    way_out = (
        f"name the form with {layout.option('date_format')} or the column with "
        f"{layout.option('time')}, or take the rows with {layout.option('in_order', True)}."
    )
    if not date_format and _lacks_years(cells):
        raise TableError(
            f"Row {cells.index[0]}: {quoted(cells.iloc[0])} in column {quoted(cells.name)} seems "
            f"to be a day with no year. Add the years, {way_out}"
        )
    if not fitting:
        nearest = min(attempts, key=lambda tried: np.count_nonzero(tried.wall.isna()))
        wrong = cells[nearest.wall.isna()]
        if matches(wrong, r"\d{4}-?W(?:0+|53|54)").all():
            raise TableError(
                f"Row {wrong.index[0]}: {quoted(wrong.iloc[0])} is not a week of the ISO calendar, "
                "so the dates are unknown. Add a column of dates, or pass "
                f"{layout.option('in_order', True)}."
            )
        like = "like the others" if len(wrong) < len(cells) else "in a known form"
        expected = f"in the form {date_format}" if date_format else like
        raise TableError(
            f"Row {wrong.index[0]}: {quoted(wrong.iloc[0])} in column {quoted(cells.name)} is not "
            f"a date {expected}. Correct it, {way_out}"
        )
    separator = re.search("[-/.]", cells.iloc[0].split(" ")[0])
    found = []
    for reading in fitting:
        if reading.offsets is not None and reading.offsets.hasnans:
            raise TableError(
                f"Row {cells.index[reading.offsets.isna()][0]} has no valid UTC offset, but other "
                "rows do. Write all the times in the same way."
            )
        offsets = None if reading.offsets is None else reading.offsets[codes]
        form = reading.form.replace(" %", separator[0] + "%") if separator else reading.form
        found.append(Reading(date_format or form, reading.wall[codes], offsets))
    return found


def _typed_reading(times: pd.Series) -> Reading:
    if times.hasnans:
        row = times.index[times.isna()][0]
        raise TableError(f"Row {row}: column {quoted(times.name)} has no date. Enter one.")
    index = pd.DatetimeIndex(times).as_unit("us")
    wall = index.tz_localize(None)
    return Reading("", wall, wall - index.tz_convert(None) if index.tz else None)


def _check_format(layout: Layout) -> None:
    if layout.date_format and not re.search("%[YyGcx]", layout.date_format):
        raise TableError(
            f"{layout.option('date_format')} needs a year, such as %Y. For dates that have none, "
            f"pass {layout.option('in_order', True)} instead."
        )


def _lacks_years(cells: pd.Series) -> bool:
    """'01-Jan' could be January 2001, but not where the next row is '02-Jan'."""
    days = _plain(cells.iloc[:SAMPLE_ROWS])
    if not matches(days, r"(?:[012]?\d|3[01]) [a-z]{3}|[a-z]{3} (?:[012]?\d|3[01])").all():
        return False
    months = replaced(days, "[^a-z]", "").to_numpy(object)
    month_stays = 2 * (months[1:] == months[:-1]).sum() >= len(months)
    return bool(month_stays or matches(days, "0?1 .*").all())


def _attempts(cells: pd.Series, date_format: str | None, forms: list[str]) -> Iterator[Reading]:
    """One reading a form, with NaT where a cell does not fit it."""
    if not matches(cells, "[[:ascii:]]*").all():
        cells = cells.str.normalize("NFKC")
    text = replaced(cells, r"\s\s+|[\t\n]", " ")
    day, clock, offset = split(text, _PARTS)
    # Each part is parsed once for each distinct value, and there are few of those.
    codes, written = distinct(day)
    days = _plain(written)
    clocks, offsets = _clocks(clock), _offsets(offset)
    if date_format:
        form = re.sub(" ?%[zZ]$|Z$", "", date_format)
        yield Reading(
            form, _parse(replaced(text, f"({CLOCK}) ?(?:{_OFFSET})$", r"\1"), form), offsets
        )
        forms = [re.sub(_SEPARATORS, " ", form).replace("%B", "%b")]
    for form in forms:
        numeric = form in _DIGITS and not date_format
        parsed = _parse_digits(written, form) if numeric else _parse(days, form)
        yield Reading(form, parsed[codes] + clocks, clocks * 0 if form == _UNIX else offsets)


def _plain(days: pd.Series) -> pd.Series:
    days = replaced(days.str.lower(), r"^(mon|tue|wed|thu|fri|sat|sun)[a-z]*", "")
    days = replaced(_with_months(days, list(_MONTHS)), r"(\d)(st|nd|rd|th)\b", r"\1")
    return replaced(days, _SEPARATORS, " ").str.strip()


def _parse(days: pd.Series, form: str) -> pd.DatetimeIndex:
    fits = matches(days, r".*\d.*")  # pandas reads 'now' and 'today' in any format
    if form in (_QUARTER, _PACKED_QUARTER):
        days = days if form == _QUARTER else replaced(days, r"(\d)$", r"q\1")
        days = replaced(days, r"^(?:q([1-4])|([1-4])q) ?(\d{4})$", r"\3q\1\2")
        fits = matches(days, r"[12]\d{3} ?q[1-4]")
        for quarter, month in enumerate([1, 4, 7, 10], start=1):
            days = replaced(days, f" ?q{quarter}", f" {month}")
        form = "%Y %m"
    elif form in (_WEEK, _PACKED_WEEK):
        mark = " ?w ?" if form == _WEEK else ""
        days, form = replaced(days, rf"^(\d{{4}}){mark}(\d\d?)$", r"\1 w\2 1"), "%G w%V %u"
    texts = np.where(fits, days.to_numpy(object), "")
    try:
        parsed = pd.DatetimeIndex(pd.to_datetime(texts, format=form, errors="coerce", utc=True))
    except (ValueError, re.error) as error:
        raise TableError(f"{quoted(form)} is not a valid date format: {error}.") from error
    parsed = parsed.tz_localize(None).as_unit("us")
    if "%V" in form:  # pandas 2 reads week 53 of a shorter year as week 1 of the next
        is_first_week = parsed.isocalendar().week.isin([1]).to_numpy(bool)
        parsed = pd.DatetimeIndex(parsed.where(~(is_first_week & matches(days, ".*w53.*"))))
    if "%y" in form:  # strptime would put 1949 in 2049
        too_late = parsed.year > date.today().year + _YEARS_AHEAD
        parsed = parsed.where(~too_late, parsed - pd.DateOffset(years=100))
    return pd.DatetimeIndex(parsed.where((parsed.year >= 1000) & (parsed.year < 3000)))


def _parse_digits(cells: pd.Series, form: str) -> pd.DatetimeIndex:
    fits = matches(cells, _DIGITS[form])
    if form not in (_SERIAL, _UNIX):
        return _parse(cells.where(fits, ""), form)
    numbers = floats(cells, fits)
    if form == _SERIAL:
        milliseconds = np.round((numbers - _SERIAL_1970) * 86400) * 1000
    else:
        milliseconds = np.where(numbers < _UNIX_SECONDS_BELOW, numbers * 1000, numbers)
    return pd.DatetimeIndex(milliseconds.astype("datetime64[ms]")).as_unit("us")


def _clocks(cells: pd.Series) -> pd.TimedeltaIndex:
    codes, clocks = distinct(cells)
    text = ("2000-01-01 " + clocks).where(~matches(clocks, "24:00(:00)?"), "2000-01-02")
    times = pd.to_datetime(text.to_numpy(object), format="mixed", errors="coerce")
    return (times - pd.Timestamp("2000-01-01")).as_unit("us")[codes]


def _offsets(cells: pd.Series) -> pd.TimedeltaIndex | None:
    codes, offsets = distinct(cells)
    if (offsets == "").all():
        return None
    text = ("2000-01-01 00:00:00 " + offsets).where(offsets != "", "").to_numpy(object)
    instants = pd.to_datetime(text, format="mixed", errors="coerce", utc=True)
    return (pd.Timestamp("2000-01-01", tz="UTC") - instants).as_unit("us")[codes]
