"""Results as CSV and JSON."""

import json
import re
from typing import TYPE_CHECKING, Any

import pandas as pd

if TYPE_CHECKING:
    from darts_cz.evaluation.comparison import Comparison
    from darts_cz.evaluation.tune import Study

FORMULA = re.compile(r"\s*[=@]|\s*[-+](?![\d.]*$)|[\t\r]")


def table_csv(table: pd.DataFrame) -> str:
    safe = _with_text_dates(table).map(_as_text).rename(columns=_as_text)
    return safe.to_csv(index=False, float_format="%.10g", lineterminator="\n")


def table_json(table: pd.DataFrame) -> str:
    return _dump(_records(_with_text_dates(table)))


def comparison_json(result: "Comparison") -> str:
    table = _records(result.table().reset_index())
    answer = {"answer": result.answer(), "table": table, "notes": result.notes()}
    return _dump(answer | {"skipped": result.skipped}).rstrip()


def study_json(study: "Study") -> str:
    return _dump(
        {"best": str(study.best), "trials": _records(study.table().reset_index())}
    ).rstrip()


def _as_text(cell: Any) -> Any:
    """Mark what a spreadsheet would run as a formula."""
    return f"'{cell}" if isinstance(cell, str) and FORMULA.match(cell) else cell


def _with_text_dates(table: pd.DataFrame) -> pd.DataFrame:
    return table.astype(dict.fromkeys(table.select_dtypes(["datetime", "datetimetz"]), str))


def _records(table: pd.DataFrame) -> list[dict[str, Any]]:
    # pandas writes NaN and infinity as null, where the json module would write invalid JSON.
    return json.loads(table.to_json(orient="records", double_precision=15))


def _dump(value: object) -> str:
    return json.dumps(value, indent=2, ensure_ascii=False) + "\n"
