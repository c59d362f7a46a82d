"""Read numbers as people write them."""

from contextlib import suppress

import numpy as np
import pandas as pd

from .cells import PEEK_ROWS, as_text, distinct, floats, is_empty, is_text, matches, replaced
from .model import Layout, TableError, quoted

# Statistical offices add the reason for a blank: ': c' and '[c]' are confidential.
BLANK_CELL = r"|na|n/a|#n/a|nan|nat|null|none|<na>|\.{1,3}|…|:(?: ?@?[a-z]{1,3})?|\[[cxz]\]"
SWITCH = "true|yes|false|no"
_DASH = "[-\u2212\u2013\u2014]"
_CODES = "EUR|USD|GBP|CHF|SEK|NOK|DKK|PLN|CZK|HUF|JPY|CNY|INR|CAD|AUD|BRL"
_CURRENCY = rf"(?:R|US|[ACS]|NZ|HK)?\$|\p{{Sc}}|{_CODES}|kr\.?|Rs\.?|zł|Kč"
_SIGN = f"{_CURRENCY}|%"
_WORD = r"[\pL°][\pL\p{No}/.]{0,11}"
# What may be meant as a number, though not all of it can be read as one.
AMOUNT_CELL = "|".join(
    [
        r"[^\pL\d]*\d[\d.,'’\pZ]*\D{0,14}",  # 12 kg, <5
        r"\pL{1,3}(?:\.?\pZ|\.?\d+[.,])[\d,. ]+",  # ca. 12, R12.50
        rf"[^\pL\d]*{_DASH}[^\pL\d]*",
        r"#[\pL/0]+[!?]",  # #DIV/0!
        r"[-\d.,]*(?:[ÊÿÕÐÛœ][\d.,]+)+\D{0,4}",  # a Mac or DOS gap or sign, read as Windows-1252
    ]
)
# Letters that may scale a value, as in '1.2K', '3 m' and '2 bn', are no footnotes.
_FOOTNOTE = "|".join(
    [
        r"\pZb?c?d?e?f?i?p?r?s?u?z?",  # Eurostat's flags, which combine in this order
        r"\pZ[anxACDFSUX]",
        r"\pZ?[eprEPR]",  # estimated, provisional, revised
        r"\pZ?[(\[](?i:[a-fnprsuxz])[)\]]",
        r"\pZ?[*†]+",
    ]
)
_NO_UNIT = r"-?[\d.,]*"
_POINT_DECIMAL = r"-?(?:0\.\d+|\d+\.(?:\d\d?|\d{4,}))"
_LIKE_THOUSANDS = r"[+-]?[1-9]\d{0,2}[.,]\d{3}"


def is_number(cells: pd.Series) -> np.ndarray:
    return matches(_bare(cells), f"{_pattern('.')}|{_pattern(',')}")


def without_footnotes(cells: pd.Series) -> pd.Series:
    return replaced(cells, rf"([\d%])(?:{_FOOTNOTE})$", r"\1")


def has_decimal_commas(cells: pd.Series) -> bool:
    bare = _bare(without_footnotes(cells))
    return bool(matches(bare, _pattern(",")).sum() > matches(bare, _pattern(".")).sum())


def read_numbers(
    column: pd.Series, layout: Layout, notes: list[str], usual_mark: str | None = None
) -> np.ndarray:
    """A column's values, with NaN for blanks. ``usual_mark`` is the file's likely decimal mark."""
    if column.dtype.kind in "biuf":
        values = column.to_numpy(float, na_value=np.nan)
        _check_read(column[np.isinf(values)], layout)
        return values
    if is_text(column) and matches(column.iloc[:PEEK_ROWS], _POINT_DECIMAL).any():
        with suppress(ValueError):  # most columns are plain, and need none of the rules below
            values = floats(column, ~is_empty(column))
            if not np.isinf(values).any():
                return values

    codes, cells = distinct(as_text(column))
    if column.name in layout.covariates:
        cells = replaced(replaced(cells, "(?i)^(true|yes)$", "1"), "(?i)^(false|no)$", "0")
    blank, dash = matches(cells, BLANK_CELL), matches(cells, f"{_DASH}+")
    has_units = not matches(cells, _NO_UNIT).all()
    if has_units and not matches(cells, f".*(?:{_CURRENCY}).*").any():  # beside £1, 85p is pence
        written, cells = cells, without_footnotes(cells)
        if not cells.equals(written):
            notes.append("Read the letters or marks after values as footnotes, and dropped them.")
    bare = _bare(replaced(cells, rf"(\d)\pZ?{_WORD}$", r"\1")) if has_units else cells
    below_one = matches(bare, "< ?1")
    readable = blank | dash | below_one | is_number(bare)
    if column.name in layout.covariates and not (readable & ~blank).any() and not blank.all():
        raise TableError(
            f"Column {quoted(column.name)} holds text, such as {quoted(cells[~blank].iloc[0])}. "
            "A covariate must hold numbers, or yes and no."
        )
    _check_read(cells[~readable], layout)
    if dash.any() and not layout.fill:
        raise TableError(
            f"Row {cells.index[dash][0]}: the dash in column {quoted(column.name)} could be zero "
            f"or unknown. Pass {layout.option('fill', 'zero')} or "
            f"{layout.option('fill', 'interpolate')}."
        )

    mark = _decimal_mark(bare, layout, usual_mark)
    plain = replaced(replaced(bare, "[ ,]" if mark == "." else "[ .]", ""), ",", ".")
    values = floats(plain, matches(bare, _pattern(mark)))
    values[below_one] = 0.5
    _check_read(cells[~np.isfinite(values) & ~blank & ~dash], layout, " like the others")
    if has_units:
        _check_unit(cells[np.abs(values) > 0], notes)
    if dash.any() and layout.fill == "zero":
        values[dash] = 0
        notes.append(f"Read dashes as 0 ({layout.option('fill', 'zero')}).")
    if below_one.any():
        notes.append("Read '<1' as 0.5.")
    if mark == ",":
        notes.append(f"Decimal mark: comma ({layout.option('decimal')}).")
    return values[codes]


