"""Describes one step ahead of one origin, and its analogs, in numbers that have no unit.

Everything is read from before the origin, by a lookup or from running sums. So a row costs the
same at any length of history.
"""

from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from darts_cz.analog.cases import Cases
from darts_cz.analog.medians import OrderStatistics
from darts_cz.analog.summaries import EFFECT_PART, YOUNG_STEPS, Summaries
from darts_cz.analog.sums import cells_at
from darts_cz.analog.view import KNEES

KINDS = ("hours", "days", "weeks", "months", "other")
# The network gates this many moves of each analog, and reads this many more facts of it.
MOVES, FACTS = 9, 13
PARTS, MEANS, CONTEXT = 23, 3, 56
# Only the first covariates are read one by one. All of them count in the effects.
MOST_READ = 8
PAST_STEPS, CALENDAR_CONTEXT = 4, 9
SATURDAY = 5
# Reading takes many small calls, so it gains from long blocks. The network needs short ones,
# whose layers stay in the processor's cache.
ROWS_READ_AT_ONCE, ROWS_WEIGHED_AT_ONCE = 4096, 768


class Rows(NamedTuple):
    """Values are about each row's `base`, and in units of its `scale`.

    Attributes
    ----------
    values, is_valid, steps, slots
        `(rows, analogs)`: each analog, moved to the target's phase and covariates, its step, and
        the slot that found it, which is the same in every row.
    moves
        `(rows, analogs, MOVES)`: what could be added to it, such as the level's change since.
    facts, context
        `(rows, analogs, FACTS)` and `(rows, CONTEXT)`: what the network judges by.
    local_facts, local_context
        The same for what has a meaning in this panel only, such as its covariates.
    parts
        `(rows, PARTS)`: what a smooth forecast is made of, such as a trend.
    means
        `(rows, MEANS)`: the series' plain means, in the units of `straightened`.
    bend
        `(rows, 2)`: the scale, and how the logarithm curves at the base. Zero on the plain scale.
    """

    values: Tensor
    is_valid: Tensor
    steps: Tensor
    slots: Tensor
    moves: Tensor
    facts: Tensor
    parts: Tensor
    means: Tensor
    context: Tensor
    local_facts: Tensor
    local_context: Tensor
    bend: Tensor
    base: Tensor
    scale: Tensor

    def straightened(self, values: Tensor) -> Tensor:
        """Map `(rows, n)` values to a scale that is linear in the data's, where means are taken."""
        scale, curve = self.bend[:, :1].clamp_min(1e-6), self.bend[:, 1:]
        moved = (scale * values).clamp(-8, 8)
        return (moved.sinh() + 2 * curve * (moved / 2).sinh().square()) / scale

    def change_of_effect(self) -> NDArray:
        """What the covariates and the calendar add, beyond what they have added lately."""
        return (self.parts[:, EFFECT_PART] * self.scale).numpy()

    def features(self) -> Tensor:
        """`(rows, features)`: all that is in the label's unit, for an augmenter of batches."""
        return torch.cat([self.values, self.moves.flatten(1), self.parts, self.means], dim=1)

    def with_features(self, features: Tensor) -> "Rows":
        sizes = [self.values.shape[1], self.moves[0].numel(), PARTS, MEANS]
        values, moves, parts, means = features.split(sizes, dim=1)
        return self._replace(
            values=values, moves=moves.view_as(self.moves), parts=parts, means=means
        )

    def take(self, rows: Tensor | slice) -> "Rows":
        return Rows(*(part[rows] for part in self))

    def in_parts(self) -> list["Rows"]:
        columns = (part.split(ROWS_WEIGHED_AT_ONCE) for part in self)
        return [Rows(*parts) for parts in zip(*columns, strict=True)]

    @classmethod
    def joined(cls, parts: list["Rows"]) -> "Rows":
        return cls(*map(torch.cat, zip(*parts, strict=True)))


