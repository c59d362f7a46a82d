"""The first stage: from a file to a typed DataFrame."""

from contextlib import suppress
from dataclasses import replace

import pandas as pd

from .body import find_body
from .cells import PEEK_ROWS, floats, is_empty, matches
from .dates import SERIAL_DAY, is_packed_date
from .files import Sheet, Source, load
from .kinds import is_time_name
from .model import NO_OPTIONS, Layout, Table, TableError, folded
from .numbers import has_decimal_commas, read_numbers
from .series import to_table

_DAYS_1900_TO_1904 = 1462  # between the two days that workbooks count from
_MARKED = r"[^:/]*\d[.,]\d[^:/]*"
_WHOLE = r"|0|-?[1-9]\d{0,14}"  # these lose nothing as numbers, even if they are ids


def read_table(source: Source, layout: Layout = NO_OPTIONS, earlier: Table | None = None) -> Table:
    """Read the series in a file: what `read_frame` does, and then `to_table`."""
    file_notes: list[str] = []
    notes: list[str] = []
    sheet = load(source, layout, file_notes)
    try:
        table = to_table(_frame_of(sheet, layout, notes), layout, earlier)
        may_be_codes = not table.layout.time and not layout.targets
        if may_be_codes and isinstance(sheet, Sheet) and sheet.has_rival:
            raise TableError(
                "The sheet has no dates, so it may be a list of codes. "
                f"Name the sheet that holds the table with {layout.option('sheet')}."
            )
    except TableError as error:
        # The real cause may be the sheet or the encoding that was assumed.
        error.args = ("\n".join([str(error), *file_notes]),)
        raise
    return replace(table, notes=list(dict.fromkeys(file_notes + notes + table.notes)))


def read_frame(source: Source, layout: Layout = NO_OPTIONS) -> tuple[pd.DataFrame, list[str]]:
    """Read a CSV, Excel or Parquet file, or a stream of CSV. Return it, and notes for the user.

    Parquet keeps its types. Other files are indexed by row number, and a column stays text where
    its meaning depends on its role: dates, codes such as ``007``, and numbers with a fault.

    Raises
    ------
    TableError
        If the file is unreadable, or holds no table.
    """
    notes: list[str] = []
    return _frame_of(load(source, layout, notes), layout, notes), notes


def _frame_of(sheet: Sheet | pd.DataFrame, layout: Layout, notes: list[str]) -> pd.DataFrame:
    if not isinstance(sheet, Sheet):
        return sheet
    body = find_body(sheet, layout, notes)
    heads = {name: cells.iloc[:PEEK_ROWS] for name, cells in body.items()}
    usual_mark = "." if sheet.delimiter == "," else None
    if any(has_decimal_commas(head) for head in heads.values() if matches(head, ".*,.*").any()):
        usual_mark = ","
    columns = {}
    for name, cells in body.items():
        [key] = folded([str(name)])
        is_time = key in folded([layout.time]) if layout.time else is_time_name(name)
        is_time &= key not in folded(layout.targets + layout.covariates)
        if is_time and sheet.counts_from_1904 and (days := matches(cells, SERIAL_DAY)).all():
            cells = pd.Series(floats(cells, days) + _DAYS_1900_TO_1904, cells.index)
        elif not is_time and key not in folded(layout.ids + layout.ignored):
            cells = _typed(cells, layout, usual_mark, notes)
        columns[name] = cells
    return pd.DataFrame(columns)


def _typed(cells: pd.Series, layout: Layout, usual_mark: str | None, notes: list[str]) -> pd.Series:
    if not matches(cells.iloc[:PEEK_ROWS], _MARKED).any():
        if matches(cells, _WHOLE).all():
            return pd.Series(floats(cells, ~is_empty(cells)), cells.index)
        if not matches(cells, _MARKED).any():
            return cells
    if not is_packed_date(cells):
        with suppress(TableError):  # raised again, if the column turns out to be needed
            return pd.Series(read_numbers(cells, layout, notes, usual_mark), cells.index)
    return cells
