"""Augmented windows as rows of a Darts regression model's lagged matrix."""

import copy
from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np
import torch
from darts import TimeSeries
from darts.utils.data import SequentialTorchTrainingDataset
from numpy.typing import NDArray
from sklearn.linear_model import LinearRegression, QuantileRegressor

from darts_cz.augmenters import Augmenter, NoAugmentation
from darts_cz.augmenters.core.combinators import exempting
from darts_cz.augmenters.core.reading import Reading
from darts_cz.darts_adapter.data.batch_augmenter import BatchAugmenter
from darts_cz.darts_adapter.data.batches import BatchSource
from darts_cz.darts_adapter.data.likelihoods import has_squared_error, likelihood_of
from darts_cz.training.plan import step_generator

BATCH = 32  # Darts' default for networks, so that augmenters that mix rows act alike here.
# A small matrix gains this many rows, if their windows fit in so many cells. A large one gains
# a share of its own.
ROWS, MOST_CELLS, SHARE = 4096, 2**22, 0.25
CELLS_AT_ONCE = 2**19  # Batches are augmented together for speed, in a few megabytes.
BYTES_PER_CELL = 4  # As in float32.
KINDS = {"target": "series", "past": "past_covariates", "future": "future_covariates"}


@dataclass(frozen=True)
class AddedRows:
    chosen: str
    notes: tuple[str, ...]
    features: NDArray
    labels: NDArray
    weights: NDArray

    @classmethod
    def of(cls, model: Any, augmenter: Augmenter, given: dict[str, Any], real: int) -> "AddedRows":
        """`given` holds what Darts makes the `real` rows from."""
        lags, categories = _Lags.of(model, given), _categories(model)
        source = BatchSource(lags.dataset(model, given), None)
        cells = source.row_bytes // BYTES_PER_CELL
        batches = max(min(ROWS, MOST_CELLS // cells), int(SHARE * real), BATCH) // BATCH
        reading = lags.reading(given)._replace(
            is_linear=_is_linear(model),
            augmented_share=batches * BATCH / (batches * BATCH + real),
        )
        augmenting = BatchAugmenter.of(
            exempting(augmenter, categories),
            source,
            lags.back,
            likelihood_of(model),
            regression=reading,
            squared_error=has_squared_error(model),
        )
        chosen, notes = str(augmenting.augmenter), augmenting.notes
        if isinstance(augmenting.augmenter, NoAugmentation):
            return cls(chosen, notes, np.empty(0), np.empty(0), np.empty(0))
        seed, parts = _seed_of(model), []
        rng = np.random.default_rng(seed)
        at_once = max(1, CELLS_AT_ONCE // (cells * BATCH)) if augmenting.takes_many_batches else 1
        is_category = np.isin(augmenting.layout.covariate_names, categories)
        for first in range(0, batches, at_once):
            steps = range(first, min(first + at_once, batches))
            batch = source.collate(rng.integers(len(source), size=BATCH * len(steps)))
            generators = tuple(step_generator(seed, 0, 0, step) for step in steps)
            changed, factors = augmenting.augment(batch, generators)
            if factors is not None:
                raise ValueError(f"{augmenter} weighs a network's loss: leave loss_power out.")
            parts.append(lags.rows(changed, is_category))
        return cls(chosen, notes, *map(np.concatenate, zip(*parts, strict=True)))


@dataclass(frozen=True)
class _Lags:
    """Where a row's values lie in a window of `back` steps before the origin and `ahead` after.

    Attributes
    ----------
    cells
        For each kind of series, the `(2, features)` steps and components, in Darts' order.
    """

    back: int
    ahead: int
    cells: dict[str, NDArray]
    labels: slice

    @classmethod
    def of(cls, model: Any, given: dict[str, Any]) -> "_Lags":
        cells = {}
        for kind, argument in KINDS.items():
            if (lags := model._get_lags(kind)) is not None:
                width = given[argument][0].width
                by_component = lags.values() if isinstance(lags, dict) else [lags] * width
                pairs = [(lag, i) for i, chosen in enumerate(by_component) for lag in chosen]
                cells[kind] = np.array(sorted(pairs)).T
        every = np.concatenate([steps for steps, _ in cells.values()])
        end = model.output_chunk_shift + model.output_chunk_length
        labels = slice(model.output_chunk_shift if model.multi_models else end - 1, end)
        return cls(max(1, -int(every.min())), max(end, int(every.max()) + 1), cells, labels)

    def reading(self, given: dict[str, Any]) -> Reading:
        """The same cells in a `Window`, whose future covariates follow the past ones."""
        past_width = given["past_covariates"][0].width if "past" in self.cells else 0
        first_channel = {"target": 0, "past": 0, "future": past_width}
        cells = dict.fromkeys(KINDS, torch.empty(2, 0, dtype=torch.long))
        for kind, lags in self.cells.items():
            cells[kind] = torch.from_numpy(lags + np.array([[self.back], [first_channel[kind]]]))
        labels = range(self.back + self.labels.start, self.back + self.labels.stop)
        return Reading(cells["target"], torch.cat([cells["past"], cells["future"]], dim=1), labels)

    def dataset(self, model: Any, given: dict[str, Any]) -> SequentialTorchTrainingDataset:
        groups = {name: given[name] for name in (*KINDS.values(), "sample_weight")}
        lists = {
            name: list(group) for name, group in groups.items() if not isinstance(group, str | None)
        }
        rows = (dict(zip(lists, row, strict=True)) for row in zip(*lists.values(), strict=True))
        usable = [covered for row in rows if (covered := self._covered(row))]
        if not usable:
            raise ValueError(
                f"Augmenting needs {self.back + self.ahead} steps of a series that its covariates "
                "cover, from the longest lag to the last one, and no series has them."
            )
        return SequentialTorchTrainingDataset(
            **groups | {name: [row[name] for row in usable] for name in lists},
            input_chunk_length=self.back,
            output_chunk_length=self.ahead,
            stride=given["stride"],
            max_samples_per_ts=given["max_samples_per_ts"],
            use_static_covariates=model.uses_static_covariates,
        )

    def rows(self, batch: Any, is_category: NDArray) -> tuple[NDArray, NDArray, NDArray]:
        """Return the features, labels and weights. `is_category` has a flag for each covariate."""
        windows = {"target": torch.cat([batch.past_target, batch.future_target], dim=1).numpy()}
        if "past" in self.cells:
            past = batch.past_covariates.numpy()
            windows["past"] = np.where(is_category[: past.shape[2]], past.round(), past)
        if "future" in self.cells:
            known = torch.cat([batch.historic_future_covariates, batch.future_covariates], dim=1)
            windows["future"] = np.where(is_category[-known.shape[2] :], known.round(), known)
        features = [windows[kind][:, self.back + n, i] for kind, (n, i) in self.cells.items()]
        if batch.static_covariates is not None:
            features.append(batch.static_covariates.mT.flatten(1).numpy())
        labels = batch.future_target[:, self.labels]
        weights = labels if batch.sample_weight is None else batch.sample_weight[:, self.labels]
        return np.hstack(features), labels.flatten(1).numpy(), weights.expand_as(labels).numpy()

    def _covered(self, row: dict[str, TimeSeries]) -> dict[str, TimeSeries] | None:
        """Cut a series to the windows whose lags its covariates cover, and extend those over it."""
        series, times = row["series"], row["series"]._time_index
        first, end, short = 0, len(series), {}
        for kind in self.cells.keys() - {"target"}:
            given, lags = row[KINDS[kind]], self.cells[kind][0]
            start = int(times.searchsorted(given.start_time()))
            stop = int(times.searchsorted(given.end_time(), "right"))
            first = max(first, start - self.back - int(lags.min()))
            end = min(end, stop + self.ahead - 1 - int(lags.max()))
            if stop - start < len(series):
                short[KINDS[kind]] = given
        if end - first < self.back + self.ahead:
            return None
        series = series if end - first == len(series) else series[first:end]
        for argument, given in short.items():
            rows = given._time_index.searchsorted(series._time_index).clip(max=len(given) - 1)
            short[argument] = given.with_times_and_values(
                series._time_index, given.all_values()[rows]
            )
        return row | short | {"series": series}


def _is_linear(model: Any) -> bool:
    estimator = getattr(model.model, "estimator", model.model)  # Darts may have wrapped it.
    return isinstance(estimator, LinearRegression | QuantileRegressor)


def _seed_of(model: Any) -> int:
    seed = model.model_params.get("random_state")
    if isinstance(seed, np.random.RandomState):
        return int(copy.deepcopy(seed).randint(2**31))
    return int(seed) if isinstance(seed, Integral) else 0


def _categories(model: Any) -> tuple[str, ...]:
    kinds = (getattr(model, f"categorical_{kind}_covariates", None) for kind in ("past", "future"))
    return tuple(name for names in kinds for name in names or ())
