"""Quiet copies of a user's model, which share none of its folders, logs or checkpoints."""

import copy
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any, ClassVar

import torch
from darts.models.forecasting.foundation_model import FoundationModel
from darts.models.forecasting.torch_forecasting_model import TorchForecastingModel
from pytorch_lightning import Callback, callbacks
from torch.optim.lr_scheduler import ReduceLROnPlateau

from darts_cz import models
from darts_cz.augmenters import Augmenter, Chain, NoAugmentation, parse
from darts_cz.darts_adapter.networks.mixin import AugmentMixin

# Settings that a copy does not inherit: its augmenter, its seed, and the files that it writes.
OWN_TO_A_MODEL = {
    "augment",
    "force_reset",
    "log_tensorboard",
    "model_name",
    "random_state",
    "save_checkpoints",
    "work_dir",
}
# Trainer options and callbacks for where a fit runs and what it reports. A copy drops them.
REPORTING_OPTIONS = {
    "default_root_dir",
    "detect_anomaly",
    "devices",
    "log_every_n_steps",
    "num_nodes",
    "num_sanity_val_steps",
    "profiler",
    "strategy",
}
QUIET_TRAINER = {
    "logger": False,
    "enable_checkpointing": False,
    "enable_model_summary": False,
    "enable_progress_bar": False,
}
REPORTING_CALLBACKS = (
    callbacks.Checkpoint,
    callbacks.DeviceStatsMonitor,
    callbacks.LearningRateMonitor,
    callbacks.ModelSummary,
    callbacks.ProgressBar,
)


@dataclass(frozen=True)
class ModelSpec:
    """A model's class, and the settings that decide what it learns."""

    model_class: type
    settings: dict[str, Any]
    takes_augment: bool

    is_local: ClassVar[bool] = False

    @classmethod
    def of(cls, model: TorchForecastingModel) -> "ModelSpec":
        settings = {k: v for k, v in model.model_params.items() if k not in OWN_TO_A_MODEL}
        given = settings.get("pl_trainer_kwargs") or {}
        trainer = {name: value for name, value in given.items() if name not in REPORTING_OPTIONS}
        kept = [c for c in given.get("callbacks") or [] if not isinstance(c, REPORTING_CALLBACKS)]
        settings["pl_trainer_kwargs"] = (
            trainer
            | QUIET_TRAINER
            | {
                "callbacks": kept,
                "devices": _first_device(given.get("devices")),
                # Logging the loss is a fifth of a small step, so skip it if nothing reads it.
                "barebones": not kept and settings.get("lr_scheduler_cls") is None,
            }
        )
        spec = cls(type(model), copy.deepcopy(settings), model._requires_training)
        try:
            spec.build(None, seed=0)
        except TypeError as error:
            raise ValueError(
                f"Cannot copy the model: its __init__ must pass **kwargs on to Darts. {error}"
            ) from error
        return spec

    @property
    def needs_validation(self) -> bool:
        """Whether early stopping or a scheduler watches a validation set."""
        watchers = self.settings["pl_trainer_kwargs"]["callbacks"]
        watched = [getattr(watcher, "monitor", None) for watcher in watchers]
        if self.has_plateau_scheduler:
            scheduler = self.settings.get("lr_scheduler_kwargs") or {}
            watched.append(scheduler.get("monitor", "val_loss"))
        return any(str(name).startswith("val") for name in watched)

    @property
    def has_plateau_scheduler(self) -> bool:
        given = self.settings.get("lr_scheduler_cls")
        scheduler_class = getattr(given, "func", given)  # It may be a partial.
        return isinstance(scheduler_class, type) and issubclass(scheduler_class, ReduceLROnPlateau)

    @property
    def uses_gpu(self) -> bool:
        on_cpu = self.settings["pl_trainer_kwargs"].get("accelerator") == "cpu"
        return not on_cpu and has_gpu()

    def build(
        self, augment: Augmenter | str | None, seed: int, watchers: Sequence[Callback] = ()
    ) -> Any:
        """Make an untrained model. With or without an augmenter, it has the same optimiser."""
        settings = copy.deepcopy(self.settings)
        augmenter = parse(augment)
        if watchers:
            settings["pl_trainer_kwargs"]["callbacks"] += watchers
            settings["pl_trainer_kwargs"]["barebones"] = False
        if not self.takes_augment and isinstance(augmenter, NoAugmentation):
            return self.model_class(**settings, random_state=seed)
        model = with_mixin(self.model_class, AugmentMixin)(**settings, random_state=seed)
        if not model._requires_training and not isinstance(model, FoundationModel):
            raise ValueError(f"{self.model_class.__name__} trains on no windows to augment.")
        # A plain "none" would take Darts' own, slower path, which rounds differently.
        model.augment = Chain(augmenter) if isinstance(augmenter, NoAugmentation) else augmenter
        return model

    def fit(self, model: Any, arguments: dict[str, Any]) -> Any:
        # Darts pops keys from the dict that it is given.
        loader = dict(arguments.get("dataloader_kwargs") or {})
        return model.fit(**arguments | {"dataloader_kwargs": loader})


def has_gpu() -> bool:
    return torch.cuda.is_available() or torch.backends.mps.is_available()


def _first_device(devices: Any) -> list[int] | int:
    """Lightning reads a list, or text with a comma, as device numbers, and all else as a count."""
    if isinstance(devices, str) and "," in devices:
        devices = [int(number) for number in devices.split(",") if number.strip()]
    return list(devices[:1]) if isinstance(devices, list | tuple) else 1


@cache
def with_mixin(model_class: type, mixin: type) -> type:
    if issubclass(model_class, mixin):
        return model_class
    drop_in = getattr(models, model_class.__name__, None)
    if drop_in is not None and model_class in drop_in.__bases__:
        return drop_in  # It can be saved by its name.
    return type(model_class.__name__, (mixin, model_class), {})
