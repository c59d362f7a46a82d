"""Fits every candidate and "none" on the same seeds, and backtests them."""

import os
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
from darts.models.forecasting.forecasting_model import ForecastingModel
from numpy.typing import DTypeLike

from darts_cz.augmenters import Augmenter, NoAugmentation
from darts_cz.darts_adapter.quiet import quiet
from darts_cz.evaluation.arguments import Candidates, read_candidates, seed_list
from darts_cz.evaluation.backtest import Backtest
from darts_cz.evaluation.comparison import NAIVE, Comparison, Row
from darts_cz.evaluation.data import Data, Many, Split
from darts_cz.evaluation.holdout import Holdout
from darts_cz.evaluation.runner import Fit, Runner, require_a_score
from darts_cz.evaluation.scoring import Metric
from darts_cz.fitting.other_models import spec_of

DEFAULT_CANDIDATES = ("auto", "cz")


def compare(
    model: ForecastingModel | Sequence[ForecastingModel],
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
    metric: Metric | None = None,
    scaler: Any = True,
    dtype: DTypeLike = np.float32,
    num_samples: int = 200,
    season: int | None = None,
    fit_kwargs: dict[str, Any] | None = None,
    n_jobs: int | None = None,
    cache: str | os.PathLike[str] | None = None,
    verbose: bool | None = None,
) -> Comparison:
    """Find out whether augmentation lowers a model's error on this data.

    Parameters
    ----------
    model
        A Darts model of any kind, or a list of them, whose first is the reference. Only the
        settings are read: copies are trained from scratch, and checkpoints are left alone.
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
        How many steps each forecast has; by default, the first `output_chunk_length`.
    split
        Where testing starts: a share, a number of steps, a date, or a list with one for each
        series. A share or a number becomes one date for all series.
    stride
        The steps between forecast origins.
    metric
        A Darts metric, `"mase"` or `"wape"`. By default RMSE, or a likelihood's pinball loss.
    scaler
        `True` for min-max scaling, `False` for none, or a Darts transformer or `Pipeline`.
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
        Whether to show a progress bar; by default, on a terminal or in a notebook.
    """
    data = Data.of(
        series,
        names,
        past_covariates=past_covariates,
        future_covariates=future_covariates,
        sample_weight=sample_weight,
    )
    models = list(model) if isinstance(model, list | tuple) else [model]
    if not models:
        raise ValueError("model must be a Darts model, or a list with one or more.")
    beside = models if isinstance(model, list | tuple) else ()
    with quiet():
        for compared_model in models:
            spec_of(compared_model)
    entries = []
    for compared_model in models:
        backtest = Backtest.of(
            compared_model,
            data,
            split,
            beside=beside,
            horizon=horizon,
            stride=stride,
            metric=metric,
            season=season,
            scaler=scaler,
            dtype=dtype,
            num_samples=num_samples,
            fit_kwargs=fit_kwargs,
        )
        season = backtest.scorer.season  # The first model's serves all.
        spec = backtest.job.spec
        asked: Candidates
        if not spec.takes_augment and (beside or augment is None):
            asked = []
        elif augment is None:
            asked = getattr(compared_model, "augment", None) or DEFAULT_CANDIDATES
        else:
            asked = augment
        candidates = [NoAugmentation(), *read_candidates(asked, spec)]
        entries.append(Entry(backtest, candidates, spec.takes_augment))
    return run_entries(entries, seeds, bool(beside), Runner(n_jobs, cache, verbose))


class Entry(NamedTuple):
    """One model of a comparison. Unless it `is_random`, one fit stands for all seeds."""

    backtest: Holdout
    candidates: list[Augmenter]
    is_random: bool = True


def run_entries(
    entries: list[Entry], seeds: int | Iterable[int], named: bool, runner: Runner
) -> Comparison:
    """Fit each model with each of its candidates. `named` rows say the model."""
    with runner:
        first = entries[0].backtest
        numbers = seed_list(seeds)
        naive = first.score_naive()  # First, so that a metric that fails costs no fit.
        rows, fits = {}, {}
        times_seen = Counter[str]()
        for backtest, candidates, is_random in entries:
            name = backtest.model_name
            times_seen[name] += 1
            if times_seen[name] > 1:  # Models of one class are told apart by a number.
                name = f"{name} {times_seen[name]}"
            for augmenter in candidates:
                text = str(augmenter)
                if not named:
                    label = text
                elif text == "none":
                    label = name
                else:
                    label = f"{name} with {text}"
                rows[label] = Row(name, text)
                for seed in numbers if is_random else numbers[:1]:
                    fits[label, seed] = Fit(backtest, augmenter, seed)
        outcomes = dict(zip(fits, runner.run(list(fits.values())), strict=True))
    results = {
        label: {seed: outcomes.get((label, seed), outcomes[label, numbers[0]]) for seed in numbers}
        for label in rows
    }
    reference_fits = next(iter(results.values()))
    require_a_score(list(reference_fits.values()))
    notes = dict.fromkeys(note for entry in entries for note in entry.backtest.notes())
    return Comparison(first, results, {NAIVE: naive}, list(notes), rows if named else {})
