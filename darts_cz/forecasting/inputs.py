"""From what a user passes to a `Table`, and from that to the series that models read."""

import os
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from darts import TimeSeries

from darts_cz.evaluation.data import Data
from darts_cz.tables import Layout, Table, TableError, read_table, to_table
from darts_cz.tables.categories import ROLES, SEPARATOR

NIXTLA_COLUMNS = {"unique_id", "ds", "y"}


def table_of(source: Any, layout: Layout) -> Table:
    if isinstance(source, Table):
        return source
    if isinstance(source, pd.Series):
        source = source.to_frame("value" if source.name is None else source.name)
    if isinstance(source, pd.DataFrame):
        if NIXTLA_COLUMNS.issubset(source.columns) and not layout.targets:
            layout = replace(layout, time="ds", ids=layout.ids or ("unique_id",), targets=("y",))
        return to_table(source, layout)
    if isinstance(source, str | os.PathLike) or hasattr(source, "read"):
        return read_table(source, layout)
    many = [source] if isinstance(source, TimeSeries) else source
    if not (isinstance(many, Sequence) and many and all(isinstance(s, TimeSeries) for s in many)):
        raise ValueError(
            "The data must be a DataFrame, a file's path, a Darts TimeSeries or a list of those "
            f"series, got {type(source).__name__}."
        )
    return _table_of_series(many, layout, numbered=many is source)


def _table_of_series(many: Sequence[TimeSeries], layout: Layout, numbered: bool) -> Table:
    """Components that are not named as covariates are the targets."""
    frames = []
    for series in many:
        if not series.is_deterministic:
            raise ValueError("A series holds several samples: pass one, such as its median.")
        statics = series.static_covariates
        named = {} if statics is None else statics.iloc[0].filter(layout.static_covariates)
        frames.append(series.to_dataframe().assign(**dict(named)))
    time = str(many[0].time_index.name or ("date" if many[0].has_datetime_index else "step"))
    frame = pd.concat(frames, keys=range(len(frames)), names=["series", time]).reset_index()
    targets = tuple(name for name in many[0].components if name not in layout.columns)
    layout = replace(
        layout, time=time, ids=("series",) * numbered, targets=layout.targets or targets
    )
    return to_table(frame if numbered else frame.drop(columns="series"), layout)


def with_columns_of(table: Table, fitted: Table) -> Table:
    """Check newer data against the fitted table. A value of text that it lacks is 0 throughout."""
    old, new = fitted.layout, table.layout
    columns = list(old.targets + old.covariates)
    missing = [n for n in columns if n not in new.targets + new.covariates and SEPARATOR not in n]
    if missing:
        raise TableError(
            f"The forecaster was fitted with a column {missing[0]!r}, which is missing."
        )
    if new.freq != old.freq:
        raise TableError(f"The forecaster was fitted on steps of {old.freq}, and not {new.freq}.")
    frames = {
        ids: own.reindex(columns=columns, fill_value=0.0) for ids, own in table.frames.items()
    }
    roles = {role: getattr(old, role) for role in ("targets", *ROLES)}
    return replace(table, frames=frames, layout=replace(new, **roles))


def data_of(table: Table) -> Data:
    """Each series ends with its last value, and each kind of covariates with theirs."""
    layout, names = table.layout, [" / ".join(ids) or "series" for ids in table.frames]
    places = {name: place for place, name in enumerate(next(iter(table.frames.values())))}

    def group(columns: tuple[str, ...], statics: tuple[str, ...] = ()) -> list[TimeSeries] | None:
        made = []
        for name, frame in zip(names, table.frames.values() if columns else (), strict=False):
            values = frame.to_numpy()[:, [places[column] for column in columns]]
            rows = int(np.argmax(np.r_[np.isnan(values).any(axis=1), True]))
            own = _statics(frame[list(statics)].iloc[:rows], name) if statics else None
            times = frame.index[:rows]
            made.append(TimeSeries(times, values[:rows], components=columns, static_covariates=own))
        return made or None

    return Data.of(
        group(layout.targets, layout.static_covariates) or [],
        names if len(set(names)) == len(names) else list(map(str, table.frames)),
        past_covariates=group(layout.past_covariates),
        future_covariates=group(layout.future_covariates),
    )


def _statics(rows: pd.DataFrame, name: str) -> pd.DataFrame:
    if len(changing := rows.columns[rows.nunique() > 1]):
        raise TableError(
            f"The static covariate {changing[0].partition(SEPARATOR)[0]!r} changes within {name}: "
            "name it as a past or future covariate instead."
        )
    return rows.iloc[:1].reset_index(drop=True)
