"""What every augmenter shares: its settings, its text form, `p`, and `+`."""

import copy
import inspect
import re
from collections.abc import Callable, Iterator
from dataclasses import MISSING, dataclass, fields
from typing import Annotated, Any, ClassVar, Self

import torch
from torch import Generator, Tensor

from darts_cz.augmenters.core import draws
from darts_cz.augmenters.core.data import TrainingData
from darts_cz.augmenters.core.draws import Random
from darts_cz.augmenters.core.settings import SHARE, Names, Rule, Search, annotations_of
from darts_cz.augmenters.core.traits import Traits
from darts_cz.augmenters.core.window import Transform, Window, share_channels
from darts_cz.functional.precision import full_precision

Chance = Annotated[float, SHARE, Search(0.2, 1.0)]

CATALOGUE: dict[str, type["Augmenter"]] = {}
"""Every augmenter class by its text name, users' own included."""

_watchers: list[Callable[[type], None]] = []


@dataclass(frozen=True, kw_only=True)
class Augmenter:
    """Frozen settings that draw a random transform for each batch.

    To write one, subclass this as a `@dataclass(frozen=True)` and implement `draw`. Implement
    `fit` too if it learns from the training series, and set any of its `Traits`.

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
    state: ClassVar[Any] = None
    """What `fit` returned, on the copy that draws for one fit. It is never saved or compared."""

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
        namespace = vars(cls)
        annotated = inspect.get_annotations(cls)
        if annotated and "__dataclass_fields__" not in namespace and "__init__" not in namespace:
            dataclass(frozen=True)(cls)  # A subclass may leave the decorator out.
        accepted = [field.name for field in fields(cls)]
        bare = [name for name in accepted if name in namespace and name not in annotated]
        if bare:
            raise TypeError(f"{cls.__name__}.{bare[0]} needs a type annotation to be a default.")
        takes = [*accepted, *inspect.signature(cls.__init__).parameters]
        unknown = [name for name in settings if name not in takes]
        if unknown:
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
    def traits(self) -> Traits:
        return Traits.of(self)

    @property
    def needs_model(self) -> bool:
        """Whether it, or a part of it, does more than change a batch."""
        return any(isinstance(p, TrainingOption) or p.traits.is_hidden for p in self.walk())

    def fit(self, data: TrainingData) -> Any:
        """Learn from the training data, once before each fit. `draw` reads it as `self.state`."""

    def fitted(self, data: TrainingData) -> "Augmenter":
        """Return what draws for this training data."""
        state = self.fit(data)
        if state is None:
            return self
        twin = copy.copy(self)
        object.__setattr__(twin, "state", state)
        return twin

    def draw(self, window: Window, generator: Random) -> Transform:
        """Draw one transform for all rows of this batch; `apply` sees to `p` and `exempt`."""
        raise NotImplementedError(f"{type(self).__name__} must implement draw(window, generator).")

    def apply(self, window: Window, generator: Random) -> tuple[Window, Transform]:
        """Return the augmented window, and the transform that made it."""
        moved, transform = self._draw_and_move(window, generator)
        if self.p == 1 and not self.exempt:
            return moved, transform
        rows = draws.uniform((len(window.target), 1, 1), window.target, generator) < self.p

        def limit(before: Window, after: Window) -> Window:
            return before.where(rows, self._restore_exempt(before, after))

        return limit(window, moved), lambda other: limit(other, transform(other))

    def __call__(
        self, x: Tensor, y: Tensor | None = None, generator: Generator | None = None
    ) -> tuple[Tensor, Tensor]:
        """Augment a batch of `(batch, ...)` inputs and labels, in their own units."""
        window = self.window_for(x, y)
        if not self.needs_model and y is not None:
            with full_precision(x):
                moved, _ = self.fitted(TrainingData.of_batch(window)).apply(window, generator)
            if moved.loss_weight is None:
                return moved.split(window, x, y)
        raise ValueError(
            f"{self} needs the network too: use "
            "darts_cz.augmented_loss(network, x, y, loss_fn, augment)."
        )

    def window_for(self, x: Tensor, y: Any) -> Window:
        """Join a bare batch, if this augmenter can take it."""
        window = Window.join(x, y)
        traits = [part.traits for part in self.walk()]
        reads_time = any(trait.reads_time for trait in traits)
        if reads_time and not (x.ndim == 2 or x.shape[2:] == (1,) or share_channels(x, y)):
            raise ValueError(
                f"{self} needs x and y as (batch, time) or (batch, time, channels) with the same "
                f"channels, got shapes {tuple(x.shape)} and {tuple(y.shape)}."
            )
        if reads_time or any(trait.maps_rows for trait in traits):
            finite = window.target.isfinite().flatten(1).all(dim=1)
            if not x.is_meta and not finite.all():
                raise ValueError(
                    f"Row {int(finite.byte().argmin())} of x or y holds NaN or infinite values, "
                    f"which {self} would spread. Fill them, or drop the row."
                )
        return window

    def __add__(self, other: "Augmenter") -> "Augmenter":
        chain: Any = CATALOGUE["chain"]
        return chain.of(self, other) if isinstance(other, Augmenter) else NotImplemented

    def __str__(self) -> str:
        arguments = ", ".join(self._arguments())
        return f"{self.name}({arguments})" if arguments else self.name

    def always(self) -> Self:
        """A copy that acts on every window."""
        twin = copy.copy(self)
        object.__setattr__(twin, "p", 1.0)
        return twin

    def walk(self) -> Iterator["Augmenter"]:
        """Yield this augmenter and all that it is made of."""
        yield self

    @classmethod
    def search_space(cls) -> dict[str, Search]:
        """The range of each setting that `tune` searches."""
        return annotations_of(cls, Search)

    def _arguments(self) -> list[str]:
        shared_last = sorted(fields(self), key=lambda field: field.name in ("p", "exempt"))
        return [
            f"{field.name}={getattr(self, field.name)!r}"
            for field in shared_last
            if field.repr
            and (field.default is MISSING or getattr(self, field.name) != field.default)
        ]

    def _keeps_labels(self, window: Window) -> bool:
        return window.probabilistic and self.traits.with_likelihood == "input"

    def _draw_and_move(self, window: Window, generator: Random) -> tuple[Window, Transform]:
        draw = self._draw_for_input if self._keeps_labels(window) else self.draw
        transform = draw(window, generator)
        return transform(window), transform

    def _draw_for_input(self, window: Window, generator: Random) -> Transform:
        inner = self.draw(window.input_alone(), generator)

        def transform(other: Window) -> Window:
            alone = other.input_alone()
            moved = inner(alone)
            change = moved.inputs - alone.inputs
            if other.overlaps:
                # Later inputs are earlier labels, and a row's own change would give them away.
                if len(change) > other.batches:
                    change = other.from_other_rows(change)
                else:  # A lone row has no other to take a change from.
                    change = torch.zeros_like(change)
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


class TrainingOption(Augmenter, abstract=True):
    """A term of `augment=` that changes how a model trains or forecasts, and not its batches.

    It shares the augmenters' settings and text form. A `Plan` takes it out, so it never draws.
    """

    def apply(self, window: Window, generator: Random) -> tuple[Window, Transform]:
        raise ValueError(f"{self} transforms no batch: pass it to a model as augment=.")


def watch_catalogue(watcher: Callable[[type], None]) -> None:
    """Call `watcher` with every augmenter class, now and as more are defined."""
    _watchers.append(watcher)
    for augmenter_class in CATALOGUE.values():
        watcher(augmenter_class)
