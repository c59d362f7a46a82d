"""What the reader takes, returns and raises."""

import shlex
from collections.abc import Iterable
from dataclasses import dataclass, field, fields, replace
from datetime import tzinfo
from typing import Any, Literal

import pandas as pd
import psutil

from .stacked import Frames

# The whole table is held in memory, where reading it takes many times the file's size.
_MEMORY = psutil.virtual_memory().total
MAX_BYTES, MAX_ROWS, MAX_CELLS = _MEMORY // 20, _MEMORY // 600, _MEMORY // 80
MAX_STEPS = 5_000_000  # more dates, or more rows to fill, most likely come from a mistyped date
WORKBOOK_DIGITS = 15  # A spreadsheet rounds longer numbers.
_MOST_QUOTED, _LONGEST_QUOTED = 12, 40  # texts, and characters of each, to keep a message short
# The Python argument for each field that lists columns.
COLUMN_ARGUMENTS = {
    "targets": "target",
    "ids": "id",
    "ignored": "ignore",
    "past_covariates": "past_covariates",
    "future_covariates": "future_covariates",
    "static_covariates": "static_covariates",
}
_CHOICES = {
    "decimal": (".", ","),
    "fill": ("zero", "interpolate"),
    "aggregate": ("sum", "mean", "last"),
}


class TableError(ValueError):
    """The table cannot be read. The message gives the cause, the place and what to do."""


@dataclass(frozen=True)
class Layout:
    """The user's options. Whatever is left out is inferred."""

    time: str | None = None
    targets: tuple[str, ...] = ()
    ids: tuple[str, ...] = ()
    past_covariates: tuple[str, ...] = ()
    future_covariates: tuple[str, ...] = ()
    static_covariates: tuple[str, ...] = ()
    ignored: tuple[str, ...] = ()
    freq: str | None = None
    aggregate: Literal["sum", "mean", "last"] | None = None
    in_order: bool = False
    fill: Literal["zero", "interpolate"] | None = None
    date_format: str | None = None
    decimal: str | None = None
    encoding: str | None = None
    sheet: str | None = None
    timezone: str | None = None
    text_covariates: tuple[str, ...] = ()
    integer_ids: tuple[str, ...] = ()
    flags: bool = False  # messages name the command line's flags, and not Python arguments

    def __post_init__(self) -> None:
        for name, choices in _CHOICES.items():
            if getattr(self, name) not in (None, *choices):
                raise TableError(f"{self.option(name)} takes one of {quoted(*choices)}.")
        if self.aggregate and not self.freq:
            raise TableError(
                f"{self.option('aggregate')} needs the length of a step, "
                f"such as {self.option('freq', 'D')}."
            )

    @classmethod
    def from_arguments(cls, **arguments: Any) -> "Layout":
        """Take the arguments as messages name them, such as ``target="y"`` or ``id=["a", "b"]``."""
        for name, argument in COLUMN_ARGUMENTS.items():
            if (given := arguments.pop(argument, None)) is not None:
                listed = [given] if isinstance(given, str | int) else given
                arguments[name] = tuple(map(str, listed))
        public = fields(cls)[:-3]  # users do not set the last three
        accepted = [COLUMN_ARGUMENTS.get(setting.name, setting.name) for setting in public]
        if unknown := arguments.keys() - {setting.name for setting in fields(cls)}:
            raise TableError(
                f"There is no argument {quoted(*unknown)}. Those for the table are: "
                f"{', '.join(accepted)}."
            )
        return cls(**arguments)

    def option(self, name: str, value: str | bool | list[str] | None = None) -> str:
        """How the caller would set a field: ``--fill zero``, or ``fill='zero'``."""
        argument = COLUMN_ARGUMENTS.get(name, name)
        if not self.flags:
            return f"{argument}={'' if value is None else repr(value)}"
        flag = "--" + argument.removesuffix("s").replace("_", "-")
        if value is None or isinstance(value, bool):
            return flag
        values = [value] if isinstance(value, str) else value
        return " ".join(f"{flag} {shlex.quote(text)}" for text in values)

    @property
    def covariates(self) -> tuple[str, ...]:
        return self.past_covariates + self.future_covariates + self.static_covariates

    @property
    def columns(self) -> tuple[str, ...]:
        """Every column that has a role."""
        time = (self.time,) if self.time else ()
        return time + self.ids + self.targets + self.covariates + self.ignored


