"""Forecasts from the end of each series, and those as tables in the user's own names."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from darts import TimeSeries
from darts.utils.utils import generate_index
from numpy.typing import NDArray

from darts_cz.darts_adapter.quiet import quiet
from darts_cz.evaluation.data import Data, times_at
from darts_cz.evaluation.runner import on_one_thread
from darts_cz.forecasting.ensemble import Ensemble
from darts_cz.forecasting.headers import Headers
from darts_cz.forecasting.limits import quantiles_of
from darts_cz.forecasting.preparation import Prepared
from darts_cz.levels import MEAN, OUTPUTS
from darts_cz.tables import Table


@dataclass(frozen=True)
class Outlook:
    """`outputs` holds a limited `(horizon, targets, ...)` forecast for each series in `indices`."""

    ensemble: Ensemble
    table: Table
    data: Prepared
    indices: list[int]
    outputs: NDArray

    @classmethod
    def of(
        cls, ensemble: Ensemble, table: Table, data: Prepared, indices: list[int] | None = None
    ) -> "Outlook":
        if indices is None:
            indices = to_forecast(table, data.clean, data.task.horizon)
        lengths = {index: len(data.clean.series[index]) for index in indices}
        origins = {index: range(seen, seen + 1) for index, seen in lengths.items()}
        with quiet(), on_one_thread():
            outputs = np.array([run[0] for _, _, run in ensemble.forecast(data, origins)])
        if not np.isfinite(outputs[..., :OUTPUTS]).all():
            raise ValueError("Training diverged. Try another seed, model or augmenter.")
        return cls(ensemble, table, data, indices, outputs)

    @classmethod
    def of_the_first(cls, ensemble: Ensemble, table: Table) -> "Outlook":
        """That of one series that the ensemble was fitted on, which shows a result's columns."""
        data = ensemble.trained
        return cls.of(ensemble, table, data, to_forecast(table, data.clean, data.task.horizon)[:1])

    def of_rows(self, rows: list[int]) -> "Outlook":
        indices = [self.indices[row] for row in rows]
        return replace(self, indices=indices, outputs=self.outputs[rows])

    @cached_property
    def headers(self) -> Headers:
        return Headers.of(self.table)

    @cached_property
    def times(self) -> pd.Index:
        """Those of each series' forecast in turn."""
        series = [self.data.clean.series[index] for index in self.indices]
        horizon = self.data.task.horizon
        # Series that end together have the same times ahead.
        _, firsts, kinds = np.unique(times_at(series, -1), return_index=True, return_inverse=True)
        first, *others = (future_times(series[index], horizon) for index in firsts)
        return first.append(others)[(kinds[:, None] * horizon + np.arange(horizon)).ravel()]

    def keys(self) -> dict[str, Any]:
        """The id and time columns, with one row for each series and step."""
        ids = self.headers.id_columns(np.repeat(self.indices, self.data.task.horizon))
        return ids | {self.headers.time: self.headers.shown(self.times)}

    def as_table(self, quantiles: Sequence[float]) -> pd.DataFrame:
        outputs = self.outputs.reshape(-1, *self.outputs.shape[2:])
        values = quantiles_of(outputs, quantiles)
        return pd.DataFrame(
            self.keys() | self.headers.value_columns(outputs[..., MEAN], values, quantiles)
        )


def to_forecast(table: Table, data: Data, horizon: int) -> list[int]:
    """Every series, but for discontinued ones, which have no future covariates where others do."""
    if data.future_covariates is None:
        return list(range(len(data.series)))
    ahead = np.subtract(list(map(len, data.future_covariates)), list(map(len, data.series)))
    none_ahead = not ahead.any()
    for name, series, steps in zip(data.names, data.series, ahead, strict=True):
        if 0 < steps < horizon or none_ahead:
            last = table.stamps(series.time_index[-1:]).astype(str)[0]
            raise ValueError(
                f"The future covariates of {name} are known for {steps} steps after {last}, and "
                f"the horizon is {horizon}. Add rows with a blank target and their values, or "
                f"name them with {table.layout.option('past_covariates')}."
            )
    return np.flatnonzero(ahead).tolist()


def future_times(series: TimeSeries, horizon: int) -> pd.Index:
    return generate_index(series.end_time() + series.freq, length=horizon, freq=series.freq)
