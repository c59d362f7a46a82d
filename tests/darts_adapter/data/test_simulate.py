"""`simulate` and `bootstrap`, by the batches that reach Darts' own step."""

import numpy as np
import pytest
import torch
from darts.utils.likelihood_models import torch as likelihoods
from darts.utils.likelihood_models.torch import GaussianLikelihood
from sklearn.linear_model import QuantileRegressor
from support import FROM_SERIES, SIZES, as_series, drop_in, seasonal, stacked, trained_on, weights

import darts_cz

ALWAYS = [one.always() for one in FROM_SERIES]


def windows(batches):
    return torch.cat([stacked(batches, "past_target"), stacked(batches, "future_target")], dim=1)


@pytest.mark.parametrize("name", SIZES)
def test_every_model_trains_on_it_repeatably(name):
    first, again, plain = (
        drop_in(name, augment=a).fit(seasonal()) for a in ("simulate",) * 2 + (None,)
    )
    assert torch.equal(weights(first), weights(again))
    assert not torch.equal(weights(first), weights(plain))


def test_p_is_the_share_of_rows_that_are_replaced():
    real, mixed = (
        windows(trained_on(drop_in(augment=text, n_epochs=8), seasonal()))
        for text in ("cz(p=0)", "simulate(p=0.6)")
    )
    assert (real != mixed).flatten(1).any(1).float().mean() == pytest.approx(0.6, abs=0.07)


@pytest.mark.parametrize("augmenter", ALWAYS, ids=str)
def test_each_series_keeps_its_own_units_and_season(augmenter):
    steps, rng = np.arange(90), np.random.default_rng(0)
    waves = [np.sin(2 * np.pi * steps / p) + 0.03 * rng.normal(size=90) for p in (4, 8)]
    series = [as_series(waves[0]), as_series(1000 + 50 * waves[1])]
    made = windows(trained_on(drop_in(augment=augmenter), series))[..., 0]
    large = made.mean(dim=1) > 500
    peaks = torch.fft.rfft(made).abs()[:, 1:].argmax(dim=1) + 1
    assert large.float().mean() == 0.5 and torch.equal(peaks, torch.where(large, 2, 4))


@pytest.mark.parametrize("augmenter", ALWAYS, ids=str)
def test_encoders_stay_in_phase_and_effects_are_kept_across_a_shift(augmenter):
    rng = np.random.default_rng(0)
    flag = as_series(rng.random(200) < 0.2)
    pattern = np.array([0, 1, 0, 3, 0, 2, 5.0])
    values = (
        pattern[flag.time_index.dayofweek] + 4 * flag.values()[:, 0] + 0.05 * rng.normal(size=200)
    )
    encoders = {"datetime_attribute": {"future": ["dayofweek"]}}
    model = drop_in("TiDEModel", augment=augmenter, add_encoders=encoders, output_chunk_shift=3)
    batches = trained_on(model, as_series(values), future_covariates=flag)
    raised, day = stacked(batches, "future_covariates").numpy().transpose(2, 0, 1)
    rest = stacked(batches, "future_target")[..., 0] - 4 * raised - pattern[day.round().astype(int)]
    assert 0.01 < rest.std() < 0.25


@pytest.mark.parametrize("augmenter", ALWAYS, ids=str)
def test_a_value_with_no_weight_is_not_learned_from(augmenter):
    def labels(masked):
        values = seasonal().values()[:, 0]
        values[40] = masked
        weight = as_series(np.arange(80) != 40)
        batches = trained_on(drop_in(augment=augmenter), as_series(values), sample_weight=weight)
        return stacked(batches, "future_target")[stacked(batches, "sample_weight") > 0]

    assert torch.equal(labels(0.5), labels(-9999))


@pytest.mark.parametrize(
    ("name", "draw"),
    [
        ("Poisson", lambda rng: rng.poisson(0.7, 90)),
        ("NegativeBinomial", lambda rng: rng.poisson(20, 90)),
        ("Bernoulli", lambda rng: rng.random(90) < 0.3),
        ("Beta", lambda rng: rng.beta(0.8, 3, 90)),
        ("Gamma", lambda rng: rng.gamma(1, size=90)),
        ("Dirichlet", lambda rng: rng.dirichlet([2, 3, 4], 90)),
    ],
)
def test_bounded_labels_stay_valid_and_keep_their_mean(name, draw):
    values, likelihood = draw(np.random.default_rng(0)), getattr(likelihoods, f"{name}Likelihood")()
    model = drop_in(augment="simulate(p=1)", likelihood=likelihood, n_epochs=5)
    labels = stacked(trained_on(model, as_series(values)), "future_target")  # torch checks them.
    assert labels.mean() == pytest.approx(values.mean(), rel=0.3)
    assert name in ("Beta", "Gamma", "Dirichlet") or torch.equal(labels, labels.round())


def test_a_series_with_no_model_stays_real():
    batches = trained_on(drop_in(augment="simulate(p=1)"), as_series(np.full(40, 3)))
    assert (windows(batches) == 3).all()


def test_what_it_cannot_do_is_named():
    with pytest.raises(ValueError, match="learns from whole series"):
        darts_cz.Simulate()(torch.rand(4, 8), torch.rand(4, 2))
    with pytest.raises(ValueError, match="Add it with \\+"):
        darts_cz.parse("consistency(simulate)")
    with pytest.raises(ValueError, match="cannot exempt"):
        drop_in(augment="simulate(exempt=['0'])").fit(seasonal(), past_covariates=seasonal())


@pytest.mark.parametrize(
    ("settings", "is_expected"),
    [
        ({}, True),
        ({"loss_fn": torch.nn.L1Loss()}, False),
        ({"likelihood": GaussianLikelihood()}, False),
    ],
)
def test_only_a_squared_error_gets_expected_labels(settings, is_expected):
    walk = as_series(np.random.default_rng(0).normal(size=300).cumsum())
    batches = trained_on(drop_in(augment="simulate(p=1)", **settings), walk)
    steps = stacked(batches, "future_target").diff(dim=1).std()
    assert steps < 0.4 if is_expected else steps > 0.8


def test_an_estimator_of_a_quantile_gets_drawn_labels():
    series = as_series(np.random.default_rng(0).normal(size=400))
    estimator = QuantileRegressor(quantile=0.9, alpha=0)
    model = darts_cz.SKLearnModel(2, model=estimator, augment="simulate(p=1)").fit(series)
    assert model.predict(1).values().item() == pytest.approx(1.28, abs=0.25)


def test_a_subclass_with_a_loss_of_its_own_gets_drawn_labels():
    class Upper(darts_cz.LightGBMModel):
        def __init__(self, **settings):
            super().__init__(objective="quantile", alpha=0.9, verbose=-1, n_jobs=1, **settings)

    series = as_series(np.random.default_rng(0).normal(size=400))
    model = Upper(lags=2, augment="simulate(p=1)").fit(series)
    assert model.historical_forecasts(series, retrain=False).values().mean() > 1


@pytest.mark.parametrize("augmenter", ALWAYS, ids=str)
def test_windows_start_where_the_users_stride_puts_them(augmenter):
    values = 5 * (np.arange(160) % 8 == 3) + 0.1 * np.random.default_rng(0).normal(size=160)
    batches = trained_on(drop_in("DLinearModel", augment=augmenter), as_series(values), stride=8)
    assert (windows(batches)[:, :8, 0].argmax(dim=1) == 3).all()
