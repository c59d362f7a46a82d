"""Sums of forecasts over steps and series, with bands from sampled paths."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.sparse import csc_array

from darts_cz.forecasting.limits import within
from darts_cz.forecasting.outlook import Outlook
from darts_cz.levels import MEAN, at_scores
from darts_cz.tables.model import quoted
from darts_cz.tables.spacing import step_bounds

EVERYTHING = "all"
# The paths are as many as fit in so many cells, within bounds. They are drawn in parts.
SAMPLED_CELLS, SAMPLES, CELLS_AT_ONCE = 2**25, (200, 4000), 2**21
SHORTEST_PERIOD = 0.85  # As a share of a step, since months differ in length.
By = str | Sequence[str] | None


def totals(outlook: Outlook, by: By, freq: str | None, levels: Sequence[float]) -> pd.DataFrame:
    keys = pd.DataFrame(_groups(outlook, by), pd.RangeIndex(len(outlook.times)))
    if freq:
        keys[outlook.headers.time] = _periods(outlook, freq)
    groups = np.zeros(len(keys), dtype=int)
    if len(keys.columns):
        groups = keys.groupby(list(keys), sort=False, dropna=False).ngroup().to_numpy()
    adding = csc_array((np.ones(len(groups)), (groups, np.arange(len(groups)))))
    means = adding @ outlook.outputs[..., MEAN].reshape(len(groups), -1)
    quantiles = np.empty((*means.shape, 0))
    if len(levels):
        quantiles = np.moveaxis(np.quantile(_sampled_sums(outlook, adding), levels, axis=2), 0, -1)
    firsts = keys[~pd.Series(groups).duplicated()].reset_index(drop=True)
    table = firsts.assign(**outlook.headers.value_columns(means, quantiles, levels))
    if not freq:
        return table
    # Each group's periods in order, also where its series end at different times.
    order = pd.DataFrame({name: pd.factorize(column)[0] for name, column in firsts.items()})
    order[outlook.headers.time] = firsts[outlook.headers.time]
    return table.loc[order.sort_values(list(order.columns)).index].reset_index(drop=True)


def _sampled_sums(outlook: Outlook, adding: csc_array) -> NDArray:
    """`(groups, targets, samples)`. `adding` has a column for each series and step."""
    count, horizon, width, _ = outlook.outputs.shape
    samples = 2 * (int(np.clip(SAMPLED_CELLS // (count * horizon * width), *SAMPLES)) // 2)
    parts = np.array_split(np.arange(count), -(-count * horizon * samples // CELLS_AT_ONCE))
    parts = [part for part in parts if len(part)]
    sums = np.zeros((adding.shape[0], width, samples))
    sizes = [len(part) * width for part in parts]
    all_scores = outlook.ensemble.dependence.scores(sizes, horizon, samples)
    for part, scores in zip(parts, all_scores, strict=True):
        outputs = outlook.outputs[part]
        by_step = scores.reshape(len(part), width, horizon, samples).swapaxes(1, 2)
        paths = within(at_scores(outputs, by_step), outputs)
        columns = adding[:, part[0] * horizon : (part[-1] + 1) * horizon].tocsr()
        reached = np.flatnonzero(np.diff(columns.indptr))
        added = columns[reached] @ paths.reshape(columns.shape[1], -1)
        sums[reached] += added.reshape(len(reached), width, samples)
    return sums


def _groups(outlook: Outlook, by: By) -> dict[str, Any]:
    """The columns that tell the totals apart, with a row for each series and step."""
    series = np.repeat(outlook.indices, outlook.data.task.horizon)
    columns, labels = outlook.headers.id_columns(series), outlook.table.labels
    if by is None:
        return columns
    names, known = [by] if isinstance(by, str) else list(by), [*columns, *labels]
    if names == [EVERYTHING] and EVERYTHING not in known:
        return {}
    for name in names:
        if name not in known:
            raise ValueError(
                f"Cannot total by {name!r}: it must be {EVERYTHING!r}, or a column that has one "
                f"value for each series{f', such as {quoted(*known)}' if known else ''}."
            )
        if name in labels:
            values = pd.Series([labels[name].get(key) for key in outlook.headers.keys])
            columns[name] = values.to_numpy()[series]
    return {name: columns[name] for name in names}


def _periods(outlook: Outlook, freq: str) -> pd.DatetimeIndex:
    """The start of the calendar period that each step's date falls in."""
    if not outlook.headers.is_dated:
        raise ValueError("Totals by period need dates, and this table has only steps.")
    stamps = pd.DatetimeIndex(outlook.table.stamps(outlook.times))
    local = stamps.tz_localize(None)
    starts, end = step_bounds(local, replace(outlook.table.layout, freq=freq))
    days = (end - starts.max()) / pd.Timedelta(days=1)
    if days < SHORTEST_PERIOD * outlook.data.placed.panel.calendar.days_in_a_step:
        raise ValueError(
            f"A period of {freq} is shorter than a step of {outlook.table.layout.freq}."
        )
    if days < 1:  # An hour that the clock repeats is two periods.
        return stamps - (local - starts)
    return starts.tz_localize(stamps.tz, np.ones(len(starts), dtype=bool), "shift_forward")
