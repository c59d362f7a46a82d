"""Distances between the rows of a batch."""

import math

import numpy as np
import torch
from torch import Tensor

from darts_cz.functional.gram import normalised

# Comparing all pairs of more rows than this would take longer than a training step.
MOST_COMPARED = 256
_MOST_READ = 4 * MOST_COMPARED  # Rows for the intrinsic dimension, whose cost is their square.
_FITTED_SHARE = 0.9  # As in TwoNN, which drops the largest ratios as outliers.
_ROUNDING = 1e-12  # Below this share of the mean, a squared distance is float64 rounding.


def squared_distances(z: Tensor) -> Tensor:
    """Return the `(..., batch, batch)` squared distances between the rows of each matrix."""
    # Centring keeps an offset from swallowing the differences in the product.
    centred = z.detach() - z.detach().mean(dim=-2, keepdim=True)
    gram = centred @ centred.mT
    norms = gram.diagonal(dim1=-2, dim2=-1)
    return (norms[..., None] + norms[..., None, :] - 2 * gram).clamp_min(0)


def intrinsic_dimension(z: Tensor) -> float:
    """Estimate the dimension of the rows' manifold by TwoNN (Facco et al. 2017), as FOMA does.

    The ratio of a point's second to its first neighbour's distance is Pareto distributed, with
    the dimension as its shape. That is the slope of a line through the origin, fitted to the
    lowest nine tenths of the ratios. Points that are repeated or tied are left out, and the result
    is infinite where too few remain. At most 1,024 rows are read.
    """
    if len(z) < 3:
        return torch.inf
    stride = math.ceil(len(z) / _MOST_READ)
    squared = squared_distances(normalised(z[::stride]))
    rounding = _ROUNDING * squared.mean().item()
    first, second = squared.topk(3, largest=False).values[:, 1:].numpy(force=True).T
    usable = (first > rounding) & (second - first > rounding)
    count = int(usable.sum())
    fitted = min(int(_FITTED_SHARE * count), count - 2)
    if fitted < 1:
        return torch.inf
    log_ratios = np.sort(np.log(second[usable] / first[usable]) / 2)[:fitted]
    survival = -np.log1p(-np.arange(1, fitted + 1) / count)
    return float(log_ratios @ survival / (log_ratios @ log_ratios))
