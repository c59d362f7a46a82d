"""Cleans, scales and pads the series for a preset's models."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from darts import TimeSeries
from numpy.typing import NDArray

from darts_cz.darts_adapter.data.histories import calendar_periods
from darts_cz.evaluation.data import Data
from darts_cz.evaluation.scaling import MinMax, Scaling
from darts_cz.forecasting.presets import Preset
from darts_cz.simulation.scales import filled, outliers, plausible_range

# In shares of its range. A covariate's effect is not drawn out further beyond what was seen.
COVARIATE_REACH = (-2, 3)


@dataclass(frozen=True)
class Prepared:
    """Series without their outliers, and scaled as those that the models were trained on.

    Attributes
    ----------
    basis
        The steps that the scaling was fitted on.
    statics
        The low and the span of the static covariates.
    cleaned
        The names of the series that had outliers.
    """

    preset: Preset
    clean: Data
    basis: Data
    scaling: Scaling
    statics: NDArray | None
    cleaned: list[str]

    @classmethod
    def of(
        cls, preset: Preset, data: Data, known: list[int], trained: "Prepared | None"
    ) -> "Prepared":
        """`known` is how many steps of each series may be read to scale it, or to find outliers."""
        series = [_without_outliers(data, i, n, preset.season) for i, n in enumerate(known)]
        cleaned = [n for n, a, b in zip(data.names, series, data.series, strict=True) if a is not b]
        clean = replace(data, series=series)
        is_whole = known == list(map(len, series)) and not clean.covariates
        basis = clean if is_whole else clean.head(known)
        basis = _as_trained(basis, trained.basis) if trained else basis
        scaling = Scaling.fit(basis, True, False, np.float32)
        if preset.is_normed:
            scaling.scalers["series"] = _typical_changes(
                basis, scaling.scalers["series"], preset.season
            )
        statics = None if trained is None else trained.statics
        if trained is None and series[0].static_covariates is not None:
            table = np.vstack([one.static_covariates_values() for one in series])
            statics = np.array([table.min(axis=0), np.ptp(table, axis=0)])
            statics[1, statics[1] == 0] = np.inf
        return cls(preset, clean, basis, scaling, statics, cleaned)

    @cached_property
    def scaled(self) -> Data:
        scaled = self.scaling.apply(self.clean)
        bounded: Any = {
            name: [one.with_values(one.values(copy=False).clip(*COVARIATE_REACH)) for one in group]
            for name, group in scaled.covariates.items()
        }
        scaled = replace(scaled, **bounded)
        if self.statics is None:
            return scaled
        low, span = self.statics
        own = (
            one.with_static_covariates((one.static_covariates - low) / span)
            for one in scaled.series
        )
        return replace(scaled, series=list(own))

    @cached_property
    def for_forecasts(self) -> Data:
        """Each series padded by the longest input."""
        return self.padded([max(self.preset.lengths)] * len(self.clean.series))

    def padded(self, before: list[int], after: int = 0) -> Data:
        """Repeat each series' first season before it, and add `after` steps that have no weight."""
        season, scaled = self.preset.season, self.scaled
        groups: dict[str, Any] = {name: [] for name in scaled.groups}
        weights = []
        for index, (series, count) in enumerate(zip(scaled.series, before, strict=True)):
            for argument, group in scaled.groups.items():
                values = group[index].values(copy=False)
                steps = np.arange(-count, max(len(values), len(series) + after))
                places = np.where(steps < 0, steps % season, steps).clip(max=len(values) - 1)
                statics = series.static_covariates if argument == "series" else None
                groups[argument].append(_numbered(values[places], group[index], statics))
            if after:
                weights.append(
                    _numbered((np.arange(-count, len(series) + after) < len(series))[:, None])
                )
        return Data(scaled.names, **groups, sample_weight=weights or None)


def _numbered(
    values: NDArray, like: TimeSeries | None = None, statics: pd.DataFrame | None = None
) -> TimeSeries:
    times, names = pd.RangeIndex(len(values)), None if like is None else like.components
    own = values.astype(np.float32)
    return TimeSeries(times, own, components=names, static_covariates=statics, copy=False)


def _without_outliers(data: Data, index: int, known: int, season: int) -> TimeSeries:
    """Each value after the `known` ones is judged by those before it alone."""
    series = data.series[index]
    real, periods = series.values(copy=False), (season, *calendar_periods(series))
    given = [group[index].values(copy=False)[: len(real)] for group in data.covariates.values()]
    covariates = np.hstack([real[:, :0], *(own for own in given if len(own) == len(real))])
    clean, (low, high) = real.copy(), plausible_range(real[:known])
    far = (real < low) | (real > high)
    for channel, values in enumerate(real.T):
        sudden = 1 + np.flatnonzero(far[1:, channel] & ~far[:-1, channel])
        for first, end in [(0, known), *((step, step + 1) for step in sudden[sudden >= known])]:
            if (wrong := outliers(values[:end], periods, covariates[:end]))[first:].any():
                kept = np.where(wrong, np.nan, values[:end])
                made = filled(kept, season).clip(np.nanmin(kept), np.nanmax(kept))
                clean[first:end, channel] = made[first:]
    return series if np.array_equal(clean, real) else series.with_values(clean)


def _as_trained(data: Data, trained: Data) -> Data:
    """Put each trained series in place of its newer self, so that it keeps its scale."""
    old = {name: place for place, name in enumerate(trained.names)}
    sources = [
        (trained, old.pop(name))
        if name in old and _is_like(own, trained.series[old[name]])
        else (data, i)
        for i, (name, own) in enumerate(zip(data.names, data.series, strict=True))
    ]
    # The others follow, since a constant covariate takes its range from them.
    sources += [(trained, place) for place in old.values()]
    groups: Any = {name: [getattr(own, name)[i] for own, i in sources] for name in data.groups}
    return Data([own.names[i] for own, i in sources], **groups)


def _is_like(new: TimeSeries, old: TimeSeries) -> bool:
    """A name may be only a place in a list, so the level must fit too."""
    values, level = old.values(copy=False), np.median(new.values(copy=False), axis=0)
    low, high = values.min(axis=0), values.max(axis=0)
    margin = np.minimum(high - low, np.maximum(np.abs(low), np.abs(high)) / 2)
    return bool(((low - margin <= level) & (level <= high + margin)).all())


def _typical_changes(data: Data, ranges: MinMax, season: int) -> MinMax:
    """With the change over a season as the unit, a network's loss is each series' MASE."""
    made = ranges.ranges.copy()
    for own, series in zip(made, data.series, strict=True):
        values = series.values(copy=False)
        if (lag := season if len(values) > 1.5 * season else 1) < len(values):
            change = np.abs(values[lag:] - values[:-lag]).mean(axis=0)
            own[1] = np.maximum(change, own[1] / 100)
    return MinMax(made)
