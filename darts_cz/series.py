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
        own = {argument: group[index] for argument, group in data.groups.items()}
        made = _copies(own, data.names[index], augmenter.always(), Copies(copies, int(seed)))
        for group, new in zip(groups.values(), made, strict=True):
            group += new
    return AugmentedSeries(**groups) if data.covariates else groups["series"]


def _copies(
    given: dict[str, TimeSeries], name: str, augmenter: Augmenter, copies: Copies
) -> list[list[TimeSeries]]:
    target, *covariates = given.values()
    rows = [rows_within(one, target) for one in given.values()]
    values = []
    for (argument, one), own in zip(given.items(), rows, strict=True):
        values.append(check_finite(one, f"{argument} of {name}", own))
        if len(values[-1]) != len(target) or not one.is_deterministic:
            raise ValueError(
                f"{argument} of {name} must have one value at each time of the series."
            )
    ranges = np.hstack([low_and_span(own) for own in values])
    history = history_of(target, covariates, ranges, None)
    names = tuple(column for one in covariates for column in one.components)
    check_exempt(augmenter, names)
    parts = [torch.from_numpy(part).expand(copies.number, -1, -1) for part in history[:2]]
    steps, origins = len(target), torch.zeros(copies.number, 2, dtype=torch.long)
    real = Window(parts[0], steps, steps, 0, parts[1] if names else None, names, origins=origins)
    data = TrainingData(1, lambda: real, series=[history], network=False, copies=copies)
    try:
        fitted = augmenter.fitted(data)
    except ValueError as error:
        raise ValueError(f"{name}: {error}") from error
    moved, _ = fitted.apply(real, torch.Generator().manual_seed(copies.seed))
    after = [moved.inputs, parts[1] if moved.covariates is None else moved.covariates]
    changes = (torch.cat(after, dim=2) - torch.cat(parts, dim=2)).numpy() * ranges[1]
    widths = np.cumsum([one.width for one in given.values()])[:-1]
    each = zip(given.values(), rows, np.split(changes, widths, axis=2), strict=True)
    draws_anew = any(part.traits.needs_series for part in augmenter.walk())
    return [_changed(one, own, change, one is target, draws_anew) for one, own, change in each]


def _changed(
    series: TimeSeries, rows: slice, changes: NDArray, is_target: bool, draws_anew: bool
) -> list[TimeSeries]:
    values = series.values(copy=False)
    made = np.repeat(values[None], len(changes), axis=0)
    made[:, rows] += changes
    if draws_anew and is_target:
        are_counts = (values == values.round()).all(axis=0)
        made = np.where(are_counts, made.round(), made)
    elif np.array_equal(values, values.round()):  # Whole numbers that moved lost their last bits.
        made = np.where(np.abs(made - made.round()) < 1e-6 * np.ptp(values), made.round(), made)
    if is_target:
        made = np.maximum(made, np.where(values.min(axis=0) < 0, -np.inf, 0).astype(made.dtype))
    return [series.with_values(one) for one in made]
