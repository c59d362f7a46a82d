"""The augmented training step, and putting it on a Lightning module for one fit."""

import hashlib
import inspect
from dataclasses import dataclass
from functools import partial
from typing import Any

import pytorch_lightning as pl
import torch
from torch import Tensor

from darts_cz.augmenters import NoAugmentation
from darts_cz.darts_adapter.batch_augmenter import BatchAugmenter
from darts_cz.darts_adapter.batches import RangedBatch
from darts_cz.darts_adapter.network import DartsNetwork
from darts_cz.training.hooks import Site
from darts_cz.training.objective import augmented, objective
from darts_cz.training.plan import Plan

CHOSEN_IMPLEMENTATION = {"fused", "foreach", "capturable", "differentiable"}


@dataclass(frozen=True)
class Step:
    augmenting: BatchAugmenter
    plan: Plan
    seed: int
    sites: tuple[dict[str, Site], dict[str, Site]]

    def run(self, module: Any, batch: RangedBatch, batch_idx: int) -> Tensor:
        if self.plan.hidden or self.plan.consistency:
            return self._own_step(module, batch, self._generator(module, batch_idx))
        # The module's own step, where that will do, since a user's module may have changed it.
        darts_step = type(module).training_step
        if isinstance(self.plan.on_input, NoAugmentation):
            return darts_step(module, batch, batch_idx)
        real = self.augmenting.layout.window(batch)
        moved, _ = augmented(self.plan.on_input, real, self._generator(module, batch_idx))
        loss = darts_step(module, self.augmenting.changed(batch, real, moved), batch_idx)
        return loss if moved.loss_weight is None else loss * moved.loss_weight.mean()

    def _own_step(self, module: Any, batch: RangedBatch, generator: torch.Generator) -> Tensor:
        adapter = DartsNetwork(
            module, self.augmenting, batch, self.augmenting.layout.window(batch), self.sites
        )
        loss, scored = objective(self.plan, adapter, generator)
        module.log("train_loss", loss, batch_size=len(scored.labels), prog_bar=True, sync_dist=True)
        module._update_metrics(scored.output, scored.labels, module.train_metrics)
        return loss

    def _generator(self, module: Any, batch_idx: int) -> torch.Generator:
        """A stream of this step's own, so the global one is untouched and a resume repeats it."""
        place = f"{self.seed} {module.global_rank} {module.current_epoch} {batch_idx}"
        digest = hashlib.blake2b(place.encode(), digest_size=4).digest()
        return torch.Generator().manual_seed(int.from_bytes(digest))


def attach(step: Step, module: Any, trainer: pl.Trainer) -> None:
    module.training_step = own = partial(step.run, module)
    # Lightning inspects this at every step, which is slow for a partial.
    own.__signature__ = inspect.signature(own)  # type: ignore[attr-defined]
    if _can_fuse(module, trainer):
        # The module's hyperparameters keep the user's dict, so this is never saved.
        module.optimizer_kwargs = {**module.optimizer_kwargs, "fused": True}
        module.fused_for_this_fit = True


def detach(module: Any) -> None:
    vars(module).pop("training_step", None)
    if vars(module).pop("fused_for_this_fit", False):
        del module.optimizer_kwargs["fused"]


def _can_fuse(module: Any, trainer: pl.Trainer) -> bool:
    clips = bool(trainer.gradient_clip_val)
    return (
        module.optimizer_cls in (torch.optim.Adam, torch.optim.AdamW)
        and not CHOSEN_IMPLEMENTATION & module.optimizer_kwargs.keys()
        and trainer.strategy.root_device.type in ("cpu", "cuda")
        and (trainer.precision in ("32-true", "64-true") or not clips)
        and all(p.is_floating_point() and p.is_contiguous() for p in module.parameters())
    )
