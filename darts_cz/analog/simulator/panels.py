"""Puts a simulated panel together, and records it as a business would."""

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from darts_cz.analog.panel import Panel
from darts_cz.analog.simulator import drivers, dynamics, seasons
from darts_cz.analog.simulator.world import World, smoothed


def simulated_panel(rng: Generator) -> tuple[Panel, int]:
    """Return a panel, and a horizon that suits it."""
    world = World.draw(rng)
    calendar, kind = world.calendar, world.calendar.kind
    calm = world.size(0.03, 0.5) if world.chance(0.2) else 1.0
    logs = dynamics.level(world, calm) + dynamics.noise(world, calm) + seasons.year(world)
    if calm == 1 and world.chance(0.3):
        logs += dynamics.bursts(world)
    covariates: list[NDArray] = []
    rests, closed = np.zeros(calendar.length, dtype=bool), np.zeros(world.shape, dtype=bool)
    if kind != "other" and world.chance(0.7 if world.is_daily_or_finer else 0.4):
        with_holidays, rests, effects = seasons.holidays(world)
        logs += effects
        if world.is_daily_or_finer and world.chance(0.12):
            closed |= with_holidays.is_holiday
        if world.chance(0.3):
            calendar = with_holidays
        elif world.is_daily_or_finer and world.chance(0.5):
            covariates.append(np.broadcast_to(with_holidays.is_holiday, world.shape))
    pattern = seasons.short_cycles(world, seasons.day_types(world, rests), calm**0.5)
    logs += pattern
    if rests.any():
        logs += _year_end_lull(world, pattern)
    chances = {
        drivers.weather: 0.45 if kind == "hours" else 0.15 if kind != "other" else 0.0,
        drivers.promotions: 0.03 if kind == "hours" else 0.5 if kind == "weeks" else 0.25,
        drivers.prices: 0.03 if kind == "hours" else 0.15,
        drivers.occasions: 0.2,
        drivers.bystander: 0.12,
    }
    for driver, chance in chances.items():
        if world.chance(chance):
            effect, shown = driver(world)
            logs += effect
            covariates += shown if world.chance(0.75) else []
    if world.chance(0.15 if kind == "hours" else 0.04):
        covariates.append(drivers.companion(world, logs))
    if world.is_daily_or_finer and world.chance(0.15):
        closed |= world.spells(world.size(0.002, 0.03), world.size(0.5, 8))
        if kind == "days" and world.chance(0.5):
            closed |= (calendar.weekday == rng.choice([6, 6, 0, 2])) & (world.by_series() > 0.7)
    if closed.any() and world.chance(0.4):
        covariates.append(~closed)
    values = _with_gaps(world, np.where(closed, 0, _recorded(world, logs)))
    nothing = np.empty((*world.shape, 0))
    future = np.stack(covariates, axis=2).astype(float) if covariates else nothing
    known = np.full(world.count, calendar.length)
    return Panel(calendar, values, future, nothing, nothing[:, 0], known), world.horizon


def _year_end_lull(world: World, pattern: NDArray) -> NDArray:
    """Where holidays are like Sundays, the days between Christmas and New Year are half so."""
    is_sunday = world.calendar.weekday == seasons.SUNDAY
    if not world.is_daily_or_finer or not is_sunday.any():
        return np.zeros(world.shape)
    gap = pattern[:, is_sunday].mean(axis=1) - pattern[:, ~is_sunday].mean(axis=1)
    lull = world.calendar.is_year_end * np.where(world.calendar.weekday < seasons.SATURDAY, 1, 0.4)
    return world.rng.uniform(0.1, 1.2) * gap[:, None] * smoothed(lull, world.tempo / 6)


def _recorded(world: World, logs: NDArray) -> NDArray:
    """As amounts, counts, or values that may be negative."""
    rng = world.rng
    logs = (logs - np.median(logs, axis=1, keepdims=True)).clip(-7, 5)
    if world.chance(0.12):
        return logs + rng.choice([0, 1, 3]) * logs.std()
    power = rng.choice([0, 0, 0.5, 1.0])  # From effects that multiply to effects that add.
    means = (1 + power * logs).clip(0) ** (1 / power) if power else np.exp(logs)
    if world.chance(0.05):
        return np.minimum(means, np.quantile(means, rng.uniform(0.6, 0.97), axis=1, keepdims=True))
    if world.chance(0.6):
        return means
    means = means * world.size(0.1, 200) * world.by_series(0.9)
    if means.mean() < 5 and world.chance(0.5):  # Slow movers come and go.
        lives = world.wander(world.size(0.1, 1) * world.calendar.length) - rng.uniform(
            0, 1.5
        ) * np.linspace(0, 1, world.calendar.length)
        means = means * np.exp(world.size(0.3, 1.2) * lives)
    dispersion = world.size(1, 200)
    counts = rng.poisson(means * rng.gamma(dispersion, 1 / dispersion, world.shape))
    if means.mean() < 3 and world.chance(0.4):  # Orders of several items.
        counts = counts * rng.geometric(world.size(0.2, 0.9), world.shape)
    if means.mean() < 10 and world.chance(0.4):  # Out of stock.
        counts = counts * ~world.spells(world.size(0.002, 0.02), world.size(2, 30))
    return counts.astype(float)


def _with_gaps(world: World, values: NDArray) -> NDArray:
    """Some series start late, and some values are mistakes."""
    rng, steps = world.rng, np.arange(world.calendar.length)
    if world.chance(0.15):
        values = values * np.where(world.events(0.004), rng.lognormal(-0.5, 1, world.shape), 1)
    if world.count > 1 and world.chance(0.25):
        starts = (rng.uniform(-0.8, 0.9, (world.count, 1)) * len(steps)).clip(0)
        values = np.where(steps < starts, np.nan if world.chance(0.6) else 0, values)
    return values
