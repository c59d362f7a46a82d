"""The drop-ins: each Darts model that trains on windows, under its own name, with `augment`."""

from typing import Any

from darts import models

from darts_cz.darts_adapter.networks.mixin import AugmentMixin
from darts_cz.darts_adapter.regression.mixin import RegressionMixin


class BlockRNNModel(AugmentMixin, models.BlockRNNModel):
    """Darts' `BlockRNNModel`, with `augment`."""


class DLinearModel(AugmentMixin, models.DLinearModel):
    """Darts' `DLinearModel`, with `augment`."""


class NBEATSModel(AugmentMixin, models.NBEATSModel):
    """Darts' `NBEATSModel`, with `augment`."""


class NHiTSModel(AugmentMixin, models.NHiTSModel):
    """Darts' `NHiTSModel`, with `augment`."""


class NLinearModel(AugmentMixin, models.NLinearModel):
    """Darts' `NLinearModel`, with `augment`."""


class RNNModel(AugmentMixin, models.RNNModel):
    """Darts' `RNNModel`, with `augment`."""


class TCNModel(AugmentMixin, models.TCNModel):
    """Darts' `TCNModel`, with `augment`."""


class TFTModel(AugmentMixin, models.TFTModel):
    """Darts' `TFTModel`, with `augment`."""


class TSMixerModel(AugmentMixin, models.TSMixerModel):
    """Darts' `TSMixerModel`, with `augment`."""


class TiDEModel(AugmentMixin, models.TiDEModel):
    """Darts' `TiDEModel`, with `augment`."""


class TransformerModel(AugmentMixin, models.TransformerModel):
    """Darts' `TransformerModel`, with `augment`."""


# These are made on first use, since their libraries are optional or slow to import.
REGRESSION_MODELS = (
    "CatBoostModel",
    "LightGBMModel",
    "LinearRegressionModel",
    "RandomForestModel",
    "SKLearnModel",
    "XGBModel",
)
WRAPPED_NETWORKS = (
    "Chronos2Model",
    "NeuralForecastModel",
    "PatchTSTFMModel",
    "TimesFM2p5Model",
    "TimesFM3Model",
)
# These have not been run here, so the package does not offer them. Saved models may name them.
UNTESTED_NETWORKS = ("T0Model", "TiRex2Model", "TiRexModel")


def __getattr__(name: str) -> Any:
    if name not in REGRESSION_MODELS + WRAPPED_NETWORKS + UNTESTED_NETWORKS:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    model_class: Any = getattr(models, name)
    # Without its library, Darts gives a stand-in that names what to install when it is called.
    if isinstance(model_class, type):
        mixin = RegressionMixin if name in REGRESSION_MODELS else AugmentMixin
        about = {"__module__": __name__, "__doc__": f"Darts' `{name}`, with `augment`."}
        model_class = type(name, (mixin, model_class), about)
    return globals().setdefault(name, model_class)
