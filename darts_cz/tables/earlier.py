"""Puts newer rows together with the table that a forecaster was fitted on."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from .categories import ROLES, SEPARATOR
from .frames import Places
from .kinds import NUMBER, column_kind
from .model import Layout, Table, TableError, folded, quoted
from .spacing import Grid

_MONTH_SLACK = pd.Timedelta(days=4)  # one date cannot tell a month's end from its last weekday
_SHORTEST_MONTH = 28
_MOST = 0.5  # rows that restate less than this share of a stretch are not all of its rows


def with_roles_of(
    earlier: Table, frame: pd.DataFrame, layout: Layout
) -> tuple[pd.DataFrame, Layout]:
    """A plan of future covariates needs no column for the target, nor for what stays as it was."""
    fitted, present = earlier.layout, folded(frame.columns)

    def given(names: tuple[str, ...]) -> tuple[str, ...]:
        return tuple(name for name in names if folded([name])[0] in present)

    known = folded([*fitted.columns, *fitted.text_covariates, *earlier.labels])
    others = [name for name in frame.columns if folded([name])[0] not in known]
    has_other_numbers = any(column_kind(frame[name], None) == NUMBER for name in others)
    if given(fitted.targets):
        layout = replace(layout, targets=fitted.targets)
    elif given(layout.future_covariates) and not has_other_numbers:
        frame = frame.assign(**dict.fromkeys(fitted.targets, np.nan))
        roles: dict[str, Any] = {role: given(getattr(layout, role)) for role in ROLES}
        layout = replace(layout, targets=fitted.targets, **roles)
    elif layout.covariates:
        layout = replace(layout, targets=fitted.targets)
    for name in layout.ids + layout.targets + layout.covariates:
        if folded([name])[0] not in folded(frame.columns):
            raise TableError(f"The forecaster was fitted with a column {name!r}, which is missing.")
    time = layout.time or (fitted.time if fitted.time in frame else None)
    return frame, replace(layout, time=time, ignored=given(layout.ignored))


def with_columns_of(
    fitted: Layout, frame: pd.DataFrame, layout: Layout
) -> tuple[pd.DataFrame, Layout]:
    """The columns under their fitted names. A value of text that the rows lack is 0 throughout."""
    read = dict(zip(folded(layout.columns), layout.columns, strict=True))
    if len(layout.targets) == len(fitted.targets):
        read |= zip(folded(fitted.targets), layout.targets, strict=True)
    columns = {}
    for name in fitted.targets + fitted.covariates:
        [key], is_text = folded([name]), name.partition(SEPARATOR)[0] in layout.text_covariates
        columns[name] = frame[read[key]] if key in read else 0.0 if is_text else np.nan
    roles = {role: getattr(fitted, role) for role in ("targets", "text_covariates", *ROLES)}
    return frame.assign(**columns), replace(layout, **roles)


def with_earlier_rows(
    values: np.ndarray, rows: pd.DataFrame, places: Places, layout: Layout, earlier: Table
) -> tuple[np.ndarray, pd.DataFrame, Places]:
    """Add the earlier rows that the new ones do not restate, as `build_frames` takes them."""
    given, width = places.timeline.grid.index, len(layout.targets)
    has_value = ~np.isnan(values[:, :width]).all(axis=1)
    # A sample cannot supply the earlier rows of all series, so newer data must be whole.
    if earlier.is_sample or _stands_alone(rows[has_value], places, earlier):
        return values, rows, places
    keys = list(dict.fromkeys([*earlier.frames, *places.keys]))
    number = {key: place for place, key in enumerate(keys)}
    old = earlier.frames.joined()
    old_series, old_times = (old.index.get_level_values(level) for level in (0, 1))
    index = _joined_index(next(iter(earlier.frames.values())).index, old_times, given)
    positions, old_positions = _positions(index, rows, places), index.get_indexer(old_times)
    series = np.array([number[key] for key in places.keys])[rows.series]
    old.index = pd.MultiIndex.from_arrays([old_series, old_positions])
    new = pd.DataFrame(values, pd.MultiIndex.from_arrays([series, positions]), old.columns)
    if layout.aggregate:
        _check_whole_steps(new, old, places, layout)
    # A planned row that has come and gone with no value is a missing row, or a day with no sales.
    newest = pd.Series(positions[has_value]).groupby(series[has_value]).max()
    is_unfilled = old.iloc[:, 0].isna().to_numpy() & ~old.index.isin(new.index)
    if layout.fill == "zero":
        old.iloc[is_unfilled & (old_positions <= newest.max()), :width] = 0.0
    else:
        old = old[~(is_unfilled & (old_positions < newest.reindex(old_series).to_numpy()))]
    kept = old[~old.index.isin(new.index)]
    both = kept.index.append(new.index).set_names(["series", "position"]).to_frame(index=False)
    both.index = pd.Index(["of the fitted table"] * len(kept), dtype=object).append(rows.index)
    grid = Grid(index, both.position.to_numpy())
    timeline = replace(places.timeline, grid=grid, calendar=earlier.calendar)
    restated = np.where(np.isnan(values), old.reindex(new.index).to_numpy(), values)
    return np.vstack([kept.to_numpy(), restated]), both, Places(keys, timeline)


def _stands_alone(observed: pd.DataFrame, places: Places, earlier: Table) -> bool:
    """Whether these are whole series: each earlier one from its start, or only others."""
    index, spans = (
        places.timeline.grid.index,
        observed.groupby("series").position.agg(["min", "max", "size"]),
    )
    some = next(iter(earlier.frames.values()))
    if isinstance(index, pd.DatetimeIndex) != isinstance(some.index, pd.DatetimeIndex):
        raise TableError("The new rows and the fitted table must both have dates, or both steps.")
    if not any(key in earlier.frames for key in places.keys):
        return bool(len(spans) and index[spans["min"].min()] <= some.iloc[:, 0].last_valid_index())
    is_whole = False
    for series, first, last, count in spans.itertuples():
        if places.keys[series] in earlier.frames:
            times, values = earlier.frames.arrays(places.keys[series])
            sales = values[: times.searchsorted(index[last], "right"), 0]
            is_whole = index[first] <= times[0] and count >= min(2, len(times))
            if not is_whole or count < _MOST * np.count_nonzero(np.nan_to_num(sales)):
                return False
    return is_whole


def _joined_index(one_series: pd.Index, old: pd.Index, new: pd.Index) -> pd.Index:
    """The earlier steps, drawn out both ways over the new ones."""
    first, last = old.min(), max(old.max(), new[-1])
    if isinstance(one_series, pd.RangeIndex):
        step = one_series.step
        return pd.RangeIndex(first + step * min(0, (new[0] - first) // step), last + 1, step)
    freq = pd.DatetimeIndex(one_series).freq
    before = pd.date_range(
        end=first, periods=len(pd.date_range(new[0], first, freq=freq)) + 2, freq=freq
    )
    return pd.date_range(before[0], last + _MONTH_SLACK, freq=freq, unit="us")


def _positions(index: pd.Index, rows: pd.DataFrame, places: Places) -> np.ndarray:
    given = places.timeline.grid.index
    positions = index.get_indexer(given)
    if isinstance(index, pd.DatetimeIndex) and (index[1] - index[0]).days >= _SHORTEST_MONTH:
        nearest = index.get_indexer(given, "nearest", tolerance=_MONTH_SLACK)
        positions = np.where(index[nearest].month == pd.DatetimeIndex(given).month, nearest, -1)
    positions = positions[rows.position]
    if (positions < 0).any():
        stray = int(np.argmin(positions))
        raise TableError(
            f"Row {rows.index[stray]}: {places(*rows.iloc[stray])} is out of step with the table "
            "that the forecaster was fitted on."
        )
    return positions


def _check_whole_steps(
    new: pd.DataFrame, old: pd.DataFrame, places: Places, layout: Layout
) -> None:
    """A step is combined from the new rows alone, so they must be all of its rows."""
    observed = old.iloc[:, 0].dropna()
    old_steps, new_steps = observed.index.get_level_values(1), new.index.get_level_values(1)
    before = observed[old_steps >= new_steps.min()].abs().sum()
    after = new.iloc[:, 0][new_steps <= old_steps.max()].abs().sum()
    if 0 in places.timeline.partial or (layout.aggregate == "sum" and 0 < after < _MOST * before):
        raise TableError(
            f"The new rows cover only a part of the step from {quoted(places.when(0))}, or of "
            f"those since. Pass all rows from then on: {layout.option('aggregate')} combines them."
        )
