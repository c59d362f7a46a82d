"""A hash that changes with the data, the settings, and the code of a user's own classes."""

import inspect
import sys
import warnings
from functools import cache
from importlib.metadata import version
from pickle import PicklingError
from types import CodeType, FunctionType, ModuleType
from typing import Any
from uuid import uuid4

import pandas as pd
from darts import TimeSeries
from joblib.hashing import NumpyHasher
from torch import Tensor

from darts_cz.evaluation.scaling import Scaling

# A new version of any of these can change a fit's result.
LIBRARIES = ("darts-cz", "darts", "torch", "pytorch-lightning")
LONGEST_WARNING = 300  # Characters. The error that it quotes can print a whole object.


def fingerprint(*things: object) -> str:
    try:
        return _Hasher(hash_name="sha1").hash((things, _versions()))
    except (PicklingError, RecursionError, TypeError) as error:
        message = f"These fits cannot be resumed, as a change to them would go unseen: {error}"
        warnings.warn(message[:LONGEST_WARNING], stacklevel=2)
        return uuid4().hex


@cache
def _versions() -> list[str]:
    return [version(name) for name in LIBRARIES]


class _Hasher(NumpyHasher):
    """joblib's, which would take a function by its name, and a tensor by its address."""

    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        self.described: set[object] = set()

    def memoize(self, thing: object) -> None:
        # Whether equal tuples and dicts are one object or two differs from run to run.
        if not isinstance(thing, tuple | dict | list):
            super().memoize(thing)

    def save(self, thing: Any) -> None:
        if isinstance(thing, TimeSeries):
            thing = (
                thing.all_values(copy=False),
                thing.time_index,
                thing.components,
                thing.static_covariates,
            )
        elif isinstance(thing, Scaling):
            thing = thing.description  # The scaled series stand for the fitted scalers.
        elif isinstance(thing, pd.DataFrame):
            thing = thing.to_csv()
        elif isinstance(thing, pd.Index):
            thing = pd.util.hash_pandas_object(thing).to_numpy()
        elif isinstance(thing, Tensor):
            thing = thing.tolist()
        elif isinstance(thing, ModuleType):
            is_file = _is_users_module(thing.__name__) and hasattr(thing, "__file__")
            thing = inspect.getsource(thing) if is_file else thing.__name__
        elif isinstance(thing, CodeType):
            thing = thing.co_code, thing.co_consts, thing.co_names
        elif isinstance(thing, FunctionType | type) and _is_users(thing):
            thing = thing.__qualname__ if thing in self.described else self._describe(thing)
        super().save(thing)

    def _describe(self, thing: FunctionType | type) -> tuple[object, ...]:
        self.described.add(thing)
        if isinstance(thing, type):
            members = {
                name: getattr(member, "__func__", getattr(member, "fget", member))
                for name, member in vars(thing).items()
                if not name.startswith(("__", "_abc_")) or name in ("__init__", "__call__")
            }
            return thing.__qualname__, thing.__bases__, members
        used = {name: thing.__globals__.get(name) for name in _names_in(thing.__code__)}
        used |= inspect.getclosurevars(thing).nonlocals
        defaults = thing.__defaults__, thing.__kwdefaults__
        return thing.__code__, defaults, used


def _names_in(code: CodeType) -> set[str]:
    inner = (_names_in(constant) for constant in code.co_consts if isinstance(constant, CodeType))
    return set(code.co_names).union(*inner)


def _is_users(thing: FunctionType | type) -> bool:
    """Whether a library's version does not already stand for it."""
    return "<" in thing.__qualname__ or _is_users_module(thing.__module__ or "")


def _is_users_module(name: str) -> bool:
    package = name.partition(".")[0]
    path = getattr(sys.modules.get(package), "__file__", None) or ""
    return not (package in {"darts_cz", *sys.stdlib_module_names} or "-packages" in path)
