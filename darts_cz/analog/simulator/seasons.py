"""The daily, weekly and yearly patterns of a simulated panel, and its holidays."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from darts_cz.analog.calendar import Calendar
from darts_cz.analog.simulator.world import World, smoothed

SATURDAY, SUNDAY = 5, 6


def day_types(world: World, rests: NDArray) -> NDArray:
    """Each step's weekday, where a day of rest counts as a Sunday."""
    if world.is_daily_or_finer:
        return np.where(rests, SUNDAY, world.calendar.weekday)
    return np.arange(world.calendar.length) // world.cycle % 7


def short_cycles(world: World, days: NDArray, calm: float) -> NDArray:
    """The pattern within a day and a week. `calm` scales how it drifts."""
    rng, cycle, pattern = world.rng, world.cycle, np.zeros(world.shape)
    is_hourly = world.tempo > 1
    if world.is_daily_or_finer or is_hourly:
        if world.chance(0.75 if is_hourly else 0.9):
            pattern += _week(world)[:, days]
    elif world.calendar.edges is None and cycle > 1:
        levels = world.shared(rng.normal(size=(world.count + 1, cycle)))
        pattern += world.size(0.03, 0.5) * levels[:, np.arange(world.calendar.length) % cycle]
    if is_hourly:
        phase = np.arange(world.calendar.length) % cycle
        workday, other = _day(world), _day(world)
        unlike = rng.uniform(0.1, 0.8) if pattern.any() else 0.0
        weekend = (1 - unlike) * workday + unlike * other
        shape = np.where(days >= SATURDAY, weekend[:, phase], workday[:, phase])
        if world.chance(0.4):  # The day has another shape in summer, or after a change of habits.
            summer = np.cos(2 * np.pi * (world.year_share - rng.normal(0.53, 0.03)))
            habits = world.wander(world.size(3, 60) * cycle, smooth=cycle)
            change = summer if world.chance(0.5) else habits
            shape = shape + calm * world.size(0.08, 0.5) * change * _day(world)[:, phase]
        if world.chance(0.1):  # A cycle that is not quite a day, or that shifts.
            lateness = world.size(0.005, 0.1) * world.wander(20 * cycle).cumsum(axis=1)
            shape = np.array(
                [
                    np.interp(phase + late, phase[:cycle], day, period=cycle)
                    for late, day in zip(lateness, workday, strict=True)
                ]
            )
        pattern = smoothed(pattern, rng.uniform(0, cycle / 8))
        pattern += world.size(0.08, 1.2) * world.by_series() * shape
    memory = max(cycle, world.tempo) * world.size(2, 100)
    pattern *= 1 + calm * world.size(0.02, 0.3) * world.wander(memory, smooth=memory / 4)
    if is_hourly and world.chance(0.35):  # Busy days have higher peaks, and the same nights.
        busy = world.wander(world.size(0.5, 6) * cycle, world.size(3, 20), smooth=cycle / 4)
        above_night = pattern - np.quantile(pattern, 0.1, axis=1, keepdims=True)
        pattern += calm * world.size(0.05, 0.3) * busy.clip(-3, 5) * above_night
    if world.is_daily_or_finer and world.chance(0.3):  # Weekends differ more in one season.
        season = np.cos(2 * np.pi * (world.year_share - rng.random()))
        pattern += world.size(0.03, 0.25) * world.by_series() * season * (days >= SATURDAY)
    if cycle > 1 and world.calendar.kind != "months" and world.chance(0.7):
        size = calm * world.size(0.02, 0.2) * (pattern.std() + 0.05)
        for harmonic in range(1, 4):
            angle = 2 * np.pi * harmonic * np.arange(world.calendar.length) / cycle
            for wave in (np.cos(angle), np.sin(angle)):
                pattern += size / harmonic * wave * world.wander(memory, smooth=cycle / 2)
    return pattern


def _week(world: World) -> NDArray:
    rng = world.rng
    weekend = np.array([0, 0, 0, 0, rng.uniform(0, 0.3), rng.uniform(0.4, 1.1), 1])
    sign = -1 if world.chance(0.65) else 1
    ragged = world.shared(rng.normal(size=(world.count + 1, 7))) * world.size(0.05, 0.7)
    return world.size(0.04, 1.0) * world.by_series() * (sign * weekend + ragged)


