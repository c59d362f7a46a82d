"""Which fits can train as one stack, and how large a stack should be."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any

import torch
from darts import models
from darts.models.components.layer_norm_variants import RINorm
from torch import Tensor, nn
from torch.optim import SGD, Adam, AdamW, RMSprop

from darts_cz.augmenters import Augmenter
from darts_cz.darts_adapter.data.batches import BatchSource, RangedBatch
from darts_cz.darts_adapter.data.slicing import WindowSlicer
from darts_cz.darts_adapter.networks.step import detach
from darts_cz.fitting.jobs import Recipe, TrainingJob
from darts_cz.fitting.spec import ModelSpec
from darts_cz.training.plan import Plan
from darts_cz.training.schedule import Dropout, Schedule
from darts_cz.training.stacking import in_blocks, rule_for

# Their modules treat each row apart, and keep the rows first.
MODELS = (
    models.DLinearModel,
    models.NBEATSModel,
    models.NHiTSModel,
    models.NLinearModel,
    models.TCNModel,
    models.TiDEModel,
    models.TSMixerModel,
)
OPTIMISERS = (Adam, AdamW, RMSprop, SGD)  # Each weight's update depends on no other's.
# The options that a stack can follow. A fit with any other trains alone.
TRAINER_OPTIONS = {
    *("accelerator", "barebones", "callbacks", "check_val_every_n_epoch", "devices", "logger"),
    *("enable_checkpointing", "enable_model_summary", "enable_progress_bar", "gradient_clip_val"),
    *("limit_train_batches", "max_epochs", "max_steps", "precision", "val_check_interval"),
}
FIT_OPTIONS = {"epochs", "max_samples_per_ts", "stride", "verbose"}
DATA = ("series", "covariates", "sample_weight")
# Bounds on a stack's members, and on its weights, optimiser state and activations together.
MOST_MEMBERS, MOST_CELLS = 12, 2**23
# Rough costs on a laptop's core. They only decide whether workers are worth starting.
STEP_SECONDS, CELL_SECONDS = 1.5e-3, 1.2e-9
OTHER_MODELS_STEPS = 500  # A model that takes no steps is guessed to cost this many.
CELLS_PER_WEIGHT = 4  # The weight, its gradient, and Adam's two averages.
FEWEST_TO_EVEN_OUT = 8  # With fewer members, one more stack would leave each very small.


@dataclass(frozen=True)
class Prepared:
    """A fit that Darts has set up, and stopped before its first step."""

    model: Any
    module: Any
    source: BatchSource
    validation: Any
    schedule: Schedule
    dropouts: list[Dropout]
    cells: int

    @classmethod
    def of(cls, job: TrainingJob) -> "Prepared":
        model = job.spec.build(None, seed=0)
        parts: dict[str, Any] = {}
        model._train = parts.update
        job.fit(model)
        del model._train
        module, trainer, data = parts["model"], parts["trainer"], parts["datamodule"]
        detach(module, trainer)
        module = trainer.precision_plugin.convert_module(module)
        validated = data.val_dataset is not None
        schedule = Schedule(trainer, len(data.source), data.batch_size, validated)
        dropouts, activations = _trace(module, data.source.collate([0, 0]))
        weights = sum(v.numel() for v in module.parameters())
        rows = in_blocks(min(data.batch_size, len(data.source)))
        cells = 1 + CELLS_PER_WEIGHT * weights + activations * rows
        return cls(model, module, data.source, data.val_dataset, schedule, dropouts, cells)

    def on_device(self, batch: RangedBatch) -> RangedBatch:
        device, dtype = self.schedule.trainer.strategy.root_device, self.module.dtype
        return batch.map(lambda z: z.to(device, dtype if z.is_floating_point() else None))


@dataclass(frozen=True)
class Workload:
    """How many of a job's fits one stack takes, or 0 if it cannot be stacked, and their size."""

    most_members: int
    steps: int
    cells: int

    @classmethod
    def of(cls, job: TrainingJob) -> "Workload":
        """Set the fit up on its longest series alone, since a panel's set-up takes a while."""
        if not (isinstance(job.spec, ModelSpec) and job.spec.takes_augment):
            return cls(0, OTHER_MODELS_STEPS, 1)
        series = job.arguments["series"]
        longest = max(range(len(series)), key=lambda index: len(series[index]))
        alone = {
            name: [given[longest]] if name.endswith(DATA) and isinstance(given, list) else given
            for name, given in job.arguments.items()
            if not name.startswith("val_")
        }
        try:
            prepared = Prepared.of(replace(job, arguments=alone))
        except Exception:  # Then each fit fails on its own, and says why.
            return cls(0, 1, 1)
        schedule = replace(prepared.schedule, windows=prepared.schedule.windows * len(series))
        rows = in_blocks(min(schedule.batch_size, schedule.windows))
        rows_alone = in_blocks(min(prepared.schedule.batch_size, prepared.schedule.windows))
        cells = prepared.cells * rows // rows_alone
        # With no steps to copy, Lightning decides what its limits mean, or says what is wrong.
        can_stack = len(schedule) > 0 and _can_stack(job, prepared)
        members = min(MOST_MEMBERS, MOST_CELLS // cells) if can_stack else 0
        return cls(members if members > 1 else 0, max(1, len(schedule)), cells)

    def seconds(self, members: int) -> float:
        return self.steps * (STEP_SECONDS + CELL_SECONDS * self.cells * members)

    def stacks(self, member: Recipe) -> bool:
        return self.most_members > 0 and stacks_with(member.augmenter)

    def groups(self, members: Sequence[Recipe]) -> list[list[Recipe]]:
        """Stack by seed, since members of one seed share their order of rows and their dropout."""
        stacked = sorted(filter(self.stacks, members), key=lambda member: member.seed)
        waiting = iter(stacked)
        sizes = self.sizes(len(stacked)) if stacked else []
        groups = [list(islice(waiting, size)) for size in sizes]
        return groups + [[member] for member in members if not self.stacks(member)]

    def sizes(self, members: int) -> list[int]:
        """Stacks of like size, and an even number of them, so that two cores end together."""
        count = math.ceil(members / self.most_members)
        if count % 2 == 1 and members >= FEWEST_TO_EVEN_OUT:
            count += 1
        return [len(range(first, members, count)) for first in range(count)]


def stacks_with(augmenter: Augmenter) -> bool:
    plan = Plan.of(augmenter)
    return not (plan.hidden or plan.consistency)


def _can_stack(job: TrainingJob, prepared: Prepared) -> bool:
    settings, module, model_class = job.spec.settings, prepared.module, job.spec.model_class
    trainer = settings["pl_trainer_kwargs"]
    return (
        issubclass(model_class, MODELS)
        and model_class.__module__.startswith(("darts.", "darts_cz."))
        and trainer.keys() <= TRAINER_OPTIONS
        and not trainer["callbacks"]
        and isinstance(trainer.get("val_check_interval"), int | float | None)
        and prepared.schedule.trainer.precision in ("32-true", "64-true")
        and all(name in FIT_OPTIONS or name.endswith(DATA) for name in job.arguments)
        and isinstance(prepared.source.read, WindowSlicer)
        and module.optimizer_cls in OPTIMISERS
        and not job.spec.has_plateau_scheduler
        and "frequency" not in module.lr_scheduler_kwargs
        and not settings.get("torch_metrics")
        and not settings.get("enable_finetuning")
        and all(map(_has_stacked_form, module.modules()))
    )


def _has_stacked_form(layer: nn.Module) -> bool:
    if not type(layer).__module__.startswith(("darts.", "torch.", "torchmetrics.")):
        return False
    if isinstance(layer, nn.Dropout):
        return layer.p < 1
    if isinstance(layer, nn.RReLU | nn.modules.batchnorm._NormBase):
        return False
    learns = any(value.requires_grad for value in layer.parameters(recurse=False))
    return not learns or isinstance(layer, RINorm) or rule_for(layer) is not None


def _trace(module: Any, two_rows: RangedBatch) -> tuple[list[Dropout], int]:
    """Run one forward pass. Return its calls of dropout, and one row's number of activations."""
    dropouts, sizes = [], []

    def note(layer: nn.Module, inputs: tuple[Tensor, ...], output: Any) -> None:
        if isinstance(layer, nn.Dropout) and layer.p:
            dropouts.append(Dropout(layer.p, torch.empty_like(inputs[0], dtype=torch.float32)))
        first = output[0] if isinstance(output, tuple) else output
        sizes.append(first.numel() if isinstance(first, Tensor) else 0)

    hooks = [layer.register_forward_hook(note) for layer in module.modules()]
    with torch.no_grad(), torch.random.fork_rng(devices=[]):
        module(two_rows.map(lambda values: values.to(module.dtype)).to_module_input())
    for hook in hooks:
        hook.remove()
    return dropouts, sum(sizes) // 2 + two_rows.past_target[0].numel()
