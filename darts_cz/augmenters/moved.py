"""Saved models name each augmenter by its module. These are the names that releases have used."""

import sys

from darts_cz.augmenters.auto import proposal
from darts_cz.augmenters.core import base, combinators
from darts_cz.augmenters.methods import (
    affine,
    comfort_zone,
    frequency,
    mixing,
    noise,
    simulate,
    timing,
    wavelet,
)
from darts_cz.augmenters.options import average, wrappers

# Up to 0.3.0, each of these lay directly in `darts_cz.augmenters`.
_ONCE_FLAT = (
    *(affine, average, base, combinators, comfort_zone, frequency),
    *(mixing, noise, simulate, timing, wavelet, wrappers),
)
OLD_MODULES = {
    module.__name__: f"darts_cz.augmenters.{module.__name__.rpartition('.')[2]}"
    for module in _ONCE_FLAT
} | {proposal.__name__: "darts_cz.augmenters.auto"}


def register_old_modules() -> None:
    """Let `pickle` find them. `auto` is now a package, which holds its class itself."""
    for module in _ONCE_FLAT:
        sys.modules[OLD_MODULES[module.__name__]] = module


def saved_names(augmenter_class: type) -> list[str]:
    """Each name under which a file may hold this class."""
    modules = [augmenter_class.__module__]
    if augmenter_class.__module__ in OLD_MODULES:
        modules.append(OLD_MODULES[augmenter_class.__module__])
    return [f"{module}.{augmenter_class.__qualname__}" for module in modules]