def _bare(cells: pd.Series) -> pd.Series:
    """Drop signs, and reduce the ways to write a minus or a thousands gap to one each."""
    if matches(cells, _NO_UNIT).all():
        return cells
    if not matches(cells, "[[:ascii:]]*").all():
        cells = cells.str.normalize("NFKC")
    for pattern, replacement in [
        (f"^(?:(?:{_CURRENCY}) *{_DASH}|{_DASH} *(?:{_CURRENCY}))$", "0"),  # accountants' zero
        (f" *(?:{_SIGN}) *", ""),
        ("['\u2019]", " "),
        (r"^\( *(.*\d) *\)$|^(.*\d)-$", r"-\1\2"),
        (f"^{_DASH} *", "-"),
    ]:
        cells = replaced(cells, pattern, replacement)
    return cells


def _pattern(decimal: str) -> str:
    point, group = (r"\.", "[, ]") if decimal == "." else (",", "[. ]")
    whole = rf"\d+|[1-9]\d{{0,2}}(?:{group}\d{{3}})+|[1-9]\d?(?:,\d\d)+,\d{{3}}"  # or lakhs
    return rf"[+-]?(?:(?:{whole})(?:{point}\d*)?|{point}\d+)(?:e[+-]?\d+)?"


def _decimal_mark(bare: pd.Series, layout: Layout, usual: str | None) -> str:
    as_point, as_comma = (matches(bare, _pattern(mark)).sum() for mark in ".,")
    if as_point != as_comma:
        return "." if as_point > as_comma else ","
    doubtful = bare[matches(bare, _LIKE_THOUSANDS)]
    if layout.decimal or doubtful.empty:
        return layout.decimal or "."
    if usual:
        as_decimals = matches(doubtful, f".*[{usual}].*")
        # Beside 619, 1.376 is more likely in thousands, whatever the rest of the file suggests.
        wholes = floats(bare, matches(bare, r"[1-9]\d{0,2}"))
        if not as_decimals.any() or (as_decimals.all() and not (wholes >= 100).any()):
            return usual
    raise TableError(
        f"Row {doubtful.index[0]}: the mark in {quoted(doubtful.iloc[0])} in column "
        f"{quoted(bare.name)} could set off decimals or thousands. Name the decimal mark with "
        f"{layout.option('decimal', '.')} or {layout.option('decimal', ',')}"
    )


def _check_read(wrong: pd.Series, layout: Layout, like: str = "") -> None:
    if len(wrong):
        raise TableError(
            f"Row {wrong.index[0]}: {quoted(wrong.iloc[0])} in column {quoted(wrong.name)} is not "
            f"a finite number{like}. Correct it, or empty the cell and pass "
            f"{layout.option('fill')}."
        )


def _check_unit(cells: pd.Series, notes: list[str]) -> None:
    # With their digits made alike, few cells differ.
    cells = cells[~replaced(cells, r"\d+", "0").duplicated().to_numpy()]
    units = replaced(cells, rf"^(?:.*?({_SIGN}).*|.*\d\pZ?({_WORD})|.*)$", r"\1\2")
    first = ~units.duplicated().to_numpy()
    cells, units = cells[first], units[first]
    if matches(units, f"|{_CURRENCY}").all():  # a currency is often shown on some rows only
        cells, units = cells[units != ""], units[units != ""]
    if len(units) > 1:
        raise TableError(
            f"Row {cells.index[1]}: {quoted(cells.iloc[1])} in column {quoted(cells.name)} is not "
            f"in the unit of {quoted(cells.iloc[0])}. Convert the column to one unit."
        )
    if len(units) and units.iloc[0]:
        notes.append(f"Dropped the unit {quoted(units.iloc[0])}, with no rescaling.")
