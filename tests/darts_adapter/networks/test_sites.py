"""Hidden layers and consistency in Darts' networks."""

from unittest import mock

import numpy as np
import pytest
import torch
from darts.utils.likelihood_models.torch import GaussianLikelihood, PoissonLikelihood
from support import SIZES, as_series, drop_in, seasonal, weights

from darts_cz import Mixup, Window, parse
from darts_cz.augmenters.core import draws
from darts_cz.darts_adapter.data.batches import BatchSource
from darts_cz.darts_adapter.networks.network import DartsNetwork
from darts_cz.darts_adapter.networks.sites import sites_of
from darts_cz.training.hooks import LayerAugmenter

LINEAR = ["DLinearModel", "NLinearModel"]
DEEP = [name for name in SIZES if name not in LINEAR]
UNFUSED = {"optimizer_kwargs": {"fused": False}}


def covariates_for(model):
    kind = "future" if model.supports_future_covariates else "past"
    return {f"{kind}_covariates": seasonal(seed=1)}


@pytest.mark.parametrize(
    ("name", "options"),
    [(name, {}) for name in DEEP]
    + [("NBEATSModel", {"generic_architecture": False, "num_blocks": 3})],
)
def test_nothing_bypasses_a_site(name, options):
    """Swap whole rows at a layer, and the output is that of the swapped inputs."""

    class Swap(Mixup):
        def draw(self, window, generator):
            return lambda other: other.mapped(lambda values: values.roll(1, dims=0))

    model = drop_in(name, **options)
    covariates = covariates_for(model)
    module = model.fit(seasonal(), **covariates).model.eval()
    both = {"past_covariates": None, "future_covariates": None} | covariates
    dataset = model._build_train_dataset(
        seasonal(), **both, sample_weight=None, max_samples_per_ts=8
    )
    batch = BatchSource(dataset, None).sample()
    expected = module(batch.to_module_input()).prediction.roll(1, dims=0)
    window = Swap().window_for(batch.past_target, batch.future_target)
    sites = sites_of(model, module)[0]
    assert sites
    for site in sites.values():
        with site.mixed(LayerAugmenter(Swap(), window, None)):
            found = module(batch.to_module_input()).prediction
        torch.testing.assert_close(found, expected, atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize("name", DEEP)
@pytest.mark.parametrize("augment", ["cz(2, where=latent)", "consistency(cz(2), on=latent)"])
def test_gradients_reach_every_layer_and_no_hook_outlives_the_fit(name, augment):
    series = as_series(np.r_[np.zeros(40), seasonal(40).values()[:, 0]])
    model, plain = drop_in(name, augment=augment, **UNFUSED).fit(series), drop_in(name).fit(series)
    assert weights(model).isfinite().all() and not torch.equal(weights(model), weights(plain))
    for ours, theirs in zip(model.model.parameters(), plain.model.parameters(), strict=True):
        assert (ours.grad is None) == (theirs.grad is None)
    assert not any(m._forward_hooks or m._forward_pre_hooks for m in model.model.modules())
    assert torch.equal(weights(model), weights(model.untrained_model().fit(series)))
    model.save("model.pt")
    assert type(model).load("model.pt").augment == parse(augment)


@pytest.mark.parametrize("augment", ["cz(p=0, where=[input, latent])", "consistency(cz, weight=0)"])
@pytest.mark.parametrize("likelihood", [None, GaussianLikelihood()])
def test_the_own_step_is_darts_step_when_nothing_changes(augment, likelihood):
    options = {"likelihood": likelihood, "use_reversible_instance_norm": True, **UNFUSED}
    ours, theirs = (
        weights(drop_in(augment=one, **options).fit(seasonal(), sample_weight="linear"))
        for one in (augment, None)
    )
    torch.testing.assert_close(ours, theirs, atol=1e-5, rtol=0)


@pytest.mark.parametrize("augment", ["mixup(5, where=latent)", "consistency(mixup(5) + level)"])
def test_under_instance_norm_a_series_size_does_not_matter_to_the_others(augment):
    """Labels are mixed in the units that the hidden layers see."""
    losses = []
    for offset in (0, 1e3):
        model = drop_in(augment=augment, use_reversible_instance_norm=True, batch_size=200)
        model.fit([seasonal(dtype=np.float64), seasonal(seed=1, dtype=np.float64) + offset])
        losses.append(model.trainer.callback_metrics["train_loss"].item())
    assert losses[0] == pytest.approx(losses[1], rel=1e-4)


def test_a_label_with_no_weight_does_not_reach_a_hidden_layer():
    counts = as_series(np.arange(80) < 79)
    first, second = (
        drop_in(augment="cz(2, where=latent)").fit(
            as_series(np.r_[seasonal(79).values()[:, 0], sentinel]), sample_weight=counts
        )
        for sentinel in (-50, 1e4)
    )
    assert torch.equal(weights(first), weights(second))


def test_the_loss_is_weighted_by_lambda(monkeypatch):
    monkeypatch.setattr(draws, "beta", lambda *_: 0.5)
    first, second = (
        drop_in(augment=text, optimizer_cls=torch.optim.SGD, optimizer_kwargs={"lr": rate})
        for text, rate in [("cz(loss_power=2)", 0.04), ("cz", 0.01)]
    )
    torch.testing.assert_close(weights(first.fit(seasonal())), weights(second.fit(seasonal())))


@pytest.mark.parametrize("augment", ["cz(where=latent)", "consistency(cz + level)"])
def test_mixed_precision(augment):
    model = drop_in(augment=augment, trainer={"precision": "bf16-mixed"}).fit(seasonal())
    assert weights(model).isfinite().all()


def test_refusals():
    for name in LINEAR:
        with pytest.raises(ValueError, match="no hidden layer"):
            drop_in(name, augment="cz(where=latent)")
    with pytest.raises(ValueError, match="labels invalid"):
        drop_in(augment="cz(where=latent)", likelihood=PoissonLikelihood())
    with pytest.raises(ValueError, match=r"layers are: res_blocks\.0"):
        drop_in("TCNModel", augment="cz(where=res_blocks)").fit(seasonal())
    drop_in(augment="cz(where='stacks.1.blocks.0.fc_stack.0')").fit(seasonal())


def labels_in_the_loss(model, series):
    with mock.patch.object(
        DartsNetwork, "loss", autospec=True, side_effect=DartsNetwork.loss
    ) as loss:
        model.fit(series)
    return torch.cat([call.args[2] for call in loss.call_args_list])


def test_a_flat_window_does_not_blow_up_the_others_under_instance_norm():
    values = seasonal(120).values()
    values[30:46] = values[80:96] = 0
    model = drop_in(augment="mixup(5, where=latent)", use_reversible_instance_norm=True)
    assert labels_in_the_loss(model, as_series(values)).abs().max() < 3


def test_a_large_series_does_not_swamp_a_small_one_at_a_hidden_layer():
    series = [seasonal() + 1, (seasonal(seed=1) + 1) * 1e4]
    labels = labels_in_the_loss(drop_in(augment="mixup(5, where=latent)"), series)
    assert (labels.amax((1, 2)) <= 2.001).float().mean() == 0.5


@pytest.mark.parametrize("name", ["TCNModel", "TransformerModel"])
def test_dropout_is_not_counted_as_inconsistency(name):
    losses = [
        drop_in(name, augment=f"consistency(cz(p=0), weight={weight})", dropout=0.5)
        .fit(seasonal())
        .trainer.callback_metrics["train_loss"]
        for weight in (0, 100)
    ]
    assert losses[0] == losses[1]


def test_a_forecast_that_overlaps_the_input_is_stretched_about_the_real_input():
    window = Window(torch.rand(4, 13, 1), input_end=12, label_start=1)
    forecast = torch.rand(4, 12, 1)
    _, transform = parse("flip(p=1)").apply(window, None)
    expected = 2 * window.inputs.mean(1, keepdim=True) - forecast
    torch.testing.assert_close(transform(window.with_labels(forecast)).labels, expected)
