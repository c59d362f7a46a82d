"""What the training windows say about how much augmentation they can take."""

from dataclasses import dataclass

import torch
from torch import Tensor

from darts_cz.augmenters.window import Window

MAX_LAGS = 128
MAX_ROWS = 4096
# Widens an interval by about 5%, or under 2 points of a 90% band's coverage.
TOLERATED_ERROR = 0.3


@dataclass(frozen=True)
class Profile:
    """A summary of the training data, read from a sample of its windows.

    Attributes
    ----------
    noise
        The one-step error of a linear forecast, as a share of the windows' roughness.
    weights
        That forecast's weights on the last steps of the input.
    """

    noise: float
    weights: Tensor

    @classmethod
    def of(cls, sample: Window) -> "Profile":
        # After a gap the first label is not the next step, so the last input stands in for it.
        end = sample.input_end + (sample.gap == 0)
        steps = sample.target.detach()[:, max(0, end - MAX_LAGS - 1) : end].cpu().double()
        rows = steps.transpose(1, 2).flatten(0, 1)
        every = -(-len(rows) // MAX_ROWS)
        rows = rows[::every]
        roughness = float(sample.roughness().flatten()[::every].square().mean().sqrt())
        if roughness == 0:
            return cls(noise=0.0, weights=torch.ones(1))
        rows = rows - rows[:, :-1].mean(dim=1, keepdim=True)
        error, weights = _ridge(rows[:, :-1], rows[:, -1])
        # The forecast also adds the input's mean back.
        weights = weights + (1 - weights.sum()) / len(weights)
        return cls(noise=error / roughness, weights=weights)

    def limit_input_change(self, window: Window) -> Window:
        """Shrink changes to the input until they cannot widen a likelihood's intervals much."""
        if window.input_change is None:
            return window
        change = window.input_change[:, : window.input_end]
        weights = self.weights.to(change)
        allowed = window.roughness() * (TOLERATED_ERROR * self.noise)
        # First each row, as if its change were white noise; then the batch, by its real effect.
        factor = _at_most(allowed, change.square().mean(1, keepdim=True).sqrt() * weights.norm())
        effect = weights @ (change * factor)[:, -len(weights) :]
        factor = factor * _at_most(allowed.norm(), effect.norm())
        return window._replace(input_change=window.input_change * factor)


def _at_most(allowed: Tensor, size: Tensor) -> Tensor:
    return (allowed / size.clamp_min(1e-30)).clamp_max(1)


def _ridge(inputs: Tensor, labels: Tensor) -> tuple[float, Tensor]:
    """Fit a ridge regression, and return its generalised cross-validation error and weights."""
    left, values, right = torch.linalg.svd(inputs, full_matrices=False)
    penalties = values[0].square() * torch.logspace(-6, 1, 22, dtype=values.dtype) + 1e-300
    gains = values / (values.square() + penalties[:, None])
    projected = left.T @ labels
    residuals = labels - (gains * values * projected) @ left.T
    freedom = 1 - (gains * values).sum(dim=1) / len(labels)
    errors = residuals.square().mean(dim=1).sqrt() / freedom
    best = errors.argmin()
    return float(errors[best]), right.T @ (gains[best] * projected)
