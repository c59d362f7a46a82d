"""The code against the theory of augmentation, on linear models."""

from dataclasses import dataclass

import numpy as np
import pytest
import torch
from support import as_series, drop_in
from torch import nn
from torch.nn.functional import mse_loss

from darts_cz import Augmenter, augmented_loss, consistency, d_aug


def test_input_noise_is_a_penalty_on_the_gradient():
    torch.manual_seed(0)
    net, x, y = nn.Linear(6, 1), torch.randn(200_000, 6), torch.randn(200_000, 1)
    extra = augmented_loss(net, x, y, mse_loss, "gaussian(0.8)") - mse_loss(net(x), y)
    assert extra.item() == pytest.approx(0.8**2 * net.weight.square().sum().item(), rel=0.05)


def test_orbit_averaging_keeps_the_mean_and_lowers_the_variance():
    """White noise is as likely mirrored, so the invariance lemma holds for `flip`."""
    series = as_series(np.random.default_rng(0).normal(size=3000))
    model = drop_in("NLinearModel", normalize=False, trainer={"max_steps": 1}).fit(series)
    with torch.no_grad():
        # Undoing a flip mirrors the forecast, so only the part of a model that is even changes.
        model.model.layer.bias.fill_(1.0)

    def forecasts(augment):
        model.augment = augment
        return model.historical_forecasts(series, retrain=False).values()[:, 0]

    plain, mirrored = forecasts(None), forecasts("orbit(flip(p=1), copies=1)")
    averaged = forecasts("orbit(flip, copies=2)")
    orbit = np.stack([plain, mirrored])
    np.testing.assert_allclose(averaged, orbit.mean(0), atol=1e-5)
    assert averaged.mean() == pytest.approx(orbit.mean(), abs=1e-5)
    assert averaged.var() == pytest.approx(orbit.var() - orbit.var(0).mean(), rel=1e-3)
    assert averaged.var() < orbit.var() / 2


@dataclass(frozen=True)
class NoiseOnUnusedInputs(Augmenter):
    def draw(self, window, generator):
        noise = torch.randn(window.inputs.shape, generator=generator, dtype=torch.float64)
        noise[:, :4] = 0
        return lambda other: other.plus_input(noise)


def minimiser(x, y, augment):
    """One Newton step minimises a quadratic loss exactly."""
    net = nn.Linear(x.shape[1], 1, bias=False).double()
    loss = augmented_loss(net, x, y, mse_loss, augment)
    (gradient,) = torch.autograd.grad(loss, net.weight, create_graph=True)
    rows = [torch.autograd.grad(g, net.weight, retain_graph=True)[0] for g in gradient[0]]
    return net.weight[0].detach() - torch.linalg.solve(torch.cat(rows), gradient[0].detach())


def test_consistency_lowers_the_excess_risk_by_the_dimensions_that_it_perturbs():
    torch.manual_seed(0)
    n, d, augmenter = 100, 12, NoiseOnUnusedInputs()
    x, truth = torch.randn(n, d).double(), (torch.arange(d) < 4).double()
    assert d_aug(augmenter, x) == 8
    for augment, free in [(None, d), (consistency(augmenter, weight=1e4), d - 8)]:
        fits = (minimiser(x, x @ truth[:, None] + torch.randn(n, 1), augment) for _ in range(150))
        risk = np.mean([(x @ (fit - truth)).square().mean() for fit in fits])
        assert risk == pytest.approx(free / n, rel=0.15)
