"""Reads the counts, seeds and candidates that the evaluation tools share."""

from collections.abc import Iterable
from numbers import Integral
from typing import Any

from darts_cz.augmenters import Augmenter, NoAugmentation, parse
from darts_cz.darts_adapter.quiet import quiet

Candidates = Augmenter | str | Iterable[Augmenter | str | None] | None
SEED_LIMIT = 2**32  # NumPy's RandomState takes only seeds below this.


def check_counts(**counts: object) -> None:
    for name, count in counts.items():
        if not isinstance(count, Integral) or int(count) < 1:
            raise ValueError(f"{name} must be a whole number of 1 or more, got {count!r}.")


def seed_list(seeds: int | Iterable[int]) -> list[int]:
    if not isinstance(seeds, Iterable):
        check_counts(seeds=seeds)
        return list(range(seeds))
    given = list(seeds)
    valid = all(isinstance(seed, Integral) and 0 <= seed < SEED_LIMIT for seed in given)
    if not given or not valid or len(set(given)) < len(given):
        raise ValueError(f"seeds must be a count, or different whole numbers from 0, got {given}.")
    return list(map(int, given))


def as_list(augment: Candidates) -> list[Augmenter | str | None]:
    if isinstance(augment, Iterable) and not isinstance(augment, str):
        return list(augment)
    return [augment]


def read_candidates(augment: Candidates, spec: Any) -> list[Augmenter]:
    """Parse the candidates, drop repeats and "none", and check that the model can take each."""
    candidates: list[Augmenter] = []
    for candidate in map(parse, as_list(augment)):
        with quiet():
            spec.build(candidate, seed=0)
        repeated = any(candidate == seen and vars(candidate) == vars(seen) for seen in candidates)
        if not repeated and not isinstance(candidate, NoAugmentation):
            candidates.append(candidate)
    if len(set(map(str, candidates))) < len(candidates):
        raise ValueError(
            "Two candidates differ but print alike: make their settings dataclass fields."
        )
    return candidates
