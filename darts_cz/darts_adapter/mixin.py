"""Gives a Darts torch model the `augment` argument."""

import inspect
import io
from collections.abc import Callable
from contextlib import nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Any

import torch
from darts.models.forecasting.torch_forecasting_model import INIT_MODEL_NAME, TorchForecastingModel
from darts.utils.data import TorchTrainingDataset
from darts.utils.serialization import add_safe_globals
from pytorch_lightning.strategies import DDPStrategy

from darts_cz.augmenters import Augmenter, NoAugmentation, parse
from darts_cz.augmenters.base import watch_catalogue
from darts_cz.darts_adapter.batch_augmenter import BatchAugmenter
from darts_cz.darts_adapter.batches import BatchSource, RangedDataModule, check_validation_set
from darts_cz.darts_adapter.conversion import as_drop_in, as_plain
from darts_cz.darts_adapter.likelihoods import check_likelihood
from darts_cz.darts_adapter.orbit import averaging
from darts_cz.darts_adapter.sites import check_has_layers, sites_of
from darts_cz.darts_adapter.step import TrainingStep, attach, detach
from darts_cz.darts_adapter.tracking import require_in_logged_models
from darts_cz.files import write_atomically
from darts_cz.training.hooks import find_sites
from darts_cz.training.plan import Plan

if TYPE_CHECKING:
    from darts.models.forecasting.torch_forecasting_model import TorchForecastingModel as DartsModel
else:
    DartsModel = object

watch_catalogue(lambda augmenter_class: add_safe_globals([augmenter_class]))


