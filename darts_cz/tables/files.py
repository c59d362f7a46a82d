"""Turn a file of any supported kind into a grid of text cells."""

import gzip
import io
import re
import zipfile
from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

import charset_normalizer
import clevercsv
import numpy as np
import pandas as pd
import pyarrow.parquet  # type: ignore[import-untyped]
from python_calamine import CalamineWorkbook

from . import model
from .model import Layout, TableError, check_size, find_name, quoted

WORKBOOKS = {".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"}
# A table has too few letters to tell one 8-bit code page from another.
ENCODINGS = ["utf_8", "utf_16", "cp1252"]
_THREE_DECIMALS = re.compile(r"-?\d{1,3}\.\d{3}")


@dataclass(frozen=True)
class Source:
    cells: pd.DataFrame  # indexed by the row numbers that the user's editor shows
    names: list[str] | None = None  # where the format keeps them apart from the rows
    delimiter: str | None = None
    sheet: str | None = None
    zone: str | None = None


def load(path: Path, layout: Layout, notes: list[str]) -> Source:
    packed = path.suffix.lower() == ".gz"
    suffix = Path(path.stem if packed else path.name).suffix.lower()
    if layout.sheet and suffix not in WORKBOOKS:
        raise TableError(f"{path.name} is not a workbook. Leave out --sheet.")
    try:
        check_size(size=path.stat().st_size)
        with gzip.open(path) if packed else path.open("rb") as file:
            data = file.read(model.MAX_BYTES + 1)
        check_size(size=len(data))
        if suffix in WORKBOOKS:
            return _workbook(data, layout.sheet, notes)
        return _parquet(data) if suffix in {".parquet", ".pq"} else _delimited(data, layout.decimal)
    except TableError:
        raise
    except OSError as error:
        raise TableError(f"Cannot read {path.name}: {error.strerror or error}.") from error
    except Exception as error:  # each parser has its own exceptions for a damaged file
        cause = str(error).strip().removeprefix("Error tokenizing data. C error: ")[:150]
        raise TableError(
            f"Cannot read {path.name}: {cause}. Correct it, or save it again as CSV."
        ) from error


def _delimited(data: bytes, decimal: str | None) -> Source:
    decoded = charset_normalizer.from_bytes(data, cp_isolation=ENCODINGS, threshold=100).best()
    text = str(decoded)
    if decoded is None or "\0" in text:
        raise TableError("The file is not text. Save it as CSV in UTF-8, .xlsx or .parquet.")
    text = text.replace("\r\n", "\n").replace("\r", "\n").rstrip()
    if not text:
        raise TableError("The file is empty. Export it again.")
    lines = text[:200_000].split("\n")[:200]
    sample = "\n".join(line[:300] for line in lines if line.strip())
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
        dtype=str,
        na_filter=False,
        skip_blank_lines=False,
        skipinitialspace=True,
    )
    heights = np.ones(len(cells), dtype=int)
    if len(cells) < line_count:
        heights += sum(cells[column].str.count("\n").to_numpy() for column in cells)
    cells.index = pd.Index(heights.cumsum() - heights + 1)
    return Source(cells, delimiter=delimiter)


def _workbook(data: bytes, sheet: str | None, notes: list[str]) -> Source:
    if zipfile.is_zipfile(io.BytesIO(data)):
        check_size(size=sum(part.file_size for part in zipfile.ZipFile(io.BytesIO(data)).filelist))
    book = CalamineWorkbook.from_filelike(io.BytesIO(data))
    for name in [find_name(sheet, book.sheet_names, "--sheet")] if sheet else book.sheet_names:
        found = book.get_sheet_by_name(name, load_merged_cells=False)
        if found.height > 1:
            break
    check_size(rows=found.total_height, columns=found.total_width)
    if not sheet and len(book.sheet_names) > 1:
        notes.append(f"Sheet: {quoted(name)}, of {quoted(*book.sheet_names)} (--sheet).")
    rows = [[_sheet_text(cell) for cell in row] for row in found.to_python(skip_empty_area=False)]
    return Source(pd.DataFrame(rows, index=range(1, len(rows) + 1), dtype=str), sheet=name)


def _parquet(data: bytes) -> Source:
    file = pyarrow.parquet.ParquetFile(io.BytesIO(data))
    size = sum(file.metadata.row_group(i).total_byte_size for i in range(file.num_row_groups))
    check_size(size=size, rows=file.metadata.num_rows, columns=file.metadata.num_columns)
    flat = [field.name for field in file.schema_arrow if not pyarrow.types.is_nested(field.type)]
    frame = file.read(flat).to_pandas(integer_object_nulls=True)
    if frame.index.names != [None] or not isinstance(frame.index, pd.RangeIndex):
        names = [name or "" for name in frame.index.names]
        frame = frame.reset_index(names=names, allow_duplicates=True)
    columns = {i: _map_distinct(column, _text) for i, (_, column) in enumerate(frame.items())}
    zones = [str(kind.tz) for kind in frame.dtypes if isinstance(kind, pd.DatetimeTZDtype)]
    return Source(
        pd.DataFrame(columns, index=range(1, len(frame) + 1), dtype=str),
        names=[str(name).strip() for name in frame.columns],
        zone=zones[0] if len(set(zones)) == 1 else None,
    )


def _map_distinct(column: pd.Series, convert: Callable[[object], str]) -> np.ndarray:
    codes, values = pd.factorize(column)
    return np.array([*map(convert, values), ""], dtype=object)[codes]  # a null's code is -1


def _sheet_text(value: object) -> str:
    # A sheet holds times as fractions of a day, so a filled-down column drifts by milliseconds.
    return _text(pd.Timestamp(value).round("s") if isinstance(value, datetime) else value)


def _text(value: object) -> str:
    if isinstance(value, str):
        return value
    if isinstance(value, pd.Period):
        return str(value.start_time)
    text = str(value).removesuffix(".0")
    # A stored 1.234 must not look like a typed one, which could mean 1234.
    return text + "0" if _THREE_DECIMALS.fullmatch(text) else text
