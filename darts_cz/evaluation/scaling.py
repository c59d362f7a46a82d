"""Scalers fitted on the training part alone."""

import copy
from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from darts import TimeSeries
from darts.dataprocessing.transformers import Scaler, StaticCovariatesTransformer
from numpy.typing import DTypeLike, NDArray

from darts_cz.evaluation.data import Data


@dataclass(frozen=True)
class Scaling:
    """A fitted scaler for the series and for each kind of covariates that is scaled."""

    scalers: dict[str, Scaler]
    dtype: np.dtype
    description: str

    @classmethod
    def fit(
        cls, train: Data, scaler: Scaler | bool | None, bounded: bool, dtype: DTypeLike
    ) -> "Scaling":
        if scaler is None or scaler is False:
            return cls({}, np.dtype(dtype), "The data is not scaled.")
        template = Scaler() if scaler is True else scaler
        if not isinstance(template, Scaler):
            raise ValueError(
                "scaler must be True, False, or a Darts Scaler such as Scaler(StandardScaler()), "
                f"got {scaler!r}."
            )
        groups = train.covariates | ({} if bounded else {"series": train.series})
        scalers = {
            argument: copy.deepcopy(template).fit([s.astype(np.float64) for s in group])
            for argument, group in groups.items()
        }
        how = f"scaled by {template.transformer!r}, fitted on the training part"
        if bounded:
            text = f"The targets are not scaled, as the likelihood needs; any covariates are {how}."
        else:
            text = f"The data is {how}: scale yours likewise."
        return cls(scalers, np.dtype(dtype), text)

    def apply(self, data: Data) -> Data:
        changed: dict[str, Any] = {}
        for argument, group in data.groups.items():
            if argument in self.scalers:
                # In float64, so that a large offset does not round the detail away.
                group = self.scalers[argument].transform([s.astype(np.float64) for s in group])
            changed[argument] = [series.astype(self.dtype) for series in group]
        return replace(data, **changed)

    def restore(self, values: NDArray, index: int) -> NDArray:
        """Put `(..., components, samples)` forecasts of one series back in its units."""
        values = values.astype(np.float64)
        if "series" not in self.scalers:
            return values
        flat = TimeSeries.from_values(values.reshape(-1, *values.shape[-2:]), copy=False)
        restored = self.scalers["series"].inverse_transform(flat, series_idx=index)
        return restored.all_values(copy=False).reshape(values.shape)


def with_scaled_statics(data: Data, categorical: Collection[str]) -> Data:
    """Number any text, and min-max scale static covariates. Ids to embed stay whole."""
    statics = data.series[0].static_covariates
    if statics is None:
        return data
    text = [name for name in statics if name not in statics.select_dtypes("number")]
    numbered = StaticCovariatesTransformer(cols_num=[], cols_cat=text).fit_transform(data.series)
    sizes = [name for name in statics if name not in categorical]
    scaler = StaticCovariatesTransformer(cols_num=sizes, cols_cat=[])
    return replace(data, series=scaler.fit_transform(numbered))
