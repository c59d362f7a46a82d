"""Tell what a cell, a column or a column's name stands for."""

import re

import numpy as np
import pandas as pd

from .cells import distinct, is_empty, is_text, matches, strings
from .dates import YEAR, is_date
from .numbers import AMOUNT_CELL, BLANK_CELL, SWITCH, is_number, without_footnotes

BLANK, NUMBER, AMOUNT, DATE, YES_NO, TEXT = "blank", "number", "amount", "date", "yes/no", "text"
TOTAL = r"(?:grand |sub)?(?:total[es]?|sum(?:me)?|(?:ins)?gesamt|average|mean|annual)\b.*"
# Names only settle what the values leave open.
NAMES = {
    "date": "date|time|date ?time|time ?stamp|ds|periode?|datum|zeit|fecha",
    "step": "step|t|time ?step|time idx",
    "year": "year|yr|fy|jahr|año|ano|année|anno|jaar",
    "quarter": "quarter|qtr|quartal|trimestre",
    "month": "month|monat|mes|mois|mese|maand",
    "week": "week|wk|woche|kw|semana|semaine",
    "day": "day|tag|día|jour",
    "hour": "hour|hr|stunde|hora|heure",
    "minute": "minute",
}
_QUALIFIERS = "^(fiscal|calendar|iso|nth) | (name|no|nr|num|number|index|of year)$"
# A column's kind is judged on an even spread of its rows, to keep long tables quick.
_SPREAD_ROWS, _SPREAD_DISTINCT_CELLS = 5000, 100


def is_time_name(name: object) -> bool:
    return any(is_named(name, unit) for unit in NAMES) or "date" in words(name)


def is_named(name: object, unit: str) -> bool:
    """Whether a column is called by a unit of time, as 'Fiscal Year' and 'week_no' are."""
    core = re.sub(_QUALIFIERS, "", " ".join(words(name)))
    return bool(re.fullmatch(NAMES[unit], core))


def words(name: object) -> list[str]:
    return re.findall(r"[^\W_]+", re.sub("(?<=[a-z])(?=[A-Z])", " ", str(name)).lower())


def cell_kinds(texts: np.ndarray, date_format: str | None) -> np.ndarray:
    """The kind of each text. An amount is nearly a number, such as '12 kg' or a dash."""
    codes, cells = distinct(strings(texts.ravel()))
    kinds = np.select(
        [matches(cells, BLANK_CELL), is_number(cells), matches(cells, AMOUNT_CELL)],
        [BLANK, NUMBER, AMOUNT],
        TEXT,
    )
    doubtful = np.flatnonzero(np.isin(kinds, [TEXT, AMOUNT]) & matches(cells, r".*\p{Nd}.*"))
    if len(doubtful):
        kinds[doubtful[is_date(cells.iloc[doubtful], date_format)]] = DATE
    amounts = np.flatnonzero(kinds == AMOUNT)
    kinds[amounts[is_number(without_footnotes(cells.iloc[amounts]))]] = NUMBER
    return kinds[codes].reshape(texts.shape)


def column_kind(column: pd.Series, date_format: str | None) -> str:
    filled = column[~is_empty(column)]
    if filled.empty:
        return BLANK
    if not is_text(column):
        return {"M": DATE, "b": YES_NO, "m": TEXT}.get(column.dtype.kind, NUMBER)
    # Distinct cells are counted, so that a frequent 'n.a.' cannot outvote the numbers.
    cells = filled.iloc[:: len(filled) // _SPREAD_ROWS + 1].drop_duplicates()
    cells = cells.iloc[:: len(cells) // _SPREAD_DISTINCT_CELLS + 1]
    if matches(cells, f"{SWITCH}|{BLANK_CELL}").all():
        return YES_NO
    kinds = cell_kinds(cells.to_numpy(object), date_format)
    if (kinds == DATE).sum() > 2:
        kinds[matches(cells, YEAR)] = DATE
    shares = {DATE: kinds == DATE, NUMBER: np.isin(kinds, [NUMBER, AMOUNT]), TEXT: kinds == TEXT}
    return max(shares, key=lambda kind: shares[kind].sum())
