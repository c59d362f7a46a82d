"""Read a file as a typed DataFrame, and a DataFrame as regular series. See docs/tables.md."""

from .model import Layout, Table, TableError
from .reader import read_frame, read_table
from .series import to_table

__all__ = ["Layout", "Table", "TableError", "read_frame", "read_table", "to_table"]
