"""The network that adjusts and weighs a step's analogs, and spreads quantiles about the result."""

import torch
from torch import Tensor, nn
from torch.nn.functional import softplus

from darts_cz.analog.lookups import ANALOGS
from darts_cz.analog.rows import CONTEXT, FACTS, MEANS, MOVES, PARTS, Rows
from darts_cz.levels import LEVELS, MEAN_WEIGHTS, MEDIAN

WIDTH, HEADS, TOP_WIDTH = 32, 4, 128
# The mixes of the centre, the spread and the mean; an offset for each; and the quantiles' gaps.
OUTPUT_SIZES = [HEADS + 1, HEADS + 1, MEANS + 1, 3, len(LEVELS) - 1]
TRUST_IN_QUANTILES = 5.0  # As a logit: the mean starts as the one that they imply.
VOID = -1e4  # The logit of an analog that does not exist.


class AnalogNetwork(nn.Module):
    """A weighted mean stays sane outside the training range, where a free regression does not."""

    def __init__(self, local_facts: int = 0, local_context: int = 0) -> None:
        super().__init__()
        self.context = nn.Linear(CONTEXT + PARTS, TOP_WIDTH)
        self.deeper_context = nn.Linear(TOP_WIDTH, TOP_WIDTH)
        self.part_gates = nn.Linear(TOP_WIDTH, PARTS)
        self.context_to_analogs = nn.Linear(TOP_WIDTH, 2 * WIDTH)
        self.slots = nn.Parameter(0.3 * torch.randn(ANALOGS, WIDTH))
        self.first = nn.Linear(1 + MOVES + FACTS, WIDTH, bias=False)
        self.second = nn.Linear(WIDTH, WIDTH)
        self.gates = nn.Linear(WIDTH, MOVES + 1)
        self.third = nn.Linear(WIDTH + 2, WIDTH, bias=False)
        self.summary_to_analogs = nn.Linear(WIDTH + 2, WIDTH, bias=False)
        self.heads = nn.Linear(WIDTH, HEADS)
        self.top = nn.Sequential(
            nn.Linear(TOP_WIDTH + 2 * WIDTH + 3 * HEADS + 1, TOP_WIDTH),
            nn.ReLU(),
            nn.Linear(TOP_WIDTH, TOP_WIDTH),
            nn.ReLU(),
        )
        self.output = nn.Linear(TOP_WIDTH, sum(OUTPUT_SIZES))
        # These read what has a meaning in one panel only, so they start from zero.
        self.local_facts = nn.Parameter(torch.zeros(local_facts, WIDTH))
        self.local_context = nn.Parameter(torch.zeros(local_context, TOP_WIDTH))
        with torch.no_grad():
            self.gates.weight *= 0.1
            self.part_gates.weight *= 0.1
            self.output.weight *= 0.1

    def forward(self, rows: Rows) -> Tensor:
        """`(rows, OUTPUTS)`: the quantiles, and then the mean on the straightened scale."""
        context, smooth = self._context(rows)
        values, weights, summary = self._weigh(rows, context, smooth)
        means = (weights * values[:, None]).sum(dim=2)
        deviations = values[:, None] - means[..., None]
        sizes = (weights * deviations.abs()).sum(dim=2)
        # How far the analogs lean to one side: it tells spikes from dips.
        skews = (weights * _squashed(deviations)).sum(dim=2)
        candidates = torch.cat([means, smooth], dim=1)
        statistics = [_squashed(candidates), (sizes + 0.02).log(), skews]
        output = self.output(self.top(torch.cat([context, summary, *statistics], dim=1)))
        centre_mix, spread_mix, mean_mix, offsets, gaps = output.split(OUTPUT_SIZES, dim=1)
        spread = _mixed(spread_mix, torch.cat([sizes, torch.ones_like(smooth)], dim=1))
        centre = _mixed(centre_mix, candidates) + spread * offsets[:, :1]
        gaps = spread * softplus(gaps + offsets[:, 1:2])
        below = gaps[:, :MEDIAN].flip(1).cumsum(dim=1).flip(1)
        above = gaps[:, MEDIAN:].cumsum(dim=1)
        quantiles = torch.cat([centre - below, centre, centre + above], dim=1)
        straight = rows.straightened(quantiles.detach())
        implied = straight @ straight.new_tensor(MEAN_WEIGHTS)[:, None]
        implied = implied + 0.1 * offsets[:, 2:] * (straight[:, -1:] - straight[:, :1])
        mean_mix = mean_mix + mean_mix.new_tensor([TRUST_IN_QUANTILES] + [0] * MEANS)
        return torch.cat([quantiles, _mixed(mean_mix, torch.cat([implied, rows.means], 1))], dim=1)

    def attention(self, rows: Rows) -> Tensor:
        """`(rows, analogs)`: each analog's weight, as a mean over the heads."""
        return self._weigh(rows, *self._context(rows))[1].mean(dim=1)

    def _context(self, rows: Rows) -> tuple[Tensor, Tensor]:
        """What the network makes of each row as a whole, and its smooth forecast."""
        context = self.context(torch.cat([rows.context, _squashed(rows.parts)], dim=1))
        if len(self.local_context):
            context = context + rows.local_context @ self.local_context
        context = self.deeper_context(context.relu()).relu()
        return context, (self.part_gates(context) * rows.parts).sum(dim=1, keepdim=True)

    def _weigh(self, rows: Rows, context: Tensor, smooth: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Return the adjusted analogs, `(rows, HEADS, analogs)` weights, and a summary of them."""
        to_first, to_third = self.context_to_analogs(context)[:, None].chunk(2, dim=2)
        sizes = _squashed(torch.cat([(rows.values - smooth)[..., None], rows.moves], dim=2))
        slots = self.slots.index_select(0, rows.slots[0])
        hidden = self.first(torch.cat([sizes, rows.facts], dim=2)).add_(to_first).add_(slots)
        if len(self.local_facts):
            hidden = hidden + rows.local_facts @ self.local_facts
        hidden = self.second(hidden.relu_()).relu_()
        gates, logits = self.gates(hidden).split([MOVES, 1], dim=2)
        values = rows.values + (gates * rows.moves).sum(dim=2)
        void = torch.where(rows.is_valid, 0.0, VOID)[:, None]
        # A first mean lets each analog be judged by how far it lies from the others.
        first_weights = (logits.mT + void).softmax(dim=2)
        consensus = (first_weights[:, 0] * values).sum(dim=1, keepdim=True)
        apart = _squashed(values - consensus)[..., None]
        hidden = torch.cat([hidden, apart, apart.abs()], dim=2)
        first_summary = first_weights @ hidden
        hidden = self.third(hidden).add_(to_third + self.summary_to_analogs(first_summary)).relu_()
        weights = (self.heads(hidden).mT + (logits.mT + void)).softmax(dim=2)
        summary = (weights[:, :2] @ hidden).flatten(1)
        return values, weights, summary


def _mixed(logits: Tensor, candidates: Tensor) -> Tensor:
    return (logits.softmax(dim=1) * candidates).sum(dim=1, keepdim=True)


def _squashed(values: Tensor) -> Tensor:
    """About linear up to a few units, and bounded beyond."""
    return 4 * values / (4 + values.abs())


def loss_of(rows: Rows, outputs: Tensor, labels: Tensor, weights: Tensor) -> Tensor:
    """The pinball loss of the quantiles, and a squared error of the mean."""
    levels = outputs.new_tensor(LEVELS)
    misses = labels[:, None] - outputs[:, :-1]
    pinball = torch.maximum(levels * misses, (levels - 1) * misses).mean(dim=1)
    # In units of the band's width, so that one wild series does not take over.
    ends = torch.stack([outputs[:, 0], outputs[:, -2], labels], dim=1).detach()
    low, high, straight = rows.straightened(ends).unbind(dim=1)
    width = high - low + 1
    squares = nn.functional.huber_loss(outputs[:, -1] / width, straight / width, "none", delta=5.0)
    return (weights * (2 * pinball + 0.3 * squares)).mean()
