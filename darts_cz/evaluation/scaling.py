"""Scalers fitted on the training part alone, and on its values that have weight."""

import copy
from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from darts import TimeSeries
from darts.dataprocessing import Pipeline
from darts.dataprocessing.transformers import (
    BaseDataTransformer,
    Scaler,
    StaticCovariatesTransformer,
)
from numpy.typing import DTypeLike, NDArray

from darts_cz.darts_adapter.data.ranges import low_and_span
from darts_cz.evaluation.data import Data

# A covariate hardly changes in a series if its span is under this share of that in the others.
HARDLY = 0.1
# A scaler's round trip may miss by this share of the range, which allows for rounding.
ROUND_TRIP_TOLERANCE = 1e-6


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
    def of_covariates(cls, group: list[TimeSeries], categorical: Collection[str] = ()) -> "MinMax":
        """A covariate that one series hardly changes takes the range that it has in the others."""
        ranges = _ranges(group)
        for channel in np.moveaxis(ranges, 2, 0):
            if not channel[:, 1].any():
                channel[:, 1] = np.inf  # No effect can have been learned, so it stays at zero.
                continue
            levels = _usual_value(*channel.T)
            varying = channel[channel[:, 1] > 0]
            shares = varying[:, 1] / np.abs(_usual_value(*varying.T))
            low, span = np.median(varying[shares >= np.median(shares)], axis=0)
            # At another level, such as a dearer product's price, the range is in proportion.
            usual = _usual_value(low, span)
            apart = ((levels < low) | (levels > low + span)) & (levels * usual > 0)
            proportions = np.divide(levels, usual, out=np.ones_like(levels), where=apart)
            borrowed = proportions[:, None] * [low, span]
            still = channel[:, 1] < HARDLY * borrowed[:, 1]
            channel[still] = borrowed[still]
        ranges[..., group[0].components.isin(list(categorical))] = [[0], [1]]
        return cls(ranges)

    def transform(self, group: list[TimeSeries]) -> list[TimeSeries]:
        return [
            series.with_values((series.all_values(copy=False) - low) / span)
            for series, (low, span) in zip(group, self.ranges[..., None], strict=False)
        ]


@dataclass(frozen=True)
class Scaling:
    """A fitted scaler for the series and for each kind of covariates that is scaled."""

    scalers: dict[str, Any]
    dtype: np.dtype
    description: str

    @classmethod
    def fit(
        cls,
        train: Data,
        scaler: Any,
        bounded: bool,
        dtype: DTypeLike,
        categorical: Collection[str] = (),
    ) -> "Scaling":
        """A `Scaler` takes the covariates too. Under other transformers, they get min-max."""
        if scaler is None or scaler is False:
            return cls({}, np.dtype(dtype), "The data is not scaled.")
        if not (scaler is True or isinstance(scaler, BaseDataTransformer | Pipeline)):
            raise ValueError(
                "scaler must be True, False, or a Darts transformer or Pipeline such as "
                f"Scaler(StandardScaler()), got {scaler!r}."
            )
        scalers: dict[str, Any] = {}
        for argument, group in train.covariates.items():
            group = [_as(series, np.float64) for series in group]
            if isinstance(scaler, Scaler) and not categorical:
                scalers[argument] = copy.deepcopy(scaler).fit(group)
            else:
                scalers[argument] = MinMax.of_covariates(group, categorical)
        if bounded:
            text = "The targets are not scaled, as the likelihood needs; any covariates are."
            return cls(scalers, np.dtype(dtype), text)
        targets = [_as(series, np.float64) for series in train.weighted_series()]
        if scaler is True:
            scalers["series"] = MinMax.of_targets(targets)
            how = "min-max scaled"
        else:
            steps = copy.deepcopy(list(scaler) if isinstance(scaler, Pipeline) else [scaler])
            scalers["series"] = Pipeline(steps)
            scalers["series"].fit(targets)
            how = "scaled by " + " and ".join(str(getattr(s, "transformer", s)) for s in steps)
        scaling = cls(scalers, np.dtype(dtype), f"The data is {how}, on the training part.")
        if scaler is not True and not scaling._undoes(_as(train.series[0], np.float64)):
            raise ValueError(
                f"The data cannot be {how}: each value must map back on its own, as under Scaler "
                "or BoxCox. Apply any other transformer to the series beforehand."
            )
        return scaling

    def _undoes(self, series: TimeSeries) -> bool:
        try:
            scaled = self.scalers["series"].transform(series, series_idx=0).all_values()
            back = self.restore(scaled[::-1], 0)[::-1]
            tolerance = ROUND_TRIP_TOLERANCE * np.ptp(series.all_values())
            return np.allclose(back, series.all_values(), atol=tolerance)
        except (AttributeError, TypeError, ValueError):
            return False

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
        values = values.astype(np.float64)
        scaler = self.scalers.get("series")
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
    series = data.series
    statics = series[0].static_covariates
    if statics is None:
        return data
    text = [name for name in statics if name not in statics.select_dtypes("number")]
    if text:
        series = StaticCovariatesTransformer(cols_num=[], cols_cat=text).fit_transform(series)
    sizes = [name for name in statics if name not in categorical]
    scaler = StaticCovariatesTransformer(cols_num=sizes, cols_cat=[])
    return replace(data, series=scaler.fit_transform(series))


def _ranges(group: list[TimeSeries]) -> NDArray:
    return np.stack([low_and_span(series.all_values(copy=False)) for series in group])


def _usual_value(low: Any, span: Any) -> Any:
    """The end of a range that is further from zero: a price's list value, before any cut."""
    return np.where(np.abs(low) > np.abs(low + span), low, low + span)


def _as(series: TimeSeries, dtype: DTypeLike) -> TimeSeries:
    return series if series.dtype == dtype else series.astype(dtype)
