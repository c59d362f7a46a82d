"""Serves Darts' training batches with what augmenting needs to know about each row."""

import copy
from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields
from typing import Any, Self

import numpy as np
import torch
from darts.utils.data import ShiftedTorchTrainingDataset, TorchTrainingDataset
from darts.utils.data.torch_datasets._data_module import TorchDataModule
from darts.utils.data.torch_datasets.utils import TorchTrainingBatch
from numpy.typing import NDArray
from torch import Tensor
from torch.utils.data import DataLoader, Dataset

from darts_cz.darts_adapter.data.ranges import (
    checked_values,
    counted_cells,
    low_and_span,
    series_ranges,
)
from darts_cz.darts_adapter.data.slicing import DARTS_DATASETS, Reader, batch_reader, is_padded

DARTS_FIELDS = tuple(field.name for field in fields(TorchTrainingBatch))
RANGED_FIELDS = (*DARTS_FIELDS, "ranges", "counted_input", "origins")
# Augmenters size themselves on a sample: at least a usual batch, and small enough to be quick.
MIN_SAMPLED_ROWS, MAX_SAMPLED_ROWS = 32, 1024
MAX_SAMPLED_BYTES = 8 * 2**20
# Windows of a user's own dataset that differ in size by more than this come from unlike series.
UNLIKE_SIZES = 100


@dataclass(slots=True)
class RangedBatch(TorchTrainingBatch):
    """A batch with each row's `(2, channels)` range, which inputs have weight, and its origin."""

    ranges: Tensor | None = None
    counted_input: Tensor | None = None
    origins: Tensor | None = None

    def map(self, change: Callable[[Tensor], Tensor]) -> Self:
        values = (getattr(self, name) for name in RANGED_FIELDS)
        return type(self)(*(change(v) if isinstance(v, Tensor) else v for v in values))

    def target_range(self) -> tuple[Tensor, Tensor]:
        """The low and the span of the target, each `(batch, 1, channels)`."""
        assert self.ranges is not None
        low, span = self.ranges[..., : self.past_target.shape[2]].split(1, dim=1)
        return low, span

    def to(self, device: torch.device, **options: Any) -> Self:
        # Without this, Lightning deep-copies the dataclass at every step.
        return self.map(lambda tensor: tensor.to(device, **options))

    def pin_memory(self) -> Self:
        return self.map(Tensor.pin_memory)


