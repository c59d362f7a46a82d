"""Other uses for an augmenter than training on its output."""

from dataclasses import dataclass, replace
from typing import Annotated, Any

import torch
from torch import Generator

from darts_cz.augmenters.core.base import Augmenter, TrainingOption
from darts_cz.augmenters.core.combinators import Chain, Group, NoAugmentation
from darts_cz.augmenters.core.data import TrainingData
from darts_cz.augmenters.core.settings import SIZE, Between, Search, Text
from darts_cz.augmenters.core.text import parse
from darts_cz.augmenters.core.traits import INPUT

OUTPUT = "output"


class Wrapper(TrainingOption, Group, abstract=True):
    """An option whose training step or forecast uses an augmenter of its own, `inner`."""

    undoable = False

    @property
    def inner(self) -> Augmenter:
        return Chain.limited_like(self, *self.parts)


@dataclass(frozen=True, init=False, repr=False)
class Consistency(Wrapper):
    """Trains on real data, plus a penalty where an augmented input changes the model's mind.

    After Yang et al. 2022. Where the augmenter moves the labels, the forecast of the augmented
    input is compared with the real forecast moved the same way.

    Attributes
    ----------
    weight
        Multiplies the mean squared distance.
    on
        What is compared: the `"output"`, any `"latent"` layer, or the layer of this name.
    """

    weight: Annotated[float, SIZE, Search(0.1, 10.0, log=True)] = 1.0
    on: Annotated[str, Text()] = OUTPUT

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.on == INPUT:
            raise ValueError("consistency: on must be 'output', 'latent' or a layer's name.")
        parts = [part.traits for part in self.inner.walk() if not isinstance(part, Group)]
        if any(part.needs_series for part in parts):
            raise ValueError(
                f"consistency compares a window with its changed self, and {self.inner} puts "
                "another in its place. Add it with + instead."
            )
        mix_rows = all(part.maps_rows and part.moves_labels for part in parts)
        keep_labels = not any(part.moves_labels for part in parts)
        on_input = not any(part.is_hidden for part in parts)
        if self.on != OUTPUT and not (on_input and (mix_rows or keep_labels)):
            raise ValueError(
                f"consistency on a hidden layer cannot follow {self.inner}. Use on='output', or "
                "augmenters of the input that all mix rows, or all leave the labels alone."
            )

    def fitted(self, data: TrainingData) -> Augmenter:
        return super().fitted(replace(data, series=()))  # So that `auto` simulates nothing.


@dataclass(frozen=True, init=False, repr=False)
class Orbit(Wrapper):
    """Forecasts from transformed copies of the input, undoes each transform, and averages.

    It acts on prediction only (Chen, Dobriban and Lee 2020). Sizes are shares of the input
    window's own range.

    Attributes
    ----------
    copies
        How many transformed copies are forecast. Samples are pooled over them.
    """

    copies: Annotated[int, Between(1, 1000, whole=True)] = 8

    def __post_init__(self) -> None:
        super().__post_init__()
        for part in self.inner.walk():
            if not part.traits.undoable:
                raise ValueError(
                    f"orbit cannot undo {part}. It takes transforms of each window alone: level, "
                    "scale, trend, flip, and gaussian of a fixed size on the input."
                )

    def each_copy(self, generator: Generator) -> list[Augmenter]:
        """One augmenter for each copy, with a part of chance p in that share of them."""
        columns = []
        for term in Chain.terms(self.inner):
            always = term.always()
            order = torch.randperm(self.copies, generator=generator).tolist()
            # Adding a half rounds the share to the nearest whole number of copies.
            chosen = [rank + 0.5 <= term.p * self.copies for rank in order]
            columns.append([always if is_chosen else NoAugmentation() for is_chosen in chosen])
        return [Chain.of(*(column[i] for column in columns)) for i in range(self.copies)]


def consistency(augment: Augmenter | str, **settings: Any) -> Consistency:
    """Wrap an augmenter, or its text form, for consistency training: see `Consistency`."""
    return Consistency(parse(augment), **settings)


def orbit(augment: Augmenter | str, **settings: Any) -> Orbit:
    """Wrap an augmenter, or its text form, for orbit averaging: see `Orbit`."""
    return Orbit(parse(augment), **settings)
