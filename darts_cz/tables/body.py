"""Find the header and the data among titles, units, empty rows and footers."""

from collections import Counter
from contextlib import suppress
from itertools import pairwise

import numpy as np
import pandas as pd

from .cells import PEEK_ROWS, matches, strings, tidy, unique_names
from .dates import FEWEST_HEADER_DATES, YEAR, is_packed_date
from .files import TABLE_ROWS, Sheet
from .kinds import AMOUNT, BLANK, DATE, NUMBER, TEXT, TOTAL, cell_kinds, is_time_name
from .model import Layout, TableError, counted, folded, quoted
from .numbers import read_numbers, without_footnotes

_EDGE = 100  # rows at each end in which titles and footers are looked for
_WIDEST_YEAR_GAP = 10  # a header may give one year of each decade
_COMMENT = r"#(?:[ #-].*)?"
_MOST_TABLES = 20  # more rows that look like headers are labels within one table
_ROUNDING = 0.001  # the share by which a total may differ from the sum of its rounded parts
_TOTAL_OVER_LARGEST = 3  # a total of visitors counts each once, and so is less than the sum


class Edges:
    """The first and last rows that are not empty, with the kind of each cell."""

    def __init__(self, cells: pd.DataFrame, date_format: str | None) -> None:
        edges = pd.concat([cells.iloc[:_EDGE], cells.iloc[_EDGE:].iloc[-_EDGE:]])
        self.rows, self.texts = edges.index, edges.to_numpy(object)
        kinds = cell_kinds(self.texts, date_format)
        share = (kinds != BLANK).sum(axis=0) / 3  # under half, since titles can outnumber few rows
        amounts = kinds == AMOUNT
        kinds[amounts] = TEXT
        kinds[amounts & (amounts.sum(axis=0) > np.maximum(share, 1))] = NUMBER
        self.dated = (kinds == DATE).sum(axis=0) > share
        self.numeric = (kinds == NUMBER).sum(axis=0) > share
        # Years may stand above quarters or months.
        kinds[self.where(YEAR) & self.dated & ((kinds == DATE).sum(axis=0) > 2)] = DATE
        self.kinds = kinds

    def where(self, pattern: str) -> np.ndarray:
        return matches(strings(self.texts.ravel()), pattern).reshape(self.texts.shape)

    def count(self, kind: str, columns: np.ndarray | bool = True) -> np.ndarray:
        return ((self.kinds == kind) & columns).sum(axis=1)


def find_body(sheet: Sheet, layout: Layout, notes: list[str]) -> pd.DataFrame:
    """Return the data rows under their column names, still as text."""
    whole = pd.DataFrame({key: tidy(column) for key, column in sheet.cells.items()})
    filled = (whole != "").astype(bool)
    if not filled.any(axis=None):
        raise TableError("The table has no rows of data. Export it again.")
    in_table = filled.loc[_main_table(whole, layout.date_format)]
    cells = whole.loc[in_table.index[in_table.any(axis=1)], in_table.any(axis=0)]
    edges = Edges(cells, layout.date_format)
    header = _row_of_times(edges)
    if header is None:
        header, first = _header_and_start(edges, layout)
    else:
        edges.dated[:] = False
        first = header + 1 + int(np.argmax(edges.count(NUMBER)[header + 1 :] > 0))
    names, used = _names(edges, header, first)
    last = _last_row(edges, first)
    start, end = edges.rows[first], edges.rows[last]
    if _lacks_label(edges, first, last) and _ends_in_total(cells.loc[start:end], sheet, layout):
        notes.append(f"Left out row {end}, which has no label, as a total.")
        end = edges.rows[last - 1]

    is_around = (whole.index < start) | (whole.index > edges.rows[last])
    skipped = whole[is_around & filled.any(axis=1)].drop(edges.rows[used])
    if len(skipped):
        texts = [" ".join(filter(None, row)) for row in skipped.to_numpy()]
        notes.append(f"Ignored {counted(len(texts), 'row')} around the data: {quoted(*texts)}.")
    # An empty line in a lone column is a missing value.
    body = whole.loc[start:end, cells.columns] if len(names) == 1 else cells.loc[start:end]
    if header is None:
        if first and sheet.delimiter == "," and len(names) == 2 and not edges.dated.any():
            wider = (body.iloc[:, 1] != "").idxmax()
            raise TableError(
                f"Row {wider} has more cells than row {edges.rows[first - 1]}. Name every column "
                f"or, if the commas are decimal marks, pass {layout.option('decimal', ',')}"
            )
        notes.append("No header: the columns are called 'column 1', 'column 2' and so on.")
    elif sheet.delimiter:
        _check_overflow(body, names)
    return body.set_axis(unique_names(names), axis=1)


