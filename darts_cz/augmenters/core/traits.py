"""What the rest of the package needs to know about an augmenter, besides its draw."""

from typing import Literal, NamedTuple

LikelihoodRule = Literal["input", "unbounded", "any", "refused"]
INPUT = "input"


class Traits(NamedTuple):
    """An augmenter sets one of these by an attribute or a property of the same name.

    Attributes
    ----------
    with_likelihood
        Under a likelihood: act on the `"input"` alone; move the labels if they are `"unbounded"`,
        or whatever they are (`"any"`); or be `"refused"`.
    reads_time
        Whether the order of the steps matters, so that flat features will not do.
    maps_rows
        Whether its transform only mixes rows, and so fits tensors of any shape.
    pairs_rows
        Whether it takes parts of each row from another.
    needs_series
        Whether it learns from whole series, so that a lone batch will not do.
    moves_labels
        Whether the labels change.
    undoable
        Whether it moves each label by an affine map of its own, so a forecast can move back.
    places
        Where it can act: the input, or hidden layers.
    """

    with_likelihood: LikelihoodRule = "input"
    reads_time: bool = False
    maps_rows: bool = False
    pairs_rows: bool = False
    needs_series: bool = False
    moves_labels: bool = True
    undoable: bool = False
    places: tuple[str, ...] = (INPUT,)

    @property
    def is_hidden(self) -> bool:
        return self.places != (INPUT,)

    @property
    def reads_other_rows(self) -> bool:
        return self.maps_rows or self.pairs_rows

    @classmethod
    def of(cls, owner: object) -> "Traits":
        return cls(**{name: getattr(owner, name) for name in cls._fields if hasattr(owner, name)})
