"""Runs fits through joblib, each once, with the same result wherever it runs."""

import os
import textwrap
import threading
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple, Protocol, Self

import torch
from joblib import Parallel, delayed
from joblib.parallel import LokyBackend, get_active_backend
from threadpoolctl import ThreadpoolController
from tqdm.auto import tqdm

from darts_cz.augmenters import Augmenter
from darts_cz.darts_adapter.quiet import quiet
from darts_cz.evaluation.cache import Cache
from darts_cz.evaluation.fingerprint import fingerprint
from darts_cz.evaluation.scoring import Score
from darts_cz.fitting.jobs import Recipe

# Darts seeds torch's global stream, so fits in threads of one process must take turns.
ONE_FIT_AT_A_TIME = threading.Lock()
_THREAD_POOLS = ThreadpoolController()
# A worker takes several seconds to import Darts, and joblib keeps an idle one for five minutes.
WORTH_WORKERS_SECONDS = 10.0
WORKERS_STAY_SECONDS = 290.0
LONGEST_REASON = 400  # Characters. Each failure is one note under the table.


class Group(NamedTuple):
    """Fits that train together, and a rough guess at how long they take."""

    members: list[Recipe]
    seconds: float


class Task(Protocol):
    """Something to train. All that it pickles goes into the cache's key."""

    @property
    def uses_gpu(self) -> bool: ...

    def groups(self, members: Sequence[Recipe]) -> list[Group]: ...

    def results(self, members: Sequence[Recipe]) -> Iterable[Any]:
        """Train one group. Give each member an error, or an object of arrays and numbers."""


class Fit(NamedTuple):
    task: Task
    augmenter: Augmenter
    seed: int


@dataclass(frozen=True)
class Failure:
    reason: str


class _Job(NamedTuple):
    task: Task
    members: list[Recipe]
    places: list[int]
    seconds: float


class Runner:
    """A context in which batches of fits share one cache and one progress bar."""

    _workers_last_used: ClassVar[float] = -float("inf")

    def __init__(
        self, n_jobs: int | None, cache: str | os.PathLike[str] | None, verbose: bool | None
    ) -> None:
        self.n_jobs = n_jobs
        self.cache = None if cache is None else Cache(cache)
        self.progress = progress_bar(0, verbose, unit="fit")
        self._fingerprints: dict[int, tuple[Task, str]] = {}
        self._spent = self._expected = 0.0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.progress.close()

    def run(self, fits: Sequence[Fit]) -> list[Any]:
        """Return each fit's result, or its `Failure`."""
        self.progress.total = max(self.progress.total, self.progress.n + len(fits))
        keys = [self._key(fit) for fit in fits] if self.cache else []
        results: list[Any] = (
            [self.cache.load(key) for key in keys] if self.cache else [None] * len(fits)
        )
        self.progress.update(sum(result is not None for result in results))
        with quiet():
            jobs = list(_jobs(fits, results))
        # Only this process writes, so workers need no shared disk.
        for places, outcomes in self._finished(jobs):
            for place, outcome in zip(places, outcomes, strict=True):
                results[place] = outcome
                if self.cache and not isinstance(outcome, Failure):
                    self.cache.save(keys[place], outcome)
            self.progress.update(len(places))
        return results

    def _finished(self, jobs: list[_Job]) -> Iterator[tuple[list[int], list[Any]]]:
        while jobs and self._stays_here(jobs):
            started = time.perf_counter()
            job = jobs.pop(0)
            yield _attempt(job)
            self._spent += time.perf_counter() - started
            self._expected += job.seconds
        if jobs:
            parallel = Parallel(self.n_jobs or -1, return_as="generator_unordered", batch_size=1)
            yield from parallel(delayed(_attempt)(job) for job in jobs)
            Runner._workers_last_used = time.monotonic()

    def _stays_here(self, jobs: list[_Job]) -> bool:
        """By default, work stays in this process if it would be over before workers could help."""
        if self.n_jobs is not None:
            return self.n_jobs == 1
        if jobs[0].task.uses_gpu:
            return True
        if not isinstance(get_active_backend()[0], LokyBackend):
            return False
        running = time.monotonic() - Runner._workers_last_used < WORKERS_STAY_SECONDS
        pace = self._spent / self._expected if self._expected else 1.0
        fits = sum(len(job.places) for job in jobs)
        left = self.progress.total - self.progress.n
        seconds = pace * sum(job.seconds for job in jobs) * max(1, left / fits)
        return len(jobs) == 1 or (not running and seconds < WORTH_WORKERS_SECONDS)

    def _key(self, fit: Fit) -> str:
        if id(fit.task) not in self._fingerprints:
            self._fingerprints[id(fit.task)] = fit.task, fingerprint(fit.task)
        return fingerprint(self._fingerprints[id(fit.task)][1], fit.augmenter, fit.seed)


def progress_bar(total: int, verbose: bool | None, **options: Any) -> tqdm:
    """With `verbose=None`, it shows on a terminal only."""
    hidden = None if verbose is None else not verbose
    return tqdm(total=total, disable=hidden, leave=False, **options)


def require_a_score(results: Sequence[Score | Failure]) -> None:
    """With no score among the unaugmented fits, there is nothing to compare."""
    if all(isinstance(result, Failure) for result in results):
        assert isinstance(results[0], Failure)
        raise ValueError(f"Every fit without augmentation failed. {results[0].reason}")


@contextmanager
def on_one_thread() -> Iterator[None]:
    """Sums round differently on more threads, and a result must not depend on `n_jobs`."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        with _THREAD_POOLS.limit(limits=1, user_api="blas"):
            yield
    finally:
        torch.set_num_threads(threads)


def _jobs(fits: Sequence[Fit], results: list[Any]) -> Iterator[_Job]:
    """Group each task's fits as if none were cached, so that a resumed run has the same stacks."""
    by_task: dict[int, list[int]] = {}
    for place, fit in enumerate(fits):
        by_task.setdefault(id(fit.task), []).append(place)
    for places in by_task.values():
        if all(results[place] is not None for place in places):
            continue
        task = fits[places[0]].task
        members = [Recipe(fits[place].augmenter, fits[place].seed) for place in places]
        place_of = {id(member): place for member, place in zip(members, places, strict=True)}
        for group in task.groups(members):
            missing = [member for member in group.members if results[place_of[id(member)]] is None]
            if missing:
                missing_places = [place_of[id(member)] for member in missing]
                yield _Job(task, missing, missing_places, group.seconds)


def _attempt(job: _Job) -> tuple[list[int], list[Any]]:
    with ONE_FIT_AT_A_TIME, quiet(), on_one_thread():
        try:
            outcomes = list(job.task.results(job.members))
        except Exception as error:
            outcomes = [error] * len(job.members)
    results = [
        _failure(outcome) if isinstance(outcome, Exception) else outcome for outcome in outcomes
    ]
    return job.places, results


def _failure(error: Exception) -> Failure:
    return Failure(textwrap.shorten(f"{type(error).__name__}: {error}", LONGEST_REASON))
