"""The second stage: from a DataFrame to regular series."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype

from .across import unpivot
from .aggregation import aggregate
from .categories import expand_text
from .cells import STRING, as_text, cell_text, filled_down, is_empty, matches, tidy, unique_names
from .dates import YEAR, is_packed_date, one_frequency
from .earlier import with_columns_of, with_earlier_rows, with_roles_of
from .frames import Places, build_frames
from .model import NO_OPTIONS, Layout, Table, TableError, check_size, quoted
from .numbers import read_numbers
from .roles import assign_roles
from .timeline import place_rows

_ROUNDED_ID = r"-?\d\.\d*[eE]\+\d\d"
_EXACT_FLOATS_BELOW = 2**53  # from here on, float64 skips whole numbers
_INDEX_END_ROWS = 500  # an index is judged by its two ends, to keep long tables quick
# The type for each kind of Python object that a column may hold.
_TYPES: dict[str, Any] = {"boolean": "boolean", "date": "datetime64[us]", "integer": "Int64"}
_TYPES |= dict.fromkeys(["floating", "decimal", "mixed-integer-float"], "Float64")


def to_table(
    frame: pd.DataFrame, layout: Layout = NO_OPTIONS, earlier: Table | None = None
) -> Table:
    """Find the series in a DataFrame, inferring whatever ``layout`` leaves out.

    The dates may be in columns, in the index or in the column names. ``frame`` is not changed.
    With ``earlier``, it gets that table's columns, and may hold only the rows since.

    Raises
    ------
    TableError
        If the table is faulty or ambiguous.
    """
    check_size(rows=len(frame), columns=frame.shape[1])
    if frame.empty:
        raise TableError("The table has no rows of data.")
    notes: list[str] = []
    source = frame
    frame, layout = unpivot(_flattened(frame), layout, notes)
    if earlier is not None:
        frame, layout = with_roles_of(earlier, frame, layout)
    layout, times = assign_roles(frame, layout, notes)
    if times is not None and not layout.in_order:
        kept = one_frequency(times, layout, notes)
        if kept is not None:
            frame, times = frame[kept], times[kept]
    read = (
        layout.time,
        *layout.ids,
        *layout.targets,
        *layout.past_covariates,
        *layout.future_covariates,
    )
    others = frame[[name for name in frame if name not in read]]
    frame, layout = expand_text(frame, layout, notes)
    if earlier is not None:
        frame, layout = with_columns_of(earlier.layout, frame, layout)
    names = layout.targets + layout.covariates
    values = np.column_stack([read_numbers(frame[name], layout, notes) for name in names])
    series, keys = _number_series(frame, layout, notes)
    timeline = place_rows(times, series, layout, notes)
    grid, places = timeline.grid, Places(keys, timeline)
    rows = pd.DataFrame({"series": series, "position": grid.positions}, index=frame.index)
    if layout.aggregate:
        values, rows = aggregate(values, rows, places, layout, notes)
    labels = _labels(others, series, keys)
    if earlier is not None:
        if layout.time and not layout.in_order:
            values, rows, places = with_earlier_rows(values, rows, places, layout, earlier)
            timeline, grid = places.timeline, places.timeline.grid
        labels = {
            name: earlier.labels.get(name, {}) | labels.get(name, {})
            for name in earlier.labels | labels
        }
    frames, held = build_frames(values, rows, places, layout, notes)
    if grid.freq:
        span = f"{places.when(rows.position.min())} to {places.when(rows.position.max())}"
        notes.append(f"Frequency: {grid.freq}, from {span} ({layout.option('freq')}).")
    zone = timeline.calendar.zone
    layout = replace(
        layout,
        time=None if layout.in_order else layout.time,
        freq=grid.freq,
        integer_ids=tuple(name for name in layout.ids if frame[name].dtype.kind in "iu"),
        date_format=timeline.form,
        timezone=layout.timezone or (str(zone) if zone else None),
    )
    return Table(
        frames, layout, list(dict.fromkeys(notes)), timeline.calendar, held, labels, source
    )


def _labels(
    others: pd.DataFrame, series: np.ndarray, keys: list[tuple[str, ...]]
) -> dict[str, dict[tuple[str, ...], Any]]:
    """The columns that have one value in each series, but for blanks."""
    labels = {}
    for name, column in others.items() if keys != [()] else ():
        is_given = ~np.asarray(is_empty(column))
        found = pd.DataFrame(
            {"series": series[is_given], "value": column[is_given].array}
        ).drop_duplicates()
        if found.series.is_unique and column.dtype.kind != "M":
            labels[str(name)] = {
                keys[i]: value for i, value in zip(found.series, found.value.tolist(), strict=True)
            }
    return labels


def _flattened(frame: pd.DataFrame) -> pd.DataFrame:
    """Text names, simple types, and an index that only numbers the rows."""
    index = frame.index
    names = [
        " ".join(map(cell_text, name)) if isinstance(name, tuple) else cell_text(name)
        for name in frame.columns
    ]
    columns = [column for _, column in frame.items()]
    if not _numbers_rows(index):
        for level, name in reversed(list(enumerate(index.names))):
            if name is None or cell_text(name) not in names:
                names.insert(0, "" if name is None else cell_text(name))
                columns.insert(0, index.get_level_values(level).to_series())
        index = pd.RangeIndex(len(frame))
    arrays = [_simple(column).array for column in columns]
    return pd.DataFrame(dict(zip(unique_names(names), arrays, strict=True)), index, copy=False)


def _numbers_rows(index: pd.Index) -> bool:
    if index.names != [None] or index.dtype.kind not in "iu":
        return False
    ends = as_text(index[:_INDEX_END_ROWS].append(index[-_INDEX_END_ROWS:]).to_series())
    return not (matches(ends, YEAR).all() or is_packed_date(ends))


def _simple(column: pd.Series) -> pd.Series:
    """A column as numbers, booleans, timestamps or text."""
    if isinstance(column.dtype, pd.CategoricalDtype):
        column = pd.Series(np.asarray(column, dtype=object))
    if isinstance(column.dtype, pd.PeriodDtype):
        return column.dt.start_time
    kind = column.dtype.kind
    if kind in "biuf" or (kind == "M" and not isinstance(column.dtype, pd.ArrowDtype)):
        return column
    held = infer_dtype(column if column.dtype == STRING else column.astype(object))
    if held == "string":
        return tidy(column.astype(STRING).fillna(""))
    if held in _TYPES:
        return column.astype(_TYPES[held])
    inferred = column.astype(object).infer_objects()
    if inferred.dtype.kind == "M":
        return inferred
    return tidy(as_text(column.map(cell_text, na_action="ignore")))


def _number_series(
    frame: pd.DataFrame, layout: Layout, notes: list[str]
) -> tuple[np.ndarray, list[tuple[str, ...]]]:
    """Number the series in the order of their first rows. Return each row's number and the ids."""
    if not layout.ids:
        return np.zeros(len(frame), dtype=int), [()]
    ids = pd.DataFrame({name: filled_down(frame[name]).array for name in layout.ids})
    for name in layout.ids:
        if len(blank := frame.index[is_empty(ids[name])]):
            raise TableError(f"Row {blank[0]}: the id column {quoted(name)} is blank. Fill it in.")
    codes = ids.groupby(list(layout.ids), sort=False).ngroup().to_numpy()
    firsts = ids[~pd.Series(codes).duplicated()]
    keys = list(zip(*(as_text(firsts[name]) for name in layout.ids), strict=True))
    _check_ids_are_exact(firsts, frame.index)
    spellings = pd.Series(map("/".join, keys))
    if len(alike := spellings[spellings.str.casefold().duplicated(keep=False)]):
        notes.append(f"Ids that differ only in case are kept apart: {quoted(*alike)}.")
    return codes, keys


def _check_ids_are_exact(ids: pd.DataFrame, row_numbers: pd.Index) -> None:
    """Long numbers that were rounded on the way here may have merged different series."""
    for name, column in ids.items():
        texts = as_text(column)
        rounded = matches(texts, _ROUNDED_ID)
        if column.dtype.kind == "f":
            rounded = rounded | (column.abs() >= _EXACT_FLOATS_BELOW).to_numpy(bool)
        if len(found := texts[rounded]):
            raise TableError(
                f"Row {row_numbers[found.index[0]]}: the id {quoted(found.iloc[0])} in column "
                f"{quoted(name)} is a rounded number, which may stand for several series. Store "
                "the ids as text, and export the table again."
            )
