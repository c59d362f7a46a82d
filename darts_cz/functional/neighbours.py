"""Distances between the rows of a batch."""

import torch
from torch import Tensor

# Comparing all pairs of more rows than this would take longer than a training step.
MOST_COMPARED = 256


def squared_distances(z: Tensor) -> Tensor:
    """Return the `(batch, batch)` squared distances between the rows of a matrix."""
    # Centring keeps an offset from swallowing the differences in the product.
    centred = z.detach() - z.detach().mean(dim=0)
    gram = centred @ centred.T
    norms = gram.diagonal()
    return (norms[:, None] + norms - 2 * gram).clamp_min(0)


def intrinsic_dimension(z: Tensor) -> float:
    """Estimate the dimension of the rows' manifold by TwoNN (Facco et al. 2017).

    The ratio of a point's second to its first neighbour's distance is Pareto distributed, with
    the dimension as its shape. This is the maximum-likelihood shape; infinite where the rows are
    too few or too alike to tell. At most 1,024 rows are read.
    """
    if len(z) < 3:
        return torch.inf
    squared = squared_distances(z[:: -(-len(z) // (4 * MOST_COMPARED))])
    repeated = squared <= 8 * torch.finfo(z.dtype).eps * squared.mean()
    first, second = squared.masked_fill(repeated, torch.inf).topk(2, largest=False).values.T
    log_ratios = (second / first).log() / 2
    usable = log_ratios.isfinite()
    total = float(log_ratios.where(usable, 0).sum())
    return int(usable.sum()) / total if total > 0 else torch.inf
