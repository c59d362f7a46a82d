"""What a series' history says as a whole: its levels, trends and profiles, and how it behaves.

`case`, `origin` and `target` are `(rows, 1)` throughout, and so is each result.
"""

import numpy as np
from numpy.typing import NDArray

from darts_cz.analog.cases import Cases
from darts_cz.analog.sums import Echo, RunningSums, cells_at, sums_of_changes

# The unit of a row is at least this share of the series' size.
SMALLEST_SCALE = 1e-4
EFFECT_PART = 0  # The place of the change of effect among the parts.
WHOLE_HISTORY, YOUNG_STEPS = 2**30, 21


class Summaries:
    def __init__(self, cases: Cases) -> None:
        self.cases, self.calendar = cases, cases.calendar
        view, common, short = cases.setting.view, cases.setting.common, cases.short
        _, _, self.cycle, self.longest = cases.windows
        self.steps = cases.changes(1)
        self.seasonal = cases.changes(short) if short > 1 else self.steps
        self.weekly = cases.changes(cases.long) if cases.long > short else self.seasonal
        self.squares = cases.changes(short, power=2)
        self.misses = self._misses()
        self.rises = RunningSums(cases.surprise > 0, cases.first)
        smooth, slow = (cases.levels.trailing(n) for n in (self.cycle, self.longest))
        self.drifts = [
            sums_of_changes(smooth, cases.first, lag) for lag in (self.cycle, self.longest)
        ]
        year = self.calendar.year
        self.echoes = [Echo(part, cases.first, year) for part in (cases.surprise, smooth - slow)]
        self.echoes.append(Echo(slow - cases.levels.trailing(4 * self.longest), cases.first, year))
        # These are by series, and not by case.
        self.raw_levels = RunningSums(view.values, view.first)
        self.shares = RunningSums(view.shares, view.first)
        self.raw_changes = sums_of_changes(view.values, view.first, short)
        self.zeros = RunningSums(view.values == 0, view.first)
        self.apart = sums_of_changes(view.values - common, view.first, short)
        self.common_levels = RunningSums(common[None], np.zeros(1, dtype=int))
        swings = self.common_levels.trailing(short) - self.common_levels.trailing(self.longest)
        self.common_echo = Echo(swings, self.common_levels.first, year)

    def scale(self, case: NDArray, origin: NDArray) -> NDArray:
        """The usual change over a cycle, lately and over a longer time."""
        lately, usually = (self.seasonal.mean(case, origin, n * self.longest) for n in (1, 8))
        age = origin - self.cases.first[case]
        steps = self.steps.mean(case, origin, 8 * self.longest)
        scale = np.where(age > self.cases.short + 2, (lately + usually) / 2, steps)
        # A few values that happen to be alike do not make a series calm.
        doubt = np.abs(self.cases.levels.mean(case, origin, self.longest)) / age.clip(1) ** 2 / 4
        return scale + doubt + SMALLEST_SCALE

    def latest_steps(self, case: NDArray, origin: NDArray) -> NDArray:
        """`(rows, 6)` steps, from the last one back through about a cycle."""
        steps = origin - 1 - max(1, self.cycle // 6) * np.arange(6)
        return np.maximum(steps, self.cases.first[case])

    def parts(self, case: NDArray, origin: NDArray, target: NDArray) -> list[NDArray]:
        """What a smooth forecast may add to the last cycle's level and the recent profile."""
        cases, latest = self.cases, self.latest_steps(case, origin)
        level = cases.levels.mean(case, origin, self.cycle)
        lengths = self.longest, 4 * self.longest, 13 * self.longest
        parts = [self._change_of_effect(case, origin, target)]
        parts += [cases.levels.mean(case, origin, length) - level for length in lengths]
        steps = np.hstack([target, target - 1, target + 1, latest])
        recent, lasting, settled = (p.at(case, origin, steps) for p in cases.profiles)
        values = cells_at(cases.adjusted, case, latest) - level
        for profile in (recent, settled):
            # The latest level, once this profile is taken out of the values.
            rest = values - profile[:, 3:]
            parts += [rest[:, :count].mean(axis=1, keepdims=True) for count in (1, 2, 6)]
        parts += [
            recent[:, :1],
            lasting[:, :1] - recent[:, :1],
            settled[:, :1] - recent[:, :1],
            settled[:, 1:3].mean(axis=1, keepdims=True) - settled[:, :1],
        ]
        return parts + self._trends(case, origin, target) + self._years(case, origin, target)

    def behaviour(self, case: NDArray, origin: NDArray, scale: NDArray) -> list[NDArray]:
        """Its noise at several lags and times, its skew, its zeros, and how its years agree."""
        series, cycle, longest = self.cases.series[case], self.cycle, self.longest
        surprises, their_changes, *_ = self.misses
        age = origin - self.cases.first[case]
        sizes = [
            self.seasonal.mean(case, origin, cycle),
            self.seasonal.mean(case, origin, longest),
            self.steps.mean(case, origin, cycle),
            self.steps.mean(case, origin, 4 * longest),
            self.weekly.mean(case, origin, 4 * longest),
            np.sqrt(self.squares.mean(case, origin, 8 * longest).clip(0)),
            self.raw_changes.mean(series, origin, 8 * longest),
            self.apart.mean(series, origin, 8 * longest),
            *(drift.mean(case, origin, 13 * longest) for drift in self.drifts),
            *(misses.mean(case, origin, 8 * longest) for misses in self.misses),
            *(misses.mean(case, origin, longest) for misses in (surprises, their_changes)),
        ]
        return [
            *(np.log(size.clip(0) / scale + 0.02) for size in sizes),
            np.log(scale) / 3,
            4 * (self.rises.mean(case, origin, 8 * longest) - 0.5),
            *(self.zeros.mean(series, origin, n) for n in (cycle, longest, 8 * longest)),
            np.log(age.clip(1, 2**15) / cycle) / 3,
            *(3 * echo.at(case, origin) for echo in self.echoes),
            3 * self.common_echo.at(0 * case, origin),
            (age / self.calendar.year - 1).clip(0, 2),
        ]

    def means(self, series: NDArray, origin: NDArray) -> list[NDArray]:
        """Plain means in shares of the series' size: what a slow mover is expected to sell."""
        lengths = self.cycle, self.longest, 8 * self.longest
        return [self.shares.mean(series, origin, length) for length in lengths]

    def _misses(self) -> list[RunningSums]:
        """How far a few simple forecasts have missed, which tells how long a surprise lasts."""
        cases, first, short = self.cases, self.cases.first, self.cases.short
        surprise, begun = cases.surprise, first + self.calendar.surprise_cycle
        # The mean of the last three cycles: alone, and then moved by an earlier surprise.
        misses = [RunningSums(np.abs(surprise), begun)]
        for lag in (1, max(2, self.cycle // 4), self.cycle):
            misses.append(sums_of_changes(surprise, begun, lag))
        # The last cycle, moved by its rise from the one before, or by the latest step's.
        rises = np.zeros_like(surprise)
        rises[:, short:] = cases.adjusted[:, short:] - cases.adjusted[:, :-short]
        return misses + [sums_of_changes(rises, first + short, lag) for lag in (short, 1)]

    def _change_of_effect(self, case: NDArray, origin: NDArray, target: NDArray) -> NDArray:
        with_effects = self.raw_levels.mean(self.cases.series[case], origin, self.cycle)
        lately = with_effects - self.cases.levels.mean(case, origin, self.cycle)
        change = cells_at(self.cases.effect, case, target) - lately
        return np.where(origin - self.cases.first[case] >= YOUNG_STEPS, change, 0)

    def _trends(self, case: NDArray, origin: NDArray, target: NDArray) -> list[NDArray]:
        """The rise from the last cycle to the target, at the slope of a short or a long past."""
        levels, short = self.cases.levels, self.cases.short
        age, ahead = origin - self.cases.first[case], target - origin + (self.cycle + 1) / 2
        trends = []
        for most in (short * -(-2 // short), self.cycle, self.longest, WHOLE_HISTORY):
            half = np.minimum(age // 2, most) // short * short
            rise = levels.mean(case, origin, half) - levels.mean(case, origin - half, half)
            # A slope is not drawn out much further than it was measured.
            trends.append(rise * np.minimum(ahead / half.clip(1), 4))
        return trends

    def _years(self, case: NDArray, origin: NDArray, target: NDArray) -> list[NDArray]:
        """How the level moved between the same dates in each of the last two years."""
        levels, year, first = self.cases.levels, self.calendar.year, self.cases.first[case]
        width = 3 if self.calendar.kind in ("weeks", "months") else self.cycle
        moves = []
        for lag in (year, 2 * year):
            end = np.minimum(target - lag + (width + 1) // 2, origin)
            move = levels.mean(case, end, width) - levels.mean(case, origin - lag, self.cycle)
            moves.append(np.where(origin - lag - first >= self.cycle, move, 0))
        return moves
