"""The flags that several commands share."""

import os
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

ENSEMBLE = "ensemble"
MODELS = (
    "analog",
    "nbeats",
    "nhits",
    "tcn",
    "rnn",
    "blockrnn",
    "transformer",
    "tft",
    "dlinear",
    "nlinear",
    "tide",
    "tsmixer",
    "linear",
    "lightgbm",
    "chronos2",
)
NOT_WRITTEN = (".xls", ".xlsb", ".xlsm", ".ods", ".gz")
COUNT = click.IntRange(min=1)
TABLE = click.Path(exists=True, dir_okay=False, allow_dash=True, path_type=Path)
Decorator = Callable[[Callable[..., Any]], Callable[..., Any]]


def output_option(name: str, description: str) -> Decorator:
    def check(context: click.Context, _: object, path: Path | None) -> Path | None:
        # Found now, not after the training.
        if path is None or (path.exists() and not path.is_file()):
            return path
        if not (folder := path.resolve().parent).is_dir():
            raise click.BadParameter(f"the folder {path.parent} does not exist.")
        if not os.access(folder, os.W_OK):
            raise click.BadParameter(f"the folder {folder} is read-only.")
        if path.suffix.lower() in NOT_WRITTEN:
            raise click.BadParameter(f"{path.suffix} files are read, but not written.")
        return path

    kind = click.Path(dir_okay=False, writable=True, path_type=Path)
    return click.option(name, type=kind, callback=check, help=description)


def _quantiles(context: click.Context, _: object, given: tuple[str, ...]) -> tuple[float, ...]:
    share: click.ParamType = click.FloatRange(0.001, 0.999)
    words = ",".join(given).replace(",", " ").split()
    return tuple(sorted({round(share.convert(word, None, context), 3) for word in words}))


def _periods(context: click.Context, _: object, given: tuple[str, ...]) -> list[tuple[Any, ...]]:
    periods = []
    for text in given:
        series, names_one, period = text.rpartition("=")
        ends = [int(end) if end.isdigit() else end for end in period.split("..")]
        if len(ends) != 2:
            raise click.BadParameter(f"{text!r} is not like 2020-03-15..2020-06-30.")
        periods.append((series if names_one else None, *ends))
    return periods


def _bounds(context: click.Context, _: object, text: str | None) -> tuple[Any, ...] | None:
    if text is None:
        return None
    if text.count(",") != 1:
        raise click.BadParameter(f"{text!r} is not like 0,100. Either side may be left blank.")
    ends = (end.strip() for end in text.split(","))
    number: click.ParamType = click.FLOAT
    return tuple(number.convert(end, None, context) if end else None for end in ends)


def _split(context: click.Context, _: object, text: str | None) -> Any:
    if text is None:
        return None
    share: click.ParamType = click.FloatRange(0, 1, min_open=True)
    return (click.DateTime() if re.match(r"\d{4}-", text) else share).convert(text, None, context)


def _together(*options: Decorator) -> Decorator:
    def decorate(command: Callable[..., Any]) -> Callable[..., Any]:
        for option in reversed(options):
            command = option(command)
        return command

    return decorate


def _columns(flag: str, name: str, description: str) -> Decorator:
    return click.option(flag, name, multiple=True, metavar="COLUMN", help=description)


