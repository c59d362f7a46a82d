"""A user's series with their covariates: checking them, and cutting them in time."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import date
from numbers import Integral
from typing import Any, Self, TypeAlias

import numpy as np
import pandas as pd
from darts import TimeSeries

from darts_cz.darts_adapter.data.ranges import check_finite, counted_cells, rows_within

Many: TypeAlias = TimeSeries | Sequence[TimeSeries]
Split = float | int | str | date | Sequence[float | int | str | date]


@dataclass(frozen=True)
class Data:
    """Lists with one entry for each series, under the names that Darts' `fit` takes."""

    names: list[str]
    series: list[TimeSeries]
    past_covariates: list[TimeSeries] | None = None
    future_covariates: list[TimeSeries] | None = None
    sample_weight: list[TimeSeries] | str | None = None

    @classmethod
    def of(cls, series: Many, names: Sequence[str] | None = None, **companions: Any) -> Self:
        targets = _as_list(series, "series")
        if names is None:
            names = (
                ["series"] if len(targets) == 1 else [f"series[{i}]" for i in range(len(targets))]
            )
        if len(set(names)) != len(targets):
            raise ValueError(
                f"names must hold {len(targets)} different names, one for each series."
            )
        for name, target in zip(names, targets, strict=True):
            if target.width != targets[0].width:
                raise ValueError(f"{name} has {target.width} components, unlike {names[0]}.")
        for argument, given in companions.items():
            if isinstance(given, TimeSeries):
                companions[argument] = [given] * len(targets)
            elif not isinstance(given, str | None):
                companions[argument] = _as_list(given, argument)
                if len(given) != len(targets):
                    raise ValueError(
                        f"{argument} must be one series or {len(targets)}, like series."
                    )
        weights = companions.get("sample_weight")
        if isinstance(weights, list):
            targets = list(map(_without_unweighted, targets, weights))
        for name, target in zip(names, targets, strict=True):
            check_finite(target, name)
        return cls(list(names), targets, **companions)

    def weighted_series(self) -> list[TimeSeries]:
        """The series, with NaN where a value has no weight."""
        if not isinstance(self.sample_weight, list):
            return self.series
        return list(map(_masked, self.series, self.sample_weight))

    @property
    def covariates(self) -> dict[str, list[TimeSeries]]:
        both = {
            "past_covariates": self.past_covariates,
            "future_covariates": self.future_covariates,
        }
        return {argument: given for argument, given in both.items() if given is not None}

    @property
    def groups(self) -> dict[str, list[TimeSeries]]:
        """The series, and everything that is given as a series beside them."""
        lists = {name: given for name, given in vars(self).items() if isinstance(given, list)}
        return {argument: given for argument, given in lists.items() if argument != "names"}

    def check_covariates(self, horizon: int) -> None:
        """Find now what would otherwise fail every fit."""
        for argument, group in self.covariates.items():
            for name, series, given in zip(self.names, self.series, group, strict=True):
                if given.start_time() > series.start_time():
                    raise ValueError(
                        f"{argument} of {name} start at {given.start_time()}, after its target: "
                        "cut the target to start there too."
                    )
                unread = min(horizon, len(series) - 1) if argument == "past_covariates" else 0
                rows = rows_within(given, series, -1 - unread)
                check_finite(given, f"{argument} of {name}", rows)

    def take(self, indices: Sequence[int]) -> Self:
        lists = {name: given for name, given in vars(self).items() if isinstance(given, list)}
        return replace(self, **{name: [given[i] for i in indices] for name, given in lists.items()})

    def head(self, lengths: Sequence[int]) -> Self:
        """Keep each series' first steps, and nothing later from anything that goes with it."""
        ends = [series.time_index[n - 1] for series, n in zip(self.series, lengths, strict=True)]
        cut: dict[str, Any] = {
            argument: [_until(s, end, argument) for s, end in zip(given, ends, strict=True)]
            for argument, given in self.groups.items()
        }
        return replace(self, **cut)

    def before(self, split: Split) -> Self:
        """Keep what comes before the split, of the series that have begun by then."""
        lengths = self.lengths_before(split)
        begun = [index for index, length in enumerate(lengths) if length]
        if not begun:
            raise ValueError(f"No series has a step before split={split!r}.")
        return self.take(begun).head([lengths[index] for index in begun])

    def lengths_before(self, split: Split) -> list[int]:
        """Count each series' steps before the split.

        Series on one timeline share one split, or one could teach another's test period.
        """
        indices = [series.time_index for series in self.series]
        if isinstance(split, Sequence) and not isinstance(split, str):
            if len(split) != len(indices):
                raise ValueError(f"split must be one value or {len(indices)}, one for each series.")
            return [
                _steps_before(index, point) for index, point in zip(indices, split, strict=True)
            ]
        if isinstance(split, str | date) or not self.share_a_timeline:
            return [_steps_before(index, split) for index in indices]
        # A share is one of all the values, and a number counts the steps of the whole timeline.
        times = np.concatenate(indices)
        pooled = np.sort(times) if isinstance(split, float) else np.unique(times)
        before = _steps_before(pooled, split)
        if before == len(pooled):
            return [len(index) for index in indices]
        return [int(index.searchsorted(pooled[before])) for index in indices]

    @property
    def share_a_timeline(self) -> bool:
        """Steps that all count from one number are row numbers, and tell nothing of time."""
        dated = self.series[0].has_datetime_index
        return dated or times_at(self.series, 0).nunique() > 1


