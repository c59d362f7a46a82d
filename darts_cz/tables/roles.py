"""Decide which columns hold the time, the series ids and the targets."""

import re
from dataclasses import replace
from itertools import combinations

import numpy as np
import pandas as pd

from .body import BLANK, DATE, DATE_NAMES, NUMBER, TEXT, UNNAMED, cell_kinds
from .dates import CLOCK, is_packed_date, is_serial
from .model import Layout, TableError, find_name, folded, quoted
from .numbers import is_blank

STEP_NAMES = {"step", "t", "timestep", "time step", "time_step", "time_idx"}
WHOLE = r"-?\d{1,15}"
# What may follow a year in columns of its own, and the letter that marks it in a date.
_YEAR_PARTS = [{"month": "", "day": ""}, {"week": "W"}, {"quarter": "Q"}]


def assign_roles(
    body: pd.DataFrame, layout: Layout, notes: list[str]
) -> tuple[Layout, pd.Series | None]:
    """Return the layout with every role filled in, and each row's time as text."""
    layout = _match_flags(layout, list(body.columns))
    kinds = _column_kinds(body, layout.date_format)
    free = {name: kind for name, kind in kinds.items() if name not in layout.columns}
    time = layout.time or _time_column(body, free, has_target=bool(layout.targets))
    times = None
    if time:
        free.pop(time, None)
        times, parts = _join_time(body, time, list(free))
        free = {name: kind for name, kind in free.items() if name not in parts}
        if parts or not layout.time:
            notes.append(f"Time: {quoted(time, *parts)} (--time).")
    else:
        notes.append("No dates found: the rows are taken in order, oldest first (--time).")

    numeric = [name for name, kind in free.items() if kind == NUMBER]
    if len(numeric) > 1 or layout.targets:
        numeric = [name for name in numeric if not _is_row_number(body[name])]
    ids = layout.ids
    if not ids:
        candidates = [name for name, kind in free.items() if kind == TEXT]
        if times is not None and (len(numeric) > 1 or layout.targets):
            candidates += [name for name in numeric if not body[name].str.contains("[.,]").any()]
        found = _id_columns(body[candidates], times)
        ids = tuple(name for name in body.columns if name in found)
        if ids:
            notes.append(f"Series ids: {quoted(*ids)} (--id).")

    targets = layout.targets or tuple(name for name in numeric if name not in ids)
    if not targets:
        raise TableError(
            f"No column of numbers is left to forecast among {quoted(*body.columns)}. "
            "Add one, or name it with --target."
        )
    if not layout.targets:
        if len(targets) > 1:
            raise TableError(
                f"Several columns hold numbers: {quoted(*targets)}. Choose with --target."
            )
        notes.append(f"Target: {quoted(*targets)} (--target).")
    unused = [name for name in free if name not in ids + targets]
    if unused:
        hint = "" if time or ids else " If one of them tells series apart, pass --id."
        notes.append(f"Ignored columns: {quoted(*unused)}.{hint}")
    return replace(layout, time=time, ids=ids, targets=targets), times


def _match_flags(layout: Layout, names: list[str]) -> Layout:
    def match(wanted: tuple[str, ...], flag: str) -> tuple[str, ...]:
        return tuple(dict.fromkeys(find_name(name, names, flag) for name in wanted))

    layout = replace(
        layout,
        time=find_name(layout.time, names, "--time") if layout.time else None,
        targets=match(layout.targets, "--target"),
        ids=match(layout.ids, "--id"),
        past_covariates=match(layout.past_covariates, "--past-covariate"),
        future_covariates=match(layout.future_covariates, "--future-covariate"),
    )
    for name in layout.columns:
        if layout.columns.count(name) > 1:
            raise TableError(f"Two flags name column {quoted(name)}. Give it one role.")
    return layout


