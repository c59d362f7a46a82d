"""Fits in with Darts' MLflow support, where the user has loaded it."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.metadata import version
from typing import Any
from unittest import mock

FLAVOUR = "darts.utils.mlflow"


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
    if flavour is None or kind in getattr(flavour.get_default_pip_requirements, "kinds", ()):
        return
    darts_own = flavour.get_default_pip_requirements

    def requirements() -> list[str]:
        # Darts offers no hook, and passes no model: its `save_model`, the caller, holds that.
        frame: Any = sys._getframe(1)
        while frame.f_code is requirements.__code__:
            frame = frame.f_back
        needed = isinstance(frame.f_locals.get("model"), kind)
        return [*darts_own(), *[f"darts-cz=={version('darts-cz')}"] * needed]

    requirements.kinds = (*getattr(darts_own, "kinds", ()), kind)  # type: ignore[attr-defined]
    flavour.get_default_pip_requirements = requirements
