"""Lay the rows out as one regular frame for each series, refusing or filling the gaps."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pandas as pd

from . import model
from .model import Layout, TableError, counted, quoted
from .spacing import transactions_hint
from .stacked import Frames
from .timeline import Timeline

_CLOCK_CHANGE_HOURS = (23, 0, 1, 2, 3)  # clocks change around midnight or in the small hours


@dataclass(frozen=True)
class Places:
    """Names a place in the data for a message."""

    keys: list[tuple[str, ...]]
    timeline: Timeline

    def when(self, position: int) -> str:
        index = self.timeline.grid.index[position : position + 1]
        stamp = str(self.timeline.calendar.stamps(index)[0]).removesuffix(" 00:00:00")
        return f"step {stamp}" if isinstance(index, pd.RangeIndex) else stamp

    def __call__(self, series: int, position: int) -> str:
        key = self.keys[series]
        return self.when(position) + (f" in series {quoted(*key)}" if key else "")

    def clock_hint(self, position: int, layout: Layout) -> str:
        grid = self.timeline.grid
        local = grid.is_within_day and not self.timeline.calendar.zone
        if not local or grid.index[position].hour not in _CLOCK_CHANGE_HOURS:
            return ""
        example = layout.option("timezone", "Europe/Paris")
        return f" If the clocks changed then, name the zone, as in {example}."


def build_frames(
    values: np.ndarray, rows: pd.DataFrame, places: Places, layout: Layout, notes: list[str]
) -> tuple[Frames, Frames | None]:
    """Return a `Table`'s frames, and its held ones.

    ``rows`` has the ``series`` code and grid ``position`` of each row of ``values``.
    """
    _check_repeats(rows, places, layout)
    labels, rows = rows.index, rows.reset_index(drop=True)
    fill = layout.fill or ("zero" if layout.aggregate == "sum" else None)  # for missing rows
    targets = values[:, : len(layout.targets)]
    spans = _spans(targets, rows, places, replace(layout, fill=fill), notes)
    lengths = (spans.end - spans.start + 1).to_numpy()
    total = lengths.sum(dtype=float)
    if total - len(rows) > model.MAX_STEPS or total * values.shape[1] > model.MAX_CELLS:
        longest = spans.index[int(lengths.argmax())]
        raise TableError(
            "Filling the missing dates would pass the size limit: the rows run from "
            f"{places.when(spans.start[longest])} to {places(longest, spans.end[longest])}. "
            f"Check those dates, and {layout.option('freq')}." + transactions_hint(layout)
        )

    # All series lie end to end in one array, so that nothing below loops over them.
    spans["offset"] = lengths.cumsum() - lengths
    row_spans = spans.reindex(rows.series).set_axis(rows.index)
    kept = (rows.position >= row_spans.start).to_numpy()
    slots = (row_spans.offset + rows.position - row_spans.start)[kept].to_numpy(int)
    data = np.full((lengths.sum(), values.shape[1]), np.nan)
    data[slots] = values[kept]
    span_of = spans.loc[spans.index.repeat(lengths)]
    position = np.arange(len(data)) - span_of.offset + span_of.start
    row = np.full(len(data), -1)  # stays -1 where the file has no row for the date
    row[slots] = rows.index[kept]
    history = (position <= span_of.observed).to_numpy()
    edge = ((position == span_of.start) | (position == span_of.observed)).to_numpy()

    def place(slot: int) -> str:
        return places(position.index[slot], position.iloc[slot])

    zero, interpolate = (layout.option("fill", way) for way in ("zero", "interpolate"))
    absent = np.flatnonzero(history & (row < 0))
    if len(absent):
        missing = f"{counted(len(absent), 'missing row')}, the first for {place(absent[0])}"
        if not fill:
            raise TableError(
                f"The table has {missing}. Add them, or pass {zero} or {interpolate}."
                + places.clock_hint(position.iloc[absent[0]], layout)
                + (transactions_hint(layout) if len(absent) > len(rows) / 2 else "")
            )
        notes.append(f"Filled {missing} ({layout.option('fill', fill)}).")
    names = layout.targets + layout.covariates
    holds: list[tuple[np.ndarray, np.ndarray]] = []
    for name, column in zip(names, data.T, strict=True):
        blank = np.isnan(column) & history & (row >= 0)
        refused = blank if not layout.fill else blank & edge & (layout.fill == "interpolate")
        if refused.any():
            slot = int(refused.argmax())
            options = zero if edge[slot] else f"{zero} or {interpolate}"
            raise TableError(
                f"Row {labels[row[slot]]}: column {quoted(name)} has no value for {place(slot)}. "
                f"Enter one, or pass {options}."
            )
        if blank.any():
            blanks = f"{counted(blank.sum(), 'blank')} in {quoted(name)}"
            notes.append(f"Filled {blanks} ({layout.option('fill', fill)}).")
        if fill == "zero":
            column[blank] = 0
            if name in layout.targets:  # a day with no sales still had a price
                column[absent] = 0
        gaps, known = np.flatnonzero(np.isnan(column) & history), np.flatnonzero(~np.isnan(column))
        after = known.searchsorted(gaps)
        # A gap at the end of a series must not lean toward the start of the next one.
        between = position.index[known.take(after, mode="clip")] == position.index[gaps]
        held = column[known[np.maximum(after - 1, 0)]]
        column[gaps] = np.where(between, np.interp(gaps, known, column[known]), held)
        holds.append((gaps, held))

    index = places.timeline.grid.index
    columns = pd.Index(names)
    if isinstance(index, pd.DatetimeIndex):  # pandas 2 finds equal dates in two units unequal
        index = index.as_unit(pd.date_range("2000-01-01", periods=1).unit)
    keys = [places.keys[series] for series in spans.index]
    bounds = zip(spans.start.tolist(), (spans.end + 1).tolist(), strict=True)
    frames = partial(
        Frames, columns=columns, grid=index, spans=dict(zip(keys, bounds, strict=True))
    )
    if not any(len(gaps) for gaps, _ in holds):
        return frames(data), None
    with_holds = data.copy()
    for column, (gaps, held) in zip(with_holds.T, holds, strict=True):
        column[gaps] = held
    return frames(data), frames(with_holds)


def _check_repeats(rows: pd.DataFrame, places: Places, layout: Layout) -> None:
    # One number for each series and step: sorted rows then need no search.
    cells = pd.Index(rows.series * len(places.timeline.grid.index) + rows.position)
    if len(repeats := rows[cells.duplicated()]):
        first = rows.index[(rows.to_numpy() == repeats.to_numpy()[0]).all(axis=1)][0]
        raise TableError(
            f"Rows {first} and {repeats.index[0]} are both for {places(*repeats.iloc[0])}. Keep "
            f"one, or name the columns that tell series apart with {layout.option('ids')}."
            + places.clock_hint(repeats.position.iloc[0], layout)
            + transactions_hint(layout)
        )


def _spans(
    targets: np.ndarray, rows: pd.DataFrame, places: Places, layout: Layout, notes: list[str]
) -> pd.DataFrame:
    """For each series: where it starts, where it is last observed, and where its rows end."""
    known = ~np.isnan(targets)
    spans = pd.DataFrame(
        {
            "start": rows[known.all(axis=1)].groupby("series").position.min(),
            "observed": rows[known.any(axis=1)].groupby("series").position.max(),
            "end": rows.groupby("series").position.max(),
        }
    )
    empty = spans.start.isna()
    if empty.all():
        raise TableError(
            f"No row has a value for {quoted(*layout.targets)}. Check {layout.option('targets')}."
        )
    if empty.any():
        names = ["/".join(places.keys[series]) for series in spans.index[empty]]
        notes.append(f"Left out series with no target values: {quoted(*names)}.")
    if layout.fill == "zero" and layout.time and not layout.in_order:
        # A sales export has no row for a week without sales, at the end as anywhere else.
        later = rows[rows.position > rows.series.map(spans.observed)]
        before_next = later.groupby("series").position.min().reindex(spans.index) - 1
        spans["observed"] = np.fmin(before_next, spans.observed.max())
        spans["end"] = np.fmax(spans.end, spans.observed)
    if early := (rows.position < rows.series.map(spans.start)).sum():
        notes.append(f"Dropped {counted(early, 'row')} with a blank target at the start.")
    if late := (rows.position > rows.series.map(spans.observed)).sum():
        notes.append(f"Took {counted(late, 'row')} with a blank target at the end as the future.")
    return spans[~empty].astype("int64")
