"""Puts newer rows together with the table that a forecaster was fitted on."""

from dataclasses import replace

import numpy as np
import pandas as pd

from .categories import ROLES, SEPARATOR
from .frames import Places
from .model import Layout, Table, TableError, quoted
from .spacing import Grid

_MONTH_SLACK = pd.Timedelta(days=4)  # one date cannot tell a month's end from its last weekday


def with_targets_of(
    fitted: Layout, frame: pd.DataFrame, layout: Layout
) -> tuple[pd.DataFrame, Layout]:
    """A plan of future covariates needs no column for the target, nor for what is known already."""
    if set(fitted.targets) <= set(frame):
        layout = replace(layout, targets=fitted.targets)
    elif layout.future_covariates:
        blank = [name for name in fitted.targets + layout.past_covariates if name not in frame]
        frame, layout = (
            frame.assign(**dict.fromkeys(blank, np.nan)),
            replace(layout, targets=fitted.targets),
        )
    time = fitted.time if fitted.time in frame else None
    ignored = tuple(name for name in layout.ignored if name in frame)
    return frame, replace(layout, time=layout.time or time, ignored=ignored)


def with_columns_of(
    fitted: Layout, frame: pd.DataFrame, layout: Layout
) -> tuple[pd.DataFrame, Layout]:
    """A value of text that the newer rows lack is 0 throughout, and one that is new is left out."""
    absent = [name for name in fitted.targets + fitted.covariates if name not in frame]
    if missing := [name for name in absent if SEPARATOR not in name]:
        raise TableError(
            f"The forecaster was fitted with a column {missing[0]!r}, which is missing."
        )
    roles = {role: getattr(fitted, role) for role in ("targets", *ROLES)}
    return frame.assign(**dict.fromkeys(absent, 0.0)), replace(layout, **roles)


def with_earlier_rows(
    values: np.ndarray, rows: pd.DataFrame, places: Places, layout: Layout, earlier: Table
) -> tuple[np.ndarray, pd.DataFrame, Places]:
    """Add the earlier rows that the new ones do not restate, as `build_frames` takes them.

    A table that starts one of the earlier series anew, or holds none of them, stands alone.
    """
    given = places.timeline.grid.index
    has_value = ~np.isnan(values[:, : len(layout.targets)]).all(axis=1)
    observed = rows[has_value].groupby("series").position
    firsts = {places.keys[series]: given[first] for series, first in observed.min().items()}  # type: ignore[call-overload]
    continued = [key for key in places.keys if key in earlier.frames]
    if not continued or any(
        firsts[k] <= earlier.frames[k].index[0] for k in continued if k in firsts
    ):
        return values, rows, places
    keys = list(dict.fromkeys([*earlier.frames, *places.keys]))
    number = {key: place for place, key in enumerate(keys)}
    old = pd.concat(list(earlier.frames.values()), keys=range(len(earlier.frames)))
    old_times = old.index.get_level_values(1)
    index = _joined_index(next(iter(earlier.frames.values())).index, old_times, given)
    is_monthly = isinstance(index, pd.DatetimeIndex) and (index[1] - index[0]).days > 27
    slack = {"method": "nearest", "tolerance": _MONTH_SLACK} if is_monthly else {}
    positions = index.get_indexer(given, **slack)[rows.position]  # type: ignore[arg-type]
    if (positions < 0).any():
        stray = int(np.argmin(positions))
        raise TableError(
            f"Row {rows.index[stray]}: {places(*rows.iloc[stray])} is out of step with the table "
            "that the forecaster was fitted on."
        )
    old.index = pd.MultiIndex.from_arrays(
        [old.index.get_level_values(0), index.get_indexer(old_times)]
    )
    series = np.array([number[key] for key in places.keys])[rows.series]
    new = pd.DataFrame(values, pd.MultiIndex.from_arrays([series, positions]), old.columns)
    _check_whole_steps(places, layout)
    # A planned row that has come and gone, with no value, is a missing row.
    newest = pd.Series(positions[has_value]).groupby(series[has_value]).max()
    old_series, old_positions = (old.index.get_level_values(level) for level in (0, 1))
    has_passed = old_positions.to_numpy() < newest.reindex(old_series).to_numpy()
    old = old[~(has_passed & old.iloc[:, 0].isna().to_numpy())]
    restated = old.reindex(new.index).to_numpy()
    kept = old[~old.index.isin(new.index)]
    both = kept.index.append(new.index).set_names(["series", "position"]).to_frame(index=False)
    both.index = pd.Index(["of the fitted table"] * len(kept), dtype=object).append(rows.index)
    timeline = replace(
        places.timeline, grid=Grid(index, both.position.to_numpy()), calendar=earlier.calendar
    )
    joined = np.vstack([kept.to_numpy(), np.where(np.isnan(values), restated, values)])
    return joined, both, Places(keys, timeline)


def _joined_index(one_series: pd.Index, old: pd.Index, new: pd.Index) -> pd.Index:
    """The earlier steps, drawn out both ways over the new ones."""
    if isinstance(one_series, pd.DatetimeIndex) != isinstance(new, pd.DatetimeIndex):
        raise TableError("The new rows and the fitted table must both have dates, or both steps.")
    if isinstance(one_series, pd.RangeIndex):
        step, first = one_series.step, old.min()
        first -= step * max(0, -((new[0] - first) // step))
        return pd.RangeIndex(first, max(old.max(), new[-1]) + 1, step)
    freq, first = pd.DatetimeIndex(one_series).freq, old.min()
    before = pd.date_range(
        end=first, periods=len(pd.date_range(new[0], first, freq=freq)) + 1, freq=freq
    )
    return pd.date_range(before[0], max(old.max(), new[-1]) + _MONTH_SLACK, freq=freq, unit="us")


def _check_whole_steps(places: Places, layout: Layout) -> None:
    """Rows that start within a step that they are combined into would leave a part of it out."""
    if 0 in places.timeline.partial:
        raise TableError(
            f"The new rows cover only a part of the step from {quoted(places.when(0))}. Start them "
            f"at its beginning, since {layout.option('aggregate')} combines its rows."
        )
