"""Runs fits through joblib, each once, with the same result wherever it runs."""

import logging
import os
import textwrap
import threading
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol, Self

import torch
from joblib import Parallel, delayed, parallel_config
from tqdm.auto import tqdm

from darts_cz.augmenters import Augmenter
from darts_cz.evaluation.cache import Cache
from darts_cz.evaluation.fingerprint import fingerprint
from darts_cz.evaluation.scoring import Score

# Darts seeds torch's global stream, so fits in threads of one process must take turns.
_ONE_FIT_AT_A_TIME = threading.Lock()
_CHATTY = ("pytorch_lightning", "lightning_fabric", "darts", "optuna")


class Task(Protocol):
    """Something to train. All that it holds goes into the cache's key."""

    @property
    def uses_gpu(self) -> bool: ...

    def run(self, augmenter: Augmenter, seed: int) -> Any:
        """Train, and return an object whose attributes are arrays or numbers."""


class Fit(NamedTuple):
    task: Task
    augmenter: Augmenter
    seed: int


@dataclass(frozen=True)
class Failure:
    reason: str


class Runner:
    """A context in which batches of fits share one cache and one progress bar."""

    def __init__(
        self,
        total: int,
        n_jobs: int | None,
        cache: str | os.PathLike[str] | None,
        verbose: bool,
        result_type: type = Score,
    ) -> None:
        self.n_jobs = n_jobs
        self.cache = None if cache is None else Cache(cache, result_type)
        self.progress = tqdm(total=total, unit="fit", disable=not verbose, leave=False)
        self._fingerprints: dict[int, tuple[Task, str]] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.progress.close()

    def run(self, fits: Sequence[Fit]) -> list[Any]:
        """Return each fit's result, or its `Failure`."""
        keys = [self._key(fit) for fit in fits] if self.cache else []
        results: list[Any] = (
            [self.cache.load(key) for key in keys] if self.cache else [None] * len(fits)
        )
        missing = [index for index, result in enumerate(results) if result is None]
        self.progress.update(len(fits) - len(missing))
        if not missing:
            return results
        n_jobs = self.n_jobs or (1 if fits[0].task.uses_gpu else -1)
        parallel = Parallel(n_jobs, return_as="generator_unordered", batch_size=1)
        # Only this process writes, so workers need no shared disk.
        for index, result in parallel(delayed(_attempt)(index, fits[index]) for index in missing):
            results[index] = result
            if self.cache and not isinstance(result, Failure):
                self.cache.save(keys[index], result)
            self.progress.update()
        return results

    def _key(self, fit: Fit) -> str:
        if id(fit.task) not in self._fingerprints:
            self._fingerprints[id(fit.task)] = fit.task, fingerprint(fit.task)
        return fingerprint(self._fingerprints[id(fit.task)][1], fit.augmenter, fit.seed)


def require_a_score(results: Sequence[Score | Failure]) -> Score:
    """Return the first score of the unaugmented fits; with none, there is nothing to compare."""
    for result in results:
        if isinstance(result, Score):
            return result
    assert isinstance(results[0], Failure)
    raise ValueError(f"Every fit without augmentation failed. {results[0].reason}")


@contextmanager
def quiet() -> Iterator[None]:
    """Run Darts in this thread, without the notices that would repeat for every fit."""
    levels = {name: logging.getLogger(name).level for name in _CHATTY}
    for name in levels:
        logging.getLogger(name).setLevel(logging.CRITICAL)
    try:
        # Darts calls joblib too, and its calls would queue on the cluster behind the fit itself.
        with warnings.catch_warnings(action="ignore"), parallel_config("sequential"):
            yield
    finally:
        for name, level in levels.items():
            logging.getLogger(name).setLevel(level)


def _attempt(index: int, fit: Fit) -> tuple[int, Any]:
    with _ONE_FIT_AT_A_TIME, quiet():
        threads = torch.get_num_threads()
        # Sums round differently on more threads, and the result must not depend on n_jobs.
        torch.set_num_threads(1)
        try:
            return index, fit.task.run(fit.augmenter, fit.seed)
        except Exception as error:
            return index, Failure(textwrap.shorten(f"{type(error).__name__}: {error}", 400))
        except SystemExit as stop:
            # Lightning turns Ctrl-C into an exit, which would end a notebook's kernel.
            raise KeyboardInterrupt from stop
        finally:
            torch.set_num_threads(threads)
