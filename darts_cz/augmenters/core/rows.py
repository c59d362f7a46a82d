"""What the augmenters that mix a batch's rows have in common."""

from dataclasses import dataclass
from typing import Annotated, ClassVar

from darts_cz.augmenters.core.base import Augmenter
from darts_cz.augmenters.core.settings import FLAG, LayerNames
from darts_cz.augmenters.core.traits import INPUT, LikelihoodRule
from darts_cz.augmenters.core.window import Window


@dataclass(frozen=True, kw_only=True)
class RowMap(Augmenter, abstract=True):
    """A linear map over rows. It fits tensors of any shape, so it can act on a hidden layer.

    Parameters
    ----------
    where
        `"input"`, `"latent"` for any hidden layer, a layer's name, or a list of these. One place
        is drawn for each step.
    labels
        Whether the labels are transformed too.
    """

    where: Annotated[str | tuple[str, ...], LayerNames()] = INPUT
    labels: Annotated[bool, FLAG] = True

    maps_rows = True
    at_the_input: ClassVar[LikelihoodRule] = "input"
    """Its rule under a likelihood, where it acts on the input and the labels."""

    @property
    def places(self) -> tuple[str, ...]:
        return (self.where,) if isinstance(self.where, str) else self.where

    @property
    def moves_labels(self) -> bool:
        return self.labels

    @property
    def with_likelihood(self) -> LikelihoodRule:
        if self.at_the_input == "refused":
            return "refused"
        if self.places != (INPUT,):
            # What a change to a hidden layer alone does to the intervals cannot be bounded.
            return "unbounded" if self.labels else "refused"
        return self.at_the_input if self.labels else "input"

    def _keeps_labels(self, window: Window) -> bool:
        return not self.labels or super()._keeps_labels(window)