def _main_table(cells: pd.DataFrame, date_format: str | None) -> pd.Index:
    """Of tables that stand below each other, the rows of the first that runs over time."""
    widths = (cells != "").astype(bool).sum(axis=1)
    is_gap = matches(cells.iloc[:, 0], _COMMENT) | (widths == 0)
    blocks = (is_gap & ~is_gap.shift(fill_value=False)).cumsum()
    # A header is the first row of several cells after a gap. One that recurs starts no new table.
    headers = cells.loc[blocks[~is_gap & (widths > 1)].drop_duplicates().index]
    for column in cells:
        headers = headers[~matches(headers[column], r"[^\pL]*\d.*")]
    headers = headers.drop_duplicates()
    if len(headers) > _MOST_TABLES or not is_gap.any():
        return cells.index

    starts = []
    for row, end in pairwise([*headers.index, cells.index[-1]]):
        # Where the dates just go on beneath it, the row is a remark within one table.
        names_time = any(map(is_time_name, cells.loc[row]))
        if names_time or not _count_times(cells.loc[row:end], date_format):
            starts.append(blocks[row])
    for _, table in cells.groupby(np.searchsorted(starts, blocks, side="right")):
        if _count_times(table, date_format) >= TABLE_ROWS:
            return table.index
    return cells.index


def _count_times(rows: pd.DataFrame, date_format: str | None) -> int:
    """How many rows hold a date, or start with a year or with a number such as 'Nth day'."""
    rows = rows.iloc[:PEEK_ROWS]
    first = rows.iloc[:, 0]
    numbered = r"\d+" if any(map(is_time_name, first)) else YEAR
    has_date = (cell_kinds(rows.to_numpy(object), date_format) == DATE).any(axis=1)
    return int((has_date | matches(first, numbered)).sum())


def _row_of_times(edges: Edges) -> int | None:
    """A header of dates, years or step numbers, which would otherwise pass for data."""
    values = edges.count(NUMBER) + edges.count(DATE)
    for row in map(int, np.flatnonzero(values[:-1] >= 2)):
        dates, numbers = (edges.kinds[row] == kind for kind in (DATE, NUMBER))
        if dates.sum() >= FEWEST_HEADER_DATES:
            return None if DATE in edges.kinds[row + 1, dates] else row
        is_full = (edges.kinds[row] != BLANK).mean() >= 0.5
        if values[row + 1] and not is_full:
            continue  # a title, since sparse years would stand above the names of months
        above = edges.texts[row - 1, numbers & (edges.kinds[row - 1] == TEXT)]
        has_names = row > 0 and len(set(above)) >= 2
        if (
            not dates.any()
            and not has_names
            and _are_times(edges.texts[row, numbers], not numbers[0])
        ):
            return row
        if is_full:
            break
    return None


def _are_times(numbers: np.ndarray, after_label: bool) -> bool:
    cells = without_footnotes(strings(numbers))
    if matches(cells, YEAR).all():
        steps = np.diff([int(text[-4:]) for text in cells])
        steps = steps[steps != 0] * np.sign(steps.sum())
        if len(steps) < 2:
            return after_label and list(steps) == [1]
        return bool(0 < steps.min() <= steps.max() <= _WIDEST_YEAR_GAP)
    # pandas names columns 0, 1, 2 when it is given no names.
    start = 1 if numbers[0] != "0" and after_label and len(numbers) > 2 else 0
    counting = [str(number) for number in range(start, start + len(numbers))]
    is_counting = [text.lstrip("0") or "0" for text in numbers] == counting
    return is_counting or (len(numbers) > 3 and is_packed_date(cells))


def _header_and_start(edges: Edges, layout: Layout) -> tuple[int | None, int]:
    filled, numbers = (edges.kinds != BLANK).sum(axis=1), edges.count(NUMBER, edges.numeric)
    if edges.dated.any():
        is_data = edges.count(DATE, edges.dated) > 0
        is_data &= filled >= min(2, (edges.dated | edges.numeric).sum())
    else:
        is_data = (numbers > edges.count(TEXT, edges.numeric)) & (filled > np.median(filled) / 2)
    if not is_data.any():
        is_data = edges.count(NUMBER) + edges.count(DATE) > 0
    if not is_data.any():
        raise TableError(
            f"No rows of dates or numbers follow row {edges.rows[0]}, "
            f"{quoted(*edges.texts[0])}. Export the table again with its data."
        )
    first = int(is_data.argmax())
    # A row with a mistyped date is data, to be refused, and not a header.
    mistyped = (edges.where(r"\d.*") & edges.dated).any(axis=1)
    header = _header_row(edges, np.flatnonzero(~mistyped[:first]), first, layout)
    if header is None:
        return None, first
    is_value = ((numbers > 0) | mistyped) & ~edges.where(TOTAL).any(axis=1)
    while first - 1 > header and is_value[first - 1]:
        first -= 1
    return header, first


