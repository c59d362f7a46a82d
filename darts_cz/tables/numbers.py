"""Read numbers as people write them."""

import numpy as np
import pandas as pd

from .model import Layout, TableError, quoted

BLANKS = ["", "na", "n/a", "#n/a", "nan", "nat", "null", "none", "<na>"]
SWITCHES = {"true": "1", "yes": "1", "false": "0", "no": "0"}
_UNIT = r"(?:R|US)?\$|[%€£¥₹₩₽₺₪]|EUR|USD|GBP|CHF|kr\.?|zł|Kč"


def is_blank(cells: pd.Series) -> pd.Series:
    return cells.str.lower().isin(BLANKS)


def is_number(cells: pd.Series) -> pd.Series:
    bare = _bare(cells)
    return bare.str.fullmatch(f"{_pattern('.')}|{_pattern(',')}")


def read_numbers(
    body: pd.DataFrame, layout: Layout, delimiter: str | None, notes: list[str]
) -> tuple[np.ndarray, str]:
    """Return the targets and covariates, with NaN for blanks, and the decimal mark."""
    bare = {name: _bare(body[name]) for name in layout.targets}
    for name in layout.covariates:
        switches = body[name].str.lower().map(SWITCHES).astype("str")
        bare[name] = _bare(switches.fillna(body[name]))
    decimal = layout.decimal or _decimal_mark(pd.concat(bare.values()), delimiter, notes)
    columns = []
    for name, cells in bare.items():
        valid = cells.str.fullmatch(_pattern(decimal))
        plain = cells.str.replace("[ ,]" if decimal == "." else "[ .]", "", regex=True)
        plain = plain.str.replace(",", ".").where(valid)
        values = plain.astype("float64[pyarrow]").to_numpy(float, na_value=np.nan)
        wrong = body[name][~np.isfinite(values) & ~is_blank(body[name])]
        if len(wrong) and name in layout.covariates and not is_number(cells).any():
            raise TableError(
                f"Column {quoted(name)} holds text, such as {quoted(wrong.iloc[0])}. A covariate "
                "must hold numbers, or yes and no."
            )
        if len(wrong):
            mark = f" with --decimal '{decimal}'" if is_number(wrong[:1]).all() else ""
            raise TableError(
                f"Row {wrong.index[0]}: {quoted(wrong.iloc[0])} in column {quoted(name)} is not "
                f"a finite number{mark}. Correct it, or empty the cell and pass --fill."
            )
        _check_unit(body[name], notes)
        columns.append(values)
    return np.column_stack(columns), decimal


def _bare(cells: pd.Series) -> pd.Series:
    """Drop units, and reduce the ways to write a minus sign or a thousands gap to one each."""
    unusual = cells.str.contains(r"[^0-9.,-]").to_numpy()
    tidy = cells[unusual].str.normalize("NFKC").str.replace(_UNIT, "", regex=True).str.strip()
    tidy = tidy.str.replace("['\u2019]", " ", regex=True)
    tidy = tidy.str.replace(r"^\( *(.*\d) *\)$", r"-\1", regex=True)
    bare = cells.copy()
    bare[unusual] = tidy.str.replace("^[-\u2212\u2013] *", "-", regex=True).array
    return bare


def _pattern(decimal: str) -> str:
    point, group = (r"\.", "[, ]") if decimal == "." else (",", "[. ]")
    whole = rf"\d+|[1-9]\d{{0,2}}(?:{group}\d{{3}})+|[1-9]\d?(?:,\d\d)+,\d{{3}}"  # or lakhs
    number = rf"[+-]?(?:(?:{whole})(?:{point}\d*)?|{point}\d+)(?:[eE][+-]?\d+)?"
    return number.replace(r"\d", "[0-9]")  # the float parser takes no other script's digits


def _decimal_mark(cells: pd.Series, delimiter: str | None, notes: list[str]) -> str:
    marked = cells[cells.str.contains("[.,]")]
    as_point, as_comma = (marked.str.fullmatch(_pattern(mark)) for mark in ".,")
    if as_comma.sum() > as_point.sum():
        notes.append("Decimal mark: comma (--decimal).")
        return ","
    doubtful = marked[as_point & as_comma]
    if len(doubtful) and as_comma.sum() == as_point.sum():
        example = doubtful.iloc[0]
        if delimiter != "," or doubtful.str.contains(",").any():
            raise TableError(
                f"Row {doubtful.index[0]}: the mark in {quoted(example)} could set off decimals "
                "or thousands. Name the decimal mark with --decimal . or --decimal ,"
            )
        notes.append(f"Decimal mark: point, so {example} is not in thousands (--decimal).")
    return "."


def _check_unit(cells: pd.Series, notes: list[str]) -> None:
    marked = cells[cells.str.contains(_UNIT)]
    units = marked.str.replace(f"^.*?({_UNIT}).*$", r"\1", regex=True).drop_duplicates()
    if len(units) > 1:
        raise TableError(
            f"Row {units.index[1]}: column {quoted(cells.name)} mixes {quoted(*units)}. "
            "Convert it to one unit."
        )
    if len(units):
        notes.append(f"Dropped the {quoted(*units)} in {quoted(cells.name)}, with no rescaling.")
