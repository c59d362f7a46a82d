"""Fits every candidate and "none" on the same seeds, and backtests them."""

import os
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np
from darts.dataprocessing.transformers import Scaler
from darts.models.forecasting.torch_forecasting_model import TorchForecastingModel
from numpy.typing import DTypeLike

from darts_cz.evaluation.arguments import Candidates, check_counts, read_candidates, seed_list
from darts_cz.evaluation.backtest import Backtest
from darts_cz.evaluation.comparison import Comparison
from darts_cz.evaluation.data import Data, Many, Split
from darts_cz.evaluation.naive import infer_season
from darts_cz.evaluation.runner import require_a_score


def compare(
    model: TorchForecastingModel,
    series: Many,
    augment: Candidates = None,
    seeds: int | Iterable[int] = 10,
    *,
    past_covariates: Many | None = None,
    future_covariates: Many | None = None,
    sample_weight: Many | str | None = None,
    names: Sequence[str] | None = None,
    horizon: int | None = None,
    split: Split = 0.8,
    stride: int = 1,
    metric: Callable[..., Any] | None = None,
    scaler: Scaler | bool | None = True,
    dtype: DTypeLike = np.float32,
    num_samples: int = 200,
    season: int | None = None,
    fit_kwargs: dict[str, Any] | None = None,
    n_jobs: int | None = None,
    cache: str | os.PathLike[str] | None = None,
    verbose: bool = True,
) -> Comparison:
    """Find out whether augmentation lowers a model's error on this data.

    Parameters
    ----------
    model
        A drop-in or a plain Darts torch model. Only its settings are read: copies are trained
        from scratch, and it and its checkpoints are left alone.
    series, past_covariates, future_covariates, sample_weight
        As for Darts' `fit`, in the data's own units. A value of zero weight is neither scaled,
        read nor scored; other weights act on training only.
    augment
        The candidates. By default, the model's own augmenter, or else `"auto"` and `"cz"`.
    seeds
        How many seeds to fit each candidate on, or the seeds themselves.
    names
        What to call each series in the results.
    horizon
        How many steps each forecast has; by default, the model's `output_chunk_length`.
    split
        Where testing starts: a share, a number of steps, a date, or a list with one for each
        series. A share or a number becomes one date for all series.
    stride
        The steps between forecast origins.
    metric
        A Darts metric. By default RMSE, or the pinball loss for a model with a likelihood.
    scaler
        `True` for min-max scaling, `False` for none, or a Darts `Scaler`.
    dtype
        The precision to train in.
    num_samples
        How many samples each probabilistic forecast has.
    season
        The period of the seasonal-naive forecast; by default, read from the training part.
    fit_kwargs
        More arguments for `fit`, such as `max_samples_per_ts`.
    n_jobs
        joblib's number of workers; by default every core, or none for a GPU or a short job.
    cache
        A folder that keeps finished fits, so that a rerun resumes.
    verbose
        Whether to show a progress bar.
    """
    data = Data.of(
        series,
        names,
        past_covariates=past_covariates,
        future_covariates=future_covariates,
        sample_weight=sample_weight,
    )
    seeds = seed_list(seeds)
    backtest = Backtest.of(
        model,
        data,
        split,
        horizon=horizon,
        stride=stride,
        metric=metric,
        scaler=scaler,
        dtype=dtype,
        num_samples=num_samples,
        fit_kwargs=fit_kwargs,
    )
    if season is None:
        season = infer_season(backtest.real.head(backtest.cuts).series, backtest.horizon)
    check_counts(season=season)
    naive = backtest.score_naive(season)  # First, so that a metric that fails costs no fit.
    if augment is None:
        augment = getattr(model, "augment", None) or ["auto", "cz"]
    candidates = [None, *read_candidates(augment, model)]
    results = backtest.run(candidates, seeds, n_jobs=n_jobs, cache=cache, verbose=verbose)
    require_a_score(list(results["none"].values()))
    return Comparison(backtest, results, naive, season)
