"""What moves a simulated panel from outside: weather, promotions, prices and events.

Each returns its effect on the logarithm, and the `(series, steps)` covariates that show it.
"""

import numpy as np
from numpy.typing import NDArray

from darts_cz.analog.simulator.world import World, smoothed

Driver = tuple[NDArray, list[NDArray]]


def weather(world: World) -> Driver:
    rng, day = world.rng, world.calendar.day
    days_a_step = 1 / day if day > 1 else world.calendar.days_in_a_step
    hour = 2 * np.pi * world.calendar.time_of_day / day
    fronts = world.wander(rng.uniform(2, 6) / days_a_step, smooth=day / 4)[0]
    temperature = np.cos(2 * np.pi * (world.year_share - rng.choice([0.05, 0.55])))
    temperature = temperature + rng.uniform(0.2, 0.5) * fronts
    if day > 1:
        swing = rng.uniform(0.2, 0.5) * (1 + 0.3 * world.wander(day, smooth=day / 4)[0])
        temperature += swing * np.cos(hour - 3.9)
    felt = smoothed(temperature, rng.uniform(0, day / 5))
    felt += rng.uniform(0, 0.5) * (smoothed(temperature, day) - felt)
    comfort = rng.normal(0.2, 0.3)
    cooling, heating = (np.logaddexp(0, 5 * sign * (felt - comfort)) / 5 for sign in (1, -1))
    slopes = rng.uniform(0.2, 1, 2) * [rng.choice([1, 1, -0.5]), rng.choice([1, 1, -1])]
    effect = slopes[0] * world.by_series() * cooling + slopes[1] * world.by_series() * heating
    if day > 1:
        effect = effect * (1 + rng.uniform(0, 0.6) * np.cos(hour - rng.normal(3.9, 0.6)))
    effect *= world.size(0.08, 0.8)
    shown = [temperature + world.size(0.01, 0.15) * world.wander(day / 2)[0]]
    if world.chance(0.4):
        clouds = world.wander(max(0.5, day / 4))[0]
        rain = (clouds > 1.3) * 1.0 if world.chance(0.5) else (clouds - 1).clip(0)
        effect -= world.size(0.05, 0.9) * smoothed(rain, rng.uniform(0, day / 20))
        shown += [rain, clouds + world.wander(day)[0]][: rng.integers(1, 3)]
    return effect, [np.broadcast_to(covariate, world.shape) for covariate in shown]


def promotions(world: World) -> Driver:
    rng, steps = world.rng, np.arange(world.calendar.length)
    if world.calendar.kind == "days" and world.chance(0.35):  # On the weekdays of some weeks.
        weeks = (steps + world.calendar.weekday[0]) // 7
        chosen = (weeks + (rng.random(weeks[-1] + 1) < 0.15).cumsum()[weeks]) % 2 == 0
        is_on = np.broadcast_to(chosen & (world.calendar.weekday < 5), world.shape)
    else:
        length = world.size(0.5, 10 if world.is_daily_or_finer else 2.5)
        is_on = world.spells(world.size(0.03, 0.4) / max(1, length), length)
    depth = is_on * np.exp(rng.uniform(0, 0.6) * world.wander(3 * world.tempo))
    hidden = np.exp(rng.uniform(0.05, 0.45) * world.wander(2 * world.tempo))
    effect = world.size(0.1, 1.6) * world.by_series() * depth.clip(max=2) * hidden
    effect -= rng.uniform(0, 0.3) * np.roll(smoothed(effect, rng.uniform(0, 2)), 1, axis=1)
    price = world.by_series(0.5) * (1 - 0.2 * depth.clip(max=3))
    shown = [[is_on * 1.0], [price], [price, is_on * (rng.random(world.shape) < 0.8)]]
    return effect, shown[rng.integers(3)]


def prices(world: World) -> Driver:
    if world.chance(0.5):
        path = world.wander(world.size(2, 40) * world.tempo)
    else:
        path = (world.events(0.01 / world.tempo) * world.shocks()).cumsum(axis=1)
    change = world.size(0.03, 0.2) * path
    elasticity = world.size(0.2, 3) * world.by_series() * (1 + 0.2 * world.wander(50))
    return -elasticity * change, [world.by_series(0.5) * np.exp(change)]


def occasions(world: World) -> Driver:
    """Flagged events or school holidays, which may have no effect at all."""
    length = world.size(0.5, 20 if world.is_daily_or_finer else 2)
    is_on = world.spells(world.size(0.005, 0.15) / max(1, length), length)
    size = world.rng.normal(0, 0.3) if world.chance(0.6) else 0.0
    return size * world.by_series(0.5) * is_on, [is_on * 1.0]


def bystander(world: World) -> Driver:
    """A covariate with a weak effect, or none."""
    path = world.wander(world.size(1, 100) * world.tempo)
    return world.rng.choice([0, 0, 0.05, 0.2]) * path, [path]


def companion(world: World, logs: NDArray) -> NDArray:
    """A covariate that shares the target's swings, as a forecast of load does those of a price."""
    shared = smoothed(logs, world.size(0.1, 2))
    usual = np.diff(shared).std() + 0.01
    errors = sum(world.wander(world.size(*span) * world.tempo) for span in ((0.1, 1), (1, 30)))
    return np.exp(world.size(0.2, 1) * (shared + world.size(0.3, 3) * usual * errors).clip(-5, 5))
