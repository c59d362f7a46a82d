"""Draws the rows that a network is trained on."""

from typing import NamedTuple

import numpy as np
import torch
from numpy.random import Generator
from numpy.typing import NDArray
from torch import Tensor

from darts_cz.analog.cases import Cases
from darts_cz.analog.design import Design
from darts_cz.analog.rows import RowReader, Rows, blocks
from darts_cz.analog.view import View

# A bound on the cells of the cases that are held at once.
MOST_CELLS = 2**20
MOST_CHECKPOINTS, FEWEST_CHECKPOINTS = 16, 4
# The chance of an origin grows with this power of its place in the series.
RECENCY = 1.0
# One wild row must not take over a batch.
LARGEST_WEIGHT, LARGEST_LABEL = 4.0, 1e3
# A row whose inputs are larger than this has less weight, since its gradient grows with them.
LARGEST_INPUT = 10.0


class Examples(NamedTuple):
    """Training rows, with their labels, the weights of their loss, and where the labels lie."""

    rows: Rows
    labels: Tensor
    weights: Tensor
    series: NDArray
    targets: NDArray

    @classmethod
    def joined(cls, parts: list["Examples"]) -> "Examples | None":
        if len(parts) < 2:
            return parts[0] if parts else None
        rows, labels, weights, series, targets = map(list, zip(*parts, strict=True))
        tensors = Rows.joined(rows), torch.cat(labels), torch.cat(weights)
        return cls(*tensors, np.concatenate(series), np.concatenate(targets))

    def before(self, ends: NDArray) -> "Examples | None":
        """Those whose label comes before its series' step in `ends`, if there are any."""
        kept = np.flatnonzero(self.targets < ends[self.series])
        if len(kept) in (0, len(self.targets)):
            return self if len(kept) else None
        picks = torch.from_numpy(kept)
        tensors = self.rows.take(picks), self.labels[picks], self.weights[picks]
        return Examples(*tensors, self.series[kept], self.targets[kept])


def checkpoints(view: View, design: Design) -> tuple[NDArray, NDArray, NDArray]:
    """Each case's series, and the origins that it serves. The last ones see all, and serve none."""
    count, length = view.is_real.shape
    steps = np.flatnonzero(view.is_real.any(axis=0))
    first, end = (steps[0], steps[-1] + 1) if len(steps) else (0, length)
    number = np.clip(MOST_CELLS // (count * length), FEWEST_CHECKPOINTS, MOST_CHECKPOINTS)
    if not design.terms.shape[2] + design.shared_terms.shape[1]:
        number = 1
    # Closer together toward the end, where most origins are drawn.
    shares = np.linspace(0, 1, number + 1) ** (1 / (1 + RECENCY))
    edges = np.unique(np.r_[first + 1, first + np.ceil(shares[1:] * (end - first))].astype(int))
    starts, ends = np.tile(edges, count), np.tile(np.r_[edges[1:], edges[-1]], count)
    return np.repeat(np.arange(count), len(edges)), starts, ends


def draw_examples(
    cases: Cases, starts: NDArray, ends: NDArray, horizon: int, count: int, rng: Generator
) -> Examples | None:
    """Each case serves the origins from its start to its end. `None` if there is no label."""
    view, panel = cases.setting.view, cases.setting.view.panel
    # A label is drawn first, and then how far ahead of its origin it lies.
    age = (np.arange(panel.calendar.length) - view.first[:, None]).clip(0)
    span = np.where(view.is_real, age, 0).max(axis=1, keepdims=True).clip(1)
    chances = view.is_real * (age / span) ** RECENCY * (age > 0) * (panel.sizes[:, None] > 0)
    if panel.weights is not None:
        chances = chances * panel.weights
    if not chances.any():
        return None
    cells = rng.choice(chances.size, count, p=(chances / chances.sum()).ravel())
    series, targets = np.divmod(np.sort(cells), panel.calendar.length)
    origins = targets - rng.integers(np.minimum(horizon, age[series, targets]))
    keys = cases.series * (panel.calendar.length + 1) + starts
    chosen = keys.searchsorted(series * (panel.calendar.length + 1) + origins, side="right") - 1
    reader = RowReader(cases)
    rows = Rows.joined([reader.read(chosen[i], origins[i], targets[i]) for i in blocks(count)])
    labels = (torch.from_numpy(view.values[series, targets]) - rows.base) / rows.scale
    # With these weights, the loss is in the data's units, over each series' usual change.
    worth = rows.scale.numpy() * view.slope(rows.base.numpy())
    usual = np.bincount(series, worth, len(panel)) / np.bincount(series, None, len(panel)).clip(1)
    weights = torch.from_numpy((worth / usual[series]).clip(max=LARGEST_WEIGHT)).float()
    inputs = torch.maximum(rows.parts.abs().amax(dim=1), rows.values.abs().mean(dim=1))
    weights /= (inputs / LARGEST_INPUT).clamp_min(1)
    return Examples(
        rows, labels.float().clamp(-LARGEST_LABEL, LARGEST_LABEL), weights, series, targets
    )
