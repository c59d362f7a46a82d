"""Turns a fitted drop-in into a plain Darts model, and back."""

import copy
import inspect
from pathlib import Path
from typing import Any

import torch
from darts.models.forecasting.forecasting_model import ForecastingModel
from darts.models.forecasting.pl_forecasting_module import PLForecastingModule
from darts.models.forecasting.torch_forecasting_model import TorchForecastingModel


def as_drop_in(model: Any, drop_in: type, mixin: type) -> Any:
    """Give a plain model the class that stands in for its own. Any other is left as it is."""
    if type(model) is not _darts_class(drop_in, mixin):
        return model
    adopted: Any = object.__new__(drop_in)
    adopted.__dict__ = vars(model)
    adopted.model_params["augment"] = None
    return adopted


def as_plain(model: Any, mixin: type) -> Any:
    """Return a copy that holds nothing of the mixin's."""
    darts_class = _darts_class(type(model), mixin)
    plain: Any = object.__new__(darts_class)
    plain.__dict__ = vars(copy.deepcopy(model))
    for base in type(model).__mro__:
        if base.__module__.startswith("darts_cz."):
            for name in inspect.get_annotations(base):
                vars(plain).pop(name, None)
    if not isinstance(model, TorchForecastingModel):
        plain._model_params.pop("augment", None)
        return plain
    accepted: set[str] = set()
    for base in (*darts_class.__mro__, PLForecastingModule):
        constructor = vars(base).get("__init__", object.__init__)
        accepted.update(inspect.signature(constructor).parameters)
    for name in plain._model_params.keys() - accepted:
        del plain._model_params[name]
    if model.model is not None:
        with torch.random.fork_rng(devices=[]):
            plain.model = plain._create_model(plain.train_sample).to(model.model.dtype)
        plain.model.load_state_dict(model.model.state_dict())
        plain._setup_finetuning(plain.model)
        if plain.load_ckpt_path is None:
            connect_trainer(plain)
    return plain


def load_safely(path: Path) -> Any:
    """Unpickle as Darts does a model: only plain data, and classes that were declared safe."""
    return ForecastingModel.load(path)


def connect_trainer(model: Any) -> None:
    """Darts saves weights through a trainer only."""
    model.trainer = model._setup_trainer(None, model.model, False, model.n_epochs)
    model.trainer.strategy.connect(model.model)


def _darts_class(drop_in: type, mixin: type) -> type:
    return next(
        base for base in drop_in.__mro__ if not (issubclass(base, mixin) or base in mixin.__bases__)
    )
