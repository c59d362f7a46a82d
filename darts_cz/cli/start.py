"""From the flags to a forecaster and its table.

The cheap things are checked first, so that a mistake is told before Darts has loaded.
"""

import gc
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click
from click.core import ParameterSource

if TYPE_CHECKING:
    from darts_cz.forecasting.forecaster import Forecaster
    from darts_cz.tables import Table

BUILT_IN_HORIZON = 12
# A saved model holds these, and the columns' roles. The other flags tell how to read or print.
FIXED_BY_THE_FIT = (
    *("model", "augment", "input_length", "epochs", "holidays", "pretrained", "random_state"),
    *("exclude", "bounds"),
)
READING = ("fill", "date_format", "decimal", "encoding", "sheet", "ignored")


def unfitted(
    flags: dict[str, Any], destinations: list[Path | None], augment: Iterable[str]
) -> tuple["Forecaster", "Table"]:
    if flags["file"] and flags["horizon"] is None:
        raise click.UsageError("Missing option '--horizon': how many steps to forecast.")
    _check_destinations(destinations, {"the input table": flags["file"]})
    from darts_cz.cli.source import layout_of, load_table

    table = load_table(flags)
    with _without_collecting():
        from darts_cz.augmenters import parse

        for text in augment:
            parse(text)
        from darts_cz.forecasting.forecaster import SETTINGS, Forecaster

    settings = {name: flags[name] for name in SETTINGS if flags.get(name)}
    forecaster = Forecaster(settings.pop("horizon", BUILT_IN_HORIZON), **settings)
    forecaster.layout = layout_of(flags)
    return forecaster, table


def loaded(
    flags: dict[str, Any], destinations: list[Path | None], save: Path | None
) -> tuple["Forecaster", "Table"]:
    if save:
        raise click.UsageError("--load trains nothing to --save. To refit, leave out --load.")
    _check_destinations(
        destinations, {"the input table": flags["file"], "the model": flags["load"]}
    )
    with _without_collecting():
        from darts_cz.cli.source import source_of
        from darts_cz.forecasting.forecaster import Forecaster
        from darts_cz.forecasting.inputs import newer_table

    forecaster = Forecaster.load(flags["load"])
    _check_same_settings(flags, forecaster)
    forecaster.quantiles = list(flags["quantiles"]) or forecaster.quantiles
    reading = {name: flags[name] for name in READING if flags[name]}
    layout = replace(forecaster.layout, flags=True, **reading)
    return forecaster, newer_table(source_of(flags), layout, forecaster._state[0])


@contextmanager
def _without_collecting() -> Iterator[None]:
    """Imports make a million objects that all stay, and each collection would visit them all."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()


def _check_same_settings(flags: dict[str, Any], forecaster: "Forecaster") -> None:
    """The flags of the fit may be repeated, so that one script serves both."""
    context = click.get_current_context()
    given = {
        name: flags[name]
        for name in ("horizon", *FIXED_BY_THE_FIT)
        if context.get_parameter_source(name) is not ParameterSource.DEFAULT
    }
    settings: dict[str, Any] = {"horizon": forecaster.horizon} | given
    asked = type(forecaster)(**settings)
    for parameter in context.command.params:
        name = parameter.name or ""
        if name in given and getattr(asked, name) != getattr(forecaster, name):
            raise click.UsageError(
                f"{parameter.opts[0]} differs from the saved model's. Leave it out, or fit anew."
            )


def _check_destinations(destinations: list[Path | None], read: dict[str, Path | None]) -> None:
    written = [path.resolve() for path in destinations if path]
    if len(set(written)) < len(written):
        raise click.UsageError("Two of the files to write, such as --output, name the same file.")
    for path in written:
        for what, file in read.items():
            if file and file.exists() and path.exists() and path.samefile(file):
                raise click.UsageError(f"{path.name} is {what}: choose another file to write.")
