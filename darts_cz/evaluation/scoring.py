"""Scores rolling forecasts in the data's units."""

import inspect
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import groupby
from typing import Any

import numpy as np
from darts import TimeSeries, metrics
from darts.models import NaiveMean
from numpy.typing import NDArray

from darts_cz.evaluation.forecasts import Forecasts
from darts_cz.fitting.predicting import quantiles_of

# Scored where a model has no quantiles of its own. The outermost two make a 90% interval.
QUANTILES = (0.05, 0.1, 0.25, 0.5, 0.75, 0.9, 0.95)
MOST_KEPT = 1_000_000  # Forecast values of one fit, which bounds the memory of many fits.
SHOWN = 4  # A score keeps the forecasts of this many units, one for each panel of a plot.
Metric = Callable[..., Any] | str
SCALED = ("mase", "wape")  # Each is the absolute error over one scale for each component.
# The usual metrics, for all origins at once: what is averaged over the horizon, and a last step.
AT_ONCE: dict[Metric, tuple[np.ufunc, np.ufunc]] = {
    metrics.rmse: (np.square, np.sqrt),
    metrics.mse: (np.square, np.positive),
    **dict.fromkeys([metrics.mae, *SCALED], (np.abs, np.positive)),
}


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
        `(3, first few units, steps)`: point forecasts end to end from the first start, and any
        interval's two ends, for plots.
    coverage, width
        `(units,)` for the outermost quantiles' interval, or NaN for a point forecast.
    bias, miss, size
        `(units,)`: the mean of the point forecasts' errors, of their sizes, and of the outcomes'.
    miss_by_step
        `(horizon,)`: the mean size of the errors at each step ahead.
    points
        Every expected value, by series, origin, step and component. Empty beyond `MOST_KEPT`.
    """

    losses: NDArray
    starts: NDArray
    shown: NDArray
    coverage: NDArray
    width: NDArray
    bias: NDArray
    miss: NDArray
    size: NDArray
    miss_by_step: NDArray
    points: NDArray
    seconds: float = 0.0

    def starts_of(self, row: int) -> NDArray:
        """One series' starts, without the padding."""
        return self.starts[row][np.isfinite(self.starts[row])].astype(int)


@dataclass(frozen=True)
class Scorer:
    """`season` is the period of the seasonal-naive forecast, and of MASE's scale."""

    metric: Any
    quantiles: tuple[float, ...]
    season: int

    @classmethod
    def of(cls, metric: Metric | None, models: Sequence[Any], season: int) -> "Scorer":
        """Intervals are scored if a model has a likelihood, and all of them can give one."""
        likely = [model for model in models if model.likelihood is not None]
        if not likely or not all(model.supports_probabilistic_prediction for model in models):
            return cls(checked_metric(metric or metrics.rmse), (), season)
        # A quantile model's samples stop at its own quantiles.
        given = [levels for levels in map(quantiles_of, likely) if levels is not None]
        quantiles = tuple(map(float, max(given, key=min, default=QUANTILES)))
        inner = tuple(q for q in quantiles if QUANTILES[0] <= q <= QUANTILES[-1])
        scored = inner if len(inner) > 1 else quantiles
        return cls(checked_metric(metric or metrics.mql), scored, season)

    @property
    def name(self) -> str:
        if self.metric is metrics.mql:
            return "pinball loss"
        return self.metric if self.metric in SCALED else getattr(self.metric, "__name__", "error")

    @property
    def interval(self) -> tuple[float, float] | None:
        return (self.quantiles[0], self.quantiles[-1]) if len(self.quantiles) > 1 else None

    @property
    def reads_quantiles(self) -> bool:
        """Whether a model's own quantiles will do, in place of samples."""
        return self.metric is metrics.mql and bool(self.quantiles)

    def score(self, runs: Iterable[Forecasts], truth: Sequence[TimeSeries]) -> Score:
        """Score one run at a time. Values with no weight are NaN in `truth`, and do not count."""
        losses: list[NDArray] = []
        shown: list[NDArray] = []
        starts, means, kept = [], [], _Kept()
        for index, series_runs in groupby(runs, key=lambda run: run.series):
            drawn = _Lines(truth[index], SHOWN - len(shown), self.interval)
            measured = []
            for run in series_runs:
                measured.append((self._errors(truth[index], run), self._sums(run), run.starts))
                drawn.add(run)
                kept.add(run)
            errors, sums, firsts = zip(*measured, strict=True)
            starts.append(np.concatenate(firsts))
            *totals, counted = np.sum(sums, axis=0)
            means.append(np.array(totals) / np.where(counted, counted, np.nan))
            scale = self._scale(truth[index], starts[-1][0], size=means[-1][-1])
            losses.extend(np.hstack(errors) / np.where(scale > 0, scale, np.inf)[:, None])
            shown += list(drawn.values[starts[-1][0] :].swapaxes(0, 1))
        coverage, width, bias, miss, size = np.hstack(means)
        points = _pad([unit[:, 0] for unit in shown])
        lows = _pad([unit[:, 1] for unit in shown])
        highs = _pad([unit[:, 2] for unit in shown])
        lines = np.array([points, lows, highs])
        return Score(
            _pad(losses), _pad(starts), lines, coverage, width, bias, miss, size, *kept.results()
        )

    def _scale(self, truth: TimeSeries, seen: int, size: NDArray) -> NDArray:
        if self.metric != "mase":
            return size if self.metric == "wape" else np.ones_like(size)
        values = truth.values(copy=False)[:seen]
        lag = self.season if self.season < seen else 1
        return _mean(np.abs(values[lag:] - values[:-lag])[None])[:, 0]

    def _errors(self, truth: TimeSeries, run: Forecasts) -> NDArray:
        """Return the `(components, origins)` errors."""
        if self.reads_quantiles:
            levels = np.array(self.quantiles)
            misses = run.actual[..., None] - run.quantile(self.quantiles)
            errors = _mean(2 * np.maximum(levels * misses, (levels - 1) * misses).mean(axis=3))
        elif self.metric in AT_ONCE and truth.is_deterministic:
            per_step, finish = AT_ONCE[self.metric]
            points = run.expected if per_step is np.square else run.point
            errors = finish(_mean(per_step(points - run.actual)))
        else:
            errors = _by_darts(self.metric, truth, run)
        if (errors < 0).any() or np.isinf(errors).any():
            raise ValueError(f"The metric {self.name} is negative or infinite on this data.")
        return errors

    def _sums(self, run: Forecasts) -> NDArray:
        """For each component, the sums behind a `Score`'s means, and how many outcomes count."""
        counted = ~np.isnan(run.actual)
        band = np.full((2, run.actual.shape[2]), np.nan)
        if self.interval:
            low, high = np.moveaxis(run.quantile(self.interval), -1, 0)
            inside = (low <= run.actual) & (run.actual <= high)
            widths = np.where(counted, high - low, 0)
            band = np.sum([inside, widths], axis=(1, 2))
        terms = (
            run.expected - run.actual,
            np.abs(run.point - run.actual),
            np.abs(run.actual),
            counted,
        )
        return np.vstack([band, *(np.nansum(term, axis=(0, 1)) for term in terms)])


