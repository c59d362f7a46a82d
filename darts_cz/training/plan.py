"""Sorts an augmenter's parts by when they act."""

from dataclasses import dataclass
from typing import TypeVar

from darts_cz.augmenters import Augmenter, Chain, Consistency, Orbit
from darts_cz.augmenters.base import INPUT
from darts_cz.augmenters.wrappers import OUTPUT

T = TypeVar("T")


@dataclass(frozen=True)
class Plan:
    """What acts on the input, inside the network, in a second pass, and on the forecast."""

    on_input: Augmenter
    hidden: Augmenter | None = None
    consistency: Consistency | None = None
    second_pass: "Plan | None" = None
    orbit: Orbit | None = None

    @classmethod
    def of(cls, augmenter: Augmenter) -> "Plan":
        terms = Chain.terms(augmenter)
        hidden = [term for term in terms if term.is_hidden]
        consistency = [term for term in terms if isinstance(term, Consistency)]
        orbit = [term for term in terms if isinstance(term, Orbit)]
        on_input = Chain.of(*(term for term in terms if not term.needs_model))
        second = cls.of(consistency[0].inner) if consistency else None
        if (
            max(len(hidden + consistency), len(orbit)) > 1
            or any(part.needs_model for part in on_input.walk())
            or (second and (second.consistency or second.orbit))
        ):
            raise ValueError(
                f"Cannot apply {augmenter}. With +, add input augmenters, at most one that acts on "
                "a hidden layer or one consistency(...), and at most one orbit(...)."
            )
        return cls(on_input, _only(hidden), _only(consistency), second, _only(orbit))

    @property
    def layers(self) -> set[str]:
        """The hidden places that it names, `"latent"` among them."""
        named = set(self.hidden.places) - {INPUT} if self.hidden else set()
        if self.consistency and self.second_pass:
            named |= self.second_pass.layers | ({self.consistency.on} - {OUTPUT})
        return named


def _only(found: list[T]) -> T | None:
    return found[0] if found else None
