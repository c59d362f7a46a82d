"""What `augment=` asks of a fit, sorted by when each term acts."""

import hashlib
from dataclasses import dataclass
from typing import TypeVar

import torch

from darts_cz.augmenters import Augmenter, Average, Chain, Consistency, Orbit, TrainingOption
from darts_cz.augmenters.core.traits import INPUT
from darts_cz.augmenters.options.wrappers import OUTPUT

T = TypeVar("T")


@dataclass(frozen=True)
class Plan:
    """What acts on the input, in the network, in a second pass, on the weights and on forecasts."""

    on_input: Augmenter
    hidden: Augmenter | None = None
    consistency: Consistency | None = None
    second_pass: "Plan | None" = None
    average: Average | None = None
    orbit: Orbit | None = None

    @classmethod
    def of(cls, augmenter: Augmenter) -> "Plan":
        terms = Chain.terms(augmenter)
        hidden = [term for term in terms if term.traits.is_hidden]
        consistency = [term for term in terms if isinstance(term, Consistency)]
        average = [term for term in terms if isinstance(term, Average)]
        orbit = [term for term in terms if isinstance(term, Orbit)]
        on_input = Chain.of(
            *(t for t in terms if not (isinstance(t, TrainingOption) or t.traits.is_hidden))
        )
        second = cls.of(consistency[0].inner) if consistency else None
        if (
            max(len(hidden + consistency), len(average), len(orbit)) > 1
            or on_input.needs_model
            or (second and (second.consistency or second.average or second.orbit))
        ):
            raise ValueError(
                f"Cannot apply {augmenter}. With +, add input augmenters, at most one that acts on "
                "a hidden layer or one consistency(...), one average, and one orbit(...)."
            )
        return cls(
            on_input, _only(hidden), _only(consistency), second, _only(average), _only(orbit)
        )

    @property
    def layers(self) -> set[str]:
        """The hidden places that it names, `"latent"` among them."""
        named = set(self.hidden.traits.places) - {INPUT} if self.hidden else set()
        if self.consistency and self.second_pass:
            named |= self.second_pass.layers | ({self.consistency.on} - {OUTPUT})
        return named


def step_generator(seed: int, rank: int, epoch: int, batch: int) -> torch.Generator:
    """A stream of one step's own, so the global one is untouched and a resume repeats it."""
    digest = hashlib.blake2b(f"{seed} {rank} {epoch} {batch}".encode(), digest_size=4).digest()
    return torch.Generator().manual_seed(int.from_bytes(digest))


def _only(found: list[T]) -> T | None:
    return found[0] if found else None
