"""Turn times that run across the header into a column."""

from dataclasses import replace

import numpy as np
import pandas as pd

from .cells import UNNAMED, as_text, matches, replaced, strings, unique_names
from .dates import CLOCK, FEWEST_HEADER_DATES, MONTH_NAME, YEAR, is_date, is_packed_date
from .kinds import DATE, NUMBER, TEXT, TOTAL, column_kind
from .model import Layout, check_size, folded, quoted
from .numbers import read_numbers
from .time_columns import QUARTER_NAME, find_time

_STEP = r"(?:d|day|t|step|w|wk|week|m|month|p|period|h|hour)?[ _]?(\d{1,5})"
_PERIODS_IN_YEAR = (4, 12, 52, 53)  # quarters, months or weeks


def unpivot(frame: pd.DataFrame, layout: Layout, notes: list[str]) -> tuple[pd.DataFrame, Layout]:
    """Return a row for each value if the column names are times, and else the table as it is."""
    names = strings(frame.columns)
    free = ~matches(names, TOTAL) & ~np.isin(folded(names), folded(layout.ignored))
    unit, labels, across = _times_in(frame, names, free, layout)
    named = np.isin(folded(names), folded(layout.columns))
    if not across.any() or (across & named).any():
        return frame, layout
    # A mistyped date among the names is refused later, not left out.
    if unit in ("date", "year"):
        across |= free & (np.cumsum(across) > 0) & matches(names, r".*\d\d.*")
        # In a workbook, footnote letters stand in a column with no name beside each date.
        unnamed = names[matches(names, rf"{UNNAMED}\d+")]
        footnotes = [name for name in unnamed if column_kind(frame[name], None) != NUMBER]
        across &= ~names.isin(footnotes).to_numpy(bool)
    check_size(rows=len(frame) * across.sum())
    values = np.column_stack([read_numbers(frame[name], layout, notes) for name in names[across]])
    trailing = names[(np.cumsum(across) > 0) & ~across & ~named]
    summaries = [name for name in trailing if column_kind(frame[name], None) == NUMBER]
    left_out = (matches(names, TOTAL) & ~named) | names.isin(summaries).to_numpy(bool)
    kept = frame.loc[:, ~across & ~left_out]
    time, target = unique_names([*kept.columns, unit, "value"])[-2:]
    long = kept.take(np.repeat(np.arange(len(frame)), across.sum()))
    long[time] = labels[across].array.take(np.tile(np.arange(across.sum()), len(frame)))
    long[target] = values.ravel()
    first, *_, last = names[across]
    notes.append(f"The times run across the header, from {quoted(first)} to {quoted(last)}.")
    if left_out.any():
        notes.append(f"Left out as summaries: {quoted(*names[left_out])}.")
    time_column = time if unit in ("date", "year", "step") else None
    return long, replace(
        layout, time=layout.time or time_column, targets=layout.targets or (target,)
    )


def _times_in(
    frame: pd.DataFrame, names: pd.Series, free: np.ndarray, layout: Layout
) -> tuple[str, pd.Series, np.ndarray]:
    """What to call the times, each name as a time, and which of the names are times."""
    years = replaced(names, r"^\D*(\d{4})(?:\D*| \[.*\])$", r"\1")
    dates = is_date(names, layout.date_format) & free
    packed = names[matches(names, r"\d{6}|\d{8}")]
    if len(packed) and is_packed_date(packed):
        dates |= names.isin(packed).to_numpy(bool)
    if dates.sum() >= FEWEST_HEADER_DATES:
        return "date", names, dates
    for unit, pattern in [("month", MONTH_NAME), ("quarter", QUARTER_NAME), ("time", CLOCK)]:
        found = matches(names, pattern) & free
        if found.sum() >= min(_PERIODS_IN_YEAR):
            return unit, names, found
    steps = replaced(names, f"(?i)^{_STEP}$", r"\1")
    is_year, is_step = matches(years, YEAR) & free, matches(steps, r"\d{1,5}") & free
    numbers = steps[is_step].astype(int).to_numpy()
    counting = len(numbers) >= 3 and numbers[0] <= 1 and (np.diff(numbers) == 1).all()
    if counting or is_year.sum() >= 2:
        # Beside a column of dates, numbered columns are series.
        others = frame.columns[~(is_step if counting else is_year)]
        kinds = {name: column_kind(frame[name], layout.date_format) for name in others}
        time = find_time(frame, kinds, replace(layout, targets=("value",)))
        by_year = time and matches(as_text(frame[time]), YEAR).all()
        if counting and by_year and len(numbers) in _PERIODS_IN_YEAR:
            return "period", steps, is_step
        if counting and not time and (layout.ids or TEXT in kinds.values()):
            return "step", steps, is_step
        if not counting and not by_year and DATE not in kinds.values():
            return "year", years, is_year
    return "", names, np.zeros(len(names), dtype=bool)
