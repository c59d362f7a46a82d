"""What every augmenter shares: its settings, its text form, `p`, and `+`."""

import inspect
import re
from collections.abc import Callable, Iterator
from dataclasses import MISSING, dataclass, fields
from typing import Annotated, Any, ClassVar, Literal, Self

import torch
from torch import Generator, Tensor

from darts_cz.augmenters import draws
from darts_cz.augmenters.profile import Profile
from darts_cz.augmenters.settings import SHARE, Names, Rule, Search, annotations_of
from darts_cz.augmenters.window import Transform, Window, share_channels
from darts_cz.functional.spectrum import full_precision

Chance = Annotated[float, SHARE, Search(0.2, 1.0)]

LikelihoodRule = Literal["input", "unbounded", "refused"]
INPUT = "input"

CATALOGUE: dict[str, type["Augmenter"]] = {}
"""Every augmenter class by its text name, users' own included."""

_watchers: list[Callable[[type], None]] = []


@dataclass(frozen=True, kw_only=True)
class Augmenter:
    """Frozen settings that draw a random transform for each batch.

    To write one, subclass this as a `@dataclass(frozen=True)` and implement `draw`.

    Parameters
    ----------
    p
        The chance that each window is augmented.
    exempt
        Names of covariates to leave as they are.
    """

    p: Chance = 1.0
    exempt: Annotated[tuple[str, ...], Names()] = ()

    name: ClassVar[str]
    """The name in the text form. It defaults to the class's, in snake case."""
    with_likelihood: ClassVar[LikelihoodRule] = "input"
    """Under a likelihood: act on the input alone; move the labels unless they are counts or
    bounded; or refuse."""
    reads_time: ClassVar[bool] = False
    """Whether the order of the steps matters, so that flat features will not do."""

    maps_rows: ClassVar[bool] = False
    """Whether its transform only mixes rows, and so fits tensors of any shape."""

    def __init_subclass__(cls, abstract: bool = False) -> None:
        if "name" not in vars(cls):
            cls.name = re.sub(r"(?<=[a-z0-9])(?=[A-Z])", "_", cls.__name__).lower()
        if abstract:
            return
        # A user's class may replace their earlier one, as in a notebook, but never one of ours.
        while cls.name in CATALOGUE and CATALOGUE[cls.name].__module__.startswith("darts_cz."):
            cls.name += "_"
        CATALOGUE[cls.name] = cls
        for watcher in _watchers:
            watcher(cls)

    def __new__(cls, *_: Any, **settings: Any) -> Self:
        own = vars(cls)
        annotated = inspect.get_annotations(cls)
        if annotated and "__dataclass_fields__" not in own and "__init__" not in own:
            dataclass(frozen=True)(cls)  # A subclass may leave the decorator out.
        accepted = [field.name for field in fields(cls)]
        if bare := [name for name in accepted if name in own and name not in annotated]:
            raise TypeError(f"{cls.__name__}.{bare[0]} needs a type annotation to be a default.")
        takes = [*accepted, *inspect.signature(cls.__init__).parameters]
        if unknown := [name for name in settings if name not in takes]:
            raise ValueError(
                f"{cls.name} has no setting {unknown[0]!r}. It accepts: {', '.join(accepted)}."
            )
        return super().__new__(cls)

    def __post_init__(self) -> None:
        for setting, rule in annotations_of(type(self), Rule).items():
            value = getattr(self, setting)
            try:
                object.__setattr__(self, setting, rule.clean(value))
            except ValueError as accepted:
                raise ValueError(
                    f"{self.name}: {setting} must be {accepted}, got {value!r}."
                ) from None

    @property
    def places(self) -> tuple[str, ...]:
        """Where it can act: the input, or hidden layers."""
        return (INPUT,)

    @property
    def is_hidden(self) -> bool:
        return self.places != (INPUT,)

    @property
    def needs_model(self) -> bool:
        """Whether it does more than change a batch."""
        return self.is_hidden

    @property
    def moves_labels(self) -> bool:
        return True

    @property
    def undoable(self) -> bool:
        """Whether it moves each label by an affine map of its own, so a forecast can move back."""
        return False

    def likelihood_rule(self) -> LikelihoodRule:
        return self.with_likelihood

    def draw(self, window: Window, generator: Generator | None) -> Transform:
        """Draw one transform for all rows of this batch; `apply` sees to `p` and `exempt`."""
        raise NotImplementedError(f"{type(self).__name__} must implement draw(window, generator).")

    def apply(self, window: Window, generator: Generator | None) -> tuple[Window, Transform]:
        """Return the augmented window, and the transform that made it."""
        moved, transform = self._draw_and_move(window, generator)
        if self.p == 1 and not self.exempt:
            return moved, transform
        rows = draws.uniform((len(window.target), 1, 1), window.target, generator) < self.p

        def limit(before: Window, after: Window) -> Window:
            return before.where(rows, self._restore_exempt(before, after))

        return limit(window, moved), lambda other: limit(other, transform(other))

    def __call__(
        self, x: Tensor, y: Tensor, generator: Generator | None = None
    ) -> tuple[Tensor, Tensor]:
        """Augment a batch of `(batch, ...)` inputs and labels, in their own units."""
        window = self.window_for(x, y)
        with full_precision(x):
            moved, _ = self.apply(window, generator)
        if moved.loss_weight is not None or any(part.needs_model for part in self.walk()):
            raise ValueError(
                f"{self} needs the network too: use "
                "darts_cz.augmented_loss(network, x, y, loss_fn, augment)."
            )
        return moved.split(window, x, y)

    def window_for(self, x: Tensor, y: Tensor) -> Window:
        flat = x.ndim == 2 or x.shape[2:] == (1,)
        if not (flat or share_channels(x, y)) and any(part.reads_time for part in self.walk()):
            raise ValueError(
                f"{self} needs x and y as (batch, time) or (batch, time, channels) with the same "
                f"channels, got shapes {tuple(x.shape)} and {tuple(y.shape)}."
            )
        return Window.join(x, y)

    def __add__(self, other: "Augmenter") -> "Augmenter":
        from darts_cz.augmenters.combinators import Chain

        return Chain.of(self, other) if isinstance(other, Augmenter) else NotImplemented

    def __str__(self) -> str:
        arguments = ", ".join(self._arguments())
        return f"{self.name}({arguments})" if arguments else self.name

    def resolve(self, profile: Profile) -> "Augmenter":
        """Return what to apply to this training data. Only `auto` depends on it."""
        return self

    def walk(self) -> Iterator["Augmenter"]:
        """Yield this augmenter and all that it is made of."""
        yield self

    @classmethod
    def search_space(cls) -> dict[str, Search]:
        """The range of each setting that `tune` searches."""
        return annotations_of(cls, Search)

    def _arguments(self) -> list[str]:
        own_first = sorted(fields(self), key=lambda field: field.name in ("p", "exempt"))
        return [
            f"{field.name}={getattr(self, field.name)!r}"
            for field in own_first
            if field.repr
            and (field.default is MISSING or getattr(self, field.name) != field.default)
        ]

    def _keeps_labels(self, window: Window) -> bool:
        return window.probabilistic and self.likelihood_rule() == "input"

    def _draw_and_move(
        self, window: Window, generator: Generator | None
    ) -> tuple[Window, Transform]:
        draw = self._draw_for_input if self._keeps_labels(window) else self.draw
        transform = draw(window, generator)
        return transform(window), transform

    def _draw_for_input(self, window: Window, generator: Generator | None) -> Transform:
        inner = self.draw(window.input_alone(), generator)

        def transform(other: Window) -> Window:
            alone = other.input_alone()
            moved = inner(alone)
            change = moved.inputs - alone.inputs
            if other.overlaps:
                # Later inputs are earlier labels, and a row's own change would give them away.
                change = change.roll(1, dims=0) * (len(change) > 1)
            return other.plus_input(change).weighted(moved.loss_weight)

        return transform

    def _restore_exempt(self, before: Window, after: Window) -> Window:
        if not self.exempt or before.covariates is None or after.covariates is None:
            return after
        if len(before.covariate_names) != before.covariates.shape[2]:
            raise ValueError(f"{self} exempts covariates whose names are not known here.")
        exempt = [name in self.exempt for name in before.covariate_names]
        mask = torch.tensor(exempt, device=before.covariates.device)
        return after._replace(covariates=torch.where(mask, before.covariates, after.covariates))


def watch_catalogue(watcher: Callable[[type], None]) -> None:
    """Call `watcher` with every augmenter class, now and as more are defined."""
    _watchers.append(watcher)
    for augmenter_class in CATALOGUE.values():
        watcher(augmenter_class)
