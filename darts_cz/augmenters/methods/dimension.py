"""How many dimensions of the input an augmenter perturbs."""

import torch
from torch import Tensor

from darts_cz.augmenters.core.base import Augmenter
from darts_cz.augmenters.core.text import parse
from darts_cz.augmenters.options.wrappers import Wrapper

# The rank can only show if there are more changed rows than an input has values. So this many
# rows are drawn for each value, and some more batches in case an augmenter skips rows.
ROWS_PER_VALUE = 4
EXTRA_DRAWS = 32
# Random numbers are drawn in float32, so anything smaller is their rounding.
RANK_TOLERANCE = 1e-6


def d_aug(augment: Augmenter | str, x: Tensor, y: Tensor | None = None) -> int:
    """Return the rank of the changes to `x`, over several draws (Yang et al. 2022).

    Consistency training can spare a linear model from learning that many of its dimensions.

    Parameters
    ----------
    x, y
        A batch, as an augmenter takes it. Without `y`, the input is augmented alone.
    """
    augmenter = parse(augment)
    generator = torch.Generator().manual_seed(0)
    if isinstance(augmenter, Wrapper):
        augmenter = augmenter.inner
    x = x.detach().double()
    draws = EXTRA_DRAWS + ROWS_PER_VALUE * x[0].numel() // len(x)
    y = x[:, :0] if y is None else y.double()
    changes = torch.cat([augmenter(x, y, generator)[0] - x for _ in range(draws)]).flatten(1)
    return int(torch.linalg.matrix_rank(changes, rtol=RANK_TOLERANCE))
