"""The commands, their flags and their errors."""

import io
import sys
from pathlib import Path
from typing import Any

import click

from darts_cz.cli import options, start
from darts_cz.files import write_atomically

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
@options.planning_options
@options.model_options(repeatable=False)
@options.table_options
def forecast(output: Path | None, report: Path | None, save: Path | None, **flags: Any) -> None:
    """Train on all of FILE, and print the forecast as CSV."""
    asks_totals = flags["totals"] or flags["totals_by"] or flags["totals_freq"]
    if asks_totals and flags["explain"]:
        raise click.UsageError("--explain and the totals are different tables: ask for one.")
    if flags["load"]:
        forecaster, newer = start.loaded(flags, [output, report], save)
        told = 0
    else:
        forecaster, table = start.unfitted(flags, [output, report, save], [flags["augment"]])
        forecaster, newer, told = forecaster.fit(table), None, len(table.notes)
    try:
        if asks_totals:
            result = forecaster.totals(flags["totals_by"] or None, flags["totals_freq"], data=newer)
        else:
            result = forecaster.explain(newer) if flags["explain"] else forecaster.predict(newer)
        for note in forecaster.notes[told:]:
            click.echo(note, err=True)
        _write(result, output, ".json" if flags["as_json"] else ".csv")
    finally:
        if save:  # Whatever went wrong above, the training is not lost.
            forecaster.save(save)
            click.echo(f"Wrote {save}.", err=True)
    if report:
        forecaster.to_html(report, newer)
        click.echo(f"Wrote {report}.", err=True)


@main.command()
@click.argument("file", type=options.TABLE, required=False)
@click.option("--augment", multiple=True, metavar="SPEC", help="Repeatable. [default: auto and cz]")
@click.option("--seeds", type=options.COUNT, default=5, show_default=True)
@click.option(
    "--against", multiple=True, metavar="COLUMN", help="A column of your own forecasts to score."
)
@options.output_option("--forecasts", "Write every test forecast, beside the actual, here.")
@options.output_option("--report", "Write an HTML report here.")
@options.model_options(repeatable=True)
@options.backtest_options
@options.table_options
def compare(
    augment: tuple[str, ...], report: Path | None, forecasts: Path | None, **flags: Any
) -> None:
    """Backtest what forecast would deliver for FILE, or for a built-in series."""
    flags["ignored"] += flags["against"]
    forecaster, table = start.unfitted(flags, [report, forecasts], augment)
    from darts_cz.cli import output
    from darts_cz.evaluation.compare import DEFAULT_CANDIDATES

    asked = _backtest_arguments(flags) | {"models": flags["models"] + flags["against"]}
    usual = None if flags["against"] else DEFAULT_CANDIDATES
    result = forecaster.backtest(table, augment=augment or usual, **asked)
    click.echo(output.comparison_json(result) if flags["as_json"] else repr(result))
    if forecasts:
        _write(result.forecasts(), forecasts, ".csv")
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
    forecaster, table = start.unfitted(flags, [], augment)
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
    forecaster, table = start.unfitted(flags, [output], [flags["augment"]])
    from darts_cz.evaluation.preview import preview
    from darts_cz.forecasting.inputs import data_of

    data, horizon = data_of(table), forecaster.horizon
    length = forecaster._pipeline.window_length(table, data)
    figure = preview(data.series, forecaster.augment, length, horizon, seed=flags["random_state"])
    image = io.BytesIO()
    figure.savefig(image, format=output.suffix[1:] or "png", dpi=130)
    write_atomically(output, image.getvalue())
    click.echo(f"Wrote {output}.", err=True)


def _write(result: Any, output: Path | None, usual_suffix: str) -> None:
    from darts_cz.cli.output import table_bytes

    if output is not None:
        try:
            suffix = output.suffix if output.suffix.lower() in OWN_FORMATS else usual_suffix
            write_atomically(output, table_bytes(result, suffix))
        except (OSError, ValueError):
            _write(result, None, usual_suffix)  # The training is not lost.
            raise
        click.echo(f"Wrote {output}.", err=True)
    else:
        click.echo(table_bytes(result, usual_suffix).decode(), nl=False)


def _backtest_arguments(flags: dict[str, Any]) -> dict[str, Any]:
    return {name: flags[name] for name in ("seeds", "split", "stride", "metric", "n_jobs", "cache")}
