"""Fits every candidate and "none" on the same seeds, and backtests them."""

import os
from collections.abc import Callable, Iterable, Sequence
from numbers import Integral
from typing import Any

import numpy as np
from darts.dataprocessing.transformers import Scaler
from darts.models.forecasting.torch_forecasting_model import TorchForecastingModel
from numpy.typing import DTypeLike

from darts_cz.augmenters import Augmenter, NoAugmentation, parse
from darts_cz.darts_adapter.mixin import check_supported
from darts_cz.evaluation.backtest import Backtest, check_counts
from darts_cz.evaluation.comparison import Comparison
from darts_cz.evaluation.data import Data, Many, Split
from darts_cz.evaluation.naive import infer_season
from darts_cz.evaluation.runner import Fit, Runner, quiet, require_a_score

Candidates = Augmenter | str | Iterable[Augmenter | str | None] | None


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
        As for Darts' `fit`, in the data's own units. The weights act on training only.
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
        series. A share becomes one date for all dated series.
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
        joblib's number of workers; by default every core, or one if the model trains on a GPU.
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
    with quiet():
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
        naive = backtest.run_naive(season)  # First, so that a metric that fails costs no fit.
    if augment is None:
        augment = getattr(model, "augment", None) or ["auto", "cz"]
    candidates = [NoAugmentation(), *read_candidates(augment, model)]
    if len(set(map(str, candidates))) < len(candidates):
        raise ValueError(
            "Two candidates differ but print alike: make their settings dataclass fields."
        )
    # Seed by seed, so that a stopped run has pairs.
    fits = [Fit(backtest, candidate, seed) for seed in seeds for candidate in candidates]
    with Runner(len(fits), n_jobs, cache, verbose) as runner:
        scores = runner.run(fits)
    results = {
        str(candidate): dict(zip(seeds, scores[index :: len(candidates)], strict=True))
        for index, candidate in enumerate(candidates)
    }
    plain = require_a_score(list(results["none"].values()))
    if not np.array_equal(plain.starts, naive.starts, equal_nan=True):
        with quiet():
            naive = backtest.run_naive(season, plain)  # Covariates ended before the series.
    return Comparison(backtest, results, naive, season)


def read_candidates(augment: Candidates, model: TorchForecastingModel) -> list[Augmenter]:
    """Parse the candidates, drop repeats and "none", and check that the model can take each."""
    given = augment if isinstance(augment, Iterable) and not isinstance(augment, str) else [augment]
    candidates: list[Augmenter] = []
    for candidate in map(parse, given):
        check_supported(model, candidate, model.likelihood)
        repeated = any(candidate == seen and vars(candidate) == vars(seen) for seen in candidates)
        if not repeated and not isinstance(candidate, NoAugmentation):
            candidates.append(candidate)
    return candidates


def seed_list(seeds: int | Iterable[int]) -> list[int]:
    if not isinstance(seeds, Iterable):
        check_counts(seeds=seeds)
        return list(range(seeds))
    given = list(seeds)
    valid = all(isinstance(seed, Integral) and 0 <= seed < 2**32 for seed in given)
    if not given or not valid or len(set(given)) < len(given):
        raise ValueError(f"seeds must be a count, or different whole numbers from 0, got {given}.")
    return list(map(int, given))
