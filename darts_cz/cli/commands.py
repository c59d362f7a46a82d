"""The commands, their flags and their errors."""

import io
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from darts_cz.cli import options
from darts_cz.files import write_atomically

if TYPE_CHECKING:
    from darts_cz.forecasting.forecaster import Forecaster
    from darts_cz.tables import Table

BUILT_IN_HORIZON = 12
OWN_FORMATS = (".json", ".parquet", ".pq", ".xlsx")


class Commands(click.Group):
    def invoke(self, context: click.Context) -> Any:
        try:
            return super().invoke(context)
        except BrokenPipeError:
            raise  # Click ends quietly, as `| head` expects.
        except (ValueError, OSError, ImportError) as error:
            raise click.ClickException(str(error)) from error


@click.group(cls=Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="darts-cz")
def main() -> None:
    """Forecast a CSV, Excel or Parquet table with augmentation, and see whether it helps.

    Give - as the file to read CSV from standard input.
    """
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")


@main.command()
@click.argument("file", type=options.TABLE)
@options.draw_options
@options.output_option("--output", "A CSV, .xlsx or .parquet file to write, in place of stdout.")
@options.output_option("--report", "Write an HTML page with the forecast and its backtest here.")
@options.model_options(repeatable=False)
@options.table_options
def forecast(output: Path | None, report: Path | None, **flags: Any) -> None:
    """Train on all of FILE, and print the forecast as CSV."""
    forecaster, table = _start(flags, [output, report], [flags["augment"]])
    from darts_cz.cli.output import table_bytes

    result = forecaster.fit(table).predict()
    for note in forecaster.notes[len(table.notes) :]:
        click.echo(note, err=True)
    usual = ".json" if flags["as_json"] else ".csv"
    text = table_bytes(result, usual)
    if output is None:
        click.echo(text.decode(), nl=False)
    else:
        try:
            suffix = output.suffix if output.suffix.lower() in OWN_FORMATS else usual
            write_atomically(output, table_bytes(result, suffix))
        except (OSError, ValueError):
            click.echo(text.decode(), nl=False)  # The training is not lost.
            raise
        click.echo(f"Wrote {output}.", err=True)
    if report:
        forecaster.to_html(report)
        click.echo(f"Wrote {report}.", err=True)


@main.command()
@click.argument("file", type=options.TABLE, required=False)
@click.option("--augment", multiple=True, metavar="SPEC", help="Repeatable. [default: auto and cz]")
@click.option("--seeds", type=options.COUNT, default=5, show_default=True)
@options.output_option("--report", "Write an HTML report here.")
@options.model_options(repeatable=True)
@options.backtest_options
@options.table_options
def compare(augment: tuple[str, ...], report: Path | None, **flags: Any) -> None:
    """Backtest what forecast would deliver for FILE, or for a built-in series."""
    forecaster, table = _start(flags, [report], augment)
    from darts_cz.cli import output
    from darts_cz.evaluation.compare import DEFAULT_CANDIDATES

    asked = _backtest_arguments(flags) | {"models": flags["models"]}
    result = forecaster.backtest(table, augment=augment or DEFAULT_CANDIDATES, **asked)
    click.echo(output.comparison_json(result) if flags["as_json"] else repr(result))
    if report:
        result.to_html(report)
        click.echo(f"Wrote {report}.", err=True)


@main.command()
@click.argument("file", type=options.TABLE, required=False)
@click.option("--augment", multiple=True, metavar="SPEC", help="Search only these. Repeatable.")
@click.option("--trials", type=options.COUNT, default=40, show_default=True)
@click.option("--seeds", type=options.COUNT, default=3, show_default=True)
@options.model_options(repeatable=False)
@options.backtest_options
@options.table_options
def tune(augment: tuple[str, ...], trials: int, **flags: Any) -> None:
    """Search for the best augmenter for FILE, without reading its test period."""
    forecaster, table = _start(flags, [], augment)
    from darts_cz.cli import output

    study = forecaster.tune(table, trials, augment=augment or None, **_backtest_arguments(flags))
    click.echo(output.study_json(study) if flags["as_json"] else repr(study))


@main.command()
@click.argument("file", type=options.TABLE, required=False)
@options.draw_options
@options.output_option("--output", "A .png, .svg or .pdf file. [default: preview.png]")
@options.window_options
@options.table_options
def preview(output: Path | None, **flags: Any) -> None:
    """Draw what an augmenter does to the windows of FILE."""
    output = output or Path("preview.png")
    forecaster, table = _start(flags, [output], [flags["augment"]])
    from darts_cz.evaluation.preview import preview
    from darts_cz.forecasting.inputs import data_of
    from darts_cz.forecasting.presets import Preset

    data, horizon = data_of(table), forecaster.horizon
    [length] = Preset.of(data, horizon, "nbeats", flags["input_length"], None, table.layout).lengths
    figure = preview(data.series, forecaster.augment, length, horizon, seed=flags["random_state"])
    image = io.BytesIO()
    figure.savefig(image, format=output.suffix[1:] or "png", dpi=130)
    write_atomically(output, image.getvalue())
    click.echo(f"Wrote {output}.", err=True)


def _start(
    flags: dict[str, Any], destinations: list[Path | None], augment: Any
) -> tuple["Forecaster", "Table"]:
    """Check the cheap things first, so that a mistake is told before Darts has loaded."""
    file, written = flags["file"], [path.resolve() for path in destinations if path]
    if file and flags["horizon"] is None:
        raise click.UsageError("Missing option '--horizon': how many steps to forecast.")
    if len(set(written)) < len(written):
        raise click.UsageError("--output and --report name the same file.")
    for path in written:
        if file and file.exists() and path.exists() and path.samefile(file):
            raise click.UsageError(f"{path.name} is the input table: choose another file to write.")
    from darts_cz.cli.source import load_table

    table = load_table(flags)
    from darts_cz.augmenters import parse

    for text in augment:
        parse(text)
    from darts_cz.forecasting.forecaster import SETTINGS, Forecaster

    settings = {name: flags[name] for name in (*SETTINGS, "augment") if flags.get(name)}
    return Forecaster(settings.pop("horizon", BUILT_IN_HORIZON), **settings), table


def _backtest_arguments(flags: dict[str, Any]) -> dict[str, Any]:
    return {name: flags[name] for name in ("seeds", "split", "stride", "metric", "n_jobs", "cache")}