table_options = _together(
    click.option("--time", metavar="COLUMN", help="The column of dates."),
    _columns("--target", "targets", "A column to forecast. Repeatable."),
    _columns("--id", "ids", "A column that tells series apart. Repeatable."),
    _columns("--past-covariate", "past_covariates", "A column known up to now. Repeatable."),
    _columns("--future-covariate", "future_covariates", "A column known ahead. Repeatable."),
    _columns("--static-covariate", "static_covariates", "One value for each series. Repeatable."),
    _columns("--ignore", "ignored", "A column that plays no part. Repeatable."),
    click.option("--freq", help="The length of a step, such as h, D, B, W, M or Q."),
    click.option(
        "--aggregate",
        type=click.Choice(["sum", "mean", "last"]),
        help="Combine the rows in each step of --freq.",
    ),
    click.option("--in-order", is_flag=True, help="Count the rows as steps, and read no dates."),
    click.option("--fill", type=click.Choice(["zero", "interpolate"]), help="Fill missing dates."),
    click.option("--date-format", metavar="FORMAT", help="Such as %d/%m/%Y."),
    click.option("--decimal", type=click.Choice([".", ","]), help="The decimal mark."),
    click.option("--encoding", metavar="NAME", help="Of a text file, such as cp1250 or mac-roman."),
    click.option("--timezone", metavar="ZONE", help="Such as Europe/Paris."),
    click.option("--sheet", metavar="NAME", help="The sheet of a workbook."),
)
draw_options = _together(
    click.option("--augment", default="auto", show_default=True, metavar="SPEC"),
    click.option(
        "--seed", "random_state", type=click.IntRange(0, 2**32 - 1), default=0, show_default=True
    ),
)
window_options = _together(
    click.option("--horizon", type=COUNT, help="How many steps to forecast."),
    click.option("--input-length", type=COUNT, help="How many steps the model looks back."),
)
_training_options = _together(
    click.option("--epochs", type=COUNT, help="[default: chosen from the data]"),
    click.option("--pretrained", is_flag=True, help="Add Chronos-2, which downloads its weights."),
    click.option(
        "--exclude",
        multiple=True,
        callback=_periods,
        metavar="[ID=]FROM..TO",
        help="Leave a period out, of all series or of one. Repeatable.",
    ),
    click.option("--bounds", callback=_bounds, metavar="LOW,HIGH", help="Keep forecasts in these."),
    click.option("--holidays", metavar="COUNTRY", help="Use its holidays, such as US or DE-BY."),
    click.option(
        "--quantiles",
        multiple=True,
        callback=_quantiles,
        metavar="Q,Q",
        help="Forecast these quantiles too, such as 0.1,0.9.",
    ),
    click.option("--json", "as_json", is_flag=True, help="Print JSON."),
)
planning_options = _together(
    click.option("--totals", is_flag=True, help="Print each series' sum over the horizon."),
    _columns("--totals-by", "totals_by", "Print sums by this column, or by 'all'. Repeatable."),
    click.option("--totals-freq", metavar="FREQ", help="Print sums by period, such as W or M."),
    click.option("--explain", is_flag=True, help="Print each forecast's baseline and parts."),
    output_option("--save", "Write the fitted model here."),
    click.option(
        "--load",
        type=click.Path(exists=True, dir_okay=False, path_type=Path),
        help="Forecast with this model. FILE may hold only the rows since its fit.",
    ),
)
backtest_options = _together(
    click.option(
        "--split",
        callback=_split,
        metavar="SHARE|DATE",
        help="The share of the data before the test period, or its first date. [default: 0.8]",
    ),
    click.option("--stride", type=COUNT, help="The steps between test forecasts."),
    click.option("--metric", type=click.Choice(["rmse", "mae", "mse", "smape", "mase", "wape"])),
    click.option(
        "--jobs", "n_jobs", type=COUNT, help="How many fits run at once. [default: every core]"
    ),
    click.option(
        "--cache",
        type=click.Path(file_okay=False, path_type=Path),
        help="A folder that keeps finished fits, so that a rerun resumes.",
    ),
)


def model_options(repeatable: bool) -> Decorator:
    model = click.option(
        "--model",
        "models" if repeatable else "model",
        multiple=True,
        callback=None if repeatable else _at_most_one,
        type=click.Choice([ENSEMBLE, *MODELS], case_sensitive=False),
        help=f"{'Repeatable. ' if repeatable else ''}[default: {ENSEMBLE}]",
    )
    return _together(window_options, model, _training_options)


def _at_most_one(context: click.Context, _: object, given: tuple[str, ...]) -> str | None:
    if len(set(given)) > 1:
        raise click.BadParameter("give one here. The command compare takes several.")
    return given[0] if given else None