NO_OPTIONS = Layout()


@dataclass(frozen=True)
class Calendar:
    """How an index differs from the dates that the file shows."""

    zone: tzinfo | None = None  # the index is in UTC, and the file in this zone
    show_offset: bool = True
    day_of_month: int | None = None  # the index is at month starts, and the file on this day

    def stamps(self, index: pd.Index) -> pd.Index:
        if not isinstance(index, pd.DatetimeIndex):
            return index
        if self.day_of_month:
            days = index.days_in_month.to_numpy().clip(max=self.day_of_month) - 1
            return index + pd.to_timedelta(days, unit="D")
        if self.zone:
            local = index.tz_localize("UTC").tz_convert(self.zone)
            return local if self.show_offset else local.tz_localize(None)
        return index


@dataclass(frozen=True)
class Table:
    """The series in a file or a DataFrame.

    Attributes
    ----------
    frames
        Each series by its id values, ``()`` for a lone one: float64 targets, then covariates,
        on a regular tz-naive index. Only the rows after the last target value can hold NaN.
    layout
        The options, with what was inferred filled in.
    notes
        Lines for the user on what was inferred, ignored or filled.
    held
        If gaps were interpolated, the frames with the last value held over them instead.
    labels
        For each other column that has one value in each series, such as a region: those values.
    source
        The DataFrame that it was made from, if that is still at hand.
    is_sample
        Whether these are only some of the user's series.
    """

    frames: Frames
    layout: Layout
    notes: list[str]
    calendar: Calendar = Calendar()
    held: Frames | None = None
    labels: dict[str, dict[tuple[str, ...], Any]] = field(default_factory=dict)
    source: pd.DataFrame | None = field(default=None, repr=False, compare=False)
    is_sample: bool = False

    def without_look_ahead(self) -> "Table":
        """For a backtest, since an interpolated value tells of the one after it."""
        return replace(self, frames=self.held, held=None) if self.held else self

    def stamps(self, index: pd.Index) -> pd.Index:
        """Turn index values, past or future, into dates as the file would show them."""
        return self.calendar.stamps(index)


def check_size(*, size: int = 0, rows: int = 0, columns: int = 0) -> None:
    for amount, limit, unit in [
        (size, MAX_BYTES, "bytes, unpacked"),
        (rows, MAX_ROWS, "rows"),
        (rows * columns, MAX_CELLS, "cells"),
    ]:
        if amount > limit:
            raise TableError(
                f"The table is over the limit of {limit:,} {unit}. "
                "That is what this machine's memory takes: keep only what you need."
            )


def quoted(*texts: object) -> str:
    """Cells or column names for a message, kept short."""
    shown = []
    for text in map(str, texts[:_MOST_QUOTED]):
        fits = len(text) <= _LONGEST_QUOTED
        shown.append(repr(text if fits else text[: _LONGEST_QUOTED - len("...")] + "..."))
    hidden = len(texts) - len(shown)
    return ", ".join(shown) + (f" and {hidden:,} more" if hidden else "")


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def folded(names: Iterable[str]) -> list[str]:
    """Names as they are compared, without regard to case or spacing."""
    return [" ".join(name.casefold().split()) for name in names]


def find_name(wanted: str, names: list[str], option: str) -> str:
    if wanted in names:
        return wanted
    matches = [name for name in names if folded([name]) == folded([wanted])]
    if len(matches) != 1:
        raise TableError(f"{option} {quoted(wanted)} is not one of {quoted(*names)}.")
    return matches[0]
