"""A comparison as HTML: a fragment for notebooks, and a page that stands alone."""

import base64
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from jinja2 import Environment, PackageLoader

from darts_cz.reports.plots import NotebookFigure

if TYPE_CHECKING:
    from darts_cz.evaluation.comparison import Comparison

_TEMPLATES = Environment(loader=PackageLoader("darts_cz.reports"), autoescape=True)


def rounded(table: pd.DataFrame) -> pd.DataFrame:
    """The table as text, with no more digits than mean something."""

    def significant(value: float) -> str:
        return np.format_float_positional(value, 4, fractional=False, trim="-")

    ratio = "{:.3f}".format
    formats = {"error": significant, "width": significant, "verdict": str}
    formats |= {"coverage": "{:.1%}".format, "seconds": "{:.1f}".format}
    text = table.apply(lambda column: column.map(formats.get(column.name, ratio)))
    text = text.where(table.notna(), "").mask(table.isin([np.inf]), "inf")
    text.loc["none", ["ci_low", "ci_high", "verdict"]] = ""
    return text


def summary(result: "Comparison") -> str:
    return _TEMPLATES.get_template("summary.html").render(
        result=result, table=rounded(result.table())
    )


def page(result: "Comparison", figures: list[NotebookFigure]) -> str:
    ratios, forecasts = (base64.b64encode(figure._repr_png_()).decode() for figure in figures)
    return _TEMPLATES.get_template("report.html").render(
        result=result, table=rounded(result.table()), ratios=ratios, forecasts=forecasts
    )
