"""The steps from a file to its series."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from .body import find_body
from .files import load
from .frames import Places, build_frames
from .model import Layout, Table, TableError, quoted
from .numbers import read_numbers
from .roles import assign_roles
from .timeline import place_rows

_NO_FLAGS = Layout()


def read_table(path: Path, layout: Layout = _NO_FLAGS) -> Table:
    """Read a CSV, Excel or Parquet file, inferring whatever ``layout`` leaves out.

    Raises
    ------
    TableError
        If the file is unreadable, faulty or ambiguous.
    """
    if layout.decimal not in (None, ".", ","):
        raise TableError("--decimal takes a point or a comma.")
    if layout.fill not in (None, "zero", "interpolate"):
        raise TableError("--fill takes zero or interpolate.")
    notes: list[str] = []
    source = load(Path(path), layout, notes)
    layout = replace(layout, sheet=source.sheet, timezone=layout.timezone or source.zone)
    body = find_body(source, layout, notes)
    layout, times = assign_roles(body, layout, notes)
    values, decimal = read_numbers(body, layout, source.delimiter, notes)
    series, keys = _number_series(body, layout.ids, notes)
    timeline = place_rows(times, series, layout, notes)
    grid, places = timeline.grid, Places(keys, timeline)
    if times is not None and len(stray := times[grid.positions < 0]):
        raise TableError(
            f"Row {stray.index[0]}: {quoted(stray.iloc[0])} is out of step with the other rows"
            + (f" (frequency {grid.freq}). Correct it, or set --freq." if grid.freq else ".")
        )
    rows = pd.DataFrame({"series": series, "position": grid.positions}, index=body.index)
    frames = build_frames(values, rows, places, layout, notes)
    if grid.freq:
        span = f"{places.when(0)} to {places.when(len(grid.index) - 1)}"
        notes.append(f"Frequency: {grid.freq}, from {span} (--freq).")
    zone = timeline.calendar.zone
    layout = replace(
        layout,
        freq=grid.freq,
        date_format=timeline.form,
        decimal=decimal,
        timezone=layout.timezone or (str(zone) if zone else None),
    )
    return Table(frames, layout, notes, timeline.calendar)


def _number_series(
    body: pd.DataFrame, ids: tuple[str, ...], notes: list[str]
) -> tuple[np.ndarray, list[tuple[str, ...]]]:
    """Number the series in the order of their first rows. Return each row's number and the ids."""
    if not ids:
        return np.zeros(len(body), dtype=int), [()]
    for name in ids:
        if len(blank := body.index[body[name] == ""]):
            raise TableError(
                f"Row {blank[0]}: the --id column {quoted(name)} is blank. Fill it in."
            )
    codes, keys = pd.MultiIndex.from_frame(body[list(ids)]).factorize()
    spellings = pd.Series(map("/".join, keys))
    if len(alike := spellings[spellings.str.casefold().duplicated(keep=False)]):
        notes.append(f"Ids that differ only in case are kept apart: {quoted(*alike)}.")
    return codes, list(keys)
