"""Scores rolling forecasts with Darts' backtest, in the data's units."""

import inspect
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from darts import TimeSeries, metrics
from darts.models import NaiveMean
from numpy.typing import NDArray

QUANTILES = (0.05, 0.1, 0.25, 0.5, 0.75, 0.9, 0.95)
SHOWN = 4
# The usual metrics of `(origins, horizon, components)` errors, for all origins at once.
AT_ONCE: dict[Callable[..., Any], Callable[[NDArray], NDArray]] = {
    metrics.rmse: lambda errors: np.sqrt(np.square(errors).mean(axis=1)),
    metrics.mse: lambda errors: np.square(errors).mean(axis=1),
    metrics.mae: lambda errors: np.abs(errors).mean(axis=1),
}


@dataclass(frozen=True)
class Forecasts:
    """One series' forecasts: the step at which each starts, and `(origins, horizon, components,
    samples)` values."""

    starts: NDArray
    values: NDArray

    def actual(self, series: TimeSeries) -> NDArray:
        """The `(origins, horizon, components)` values that were forecast."""
        return series.values(copy=False)[self.starts[:, None] + np.arange(self.values.shape[1])]


@dataclass(frozen=True)
class Score:
    """How one fit did. A unit is one component of one series; NaN pads the shorter ones.

    Attributes
    ----------
    losses
        `(units, origins)`.
    starts
        `(series, origins)`: the step at which each forecast starts.
    shown
        `(first few units, steps)`: point forecasts end to end, from the first start, for plots.
    coverage, width
        `(units,)` for the outermost quantiles' interval, or NaN for a point forecast.
    """

    losses: NDArray
    starts: NDArray
    shown: NDArray
    coverage: NDArray
    width: NDArray
    seconds: float = 0.0

    def starts_of(self, row: int) -> NDArray:
        """One series' starts, without the padding."""
        return self.starts[row][np.isfinite(self.starts[row])].astype(int)


@dataclass(frozen=True)
class Scorer:
    metric: Callable[..., Any]
    quantiles: tuple[float, ...]

    @classmethod
    def of(cls, metric: Callable[..., Any] | None, likelihood: Any) -> "Scorer":
        higher_is_better = getattr(metric, "func", metric) in (metrics.r2_score, metrics.mic)
        if higher_is_better or not (metric is None or callable(metric)):
            raise ValueError(
                f"metric must be an error, where lower is better, such as darts.metrics.mae, "
                f"got {metric!r}."
            )
        if likelihood is None:
            return cls(metric or metrics.rmse, ())
        # A quantile model's samples stop at its own quantiles.
        own = tuple(getattr(likelihood, "quantiles", QUANTILES))
        inner = tuple(q for q in own if QUANTILES[0] <= q <= QUANTILES[-1])
        return cls(metric or metrics.mql, inner if len(inner) > 1 else own)

    @property
    def name(self) -> str:
        own_name = getattr(self.metric, "__name__", "error")
        return "pinball loss" if self.metric is metrics.mql else own_name

    @property
    def interval(self) -> tuple[float, float] | None:
        return (self.quantiles[0], self.quantiles[-1]) if len(self.quantiles) > 1 else None

    def score(self, pairs: Iterable[tuple[TimeSeries, Forecasts]]) -> Score:
        losses: list[NDArray] = []
        shown: list[NDArray] = []
        starts, intervals = [], []
        for truth, forecasts in pairs:
            errors, interval = self._measure(truth, forecasts)
            if (errors < 0).any() or np.isinf(errors).any():
                raise ValueError(f"The metric {self.name} is negative or infinite on this data.")
            losses.extend(errors)
            intervals.append(interval)
            starts.append(forecasts.starts)
            shown += _end_to_end(forecasts, SHOWN - len(shown))
        coverage, width = np.hstack(intervals)
        return Score(_pad(losses), _pad(starts), _pad(shown), coverage, width)

    def _measure(self, truth: TimeSeries, forecasts: Forecasts) -> tuple[NDArray, NDArray]:
        """Return the `(components, origins)` errors, and each component's coverage and width."""
        interval = np.full((2, truth.width), np.nan)
        for metric, at_once in AT_ONCE.items():
            if metric is self.metric and not self.quantiles and truth.is_deterministic:
                return at_once(forecasts.values[..., 0] - forecasts.actual(truth)).T, interval
        backtest = _backtester(truth, forecasts)
        if self.interval:
            for row, metric in zip(interval, (metrics.mic, metrics.miw), strict=True):
                row[:] = backtest(metric, q_interval=self.interval).mean(axis=1)
        pinball = self.metric is metrics.mql and self.quantiles
        return backtest(self.metric, **{"q": list(self.quantiles)} if pinball else {}), interval


def _backtester(truth: TimeSeries, forecasts: Forecasts) -> Callable[..., NDArray]:
    """Return a function from a metric to its `(components, origins)` values."""
    times, horizon = truth.time_index, forecasts.values.shape[1]
    series = [
        TimeSeries(times[start : start + horizon], values, components=truth.components, copy=False)
        for start, values in zip(forecasts.starts, forecasts.values, strict=True)
    ]

    def backtest(metric: Callable[..., Any], **options: Any) -> NDArray:
        if "series_reduction" not in inspect.signature(metric).parameters:
            metric = partial(_pair_by_pair, metric)

        def errors(actual: TimeSeries, predicted: list[TimeSeries]) -> NDArray:
            # The forecasts are given, so any model serves to run the backtest.
            return NaiveMean().backtest(
                actual,
                historical_forecasts=predicted,
                metric=metric,
                metric_kwargs=options,
                reduction=None,
            )

        if truth.width == 1:
            values = errors(truth, series)
        elif "component_reduction" in inspect.signature(metric).parameters:
            options["component_reduction"] = None
            values = errors(truth, series)
            if "q" not in options and np.ndim(values) > 2:
                values = np.moveaxis(values, -1, 1)  # A metric for each step, such as `ae`.
        else:
            values = np.stack(
                [errors(truth[c], [s[c] for s in series]) for c in truth.components], 1
            )
        return np.reshape(values, (len(series), truth.width, -1)).mean(axis=2).T

    return backtest


def _pair_by_pair(metric: Callable[..., Any], truths: Any, forecasts: Any) -> list[float]:
    """Darts hands a metric whole lists; a user's plain function takes one pair of series."""
    return [metric(truths[i].slice_intersect(one), one) for i, one in enumerate(forecasts)]


def _end_to_end(forecasts: Forecasts, count: int) -> list[NDArray]:
    if count <= 0:
        return []
    offsets, horizon = forecasts.starts - forecasts.starts[0], forecasts.values.shape[1]
    lines = np.full((offsets[-1] + horizon, min(count, forecasts.values.shape[2])), np.nan)
    free = 0
    for offset, values in zip(offsets, forecasts.values, strict=True):
        if offset >= free:
            free = offset + horizon
            lines[offset:free] = np.median(values[:, :count], axis=2)
    return list(lines.T)


def _pad(rows: list[NDArray]) -> NDArray:
    padded = np.full((len(rows), max(map(len, rows))), np.nan)
    for target, row in zip(padded, rows, strict=True):
        target[: len(row)] = row
    return padded
