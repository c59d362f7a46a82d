"""Searches augmenters and their settings with Optuna, on validation windows."""

import dataclasses
import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import optuna
import pandas as pd
from darts.models.forecasting.forecasting_model import ForecastingModel
from optuna.trial import Trial, TrialState

from darts_cz.augmenters import Augmenter, NoAugmentation
from darts_cz.augmenters.core.combinators import Group
from darts_cz.darts_adapter.data.likelihoods import allowed_by
from darts_cz.darts_adapter.quiet import quiet
from darts_cz.evaluation.arguments import Candidates, check_counts, read_candidates, seed_list
from darts_cz.evaluation.backtest import Backtest
from darts_cz.evaluation.data import Data, Many, Split
from darts_cz.evaluation.holdout import Holdout
from darts_cz.evaluation.runner import Failure, Fit, Runner, require_a_score
from darts_cz.evaluation.scoring import Score
from darts_cz.evaluation.statistics import error_ratio, has_error

# Trials are asked for in waves of a fixed size, so that the search does not depend on n_jobs.
WAVE = 4
# These are tried at their given settings before any setting is searched.
TRIED_FIRST = ("auto", "cz")
# The default search keeps to the augmenters that can win.
WORTH_TRYING = (
    *TRIED_FIRST,
    "simulate",
    "bootstrap",
    "mixup",
    "freq_mix",
    "noise",
    "level",
    "walk",
)
PRINTED_TRIALS = 10  # Keeps a printed study short; `table` has them all.


@dataclass(frozen=True, repr=False)
class Study:
    """A finished search.

    Attributes
    ----------
    best
        The augmenter with the lowest validation error, which may be `NoAugmentation()`.
    optuna
        The Optuna study, whose values are errors over the error of "none".
    """

    best: Augmenter
    optuna: optuna.Study

    def table(self) -> pd.DataFrame:
        """One row for each trial, the best first. A pruned trial's ratio is from fewer seeds."""
        rows = [
            (trial.user_attrs["augment"], trial.value, trial.state.name.lower())
            for trial in self.optuna.trials
        ]
        table = pd.DataFrame(rows, columns=["augment", "ratio", "state"]).rename_axis("trial")
        return table.astype({"ratio": float}).sort_values(["state", "ratio"], kind="stable")

    def __repr__(self) -> str:
        return (
            f"{self.table().head(PRINTED_TRIALS).round(3).to_string()}\n\nBest: {self.best}\n"
            "The best of many validation ratios flatters itself: compare gives a fair verdict."
        )


def tune(
    model: ForecastingModel,
    series: Many,
    n_trials: int = 40,
    *,
    augment: Candidates = None,
    seeds: int | Iterable[int] = 3,
    past_covariates: Many | None = None,
    future_covariates: Many | None = None,
    sample_weight: Many | str | None = None,
    names: Sequence[str] | None = None,
    split: Split = 0.8,
    validation_split: Split = 0.75,
    random_state: int = 0,
    n_jobs: int | None = None,
    cache: str | os.PathLike[str] | None = None,
    verbose: bool | None = None,
    **options: Any,
) -> Study:
    """Search for the augmenter that suits a model and its data.

    Parameters
    ----------
    n_trials
        How many settings to try, "none" included.
    augment
        The augmenters whose settings are searched; by default, those that can win.
    seeds
        The seeds of a full trial. One that is behind the median after any seed is pruned.
    split
        Nothing after this is read, so `compare` can test the result there. `1.0` uses everything.
    validation_split
        Where, in what is left, validation starts.
    random_state
        Seeds the search.
    options
        `horizon`, `stride`, `metric`, `scaler`, `dtype`, `num_samples` and `fit_kwargs`. These and
        the other parameters are as for `compare`.
    """
    data = Data.of(
        series,
        names,
        past_covariates=past_covariates,
        future_covariates=future_covariates,
        sample_weight=sample_weight,
    ).before(split)
    with quiet():
        backtest = Backtest.of(model, data, validation_split, **options)
        asked = worth_trying(model.likelihood) if augment is None else augment
        candidates = read_candidates(asked, backtest.job.spec)
    return search(
        backtest, candidates, n_trials, seeds, random_state, Runner(n_jobs, cache, verbose)
    )


