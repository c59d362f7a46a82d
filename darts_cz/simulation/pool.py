"""A pool of simulated windows for all the training series, made once and then drawn from."""

import threading
import warnings
from collections import OrderedDict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import NamedTuple

import joblib
import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray
from threadpoolctl import ThreadpoolController

from darts_cz.simulation.history import History
from darts_cz.simulation.misfit import flexible_over_statistical, real_over_simulated
from darts_cz.simulation.mixture import Mixture
from darts_cz.simulation.scales import dormant
from darts_cz.simulation.structure import Structure
from darts_cz.simulation.windows import Placement, run_up_for, simulate

# Bounds on the channels that are fitted, those that get every model, and the steps read of each.
MOST_FITS, MOST_THOROUGH, MOST_STEPS = 64, 16, 2000
MOST_WINDOWS, FEWEST_WINDOWS, MOST_CELLS = 2**14, 64, 2**21
# The models were fitted on the real windows that their simulated ones are then tested on.
HEAD_START = 0.1
MOST_CHECKED, POOLS_KEPT = 8, 4
_RECENT: OrderedDict[str, "Pool"] = OrderedDict()
_ONE_AT_A_TIME = threading.Lock()
_THREAD_POOLS = ThreadpoolController()


class Shape(NamedTuple):
    """A window's steps: all of them with the gap, the input's, and those to be forecast.

    With `copies`, that many windows are wanted, and each is a whole series. The last `expected`
    steps hold expected values, which teach a squared error what draws do, with less noise.
    """

    length: int
    inputs: int
    horizon: int
    copies: int = 0
    seed: int = 0
    expected: int = 0


@dataclass(frozen=True)
class Pool:
    """Windows, series by series.

    Attributes
    ----------
    target, covariates
        `(windows, length, channels)`.
    series, counts
        The series that have windows, and how many each has.
    misfit
        A flexible forecaster's error over the models': below 1, they miss something.
    """

    target: NDArray
    covariates: NDArray
    series: NDArray
    counts: NDArray
    misfit: float = np.inf


def simulated_pool(series: Sequence[History], shape: Shape, bounded: bool) -> Pool:
    """The same data gives the same pool. The last few are kept, so that seeds share one fit."""
    histories = sampled(series, shape)
    key = joblib.hash((histories, shape, bounded))
    with _ONE_AT_A_TIME:
        if key not in _RECENT:
            with quietly():
                _RECENT[key] = _make(histories, shape, bounded)
            if len(_RECENT) > POOLS_KEPT:
                _RECENT.popitem(last=False)
        return _RECENT[key]


