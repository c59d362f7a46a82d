"""Turn a file of any supported kind into a grid of text cells, or Parquet into its columns."""

import gzip
import io
import re
import zipfile
from dataclasses import dataclass
from datetime import datetime, time, timedelta
from os import PathLike
from pathlib import Path
from typing import BinaryIO

import chardet
import clevercsv
import numpy as np
import pandas as pd
import pyarrow.parquet
from python_calamine import CalamineWorkbook, CellError, SheetVisibleEnum

from . import model
from .cells import PEEK_ROWS, STRING, cell_text, matches, replaced, strings
from .model import Layout, TableError, check_size, find_name, quoted
from .numbers import is_number

Source = str | PathLike[str] | BinaryIO
WORKBOOKS = {".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"}
# A table has too few letters to tell one 8-bit code page from another.
ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252"]
TABLE_ROWS = 10  # fewer rows of numbers may be a cover or a summary
_COUNTING_SHARE = 0.7  # below 1, since a list of codes starts again for each dimension
_PEEK_CHARACTERS = 1_000_000  # so that a large file is not split whole for its first lines
_LINE_START = 300  # characters, which are enough to find a line's delimiter
_LONGEST_CAUSE = 150  # characters of a parser's error, to keep the message short


@dataclass(frozen=True)
class Sheet:
    cells: pd.DataFrame  # indexed by the row numbers that the user's editor shows
    delimiter: str | None = None
    counts_from_1904: bool = False
    has_rival: bool = False  # another sheet of the workbook could be the table


def load(source: Source, layout: Layout, notes: list[str]) -> Sheet | pd.DataFrame:
    source = Path(source) if isinstance(source, str | PathLike) else source
    name = source.name if isinstance(source, Path) else "the input"
    suffix = Path(name.lower().removesuffix(".gz")).suffix
    if layout.sheet and suffix not in WORKBOOKS:
        raise TableError(f"Leave out {layout.option('sheet')}: {name} is not a workbook.")
    if suffix == ".tsf":
        raise TableError(
            f"{name} is an archive with one series in each row, not a table. Save it as CSV with "
            "a column each for the series, the date and the value."
        )
    try:
        data = _bytes(source)
        if suffix in WORKBOOKS:
            return _workbook(data, layout, notes)
        if suffix in {".parquet", ".pq"}:
            return _parquet(data)
        return _delimited(_text(data, layout, notes), layout.decimal)
    except TableError:
        raise
    except OSError as error:
        raise TableError(f"Cannot read {name}: {error.strerror or error}.") from error
    except Exception as error:  # each parser has its own exceptions for a damaged file
        cause = str(error).strip().removeprefix("Error tokenizing data. C error: ")[:_LONGEST_CAUSE]
        raise TableError(
            f"Cannot read {name}: {cause}. Correct it, or save it again as CSV."
        ) from error


def _bytes(source: Path | BinaryIO) -> bytes:
    if isinstance(source, Path):
        check_size(size=source.stat().st_size)
        with gzip.open(source) if source.suffix.lower() == ".gz" else source.open("rb") as file:
            data = file.read(model.MAX_BYTES + 1)
    else:
        data = source.read(model.MAX_BYTES + 1)
    check_size(size=len(data))
    return data


def _text(data: bytes, layout: Layout, notes: list[str]) -> str:
    encoding = layout.encoding
    if not encoding:
        found = chardet.detect(data, max_bytes=len(data) + 1, include_encodings=ENCODINGS)
        encoding = found["encoding"] or "utf-8"
    way_out = (
        f"name its encoding, as in {layout.option('encoding', 'cp1250')} (Central European), "
        "cp850 (DOS) or mac-roman"
    )
    try:
        text = data.decode(encoding)
    except LookupError as error:
        raise TableError(f"There is no text encoding {quoted(encoding)}: {way_out}.") from error
    except UnicodeError:
        text = None
    if text is None or "\0" in text:
        raise TableError(
            f"The file is not text in {encoding}. Save it as CSV in UTF-8, or {way_out}."
        )
    if "1252" in encoding and not layout.encoding and not text.isascii():
        notes.append(f"The file was read as Windows-1252. If letters look wrong, {way_out}.")
    return text.removeprefix("\ufeff")


def _delimited(text: str, decimal: str | None) -> Sheet:
    text = text.replace("\r\n", "\n").replace("\r", "\n").rstrip()
    if not text:
        raise TableError("The file is empty. Export it again.")
    lines = text[:_PEEK_CHARACTERS].split("\n")[:PEEK_ROWS]
    delimiter = _delimiter(lines, decimal)
    last_lines = text[-_PEEK_CHARACTERS:].split("\n")[-PEEK_ROWS:]  # a second table may be wider
    width = max(line.count(delimiter) for line in lines + last_lines) + 1
    line_count = text.count("\n") + 1
    check_size(rows=line_count, columns=width)
    cells = pd.read_csv(
        io.BytesIO(text.encode()),
        sep=delimiter,
        names=range(width),
        dtype=STRING,
        na_filter=False,
        skip_blank_lines=False,
        skipinitialspace=True,
    )
    heights = np.ones(len(cells), dtype=int)
    if len(cells) < line_count:
        heights += sum(cells[column].str.count("\n").to_numpy(int) for column in cells)
    cells.index = pd.Index(heights.cumsum() - heights + 1)
    return Sheet(cells, delimiter)


