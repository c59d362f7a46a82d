"""The augmented training step, and putting it on a Lightning module for one fit."""

import inspect
from dataclasses import dataclass
from functools import partial
from typing import Any

import pytorch_lightning as pl
import torch
from torch import Tensor

from darts_cz.augmenters import NoAugmentation
from darts_cz.darts_adapter.data.batch_augmenter import BatchAugmenter
from darts_cz.darts_adapter.data.batches import RangedBatch
from darts_cz.darts_adapter.networks.network import DartsNetwork
from darts_cz.training.averaging import AverageWeights
from darts_cz.training.hooks import Site
from darts_cz.training.logged import settle_logged_values
from darts_cz.training.objective import objective
from darts_cz.training.plan import step_generator

# With any of these settings the user has chosen how the optimiser runs, so it is not fused.
CHOSEN_IMPLEMENTATION = {"fused", "foreach", "capturable", "differentiable"}


@dataclass(frozen=True)
class TrainingStep:
    augmenting: BatchAugmenter
    seed: int
    sites: tuple[dict[str, Site], dict[str, Site]]

    def run(self, module: Any, batch: RangedBatch, batch_idx: int) -> Tensor:
        plan = self.augmenting.plan
        settle_logged_values(module.trainer)
        generator = step_generator(self.seed, module.global_rank, module.current_epoch, batch_idx)
        if plan.hidden or plan.consistency:
            return self._own_step(module, batch, generator)
        # The module's own step, where that will do, since a user's module may have changed it.
        darts_step = type(module).training_step
        if isinstance(plan.on_input, NoAugmentation):
            return darts_step(module, batch, batch_idx)
        changed, factors = self.augmenting.augment(batch, generator)
        loss = darts_step(module, changed, batch_idx)
        return loss if factors is None else loss * factors.mean()

    def _own_step(self, module: Any, batch: RangedBatch, generator: torch.Generator) -> Tensor:
        real = self.augmenting.layout.window(batch)
        adapter = DartsNetwork(module, self.augmenting, batch, real, self.sites)
        loss, scored = objective(self.augmenting.plan, adapter, generator)
        module.log("train_loss", loss, batch_size=len(scored.labels), prog_bar=True, sync_dist=True)
        module._update_metrics(scored.output, scored.labels, module.train_metrics)
        return loss


def attach(step: TrainingStep, module: Any, trainer: Any) -> None:
    training_step = partial(step.run, module)
    module.training_step = training_step
    # Lightning inspects this at every step, which is slow for a partial.
    training_step.__signature__ = inspect.signature(training_step)  # type: ignore[attr-defined]
    if can_fuse(module, trainer):
        # The module's hyperparameters keep the user's dict, so this is never saved.
        module.optimizer_kwargs = {**module.optimizer_kwargs, "fused": True}
        module.fused_for_this_fit = True
    if average := step.augmenting.plan.average:
        # First, so that the user's callbacks see the weights that are validated and kept.
        trainer.callbacks.insert(0, AverageWeights(average))


def detach(module: Any, trainer: Any) -> None:
    """Leave the module, and a trainer that the user may use again, as they were."""
    if module is not None:
        vars(module).pop("training_step", None)
        if vars(module).pop("fused_for_this_fit", False):
            del module.optimizer_kwargs["fused"]
    if trainer is not None:
        trainer.callbacks[:] = [c for c in trainer.callbacks if not isinstance(c, AverageWeights)]


def can_fuse(module: Any, trainer: pl.Trainer) -> bool:
    return (
        module.optimizer_cls in (torch.optim.Adam, torch.optim.AdamW)
        and not CHOSEN_IMPLEMENTATION & module.optimizer_kwargs.keys()
        and trainer.strategy.root_device.type in ("cpu", "cuda")
        # A fused optimiser unscales the gradients itself, after callbacks have seen them.
        and getattr(trainer.precision_plugin, "scaler", None) is None
        and (trainer.precision in ("32-true", "64-true") or not trainer.gradient_clip_val)
        and all(p.is_floating_point() and p.is_contiguous() for p in module.parameters())
    )
