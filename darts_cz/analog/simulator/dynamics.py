"""What no calendar foretells in a simulated panel: drift, trends, steps, bursts and noise."""

import numpy as np
from numpy.typing import NDArray
from scipy.signal import lfilter

from darts_cz.analog.simulator.world import World


def level(world: World, calm: float) -> NDArray:
    """`calm` scales everything here. Near zero, the series is very regular."""
    rng, tempo, length = world.rng, world.tempo, world.calendar.length
    tails, path = world.size(2.5, 20), np.zeros(world.shape)
    smooth = tempo * rng.uniform(0.05, 0.5) if tempo > 1 else 0.0
    if world.chance(0.75):
        path += world.size(0.03, 0.4) * world.wander(world.size(10, 400) * tempo, tails, smooth)
    if world.chance(0.7):
        path += world.size(0.02, 0.25) * world.wander(world.size(0.7, 8) * tempo, tails, smooth)
    if world.chance(0.5):
        slopes = world.wander(world.size(0.05, 2) * length) + rng.normal(0.4, 0.6)
        path += world.size(0.08, 1.5) * world.by_series(0.6) * slopes.cumsum(axis=1) / length
    if world.calendar.kind in ("months", "other") and tempo == 1 and world.chance(0.6):
        # Growth that compounds, as that of an economy or a firm does.
        rates = world.wander(world.size(0.3, 8), tails) + rng.normal(0.4, 0.5) * world.by_series()
        path += world.size(0.01, 0.1) / world.cycle**0.7 * rates.cumsum(axis=1)
    if world.chance(0.1):
        path += world.size(0.03, 0.3) * _swings(world)
    if world.chance(0.4):  # Steps that stay.
        jumps = world.events(world.size(0.7, 5) / length) * world.shocks(4)
        path += world.size(0.08, 0.6) * jumps.cumsum(axis=1)
    if world.chance(0.3):  # Spells that end, such as a lockdown.
        spells = world.spells(
            world.size(0.5, 3) * tempo / length, world.size(1, length / tempo / 15 + 2)
        )
        path += rng.normal(-0.4, 0.6) * world.by_series() * spells
    return calm * path


def _swings(world: World) -> NDArray:
    """A wave of no calendar's, whose phase drifts, as that of a business cycle does."""
    period = world.size(5, 80) * world.tempo
    phase = 2 * np.pi / period * (1 + world.size(0.02, 0.5) * world.wander(period)).cumsum(axis=1)
    strength = 1 + 0.4 * world.wander(2 * period, smooth=period / 4)
    return strength * np.cos(phase + world.rng.uniform(0, 2 * np.pi))


def bursts(world: World) -> NDArray:
    """Sudden rises that fade, as after news."""
    sizes = world.rng.exponential(size=world.shape) * world.size(0.15, 1.0)
    starts = world.events(world.size(0.003, 0.08) / world.tempo**0.6) * sizes
    fast, slow = np.exp(-1 / world.size(0.3, 4)), np.exp(-1 / world.size(4, 40))
    lasting = world.rng.uniform(0, 0.35)
    return (1 - lasting) * lfilter([1], [1, -fast], starts) + lasting * lfilter(
        [1], [1, -slow], starts
    )


def noise(world: World, calm: float) -> NDArray:
    tails, tempo = world.size(2.5, 30), world.tempo
    size = calm * world.size(0.015, 0.3) * world.by_series(0.4)
    if tempo > 1 and world.chance(0.5):  # Load and the like are smooth from hour to hour.
        values = 0.7 * world.wander(world.size(1, tempo / 2), tails, smooth=world.size(0.3, 3))
    else:
        values = world.wander(world.size(0.1, 1.2), tails)
    spread = np.exp(world.size(0.05, 0.5) * world.wander(world.size(5, 200) * tempo))
    if tempo > 1:
        angle = 2 * np.pi * np.arange(world.calendar.length) / world.cycle
        spread *= np.exp(world.rng.uniform(0, 0.6) * np.cos(angle - world.rng.uniform(0, 6.3)))
    values = size * spread * values.clip(-8, 8)
    return values + world.rng.normal(0.1, 0.15) * np.abs(values)  # Skewed, more often upward.