def sampled(series: Sequence[History], shape: Shape) -> dict[int, History]:
    """The latest steps of as many of the series as can be fitted in a few seconds."""
    count = min(len(series), max(1, MOST_FITS // series[0].target.shape[1]))
    histories = {}
    for index in np.linspace(0, len(series) - 1, count).round().astype(int).tolist():
        target, covariates, periods, starts = series[index]
        weighted = np.flatnonzero(~np.isnan(target).all(axis=1))
        first, end = (weighted[0], weighted[-1] + 1) if len(weighted) else (0, 1)
        if starts is not None and starts.any():
            first = max(first, np.flatnonzero(starts)[0])
        rows = slice(max(first, end - max(MOST_STEPS, 3 * shape.length)), end)
        # Rounded, so that the data's unit does not reach the optimiser through its last bits.
        own = (part[rows].astype(np.float32).astype(float, "C") for part in (target, covariates))
        histories[index] = History(
            next(own), next(own), periods, None if starts is None else starts[rows]
        )
    return histories


def windows_each(histories: dict[int, History], shape: Shape) -> int:
    if shape.copies:
        return 2 * shape.copies + 8  # Some may be dropped.
    first = next(iter(histories.values()))
    cells = shape.length * (first.target.shape[1] + first.covariates.shape[1])
    return max(FEWEST_WINDOWS, min(MOST_WINDOWS, MOST_CELLS // cells) // len(histories))


def start_chances(history: History, shape: Shape) -> NDArray:
    """The weight of each step at which a window can start and still lie on the series."""
    count = max(0, len(history.target) - shape.length + 1)
    return np.ones(count) if history.starts is None else history.starts[:count]


def joined(made: dict[int, tuple[NDArray, NDArray]], misfit: float = np.inf) -> Pool:
    """Join each series' targets and covariates, without the windows that hold NaN."""
    usable = {index: np.isfinite(target).all(axis=(1, 2)) for index, (target, _) in made.items()}
    kept = [index for index, rows in usable.items() if rows.any()]
    target, covariates = (
        np.concatenate([made[index][part][usable[index]] for index in made]) for part in (0, 1)
    )
    counts = [usable[index].sum() for index in kept]
    return Pool(target, covariates, np.array(kept, dtype=int), np.array(counts, dtype=int), misfit)


@contextmanager
def quietly() -> Iterator[None]:
    """On one thread too: these matrices are small, and sums round differently on more."""
    one_thread = _THREAD_POOLS.limit(limits=1, user_api="blas")
    with one_thread, warnings.catch_warnings(action="ignore"), np.errstate(all="ignore"):
        yield


def _make(histories: dict[int, History], shape: Shape, bounded: bool) -> Pool:
    rng, count = np.random.default_rng(shape.seed), windows_each(histories, shape)
    channels = next(iter(histories.values())).target.shape[1]
    thorough, made, misfits = channels * len(histories) <= MOST_THOROUGH, {}, list[float]()
    for index, history in histories.items():
        mixtures = [_fit(history, target, shape, bounded, thorough) for target in history.target.T]
        made[index] = _windows(history, mixtures, shape, count, rng)
        for channel, mixture in enumerate(mixtures):
            if mixture and len(misfits) < MOST_CHECKED and not shape.copies:
                misfits.append(
                    _misfit(history, channel, mixture, made[index][0][..., channel], shape)
                )
    logs = np.log(np.clip(misfits or [np.inf], 1e-3, 2))
    return joined(made, float(np.exp(logs.mean())))


def _fit(
    history: History, target: NDArray, shape: Shape, bounded: bool, thorough: bool
) -> Mixture | None:
    ahead = 1 + (0 if shape.copies else run_up_for(shape.length) + shape.length)
    with suppress(ValueError):
        structure = Structure.of(target, history.covariates, history.periods, shape.inputs, ahead)
        return Mixture.fit(structure, shape.inputs, shape.horizon, bounded, thorough)
    return None


def _windows(
    history: History, mixtures: list[Mixture | None], shape: Shape, count: int, rng: Generator
) -> tuple[NDArray, NDArray]:
    fitted, (steps, channels) = [one.structure for one in mixtures if one], history.target.shape
    # A channel with no model stays real, as covariates do, so its windows stay on the series.
    asleep = np.column_stack([dormant(channel) for channel in history.target.T])
    within = bool(history.covariates.shape[1] or len(fitted) < channels or shape.copies)
    within = within or bool(asleep.any()) or history.starts is not None
    chances = start_chances(history, shape) if within else None
    known = np.all([one.known for one in fitted], axis=0)
    if not fitted or not known.any() or (chances is not None and not chances.any()):
        nowhere = np.empty((0, shape.length), dtype=int)
        return history.target[nowhere], history.covariates[nowhere]
    placement = Placement.draw(count, known, shape.length, chances, fitted[0].season, rng)
    times = placement.times[:, -shape.length :].clip(max=steps - 1)
    target = [
        simulate(mixture, placement, shape.length, rng, shape.expected) if mixture else real[times]
        for mixture, real in zip(mixtures, history.target.T, strict=True)
    ]
    windows = np.where(asleep[times], history.target[times], np.stack(target, axis=2))
    return windows, history.covariates[times]


def _misfit(
    history: History, channel: int, mixture: Mixture, windows: NDArray, shape: Shape
) -> float:
    found, covariates = mixture.structure, history.covariates
    others = np.hstack([np.nan_to_num(np.delete(history.target, channel, axis=1)), covariates])
    misfit = flexible_over_statistical(
        found.values, mixture.errors, found.known, others, covariates, shape.inputs
    )
    if covariates.shape[1] or shape.length <= shape.inputs:
        return misfit
    simulated = (windows[np.isfinite(windows).all(axis=1)] - found.low) / found.span
    taught = real_over_simulated(found.values, found.known, simulated, shape.inputs)
    return min(misfit, taught - HEAD_START)
