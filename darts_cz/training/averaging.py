"""Lightning callbacks that decide which weights a fit ends with."""

import copy
import math
from functools import partial
from typing import Any

import torch
from pytorch_lightning import Callback, LightningModule, Trainer
from torch import Tensor

from darts_cz.augmenters import Average


class AverageWeights(Callback):
    """Shows the averaged weights to validation, to checkpoints, and once training has ended.

    Lightning's own `WeightAveraging` copies the module before its precision is set, and so would
    average a float64 model in float32.
    """

    def __init__(self, option: Average) -> None:
        self.option = option
        self.steps = self.last_step = 0
        self.live: list[Tensor] = []
        self.spare: list[Tensor] = []
        self.shows_average = False  # If so, `spare` holds the weights that train.

    def on_train_start(self, trainer: Trainer, module: LightningModule) -> None:
        statistics = [value for name, value in module.named_buffers() if "running_" in name]
        weights = [value for value in module.parameters() if value.requires_grad]
        self.live = [*weights, *statistics]
        self.last_step = trainer.global_step
        self.spare = [
            kept.detach().to(
                weight.device, torch.promote_types(weight.dtype, torch.float32), copy=True
            )
            for weight, kept in zip(self.live, self.spare or self.live, strict=True)
        ]
        # On the module, since a weights-only checkpoint calls no callback.
        vars(module)["on_save_checkpoint"] = partial(self._save_average, module)

    def on_train_batch_start(self, *_: Any) -> None:
        self._show(average=False)

    @torch.no_grad()
    def on_train_batch_end(self, trainer: Trainer, *_: Any) -> None:
        if trainer.global_step > self.last_step:
            self.steps += 1
            self.last_step = trainer.global_step
            live = self.live
            if live[0].dtype != self.spare[0].dtype:
                live = [value.float() for value in live]
            torch._foreach_lerp_(self.spare, live, self.option.share(self.steps))

    def on_validation_start(self, *_: Any) -> None:
        self._show(average=True)

    def on_train_end(self, trainer: Trainer, module: LightningModule) -> None:
        self._show(average=True)
        vars(module).pop("on_save_checkpoint", None)

    def on_exception(self, trainer: Trainer, module: LightningModule, _: BaseException) -> None:
        self.on_train_end(trainer, module)

    def state_dict(self) -> dict[str, Any]:
        training = self.spare if self.shows_average else self.live
        return {"steps": self.steps, "training": [value.detach().clone() for value in training]}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.steps, self.spare = state["steps"], state["training"]
        self.shows_average = bool(self.spare)

    def _save_average(self, module: LightningModule, checkpoint: dict[str, Any]) -> None:
        if not self.shows_average:
            self._show(average=True)
            checkpoint["state_dict"] = copy.deepcopy(module.state_dict())
            self._show(average=False)
        type(module).on_save_checkpoint(module, checkpoint)

    @torch.no_grad()
    def _show(self, average: bool) -> None:
        if self.live and average != self.shows_average:
            self.shows_average = average
            for weight, spare in zip(self.live, self.spare, strict=True):
                shown = spare.clone()
                spare.copy_(weight)
                weight.copy_(shown)


class KeepBest(Callback):
    """Ends a fit on the weights with the lowest validation loss."""

    def __init__(self) -> None:
        self.loss = math.inf
        self.weights: dict[str, Tensor] | None = None

    def on_validation_end(self, trainer: Trainer, module: LightningModule) -> None:
        if not trainer.sanity_checking and trainer.callback_metrics["val_loss"] < self.loss:
            self.loss = float(trainer.callback_metrics["val_loss"])
            self.weights = copy.deepcopy(module.state_dict())

    def on_train_end(self, trainer: Trainer, module: LightningModule) -> None:
        if self.weights is not None:
            module.load_state_dict(self.weights)
