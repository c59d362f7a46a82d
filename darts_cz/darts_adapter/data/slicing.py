"""Cuts a batch's windows straight from the series, several times faster than sample by sample."""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import accumulate
from typing import Any, TypeAlias

import numpy as np
import torch
from darts import TimeSeries
from darts.utils.data import (
    HorizonBasedTorchTrainingDataset,
    SequentialTorchTrainingDataset,
    ShiftedTorchTrainingDataset,
    TorchTrainingDataset,
)
from darts.utils.data.torch_datasets.utils import TorchTrainingBatch, _batch_collate_fn_train
from darts.utils.data.utils import FeatureType
from numpy.typing import NDArray
from torch import Tensor

DARTS_DATASETS = (
    ShiftedTorchTrainingDataset,
    SequentialTorchTrainingDataset,
    HorizonBasedTorchTrainingDataset,
)
# Each field of a batch that is a window, and the dataset's series that it is cut from.
WINDOWS = {
    "past_target": "series",
    "future_target": "series",
    "past_covariates": "past_covariates",
    "historic_future_covariates": "future_covariates",
    "future_covariates": "future_covariates",
    "sample_weight": "sample_weight",
}
Reader: TypeAlias = Callable[[NDArray], TorchTrainingBatch]


def batch_reader(dataset: TorchTrainingDataset, collate: Callable[..., Any] | None) -> Reader:
    """Return a function from indices to the batch that Darts would make of them."""
    if collate is None and _holds_fixed_windows(dataset):
        return WindowSlicer(dataset)
    return partial(_sample_by_sample, dataset, collate or _batch_collate_fn_train)


def is_padded(dataset: ShiftedTorchTrainingDataset) -> bool:
    """Whether Darts may start a window before its series does, and fill that part with NaN."""
    length = dataset.input_chunk_length
    # This one's check of a series' length leaves the shift out.
    shifted = isinstance(dataset, HorizonBasedTorchTrainingDataset) and dataset.shift > length
    return shifted or dataset.min_input_chunk_length < length


class WindowSlicer:
    """Asks Darts where each series' latest window lies; the others are whole strides earlier."""

    def __init__(self, dataset: ShiftedTorchTrainingDataset) -> None:
        self.rows_per_series, self.stride = dataset.max_samples_per_ts, dataset.stride
        lengths = np.array([len(series) for series in dataset.series])
        self.counts = (lengths - dataset.size_of_both_chunks) // self.stride + 1
        dataset._index_memory = {}
        latest = [dataset[index] for index in range(0, len(dataset), self.rows_per_series)]
        statics = [sample.static_covariates for sample in latest]
        self.statics = None if statics[0] is None else np.stack(statics)
        joined: dict[str, tuple[Tensor, NDArray]] = {}
        self.windows: dict[str, tuple[Tensor, NDArray, int]] = {}
        reach = (np.minimum(self.counts, self.rows_per_series) - 1) * self.stride
        for name, argument in WINDOWS.items():
            window = getattr(latest[0], name)
            if window is None:
                continue
            kind = FeatureType[name.upper()]
            starts = np.array([bounds[kind][0] for bounds in dataset._index_memory.values()])
            late = np.flatnonzero(starts < reach)
            if len(late):
                raise ValueError(
                    f"{argument} of series[{late[0]}] start after its first window: extend them, "
                    "or cut the series to start with them."
                )
            if argument not in joined:
                joined[argument] = _end_to_end(getattr(dataset, argument))
            values, offsets = joined[argument]
            self.windows[name] = values, starts + offsets, len(window)

    def __call__(self, indices: NDArray) -> TorchTrainingBatch:
        series, place = np.divmod(indices, self.rows_per_series)
        earlier = place % self.counts[series] * self.stride
        cut = {}
        for name, (values, latest, length) in self.windows.items():
            width = values.shape[1]
            every_window = values.view(-1).unfold(0, length * width, width)
            starts = torch.from_numpy(latest[series] - earlier)
            cut[name] = every_window.index_select(0, starts).view(-1, length, width)
        if self.statics is not None:
            cut["static_covariates"] = torch.from_numpy(self.statics[series])
        return TorchTrainingBatch(**cut)


def _end_to_end(group: Sequence[TimeSeries]) -> tuple[Tensor, NDArray]:
    """Join the series' values, a shared series only once. Return them, and where each starts."""
    distinct = {id(series): series.values(copy=False) for series in group}
    offsets = accumulate(map(len, distinct.values()), initial=0)
    starts = dict(zip(distinct, offsets, strict=False))
    joined = np.ascontiguousarray(np.concatenate(list(distinct.values())))
    return torch.from_numpy(joined), np.array([starts[id(series)] for series in group])


def _sample_by_sample(
    dataset: TorchTrainingDataset, collate: Callable[..., Any], indices: NDArray
) -> TorchTrainingBatch:
    return collate([dataset[index] for index in map(int, indices)])


def _holds_fixed_windows(dataset: TorchTrainingDataset) -> bool:
    """Whether the series are in memory, and each row is an unpadded slice, the same each time."""
    if type(dataset) not in DARTS_DATASETS:
        return False
    groups = [getattr(dataset, argument) for argument in set(WINDOWS.values())]
    span = dataset.shift + dataset.output_chunk_length
    whole = dataset.input_chunk_length <= span and not is_padded(dataset)
    return whole and all(
        isinstance(group, list | tuple) and all(series.is_deterministic for series in group)
        for group in groups
        if group is not None
    )
