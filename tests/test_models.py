"""What holds for every drop-in."""

import inspect

import darts.models
import numpy as np
import pytest
import torch
from darts.utils.likelihood_models.torch import GaussianLikelihood
from support import SIZES, drop_in, plain, seasonal, stacked, trained_on, weights

import darts_cz

pytestmark = pytest.mark.parametrize("name", SIZES)


def test_the_signature_is_darts_own_plus_augment(name):
    ours = inspect.signature(getattr(darts_cz, name).__init__).parameters
    theirs = inspect.signature(getattr(darts.models, name).__init__).parameters
    assert [parameter for parameter in ours if parameter != "augment"] == list(theirs)
    assert ours["augment"].kind is inspect.Parameter.KEYWORD_ONLY


def test_without_augment_the_weights_are_darts_own(name):
    series = seasonal()
    assert torch.equal(weights(drop_in(name).fit(series)), weights(plain(name).fit(series)))


def test_an_augmenter_that_does_nothing_shares_darts_weights_and_batch_order(name):
    series, options = seasonal(), {"n_epochs": 2, "optimizer_kwargs": {"fused": False}}
    ours = drop_in(name, augment="cz(p=0)", **options).fit(series)
    assert torch.equal(weights(ours), weights(plain(name, **options).fit(series)))


def test_a_fit_repeats_and_survives_save_clone_and_to_darts(name):
    series = seasonal()
    model = drop_in(name, augment=darts_cz.ComfortZone(alpha=2) + darts_cz.UniformNoise())
    model.fit(series)
    assert torch.equal(weights(model), weights(model.untrained_model().fit(series)))
    assert not torch.allclose(weights(model), weights(plain(name).fit(series)), atol=1e-5)

    model.save("ours.pt")
    loaded = type(model).load("ours.pt")
    assert loaded.augment == model.augment and loaded.chosen_augment == "cz(alpha=2.0) + noise"
    loaded.to_darts().save("plain.pt")
    converted = getattr(darts.models, name).load("plain.pt")
    assert type(converted) is getattr(darts.models, name)
    expected = model.predict(4, random_state=0).values()
    for other in (loaded, converted, model.to_darts()):
        np.testing.assert_array_equal(other.predict(4, random_state=0).values(), expected)


@pytest.mark.parametrize("likelihood", [None, GaussianLikelihood()], ids=["point", "gaussian"])
def test_everything_at_once(name, likelihood):
    lengths = (60, 75)
    options = {"augment": "cz(alpha=2) + mixup + freq_mix", "likelihood": likelihood}
    if name != "RNNModel":
        options |= {"output_chunk_shift": 2, "use_reversible_instance_norm": True}
    if name == "NLinearModel":
        options["normalize"] = False  # Darts allows no likelihood with it.
    model = drop_in(name, **options)
    inputs = {"series": [seasonal(length, 2, seed=length) for length in lengths]}
    if model.supports_past_covariates:
        inputs["past_covariates"] = [seasonal(length, 3) for length in lengths]
    if model.supports_future_covariates:
        inputs["future_covariates"] = [seasonal(length + 9) for length in lengths]
    batches = trained_on(model, **inputs, sample_weight="linear")
    assert stacked(batches, "past_target").isfinite().all()
    assert all(np.isfinite(forecast.values()).all() for forecast in model.predict(4, **inputs))
