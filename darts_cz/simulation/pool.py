"""A pool of simulated windows for all the training series, made once and then drawn from."""

import threading
import warnings
from collections import OrderedDict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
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

# So that a pool takes a few seconds: bounds on the channels that are fitted, on those that get
# every model, on those whose misfit is measured, and on the steps that are read of each.
MOST_FITS, MOST_THOROUGH, MOST_CHECKED, MOST_STEPS = 64, 16, 8, 2000
FEWEST_LENGTHS_READ = 3  # However long a window is, so many of its lengths are read.
# Bounds on a pool's memory, and the fewest windows that give one series some variety.
MOST_WINDOWS, MOST_CELLS, FEWEST_WINDOWS = 2**14, 2**21, 64
# Some windows explode and are dropped, so more are drawn than the copies that are wanted.
DRAWS_PER_COPY, SPARE_DRAWS = 2, 8
# The models were fitted on the real windows that their simulated ones are then tested on.
HEAD_START = 0.1
# Misfits are averaged within these bounds, so that no one channel decides.
LOWEST_MISFIT, HIGHEST_MISFIT = 1e-3, 2
POOLS_KEPT = 4  # A comparison asks for the same few pools again for each seed.
_RECENT: OrderedDict[str, "Pool"] = OrderedDict()
_ONE_AT_A_TIME = threading.Lock()
_THREAD_POOLS = ThreadpoolController()


class Shape(NamedTuple):
    """A window's steps: all of them with the gap, the input's, and those to be forecast.

    Attributes
    ----------
    is_whole_series
        Whether each window is a copy of its whole series, and not a model's training window.
    copies
        How many such copies are wanted.
    expected
        So many of the last steps hold expected values, which teach a squared error what draws do,
        with less noise.
    """

    length: int
    inputs: int
    horizon: int
    is_whole_series: bool = False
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
    reverting
        The share of the channels that were modelled as reverting to their mean.
    """

    target: NDArray
    covariates: NDArray
    series: NDArray
    counts: NDArray
    misfit: float = np.inf
    reverting: float = 0.0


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
        rows = slice(max(first, end - max(MOST_STEPS, FEWEST_LENGTHS_READ * shape.length)), end)
        # Rounded, so that the data's unit does not reach the optimiser through its last bits.
        target, covariates = (
            part[rows].astype(np.float32).astype(float, "C") for part in (target, covariates)
        )
        histories[index] = History(
            target, covariates, periods, None if starts is None else starts[rows]
        )
    return histories


def windows_each(histories: dict[int, History], shape: Shape) -> int:
    if shape.is_whole_series:
        return DRAWS_PER_COPY * shape.copies + SPARE_DRAWS
    first = next(iter(histories.values()))
    cells = shape.length * (first.target.shape[1] + first.covariates.shape[1])
    return max(FEWEST_WINDOWS, min(MOST_WINDOWS, MOST_CELLS // cells) // len(histories))


def start_chances(history: History, shape: Shape) -> NDArray:
    """The weight of each step at which a window can start and still lie on the series."""
    count = max(0, len(history.target) - shape.length + 1)
    return np.ones(count) if history.starts is None else history.starts[:count]


def joined(drawn: dict[int, tuple[NDArray, NDArray]]) -> Pool:
    """Join each series' targets and covariates, without the windows that hold NaN."""
    usable = {index: np.isfinite(target).all(axis=(1, 2)) for index, (target, _) in drawn.items()}
    kept = [index for index, rows in usable.items() if rows.any()]
    target, covariates = (
        np.concatenate([drawn[index][part][usable[index]] for index in drawn]) for part in (0, 1)
    )
    counts = [usable[index].sum() for index in kept]
    return Pool(target, covariates, np.array(kept, dtype=int), np.array(counts, dtype=int))


@contextmanager
def quietly() -> Iterator[None]:
    """On one thread too: these matrices are small, and sums round differently on more."""
    one_thread = _THREAD_POOLS.limit(limits=1, user_api="blas")
    with one_thread, warnings.catch_warnings(action="ignore"), np.errstate(all="ignore"):
        yield


def _make(histories: dict[int, History], shape: Shape, bounded: bool) -> Pool:
    rng, count = np.random.default_rng(shape.seed), windows_each(histories, shape)
    channels = next(iter(histories.values())).target.shape[1]
    thorough = channels * len(histories) <= MOST_THOROUGH
    drawn = {}
    misfits: list[float] = []
    reverting: list[bool] = []
    for index, history in histories.items():
        mixtures = [_fit(history, target, shape, bounded, thorough) for target in history.target.T]
        windows, covariates = _windows(history, mixtures, shape, count, rng)
        drawn[index] = windows, covariates
        reverting += [mixture is not None and mixture.reverting for mixture in mixtures]
        for channel, mixture in enumerate(mixtures):
            if mixture and len(misfits) < MOST_CHECKED and not shape.is_whole_series:
                misfits.append(_misfit(history, channel, mixture, windows[..., channel], shape))
    logs = np.log(np.clip(misfits or [np.inf], LOWEST_MISFIT, HIGHEST_MISFIT))
    misfit = float(np.exp(logs.mean()))
    return replace(joined(drawn), misfit=misfit, reverting=float(np.mean(reverting)))


def _fit(
    history: History, target: NDArray, shape: Shape, bounded: bool, thorough: bool
) -> Mixture | None:
    ahead = 1 + (0 if shape.is_whole_series else run_up_for(shape.length) + shape.length)
    with suppress(ValueError):
        structure = Structure.of(target, history.covariates, history.periods, shape.inputs, ahead)
        reverting = shape.expected > 0 and structure.reverts  # Draws need the logarithm's skew.
        return Mixture.fit(structure, shape.inputs, shape.horizon, bounded, thorough, reverting)
    return None


def _windows(
    history: History, mixtures: list[Mixture | None], shape: Shape, count: int, rng: Generator
) -> tuple[NDArray, NDArray]:
    fitted = [mixture.structure for mixture in mixtures if mixture]
    steps, channels = history.target.shape
    asleep = np.column_stack([dormant(channel) for channel in history.target.T])
    # Covariates, channels with no model and dormant steps stay real, and end with the series.
    has_real_parts = history.covariates.shape[1] > 0 or len(fitted) < channels or asleep.any()
    stays_on_series = has_real_parts or shape.is_whole_series or history.starts is not None
    chances = start_chances(history, shape) if stays_on_series else None
    known = np.all([structure.known for structure in fitted], axis=0)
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
    structure, covariates = mixture.structure, history.covariates
    others = np.hstack([np.nan_to_num(np.delete(history.target, channel, axis=1)), covariates])
    misfit = flexible_over_statistical(
        structure.values, mixture.errors, structure.known, others, covariates, shape.inputs
    )
    if covariates.shape[1] or shape.length <= shape.inputs:
        return misfit
    simulated = (windows[np.isfinite(windows).all(axis=1)] - structure.low) / structure.span
    taught = real_over_simulated(structure.values, structure.known, simulated, shape.inputs)
    return min(misfit, taught - HEAD_START)
