"""Simulates whole windows of a series from its fitted models."""

from contextlib import suppress
from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray
from scipy import signal

from darts_cz.simulation.mixture import Mixture, Part, recency

# Each draw of a model and its parameters costs a pass over the series, so windows share one.
FEWEST_DRAWS, MOST_DRAWS, WINDOWS_PER_DRAW = 16, 48, 64
# A window this many ranges beyond the values has exploded, and so has a draw with many of them.
FARTHEST, MOST_EXPLODED = 4.0, 0.1
# The share of windows whose residuals follow each other as they did in the series.
IN_BLOCKS = 0.5
# The future is less certain than the past was: shocks are this much larger, and vary by window.
SIZE, SIZE_SPREAD = 1.03, 0.25
# Parameters are drawn at this share of their posterior's spread. The mixture adds the rest.
DOUBT = 0.7
MOST_RUN_UP = 64  # Steps before a window let it stray from the real series, but each takes time.
# The powers by which later steps are likelier. A window that may run on from the series' end
# starts near it, since that is where the real future starts.
MILD_RECENCY, STRONG_RECENCY = 1, 3
SOURCES_DRAWN = 2**14  # Picking evenly among so many weighted draws is faster than weighing each.


class Placement(NamedTuple):
    """Where each of a series' windows lies. All channels share it, and so keep their correlation.

    Attributes
    ----------
    times
        `(windows, run-up + length)` steps of the series, which may lie beyond its end.
    simulated
        Which of those get new shocks. Before them, the series is real.
    sources, factors
        The step whose residual each new shock is, and its sign and size.
    """

    times: NDArray
    simulated: NDArray
    sources: NDArray
    factors: NDArray

    @classmethod
    def draw(
        cls,
        count: int,
        known: NDArray,
        length: int,
        allowed: NDArray | None,
        season: int,
        rng: Generator,
    ) -> "Placement":
        """`allowed` weighs each start on the series. Without it, windows run beyond its end."""
        steps, run_up = len(known), run_up_for(length)
        lead = rng.integers(run_up + 1, size=count)
        if allowed is not None:
            weights = allowed * recency(len(allowed), MILD_RECENCY)
            starts = rng.choice(len(allowed), count, p=weights / weights.sum())
        else:
            starts = rng.choice(steps, count, p=recency(steps, STRONG_RECENCY)) + 1 + lead
        times = starts[:, None] + np.arange(-run_up, length)
        simulated = times >= (starts - lead).clip(0)[:, None]
        chances = np.where(known, recency(steps, MILD_RECENCY), 0.0)
        usual = rng.choice(steps, SOURCES_DRAWN, p=chances / chances.sum())
        sources = usual[rng.integers(len(usual), size=times.shape)]
        # A stretch of residuals in phase keeps calm and rough spells, and busy hours.
        back = (times[:, -1] - sources[:, 0]) // season * season
        blocks = steps - 1 - (steps - 1 - times + back[:, None]) % (steps // season * season)
        sources = np.where(known[blocks] & (rng.random((count, 1)) < IN_BLOCKS), blocks, sources)
        signs = 2.0 * rng.integers(2, size=times.shape) - 1
        sizes = SIZE * rng.lognormal(0, SIZE_SPREAD, (count, 1))
        return cls(times.clip(0), simulated, sources, signs * sizes)


def run_up_for(length: int) -> int:
    """The most steps that are simulated before a window starts."""
    return min(length // 2, MOST_RUN_UP)


def simulate(
    mixture: Mixture, placement: Placement, length: int, rng: Generator, expected: int = 0
) -> NDArray:
    """Return `(windows, length)` values of one channel, with NaN in windows that are not usable.

    The last `expected` steps are what the model expects from the ones before, and not a draw.
    """
    windows = np.full((count := len(placement.times), length), np.nan)
    draws = min(count, max(FEWEST_DRAWS, min(MOST_DRAWS, count // WINDOWS_PER_DRAW)))
    # Evenly spaced picks give each model its share, however few the draws are.
    picks = mixture.weights.cumsum().searchsorted((np.arange(draws) + rng.random()) / draws)
    groups = np.array_split(rng.permutation(count), draws)
    for rows, pick in zip(groups, picks.clip(max=len(mixture.parts) - 1), strict=True):
        with suppress(ValueError):
            placed = Placement(*(values[rows] for values in placement))
            drawn = _from_one_draw(mixture.parts[pick], placed, length, rng, expected)
            sane = (np.abs(drawn - 0.5) < FARTHEST + 0.5).all(axis=1)
            if sane.mean() >= 1 - MOST_EXPLODED:
                windows[rows[sane]] = drawn[sane]
    return mixture.structure.low + mixture.structure.span * windows


def _from_one_draw(
    part: Part, placement: Placement, length: int, rng: Generator, expected: int
) -> NDArray:
    """The model is linear, so new shocks in place of real ones add their effects' difference."""
    times, steps = placement.times, placement.times.shape[1]
    path = part.model.path(steps, rng, DOUBT)
    shocks = part.model.shocks[placement.sources] * placement.factors
    changes = np.where(placement.simulated, shocks - path.shocks[times], 0.0)
    effects = signal.fftconvolve(changes, path.response[None], axes=1)[:, steps - length : steps]
    modelled = path.values[times[:, -length:]] + effects
    windows = part.scale.back(modelled)
    if expected:
        # The same future with its shocks' signs turned is as likely. The mean of the two has no
        # bias on any scale, and on the plain one no noise.
        surprise = signal.fftconvolve(shocks[:, -expected:], path.response[None, :expected], axes=1)
        mirrored = part.scale.back(modelled[:, -expected:] - 2 * surprise[:, :expected])
        windows[:, -expected:] = (windows[:, -expected:] + mirrored) / 2
    return windows
