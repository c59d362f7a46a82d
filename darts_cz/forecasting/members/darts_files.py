"""Darts' own model files, in a form that opens on any machine."""

from typing import Any

from darts.models.forecasting.torch_forecasting_model import TorchForecastingModel

from darts_cz.fitting.spec import QUIET_TRAINER


def save_model(model: Any, path: str) -> None:
    """Without its training series, whose pickles depend on the version of pandas."""
    model.save(path, clean=True)


def load_model(model_class: Any, path: str) -> Any:
    if not issubclass(model_class, TorchForecastingModel):
        return model_class.load(path)
    trainer = QUIET_TRAINER | {"devices": 1, "precision": "32-true"}
    return model_class.load(path, pl_trainer_kwargs=trainer, map_location="cpu")
