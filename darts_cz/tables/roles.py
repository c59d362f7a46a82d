"""Decide which columns hold the time, the series ids and the targets."""

from dataclasses import replace
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd

from .cells import SAMPLE_ROWS, UNNAMED, as_text, filled_down, is_empty, is_text, is_whole, matches
from .dates import MONTH_NAME
from .kinds import NUMBER, TEXT, column_kind, is_named, is_time_name, words
from .model import COLUMN_ARGUMENTS, Layout, TableError, find_name, quoted
from .numbers import is_number
from .time_columns import QUARTER_NAME, find_time, is_unread_part, join_time

_CALENDAR_LABEL = rf"{MONTH_NAME}|{QUARTER_NAME}|(?:19|20)\d\d(?:[-/]\d+)?|fy ?\d+(?:[-/]\d+)?"
_MEASURE_WORDS = {"qty", "quantity", "units", "items", "count", "price", "amount", "discount"}
_BLANK_ID_SHARE = 0.1  # a column that is blank this often is not taken for an id
_REPEATS_LEFT = 0.1  # the share of repeated times that ids may leave, as mistakes in the table
_MOST_CANDIDATES, _MOST_IDS = 10, 4  # every combination of the candidates is tried
_FEWEST_CONSTANT_ROWS = 8  # fewer values may be equal by chance
_MOST_NARROW_COLUMNS = 5  # a wider table may hold a series in each row
_STEP_TOLERANCE, _EVEN_SHARE = 1 / 8, 0.7  # a count of time may be rounded, and have gaps


def assign_roles(
    frame: pd.DataFrame, layout: Layout, notes: list[str]
) -> tuple[Layout, pd.Series | None]:
    """Return the layout with every role filled in, and each row's time, if it has one."""
    layout = _match_names(layout, list(frame.columns))
    free = {
        name: column_kind(frame[name], layout.date_format)
        for name in frame.columns
        if name not in layout.columns
    }
    time = layout.time or find_time(frame, free, layout)
    times: pd.Series | None = None
    if time:
        free.pop(time, None)
        times, parts = join_time(frame, time, list(free), layout)
        free = {name: kind for name, kind in free.items() if name not in parts}
        if (parts or not layout.time) and not layout.in_order:
            notes.append(f"Time: {quoted(time, *parts)} ({layout.option('time')}).")
    text = [name for name, kind in free.items() if kind == TEXT]
    numeric = [name for name, kind in free.items() if kind == NUMBER]
    if len(numeric) > 1 or layout.targets:
        numeric = [name for name in numeric if not _is_row_number(frame[name])]
    if time:
        numeric = [name for name in numeric if not _is_date_part(frame[name])] or numeric
    spare = numeric if len(numeric) > 1 or layout.targets else []
    codes = [name for name in spare if is_whole(frame[name]) or _is_coded(frame[name])]

    ids = layout.ids or _infer_ids(frame, text, codes, times, layout, notes)
    unplaced = [name for name in text + spare if name not in ids]
    if times is None:
        times = _check_undated(frame, unplaced, text, layout)
        notes.append(f"No dates: the rows are taken in order ({layout.option('time')}).")
    targets = layout.targets or _infer_target(frame, [n for n in numeric if n not in ids], layout)
    if not layout.targets:
        notes.append(f"Target: {quoted(*targets)} ({layout.option('targets')}).")
    if not layout.ids:
        labels = [name for name in text + codes if name not in ids + targets]
        _check_joined(frame, labels, ids, bool(time), layout)
    if unused := [name for name in free if name not in ids + targets]:
        notes.append(f"Ignored columns: {quoted(*unused)}.")
    return replace(layout, time=time, ids=ids, targets=targets), times


def _match_names(layout: Layout, names: list[str]) -> Layout:
    time = find_name(layout.time, names, layout.option("time")) if layout.time else None
    roles: dict[str, Any] = {}
    for role in COLUMN_ARGUMENTS:
        found = (find_name(name, names, layout.option(role)) for name in getattr(layout, role))
        roles[role] = tuple(dict.fromkeys(found))
    layout = replace(layout, time=time, **roles)
    for name in layout.columns:
        if layout.columns.count(name) > 1:
            raise TableError(f"Column {quoted(name)} is named twice. Give it one role.")
    return layout


