"""Hidden layers and consistency on a plain network, against the formulas."""

import numpy as np
import pytest
import torch
from torch import nn
from torch.nn.functional import cross_entropy, mse_loss

from darts_cz import augmented_loss, consistency, d_aug, parse
from darts_cz.augmenters.core import draws


@pytest.fixture(autouse=True)
def fixed_lambda(monkeypatch):
    torch.manual_seed(0)
    monkeypatch.setattr(draws, "beta", lambda *_: 0.25)


def network():
    return nn.Sequential(nn.Linear(5, 7), nn.ReLU(inplace=True), nn.Linear(7, 2)).double()


def batch():
    return torch.randn(16, 5).double(), torch.randn(16, 2).double()


def row_map(z, lam=0.25, part="small"):
    u, s, _ = torch.linalg.svd(z.detach(), full_matrices=False)
    leading = u[:, : max(1, int((s.cumsum(0) <= 0.9 * s.sum()).sum()))]
    kept = leading @ leading.T
    rest = torch.eye(len(z)) - kept
    return kept + lam * rest if part == "small" else lam * kept + rest


def assert_same_loss_and_gradients(net, found, expected):
    torch.testing.assert_close(found, expected)
    for pair in zip(
        *(torch.autograd.grad(loss, net.parameters()) for loss in (found, expected)), strict=True
    ):
        torch.testing.assert_close(*pair)
        assert pair[0].abs().sum() > 0


@pytest.mark.parametrize("part", ["small", "large"])
@pytest.mark.parametrize("power", [0, 1, 2])
@pytest.mark.parametrize("labels", [True, False])
@pytest.mark.parametrize("where", ["input", "1"])
def test_every_variant_of_the_paper(where, labels, power, part):
    net, (x, y) = network(), batch()
    below, above = (nn.Identity(), net) if where == "input" else (net[:2], net[2:])
    hidden = below(x)
    mix = row_map(torch.cat([hidden, y], 1) if labels else hidden, part=part)
    expected = 0.25**power * mse_loss(above(mix @ hidden), mix @ y if labels else y)
    text = f"cz(where='{where}', labels={labels}, loss_power={power}, part={part})"
    assert_same_loss_and_gradients(net, augmented_loss(net, x, y, mse_loss, text), expected)


def test_inflating_scales_the_whole_batch_by_a_uniform_factor():
    x, y = batch()
    moved = [parse("cz(rho=0, inflate=1.5)")(x, y) for _ in range(200)]
    factors = torch.stack([torch.cat([a / x, b / y], 1).flatten() for a, b in moved])
    assert factors.std(1).max() < 1e-9 and 1 <= factors.min() < 1.02 and 1.48 < factors.max() <= 1.5


def test_each_place_is_drawn_equally_often():
    net, (x, y) = network(), batch()
    losses = [augmented_loss(net, x, y, mse_loss, "cz(where=[input, latent])") for _ in range(300)]
    _, counts = np.unique([loss.item() for loss in losses], return_counts=True)
    assert len(counts) == 3 and counts.min() > 70


def test_gradients_stay_finite_on_dead_and_repeated_activations():
    net, (x, y) = network(), batch()
    with torch.no_grad():
        net[0].bias[:4] = -99
    augmented_loss(net, x[:2].repeat(8, 1), y, mse_loss, "cz(where='1')").backward()
    assert net[0].weight.grad.isfinite().all() and net[0].weight.grad.abs().sum() > 0


def test_images_with_class_labels():
    net = nn.Sequential(nn.Conv2d(1, 3, 3), nn.ReLU(), nn.Flatten(), nn.Linear(108, 4))
    x, classes = torch.randn(16, 1, 8, 8), torch.arange(16) % 4
    plain = cross_entropy(net(x), classes)
    assert augmented_loss(net, x, classes, cross_entropy, None) == plain
    assert augmented_loss(net, x, classes, cross_entropy, "cz(where=latent, labels=False)") != plain
    assert (
        augmented_loss(net, x, torch.eye(4)[classes], cross_entropy, "mixup(where=latent)") != plain
    )
    with pytest.raises(ValueError, match="one-hot"):
        augmented_loss(net, x, classes, cross_entropy, "mixup(where=latent)")
    assert not any(layer._forward_hooks for layer in net)


@pytest.mark.parametrize("on", ["output", "0"])
def test_consistency_compares_with_the_real_pass_moved_the_same_way(on):
    net, (x, y) = network(), batch()
    mix, part = row_map(torch.cat([x, y], 1)), net if on == "output" else net[0]
    expected = mse_loss(net(x), y) + 3 * mse_loss(part(mix @ x), mix @ part(x))
    found = augmented_loss(net, x, y, mse_loss, consistency("cz", weight=3, on=on))
    assert_same_loss_and_gradients(net, found, expected)


@pytest.mark.parametrize("text", ["level", "scale + flip", "mixup", "cz(where=latent)"])
def test_a_model_that_follows_the_transform_pays_no_penalty(text):
    mean = nn.Sequential(nn.Identity(), nn.AdaptiveAvgPool1d(1))
    x, y = torch.randn(16, 5), torch.randn(16, 1)
    loss = augmented_loss(mean, x, y, mse_loss, f"consistency({text}, weight=100)")
    torch.testing.assert_close(loss, mse_loss(mean(x), y))


@pytest.mark.parametrize(
    ("text", "dimensions"), [("none", 0), ("level", 1), ("level + trend", 2), ("gaussian", 12)]
)
def test_d_aug(text, dimensions):
    assert d_aug(text, torch.randn(8, 12), torch.randn(8, 3)) == dimensions
    assert d_aug(text, torch.randn(8, 12)) == dimensions


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("cz(where=missing)", "no layer 'missing'. Its layers are: 0, 1"),
        ("cz(where=latent) + mixup(where=latent)", "at most one"),
        ("one_of(cz(where=latent), noise)", "at most one"),
        ("consistency(consistency(cz))", "at most one"),
        ("consistency(level, on=latent)", "cannot follow level"),
        ("cz(where=[])", "'input', 'latent'"),
    ],
)
def test_what_cannot_be_done_is_refused(text, message):
    with pytest.raises(ValueError, match=message):
        augmented_loss(network(), *batch(), mse_loss, text)


@pytest.mark.parametrize(
    "text", ["cz(where='latent')", "consistency(cz + noise, weight=2.0)", "cz(loss_power=1)"]
)
def test_calling_what_needs_a_network_points_to_augmented_loss(text):
    assert str(parse(text)) == text
    with pytest.raises(ValueError, match="augmented_loss"):
        parse(text)(*batch())


def test_labels_without_a_last_axis_are_not_broadcast():
    net, x = nn.Linear(5, 1, bias=False), torch.randn(16, 5)

    def flat_mse(output, labels):
        return mse_loss(output.flatten(), labels)

    assert augmented_loss(net, x, net(x).detach()[:, 0], flat_mse, "consistency(cz)") < 1e-10


def test_a_recurrent_layer_is_no_site():
    with pytest.raises(ValueError, match="no layer '0'"):
        augmented_loss(nn.Sequential(nn.LSTM(5, 2)), *batch(), mse_loss, "cz(where='0')")