def _delimiter(lines: list[str], decimal: str | None) -> str:
    starts = [_shortened(line) for line in lines if line.strip()]
    starts = [line for line in starts if not line.startswith("# ")] or starts
    # A cell often holds commas, but hardly ever a tab. Beside another delimiter, a tab is padding.
    unquoted = replaced(strings(starts), '"[^"]*"', "text")
    if matches(unquoted, r".*[^,;|\s] *\t\s*[^,;|\s].*").mean() > 0.5:
        return "\t"
    if matches(unquoted, ".*;.*").all():  # cells may hold semicolons, but not the header too
        return ";"
    sample = "\n".join(starts)
    dialect = clevercsv.Detector().detect(sample, delimiters=list(",;\t|"))
    delimiter = (dialect and dialect.delimiter) or ","
    if delimiter == decimal and "," not in lines[0] and '"' not in sample:
        return ";"  # one column, whose commas are decimal marks
    return delimiter


def _shortened(line: str) -> str:
    """The start of a line, with no quote left open."""
    start = line[:_LINE_START]
    cut_in_quotes = len(line) > _LINE_START and start.count('"') % 2 == 1
    return start + '"' if cut_in_quotes else start


def _workbook(data: bytes, layout: Layout, notes: list[str]) -> Sheet:
    settings = b""
    if zipfile.is_zipfile(io.BytesIO(data)):
        archive = zipfile.ZipFile(io.BytesIO(data))
        check_size(size=sum(part.file_size for part in archive.filelist))
        if "xl/workbook.xml" in archive.namelist():
            settings = archive.read("xl/workbook.xml")
    book = CalamineWorkbook.from_filelike(io.BytesIO(data))
    names = [s.name for s in book.sheets_metadata if s.visible == SheetVisibleEnum.Visible]
    if layout.sheet:
        names = [find_name(layout.sheet, book.sheet_names, layout.option("sheet"))]
    sizes, totals = {}, {}
    for name in names:
        top = _sheet_cells(book, name, PEEK_ROWS).to_numpy(object)
        numeric = is_number(strings(top.ravel())).reshape(top.shape)
        lines = zip([*top, *top.T], [*numeric, *numeric.T], strict=True)
        sizes[name] = max((_count_values(line[mask]) for line, mask in lines), default=0)
        totals[name] = numeric.sum()
    # Of the sheets that are large enough, the first wins.
    name = max(names, key=lambda name: min(sizes[name], TABLE_ROWS))
    if len(names) > 1:
        notes.append(f"Sheet: {quoted(name)}, of {quoted(*names)} ({layout.option('sheet')}).")
    return Sheet(
        _sheet_cells(book, name),
        # Calamine applies the date system to cells formatted as dates, but does not report it.
        counts_from_1904=bool(re.search(rb"date1904=.(1|true)", settings)),
        has_rival=any(totals[other] >= TABLE_ROWS for other in names if other != name),
    )


def _count_values(numbers: np.ndarray) -> int:
    """How many numbers a row or column holds, or 0 if they count up as years and codes do."""
    steps = np.diff(pd.to_numeric(numbers, errors="coerce"))
    is_counting = (steps == 1).sum() > _COUNTING_SHARE * len(steps)
    return 0 if is_counting else len(numbers)


def _sheet_cells(book: CalamineWorkbook, name: str, most_rows: int | None = None) -> pd.DataFrame:
    sheet = book.get_sheet_by_name(name, load_merged_cells=False)
    check_size(rows=most_rows or sheet.total_height, columns=sheet.total_width)
    rows = sheet.to_python(skip_empty_area=False, nrows=most_rows, preserve_errors=True)
    texts = [[_sheet_text(cell) for cell in row] for row in rows]
    return pd.DataFrame(texts, index=range(1, len(rows) + 1), dtype=STRING)


def _sheet_text(value: object) -> str:
    """A cell as a CSV would hold it, so that both are read by the same rules."""
    if isinstance(value, CellError):
        return value.value
    if isinstance(value, float) and abs(value) >= 10**model.WORKBOOK_DIGITS:
        return np.format_float_scientific(value)  # So that it cannot pass for an exact id.
    # A sheet holds times as fractions of a day, so a filled-down column drifts by milliseconds.
    if isinstance(value, time):
        value = pd.Timedelta(value.isoformat())
    if isinstance(value, timedelta):
        minutes, seconds = divmod(round(value.total_seconds()), 60)
        return f"{minutes // 60:02}:{minutes % 60:02}:{seconds:02}"
    return cell_text(pd.Timestamp(value).round("s") if isinstance(value, datetime) else value)


def _parquet(data: bytes) -> pd.DataFrame:
    file = pyarrow.parquet.ParquetFile(io.BytesIO(data))
    size = sum(file.metadata.row_group(i).total_byte_size for i in range(file.num_row_groups))
    check_size(size=size, rows=file.metadata.num_rows, columns=file.metadata.num_columns)
    flat = [field.name for field in file.schema_arrow if not pyarrow.types.is_nested(field.type)]
    return pd.read_parquet(io.BytesIO(data), columns=flat)
