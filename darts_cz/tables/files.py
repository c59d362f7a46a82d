"""Turn a file of any supported kind into a grid of text cells, or Parquet into its columns."""

import gzip
import io
import re
import zipfile
from dataclasses import dataclass
from datetime import datetime, time, timedelta
from pathlib import Path
from typing import BinaryIO

import chardet
import clevercsv
import numpy as np
import pandas as pd
import pyarrow.parquet
from python_calamine import CalamineSheet, CalamineWorkbook, CellError, SheetVisibleEnum

from . import model
from .cells import PEEK_ROWS, STRING, cell_text, strings
from .model import Layout, TableError, check_size, find_name, quoted
from .numbers import is_number

WORKBOOKS = {".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"}
# A table has too few letters to tell one 8-bit code page from another.
ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252"]
_TABLE_ROWS = 10  # a sheet with fewer rows of numbers may be a cover or a summary
_PEEK_CHARACTERS = 1_000_000  # so that a large file is not split whole for its first lines
_LINE_START = 300  # characters, which are enough to find a line's delimiter
_LONGEST_CAUSE = 150  # characters of a parser's error, to keep the message short


@dataclass(frozen=True)
class Sheet:
    cells: pd.DataFrame  # indexed by the row numbers that the user's editor shows
    delimiter: str | None = None
    counts_from_1904: bool = False


def load(source: Path | BinaryIO, layout: Layout, notes: list[str]) -> Sheet | pd.DataFrame:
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
        return _parquet(data) if suffix in {".parquet", ".pq"} else _delimited(data, layout.decimal)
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


def _delimited(data: bytes, decimal: str | None) -> Sheet:
    found = chardet.detect(data, max_bytes=len(data) + 1, include_encodings=ENCODINGS)
    text = data.decode(found["encoding"]) if found["encoding"] else None
    if text is None or "\0" in text:
        raise TableError("The file is not text. Save it as CSV in UTF-8, .xlsx or .parquet.")
    text = text.replace("\r\n", "\n").replace("\r", "\n").rstrip()
    if not text:
        raise TableError("The file is empty. Export it again.")
    lines = text[:_PEEK_CHARACTERS].split("\n")[:PEEK_ROWS]
    sample = "\n".join(_shortened(line) for line in lines if line.strip())
    dialect = clevercsv.Detector().detect(sample, delimiters=list(",;\t|"))
    delimiter = (dialect and dialect.delimiter) or ","
    if delimiter == decimal and "," not in lines[0] and '"' not in sample:
        delimiter = ";"  # one column, whose commas are decimal marks
    width = max(line.count(delimiter) for line in lines) + 1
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
    sheets, sizes = {}, {}
    for name in names:
        sheets[name] = _sheet_cells(book.get_sheet_by_name(name, load_merged_cells=False))
        top = sheets[name].iloc[:PEEK_ROWS].to_numpy(object)
        numeric = is_number(strings(top.ravel())).reshape(top.shape)
        sizes[name] = max(numeric.sum(axis=0).max(initial=0), numeric.sum(axis=1).max(initial=0))
        if sizes[name] >= _TABLE_ROWS:
            break
    name = max(sizes, key=sizes.__getitem__)
    if len(names) > 1:
        notes.append(f"Sheet: {quoted(name)}, of {quoted(*names)} ({layout.option('sheet')}).")
    # Calamine applies the date system to cells formatted as dates, but does not say which it is.
    return Sheet(sheets[name], None, bool(re.search(rb"date1904=.(1|true)", settings)))


def _sheet_cells(sheet: CalamineSheet) -> pd.DataFrame:
    check_size(rows=sheet.total_height, columns=sheet.total_width)
    rows = sheet.to_python(skip_empty_area=False, preserve_errors=True)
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