def _column_kinds(body: pd.DataFrame, date_format: str | None) -> dict[str, str]:
    """The commonest kind of cell in each column, from a sample spread over its length."""
    samples = {}
    for name in body.columns:
        filled = body[name][~is_blank(body[name])]
        samples[name] = filled.iloc[:: len(filled) // 100 + 1].reset_index(drop=True)
    kinds = cell_kinds(pd.DataFrame(samples, dtype=str).fillna(""), date_format)
    return {
        name: next(iter(kinds[name][kinds[name] != BLANK].mode()), BLANK) for name in body.columns
    }


def _time_column(body: pd.DataFrame, free: dict[str, str], has_target: bool) -> str | None:
    keys = dict(zip(free, folded(free), strict=True))
    dated = [name for name, kind in free.items() if kind == DATE]
    if dated:
        return max(dated, key=lambda name: (keys[name] in DATE_NAMES, body[name].nunique()))
    numeric = [name for name, kind in free.items() if kind == NUMBER]
    if len(numeric) == 1 and not has_target:
        numeric = []
    text = [name for name, kind in free.items() if kind == TEXT]
    packed = [name for name in numeric if is_packed_date(body[name][:1000])]
    named = [
        name
        for name in numeric + text
        if keys[name] in DATE_NAMES | STEP_NAMES or "date" in re.split("[ _]", keys[name])
        if name in text or _could_count_time(body[name])
    ]
    named.sort(key=lambda name: (keys[name] != "year", body.columns.get_loc(name)))
    years = [name for name in numeric if _is_run_of_years(body[name])]
    # Dates that cannot be read are refused, since their rows may not be in order.
    unread = [
        name
        for name in text
        if body[name].str.contains(r"\b(?:19|20)\d\d\b").all() and body[name].nunique() > 1
    ]
    return next(iter(packed + named + years + unread), None)


def _could_count_time(cells: pd.Series) -> bool:
    steps_or_months = cells.str.fullmatch(WHOLE + r"|\d{4}\.\d\d|\d\d\.\d{4}")
    return steps_or_months.mean() > 0.9 or is_serial(cells)


def _is_run_of_years(cells: pd.Series) -> bool:
    if not cells.str.fullmatch(r"(?:1[6-9]|20)\d\d").all():
        return False
    return bool(cells.astype(int).diff().abs().median() == 1) if len(cells) > 2 else False


def _join_time(body: pd.DataFrame, time: str, free: list[str]) -> tuple[pd.Series, list[str]]:
    """Join a time that is spread over columns, whose parts would otherwise pass for ids."""
    by_key = dict(zip(folded(free), free, strict=True))
    times = body[time]
    parts: list[str] = []
    if folded([time]) == ["year"]:
        for marks in _YEAR_PARTS:
            if not parts and next(iter(marks)) in by_key:
                for key in filter(by_key.__contains__, marks):
                    parts.append(by_key[key])
                    times = times + "-" + marks[key] + body[by_key[key]].str.lstrip("QqWw")
    if times.duplicated().any():
        clocks = {name: body[name] for name in free if re.match(CLOCK, body[name].iloc[0])}
        if "hour" in by_key:
            clocks.setdefault(by_key["hour"], body[by_key["hour"]] + ":00")
        days = times.str.replace("[ T]00:00(:00)?$", "", regex=True)
        if clocks and not days.str.contains(":").any():
            parts.append(next(iter(clocks)))
            times = days + " " + clocks[parts[-1]]
    return times.rename(time), parts


def _is_row_number(cells: pd.Series) -> bool:
    if len(cells) < 3 or not cells.str.fullmatch(WHOLE).all():
        return False
    numbers = cells.astype("int64").to_numpy()
    if cells.name in (f"{UNNAMED}1", "Unnamed: 0") and (np.abs(np.diff(numbers)) == 1).mean() > 0.5:
        return True
    return numbers[0] in (0, 1) and bool((np.diff(numbers) == 1).all())


def _id_columns(candidates: pd.DataFrame, times: pd.Series | None) -> tuple[str, ...]:
    """The fewest columns that tell repeated dates apart. Earlier candidates win ties."""
    codes = pd.DataFrame(
        {name: pd.factorize(cells)[0] for name, cells in candidates.items() if (cells != "").all()}
    )
    sizes = {str(name): column.max() + 1 for name, column in codes.items()}
    names = [name for name, size in sizes.items() if 1 < size <= len(codes) / 2]
    if times is None:  # with no dates, only series that stand in blocks can be recognised
        return tuple(name for name in names if codes[name].is_monotonic_increasing)
    moments = pd.factorize(times)[0]
    repeats = len(moments) - moments.max() - 1
    if repeats < len(moments) / 10:  # a few repeats are mistakes, or a clock change
        return ()
    most_at_once = np.bincount(moments).max()
    names = [name for name in names if sizes[name] <= 2 * most_at_once][:10]
    for count in range(1, 5):
        found: list[tuple[int, int, int, tuple[str, ...]]] = []
        for ids in combinations(names, count):
            if np.prod([float(sizes[name]) for name in ids]) < most_at_once / 2:
                continue
            series = codes.groupby(list(ids), sort=False).ngroup().to_numpy()
            left = pd.Series(series * len(moments) + moments).duplicated().sum()
            # Far more series than any date has rows means that a measurement was taken for an id.
            if left <= repeats / 10 and series.max() < 2 * most_at_once:
                found.append((left, series.max(), len(found), ids))
        if found:
            return min(found)[-1]
    return ()