class BatchSource(Dataset[int]):
    """Stands in for a training dataset: a loader draws indices, and `collate` makes the batch."""

    def __init__(self, dataset: TorchTrainingDataset, collate: Callable[..., Any] | None) -> None:
        self.dataset = dataset
        self.collate_samples = collate
        self.row_bytes = sum(array.nbytes for array in dataset[0].iter_arrays())
        self.read = batch_reader(dataset, collate)
        self.read_counted: Reader | None = None
        self.ranges: NDArray | None = None
        self.counted: list[NDArray] | None = None
        self.rows_per_range = len(self)
        # Darts' own datasets serve their series in turn, each for the same number of rows.
        self.is_darts = type(dataset).__getitem__ is ShiftedTorchTrainingDataset.__getitem__
        self.may_hold_nan = not self.is_darts or is_padded(dataset)
        if self.is_darts:
            self._read_series()
        else:
            self._read_samples()

    def __len__(self) -> int:
        return len(self.dataset)

    def __getitem__(self, index: int) -> int:
        return index

    def __getitems__(self, indices: list[int]) -> list[int]:
        return indices

    def collate(self, indices: Sequence[int] | NDArray) -> RangedBatch:
        indices = np.asarray(indices)
        plain = self.read(indices)
        batch = RangedBatch(*(getattr(plain, name) for name in DARTS_FIELDS))
        if self.ranges is not None:
            batch.ranges = torch.from_numpy(
                self.ranges[np.floor_divide(indices, self.rows_per_range)]
            )
        else:
            batch.ranges = torch.from_numpy(_window_ranges(batch))
        if self.read_counted is not None:
            batch.counted_input = self.read_counted(indices).past_target > 0
        if self.is_darts:
            series, place = np.divmod(indices, self.rows_per_range)
            starts = self.latest[series] - place % self.counts[series] * self.dataset.stride
            batch.origins = torch.from_numpy(np.array([self.twins[series], starts]).T)
        return batch

    def distinct_rows(self) -> int:
        """Darts repeats the windows of shorter series, to match the longest one's."""
        if not self.is_darts:
            return len(self)
        return int(np.minimum(self.counts[self.distinct], self.rows_per_range).sum())

    def sample(self) -> RangedBatch:
        """Return a spread of the rows, and leave the random streams as they were."""
        affordable = max(MIN_SAMPLED_ROWS, MAX_SAMPLED_BYTES // self.row_bytes)
        count = min(len(self), MAX_SAMPLED_ROWS, affordable)
        indices = np.random.default_rng(0).choice(len(self), count, replace=False)
        state = np.random.get_state()  # noqa: NPY002 (Darts samples stochastic series from it)
        with torch.random.fork_rng(devices=[]):
            batch = self.collate(np.sort(indices).tolist())
        np.random.set_state(state)  # noqa: NPY002
        return batch

    def sample_of(self, later: TorchTrainingDataset | None) -> RangedBatch | None:
        """Sample a validation set in these series' ranges, if it continues the same series."""
        if not self.is_darts or later is None or type(later) is not type(self.dataset):
            return None
        if len(later.series) != len(self.dataset.series):
            return None
        source = BatchSource(later, self.collate_samples)
        source.ranges = self.ranges
        return source.sample()

    def covariate_names(self) -> tuple[str, ...]:
        groups = (getattr(self.dataset, f"{kind}_covariates", None) for kind in ("past", "future"))
        return tuple(name for group in groups if group is not None for name in group[0].components)

    def _read_series(self) -> None:
        dataset = self.dataset
        self.counted = counted = _counted_cells(dataset)
        self.ranges = series_ranges(dataset, counted)
        self.distinct, self.twins = _distinct_series(dataset)
        self.rows_per_range = dataset.max_samples_per_ts
        lengths = np.array([len(series) for series in dataset.series])
        self.latest = lengths - dataset.shift - dataset.output_chunk_length
        self.counts = np.maximum(1, (lengths - dataset.size_of_both_chunks) // dataset.stride + 1)
        if counted is not None:
            # Darts cuts weights for the labels only, so a twin dataset cuts them for the input.
            twin = copy.copy(self.dataset)
            twin.series = [
                series.with_times_and_values(series._time_index, cells.astype(np.float32))
                for series, cells in zip(twin.series, counted, strict=True)
            ]
            twin.uses_past_covariates = twin.uses_future_covariates = False
            twin.sample_weight, twin._index_memory = None, {}
            self.read_counted = batch_reader(twin, None)

    def _read_samples(self) -> None:
        ranges = self.sample().ranges
        assert ranges is not None
        low, high = ranges[:, 0], ranges.sum(dim=1)
        sizes = torch.maximum(low.abs(), high.abs())[:, 0]
        sizes = sizes[sizes > 0]
        if not len(sizes) or sizes.max() <= UNLIKE_SIZES * sizes.min():
            self.ranges = torch.stack([low.amin(0), high.amax(0) - low.amin(0)])[None].numpy()


class RangedDataModule(TorchDataModule):
    """Darts' data module, with training batches from a `BatchSource`, in the same order."""

    source: BatchSource

    @classmethod
    def replacing(cls, plain: TorchDataModule, source: BatchSource) -> Self:
        module = cls.__new__(cls)
        module.__dict__ = {**vars(plain), "source": source}
        return module

    def train_dataloader(self) -> DataLoader[int]:
        options = {**self.dataloader_kwargs, "collate_fn": self.source.collate}
        return DataLoader(self.source, batch_size=self.batch_size, shuffle=self.shuffle, **options)


def check_validation_set(dataset: TorchTrainingDataset | None) -> None:
    if type(dataset) in DARTS_DATASETS and dataset is not None:
        for index in range(len(dataset.series)):
            list(checked_values(dataset, index, role="val_"))


def _distinct_series(dataset: ShiftedTorchTrainingDataset) -> tuple[NDArray, NDArray]:
    """Where each series is first listed, and for every entry which of those it is."""
    given = dataset.series, dataset.past_covariates, dataset.future_covariates
    groups = [group for group in (*given, dataset.sample_weight) if group is not None]
    if not all(isinstance(group, list | tuple) for group in groups):
        return (every := np.arange(len(dataset.series))), every
    seen: dict[tuple[int, ...], int] = {}
    identities = (tuple(map(id, entry)) for entry in zip(*groups, strict=True))
    twins = [seen.setdefault(identity, len(seen)) for identity in identities]
    return np.unique(twins, return_index=True)[1], np.array(twins)


def _counted_cells(dataset: ShiftedTorchTrainingDataset) -> list[NDArray] | None:
    """Mark the cells of each target that have weight, or return None if all of them have."""
    if dataset.sample_weight is None:
        return None
    pairs = zip(dataset.series, dataset.sample_weight, strict=True)
    counted = [counted_cells(series, weight) for series, weight in pairs]
    return None if all(cells.all() for cells in counted) else counted


def _window_ranges(batch: TorchTrainingBatch) -> NDArray:
    labels = batch.future_target
    if not labels.isfinite().all():
        raise ValueError("The training dataset's labels hold NaN or infinite values.")
    if batch.sample_weight is not None:
        labels = labels.masked_fill(batch.sample_weight == 0, torch.nan)
    groups = [
        [batch.past_target, labels],
        [batch.past_covariates],
        [batch.historic_future_covariates, batch.future_covariates],
    ]
    ranges = []
    for group in groups:
        if parts := [part.numpy() for part in group if part is not None]:
            by_time = np.concatenate(parts, axis=1).swapaxes(0, 1)
            flat = low_and_span(by_time.reshape(len(by_time), -1, 1))
            ranges.append(flat.reshape(2, len(labels), -1).swapaxes(0, 1))
    return np.concatenate(ranges, axis=2)
