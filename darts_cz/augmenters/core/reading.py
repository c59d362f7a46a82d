"""Which cells of a window a model reads, and how it learns from them."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from darts_cz.augmenters.core.window import Window


class Reading(NamedTuple):
    """By default, a network's: it reads every input, and trains on augmented windows alone.

    Attributes
    ----------
    target_cells, covariate_cells
        `(2, features)`: the steps and the channels that a regression model's lags pick.
    label_steps
        The steps that it forecasts, if not all those after the input.
    is_linear
        Whether it is a plain linear regression.
    augmented_share
        The share of its training rows that are augmented.
    """

    target_cells: Tensor | None = None
    covariate_cells: Tensor | None = None
    label_steps: Sequence[int] | None = None
    is_linear: bool = False
    augmented_share: float = 1.0

    def features_in(self, window: Window) -> Tensor:
        """`(rows, features)`."""
        features = [_cells(window.inputs, self.target_cells)]
        if window.covariates is not None:
            features.append(_cells(window.covariates, self.covariate_cells))
        return torch.cat(features, dim=1)

    def channels_in(self, window: Window) -> Tensor:
        """For each feature, the target's channel that it comes from, or -1 for a covariate."""
        target = torch.arange(window.target.shape[2]).expand(1, *window.target.shape[1:])
        covariates = None
        if window.covariates is not None:
            covariates = torch.full((1, *window.covariates.shape[1:]), -1)
        return self.features_in(window._replace(target=target, covariates=covariates))[0]

    def labels_in(self, window: Window) -> Sequence[int]:
        return self.label_steps or range(window.input_end, window.target.shape[1])


def _cells(values: Tensor, cells: Tensor | None) -> Tensor:
    return values.flatten(1) if cells is None else values[:, cells[0], cells[1]]
