"""Polars and Arrow tables: in as pandas, and out again as the kind that came in."""

from typing import Any

import narwhals as nw
import pandas as pd
import pyarrow as pa


def kind_of(data: Any) -> str | None:
    """The library of a table that is not pandas', such as `"polars"`."""
    frame = nw.from_native(data, pass_through=True)
    if not isinstance(frame, nw.DataFrame | nw.LazyFrame) or isinstance(data, pd.DataFrame):
        return None
    is_eager = isinstance(frame, nw.DataFrame) or frame.implementation.is_polars()
    return frame.implementation.value if is_eager else "pandas"


def as_pandas(data: Any) -> pd.DataFrame:
    frame = nw.from_native(data)
    return (frame.collect() if isinstance(frame, nw.LazyFrame) else frame).to_pandas()


def as_kind(table: pd.DataFrame, kind: Any) -> Any:
    if kind in (None, "pandas"):
        return table
    return nw.from_arrow(
        pa.Table.from_pandas(table, preserve_index=False), backend=kind
    ).to_native()
