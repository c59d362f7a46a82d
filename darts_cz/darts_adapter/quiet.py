"""Runs Darts on the user's behalf without a trace in their console, logs or workers."""

import logging
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from joblib import parallel_config

from darts_cz.darts_adapter.interrupts import interruptible
from darts_cz.darts_adapter.tracking import not_logged

_CHATTY = ("pytorch_lightning", "lightning_fabric", "darts", "optuna")


@contextmanager
def quiet() -> Iterator[None]:
    """Run Darts in this thread, without the notices that would repeat for every fit."""
    levels = {name: logging.getLogger(name).level for name in _CHATTY}
    for name in levels:
        logging.getLogger(name).setLevel(logging.CRITICAL)
    try:
        # Darts calls joblib too, and its calls would queue on the cluster behind the fit itself.
        with (
            warnings.catch_warnings(action="ignore"),
            parallel_config("sequential"),
            not_logged(),
            interruptible(),
        ):
            yield
    finally:
        for name, level in levels.items():
            logging.getLogger(name).setLevel(level)


def hide_unasked_bar(trainer: Any, options: dict[str, Any]) -> None:
    """Lightning draws its own progress bar into a file or a pipe too, with a line for each step."""
    bar = trainer.progress_bar_callback
    is_asked_for = options.get("enable_progress_bar") or bar in (options.get("callbacks") or ())
    is_watched = "ipykernel" in sys.modules or (sys.stdout is not None and sys.stdout.isatty())
    if bar is not None and not is_asked_for and not is_watched:
        trainer.callbacks.remove(bar)
