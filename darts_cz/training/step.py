"""The augmented training step, and putting it on a Lightning module for one fit."""

import hashlib
from dataclasses import dataclass
from functools import partial
from typing import Any

import pytorch_lightning as pl
import torch
from torch import Tensor

from darts_cz.augmenters import Augmenter, NoAugmentation
from darts_cz.augmenters.profile import Profile
from darts_cz.functional.spectrum import full_precision
from darts_cz.training.data import RangedBatch
from darts_cz.training.windows import Layout, changed_batch

CHOSEN_IMPLEMENTATION = {"fused", "foreach", "capturable", "differentiable"}


@dataclass(frozen=True)
class Step:
    """Augments a batch, and hands it to the module's own training step."""

    augmenter: Augmenter
    layout: Layout
    seed: int
    profile: Profile | None

    def run(self, module: Any, batch: RangedBatch, batch_idx: int) -> Tensor:
        if not isinstance(self.augmenter, NoAugmentation):
            generator = self._generator(module, batch_idx)
            with full_precision(batch.past_target):
                real = self.layout.window(batch)
                version = real.target._version
                moved, _ = self.augmenter.apply(real, generator)
                if real.target._version != version:
                    raise ValueError(f"{self.augmenter} edits its window in place: return a copy.")
                if self.profile is not None and real.probabilistic:
                    moved = self.profile.limit_input_change(moved)
                batch = changed_batch(batch, real, moved)
        return type(module).training_step(module, batch, batch_idx)

    def _generator(self, module: Any, batch_idx: int) -> torch.Generator:
        """A stream of this step's own, so the global one is untouched and a resume repeats it."""
        place = f"{self.seed} {module.global_rank} {module.current_epoch} {batch_idx}"
        digest = hashlib.blake2b(place.encode(), digest_size=4).digest()
        return torch.Generator().manual_seed(int.from_bytes(digest))


def attach(step: Step, module: Any, trainer: pl.Trainer) -> None:
    module.training_step = partial(step.run, module)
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
