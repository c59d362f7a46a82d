"""Scalers fitted on the training part alone, and on its values that have weight."""

import copy
from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from darts import TimeSeries
from darts.dataprocessing.transformers import Scaler, StaticCovariatesTransformer
from numpy.typing import DTypeLike, NDArray

from darts_cz.darts_adapter.ranges import low_and_span
from darts_cz.evaluation.data import Data


@dataclass(frozen=True)
class MinMax:
    """Each series' `(2, channels)` low and span. Unlike scikit-learn's, it knows no unit.

    That one leaves a constant channel in its own units, and takes a tiny span for none.
    """

    ranges: NDArray

    @classmethod
    def of_targets(cls, group: list[TimeSeries]) -> "MinMax":
        ranges = _ranges(group)
        low, span = ranges.swapaxes(0, 1)
        span[:] = np.where(span > 0, span, np.abs(low))
        for channel in span.T:
            channel[channel == 0] = np.median(channel[channel > 0]) if channel.any() else 1
        return cls(ranges)

    @classmethod
    def of_covariates(cls, group: list[TimeSeries]) -> "MinMax":
        """A covariate that one series never changes takes the range that it has in the others."""
        ranges = _ranges(group)
        for channel in np.moveaxis(ranges, 2, 0):
            constant = channel[:, 1] == 0
            if constant.all():
                channel[:, 1] = np.inf  # No effect can have been learned, so it stays at zero.
                continue
            low, span = np.median(channel[~constant], axis=0)
            own, usual = channel[constant, 0], _usual_value(low, span)
            # At another level, such as a dearer product's price, the range is in proportion.
            apart = ((own < low) | (own > low + span)) & (own * usual > 0)
            factor = np.divide(own, usual, out=np.ones_like(own), where=apart)
            channel[constant] = factor[:, None] * [low, span]
        return cls(ranges)

    def transform(self, group: list[TimeSeries]) -> list[TimeSeries]:
        return [
            series.with_values((series.all_values(copy=False) - low) / span)
            for series, (low, span) in zip(group, self.ranges[..., None], strict=True)
        ]


@dataclass(frozen=True)
class Scaling:
    """A fitted scaler for the series and for each kind of covariates that is scaled."""

    scalers: dict[str, Any]
    dtype: np.dtype
    description: str

    @classmethod
    def fit(
        cls, train: Data, scaler: Scaler | bool | None, bounded: bool, dtype: DTypeLike
    ) -> "Scaling":
        if scaler is None or scaler is False:
            return cls({}, np.dtype(dtype), "The data is not scaled.")
        if not (scaler is True or isinstance(scaler, Scaler)):
            raise ValueError(
                "scaler must be True, False, or a Darts Scaler such as Scaler(StandardScaler()), "
                f"got {scaler!r}."
            )
        scalers = {}
        groups = train.covariates | ({} if bounded else {"series": train.weighted_series()})
        for argument, group in groups.items():
            min_max = MinMax.of_targets if argument == "series" else MinMax.of_covariates
            fit = min_max if scaler is True else copy.deepcopy(scaler).fit
            scalers[argument] = fit([_as(series, np.float64) for series in group])
        how = "min-max scaled" if scaler is True else f"scaled by {scaler.transformer!r}"
        text = f"The data is {how}, on the training part."
        if bounded:
            text = f"The targets are not scaled, as the likelihood needs; any covariates are {how}."
        return cls(scalers, np.dtype(dtype), text)

    def apply(self, data: Data) -> Data:
        changed: dict[str, Any] = {}
        for argument, group in data.groups.items():
            if argument in self.scalers:
                # In float64, so that a large offset does not round the detail away.
                group = self.scalers[argument].transform([_as(s, np.float64) for s in group])
            changed[argument] = [_as(series, self.dtype) for series in group]
        return replace(data, **changed)

    def restore(self, values: NDArray, index: int) -> NDArray:
        """Put `(..., components, samples)` forecasts of one series back in its units."""
        values, scaler = values.astype(np.float64), self.scalers.get("series")
        if scaler is None:
            return values
        if isinstance(scaler, MinMax):
            low, span = scaler.ranges[index, ..., None]
            return values * span + low
        flat = TimeSeries.from_values(values.reshape(-1, *values.shape[-2:]), copy=False)
        restored = scaler.inverse_transform(flat, series_idx=index)
        return restored.all_values(copy=False).reshape(values.shape)


def with_scaled_statics(data: Data, categorical: Collection[str]) -> Data:
    """Number any text, and min-max scale static covariates. Ids to embed stay whole."""
    series, statics = data.series, data.series[0].static_covariates
    if statics is None:
        return data
    if text := [name for name in statics if name not in statics.select_dtypes("number")]:
        series = StaticCovariatesTransformer(cols_num=[], cols_cat=text).fit_transform(series)
    sizes = [name for name in statics if name not in categorical]
    scaler = StaticCovariatesTransformer(cols_num=sizes, cols_cat=[])
    return replace(data, series=scaler.fit_transform(series))


def _ranges(group: list[TimeSeries]) -> NDArray:
    return np.stack([low_and_span(series.all_values(copy=False)) for series in group])


def _usual_value(low: float, span: float) -> float:
    """The end of a range that is further from zero: a price's list value, before any cut."""
    return max(low, low + span, key=abs)


def _as(series: TimeSeries, dtype: DTypeLike) -> TimeSeries:
    return series if series.dtype == dtype else series.astype(dtype)