class AugmentMixin(DartsModel):
    """Augments the training batches of a Darts torch model. List it before the model's class.

    Parameters
    ----------
    augment
        `None`, an augmenter, or its text form, such as `"cz"` or `"auto"`.

    Attributes
    ----------
    augment
        The augmenter that was asked for, or `None`. It can be set, to text too.
    chosen_augment
        The text form of what the last fit applied, which `augment=` takes back.
    """

    chosen_augment: str | None = None
    _augmenter: Augmenter | None = None
    _covariate_names: tuple[str, ...] = ()
    _augment_seed: int | None = None

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        after = cls.__mro__[cls.__mro__.index(AugmentMixin) + 1 :]
        if TorchForecastingModel not in after:
            raise TypeError(f"Write class {cls.__name__}(AugmentMixin, <a Darts torch model>).")
        if cls.__init__ is AugmentMixin.__init__:
            cls.__init__ = _init_with_signature(cls)  # type: ignore[method-assign]
        add_safe_globals([cls])

    def __init__(self, *args: Any, augment: Augmenter | str | None = None, **kwargs: Any) -> None:
        # Checked before Darts' __init__, which may delete old checkpoints.
        check_supported(self, parse(augment), self.model_params.get("likelihood"))
        super().__init__(*args, **kwargs)
        self.augment = augment

    @property
    def augment(self) -> Augmenter | None:
        return self._augmenter

    @augment.setter
    def augment(self, augment: Augmenter | str | None) -> None:
        augmenter = parse(augment)
        check_supported(self, augmenter, (self.pl_module_params or {}).get("likelihood"))
        self._augmenter = None if isinstance(augmenter, NoAugmentation) else augmenter
        if "augment" in self.model_params:
            self.model_params["augment"] = augment  # So that Darts' copies have it too.

    @classmethod
    def load(cls, *args: Any, **kwargs: Any) -> Any:
        """Load as Darts does. A model saved by plain Darts becomes a drop-in, with no augmenter."""
        return as_drop_in(super().load(*args, **kwargs), cls, AugmentMixin)

    @classmethod
    def load_from_checkpoint(cls, *args: Any, **kwargs: Any) -> Any:
        """As `load`, from a checkpoint."""
        return as_drop_in(super().load_from_checkpoint(*args, **kwargs), cls, AugmentMixin)

    def to_darts(self) -> TorchForecastingModel:
        """Return a copy as a plain Darts model, which loads where darts-cz is not installed."""
        return as_plain(self, AugmentMixin)

    def save(self, path: str | None = None, clean: bool = False) -> None:
        """Save as Darts does. Of several processes, only the first writes."""
        require_in_logged_models(AugmentMixin)
        if self.trainer is None or self.trainer.is_global_zero:
            return super().save(path, clean)
        # This writes nothing on other ranks, but the first one waits for them in it.
        self.trainer.save_checkpoint(f"{path}.ckpt", weights_only=clean)

    @property
    def _ckpt_skipped_params(self) -> list[str]:
        return [*super()._ckpt_skipped_params, "augment"]

    def _setup_for_train(
        self,
        train_dataset: TorchTrainingDataset,
        val_dataset: TorchTrainingDataset | None = None,
        **kwargs: Any,
    ) -> dict[str, Any]:
        detach(self.model, kwargs.get("trainer"))  # lr_find never reaches _train, which detaches.
        if self.augment is None:
            self.chosen_augment = "none"
            return super()._setup_for_train(train_dataset, val_dataset, **kwargs)
        self._verify_train_dataset_type(train_dataset)
        if not len(train_dataset):
            raise ValueError("The training dataset is empty.")
        check_validation_set(val_dataset)
        collate = (kwargs.get("dataloader_kwargs") or {}).get("collate_fn")
        source = BatchSource(train_dataset, collate)
        shift = self._label_shift(train_dataset)
        augmenting = BatchAugmenter.of(self.augment, source, shift, self.likelihood, val_dataset)
        # Set before Darts saves the model that its checkpoints resume from.
        self.chosen_augment = str(augmenting.augmenter)
        self._covariate_names = augmenting.layout.covariate_names
        if self.load_ckpt_path is None or self._augment_seed is None:
            # Darts reseeds torch from random_state for each fit; reading that seed draws nothing.
            self._augment_seed = torch.initial_seed()
        params = super()._setup_for_train(train_dataset, val_dataset, **kwargs)
        plan, module = augmenting.plan, params["model"]
        sites = sites_of(self, module) if plan.layers else ({}, {})
        find_sites(sorted(plan.layers), *sites)
        params["datamodule"] = RangedDataModule.replacing(params["datamodule"], source)
        attach(TrainingStep(augmenting, self._augment_seed, sites), module, params["trainer"])
        return params

    def _train(self, trainer: Any, model: Any, *args: Any, **kwargs: Any) -> None:
        base_file = Path(self.work_dir, self.model_name, INIT_MODEL_NAME)
        if self.augment and self.save_checkpoints and self.model and base_file.exists():
            # Darts writes this for the first fit only; resuming a later one needs its seed.
            torch.save(self, content := io.BytesIO())
            write_atomically(base_file, content.getvalue())
        try:
            super()._train(trainer, model, *args, **kwargs)
        finally:
            detach(model, trainer)

    def _setup_for_predict(self, *args: Any, **kwargs: Any) -> dict[str, Any]:
        params = super()._setup_for_predict(*args, **kwargs)
        trainer = params["trainer"]
        if kwargs.get("trainer") is None and isinstance(trainer.strategy, DDPStrategy):
            # Spawned processes bring no forecasts back, and others would each get only a share.
            index = trainer.strategy.root_device.index
            alone = {"strategy": "auto", "devices": 1 if index is None else [index], "num_nodes": 1}
            alone["enable_progress_bar"] = trainer.progress_bar_callback is not None
            params["trainer"] = self.trainer = self._init_trainer(self.trainer_params | alone)
        return params

    def _predict(self, trainer: Any, model: Any, *args: Any, **kwargs: Any) -> Any:
        orbit = Plan.of(self.augment).orbit if self.augment else None
        with averaging(orbit, model, self._covariate_names) if orbit else nullcontext():
            return super()._predict(trainer, model, *args, **kwargs)

    def _label_shift(self, dataset: TorchTrainingDataset) -> int:
        if hasattr(dataset, "shift"):
            return dataset.shift
        sample = dataset[0]
        end = len(sample.past_target) + self.output_chunk_shift + self.output_chunk_length
        return max(0, end - len(sample.future_target))


def _init_with_signature(cls: Any) -> Callable[..., None]:
    """Darts records a model's settings from this signature: the parent's, plus `augment`."""

    def __init__(self: AugmentMixin, *args: Any, **kwargs: Any) -> None:
        AugmentMixin.__init__(self, *args, **kwargs)

    parent_init = super(AugmentMixin, cls).__init__
    signature = inspect.signature(parent_init)
    augment = inspect.signature(AugmentMixin.__init__).parameters["augment"]
    parameters = sorted([*signature.parameters.values(), augment], key=lambda p: p.kind)
    __init__.__signature__ = signature.replace(parameters=parameters)  # type: ignore[attr-defined]
    __init__.__doc__ = parent_init.__doc__
    return __init__


def check_supported(model: Any, augmenter: Augmenter, likelihood: Any) -> None:
    check_has_layers(model, Plan.of(augmenter).layers)
    check_likelihood(augmenter, likelihood)
