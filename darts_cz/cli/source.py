"""The user's table, or the built-in series."""

import sys
from dataclasses import fields
from typing import Any

import click

from darts_cz.tables import Layout, Table, read_table
from darts_cz.tables.stacked import Frames


def load_table(flags: dict[str, Any]) -> Table:
    if flags["file"] is None:
        table = _built_in()
    else:
        table = read_table(source_of(flags), layout_of(flags))
        if "split" in flags and table.held:
            table.notes.append("Gaps hold their last value, so that no test sees the future.")
    for note in table.notes:
        click.echo(note, err=True)
    return table


def source_of(flags: dict[str, Any]) -> Any:
    return sys.stdin.buffer if str(flags["file"]) == "-" else flags["file"]


def layout_of(flags: dict[str, Any]) -> Layout:
    given = {field.name: flags[field.name] for field in fields(Layout) if field.name in flags}
    return Layout(**given, flags=True)


def _built_in() -> Table:
    from statsmodels.datasets import elec_equip

    frame = elec_equip.load().data.set_axis(["turnover"], axis="columns").asfreq("MS")
    note = (
        "No file given: using the euro area's turnover index for electrical equipment, monthly "
        "from 1995 to 2016 (Eurostat, via statsmodels)."
    )
    frames = Frames(frame.to_numpy(), frame.columns, frame.index, {(): (0, len(frame))})
    return Table(frames, Layout(time="month", targets=("turnover",), flags=True), [note])
