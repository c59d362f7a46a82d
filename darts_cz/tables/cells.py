"""Operations on columns that behave alike under pandas 2 and 3."""

import re
from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

STRING = pd.StringDtype("pyarrow")  # an empty cell is "", never null
UNNAMED = "column "
SAMPLE_ROWS = 1000  # a column's role is judged on so many, to keep long tables quick
PEEK_ROWS = 200  # likewise, for a first guess at how cells are written
_THREE_DECIMALS = re.compile(r"-?\d{1,3}\.\d{3}")


def strings(values: Iterable[str]) -> pd.Series:
    return pd.Series(list(values), dtype=STRING)


def matches(cells: pd.Series, pattern: str) -> np.ndarray:
    """Which cells match the whole of an RE2 pattern, in any case."""
    return np.array(pc.match_substring_regex(pa.array(cells), f"(?is)^(?:{pattern})$"), dtype=bool)


def replaced(cells: pd.Series, pattern: str, replacement: str) -> pd.Series:
    return _like(cells, pc.replace_substring_regex(pa.array(cells), pattern, replacement))


def split(cells: pd.Series, pattern: str) -> list[pd.Series]:
    """The named groups of a pattern that matches every cell."""
    return [_like(cells, group) for group in pc.extract_regex(pa.array(cells), pattern).flatten()]


def floats(cells: pd.Series, valid: np.ndarray) -> np.ndarray:
    """Plainly written numbers, with NaN where not ``valid``."""
    numbers = pc.if_else(valid, pa.array(cells), None).cast(pa.float64())
    return np.asarray(numbers).copy()  # Arrow may lend its own, read-only memory


def tidy(cells: pd.Series) -> pd.Series:
    # An accent can be stored in two ways that look the same.
    if not pc.all(pc.string_is_ascii(pa.array(cells))).as_py():
        codes, values = distinct(cells)
        cells = values.str.normalize("NFC").take(codes).set_axis(cells.index)
    return cells.str.strip()


def distinct(column: pd.Series) -> tuple[np.ndarray, pd.Series]:
    """Each row's code, and the first row that has each code."""
    codes = pd.factorize(column, use_na_sentinel=False)[0]
    return codes, column[np.diff(np.maximum.accumulate(codes), prepend=-1) > 0]


def is_text(column: pd.Series) -> bool:
    return column.dtype == STRING


def is_empty(column: pd.Series) -> np.ndarray:
    return (column == "" if is_text(column) else column.isna()).to_numpy(bool)


def is_whole(column: pd.Series) -> bool:
    """Whether every cell that is filled holds a whole number."""
    if is_text(column):
        return bool(matches(column, r"-?\d{0,18}").all())
    if column.dtype.kind != "f":
        return column.dtype.kind in "iu"
    numbers = column.to_numpy(float, na_value=np.nan)
    return not (np.floor(numbers) < numbers).any()


def as_text(column: pd.Series) -> pd.Series:
    """A column that serves as labels, such as ids or years."""
    if is_text(column):
        return column
    if column.dtype.kind in "iu":
        return _like(column, pa.array(column).cast(pa.large_string()).fill_null(""))
    codes, values = pd.factorize(column)
    texts = strings([*map(cell_text, values), ""])  # a null's code is -1
    return pd.Series(texts.array.take(codes), column.index, name=column.name)


def cell_text(value: object) -> str:
    if isinstance(value, str):
        return value
    text = str(value).removesuffix(".0").removesuffix(" 00:00:00")
    # A stored 1.234 must not look like a typed one, which could mean 1234.
    return text + "0" if _THREE_DECIMALS.fullmatch(text) else text


def filled_down(column: pd.Series) -> pd.Series:
    """Merged cells and pivot tables give a label only in the first of its rows."""
    empty = is_empty(column)
    if empty[0] or empty.mean() < 0.5:
        return column
    return column.take(np.flatnonzero(~empty)[np.cumsum(~empty) - 1]).set_axis(column.index)


def unique_names(names: Iterable[str]) -> list[str]:
    unique: dict[str, None] = {}
    for position, name in enumerate(names, start=1):
        name = " ".join(name.split()) or f"{UNNAMED}{position}"
        while name in unique:
            name += f" ({position})"
        unique[name] = None
    return list(unique)


def _like(column: pd.Series, texts: Any) -> pd.Series:
    return pd.Series(pd.arrays.ArrowStringArray(texts), index=column.index, name=column.name)
