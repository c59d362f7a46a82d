"""Spares Lightning's `log` a search that takes a tenth of a small network's step.

At every call it looks through all that it keeps for a logged value, for tensors to move to that
value's device. After the first call, they are there.
"""

from typing import Any

from pytorch_lightning import Trainer
from pytorch_lightning.trainer.connectors.logger_connector.result import _ResultMetric


class _SettledMetric(_ResultMetric):
    def to(self, *args: Any, **kwargs: Any) -> Any:
        if args == (self.value.device,) and not kwargs:
            return self
        return super().to(*args, **kwargs)


def settle_logged_values(trainer: Trainer) -> None:
    """Call it in a training step. It reaches the values that earlier steps have logged."""
    for metric in (trainer._results or {}).values():
        if type(metric) is _ResultMetric and metric.is_tensor:
            metric.__class__ = _SettledMetric
