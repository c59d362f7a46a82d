"""Gives a Darts torch model the `augment` argument."""

import io
from contextlib import nullcontext
from pathlib import Path
from typing import Any

import torch
from darts.models.forecasting.foundation_model import FoundationModel
from darts.models.forecasting.torch_forecasting_model import INIT_MODEL_NAME, TorchForecastingModel
from darts.utils.data import TorchTrainingDataset
from darts.utils.likelihood_models.torch import QuantileRegression
from pytorch_lightning.strategies import DDPStrategy

from darts_cz.augmenters import Augmenter, Chain, Orbit
from darts_cz.darts_adapter.conversion import as_drop_in, connect_trainer
from darts_cz.darts_adapter.data.batch_augmenter import BatchAugmenter
from darts_cz.darts_adapter.data.batches import BatchSource, RangedDataModule, check_validation_set
from darts_cz.darts_adapter.data.likelihoods import check_likelihood, has_squared_error
from darts_cz.darts_adapter.drop_in import DropIn
from darts_cz.darts_adapter.interrupts import interruptible
from darts_cz.darts_adapter.networks.orbit import averaging
from darts_cz.darts_adapter.networks.sites import check_has_layers, sites_of
from darts_cz.darts_adapter.networks.step import TrainingStep, attach, detach
from darts_cz.darts_adapter.quiet import hide_unasked_bar
from darts_cz.darts_adapter.tracking import require_in_logged_models
from darts_cz.files import staged, write_atomically
from darts_cz.training.hooks import find_sites
from darts_cz.training.plan import Plan


class AugmentMixin(DropIn, family=True):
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
    augment_notes
        Sentences on what `auto` kept or dropped in the last fit, and why.
    """

    _covariate_names: tuple[str, ...] = ()
    _augment_seed: int | None = None

    def __init_subclass__(cls, **kwargs: Any) -> None:
        if TorchForecastingModel not in cls.__mro__[cls.__mro__.index(AugmentMixin) + 1 :]:
            raise TypeError(f"Write class {cls.__name__}(AugmentMixin, <a Darts torch model>).")
        super().__init_subclass__(**kwargs)

    def _check(self, augmenter: Augmenter) -> None:
        plan = Plan.of(augmenter)
        check_has_layers(self, plan.layers)
        settings = getattr(self, "pl_module_params", None) or self.model_params
        check_likelihood(augmenter, self._trained_likelihood(settings.get("likelihood")))
        tunes = self.model_params.get("enable_finetuning")
        is_frozen = tunes is False or (tunes is None and isinstance(self, FoundationModel))
        if is_frozen and any(not isinstance(term, Orbit) for term in Chain.terms(augmenter)):
            raise ValueError(
                f"This {type(self).__name__} does not train, so {augmenter} would do nothing. "
                "Pass enable_finetuning=True, or leave augment out."
            )

    def _trained_likelihood(self, given: Any) -> Any:
        """A foundation model is fine-tuned on all of its quantiles, whatever it forecasts."""
        return (
            QuantileRegression() if given is None and isinstance(self, FoundationModel) else given
        )

    @classmethod
    def load_from_checkpoint(cls, *args: Any, **kwargs: Any) -> Any:
        """As `load`, from a checkpoint."""
        return as_drop_in(super().load_from_checkpoint(*args, **kwargs), cls, DropIn)

    def save(self, path: str | None = None, clean: bool = False) -> None:
        """Save as Darts does, whole or not at all. Of several processes, only the first writes."""
        require_in_logged_models(AugmentMixin)
        path = self._default_save_path() + ".pt" if path is None else path
        if self.trainer is not None and not self.trainer.is_global_zero:
            # This writes nothing on other ranks, but the first one waits for them in it.
            self.trainer.save_checkpoint(f"{path}.ckpt", weights_only=clean)
        else:
            self._write_whole(path, clean)
        if self.trainer is not None:
            self.trainer.strategy.barrier()  # No process may load before the files are in place.

    def _write_whole(self, path: str, clean: bool) -> None:
        has_checkpoint = self.load_ckpt_path and Path(self.load_ckpt_path).exists()
        if self.model is not None and self.trainer is None and not has_checkpoint:
            connect_trainer(self)  # A loaded model has none, and Darts would leave its weights out.
        with staged(path) as file:
            super().save(str(file), clean)

    @property
    def _ckpt_skipped_params(self) -> list[str]:
        return [*super()._ckpt_skipped_params, "augment"]

    def _setup_trainer(
        self, trainer: Any, model: Any, verbose: bool | None = None, epochs: int = 0
    ) -> Any:
        made = super()._setup_trainer(trainer, model, verbose, epochs)
        if trainer is None and verbose is None:
            hide_unasked_bar(made, self.trainer_params)
        return made

    def _setup_for_train(
        self,
        train_dataset: TorchTrainingDataset,
        val_dataset: TorchTrainingDataset | None = None,
        **kwargs: Any,
    ) -> dict[str, Any]:
        detach(self.model, kwargs.get("trainer"))  # lr_find never reaches _train, which detaches.
        if self.augment is None or not self._requires_training:
            self._record_choice("none", ())
            return super()._setup_for_train(train_dataset, val_dataset, **kwargs)
        self._verify_train_dataset_type(train_dataset)
        if not len(train_dataset):
            raise ValueError("The training dataset is empty.")
        check_validation_set(val_dataset)
        collate = (kwargs.get("dataloader_kwargs") or {}).get("collate_fn")
        source = BatchSource(train_dataset, collate)
        shift = self._label_shift(train_dataset)
        likelihood = self._trained_likelihood(self.likelihood)
        augmenting = BatchAugmenter.of(
            self.augment,
            source,
            shift,
            likelihood,
            val_dataset,
            squared_error=has_squared_error(self),
        )
        # Set before Darts saves the model that its checkpoints resume from.
        self._record_choice(str(augmenting.augmenter), augmenting.notes)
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
            with interruptible():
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
        pooling = averaging(orbit, model, self._covariate_names) if orbit else nullcontext()
        with pooling, interruptible():
            return super()._predict(trainer, model, *args, **kwargs)

    def _label_shift(self, dataset: TorchTrainingDataset) -> int:
        if hasattr(dataset, "shift"):
            return dataset.shift
        sample = dataset[0]
        end = len(sample.past_target) + self.output_chunk_shift + self.output_chunk_length
        return max(0, end - len(sample.future_target))
