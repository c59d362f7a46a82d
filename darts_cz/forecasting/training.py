"""Trains a preset's models, for several augmenters and seeds at once."""

import math
import time
from collections.abc import Callable, Sequence
from typing import Any

from darts_cz.augmenters import Auto, NoAugmentation
from darts_cz.fitting.jobs import Fitted, Member, TrainingJob
from darts_cz.fitting.other_models import spec_of
from darts_cz.fitting.stack.stackable import Workload
from darts_cz.fitting.stack.trainer import train_group
from darts_cz.forecasting.ensemble import Ensemble
from darts_cz.forecasting.preparation import Prepared
from darts_cz.forecasting.presets import REGRESSIONS

# In a large panel, a window's input holds at least this many real values.
FEWEST_REAL = 3


def train_ensembles(
    prepared: Prepared, members: Sequence[Member], on_length: Callable[[], object] = lambda: None
) -> list[Fitted | Exception]:
    """Each fit's `model` is an `Ensemble`. A member comes out the same beside any others."""
    preset, started = prepared.preset, time.perf_counter()
    if not preset.trains:  # For a pretrained model, the best that `auto` can do is nothing.
        members = [
            m._replace(augmenter=NoAugmentation()) if m.augmenter == Auto() else m for m in members
        ]
    models: list[list[list[Any]]] = [[] for _ in members]
    for place, length in enumerate(preset.lengths):
        job, count = job_of(prepared, length), preset.copies * len(preset.lengths)
        copies = [
            Member(augmenter, (seed * count + place * preset.copies + copy) % 2**32)
            for augmenter, seed in members
            for copy in range(preset.copies)
        ]
        workload, fits = Workload.of(job), dict[int, Any]()
        for group in workload.groups(copies):
            fits.update(zip(map(id, group), train_group(job, workload, group), strict=True))
        ordered = (getattr(fit, "model", fit) for fit in map(fits.get, map(id, copies)))
        for own in models:
            own.append([next(ordered) for _ in range(preset.copies)])
        on_length()
    seconds, results = (time.perf_counter() - started) / len(members), list[Fitted | Exception]()
    for member, own in zip(members, models, strict=True):
        errors = [model for group in own for model in group if isinstance(model, Exception)]
        fit = errors[0] if errors else Fitted(Ensemble.of(prepared, own), member.seed, seconds)
        results.append(fit)
    return results


def job_of(prepared: Prepared, length: int) -> TrainingJob:
    preset, data = prepared.preset, prepared.scaled
    window = preset.horizon + (length if preset.trains else 1)
    if preset.is_panel:
        real = max(FEWEST_REAL, min(preset.season, length))
        reach = length + (preset.recent or math.inf)
        before = [int(max(0, min(length - real, reach - len(one)))) for one in data.series]
        data = prepared.padded(before, after=preset.horizon - 1)
    usable = [index for index, series in enumerate(data.series) if len(series) >= window]
    each = min(max(map(len, data.series)) - window + 1, preset.recent or math.inf)
    # Darts makes no batch larger than its dataset, so a few short series are listed several times.
    repeats = max(1, preset.batch_size // int(each * len(usable)))
    repeats = repeats if preset.trains and preset.model not in REGRESSIONS else 1
    data = data.take(usable * repeats)
    model = preset.build(length, data, int(each) * len(data.series))
    arguments = data.groups | ({"max_samples_per_ts": preset.recent} if preset.recent else {})
    return TrainingJob(spec_of(model), arguments)
