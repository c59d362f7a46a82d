"""Trains a plan's models, for several augmenters and seeds at once."""

import math
from collections.abc import Sequence
from typing import Any

from darts_cz.augmenters import NoAugmentation
from darts_cz.evaluation.arguments import SEED_LIMIT
from darts_cz.fitting.jobs import Recipe, TrainingJob
from darts_cz.fitting.other_models import spec_of
from darts_cz.fitting.stack.stackable import Workload
from darts_cz.fitting.stack.trainer import train_group
from darts_cz.forecasting.members.networks.plan import REGRESSIONS, Plan
from darts_cz.forecasting.members.scaled import Scaled

# In a large panel, a window's input holds at least this many real values.
FEWEST_REAL = 3


def train_models(
    plan: Plan, scaled: Scaled, recipes: Sequence[Recipe]
) -> list[list[list[Any]] | Exception]:
    """For each recipe, its copies for each length. They come out the same beside any others."""
    if not plan.trains:
        recipes = [recipe._replace(augmenter=NoAugmentation()) for recipe in recipes]
    models: list[list[list[Any]]] = [[] for _ in recipes]
    count = plan.copies * len(plan.lengths)
    for place, length in enumerate(plan.lengths):
        job = _job(plan, scaled, length)
        copies = [
            Recipe(augmenter, (seed * count + place * plan.copies + copy) % SEED_LIMIT)
            for augmenter, seed in recipes
            for copy in range(plan.copies)
        ]
        workload, fits = Workload.of(job), dict[int, Any]()
        for group in workload.groups(copies):
            fits.update(zip(map(id, group), train_group(job, workload, group), strict=True))
        ordered = (getattr(fit, "model", fit) for fit in map(fits.get, map(id, copies)))
        for by_length in models:
            by_length.append([next(ordered) for _ in range(plan.copies)])
    return [_first_error(by_length) or by_length for by_length in models]


def _first_error(by_length: list[list[Any]]) -> Exception | None:
    errors = (model for copies in by_length for model in copies if isinstance(model, Exception))
    return next(errors, None)


def _job(plan: Plan, scaled: Scaled, length: int) -> TrainingJob:
    data = scaled.data
    window = plan.horizon + (length if plan.trains else 1)
    if plan.is_panel:
        real = max(FEWEST_REAL, min(plan.season, length))
        reach = length + (plan.recent or math.inf)
        before = [int(max(0, min(length - real, reach - len(series)))) for series in data.series]
        data = scaled.padded(before, plan.season, after=plan.horizon - 1)
    usable = [index for index, series in enumerate(data.series) if len(series) >= window]
    if not usable:
        raise ValueError(f"Too short: {plan.model} needs a series of {window} steps to train on.")
    each = int(min(max(map(len, data.series)) - window + 1, plan.recent or math.inf))
    if plan.trains and plan.model not in REGRESSIONS:
        # Darts makes no batch larger than its dataset, so a few short series are listed again.
        usable *= max(1, plan.batch_size // (each * len(usable)))
    data = data.take(usable)
    model = plan.build(length, data, each * len(data.series))
    arguments = data.groups | ({"max_samples_per_ts": plan.recent} if plan.recent else {})
    return TrainingJob(spec_of(model), arguments)
