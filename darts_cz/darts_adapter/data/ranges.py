"""Each channel's range in the training data, and the check for missing values."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from darts import TimeSeries
from darts.utils.data import ShiftedTorchTrainingDataset
from numpy.typing import NDArray


def series_ranges(dataset: ShiftedTorchTrainingDataset, counted: list[NDArray] | None) -> NDArray:
    """Return `(series, 2, channels)`: the low and the span of the target, then the covariates.

    `counted` marks the cells of each target that have weight; the others may hold anything.
    """
    ranges = []
    for index in range(len(dataset.series)):
        target, *covariates = checked_values(dataset, index)
        if counted is not None:
            target = np.where(counted[index][..., None], target, np.nan)
        ranges.append(np.hstack([low_and_span(values) for values in (target, *covariates)]))
    stacked = np.stack(ranges)
    _borrow_for_constants(stacked[:, :, dataset.series[0].width :])
    return stacked


def low_and_span(values: NDArray) -> NDArray:
    """Return `(2, channels)` for `(time, channels, samples)` values, passing over NaN."""
    low, high = np.fmin.reduce(values, axis=(0, 2)), np.fmax.reduce(values, axis=(0, 2))
    return np.nan_to_num(np.stack([low, high - low]))


def checked_values(
    dataset: ShiftedTorchTrainingDataset, index: int, role: str = ""
) -> Iterator[NDArray]:
    """Yield the values that training reads from one series and its covariates, all finite."""
    target = dataset.series[index]
    last_input = len(target) - 1 - (dataset.shift + dataset.output_chunk_length)
    last_input = max(0, last_input + dataset.input_chunk_length)
    sources: list[tuple[str, Any, int]] = [
        ("series", dataset.series, -1),
        ("past_covariates", dataset.past_covariates, min(last_input, len(target) - 1)),
        ("future_covariates", dataset.future_covariates, -1),
    ]
    for argument, sequence, last in sources:
        if sequence is None:
            continue
        series = sequence[index]
        rows = slice(None) if argument == "series" else rows_within(series, target, last)
        name = role + argument + (f"[{index}]" if len(sequence) > 1 else "")
        values = check_finite(series, name, rows)
        if not len(values):
            raise ValueError(f"{name} does not cover the times of its series.")
        yield values


def check_finite(series: TimeSeries, name: str, rows: slice = slice(None)) -> NDArray:
    """Return the values in `rows`, or raise an error that says where the first bad one is."""
    values = series.all_values(copy=False)[rows]
    if not np.isfinite(values).all():
        step, channel, _ = np.argwhere(~np.isfinite(values))[0]
        raise ValueError(
            f"{name} holds NaN or infinite values, the first in component "
            f"{series.components[channel]!r} at {series.time_index[rows][step]}. Fill them "
            "first, for example with darts.utils.missing_values.fill_missing_values."
        )
    return values


def rows_within(series: TimeSeries, target: TimeSeries, last: int = -1) -> slice:
    """The rows of `series` from the start of `target` to its step `last`."""
    times, target_times = series._time_index, target._time_index
    start = times.searchsorted(target_times[0])
    stop = times.searchsorted(target_times[last], side="right")
    return slice(start, stop)


def counted_cells(series: TimeSeries, weight: TimeSeries) -> NDArray:
    """Mark the `(time, channels)` cells that have weight, as those that it does not cover do."""
    return cell_weights(series, weight) != 0


def cell_weights(series: TimeSeries, weight: TimeSeries) -> NDArray:
    """Each `(time, channels)` cell's weight, which is 1 where none is given."""
    cells = np.ones((len(series), series.width))
    cells[rows_within(series, weight)] = weight.values(copy=False)[rows_within(weight, series)]
    return cells


def _borrow_for_constants(ranges: NDArray) -> None:
    """Give a flag that one series never raises the range that it has in the others."""
    for channel in np.moveaxis(ranges, 2, 0):
        constant = channel[:, 1] == 0
        if constant.any() and not constant.all():
            low, span = np.median(channel[~constant], axis=0)
            within = (channel[:, 0] >= low) & (channel[:, 0] <= low + span)
            channel[constant & within] = low, span
