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

QUANTILES = (0.05, 0.1, 0.25, 0.5, 0.75, 0.9, 0.95)
SHOWN = 4
# The usual metrics, for all origins at once: what is averaged over the horizon, and a last step.
AT_ONCE: dict[Callable[..., Any], tuple[np.ufunc, np.ufunc]] = {
    metrics.rmse: (np.square, np.sqrt),
    metrics.mse: (np.square, np.positive),
    metrics.mae: (np.abs, np.positive),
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

    @property
    def reads_quantiles(self) -> bool:
        """Whether a model's own quantiles will do, in place of samples."""
        return self.metric is metrics.mql and bool(self.quantiles)

    def score(self, runs: Iterable[Forecasts], truth: Sequence[TimeSeries]) -> Score:
        """Score one run at a time. Values with no weight are NaN in `truth`, and do not count."""
        losses: list[NDArray] = []
        shown: list[NDArray] = []
        starts, intervals = [], []
        for index, own in groupby(runs, key=lambda run: run.series):
            drawn, measured = _Lines(truth[index], SHOWN - len(shown)), []
            for run in own:
                measured.append((self._errors(truth[index], run), self._band(run), run.starts))
                drawn.add(run)
            errors, bands, firsts = zip(*measured, strict=True)
            losses.extend(np.hstack(errors))
            starts.append(np.concatenate(firsts))
            inside, width, counted = np.sum(bands, axis=0)
            intervals.append(np.array([inside, width]) / np.where(counted, counted, np.nan))
            shown += list(drawn.values[starts[-1][0] :].T)
        coverage, width = np.hstack(intervals)
        return Score(_pad(losses), _pad(starts), _pad(shown), coverage, width)

    def _errors(self, truth: TimeSeries, run: Forecasts) -> NDArray:
        """Return the `(components, origins)` errors."""
        if self.reads_quantiles:
            levels, misses = np.array(self.quantiles), run.quantile(self.quantiles)
            misses = run.actual[..., None] - misses
            errors = _mean(2 * np.maximum(levels * misses, (levels - 1) * misses).mean(axis=3))
        elif self.metric in AT_ONCE and truth.is_deterministic:
            each, last = AT_ONCE[self.metric]
            errors = last(_mean(each(run.point - run.actual)))
        else:
            errors = _by_darts(self.metric, truth, run)
        if (errors < 0).any() or np.isinf(errors).any():
            raise ValueError(f"The metric {self.name} is negative or infinite on this data.")
        return errors

    def _band(self, run: Forecasts) -> NDArray:
        """For each component: the outcomes inside the interval, its summed width, and how many."""
        if not self.interval:
            return np.zeros((3, run.actual.shape[2]))
        low, high = np.moveaxis(run.quantile(self.interval), -1, 0)
        counted, inside = ~np.isnan(run.actual), (low <= run.actual) & (run.actual <= high)
        return np.sum([inside, (high - low) * counted, counted], axis=(1, 2))


def _mean(errors: NDArray) -> NDArray:
    """Average `(origins, horizon, components)` errors over the steps that count."""
    counted = (~np.isnan(errors)).sum(axis=1)
    return (np.nansum(errors, axis=1) / np.where(counted, counted, np.nan)).T


def _by_darts(metric: Callable[..., Any], truth: TimeSeries, run: Forecasts) -> NDArray:
    times, horizon, options = truth.time_index, run.values.shape[1], dict[str, Any]()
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
        values = np.stack([errors(truth[c], [s[c] for s in series]) for c in truth.components], 1)
    return _mean(np.reshape(values, (len(series), truth.width, -1)).swapaxes(1, 2))


def _pair_by_pair(metric: Callable[..., Any], truths: Any, forecasts: Any) -> list[float]:
    """Darts hands a metric whole lists; a user's plain function takes one pair of series."""
    return [_of_counted(metric, truths[i].slice_intersect(f), f) for i, f in enumerate(forecasts)]


def _of_counted(metric: Callable[..., Any], actual: TimeSeries, forecast: TimeSeries) -> float:
    """A series can have no gaps, so steps with weight are renumbered where others lie between."""
    if (counted := ~np.isnan(actual.values(copy=False)[:, 0])).all():
        return metric(actual, forecast)
    if not counted.any():
        return np.nan
    return metric(
        *(TimeSeries.from_values(one.all_values()[counted]) for one in (actual, forecast))
    )


class _Lines:
    """The point forecasts of a series' first few components, end to end, for plots."""

    def __init__(self, series: TimeSeries, count: int) -> None:
        self.values = np.full((len(series), min(count, series.width)), np.nan)
        self.free = 0

    def add(self, run: Forecasts) -> None:
        if count := self.values.shape[1]:
            points = replace(run, values=run.values[:, :, :count]).point
            for start, values in zip(run.starts, points, strict=True):
                if start >= self.free:
                    self.free = start + len(values)
                    self.values[start : self.free] = values


def _pad(rows: list[NDArray]) -> NDArray:
    padded = np.full((len(rows), max(map(len, rows))), np.nan)
    for target, row in zip(padded, rows, strict=True):
        target[: len(row)] = row
    return padded
