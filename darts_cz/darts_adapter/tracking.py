"""Fits in with Darts' MLflow support, where the user has loaded it."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from importlib.metadata import version
from typing import Any
from unittest import mock

FLAVOUR = "darts.utils.mlflow"
_REQUIRED_FOR: set[type] = set()


@contextmanager
def not_logged() -> Iterator[None]:
    """Keep fits and scores that the user did not make themselves out of their run."""
    if "mlflow" not in sys.modules:
        yield
        return
    # MLflow's `disable_autologging` sets this flag, but cannot be nested.
    disabled = mock.patch("mlflow.utils.autologging_utils._AUTOLOGGING_GLOBALLY_DISABLED", True)
    with disabled, mock.patch("darts.metrics.utils._metric_callbacks", []):
        yield


def require_in_logged_models(kind: type) -> None:
    """Add this package to the requirements that Darts writes for a logged model of this kind."""
    flavour: Any = sys.modules.get(FLAVOUR)
    if flavour is None or kind in _REQUIRED_FOR:
        return
    darts_requirements = flavour.get_default_pip_requirements
    darts_class_name = flavour._get_fully_qualified_class_name
    is_of_kind = ContextVar("is_of_kind", default=False)

    # Darts offers no hook. It asks for a model's class name, and next for the requirements.
    def class_name(model: Any) -> str:
        is_of_kind.set(isinstance(model, kind))
        return darts_class_name(model)

    def requirements() -> list[str]:
        ours = [f"darts-cz=={version('darts-cz')}"] if is_of_kind.get() else []
        return [*darts_requirements(), *ours]

    _REQUIRED_FOR.add(kind)
    flavour._get_fully_qualified_class_name = class_name
    flavour.get_default_pip_requirements = requirements
