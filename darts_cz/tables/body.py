"""Find the header and the data among titles, units, empty rows and footers."""

import numpy as np
import pandas as pd

from .dates import is_date
from .files import Source
from .model import Layout, TableError, counted, folded, quoted
from .numbers import is_blank, is_number

BLANK, NUMBER, DATE, TEXT = "blank", "number", "date", "text"
UNNAMED = "column "
DATE_NAMES = {
    *("date", "time", "datetime", "timestamp", "ds", "period"),
    *("year", "quarter", "month", "week", "day", "hour"),
    *("datum", "zeit", "jahr", "monat", "fecha", "año", "mes", "année", "mois", "anno"),
}
_TOTAL = r"(?:grand |sub)?(?:total[es]?|sum(?:me)?|gesamt|average|mean)\b"
_EDGE = 100  # rows at each end in which titles and footers are looked for


def find_body(source: Source, layout: Layout, notes: list[str]) -> pd.DataFrame:
    """Return the data rows under their column names, still as text."""
    cells = pd.DataFrame({key: _tidy(column) for key, column in source.cells.items()})
    filled = cells != ""
    if not filled.to_numpy().any():
        raise TableError("The table has no rows of data. Export it again.")
    if source.names is not None:
        return cells.set_axis(_unique(source.names), axis=1)
    cells = cells.loc[filled.any(axis=1), filled.any()]
    kinds = cell_kinds(pd.concat([cells[:_EDGE], cells[_EDGE:][-_EDGE:]]), layout.date_format)
    share = (kinds != BLANK).sum() / 3  # under half, since titles can outnumber a few rows
    dated, numeric = (kinds == DATE).sum() > share, (kinds == NUMBER).sum() > share
    has_date = (kinds.loc[:, dated] == DATE).any(axis=1)
    has_value = kinds.isin([NUMBER, DATE]).any(axis=1)
    if dated.any():
        is_data = has_date & ((kinds != BLANK).sum(axis=1) >= min(2, dated.sum() + numeric.sum()))
    else:
        numbers, words = ((kinds.loc[:, numeric] == kind).sum(axis=1) for kind in (NUMBER, TEXT))
        is_data = numbers > words
        # pandas names columns 0, 1, 2 when it is given no names.
        names = [cell for cell in cells.iloc[0] if cell]
        is_data.iloc[0] &= len(names) < 2 or names != [str(i) for i in range(len(names))]
    if not is_data.any():
        is_data = has_value
    if not is_data.any():
        raise TableError(
            f"No rows of dates or numbers follow row {cells.index[0]}, "
            f"{quoted(*cells.iloc[0])}. Export the table again with its data."
        )
    if ((kinds == DATE).sum(axis=1) >= 3).any() and not dated.any():
        raise TableError("The dates run across a row. Transpose the table, so they run down.")

    first = kinds.index[is_data][0]
    above = cells[cells.index < first]
    # A row with a mistyped date is data, to be refused, and not a header.
    mistyped = above.loc[:, dated].apply(lambda column: column.str.match(r"\d")).any(axis=1)
    header = _header_row(above[~mistyped.astype(bool)], kinds, layout)
    if header is not None:
        first = kinds.index[(has_value | is_data) & (kinds.index > header)][0]

    # A footer is a total or a remark that has no date.
    last_rows = cells.loc[kinds.index]
    total = last_rows.apply(lambda column: column.str.lower().str.match(_TOTAL)).any(axis=1)
    label = last_rows.loc[:, dated].apply(lambda column: column.str.fullmatch(r"\D+")).any(axis=1)
    remark = ~has_value & (kinds == TEXT).any(axis=1) & (cells.shape[1] > 1)
    remark &= ~last_rows.iloc[:, 0].str.match(r"\d")
    is_footer = ~has_date & (total | remark | label.astype(bool)) & (kinds.index > first)
    if not dated.any() and (total & is_data).sum() > 1:
        is_footer &= ~is_data  # 'Total' is then the name of a series
    last = kinds.index[~is_footer][-1]

    skipped = cells[((cells.index < first) | (cells.index > last)) & (cells.index != header)]
    if len(skipped):
        texts = [" ".join(filter(None, row)) for row in skipped.to_numpy()]
        notes.append(f"Ignored {counted(len(texts), 'row')} around the data: {quoted(*texts)}.")
    body = cells.loc[first:last]
    if cells.shape[1] == 1:  # an empty line in a lone column is a missing value
        body = source.cells.loc[first:last, cells.columns].apply(_tidy)
    if header is None:
        if len(above) and source.delimiter == "," and not dated.any():
            raise TableError(
                f"Row {first} has more cells than row {above.index[-1]}. Name every column or, "
                "if the commas are decimal marks, pass --decimal ,"
            )
        notes.append("No header: the columns are called 'column 1', 'column 2' and so on.")
        return body.set_axis(_unique([""] * body.shape[1]), axis=1)
    names = list(cells.loc[header])
    if source.delimiter:
        _check_overflow(body, names)
    return body.set_axis(_unique(names), axis=1)


def cell_kinds(cells: pd.DataFrame, date_format: str | None) -> pd.DataFrame:
    flat = pd.Series(cells.to_numpy().ravel(), dtype=str)
    kinds = np.select([is_blank(flat), is_number(flat)], [BLANK, NUMBER], TEXT).astype(object)
    doubtful = np.flatnonzero((kinds == TEXT) & flat.str.contains("[0-9\uff10-\uff19]"))
    kinds[doubtful[is_date(flat.iloc[doubtful], date_format)]] = DATE
    return pd.DataFrame(kinds.reshape(cells.shape), index=cells.index, columns=cells.columns)


def _tidy(cells: pd.Series) -> pd.Series:
    # An accent can be stored in two ways that look the same.
    return (cells if cells.str.isascii().all() else cells.str.normalize("NFC")).str.strip()


def _header_row(above: pd.DataFrame, kinds: pd.DataFrame, layout: Layout) -> int | None:
    """Of the rows above the data, the one most like a header, and the lowest among equals."""
    wanted = set(folded(layout.columns))
    used = (kinds[~kinds.index.isin(above.index)] != BLANK).any()
    scores = []
    for row, names in zip(above.index, above.to_numpy(), strict=True):
        named = (names != "")[used]
        if named.mean() > 0.5 or named[1:].all():
            keys = set(folded(names))
            words = (kinds.loc[row] == TEXT).sum()
            scores.append((len(keys & wanted), bool(keys & DATE_NAMES), words, row))
    return max(scores)[-1] if scores else None


def _check_overflow(body: pd.DataFrame, names: list[str]) -> None:
    """An unquoted 1,200 spills into a column past the header, and would be read as 1."""
    named = max(position for position, name in enumerate(names) if name) + 1
    for _, column in body.iloc[:, named:].items():
        spilled = column[column.str.match(r"\d")]
        if len(spilled):
            raise TableError(
                f"Row {spilled.index[0]} has more cells than the header. Name every column, "
                "and put quotes around numbers that hold a comma."
            )


def _unique(names: list[str]) -> list[str]:
    unique: dict[str, None] = {}
    for position, name in enumerate(names, start=1):
        name = " ".join(name.split()) or f"{UNNAMED}{position}"
        while name in unique:
            name += f" ({position})"
        unique[name] = None
    return list(unique)
