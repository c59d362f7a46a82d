"""Spells in which a series behaves differently, as in a lockdown or after a new rival opens."""

from dataclasses import dataclass, field
from typing import Annotated

import torch
from torch import Tensor

from darts_cz.augmenters.core import draws
from darts_cz.augmenters.core.base import Augmenter, Chance
from darts_cz.augmenters.core.data import TrainingData
from darts_cz.augmenters.core.draws import Random
from darts_cz.augmenters.core.settings import SIZE, Search
from darts_cz.augmenters.core.window import Transform, Window

# An input has one spell, and one more for each of so many cycles.
CYCLES_FOR_A_SPELL, SHORTEST_CYCLE = 12, 7
# Only a short cycle, such as a week of days, has a pattern that shifts.
LONGEST_PATTERN = 12


@dataclass(frozen=True)
class Shock(Augmenter):
    """Shifts the level and the weekday pattern for a spell, which teaches when to trust the latest.

    A spell starts in the input. It ends there too, or lasts through the labels, so that the labels
    hold nothing that could not be foreseen.

    Parameters
    ----------
    scale
        The standard deviation of the level's shift, as a share of each channel's range.
    pattern
        The same for each step of the shortest cycle that the dates suggest.
    """

    with_likelihood = "unbounded"
    undoable = True
    reads_time = True

    scale: Annotated[float, SIZE, Search(0.03, 0.5, log=True)] = 0.15
    pattern: Annotated[float, SIZE, Search(0.005, 0.2, log=True)] = 0.03
    p: Chance = field(default=0.5, kw_only=True)

    def fit(self, data: TrainingData) -> int | None:
        periods = data.series[0].periods if data.series else ()
        return round(periods[0]) if periods else None

    def draw(self, window: Window, generator: Random) -> Transform:
        target, cycle = window.target, self.state or 1
        rows, _, channels = target.shape
        spells = 1 + window.input_end // (CYCLES_FOR_A_SPELL * max(cycle, SHORTEST_CYCLE))
        phases = cycle if cycle <= LONGEST_PATTERN else 1
        shifts = self.scale * draws.normal((rows, spells, 1, channels), target, generator)
        if phases > 1:
            shape = rows, spells, phases, channels
            shifts = shifts + self.pattern * draws.normal(shape, target, generator)
        steps = torch.arange(window.duration, device=target.device)
        passed = _edges_passed(window, spells, steps, generator)
        places = (passed // 2).clamp_max(spells - 1) * phases + steps % phases
        change = shifts.flatten(1, 2).gather(1, places[..., None].expand(-1, -1, channels))
        is_in_a_spell = passed[..., None] % 2 == 1
        change = window.without_gap(torch.where(is_in_a_spell, change, 0))
        return lambda other: other.plus(change)


def _edges_passed(window: Window, spells: int, steps: Tensor, generator: Random) -> Tensor:
    """`(rows, steps)`: how many starts and ends of spells each step has behind it."""
    shares = draws.uniform((len(window.target), 2 * spells + 1), window.target, generator)
    edges = shares[:, 1:].sort(dim=1).values * (window.input_end - 1)
    edges[:, -1] = torch.where(shares[:, 0] < 0.5, torch.inf, edges[:, -1])  # Half of them last.
    if window.probabilistic and window.overlaps:
        # Here each input is a label too, and a jump among the labels would widen the intervals.
        edges = torch.full_like(edges, torch.inf)
        edges[:, 0] = 0
    return torch.searchsorted(edges, steps.to(edges).repeat(len(edges), 1), right=True)
