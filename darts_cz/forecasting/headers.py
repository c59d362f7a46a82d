"""The user's own names for the ids, the time and the targets."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from darts_cz.tables import Layout, Table
from darts_cz.tables.kinds import is_named, words
from darts_cz.tables.model import Calendar


@dataclass(frozen=True)
class Headers:
    """`keys` holds each series' id values."""

    layout: Layout
    clock: Calendar
    keys: list[tuple[str, ...]]
    is_dated: bool

    @classmethod
    def of(cls, table: Table) -> "Headers":
        is_dated = isinstance(next(iter(table.frames.values())).index, pd.DatetimeIndex)
        return cls(table.layout, table.calendar, list(table.frames), is_dated)

    def of_series(self, keys: list[tuple[str, ...]]) -> "Headers":
        return replace(self, keys=keys)

    @property
    def time(self) -> str:
        """A column of years that was joined with one of months now holds dates."""
        name = self.layout.time or "step"
        if self._shows_years:
            return name if is_named(name, "year") else "year"
        names_a_year = is_named(name, "year") or any(w.startswith("year") for w in words(name))
        return "date" if self.is_dated and names_a_year else name

    def shown(self, times: pd.Index) -> pd.Index:
        """The series' times as the table shows them."""
        stamps = self.clock.stamps(times)
        return pd.DatetimeIndex(stamps).year if self._shows_years else stamps

    def id_columns(self, indices: NDArray) -> dict[str, Any]:
        """The ids of the series at these indices."""
        keys = np.array(self.keys, dtype=object)[indices]
        columns: dict[str, Any] = dict(zip(self.layout.ids, keys.T, strict=True))
        return columns | {name: columns[name].astype(np.int64) for name in self.layout.integer_ids}

    def value_columns(
        self, means: NDArray, quantiles: NDArray, levels: Sequence[float]
    ) -> dict[str, NDArray]:
        """From `(rows, targets)` means and `(rows, targets, levels)` quantiles."""
        columns = {}
        for place, target in enumerate(self.layout.targets):
            columns[target] = means[:, place]
            for column, level in enumerate(levels):
                columns[f"{target}_q{level:g}"] = quantiles[:, place, column]
        return columns

    @property
    def _shows_years(self) -> bool:
        return self.is_dated and self.layout.date_format == "%Y"
