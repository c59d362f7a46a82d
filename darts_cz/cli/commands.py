"""The commands, their flags and their errors."""

import io
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from darts_cz.cli import options

if TYPE_CHECKING:
    from darts_cz.cli.job import Job


class Commands(click.Group):
    def invoke(self, context: click.Context) -> Any:
        try:
            return super().invoke(context)
        except BrokenPipeError:
            raise  # Click ends quietly, as `| head` expects.
        except (ValueError, OSError) as error:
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
@click.argument("file", type=options.TABLE, required=False)
@click.option("--augment", multiple=True, metavar="SPEC", help="Repeatable. [default: auto and cz]")
@click.option("--seeds", type=options.COUNT, default=5, show_default=True)
@options.output_option("--report", "Write an HTML report here.")
@options.model_options
@options.backtest_options
@options.table_options
def compare(augment: tuple[str, ...], seeds: int, report: Path | None, **flags: Any) -> None:
    """Test whether augmentation helps on FILE, or on a built-in series."""
    job = _job(flags, report, augment)
    from darts_cz.cli import output
    from darts_cz.evaluation.compare import compare

    result = compare(augment=augment or None, seeds=seeds, **job.backtest_arguments())
    click.echo(output.comparison_json(result) if flags["as_json"] else repr(result))
    if report:
        result.to_html(report)
        click.echo(f"Wrote {report}.", err=True)


@main.command()
@click.argument("file", type=options.TABLE)
@options.draw_options
@options.output_option("--output", "Write here instead of to stdout.")
@options.model_options
@options.table_options
def forecast(augment: str, seed: int, output: Path | None, **flags: Any) -> None:
    """Train on all of FILE, and print the forecast as CSV."""
    job = _job(flags, output, (augment,))
    from darts_cz.cli.forecast import forecast_table
    from darts_cz.cli.output import table_csv, table_json
    from darts_cz.files import write_atomically

    text = (table_json if flags["as_json"] else table_csv)(forecast_table(job, augment, seed))
    if output is None:
        return click.echo(text, nl=False)
    try:
        write_atomically(output, text.encode())
    except OSError:
        click.echo(text, nl=False)  # The training is not lost.
        raise
    click.echo(f"Wrote {output}.", err=True)


@main.command()
@click.argument("file", type=options.TABLE, required=False)
@click.option("--augment", multiple=True, metavar="SPEC", help="Search only these. Repeatable.")
@click.option("--trials", type=options.COUNT, default=40, show_default=True)
@click.option("--seeds", type=options.COUNT, default=3, show_default=True)
@options.model_options
@options.backtest_options
@options.table_options
def tune(augment: tuple[str, ...], trials: int, seeds: int, **flags: Any) -> None:
    """Search for the best augmenter for FILE, without reading its test period."""
    job = _job(flags, None, augment)
    from darts_cz.cli import output
    from darts_cz.evaluation.tune import tune

    study = tune(n_trials=trials, augment=augment or None, seeds=seeds, **job.backtest_arguments())
    click.echo(output.study_json(study) if flags["as_json"] else repr(study))


@main.command()
@click.argument("file", type=options.TABLE, required=False)
@options.draw_options
@options.output_option("--output", "A .png, .svg or .pdf file. [default: preview.png]")
@options.window_options
@options.table_options
def preview(augment: str, seed: int, output: Path | None, **flags: Any) -> None:
    """Draw what an augmenter does to the windows of FILE."""
    output = output or Path("preview.png")
    job = _job(flags, output, (augment,))
    from darts_cz.evaluation.preview import preview
    from darts_cz.files import write_atomically

    figure = preview(job.data.series, augment, job.input_length(job.data), job.horizon, seed=seed)
    image = io.BytesIO()
    figure.savefig(image, format=output.suffix[1:] or "png", dpi=130)
    write_atomically(output, image.getvalue())
    click.echo(f"Wrote {output}.", err=True)


def _job(flags: dict[str, Any], destination: Path | None, augment: tuple[str, ...]) -> "Job":
    """Check the cheap things first, so that a mistake is told before Darts has loaded."""
    file = flags["file"]
    if file and flags["horizon"] is None:
        raise click.UsageError("Missing option '--horizon': how many steps to forecast.")
    on_disk = file and file.exists()  # and not '-'
    if on_disk and destination and destination.exists() and destination.samefile(file):
        raise click.UsageError(f"{destination} is the input table: choose another file to write.")
    from darts_cz.cli.source import load_table

    table = load_table(flags)
    from darts_cz.augmenters import parse

    for text in augment:
        parse(text)
    from darts_cz.cli.job import Job

    return Job(table, flags)