def _day(world: World) -> NDArray:
    """`(series, steps in a day)`: a smooth wave with a few peaks, such as rush hours."""
    rng, angle = world.rng, 2 * np.pi * np.arange(world.cycle) / world.cycle
    shapes = np.cos(angle - rng.normal(3.7, 0.5, (world.count + 1, 1)))
    sharpness = world.size(0.1, 1.5)
    for _ in range(rng.integers(1, 5)):
        centres, heights = rng.uniform(0, 2 * np.pi, shapes[:, :1].shape), rng.normal(0.4, 0.8)
        shapes += sharpness * heights * np.exp(world.size(2, 30) * (np.cos(angle - centres) - 1))
    shapes = world.shared(shapes)
    return (shapes - shapes.mean(axis=1, keepdims=True)) / shapes.std(axis=1, keepdims=True)


def year(world: World) -> NDArray:
    """A smooth yearly wave, and peaks that build up to a date. Their sizes differ by year."""
    rng, pattern = world.rng, np.zeros(world.shape)
    if world.calendar.kind == "other" or world.chance(0.2):
        return pattern
    angle, roughness = 2 * np.pi * world.year_share, rng.uniform(0.4, 2.0)
    for harmonic in range(1, 7):
        cosine, sine = world.shared(rng.normal(size=(world.count + 1, 2))).T[..., None]
        wave = cosine * np.cos(harmonic * angle) + sine * np.sin(harmonic * angle)
        pattern += wave / harmonic**roughness
    pattern *= world.size(0.01, 0.3)
    days = world.calendar.days_in_a_step
    for number in range(rng.integers(5) if world.chance(0.55) else 0):
        peak = rng.normal(0.97, 0.005) if number == 0 else rng.random()
        # A campaign, unlike Christmas, comes some days earlier or later, and differs in size.
        is_campaign = number > 0 and world.chance(0.5)
        shift = world.size(2, 15) / 365 * world.by_year(peak) if is_campaign else 0.0
        until = _days_until(world, peak + shift)
        before, after = (max(days / 2, world.size(*span)) for span in ((2, 20), (1, 6)))
        bump = np.exp(-np.square(until / np.where(until > 0, before, after)))
        if is_campaign:
            bump = bump * (1 + rng.uniform(0.2, 0.9) * world.by_year(peak)).clip(0)
        sign = 1 if world.chance(0.7) else -1
        pattern += sign * world.size(0.08, 1.2) * world.by_series() * bump
    if days < 27 and world.chance(0.2):
        pattern += _vacations(world)
    drift = world.size(0.03, 0.3) * world.wander(500 / days)
    return pattern * (1 + drift) * world.by_series(0.25)


def _days_until(world: World, share: NDArray | float) -> NDArray:
    """From each step to the nearest date at this share of a year. It is negative after it."""
    return ((share - world.year_share + 0.5) % 1 - 0.5) * 365


def _vacations(world: World) -> NDArray:
    """Weeks that start and end sharply, at about the same time each year, as school terms do."""
    rng, pattern = world.rng, np.zeros(world.shape)
    size = rng.normal(0, 0.35) * world.by_series(0.6)
    for _ in range(rng.integers(1, 5)):
        middle = rng.random()
        shift = world.size(1, 6) / 365 * world.by_year(middle)
        apart = np.abs(_days_until(world, middle + shift))
        pattern += rng.uniform(0.4, 1.3) * size * (apart < world.size(4, 35))
    return pattern


def holidays(world: World) -> tuple[Calendar, NDArray, NDArray]:
    """Return the calendar with its holidays, the days of rest, and the holidays' own effects."""
    rng, calendar = world.rng, replace(world.calendar, holidays=world.holidays)
    effects = np.zeros(world.shape)
    rests = calendar.is_holiday & world.chance(0.65)
    size = world.size(0.05, 0.9) * (0.15 if calendar.kind == "months" else 1)
    usual = size * rng.normal(-0.3, 1)
    matters = {name: world.chance(0.4) for name in world.holidays}
    for (name, offset), flag in calendar.holiday_flags.items():
        effect = usual if offset == 0 else 0.0
        if matters[name] and world.chance(1 / (1 + abs(offset))):
            effect += size * rng.normal() * 1.3
        effects += effect * flag * world.by_series(0.3)
    if calendar.kind == "days" and world.chance(0.25):  # Paydays and billing days.
        for day in rng.choice([-2, -1, 1, 1, 2, 15, int(rng.integers(3, 26))], rng.integers(1, 4)):
            effects += world.size(0.05, 1) * world.by_series() * (calendar.day_of_month == day)
    if calendar.kind == "months" and world.chance(0.4):
        effects += rng.uniform(0.03, 0.11) * calendar.terms["working days", 0]
    return calendar, rests, effects
