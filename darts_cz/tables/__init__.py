"""Read a CSV, Excel or Parquet table as regular time series. See docs/tables.md."""

from .model import Layout, Table, TableError
from .reader import read_table

__all__ = ["Layout", "Table", "TableError", "read_table"]
