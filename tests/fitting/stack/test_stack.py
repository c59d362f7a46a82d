"""A member of a stack is the ordinary fit of its seed and augmenter, whatever is beside it."""

import numpy as np
import pandas as pd
import pytest
import torch
from darts.utils.likelihood_models.torch import (
    GaussianLikelihood,
    PoissonLikelihood,
    QuantileRegression,
)
from darts.utils.losses import SmapeLoss
from pytorch_lightning import Callback
from support import AUGMENTERS, as_series, drop_in, recording, seasonal, weights

import darts_cz
from darts_cz import Backtest
from darts_cz.fitting.jobs import train_in_turn

STACKED = ["NBEATS", "NHiTS", "TCN", "DLinear", "NLinear", "TiDE", "TSMixer"]
SETTINGS = {"NBEATS": {"dropout": 0.1}, "TiDE": {"use_layer_norm": True}}
SETTINGS["NLinear"] = {"normalize": False}


class Shuffled(darts_cz.Augmenter):
    """A user's own, which mixes the rows of whatever it is given."""

    def draw(self, window, generator):
        order = torch.randperm(len(window.target), generator=generator)
        return lambda other: other.mapped(lambda values: (values + values[order]) / 2)


def panel(model, channels=2):
    """Two series of unlike lengths, with all that the model takes and some zero weights."""
    statics = [pd.Series({"size": size}) for size in (1.0, 3.0)]
    series = [
        seasonal(n, channels, n).with_static_covariates(s)
        for n, s in zip((70, 55), statics, strict=True)
    ]
    weight = np.random.default_rng(0).integers(0, 9, 70)
    inputs = {"series": series, "sample_weight": as_series(weight)}
    for seed, kind in enumerate(["past_covariates", "future_covariates"]):
        if getattr(model, f"supports_{kind}"):
            inputs[kind] = seasonal(80, seed=seed)
    return inputs


def assert_matches_ordinary_fits(model, augment, seeds=(0, 5), **options):
    options = {"dtype": np.float64} | options
    with recording() as batches:
        stacked = Backtest.of(model, **options).train(augment, seeds)
    assert not batches
    ordinary = Backtest.of(model, trainer=train_in_turn, **options).train(augment, seeds)
    for one, other in zip(stacked, ordinary, strict=True):
        torch.testing.assert_close(weights(one.model), weights(other.model), atol=1e-5, rtol=0)
        assert one.validation_loss == pytest.approx(other.validation_loss, nan_ok=True, rel=1e-6)
    assert not torch.allclose(weights(stacked[0].model), weights(stacked[-1].model))
    return stacked


@pytest.mark.parametrize("likelihood", [None, GaussianLikelihood, QuantileRegression])
@pytest.mark.parametrize("name", STACKED)
def test_each_model_with_covariates_weights_and_a_likelihood(name, likelihood):
    model = drop_in(
        f"{name}Model",
        n_epochs=6,
        likelihood=likelihood and likelihood(),
        use_reversible_instance_norm=likelihood is not GaussianLikelihood,
        **SETTINGS.get(name, {}),
    )
    assert_matches_ordinary_fits(model, ["none", "cz + auto"], **panel(model))


@pytest.mark.parametrize("likelihood", [None, GaussianLikelihood])
@pytest.mark.parametrize("name", ["DLinear", "TCN"])
def test_every_augmenter(name, likelihood):
    model = drop_in(
        f"{name}Model", n_epochs=3, batch_size=16, likelihood=likelihood and likelihood()
    )
    extra = [darts_cz.parse(text) for text in ("cz(loss_power=1, p=0.5)", "noise + average")]
    extra.append(Shuffled())
    allowed = [
        one
        for one in AUGMENTERS + extra
        if not likelihood or all(part.traits.with_likelihood != "refused" for part in one.walk())
    ]
    assert_matches_ordinary_fits(model, allowed, seeds=1, **panel(model, channels=1))


@pytest.mark.parametrize(
    "settings",
    [
        {"trainer": {"gradient_clip_val": 0.01, "limit_train_batches": 1}},
        {"trainer": {"max_steps": 7}, "loss_fn": SmapeLoss(), "generic_architecture": False},
        {"optimizer_cls": torch.optim.SGD, "optimizer_kwargs": {"lr": 0.01, "momentum": 0.9}},
        {"add_encoders": {"cyclic": {"past": ["dayofweek"]}}, "output_chunk_shift": 2},
        {
            "lr_scheduler_cls": torch.optim.lr_scheduler.StepLR,
            "lr_scheduler_kwargs": {"step_size": 2, "gamma": 0.5},
        },
    ],
)
def test_training_options(settings):
    assert_matches_ordinary_fits(drop_in(n_epochs=6, **settings), "cz", series=seasonal(70))