def _header_row(edges: Edges, rows: np.ndarray, first: int, layout: Layout) -> int | None:
    """Of ``rows`` above the data, the one most like a header."""
    used = (edges.kinds[first:] != BLANK).any(axis=0)
    # Titles stand above a header. Lines of metadata stand below one, and may end in a bare label.
    direction = -1 if first > 2 and not any(edges.texts[first - 1, 1:]) else 1
    scores = {}
    for row in map(int, rows):
        names = edges.texts[row]
        if (names != "")[used].mean() > 0.5 or (names != "")[used][1:].all():
            wanted = len(set(folded(names)) & set(folded(layout.columns)))
            timed = any(map(is_time_name, names)) and DATE not in edges.kinds[row]
            scores[row] = wanted, timed, edges.count(TEXT)[row], row * direction
    return max(scores, key=scores.__getitem__, default=None)


def _names(edges: Edges, header: int | None, first: int) -> tuple[list[str], list[int]]:
    """The column names, and the rows that they come from."""
    if header is None:
        return [""] * edges.texts.shape[1], []
    names, used = list(edges.texts[header]), [header]
    # A header of two rows repeats its names, or gives each once above a group of columns.
    upper = header if header + 1 < first else header - 1
    if upper >= 0 and len(set(names)) < len(names) and (edges.texts[upper] != "").sum() > 1:
        groups = strings(edges.texts[upper]).replace("", None).ffill().fillna("")
        lower, sizes = edges.texts[upper + 1], Counter(groups)
        joined = [
            f"{group} {name}" if sizes[group] > 1 else name or group
            for group, name in zip(groups, lower, strict=True)
        ]
        if len(set(joined)) == len(joined):
            names, used = [name.strip() for name in joined], [upper, upper + 1]
    # pandas writes the name of the index on a row of its own.
    last = edges.texts[first - 1]
    if first - 1 > header and is_time_name(last[0]) and not any(last[1:]):
        names[0], used = last[0], [*used, first - 1]
    return names, used


def _last_row(edges: Edges, first: int) -> int:
    """A footer is a total or a remark that has no date."""
    totals = edges.where(TOTAL)
    total, labels = totals.sum(axis=1) > 0, Counter(edges.texts[first:][totals[first:]])
    if not edges.dated.any() and max(labels.values(), default=0) > 1:
        total[:] = False  # 'Total' is then the name of a series
    label = (edges.where(r"\D+") & edges.dated).any(axis=1)
    remark = (edges.count(NUMBER) + edges.count(DATE) == 0) & (edges.count(TEXT) > 0)
    remark &= ~edges.where(r"\d.*")[:, 0] & (edges.texts.shape[1] > 1)
    is_footer = (total | remark | label) & (edges.count(DATE, edges.dated) == 0)
    is_footer[first] = False
    return int(np.flatnonzero(~is_footer)[-1])


def _lacks_label(edges: Edges, first: int, last: int) -> bool:
    """Whether the last row has no date or name, though the row above it has one."""
    if not edges.dated.any() and TEXT in edges.kinds[last]:
        return False
    labels = edges.kinds[:, edges.dated.argmax()]  # the first column, if none holds dates
    return last - first > 1 and labels[last] == BLANK and labels[last - 1] != BLANK


def _ends_in_total(body: pd.DataFrame, sheet: Sheet, layout: Layout) -> bool:
    """Tell a total from a last row whose date is missing, which is refused."""
    if matches(sheet.cells.iloc[:1, 0], _COMMENT).all():
        return True  # analytics tools always add one, and for a rate it is an average
    decimal = layout.decimal or ("," if sheet.delimiter == ";" else ".")
    for _, column in body.items():
        with suppress(TableError):  # a column of dates or names
            values = read_numbers(column, Layout(decimal=decimal, fill="zero"), [])
            parts, total = np.nan_to_num(values[:-1]), values[-1]
            is_sum = total != 0 and np.isclose(total, parts.sum(), rtol=_ROUNDING)
            if is_sum or 0 < _TOTAL_OVER_LARGEST * parts.max() < total:
                return True
    return False


def _check_overflow(body: pd.DataFrame, names: list[str]) -> None:
    """An unquoted 1,200 spills into a column past the header, and would be read as 1."""
    named = max(position for position, name in enumerate(names) if name) + 1
    for _, column in body.iloc[:, named:].items():
        if len(spilled := column[matches(column, r"\d.*")]):
            raise TableError(
                f"Row {spilled.index[0]} has more cells than the header. Name every column, "
                "and put quotes around numbers that hold a comma."
            )
