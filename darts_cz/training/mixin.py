"""Gives a Darts torch model the `augment` argument."""

import copy
import inspect
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import torch
from darts.models.forecasting.pl_forecasting_module import PLForecastingModule
from darts.models.forecasting.torch_forecasting_model import INIT_MODEL_NAME, TorchForecastingModel
from darts.utils.data import TorchTrainingDataset
from darts.utils.serialization import add_safe_globals

from darts_cz.augmenters import Augmenter, Auto, NoAugmentation, parse
from darts_cz.augmenters.base import watch_catalogue
from darts_cz.augmenters.profile import Profile
from darts_cz.training.data import BatchSource, RangedDataModule, check_validation_set
from darts_cz.training.likelihoods import check_likelihood, is_bounded
from darts_cz.training.step import Step, attach, detach
from darts_cz.training.windows import Layout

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
    _augment_seed: int | None = None
    # Set where an unaugmented fit must share an augmented one's optimiser and data path.
    _fits_as_if_augmented = False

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
        check_likelihood(parse(augment), self.model_params.get("likelihood"))
        super().__init__(*args, **kwargs)
        self.augment = augment

    @property
    def augment(self) -> Augmenter | None:
        return self._augmenter

    @augment.setter
    def augment(self, augment: Augmenter | str | None) -> None:
        augmenter = parse(augment)
        check_likelihood(augmenter, (self.pl_module_params or {}).get("likelihood"))
        self._augmenter = None if isinstance(augmenter, NoAugmentation) else augmenter
        if "augment" in self.model_params:
            self.model_params["augment"] = augment  # So that Darts' copies have it too.

    def to_darts(self) -> TorchForecastingModel:
        """Return a copy as a plain Darts model, which loads where darts-cz is not installed."""
        darts_class = next(c for c in type(self).__mro__ if not issubclass(c, AugmentMixin))
        plain: Any = object.__new__(darts_class)
        plain.__dict__ = vars(copy.deepcopy(self))
        for name in ("_augmenter", "chosen_augment", "_augment_seed", "_fits_as_if_augmented"):
            vars(plain).pop(name, None)
        accepted = {
            name
            for base in (*darts_class.__mro__, PLForecastingModule)
            for name in inspect.signature(vars(base).get("__init__", object.__init__)).parameters
        }
        for name in plain._model_params.keys() - accepted:
            del plain._model_params[name]
        if self.model is not None:
            with torch.random.fork_rng(devices=[]):
                plain.model = plain._create_model(plain.train_sample).to(self.model.dtype)
            plain.model.load_state_dict(self.model.state_dict())
            plain._setup_finetuning(plain.model)
            if plain.load_ckpt_path is None:
                # Darts saves weights through a trainer only.
                plain.trainer = plain._setup_trainer(None, plain.model, False, plain.n_epochs)
                plain.trainer.strategy.connect(plain.model)
        return plain

    @property
    def _ckpt_skipped_params(self) -> list[str]:
        return [*super()._ckpt_skipped_params, "augment"]

    def _setup_for_train(
        self,
        train_dataset: TorchTrainingDataset,
        val_dataset: TorchTrainingDataset | None = None,
        **kwargs: Any,
    ) -> dict[str, Any]:
        if self.model is not None:
            detach(self.model)  # lr_find and scale_batch_size never reach _train.
        if self.augment is None and not self._fits_as_if_augmented:
            self.chosen_augment = "none"
            return super()._setup_for_train(train_dataset, val_dataset, **kwargs)
        self._verify_train_dataset_type(train_dataset)
        if not len(train_dataset):
            raise ValueError("The training dataset is empty.")
        check_validation_set(val_dataset)
        collate = (kwargs.get("dataloader_kwargs") or {}).get("collate_fn")
        source = BatchSource(train_dataset, collate)
        step = self._plan_step(source, val_dataset)
        params = super()._setup_for_train(train_dataset, val_dataset, **kwargs)
        params["datamodule"] = RangedDataModule.replacing(params["datamodule"], source)
        attach(step, params["model"], params["trainer"])
        return params

    def _train(self, trainer: Any, model: Any, *args: Any, **kwargs: Any) -> None:
        base_file = Path(self.work_dir, self.model_name, INIT_MODEL_NAME)
        if self.augment and self.save_checkpoints and self.model and base_file.exists():
            # Darts writes this for the first fit only; resuming a later one needs its seed.
            torch.save(self, staged := base_file.with_suffix(".new"))
            staged.replace(base_file)
        try:
            super()._train(trainer, model, *args, **kwargs)
        finally:
            detach(model)

    def _setup_for_predict(self, *args: Any, **kwargs: Any) -> dict[str, Any]:
        params = super()._setup_for_predict(*args, **kwargs)
        start_method = getattr(params["trainer"].strategy, "_start_method", "popen")
        if start_method != "popen" and kwargs.get("trainer") is None:
            # Lightning brings no forecasts back from spawned processes, so predict in this one.
            alone = {"strategy": "auto", "devices": 1, "num_nodes": 1}
            alone["enable_progress_bar"] = params["trainer"].progress_bar_callback is not None
            params["trainer"] = self.trainer = self._init_trainer(self.trainer_params | alone)
        return params

    def _plan_step(self, source: BatchSource, val_dataset: TorchTrainingDataset | None) -> Step:
        augmenter = self.augment or NoAugmentation()
        layout = Layout(
            shift=self._label_shift(source.dataset),
            covariate_names=source.covariate_names(),
            probabilistic=self.likelihood is not None,
            may_hold_nan=source.may_hold_nan,
        )
        _check_exempt(augmenter, layout.covariate_names)
        profile = None
        if layout.probabilistic or any(isinstance(part, Auto) for part in augmenter.walk()):
            later = source.sample_of(val_dataset)
            profile = Profile.of(
                layout.window(source.sample()),
                len(source),
                is_bounded(self.likelihood),
                validation=None if later is None else layout.window(later),
            )
            augmenter = augmenter.resolve(profile)
        if self.load_ckpt_path is None or self._augment_seed is None:
            # Darts reseeds torch from random_state for each fit; reading that seed draws nothing.
            self._augment_seed = torch.initial_seed()
        self.chosen_augment = str(augmenter)
        return Step(augmenter, layout, self._augment_seed, profile)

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


def _check_exempt(augmenter: Augmenter, covariate_names: tuple[str, ...]) -> None:
    for part in augmenter.walk():
        if unknown := [name for name in part.exempt if name not in covariate_names]:
            raise ValueError(
                f"{part.name} exempts {unknown[0]!r}, which is not a covariate. "
                f"The covariates are: {', '.join(covariate_names) or 'none'}."
            )
