"""The measures that the suite takes of networks and peers alike."""

from collections import defaultdict
from collections.abc import Iterable
from types import SimpleNamespace

import numpy as np

from darts_cz import Backtest, Fitted, Forecasts

# The median, and the ends of the 50%, 80% and 95% bands.
QUANTILES = (0.025, 0.1, 0.25, 0.5, 0.75, 0.9, 0.975)
BANDS = {"holds80": (0.1, 0.9), "holds95": (0.025, 0.975)}


def measured(runs: Iterable[Forecasts]) -> SimpleNamespace:
    """Each series' mean of each measure over its origins. Point forecasts have only an RMSE."""
    parts: dict[str, dict[int, list]] = defaultdict(lambda: defaultdict(list))
    for run in runs:
        scores = {"rmse": np.sqrt(np.square(run.expected - run.actual).mean(axis=(1, 2)))}
        if run.values.shape[-1] > 1:
            levels = np.array(QUANTILES)
            misses = run.actual[..., None] - run.quantile(QUANTILES)
            pinball = np.maximum(levels * misses, (levels - 1) * misses)
            scores["pinball"] = pinball.mean(axis=(1, 2, 3))
            for name, band in BANDS.items():
                low, high = np.moveaxis(run.quantile(band), -1, 0)
                scores[name] = ((low <= run.actual) & (run.actual <= high)).mean(axis=(1, 2))
        for name, values in scores.items():
            parts[name][run.series].extend(values)
    means = {}
    for name, by_series in parts.items():
        means[name] = np.array([np.mean(values) for values in by_series.values()])
    return SimpleNamespace(**means)


def measure(backtest: Backtest, fit: Fitted) -> SimpleNamespace:
    return measured(backtest.forecasts(fit))
