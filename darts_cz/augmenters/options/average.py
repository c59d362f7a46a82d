"""The option that averages a network's weights over its later steps."""

from dataclasses import dataclass
from typing import Annotated, Any

from darts_cz.augmenters.core.base import TrainingOption
from darts_cz.augmenters.core.settings import Between


@dataclass(frozen=True)
class Average(TrainingOption):
    """Gives the fitted model the average of its weights over training, above all the later ones.

    This is polynomial-decay averaging (Shamir and Zhang 2013). It needs no end to be known, so it
    suits early stopping. Validation and checkpoints see the average too.

    Parameters
    ----------
    power
        The weights after step t count in proportion to about t to this power. At 4, the second
        half of training makes up 97% of the average.
    """

    moves_labels = False

    power: Annotated[float, Between(0, 100)] = 4.0

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.p != 1 or self.exempt:
            raise ValueError("average acts on the weights, so it takes neither p nor exempt.")

    def share(self, step: int) -> float:
        """How far the average moves to the weights after a step, counted from 1."""
        return (self.power + 1) / (step + self.power)


def average(**settings: Any) -> Average:
    """Average the weights of a model's later steps: see `Average`."""
    return Average(**settings)