def _is_row_number(column: pd.Series) -> bool:
    if len(column) < 3 or is_text(column) or not is_whole(column):
        return False
    numbers = column.to_numpy(float, na_value=np.nan)
    steps = np.diff(numbers)
    if column.name in (f"{UNNAMED}1", "Unnamed: 0") and (np.abs(steps) == 1).mean() > 0.5:
        return True
    return numbers[0] in (0, 1) and bool((steps == 1).all())


def _is_date_part(column: pd.Series) -> bool:
    units = ("year", "quarter", "month", "week", "day")
    return any(is_named(column.name, unit) for unit in units) and is_whole(column)


def _is_coded(column: pd.Series) -> bool:
    """Whether numbers may be labels, such as '12A' or '500 ml'."""
    return is_text(column) and bool(matches(column.iloc[:SAMPLE_ROWS], r"[\w ]*").all())


def _infer_target(frame: pd.DataFrame, numeric: list[str], layout: Layout) -> tuple[str, ...]:
    def is_setting(column: pd.Series) -> bool:
        """One value throughout, such as a list price. Zeros may be sales that never happened."""
        is_long = len(column) >= _FEWEST_CONSTANT_ROWS
        return is_long and column.nunique(dropna=False) == 1 and column.iloc[0] != 0

    if not numeric:
        raise TableError(
            f"No column of numbers is left to forecast among {quoted(*frame.columns)}. "
            f"Add one, or name it with {layout.option('targets')}."
        )
    if len(numeric) > 1:
        numeric = [n for n in numeric if is_text(frame[n]) or not is_setting(frame[n])] or numeric
    if len(numeric) > 1:
        raise TableError(
            f"Several columns hold numbers: {quoted(*numeric)}. "
            f"Choose with {layout.option('targets')}."
        )
    return tuple(numeric)


def _infer_ids(
    frame: pd.DataFrame,
    text: list[str],
    numbers: list[str],
    times: pd.Series | None,
    layout: Layout,
    notes: list[str],
) -> tuple[str, ...]:
    columns = {name: filled_down(frame[name]) for name in text + numbers}
    codes = pd.DataFrame(
        {
            name: pd.factorize(column, use_na_sentinel=False)[0]
            for name, column in columns.items()
            if is_empty(column).mean() < _BLANK_ID_SHARE
        }
    )
    codes = codes.loc[:, (codes.max() > 0) & (codes.max() < len(codes) / 2)]
    if times is None:  # with no dates, only named series that stand in blocks can be recognised
        found = [
            name
            for name in text
            if name in codes and codes[name].is_monotonic_increasing
            if not is_empty(frame[name]).any() and not _is_calendar(frame[name])
        ]
    else:
        moments = pd.factorize(times, use_na_sentinel=False)[0]
        # Among transactions, a column of many values sets most rows apart by chance.
        found = _telling_apart(codes, moments, slack=0 if layout.aggregate else _REPEATS_LEFT)
        parts = [name for name in found if is_unread_part(columns[name], times)]
        if parts and not layout.in_order:
            raise TableError(
                f"Column {quoted(parts[0])} could divide each {quoted(times.name)} or tell series "
                f"apart. Pass {layout.option('in_order', True)} or "
                f"{layout.option('ids', parts[0])}."
            )
        found = [name for name in found if name not in parts]
    if ids := tuple(name for name in frame.columns if name in found):
        notes.append(f"Series ids: {quoted(*ids)} ({layout.option('ids')}).")
    return ids


def _telling_apart(codes: pd.DataFrame, moments: np.ndarray, slack: float) -> list[str]:
    """The fewest columns that leave at most a share ``slack`` of the repeats. The first win."""
    repeats = len(moments) - moments.max() - 1
    if repeats < len(moments) / 10:  # a few repeats are mistakes, or a clock change
        return []
    most_at_once = np.bincount(moments).max()
    sizes = {str(name): column.max() + 1.0 for name, column in codes.items()}
    names = [name for name, size in sizes.items() if size <= 2 * most_at_once][:_MOST_CANDIDATES]
    for count in range(1, _MOST_IDS + 1):
        found: list[tuple[int, int, int, list[str]]] = []
        for ids in map(list, combinations(names, count)):
            if np.prod([sizes[name] for name in ids]) < most_at_once / 2:
                continue
            series = codes.groupby(ids, sort=False).ngroup().to_numpy()
            left = pd.Series(series * len(moments) + moments).duplicated().sum()
            # Far more series than any date has rows means that a measurement was taken for an id.
            if left <= repeats * slack and series.max() < 2 * most_at_once:
                found.append((left, series.max(), len(found), ids))
        if found:
            return min(found)[-1]
    return []


