"""A backtest's forecasts and misses as tables."""

import numpy as np
import pandas as pd

from darts_cz.evaluation.holdout import Holdout
from darts_cz.evaluation.scoring import MOST_KEPT, Score


def forecasts_table(backtest: Holdout, fits: dict[str, Score]) -> pd.DataFrame:
    if not all(len(fit.points) for fit in fits.values()):
        raise ValueError(
            f"The backtest made over {MOST_KEPT:,} forecast values, which is more than it keeps. "
            "Raise the stride, or split later."
        )
    components, truth = backtest.real.series[0].components, backtest.real.weighted_series()
    series, origins, dates, actual = [], [], [], []
    for index, run in backtest.origins.items():
        seen, ahead = np.meshgrid(run, np.arange(backtest.horizon), indexing="ij")
        steps, times = (seen + backtest.shift + ahead).ravel(), truth[index].time_index
        series.append(np.full(len(steps), index))
        origins.append(times[seen.ravel() - 1])
        dates.append(times[steps])
        actual.append(truth[index].values(copy=False)[steps].ravel())
    width = len(components)
    all_times = (parts[0].append(parts[1:]).repeat(width) for parts in (origins, dates))
    table = pd.DataFrame(backtest.forecast_keys(np.concatenate(series).repeat(width), *all_times))
    if width > 1:
        table["component"] = np.resize(components, len(table))
    points = {name: fit.points for name, fit in fits.items()}
    return table.assign(actual=np.concatenate(actual), **points)


def misses_table(backtest: Holdout, fits: dict[str, list[Score]], by: str) -> pd.DataFrame:
    if by == "step":
        index: pd.Index = pd.RangeIndex(1, backtest.horizon + 1, name="step")
        misses = {name: [fit.miss_by_step for fit in seeds] for name, seeds in fits.items()}
    elif by == "series":
        components = backtest.real.series[0].components
        index = pd.Index([backtest.names[i] for i in backtest.origins], name="series")
        if len(components) > 1:
            index = pd.MultiIndex.from_product([index, components], names=["series", "component"])
        misses = {name: [fit.miss for fit in seeds] for name, seeds in fits.items()}
    else:
        raise ValueError(f"by must be 'series' or 'step', got {by!r}.")
    return pd.DataFrame({name: np.mean(seeds, axis=0) for name, seeds in misses.items()}, index)
