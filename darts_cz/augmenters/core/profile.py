"""What the training windows say about how much augmentation they can take."""

import math
from dataclasses import dataclass

import torch
from torch import Tensor

from darts_cz.augmenters.core.window import Window
from darts_cz.functional.precision import in_float64
from darts_cz.simulation.scales import plausible_range

# Bounds on the columns and rows of the linear forecast, so that fitting it stays cheap.
MAX_LAGS = 128
MAX_ROWS = 4096
# Under this share of the values, roughness is rounding. No real error is this many times it.
SMOOTH, NOISIEST = 1e-6, 1.5
# Widens an interval by about 5%, or under 2 points of a 90% band's coverage.
TOLERATED_ERROR = 0.3
# The ridge penalties that are tried, as powers of ten of the largest squared singular value.
LOWEST_PENALTY, HIGHEST_PENALTY, PENALTY_COUNT = -6, 1, 22
# These keep a division by zero away, in float32 and in float64.
TINY_SIZE, TINY_PENALTY = 1e-30, 1e-300


@dataclass(frozen=True)
class Profile:
    """A summary of the training data, read from a sample of its windows.

    Attributes
    ----------
    level_spread
        The standard deviation of the windows' means, or half the distance of the validation
        windows from them if that is more, counting at most one range of it.
    noise
        The one-step error of a linear forecast, as a share of the windows' roughness.
    weights
        That forecast's weights on the last steps of the target's input.
    """

    level_spread: float
    noise: float
    weights: Tensor

    @classmethod
    def of(cls, sample: Window, validation: Window | None = None) -> "Profile":
        sample = _without_outliers(sample)
        levels = sample.target.mean(dim=1)
        spread = _root_mean_square(levels - levels.mean(dim=0))
        if validation is not None:
            distance = _root_mean_square(validation.target.mean(dim=1) - levels.mean(dim=0))
            spread = max(spread, min(distance, 1.0) / 2)
        return cls(spread, *_linear_forecast(sample))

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
        batch_allowed = window.by_batch(allowed).flatten(1).norm(dim=1)
        batch_effect = window.by_batch(effect).flatten(1).norm(dim=1)
        batch_factor = _at_most(batch_allowed, batch_effect)[:, None, None, None]
        factor = (window.by_batch(factor) * batch_factor).flatten(0, 1)
        return window._replace(input_change=window.input_change * factor)


def _without_outliers(sample: Window) -> Window:
    """Put the median of each window in place of its values that lie far beyond all others."""
    target = sample.target.detach()
    cells = in_float64(target).flatten(0, 1)
    stride = 1 + len(cells) // MAX_ROWS
    if stride % 2 == 0:  # An even stride could skip every other step of each window.
        stride += 1
    bounds = plausible_range(cells[::stride].numpy(force=True))
    low, high = (torch.from_numpy(bound).to(target) for bound in bounds)
    plausible = (low <= target) & (target <= high)
    if plausible.all():
        return sample._replace(target=target)
    return sample._replace(
        target=target.where(plausible, target.median(dim=1, keepdim=True).values)
    )


def _at_most(allowed: Tensor, size: Tensor) -> Tensor:
    return (allowed / size.clamp_min(TINY_SIZE)).clamp_max(1)


def _root_mean_square(values: Tensor) -> float:
    return float(values.square().mean().sqrt())


def _linear_forecast(sample: Window) -> tuple[float, Tensor]:
    """Forecast one step, with one set of weights for all channels; return its error and them."""
    # After a gap the first label is not the next step, so the last input stands in for it.
    end = sample.input_end + 1 if sample.gap == 0 else sample.input_end
    count, _, channels = sample.target.shape
    stride = math.ceil(count * channels / MAX_ROWS)
    picked = torch.arange(0, count * channels, stride)
    row, channel = picked // channels, picked % channels
    roughness = _root_mean_square(sample.roughness()[row, 0, channel])
    if roughness <= SMOOTH * float(sample.target.abs().max()):
        return 0.0, torch.ones(1)
    steps = in_float64(sample.target[row, max(0, end - MAX_LAGS - 1) : end, channel])
    steps = steps - steps[:, :-1].mean(dim=1, keepdim=True)
    inputs = steps[:, :-1]
    lags = steps.shape[1] - 1
    if sample.covariates is not None:
        # What covariates explain, such as a promotion's spike, is not noise.
        recent = max(1, min(end, MAX_LAGS // 2 // sample.covariates.shape[2]))
        known = sample.covariates[row, end - recent : end, :MAX_LAGS].flatten(1).to(inputs)
        inputs = torch.cat([inputs, known - known.mean(dim=0)], dim=1)
    error, weights = _ridge(inputs, steps[:, -1])
    # The forecast also adds the input's mean back.
    return min(error / roughness, NOISIEST), weights[:lags] + (1 - weights[:lags].sum()) / lags


def _ridge(inputs: Tensor, labels: Tensor) -> tuple[float, Tensor]:
    """Fit a ridge regression, and return its generalised cross-validation error and weights."""
    left, values, right = torch.linalg.svd(inputs, full_matrices=False)
    shares = torch.logspace(
        LOWEST_PENALTY, HIGHEST_PENALTY, PENALTY_COUNT, dtype=values.dtype, device=values.device
    )
    penalties = values[0].square() * shares + TINY_PENALTY
    gains = values / (values.square() + penalties[:, None])
    projected = left.T @ labels
    residuals = labels - (gains * values * projected) @ left.T
    freedom = 1 - (gains * values).sum(dim=1) / len(labels)
    errors = residuals.square().mean(dim=1).sqrt() / freedom
    best = errors.argmin()
    return float(errors[best]), right.T @ (gains[best] * projected)
