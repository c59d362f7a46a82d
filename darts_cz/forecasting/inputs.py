"""From what a user passes to a `Table`, and from that to the series that models read."""

import os
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from darts import TimeSeries

from darts_cz.evaluation.data import Data
from darts_cz.forecasting.other_frames import as_pandas, kind_of
from darts_cz.tables import Layout, Table, TableError, read_table, to_table
from darts_cz.tables.categories import ROLES, SEPARATOR

NIXTLA_COLUMNS = {"unique_id", "ds", "y"}


def table_of(source: Any, layout: Layout, earlier: Table | None = None) -> Table:
    if isinstance(source, Table):
        return source
    if kind_of(source):
        source = as_pandas(source)
    if isinstance(source, pd.Series):
        source = source.to_frame("value" if source.name is None else source.name)
    if isinstance(source, pd.DataFrame):
        if NIXTLA_COLUMNS.issubset(source.columns) and not layout.targets:
            layout = replace(layout, time="ds", ids=layout.ids or ("unique_id",), targets=("y",))
        return to_table(source, layout, earlier)
    if isinstance(source, str | os.PathLike) or hasattr(source, "read"):
        return read_table(source, layout, earlier)
    many = [source] if isinstance(source, TimeSeries) else source
    if not (isinstance(many, Sequence) and many and all(isinstance(s, TimeSeries) for s in many)):
        raise ValueError(
            "The data must be a DataFrame, a file's path, a Darts TimeSeries or a list of those "
            f"series, got {type(source).__name__}."
        )
    return _table_of_series(many, layout, many is source, earlier)


def _table_of_series(
    many: Sequence[TimeSeries], layout: Layout, numbered: bool, earlier: Table | None
) -> Table:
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
    ids = ("series",) if numbered else ()
    layout = replace(layout, time=time, ids=ids, targets=layout.targets or targets)
    return to_table(frame if numbered else frame.drop(columns="series"), layout, earlier)


def newer_table(source: Any, layout: Layout, fitted: Table) -> Table:
    """Read newer data as the fitted table was read, which a few rows could not tell."""
    known = fitted.layout
    layout = replace(layout, ids=known.ids, text_covariates=known.text_covariates)
    if not layout.aggregate:
        layout = replace(layout, freq=known.freq)
    if known.date_format and not known.date_format.startswith("%Y"):
        layout = replace(layout, date_format=known.date_format)
    table = table_of(source, layout, fitted)
    if table.layout.freq != known.freq:
        raise TableError(
            f"The forecaster was fitted on steps of {known.freq}, and not {table.layout.freq}."
        )
    return table


def column_of(table: Table, name: str) -> dict[str, pd.Series]:
    """Another column of a table's source, by the name of each series."""
    if table.source is None or name not in map(str, table.source.columns):
        raise ValueError(
            f"{name!r} is neither a column of the data nor a model's name, such as 'nbeats'. "
            "A forecaster that was loaded needs the data passed again."
        )
    if len(table.layout.targets) > 1:
        raise ValueError(
            f"The column {name!r} can forecast only one target, and there are several."
        )
    known = table.layout
    unread = dict.fromkeys([*ROLES, "text_covariates", "ignored"], ())
    fill = known.fill if known.aggregate else None
    layout = replace(known, targets=(name,), fill=fill, **unread)  # type: ignore[arg-type]
    if known.aggregate and known.freq and known.freq.startswith("W-"):
        # A week is indexed by its first day, and is asked for by its last.
        last_day = next(iter(table.frames.values())).index[0] - pd.Timedelta(days=1)
        layout = replace(layout, freq=f"W-{last_day.day_name()[:3].upper()}")
    layout, names = (
        replace(layout, ignored=known.targets),
        dict(zip(table.frames, _names(table), strict=True)),
    )
    # The reader leaves no gaps, so they are told by two ways of filling them.
    ways: Any = [layout.fill] if known.aggregate else ["interpolate", "zero"]
    first, *others = (to_table(table.source, replace(layout, fill=way)).frames for way in ways)
    columns = {}
    for key in first.keys() & names.keys():
        values = first[key][name].dropna()
        for frames in others:
            values = values[values == frames[key][name].reindex(values.index)]
        columns[names[key]] = values
    return columns


def data_of(table: Table) -> Data:
    """Each series ends with its last value, and each kind of covariates with theirs."""
    layout, names = table.layout, _names(table)
    frames = table.frames

    def group(columns: tuple[str, ...], statics: tuple[str, ...] = ()) -> list[TimeSeries] | None:
        series, components = [], pd.Index(columns)
        chosen = [list(frames.columns).index(column) for column in columns]
        for name, key in zip(names, frames if columns else (), strict=False):
            times, values = frames.arrays(key)
            values = values[:, chosen, None]
            if (is_blank := np.isnan(values)).any():
                end = is_blank.any(axis=1).argmax()
                values, times = values[:end], times[:end]
            known = _statics(frames[key][list(statics)].head(len(times)), name) if statics else None
            series.append(
                TimeSeries(
                    times, values, components=components, static_covariates=known, copy=False
                )
            )
        return series or None

    return Data.of(
        group(layout.targets, layout.static_covariates) or [],
        names,
        past_covariates=group(layout.past_covariates),
        future_covariates=group(layout.future_covariates),
    )


def _names(table: Table) -> list[str]:
    names = [" / ".join(ids) or "series" for ids in table.frames]
    return names if len(set(names)) == len(names) else list(map(str, table.frames))


def _statics(rows: pd.DataFrame, name: str) -> pd.DataFrame:
    if len(changing := rows.columns[rows.nunique() > 1]):
        raise TableError(
            f"The static covariate {changing[0].partition(SEPARATOR)[0]!r} changes within {name}: "
            "name it as a past or future covariate instead."
        )
    return rows.iloc[:1].reset_index(drop=True)
