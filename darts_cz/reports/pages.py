"""A comparison as HTML: a fragment for notebooks, and a page that stands alone."""

import base64

import numpy as np
import pandas as pd
from jinja2 import Environment, PackageLoader

from darts_cz.reports.plots import NotebookFigure

_TEMPLATES = Environment(loader=PackageLoader("darts_cz.reports"), autoescape=True)


def significant(value: float) -> str:
    return np.format_float_positional(value, 4, fractional=False, trim="-")


def rounded(table: pd.DataFrame) -> pd.DataFrame:
    """The table as text, with no more digits than mean something."""

    ratio = "{:.3f}".format
    formats = {"error": significant, "width": significant, "verdict": str}
    formats |= {"coverage": "{:.1%}".format, "seconds": "{:.1f}".format}
    text = table.apply(lambda column: column.map(formats.get(column.name, ratio)))
    text = text.where(table.notna(), "").mask(table.isin([np.inf]), "inf")
    text.loc["none", ["ci_low", "ci_high", "verdict"]] = ""
    return text


def render(template: str, figures: dict[str, NotebookFigure], **values: object) -> str:
    """Fill a template. Its text is escaped, and its figures are held in the page itself."""
    images = {name: base64.b64encode(one._repr_png_()).decode() for name, one in figures.items()}
    return _TEMPLATES.get_template(template).render(values | images)
