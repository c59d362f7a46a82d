"""Results as CSV, JSON, a workbook or Parquet."""

import io
import json
import math
import re
from typing import TYPE_CHECKING, Any

import pandas as pd

from darts_cz.tables.model import WORKBOOK_DIGITS

if TYPE_CHECKING:
    from darts_cz.evaluation.comparison import Comparison
    from darts_cz.evaluation.tune import Study

# How a cell that a spreadsheet would run starts. A signed number is harmless.
FORMULA = re.compile(r"\s*[=@]|\s*[-+](?![\d.]*$)|[\t\r]")


def table_bytes(table: pd.DataFrame, suffix: str) -> bytes:
    """Any suffix but those of JSON, Parquet and a workbook stands for CSV."""
    if suffix.lower() in (".parquet", ".pq"):
        return table.to_parquet(index=False)
    if suffix.lower() == ".xlsx":
        zoned = dict.fromkeys(table.select_dtypes("datetimetz"), str)  # A workbook knows no zones.
        integers = table.select_dtypes("integer")
        too_long = (integers.abs() >= 10**WORKBOOK_DIGITS).any()
        texts = zoned | dict.fromkeys(integers.columns[too_long], str)
        as_text = {"options": {"strings_to_formulas": False, "strings_to_urls": False}}
        content = io.BytesIO()
        with pd.ExcelWriter(content, "xlsxwriter", engine_kwargs=as_text) as workbook:
            table.astype(texts).to_excel(workbook, sheet_name="forecast", index=False)
            workbook.sheets["forecast"].autofit()
        return content.getvalue()
    if suffix.lower() == ".json":
        return _dump(_records(_with_text_dates(table))).encode()
    safe = _with_text_dates(table).map(_as_text).rename(columns=_as_text)
    return safe.to_csv(index=False, float_format="%.10g", lineterminator="\n").encode()


def comparison_json(result: "Comparison") -> str:
    table = _records(result.table().reset_index())
    answer = {"answer": result.answer(), "table": table, "notes": result.notes()}
    return _dump(answer | {"skipped": result.skipped}).rstrip()


def study_json(study: "Study") -> str:
    answer = {"best": str(study.best), "trials": _records(study.table().reset_index())}
    return _dump(answer).rstrip()


def _as_text(cell: Any) -> Any:
    """Mark what a spreadsheet would run as a formula."""
    return f"'{cell}" if isinstance(cell, str) and FORMULA.match(cell) else cell


def _with_text_dates(table: pd.DataFrame) -> pd.DataFrame:
    return table.astype(dict.fromkeys(table.select_dtypes(["datetime", "datetimetz"]), str))


def _records(table: pd.DataFrame) -> list[dict[str, Any]]:
    # The json module would write NaN and infinity as invalid JSON.
    finite = table.notna() & ~table.isin([math.inf, -math.inf])
    return [
        dict(zip(table.columns, row, strict=True))
        for row in table.astype(object).where(finite, None).values
    ]


def _dump(value: object) -> str:
    return json.dumps(value, indent=2, ensure_ascii=False) + "\n"