def checked_metric(metric: Metric) -> Metric:
    if isinstance(metric, str) and metric in ("mae", "mse", "rmse", "smape"):
        return getattr(metrics, metric)
    higher_is_better = getattr(metric, "func", metric) in (metrics.r2_score, metrics.mic)
    if higher_is_better or not (metric in SCALED or callable(metric)):
        raise ValueError(
            "metric must be an error, where lower is better, such as darts.metrics.mae, "
            f"'mase' or 'wape', got {metric!r}."
        )
    return metric


def _mean(errors: NDArray) -> NDArray:
    """Average `(origins, horizon, components)` errors over the steps that count."""
    counted = (~np.isnan(errors)).sum(axis=1)
    return (np.nansum(errors, axis=1) / np.where(counted, counted, np.nan)).T


def _by_darts(metric: Callable[..., Any], truth: TimeSeries, run: Forecasts) -> NDArray:
    times = truth.time_index
    horizon = run.values.shape[1]
    options: dict[str, Any] = {}
    series = [
        TimeSeries(times[start : start + horizon], values, components=truth.components, copy=False)
        for start, values in zip(run.starts, run.values, strict=True)
    ]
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
        if np.size(values) == run.actual.size and horizon > 1:
            # A metric for each step, such as `ae`.
            values = np.reshape(values, run.actual.shape).swapaxes(1, 2)
    else:
        by_component = []
        for component in truth.components:
            forecasts = [forecast[component] for forecast in series]
            by_component.append(errors(truth[component], forecasts))
        values = np.stack(by_component, axis=1)
    return _mean(np.reshape(values, (len(series), truth.width, -1)).swapaxes(1, 2))


def _pair_by_pair(metric: Callable[..., Any], truths: Any, forecasts: Any) -> list[float]:
    """Darts hands a metric whole lists; a user's plain function takes one pair of series."""
    return [_of_counted(metric, truths[i].slice_intersect(f), f) for i, f in enumerate(forecasts)]


def _of_counted(metric: Callable[..., Any], actual: TimeSeries, forecast: TimeSeries) -> float:
    """A series can have no gaps, so steps with weight are renumbered where others lie between."""
    counted = ~np.isnan(actual.values(copy=False)[:, 0])
    if counted.all():
        return metric(actual, forecast)
    if not counted.any():
        return np.nan
    return metric(
        *(TimeSeries.from_values(series.all_values()[counted]) for series in (actual, forecast))
    )


class _Kept:
    """The forecasts themselves, and their misses at each step ahead."""

    def __init__(self) -> None:
        self.points: list[NDArray] = []
        self.cells = 0
        self.misses = self.counts = np.zeros(1)

    def add(self, run: Forecasts) -> None:
        misses = np.abs(run.point - run.actual)
        self.misses = self.misses + np.nansum(misses, axis=(0, 2))
        self.counts = self.counts + np.isfinite(misses).sum(axis=(0, 2))
        self.cells += misses.size
        if self.cells <= MOST_KEPT:
            self.points.append(run.expected.flatten())
        else:
            self.points.clear()

    def results(self) -> tuple[NDArray, NDArray]:
        points = np.concatenate([np.empty(0), *self.points])
        return self.misses / np.where(self.counts > 0, self.counts, np.nan), points


class _Lines:
    """The point forecasts of a series' first few components, end to end, for plots."""

    def __init__(
        self, series: TimeSeries, count: int, interval: tuple[float, float] | None
    ) -> None:
        self.values = np.full((len(series), min(count, series.width), 3), np.nan)
        self.free = 0  # The first step that no forecast has filled.
        self.interval = interval

    def add(self, run: Forecasts) -> None:
        if count := self.values.shape[1]:
            first = replace(run, values=run.values[:, :, :count])
            ends = (
                first.quantile(self.interval)
                if self.interval
                else first.values[..., [0, 0]] * np.nan
            )
            points = np.concatenate([first.point[..., None], ends], axis=3)
            for start, values in zip(run.starts, points, strict=True):
                if start >= self.free:
                    self.free = start + len(values)
                    self.values[start : self.free] = values


def _pad(rows: list[NDArray]) -> NDArray:
    padded = np.full((len(rows), max(map(len, rows))), np.nan)
    for target, row in zip(padded, rows, strict=True):
        target[: len(row)] = row
    return padded
