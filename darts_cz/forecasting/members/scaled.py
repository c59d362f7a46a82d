"""The series as a Darts model reads them: scaled as in training, and padded if it needs that."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from darts import TimeSeries
from numpy.typing import NDArray

from darts_cz.evaluation.data import Data
from darts_cz.evaluation.scaling import MinMax, Scaling
from darts_cz.fitting.predicting import by_series, own_quantiles
from darts_cz.forecasting.members.base import WIDENING, widened
from darts_cz.forecasting.members.statistical import with_band
from darts_cz.forecasting.preparation import Origins, Prepared, series_and_seen
from darts_cz.levels import LEVELS, MEDIAN, at_levels, with_mean

# In shares of its range. A covariate's effect is not drawn out further beyond what was seen.
COVARIATE_REACH = (-2, 3)
SAMPLES = 500


@dataclass(frozen=True)
class Scaled:
    """Series, and the scaling that a model was trained under.

    Attributes
    ----------
    basis
        The steps that the scaling was fitted on.
    statics
        The low and the span of the static covariates.
    season
        If it is set, the targets' unit is their usual change over so many steps.
    """

    real: Data
    basis: Data
    scaling: Scaling
    statics: NDArray | None
    season: int | None

    @classmethod
    def for_training(cls, data: Data, season: int | None = None) -> "Scaled":
        data, statics = replace(data, sample_weight=None), None
        if data.series[0].static_covariates is not None:
            table = np.vstack([series.static_covariates_values() for series in data.series])
            statics = np.array([table.min(axis=0), np.ptp(table, axis=0)])
            statics[1, statics[1] == 0] = np.inf
        basis = data.head([len(series) for series in data.series]) if data.covariates else data
        return cls(data, basis, _scaling(basis, season), statics, season)

    def applied_to(self, data: Data, known: list[int]) -> "Scaled":
        """Scale other data. A new series gets its scale from its `known` steps."""
        data = replace(data, sample_weight=None)
        is_whole = known == [len(series) for series in data.series] and not data.covariates
        basis = _as_trained(data if is_whole else data.head(known), self.basis)
        return replace(self, real=data, basis=basis, scaling=_scaling(basis, self.season))

    @cached_property
    def data(self) -> Data:
        scaled = self.scaling.apply(self.real)
        bounded: Any = {
            name: [
                given.with_values(given.values(copy=False).clip(*COVARIATE_REACH))
                for given in group
            ]
            for name, group in scaled.covariates.items()
        }
        scaled = replace(scaled, **bounded)
        if self.statics is None:
            return scaled
        low, span = self.statics
        targets = [
            series.with_static_covariates((series.static_covariates - low) / span)
            for series in scaled.series
        ]
        return replace(scaled, series=targets)

    def padded(self, before: list[int], season: int, after: int = 0) -> Data:
        """Repeat each series' first season before it, and add `after` steps that have no weight."""
        scaled, weights = self.data, []
        groups: dict[str, Any] = {name: [] for name in scaled.groups}
        for index, (series, count) in enumerate(zip(scaled.series, before, strict=True)):
            for argument, group in scaled.groups.items():
                values = group[index].values(copy=False)
                steps = np.arange(-count, max(len(values), len(series) + after))
                places = np.where(steps < 0, steps % season, steps).clip(max=len(values) - 1)
                statics = series.static_covariates if argument == "series" else None
                groups[argument].append(_numbered(values[places], group[index], statics))
            if after:
                is_real = np.arange(-count, len(series) + after) < len(series)
                weights.append(_numbered(is_real[:, None]))
        return Data(scaled.names, **groups, sample_weight=weights or None)

    def restored(self, values: NDArray, origins: Origins) -> NDArray:
        """Put forecasts from the origins back in the units of their series."""
        runs = by_series(iter([values]), origins)
        return np.concatenate([self.scaling.restore(run, index) for index, _, run in runs])


def quantiles_from(model: Any, windows: Any, horizon: int) -> NDArray:
    """A model's forecasts at `LEVELS`: its own quantiles if it has them this far, or samples'."""
    exact = own_quantiles(model, horizon)
    samples = SAMPLES if gives_spread(model) else 1
    runs = windows.forecast(model, samples, 0, bool(exact))
    if len(exact) > 1:
        return np.concatenate([at_levels(run, exact, LEVELS) for run in runs])
    return np.concatenate([np.moveaxis(np.quantile(run, LEVELS, -1), 0, -1) for run in runs])


def gives_spread(model: Any) -> bool:
    return bool(model.supports_probabilistic_prediction)


def as_outputs(quantiles: NDArray, has_spread: bool, data: Prepared, origins: Origins) -> NDArray:
    if not has_spread:
        return with_band(quantiles[..., MEDIAN], data, origins)
    return widened(with_mean(quantiles), 1 + WIDENING / series_and_seen(origins)[1])


def _scaling(basis: Data, season: int | None) -> Scaling:
    scaling = Scaling.fit(basis, True, False, np.float32)
    if season:
        scaling.scalers["series"] = _typical_changes(basis, scaling.scalers["series"], season)
    return scaling


def _numbered(
    values: NDArray, like: TimeSeries | None = None, statics: pd.DataFrame | None = None
) -> TimeSeries:
    times, names = pd.RangeIndex(len(values)), None if like is None else like.components
    values = values.astype(np.float32)
    return TimeSeries(times, values, components=names, static_covariates=statics, copy=False)


def _as_trained(data: Data, trained: Data) -> Data:
    """Put each trained series in place of its newer self, so that it keeps its scale."""
    old = {name: place for place, name in enumerate(trained.names)}
    sources = []
    for index, (name, series) in enumerate(zip(data.names, data.series, strict=True)):
        is_known = name in old and _is_like(series, trained.series[old[name]])
        sources.append((trained, old.pop(name)) if is_known else (data, index))
    # The others follow, since a constant covariate takes its range from them.
    sources += [(trained, place) for place in old.values()]
    groups: Any = {
        name: [getattr(source, name)[i] for source, i in sources] for name in data.groups
    }
    return Data([source.names[i] for source, i in sources], **groups)


def _is_like(new: TimeSeries, old: TimeSeries) -> bool:
    """A name may be only a place in a list, so the level must fit too."""
    values, level = old.values(copy=False), np.median(new.values(copy=False), axis=0)
    low, high = values.min(axis=0), values.max(axis=0)
    margin = np.minimum(high - low, np.maximum(np.abs(low), np.abs(high)) / 2)
    return bool(((low - margin <= level) & (level <= high + margin)).all())


def _typical_changes(data: Data, ranges: MinMax, season: int) -> MinMax:
    """With the change over a season as the unit, a network's loss is each series' MASE."""
    units = ranges.ranges.copy()
    for (_, span), series in zip(units, data.series, strict=True):
        values = series.values(copy=False)
        lag = season if len(values) > 1.5 * season else 1
        if lag < len(values):
            span[:] = np.maximum(np.abs(values[lag:] - values[:-lag]).mean(axis=0), span / 100)
    return MinMax(units)