def _check_undated(
    frame: pd.DataFrame, unplaced: list[str], text: list[str], layout: Layout
) -> pd.Series | None:
    """Refuse to take the rows in order unasked while a column may give another order."""
    labels = [
        frame[name] for name in unplaced if _labels_rows(frame[name]) or _counts_time(frame[name])
    ]
    if layout.in_order:
        return labels[0] if labels else None
    in_order = f"pass {layout.option('in_order', True)}"
    is_wide = frame.shape[1] > _MOST_NARROW_COLUMNS
    if is_wide and (frame.shape[1] > len(frame) or (labels and labels[0].name in text)):
        raise TableError(
            f"Each row may be a series: column {quoted(frame.columns[0])} holds no dates that can "
            "be read, nor does the header. Put dates or 1, 2, 3 in the header. If each row is a "
            f"step in time instead, {in_order}."
        )
    if labels:
        raise TableError(
            f"Column {quoted(labels[0].name)} may hold the time, but "
            f"{quoted(as_text(labels[0].iloc[:1]).iloc[0])} is not in a known form. Name it with "
            f"{layout.option('time')} and {layout.option('date_format')}, or {in_order}."
        )
    return None


def _labels_rows(column: pd.Series) -> bool:
    if not is_text(column) or is_empty(column).mean() > 0.5:
        return False
    labels = column[~is_empty(column)].drop_duplicates()
    if len(labels) < 2 or is_number(labels.iloc[:SAMPLE_ROWS]).mean() > 0.5:
        return False
    like_dates = _is_calendar(labels) or matches(labels, r".*\d\D+\d.*").all()
    return bool(like_dates or len(labels) > len(column) / 2)


def _counts_time(column: pd.Series) -> bool:
    if is_text(column) or len(column) < 5:
        return False
    steps = np.diff(column.to_numpy(float, na_value=np.nan))
    usual = np.median(np.nan_to_num(steps))
    even = (np.abs(steps - usual) < abs(usual) * _STEP_TOLERANCE).mean() > _EVEN_SHARE
    return bool(even or (is_whole(column) and (steps * usual > 0).all()))


def _is_calendar(column: pd.Series) -> bool:
    labels = as_text(column.iloc[:SAMPLE_ROWS])
    return is_time_name(column.name) or bool(matches(labels, _CALENDAR_LABEL).all())


def _check_joined(
    frame: pd.DataFrame, labels: list[str], ids: tuple[str, ...], dated: bool, layout: Layout
) -> None:
    """Refuse to make one series of rows that a column seems to assign to several."""
    labels = [name for name in labels if is_empty(frame[name]).mean() < _BLANK_ID_SHARE]
    labels = [name for name in labels if not _is_calendar(frame[name])]
    labels = [name for name in labels if not _MEASURE_WORDS & set(words(name))]
    if not labels:
        return
    series = np.zeros(len(frame), dtype=int)
    for name in ids:
        series = pd.factorize(series * len(frame) + pd.factorize(filled_down(frame[name]))[0])[0]
    order = np.argsort(series, kind="stable")
    suspects = []
    for name in labels:
        codes, values = pd.factorize(frame[name])
        if len(values) > len(frame) / 3:
            continue
        groups = pd.factorize((series * len(frame) + codes)[order])[0]
        if (np.bincount(groups) >= 3).sum() <= series.max() + 1:
            continue
        in_blocks = (np.diff(groups) >= 0).all()
        in_turn = (codes[len(values) :] == codes[: -len(values)]).all()
        if set(values) == {0, 1} and (dated or not in_blocks):
            continue  # a switch, such as a promotion
        if in_blocks or layout.aggregate or (not dated and (in_turn or is_text(frame[name]))):
            suspects.append(name)
    if suspects:
        raise TableError(
            f"The values of {quoted(*suspects)} repeat like series ids. Pass "
            f"{layout.option('ids', [*ids, suspects[0]])} for a series each, or "
            f"{layout.option('ignored', suspects)} to join them."
        )
