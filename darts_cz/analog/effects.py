"""The effects of covariates and holidays: a ridge regression for each series, at any origin.

The target and the terms first lose their season and their recent level, so the effects come
from how they change together. Each series' effects are shrunk toward those of the panel.
"""

from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from darts_cz.analog.design import Design
from darts_cz.analog.view import View, along_phase

# The season is the mean of this many earlier cycles, and the level that of at least these steps.
CYCLES, SHORTEST_LEVEL = 4, 8
# A step counts half as much after this many cycles of hours, or years of longer steps.
HALF_LIFE = {"hours": 120, "days": 100, "weeks": 150, "months": 12, "other": 300}
# The prior variance of an effect, as a share of the noise's: at first, and once it has been seen.
FIRST_PRIOR, SMALLEST_PRIOR = 10.0, 0.01
# A series' effect differs from the panel's by about this share of it, and this share of the noise.
SPREAD_OF_EFFECTS, SPREAD_IN_NOISE = 0.4, 0.12
MOST_CELLS = 2**22


class Moments(NamedTuple):
    """`(cases, terms + 1, terms + 1)` sums of products, the target's last, and their weights."""

    products: Tensor
    counts: Tensor

    def noise(self, effects: Tensor) -> Tensor:
        """The mean squared residual under `(cases, terms)` effects."""
        weights = torch.cat([-effects, torch.ones_like(self.counts[:, None])], dim=1)
        squares = torch.einsum("ci,cij,cj->c", weights, self.products, weights)
        return squares.clamp_min(0) / self.counts.clamp_min(1) + 1e-8


def moments_at(view: View, design: Design, series: NDArray, origins: NDArray) -> Moments:
    """The moments of each case: a series, and the origin before which it is read."""
    calendar = view.panel.calendar
    width = design.terms.shape[2] + design.shared_terms.shape[1] + 1
    products = torch.zeros(len(series), width, width, dtype=torch.float64)
    counts = torch.zeros(len(series), dtype=torch.float64)
    decay = 0.5 ** (1 / (HALF_LIFE[calendar.kind] * calendar.cycles[0]))
    distinct = np.unique(series)
    for group in np.array_split(
        distinct, 1 + len(distinct) * calendar.length * width // MOST_CELLS
    ):
        if not len(group):
            continue
        surprises, counted = _surprises(view, design, group)
        cases = np.flatnonzero(np.isin(series, group))
        total = torch.zeros(len(group), width, width, dtype=torch.float64)
        count, done = torch.zeros(len(group), dtype=torch.float64), 0
        for origin in np.unique(origins[cases]).tolist():
            weights = counted[:, done:origin] * decay ** torch.arange(origin - done, 0, -1)
            block, kept = surprises[:, done:origin], decay ** (origin - done)
            total = kept * total + (block * weights[..., None]).mT @ block
            count, done = kept * count + weights.sum(dim=1), origin
            wanted = cases[origins[cases] == origin]
            places = group.searchsorted(series[wanted])
            products[wanted], counts[wanted] = total[places], count[places]
    # Neighbouring hours err alike, so they tell less than their number suggests.
    return Moments(products / calendar.day**0.5, counts / calendar.day**0.5)


def pooled_effects(moments: Moments) -> Tensor:
    """The `(terms,)` effects of all these cases together. A weak one is shrunk to about zero."""
    effects = moments.products.new_zeros(moments.products.shape[1] - 1)
    prior = torch.full_like(effects, FIRST_PRIOR)
    for _ in range(3):
        noise = moments.noise(effects.expand(len(moments.counts), -1))
        usual = noise.median()
        # A quiet series counts for more, within limits. All share the same days, so together they
        # tell less than their number suggests.
        weights = (usual / noise).clamp_max(4) / len(noise) ** 0.4
        products = torch.einsum("c,cij->ij", weights, moments.products)
        gram = products[:-1, :-1] + torch.diag(1 / prior)
        effects = torch.linalg.solve(gram, products[:-1, -1])
        prior = (effects.square() / usual + SMALLEST_PRIOR).clamp_max(1e4)
    return effects


def own_effects(moments: Moments, pooled: Tensor) -> Tensor:
    """Each case's `(cases, terms)` effects, about the `(cases, terms)` pooled ones."""
    noise = moments.noise(pooled)[:, None]
    prior = (SPREAD_OF_EFFECTS * pooled).square() / noise + SPREAD_IN_NOISE**2
    penalties = 1 / prior.clamp_max(1e3)
    gram = moments.products[:, :-1, :-1] + torch.diag_embed(penalties)
    return torch.linalg.solve(gram, moments.products[:, :-1, -1] + penalties * pooled)


def _surprises(view: View, design: Design, series: NDArray) -> tuple[Tensor, Tensor]:
    """The terms and the target, less what their past foretold; and which steps count."""
    calendar = view.panel.calendar
    short, cycle = calendar.cycles[0], calendar.surprise_cycle
    terms = design.terms_of(series)[np.arange(len(series))[:, None], view.sources[series]]
    table = np.concatenate([terms, view.values[series, :, None]], axis=2, dtype=np.float32)
    age = np.arange(calendar.length) - view.first[series, None]
    table -= table[np.arange(len(series)), view.first[series]][:, None]  # Zero before the start.
    if cycle > 1:
        table = _less_earlier_mean(table, age, cycle, CYCLES)
        age = age - cycle
        table[age < 0] = 0
    level = SHORTEST_LEVEL if calendar.kind != "hours" else 3 * short
    table = _less_earlier_mean(table, age, 1, max(level, short))
    counted = view.is_real[series] & (age > 0)
    return torch.from_numpy(table), torch.from_numpy(counted).float()


def _less_earlier_mean(table: NDArray, age: NDArray, cycle: int, count: int) -> NDArray:
    """Subtract the mean of up to `count` values that are whole cycles earlier."""
    sums = along_phase(np.add, table, cycle)
    reach = cycle * (count + 1)
    earlier = sums - table
    earlier[:, reach:] -= sums[:, :-reach]
    earlier /= (age // cycle).clip(1, count)[..., None].astype(np.float32)
    return table - earlier
