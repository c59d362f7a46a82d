"""What every drop-in shares, whatever its family: the `augment` argument, and loading."""

import inspect
from collections.abc import Callable, Sequence
from contextvars import ContextVar
from typing import TYPE_CHECKING, Any

from darts.utils.serialization import add_safe_globals

from darts_cz.augmenters import Augmenter, NoAugmentation, parse
from darts_cz.augmenters.core.base import watch_catalogue
from darts_cz.augmenters.moved import saved_names
from darts_cz.darts_adapter.conversion import as_drop_in, as_plain

if TYPE_CHECKING:
    from darts.models.forecasting.forecasting_model import ForecastingModel as DartsModel
else:
    DartsModel = object


def _allow_loading(augmenter_class: type) -> None:
    add_safe_globals([(augmenter_class, name) for name in saved_names(augmenter_class)])


watch_catalogue(_allow_loading)
# The model whose `historical_forecasts` is running. Darts fits copies of it, and discards them.
_BACKTESTED: ContextVar["Augmentable | None"] = ContextVar("backtested", default=None)


class Augmentable(DartsModel):
    """A model with an augmenter, and a record of what it trained with."""

    chosen_augment: str | None = None
    augment_notes: Sequence[str] = ()
    _augmenter: Augmenter | None = None

    @property
    def augment(self) -> Augmenter | None:
        """The augmenter that was asked for, or `None`. It can be set, to text too."""
        return self._augmenter

    @augment.setter
    def augment(self, augment: Augmenter | str | None) -> None:
        self._check(augmenter := parse(augment))
        self._augmenter = None if isinstance(augmenter, NoAugmentation) else augmenter
        if "augment" in self.model_params:
            self.model_params["augment"] = augment  # So that Darts' copies have it too.

    def historical_forecasts(self, *args: Any, **kwargs: Any) -> Any:
        """As in Darts. A model that has no fit of its own then tells what the last one chose."""
        token = _BACKTESTED.set(None if self._fit_called else self)
        try:
            return super().historical_forecasts(*args, **kwargs)
        finally:
            _BACKTESTED.reset(token)

    def _record_choice(self, chosen: str, notes: Sequence[str]) -> None:
        for model in (self, _BACKTESTED.get()):
            if isinstance(model, type(self)):
                model.chosen_augment, model.augment_notes = chosen, list(notes)

    def _check(self, augmenter: Augmenter) -> None:
        """Raise a `ValueError` if this model cannot take the augmenter."""
        raise NotImplementedError


class DropIn(Augmentable):
    """Stands in for a Darts model, whose arguments it passes on."""

    def __init_subclass__(cls, family: bool = False, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        if not family:
            if cls.__init__ is DropIn.__init__:
                cls.__init__ = _init_with_signature(cls)  # type: ignore[method-assign]
            add_safe_globals([cls])

    def __init__(self, *args: Any, augment: Augmenter | str | None = None, **kwargs: Any) -> None:
        # Checked before Darts' __init__ too, which may delete old checkpoints.
        self._check(parse(augment))
        super().__init__(*args, **kwargs)
        self.augment = augment

    @classmethod
    def load(cls, *args: Any, **kwargs: Any) -> Any:
        """Load as Darts does. A model saved by plain Darts becomes a drop-in, with no augmenter."""
        return as_drop_in(super().load(*args, **kwargs), cls, DropIn)

    def to_darts(self) -> Any:
        """Return a copy as a plain Darts model, which loads where darts-cz is not installed."""
        return as_plain(self, DropIn)


def _init_with_signature(cls: Any) -> Callable[..., None]:
    """Darts records a model's settings from this signature: the parent's, plus `augment`."""

    def __init__(self: DropIn, *args: Any, **kwargs: Any) -> None:
        DropIn.__init__(self, *args, **kwargs)

    parent_init = super(DropIn, cls).__init__
    signature = inspect.signature(parent_init)
    augment = inspect.signature(DropIn.__init__).parameters["augment"]
    parameters = sorted([*signature.parameters.values(), augment], key=lambda p: p.kind)
    __init__.__signature__ = signature.replace(parameters=parameters)  # type: ignore[attr-defined]
    __init__.__doc__ = parent_init.__doc__
    return __init__
