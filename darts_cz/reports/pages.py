"""Results as HTML: a fragment for notebooks, and pages that stand alone."""

import base64

import numpy as np
import pandas as pd
from jinja2 import Environment, PackageLoader

from darts_cz.reports.plots import NotebookFigure

_TEMPLATES = Environment(loader=PackageLoader("darts_cz.reports"), autoescape=True)
_SMALLEST_POSITIONAL = 1e-6  # Below this, an exponent is easier to read than the zeros.


def significant(value: float, digits: int = 4) -> str:
    if 0 < abs(value) < _SMALLEST_POSITIONAL:
        return f"{value:.{digits}g}"
    return np.format_float_positional(value, digits, fractional=False, trim="-")


def amount(value: float) -> str:
    """For a reader: thousands are set apart, and only small values have decimals."""
    return f"{value:,.0f}" if abs(value) >= 100 else significant(value, 3)


def plain_terms(table: pd.DataFrame) -> pd.DataFrame:
    """A table of accuracy as text, under headers that need no glossary."""
    columns = {
        "total": ("Expected total", amount),
        "last_year": ("Last year", amount),
        "mae": ("Mean miss", amount),
        "wape": ("As a share", "{:.1%}".format),
        "bias": ("Bias", "{:+.1%}".format),
        "coverage": ("The band held", "{:.0%}".format),
    }
    headers = {name: header for name, (header, _) in columns.items()}
    formats = {name: formatter for name, (_, formatter) in columns.items()}
    text = table.apply(lambda column: column.map(formats[column.name])).where(table.notna(), "")
    return text.rename(columns=headers)


def rounded(table: pd.DataFrame) -> pd.DataFrame:
    """The table as text, with no more digits than mean something."""

    ratio = "{:.3f}".format
    formats = {"error": significant, "width": significant, "verdict": str}
    formats |= {"coverage": "{:.1%}".format, "seconds": "{:.1f}".format}
    text = table.apply(lambda column: column.map(formats.get(column.name, ratio)))
    text = text.where(table.notna(), "").mask(table.isin([np.inf]), "inf")
    text.loc[text.index[0], ["ci_low", "ci_high", "verdict"]] = ""
    return text


def render(template: str, figures: dict[str, NotebookFigure], **values: object) -> str:
    """Fill a template. Its text is escaped, and its figures are held in the page itself."""
    images = {
        name: base64.b64encode(figure._repr_png_()).decode() for name, figure in figures.items()
    }
    return _TEMPLATES.get_template(template).render(values | images)
