"""Augmented copies of whole series, for any model or library."""

from typing import Any, NamedTuple

import numpy as np
import torch
from darts import TimeSeries
from numpy.typing import NDArray

from darts_cz.augmenters import Augmenter, TrainingData, Window, parse
from darts_cz.augmenters.core.data import Copies
from darts_cz.darts_adapter.data.batch_augmenter import check_exempt
from darts_cz.darts_adapter.data.histories import history_of
from darts_cz.darts_adapter.data.ranges import check_finite, low_and_span, rows_within
from darts_cz.evaluation.arguments import check_counts
from darts_cz.evaluation.data import Data, Many

# A value within this share of the range from a whole number differs from it by rounding alone.
ROUNDING_SHARE = 1e-6


class AugmentedSeries(NamedTuple):
    """Copies with their covariates, under the names that Darts' `fit` takes."""

    series: list[TimeSeries]
    past_covariates: list[TimeSeries] | None = None
    future_covariates: list[TimeSeries] | None = None


def augment_series(
    series: Many,
    augment: Augmenter | str = "simulate",
    copies: int = 1,
    *,
    past_covariates: Many | None = None,
    future_covariates: Many | None = None,
    random_state: int | None = None,
) -> Any:
    """Return a list of augmented copies; or, if covariates are given, an `AugmentedSeries`.

    Each copy has its original's times, components and static covariates. A component that was
    never negative stays so. Pass the training part only, since a copy can show all of its original.

    Parameters
    ----------
    augment
        Any augmenter that needs neither a batch nor a network. Every copy is augmented, so the
        `p` of a lone augmenter plays no part.
    copies
        How many to make of each series. The first series' come first.
    past_covariates, future_covariates
        They must cover their series. Beyond its ends they stay as they are.
    """
    check_counts(copies=copies)
    augmenter = parse(augment)
    if augmenter.needs_model or any(part.traits.reads_other_rows for part in augmenter.walk()):
        raise ValueError(
            f"{augmenter} only makes sense on a batch of windows or inside a model: pass it to a "
            "model as augment=, or use one such as simulate, bootstrap, gaussian or freq_mask."
        )
    data = Data.of(series, past_covariates=past_covariates, future_covariates=future_covariates)
    seeds = np.random.default_rng(random_state).integers(2**32, size=len(data.series))
    groups: dict[str, list[TimeSeries]] = {argument: [] for argument in data.groups}
    for index, seed in enumerate(seeds):
        originals = {argument: group[index] for argument, group in data.groups.items()}
        augmented = _copies(
            originals, data.names[index], augmenter.always(), Copies(copies, int(seed))
        )
        for group, new in zip(groups.values(), augmented, strict=True):
            group += new
    return AugmentedSeries(**groups) if data.covariates else groups["series"]


def _copies(
    given: dict[str, TimeSeries], name: str, augmenter: Augmenter, copies: Copies
) -> list[list[TimeSeries]]:
    target, *covariates = given.values()
    rows = [rows_within(series, target) for series in given.values()]
    values = []
    for (argument, series), shared_rows in zip(given.items(), rows, strict=True):
        values.append(check_finite(series, f"{argument} of {name}", shared_rows))
        if len(values[-1]) != len(target) or not series.is_deterministic:
            raise ValueError(
                f"{argument} of {name} must have one value at each time of the series."
            )
    ranges = np.hstack([low_and_span(checked) for checked in values])
    history = history_of(target, covariates, ranges, None)
    names = tuple(column for series in covariates for column in series.components)
    check_exempt(augmenter, names)
    parts = [torch.from_numpy(part).expand(copies.number, -1, -1) for part in history[:2]]
    steps = len(target)
    origins = torch.zeros(copies.number, 2, dtype=torch.long)
    real = Window(parts[0], steps, steps, 0, parts[1] if names else None, names, origins=origins)
    data = TrainingData(1, lambda: real, series=[history], network=False, copies=copies)
    try:
        fitted = augmenter.fitted(data)
    except ValueError as error:
        raise ValueError(f"{name}: {error}") from error
    moved, _ = fitted.apply(real, torch.Generator().manual_seed(copies.seed))
    after = [moved.inputs, parts[1] if moved.covariates is None else moved.covariates]
    changes = (torch.cat(after, dim=2) - torch.cat(parts, dim=2)).numpy() * ranges[1]
    widths = np.cumsum([series.width for series in given.values()])[:-1]
    changes_by_series = np.split(changes, widths, axis=2)
    draws_anew = any(part.traits.needs_series for part in augmenter.walk())
    return [
        _changed(series, shared_rows, change, series is target, draws_anew)
        for series, shared_rows, change in zip(given.values(), rows, changes_by_series, strict=True)
    ]


def _changed(
    series: TimeSeries, rows: slice, changes: NDArray, is_target: bool, draws_anew: bool
) -> list[TimeSeries]:
    values = series.values(copy=False)
    copies = np.repeat(values[None], len(changes), axis=0)
    copies[:, rows] += changes
    if draws_anew and is_target:
        are_counts = (values == values.round()).all(axis=0)
        copies = np.where(are_counts, copies.round(), copies)
    elif np.array_equal(values, values.round()):  # Whole numbers that moved lost their last bits.
        nearly_whole = np.abs(copies - copies.round()) < ROUNDING_SHARE * np.ptp(values)
        copies = np.where(nearly_whole, copies.round(), copies)
    if is_target:
        floor = np.where(values.min(axis=0) < 0, -np.inf, 0).astype(copies.dtype)
        copies = np.maximum(copies, floor)
    return [series.with_values(copy) for copy in copies]
