"""What each setting accepts, and where `tune` looks for its best value."""

import math
from contextlib import suppress
from dataclasses import dataclass, fields
from functools import cache
from numbers import Integral, Real
from typing import Any, TypeVar, get_type_hints

T = TypeVar("T")
LARGEST_SETTING = 1e18  # Refuses infinity, and whole numbers that would overflow 64 bits.


class Rule:
    """Annotates a setting, as in `rate: Annotated[float, Between(0, 1)]`."""

    def clean(self, value: Any) -> Any:
        """Return the value in its plain Python form, or raise a ValueError of what is accepted."""
        raise NotImplementedError


@dataclass(frozen=True)
class Between(Rule):
    """A finite number from `low` to `high`, or one of the values in `also`."""

    low: float
    high: float = math.inf
    open_low: bool = False
    whole: bool = False
    also: tuple[str | None, ...] = ()

    def clean(self, value: Any) -> Any:
        if isinstance(value, str | None) and value in self.also:
            return value
        if isinstance(value, Integral if self.whole else Real) and not isinstance(value, bool):
            number: Any = value
            above = number > self.low if self.open_low else number >= self.low
            if above and number <= min(self.high, LARGEST_SETTING):
                return int(number) if self.whole else float(number)
        kind = "a whole number" if self.whole else "a number"
        if self.high < math.inf:
            span = f"from {self.low:g} to {self.high:g}"
        else:
            span = f"above {self.low:g}" if self.open_low else f"of {self.low:g} or more"
        raise ValueError(" or ".join([f"{kind} {span}", *map(repr, self.also)]))


class Choice(Rule):
    def __init__(self, *options: object) -> None:
        self.options = options

    def clean(self, value: Any) -> Any:
        for option in self.options:
            if isinstance(value, type(option)) and value == option:
                return option
        raise ValueError(" or ".join(map(repr, self.options)))


class Names(Rule):
    def clean(self, value: Any) -> tuple[str, ...]:
        names = [value] if isinstance(value, str) else value
        if isinstance(names, list | tuple) and all(isinstance(name, str) for name in names):
            return tuple(map(str, names))
        raise ValueError("a name or a list of names")


class LayerNames(Names):
    def clean(self, value: Any) -> Any:
        with suppress(ValueError):
            if names := super().clean(value):
                return names if len(names) > 1 else names[0]
        raise ValueError("'input', 'latent', a layer's name, or a list of these")


class Text(Rule):
    def clean(self, value: Any) -> str:
        if isinstance(value, str):
            return value
        raise ValueError("a name")


@dataclass(frozen=True)
class Search:
    """The range that `tune` draws a setting from. Whole bounds give whole numbers."""

    low: float
    high: float
    log: bool = False


FLAG = Choice(False, True)
SHARE = Between(0, 1)
POSITIVE = Between(0, open_low=True)
SIZE = Between(0)


def annotations_of(settings: type, kind: type[T]) -> dict[str, T]:
    """Map each setting of a dataclass to its annotation of the given kind, if it has one."""
    hints = _hints(settings)
    return {
        field.name: note
        for field in fields(settings)
        for note in getattr(hints[field.name], "__metadata__", ())
        if isinstance(note, kind)
    }


@cache
def _hints(settings: type) -> dict[str, Any]:
    # Chains and orbit copies are made for every batch, and each checks its settings.
    return get_type_hints(settings, include_extras=True)
