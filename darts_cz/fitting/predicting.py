"""A fitted network's forecasts from many origins, a bounded run of them at a time."""

from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache
from typing import Any

import numpy as np
from darts import TimeSeries
from darts.utils.data import TorchInferenceDataset
from darts.utils.historical_forecasts.utils import _process_historical_forecast_input
from darts.utils.likelihood_models.base import LikelihoodType
from numpy.typing import NDArray

from darts_cz.darts_adapter.quiet import quiet
from darts_cz.training.plan import Plan

# Bounds on the cells of the forecasts in one run, and on the steps and cells of one batch.
RUN_CELLS = 2**20
BATCH_STEPS, BATCH_CELLS = 2**16, 2**20
KEPT_WINDOWS = 4096  # Windows are kept for the next fit's forecasts; this bounds their memory.
SEED_LIMIT = 2**32  # NumPy's RandomState takes only seeds below this.
RUN_SEED_STEP = 7919  # Large, so that fits with neighbouring seeds share no run's seed.


def own_quantiles(model: Any, horizon: int) -> tuple[float, ...]:
    """The quantiles that a model can give exactly, with no samples to be drawn."""
    orbit = getattr(model, "augment", None) and Plan.of(model.augment).orbit
    exact = getattr(model.likelihood, "type", None) is LikelihoodType.Quantile and not orbit
    if not exact or horizon > (model.output_chunk_length or horizon):
        return ()
    return tuple(map(float, quantiles_of(model)))


def quantiles_of(model: Any) -> Any:
    """A conformal model holds them itself."""
    return getattr(model.likelihood, "quantiles", getattr(model, "quantiles", None))


def by_series(
    runs: Iterator[NDArray], origins: dict[int, range]
) -> Iterator[tuple[int, range, NDArray]]:
    """Cut runs of forecasts, which follow each other in the order of `origins`, at each series."""
    values: Any = np.empty(0)
    for index, remaining in origins.items():
        while remaining:
            if not len(values):
                with quiet():
                    values = next(runs)
            count = min(len(remaining), len(values))
            yield index, remaining[:count], values[:count]
            remaining, values = remaining[count:], values[count:]


class ForecastWindows:
    """The inputs of Darts' `historical_forecasts`, for all models of one kind and their data.

    Parameters
    ----------
    origins
        For each series, the numbers of its steps that have been seen. All have one stride.
    """

    def __init__(
        self,
        model: Any,
        series: list[TimeSeries],
        covariates: dict[str, list[TimeSeries]],
        origins: Sequence[range],
        horizon: int,
    ) -> None:
        inputs = _process_historical_forecast_input(
            model, series, **covariates, forecast_horizon=horizon
        )
        bounds = np.array([(steps_seen[0], steps_seen[-1]) for steps_seen in origins])
        dataset = model._build_inference_dataset(
            horizon, *inputs, stride=max(steps_seen.step for steps_seen in origins), bounds=bounds
        )
        self.horizon = horizon
        self.width = series[0].width
        self.count = len(dataset)
        # Only values are asked for. Lightning would search each window's schema for tensors.
        self.window = lru_cache(KEPT_WINDOWS)(
            lambda index: dataset[index].replace(series_schema=0, pred_time=0)
        )

    def forecast(self, model: Any, samples: int, seed: int, exact: bool) -> Iterator[NDArray]:
        """Yield `(origins, horizon, components, samples)` values; if `exact`, quantiles instead."""
        parameters = getattr(model.likelihood, "num_parameters", 1)
        steps = model.input_chunk_length + self.horizon
        rows = min(BATCH_STEPS // steps, BATCH_CELLS // (steps * self.width * parameters))
        depth = parameters if exact else samples
        length = max(1, RUN_CELLS // (self.horizon * self.width * depth))
        for run, first in enumerate(range(0, self.count, length)):
            values, *_ = model.predict_from_dataset(
                self.horizon,
                _Run(self.window, range(first, min(first + length, self.count))),
                trainer=model.trainer if run else None,
                batch_size=max(1, rows),
                num_samples=1 if exact else samples,
                predict_likelihood_parameters=exact,
                random_state=(seed + run * RUN_SEED_STEP) % SEED_LIMIT,
                values_only=True,
            )
            model.trainer.predict_loop._predictions.clear()  # They would wait for the collector.
            values = values.reshape(-1, self.horizon, self.width, depth)
            yield np.sort(values) if exact else values  # Quantiles that are fitted apart can cross.


class _Run(TorchInferenceDataset):
    def __init__(self, window: Callable[[int], Any], indices: range) -> None:
        super().__init__()
        self.window, self.indices = window, indices

    def __len__(self) -> int:
        return len(self.indices)

    def __getitem__(self, index: int) -> Any:
        return self.window(self.indices[index])