def _masked(series: TimeSeries, weight: TimeSeries) -> TimeSeries:
    if weight.width not in (1, series.width):
        raise ValueError(f"sample_weight must have one component or {series.width}, like series.")
    counted = counted_cells(series, weight)[..., None]
    if counted.all():
        return series
    return series.with_values(np.where(counted, series.all_values(copy=False), np.nan))


def _without_unweighted(series: TimeSeries, weight: TimeSeries) -> TimeSeries:
    """Hold the last value over those with no weight, which later windows would read as inputs."""
    masked = _masked(series, weight)
    if masked is series:
        return series
    values = masked.all_values(copy=False)
    held = pd.DataFrame(values.reshape(len(values), -1)).ffill().bfill().fillna(0).to_numpy()
    counted = counted_cells(series, weight)[..., None]
    return series.with_values(np.where(counted, values, held.reshape(values.shape)))


def _steps_before(index: Any, split: Any) -> int:
    if isinstance(split, float) and 0 < split <= 1:
        return int(split * len(index))
    if isinstance(split, Integral) and not isinstance(split, bool):
        return len(range(len(index))[: int(split)])
    if isinstance(split, str | date) and isinstance(index, pd.DatetimeIndex):
        if pd.Timestamp(split).tz is not None:
            raise ValueError(
                f"split={split} has a time zone, and a Darts series has none: drop it."
            )
        return int(index.searchsorted(pd.Timestamp(split)))
    raise ValueError(
        "split must be a share between 0 and 1, a number of steps, or for dated series the first "
        f"date to test on, got {split!r}."
    )


def _until(series: TimeSeries, end: Any, argument: str) -> TimeSeries:
    if steps := int(series.time_index.searchsorted(end, side="right")):
        return series[:steps]
    raise ValueError(f"{argument} starts at {series.start_time()}, after the training part ends.")


def _as_list(given: Many, argument: str) -> list[TimeSeries]:
    many = list(given) if isinstance(given, Sequence) else [given]
    if not many or not all(isinstance(series, TimeSeries) for series in many):
        raise ValueError(
            f"{argument} must be a Darts TimeSeries or a list of them, got {type(given).__name__}. "
            "TimeSeries.from_dataframe makes one from a table."
        )
    return many


def times_at(group: Sequence[TimeSeries], position: int) -> pd.Index:
    """Each series' time at one position. Most share their index, and each is read only once."""
    indexes = {id(series._time_index): series._time_index for series in group}
    numbers = {key: number for number, key in enumerate(indexes)}
    times = pd.Index([index[position] for index in indexes.values()])
    return times[[numbers[id(series._time_index)] for series in group]]