class RowReader:
    """Reads rows of some cases. In its methods, `case`, `origin` and `target` are `(rows, 1)`."""

    def __init__(self, cases: Cases) -> None:
        self.cases, self.setting, self.calendar = cases, cases.setting, cases.calendar
        self.summaries = Summaries(cases)

    def read(
        self, cases: NDArray, origins: NDArray, targets: NDArray, every_slot: bool = True
    ) -> Rows:
        """Without `every_slot`, the slots that are void in all these rows are left out."""
        view, summaries = self.setting.view, self.summaries
        case, origin, target = cases[:, None], origins[:, None], targets[:, None]
        series = self.cases.series[case]
        found = self.setting.lookups.analogs(series[:, 0], origins, targets)
        analogs = found.clip(0, origin - 1)
        is_valid = (found == analogs) & cells_at(view.is_real, series, analogs)
        slots = np.arange(analogs.shape[1], dtype=np.int32)
        # A row with no analog at all spreads its weights over the void slots, and needs them.
        if not every_slot and is_valid.any(axis=1).all():
            slots = slots[is_valid.any(axis=0)]
            analogs, is_valid = analogs.take(slots, axis=1), is_valid.take(slots, axis=1)
        scale = summaries.scale(case, origin)
        levels = [self.cases.levels.mean(case, origin, n) for n in self.cases.windows]
        steps = np.hstack([target, analogs])
        recent, lasting = (p.at(case, origin, steps) for p in self.cases.profiles[:2])
        effect = cells_at(self.cases.effect, case, steps)
        base = levels[2] + recent[:, :1] + effect[:, :1]
        values = cells_at(self.cases.adjusted, case, analogs) - recent[:, 1:] - levels[2]
        # A young series has no evidence against the panel's effects, so they cannot be undone.
        may_doubt = origin - self.cases.first[case] >= YOUNG_STEPS
        moves = [
            *self._level_moves(case, origin, target - analogs, levels),
            np.where(
                may_doubt, effect[:, 1:] - effect[:, :1], 0
            ),  # Back to the analog's own covariates,
            recent[:, 1:] - recent[:, :1],  # back to its own phase,
            lasting[:, :1] - lasting[:, 1:],  # and to the target's by the lasting profile.
            -cells_at(self.cases.surprise, case, analogs),
            self._panel_move(series, origin, target, analogs),
        ]
        facts = self._facts(series, origin, target, analogs)
        facts.append(self._mismatch(case, origin, target - analogs, scale))
        context = [np.arcsinh(part / scale) / 2 for part in (base, levels[2])]
        context += summaries.behaviour(case, origin, scale) + self._occasion(case, origin, target)
        order = OrderStatistics.at(self.cases, case, origin)
        context += np.hsplit(np.log(np.hstack([order.below, order.above]) / scale + 0.02), 6)
        parts = [*summaries.parts(case, origin, target), order.medians - levels[2]]
        local_facts, local_context = self._local(series[:, 0], origin, target, analogs)
        means = np.hstack(summaries.means(series, origin)) - view.as_shares(base)
        bend = (
            np.hstack([scale, np.tanh(base)]) if view.is_logarithmic else np.zeros((len(case), 2))
        )
        inverse = (1 / scale).astype(np.float32)
        return Rows(
            values=_tensor(values * inverse * is_valid),
            is_valid=torch.from_numpy(is_valid),
            steps=torch.from_numpy(analogs.astype(np.int32)),
            slots=torch.from_numpy(slots).expand(len(case), -1),
            moves=_stacked(moves, analogs.shape) * _tensor(inverse * is_valid)[..., None],
            facts=_stacked(facts, analogs.shape),
            parts=_tensor(np.hstack(parts) * inverse),
            means=_tensor(means * inverse / view.slope(base)),
            context=_stacked(context, case.shape)[:, 0],
            local_facts=_tensor(local_facts),
            local_context=_tensor(local_context),
            bend=_tensor(bend),
            base=torch.from_numpy(base[:, 0]),
            scale=torch.from_numpy(scale[:, 0]),
        )

    def _mismatch(self, case: NDArray, origin: NDArray, lags: NDArray, scale: NDArray) -> NDArray:
        """How far the latest steps differ in shape from those as long before the analog."""
        adjusted, latest = self.cases.adjusted, self.summaries.latest_steps(case, origin).T
        then = cells_at(adjusted, case, (latest[..., None] - lags).clip(0))
        misses = (cells_at(adjusted, case, latest[..., None]) - then).astype(np.float32)
        sizes = np.abs(misses - misses.mean(axis=0)).mean(axis=0) / scale.astype(np.float32)
        return np.where(
            latest[-1, :, None] - lags >= self.cases.first[case], np.log(sizes + 0.05), 0
        )

    def _level_moves(
        self, case: NDArray, origin: NDArray, lags: NDArray, levels: list[NDArray]
    ) -> list[NDArray]:
        """How each recent level differs from the one that came as long before the analog."""
        then, moves = origin - lags, []
        age = then - self.cases.first[case]
        sums = self.cases.levels
        end, in_phase = sums.before(case, then), lags % self.cases.short == 0
        for length, level in zip(self.cases.windows, levels, strict=True):
            is_usable = age >= length
            if length < self.cases.short:
                is_usable &= in_phase
            earlier = (end - sums.before(case, then - length)) / length
            moves.append(np.where(is_usable, level - earlier, 0))
        return moves

    def _panel_move(
        self, series: NDArray, origin: NDArray, target: NDArray, analogs: NDArray
    ) -> NDArray:
        """What puts the panel's way to the analog in place of the series' own, which is noisier."""
        if self.setting.members < 2:
            return np.zeros(analogs.shape)
        then, length = origin - (target - analogs), self.cases.windows[2]
        common = self.setting.common[analogs] - self.summaries.common_levels.mean(
            0 * series, then, length
        )
        values = cells_at(self.setting.view.values, series, analogs)
        alone = values - self.summaries.raw_levels.mean(series, then, length)
        return np.where(then - self.setting.view.first[series] >= length, common - alone, 0)

    def _facts(
        self, series: NDArray, origin: NDArray, target: NDArray, analogs: NDArray
    ) -> list[NDArray]:
        calendar, setting = self.calendar, self.setting
        lags = target - analogs
        scores = setting.design.future[..., :MOST_READ]
        distance = np.abs(scores[series, analogs] - scores[series, target]).sum(axis=2)
        is_weekend = calendar.weekday >= SATURDAY
        return [
            np.log((lags / self.cases.short).astype(np.float32)) / 3,
            np.log((origin - analogs).astype(np.float32)) / 4,
            lags % self.cases.short == 0,
            calendar.weekday[analogs] == calendar.weekday[target],
            is_weekend[analogs] == is_weekend[target],
            is_weekend[analogs],
            calendar.is_holiday[analogs] | calendar.is_year_end[analogs],
            cells_at(setting.events, series, analogs) == cells_at(setting.events, series, target),
            cells_at(setting.rarity, series, analogs) / 3,
            np.log1p(distance),
            cells_at(setting.view.values, series, analogs) == 0,
            origin - lags - setting.view.first[series] >= self.cases.windows[2],
        ]

    def _occasion(self, case: NDArray, origin: NDArray, target: NDArray) -> list:
        calendar, series, ahead = self.calendar, self.cases.series[case], target - origin + 1
        return [
            np.log(ahead) / 2,
            1 / ahead,
            np.log1p(ahead / self.cases.windows[2]),
            np.log(self.cases.short) / 3,
            *(calendar.kind == kind for kind in KINDS),
            *(self.setting.view.knee == knee for knee in KNEES.values()),
            np.log(min(self.setting.members, 32)) / 3,
            calendar.weekday[target] >= SATURDAY,
            calendar.is_holiday[target],
            calendar.holiday[target] > 0,
            calendar.is_year_end[target],
            calendar.is_year_end[origin - 1],
            cells_at(self.setting.rarity, series, target) / 3,
            cells_at(self.setting.rarity, series, origin - 1) / 3,
        ]

    def _local(
        self, series: NDArray, origin: NDArray, target: NDArray, analogs: NDArray
    ) -> tuple[NDArray, NDArray]:
        design, calendar, line = self.setting.design, self.calendar, series[:, None]
        scores = design.future[..., :MOST_READ]
        ahead = scores[line, target]
        recent_steps = (origin - 1 - np.arange(PAST_STEPS)).clip(0)
        angle = 2 * np.pi * calendar.time_of_day[target] / calendar.day
        context = [
            ahead[:, 0],
            design.past[line, recent_steps, :MOST_READ].reshape(len(series), -1),
            self.setting.statics[series],
            calendar.weekday[target] == np.arange(1, 7),
            np.sin(angle),
            np.cos(angle) - 1,
            np.sin(2 * angle),
        ]
        return scores[line, analogs] - ahead, np.hstack(context)


def local_widths(future: int, past: int, statics: int) -> tuple[int, int]:
    """How many local facts and how much local context so many covariates make."""
    future, past = min(future, MOST_READ), min(past, MOST_READ)
    return future, future + PAST_STEPS * past + statics + CALENDAR_CONTEXT


def blocks(count: int) -> list[NDArray]:
    """The numbers of so many rows, in the parts that are read together."""
    return np.array_split(np.arange(count), max(1, -(-count // ROWS_READ_AT_ONCE)))


def _tensor(values: NDArray) -> Tensor:
    return torch.from_numpy(np.ascontiguousarray(values, dtype=np.float32))


def _stacked(parts: list, shape: tuple[int, ...]) -> Tensor:
    stacked = np.empty((len(parts), *shape), dtype=np.float32)
    for place, part in enumerate(parts):
        stacked[place] = part
    return torch.from_numpy(stacked).movedim(0, -1).contiguous()
