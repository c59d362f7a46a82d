"""Make one row of all the rows that fall in a step."""

import numpy as np
import pandas as pd

from .frames import Places
from .model import Layout, TableError, counted, quoted


def aggregate(
    values: np.ndarray, rows: pd.DataFrame, places: Places, layout: Layout, notes: list[str]
) -> tuple[np.ndarray, pd.DataFrame]:
    """Return ``values`` and ``rows`` with one row for each series and position."""
    exact = places.timeline.exact
    newest_first = exact[0] > exact[-1]
    order = np.arange(len(rows))[::-1] if newest_first else np.arange(len(rows))
    order = order[np.argsort(exact[order], kind="stable")]
    partial = places.timeline.partial
    if layout.aggregate == "sum" and partial:
        order = order[~np.isin(rows.position.to_numpy()[order], partial)]
        if not len(order):
            raise TableError(
                f"The rows cover no whole step. Add rows, or shorten {layout.option('freq')}."
            )
        starts = " and ".join(map(places.when, partial))
        notes.append(f"Left out the step from {starts}, which the rows cover only in part.")
    rows, table = rows.iloc[order], pd.DataFrame(values[order])
    steps = rows.groupby(["series", "position"], sort=False).ngroup().to_numpy()
    groups, width = table.groupby(steps), len(layout.targets)
    combined = groups.last() if layout.aggregate == "last" else groups.mean()
    if layout.aggregate == "sum":  # covariates, such as prices, are averaged
        combined.iloc[:, :width] = groups.sum(min_count=1).iloc[:, :width]
    skipped = np.isnan(values[order, :width]) & combined.notna().to_numpy()[steps, :width]
    if skipped.any() and not layout.fill:
        row, column = np.argwhere(skipped)[0]
        raise TableError(
            f"Row {rows.index[row]}: column {quoted(layout.targets[column])} has no value. Enter "
            f"one, or pass {layout.option('fill', 'zero')} to leave such rows out."
        )
    notes.append(
        f"Combined {counted(len(rows), 'row')} into {counted(len(combined), 'step')} "
        f"({layout.option('aggregate', layout.aggregate)})."
    )
    return combined.to_numpy(float), rows[~pd.Series(steps).duplicated().to_numpy()]
