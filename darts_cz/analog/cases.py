"""Series less their effects, with the running sums from which rows are read.

A case is one series under the effects that were known at one origin. It serves that origin and
later ones, so that no row has seen its own label.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from darts_cz.analog.design import Design
from darts_cz.analog.lookups import Lookups
from darts_cz.analog.sums import Profile, RunningSums, sums_of_changes
from darts_cz.analog.view import View

# How many cycles make the recent profile, the lasting one and the settled one, by the kind of step.
PROFILE_CYCLES = {
    "hours": (7, 4, 26),
    "days": (5, 14, 52),
    "weeks": (1, 2, 6),
    "months": (2, 4, 12),
    "other": (4, 8, 24),
}


@dataclass(frozen=True)
class Setting:
    """What all cases of one view share.

    Attributes
    ----------
    events
        `(series, steps)`: a number for each step's holiday and flags.
    rarity
        `(series, steps)`: minus the logarithm of how often its rarest flag is so.
    common
        `(steps,)`: the path that the panel's series follow together.
    members
        How many series that path is made of.
    statics
        `(series, covariates)` standard scores.
    """

    view: View
    design: Design
    lookups: Lookups
    events: NDArray
    rarity: NDArray
    common: NDArray
    members: int
    statics: NDArray


class Cases:
    def __init__(self, setting: Setting, series: NDArray, effects: NDArray) -> None:
        """`effects` are each case's `(cases, terms)` coefficients."""
        self.setting, self.series = setting, series
        view, design = setting.view, setting.design
        self.calendar, self.first = view.panel.calendar, view.first[series]
        self.short, self.long = self.calendar.cycles
        width = design.terms.shape[2]
        self.effect = effects[:, width:] @ design.shared_terms.T
        for index in np.unique(series) if width else ():
            cases = np.flatnonzero(series == index)
            self.effect[cases] += effects[cases, :width] @ design.terms[index].T
        bridged = np.take_along_axis(self.effect, view.sources[series], axis=1)
        self.adjusted = view.values[series] - bridged
        self.levels = RunningSums(self.adjusted, self.first)
        cycles = zip(
            (self.short, self.long, self.long), PROFILE_CYCLES[self.calendar.kind], strict=True
        )
        self.profiles = [Profile(self.adjusted, self.levels, *pair) for pair in cycles]

    @cached_property
    def windows(self) -> tuple[int, int, int, int]:
        """The lengths of four recent levels. The last two are whole cycles."""
        cycle = self.short * -(-6 // self.short)
        longest = self.long if self.calendar.kind == "hours" else 4 * cycle
        return 1, max(2, min(self.short // 6, 8)), cycle, longest

    @cached_property
    def surprise(self) -> NDArray:
        """How far each value lay from the mean of those one, two and three cycles before it."""
        cycle = self.calendar.surprise_cycle
        age = np.arange(self.calendar.length) - self.first[:, None]
        earlier = np.zeros_like(self.adjusted)
        for lag in (cycle, 2 * cycle, 3 * cycle):
            earlier[:, lag:] += np.where(age[:, lag:] >= lag, self.adjusted[:, :-lag], 0)
        count = (age // cycle).clip(0, 3)
        return np.where(count > 0, self.adjusted - earlier / count.clip(1), 0)

    def changes(self, lag: int, power: int = 1) -> RunningSums:
        """The sums of the sizes of the changes over a lag."""
        return sums_of_changes(self.adjusted, self.first, lag, power)