def worth_trying(likelihood: Any) -> list[Augmenter]:
    return [augmenter for augmenter in allowed_by(likelihood) if augmenter.name in WORTH_TRYING]


def search(
    backtest: Holdout,
    candidates: list[Augmenter],
    n_trials: int,
    seeds: int | Iterable[int],
    random_state: int,
    runner: Runner,
) -> Study:
    check_counts(n_trials=n_trials)
    seeds = seed_list(seeds)
    templates = {str(template): template for template in candidates}
    if not templates:
        raise ValueError('augment must name something to search besides "none".')
    with quiet():
        study = optuna.create_study(
            sampler=optuna.samplers.TPESampler(seed=random_state, constant_liar=True),
            pruner=optuna.pruners.MedianPruner(n_startup_trials=WAVE),
        )
        study.add_trial(optuna.create_trial(value=1.0, user_attrs={"augment": "none"}))
        first = [text for text in templates if text in TRIED_FIRST or len(templates) <= WAVE]
        for text in sorted(first)[: n_trials - 1]:
            study.enqueue_trial({"augmenter": text}, user_attrs={"as_given": True})
    tried: dict[int, Augmenter] = {0: NoAugmentation()}
    with runner:
        runner.progress.reset(n_trials * len(seeds))
        plain = runner.run([Fit(backtest, tried[0], seed) for seed in seeds])
        require_a_score(plain)
        baseline = {
            seed: result
            for seed, result in zip(seeds, plain, strict=True)
            if isinstance(result, Score)
        }
        while len(tried) < n_trials:
            with quiet():
                wave = [study.ask() for _ in range(min(WAVE, n_trials - len(tried)))]
                tried |= {trial.number: _suggest(trial, templates) for trial in wave}
            _run_wave({trial: tried[trial.number] for trial in wave}, backtest, baseline, runner)
    return Study(tried[study.best_trial.number], study)


def _suggest(trial: Trial, templates: dict[str, Augmenter]) -> Augmenter:
    text = trial.suggest_categorical("augmenter", list(templates))
    template = templates[text]
    augmenter = template if trial.user_attrs.get("as_given") else _vary(trial, template, text)
    trial.set_user_attr("augment", str(augmenter))
    return augmenter


def _vary(trial: Trial, template: Augmenter, prefix: str) -> Augmenter:
    settings: dict[str, Any] = {}
    for setting, search in template.search_space().items():
        if setting == "p" and isinstance(template, Group):
            continue  # Its parts have their own.
        name = f"{prefix}/{setting}"
        if isinstance(search.low, int) and isinstance(search.high, int):
            settings[setting] = trial.suggest_int(name, search.low, search.high, log=search.log)
        else:
            value = trial.suggest_float(name, search.low, search.high, log=search.log)
            rounded = float(f"{value:.2g}")  # Two digits keep the text form short.
            settings[setting] = min(max(rounded, search.low), search.high)
    if isinstance(template, Group):
        parts = (_vary(trial, part, f"{prefix}/{i}") for i, part in enumerate(template.parts))
        return template.with_parts(*parts, **settings)
    return dataclasses.replace(template, **settings)


def _run_wave(
    running: dict[Trial, Augmenter],
    backtest: Holdout,
    baseline: dict[int, Score],
    runner: Runner,
) -> None:
    """Fit the trials seed by seed, and drop those that fail or fall behind."""
    plain = np.stack([score.losses for score in baseline.values()])
    usable = has_error(plain)
    losses: dict[Trial, list[np.ndarray]] = {trial: [] for trial in running}
    for done, seed in enumerate(baseline, start=1):
        results = runner.run([Fit(backtest, augmenter, seed) for augmenter in running.values()])
        reference = plain[:done, usable]
        for trial, result in zip(list(running), results, strict=True):
            with quiet():
                if isinstance(result, Failure):
                    trial.set_user_attr("failure", result.reason)
                    trial.study.tell(trial, state=TrialState.FAIL)
                else:
                    losses[trial].append(result.losses[usable])
                    ratio = error_ratio(np.stack(losses[trial]), reference)
                    trial.report(ratio, done)
                    if done == len(baseline):
                        trial.study.tell(trial, ratio)
                    elif trial.should_prune():
                        trial.study.tell(trial, state=TrialState.PRUNED)
                    else:
                        continue
            del running[trial]
            runner.progress.update(len(baseline) - done)
