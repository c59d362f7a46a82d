"""Augmenters made of others, or of none."""

from collections.abc import Iterator
from dataclasses import dataclass, field, fields, replace
from typing import Any, Self

from darts_cz.augmenters.core import draws
from darts_cz.augmenters.core.base import CATALOGUE, Augmenter, TrainingOption
from darts_cz.augmenters.core.data import TrainingData
from darts_cz.augmenters.core.draws import Random
from darts_cz.augmenters.core.window import Transform, Window


@dataclass(frozen=True)
class NoAugmentation(Augmenter):
    """Leaves every batch as it is."""

    name = "none"
    undoable = True
    moves_labels = False

    def apply(self, window: Window, generator: Random) -> tuple[Window, Transform]:
        return window, self.draw(window, generator)

    def draw(self, window: Window, generator: Random) -> Transform:
        return lambda other: other


@dataclass(frozen=True, init=False, repr=False)
class Group(Augmenter, abstract=True):
    """Holds other augmenters, each of which follows its own rules."""

    undoable = True  # If its parts are.

    parts: tuple[Augmenter, ...] = field(default=(), repr=False)

    def __init__(self, *parts: Augmenter, **settings: Any) -> None:
        if not parts or not all(isinstance(part, Augmenter) for part in parts):
            raise ValueError(f"{self.name} takes one or more augmenters, got {parts!r}.")
        defaults = {field.name: field.default for field in fields(self)}
        vars(self).update(defaults | settings, parts=parts)
        self.__post_init__()

    def __repr__(self) -> str:
        arguments = [*map(repr, self.parts), *super()._arguments()]
        return f"{type(self).__name__}({', '.join(arguments)})"

    def draw(self, window: Window, generator: Random) -> Transform:
        return self._draw_and_move(window, generator)[1]

    def walk(self) -> Iterator[Augmenter]:
        yield self
        for part in self.parts:
            yield from part.walk()

    def fitted(self, data: TrainingData) -> Augmenter:
        return self.with_parts(*(part.fitted(data) for part in self.parts))

    def with_parts(self, *parts: Augmenter, **changes: Any) -> Self:
        settings = {name: value for name, value in vars(self).items() if name != "parts"}
        return type(self)(*parts, **settings | changes)

    def _arguments(self) -> list[str]:
        return [*map(str, self.parts), *super()._arguments()]


class Chain(Group):
    """Applies its parts in turn. `a + b` makes one; `Chain(a, b, p=0.5)` gives them one chance."""

    @classmethod
    def of(cls, *terms: Augmenter) -> Augmenter:
        """Add augmenters up, so that brackets and `none` leave no trace."""
        parts = [part for term in terms for part in cls.terms(term)]
        if len(parts) > 1:
            return cls(*parts)
        return parts[0] if parts else NoAugmentation()

    @classmethod
    def limited_like(cls, owner: Augmenter, *parts: Augmenter) -> Augmenter:
        """Add augmenters up, under the `p` and `exempt` of the one that they stand for."""
        if parts and (owner.p < 1 or owner.exempt):
            return cls(*parts, p=owner.p, exempt=owner.exempt)
        return cls.of(*parts)

    @staticmethod
    def terms(augmenter: Augmenter) -> tuple[Augmenter, ...]:
        """What was added up to make an augmenter."""
        if isinstance(augmenter, Chain) and augmenter._is_sum():
            return augmenter.parts
        return () if isinstance(augmenter, NoAugmentation) else (augmenter,)

    def fitted(self, data: TrainingData) -> Augmenter:
        if self._is_sum():
            return Chain.of(*(part.fitted(data) for part in self.parts))
        return super().fitted(data)

    def __str__(self) -> str:
        return " + ".join(map(str, self.parts)) if self._is_sum() else super().__str__()

    def _is_sum(self) -> bool:
        """Whether `+` would make this very chain."""
        return (
            self.p == 1
            and not self.exempt
            and len(self.parts) > 1
            and not any(
                isinstance(part, NoAugmentation) or (isinstance(part, Chain) and part._is_sum())
                for part in self.parts
            )
        )

    def _draw_and_move(self, window: Window, generator: Random) -> tuple[Window, Transform]:
        transforms = []
        for part in self.parts:
            window, transform = part.apply(window, generator)
            transforms.append(transform)

        def in_turn(other: Window) -> Window:
            for step in transforms:
                other = step(other)
            return other

        return window, in_turn


class OneOf(Group):
    """Picks one of its parts for each window, each with the same chance."""

    def _draw_and_move(self, window: Window, generator: Random) -> tuple[Window, Transform]:
        share = draws.uniform((len(window.target), 1, 1), window.target, generator)
        picks = (share * len(self.parts)).floor()
        results, transforms = zip(
            *(part.apply(window, generator) for part in self.parts), strict=True
        )

        def merge(merged: Window, options: tuple[Window, ...]) -> Window:
            for index, option in enumerate(options):
                merged = merged.where(picks == index, option)
            return merged

        def repeat(other: Window) -> Window:
            return merge(other, tuple(transform(other) for transform in transforms))

        return merge(window, results), repeat


def exempting(augmenter: Augmenter, names: tuple[str, ...]) -> Augmenter:
    """Have every part that could change these covariates leave them alone."""
    if isinstance(augmenter, Group):
        return augmenter.with_parts(*(exempting(part, names) for part in augmenter.parts))
    if not names or augmenter.traits.needs_series:
        return augmenter
    return replace(augmenter, exempt=tuple(dict.fromkeys(augmenter.exempt + names)))


def standalone() -> list[type[Augmenter]]:
    """The built-in augmenters that do something on their own."""
    return [
        known
        for known in CATALOGUE.values()
        if known.__module__.startswith("darts_cz.")
        and not issubclass(known, Group | NoAugmentation | TrainingOption)
    ]