@pytest.mark.parametrize(
    "checks", [{}, {"val_check_interval": 3, "check_val_every_n_epoch": None, "max_steps": 20}]
)
def test_each_member_keeps_its_own_best_weights(checks):
    model = drop_in(n_epochs=12, dropout=0.1, optimizer_kwargs={"lr": 0.05}, trainer=checks)
    options = {"series": seasonal(100, noise=1), "keep_best": True, "validation_split": 60}
    fits = assert_matches_ordinary_fits(model, ["none", "cz + average"], **options)
    assert len({fit.validation_loss for fit in fits}) == 4


@pytest.mark.parametrize("likelihood", [None, GaussianLikelihood, QuantileRegression])
@pytest.mark.parametrize("name", STACKED)
def test_a_member_is_bit_for_bit_the_same_in_any_stack(name, likelihood):
    model = drop_in(
        f"{name}Model",
        n_epochs=3,
        likelihood=likelihood and likelihood(),
        use_reversible_instance_norm=True,
        trainer={"gradient_clip_val": 0.1},
        **SETTINGS.get(name, {}),
    )
    backtest = Backtest.of(model, seasonal(77))
    among_many = backtest.train(["none", "cz"], 3)
    assert torch.equal(weights(among_many[-1].model), weights(backtest.train("cz", [2])[0].model))
    assert torch.equal(weights(among_many[1].model), weights(backtest.train(None, [1, 7])[0].model))


@pytest.mark.parametrize("likelihood", [None, GaussianLikelihood])
def test_a_member_that_diverges_costs_no_other(likelihood):
    class Ruinous(darts_cz.Augmenter):
        def draw(self, window, generator):
            return lambda other: other.plus_input(other.inputs * torch.nan)

    model = drop_in(n_epochs=4, likelihood=likelihood and likelihood())
    backtest = Backtest.of(model, seasonal(), num_samples=5)
    ruinous = Ruinous()
    results = backtest.run(["cz", ruinous], 2, n_jobs=1, verbose=False)
    alone = backtest.run("cz", 2, n_jobs=1, verbose=False)
    assert all(hasattr(fit, "reason") for fit in results["ruinous"].values())
    np.testing.assert_array_equal(results["cz"][1].losses, alone["cz"][1].losses)


@pytest.mark.parametrize(
    ("model", "augment"),
    [
        (drop_in("RNNModel", model="LSTM"), "cz"),
        (drop_in("TSMixerModel", norm_type="TimeBatchNorm2d"), "cz"),
        (drop_in("TCNModel", weight_norm=True), "cz"),
        (drop_in(layer_widths=1024), "cz"),
        (drop_in(trainer={"callbacks": [Callback()]}), "cz"),
        (drop_in(trainer={"accumulate_grad_batches": 2}), "cz"),
        (drop_in(), darts_cz.consistency("cz")),
    ],
)
def test_what_cannot_be_stacked_is_an_ordinary_fit(model, augment):
    [fit] = Backtest.of(model, seasonal(), scaler=False).train(augment)
    model.augment = augment
    assert torch.equal(weights(fit.model), weights(model.fit(seasonal()[:64])))


def test_counts_stay_counts_in_a_stack():
    counts = as_series(np.random.default_rng(0).poisson(2, 90))
    model = drop_in(likelihood=PoissonLikelihood(), n_epochs=4)
    assert_matches_ordinary_fits(model, "auto", series=counts)


def test_a_member_is_a_whole_model():
    _, fit = Backtest.of(drop_in(), seasonal(), scaler=False).train("cz", 2)
    fit.model.save("member.pt")
    loaded = darts_cz.NBEATSModel.load("member.pt")
    assert loaded.predict(4) == fit.model.predict(4) and loaded.chosen_augment == "cz"


@pytest.mark.parametrize(
    "limits",
    [
        {"max_epochs": None, "max_steps": 5},
        {"max_epochs": -1, "max_steps": 5},
        {"limit_train_batches": 0.5},
    ],
    ids=str,
)
def test_a_limit_on_steps_is_followed(limits):
    model = drop_in("DLinearModel", n_epochs=2, batch_size=8, trainer=limits)
    assert_matches_ordinary_fits(model, "cz", series=seasonal(70))


def test_a_share_of_the_batches_that_leaves_none_fails_as_a_lone_fit_does():
    model = drop_in("DLinearModel", trainer={"limit_train_batches": 0.1})
    results = Backtest.of(model, seasonal()).run("cz", 2, n_jobs=1, verbose=False)
    first, second = (getattr(fit, "reason", "") for fit in results["cz"].values())
    assert "limit_train_batches" in first and first == second


@pytest.mark.parametrize("blocks", [1, 2], ids=["frozen", "shared"])
def test_frozen_and_shared_weights_decay_as_in_a_lone_fit(blocks):
    """The interpretable N-BEATS has frozen bases, and the blocks of a stack share their weights."""
    model = drop_in(
        n_epochs=2,
        generic_architecture=False,
        num_blocks=blocks,
        optimizer_cls=torch.optim.AdamW,
        optimizer_kwargs={"lr": 0.01, "weight_decay": 0.5},
    )
    assert_matches_ordinary_fits(model, "cz", series=seasonal(70))
