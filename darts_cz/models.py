"""The drop-ins: each of Darts' own networks under its own name, with `augment`."""

from darts import models

from darts_cz.darts_adapter.mixin import AugmentMixin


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
