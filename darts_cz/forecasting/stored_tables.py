"""A `Table` as Parquet files and facts that JSON can hold."""

from dataclasses import asdict, replace
from datetime import timedelta, timezone, tzinfo
from pathlib import Path
from typing import Any
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd

from darts_cz.tables import Layout, Table
from darts_cz.tables.model import Calendar
from darts_cz.tables.stacked import Frames
from darts_cz.tables.timeline import named_zone


def save(table: Table, folder: Path) -> dict[str, Any]:
    for name, frames in (("frames", table.frames), ("held", table.held)):
        if frames:
            frames.joined().to_parquet(folder / f"{name}.parquet")
    return {
        "layout": asdict(table.layout),
        "ids": list(table.frames),
        "notes": table.notes,
        "is_sample": table.is_sample,
        "calendar": vars(table.calendar) | {"zone": _zone_as_fact(table.calendar.zone)},
        "labels": {name: list(map(of.get, table.frames)) for name, of in table.labels.items()},
    }


def load(facts: dict[str, Any], folder: Path) -> Table:
    layout, keys = layout_from(facts["layout"]), list(map(tuple, facts["ids"]))
    frames = {file.stem: _frames(file, keys, layout) for file in folder.glob("*.parquet")}
    calendar = Calendar(**facts["calendar"] | {"zone": _zone_from(facts["calendar"]["zone"])})
    labels = {name: dict(zip(keys, of, strict=True)) for name, of in facts["labels"].items()}
    table = Table(frames["frames"], layout, facts["notes"], calendar, frames.get("held"), labels)
    return replace(table, is_sample=facts["is_sample"])


def layout_from(fields: dict[str, Any]) -> Layout:
    given: Any = {name: tuple(v) if isinstance(v, list) else v for name, v in fields.items()}
    return Layout(**given)


def _zone_as_fact(zone: tzinfo | None) -> str | float | None:
    """A zone's name, or a fixed offset in seconds."""
    if zone is None:
        return None
    offset = zone.utcoffset(None)
    return str(zone) if offset is None else offset.total_seconds()


def _zone_from(fact: str | float | None) -> tzinfo | None:
    if fact is None:
        return None
    return (
        ZoneInfo(named_zone(fact)) if isinstance(fact, str) else timezone(timedelta(seconds=fact))
    )


def _frames(file: Path, keys: list[tuple[str, ...]], layout: Layout) -> Frames:
    rows = pd.read_parquet(file)
    lengths, times = np.bincount(rows.index.get_level_values(0)), rows.index.get_level_values(1)
    if isinstance(times, pd.DatetimeIndex):
        grid: pd.Index = pd.date_range(times.min(), times.max(), freq=layout.freq)
    else:
        grid = pd.RangeIndex(times.min(), times.max() + 1, np.gcd.reduce(np.diff(times)) or 1)
    starts = grid.searchsorted(times[lengths.cumsum() - lengths])
    spans = zip(starts.tolist(), (starts + lengths).tolist(), strict=True)
    return Frames(rows.to_numpy(), rows.columns, grid, dict(zip(keys, spans, strict=True)))
