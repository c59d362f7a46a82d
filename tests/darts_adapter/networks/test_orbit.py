import numpy as np
import pytest
from darts.utils.likelihood_models.torch import GaussianLikelihood
from support import SIZES, drop_in, seasonal
from torch.nn import MSELoss

from darts_cz import orbit

SERIES = seasonal() * 40 + 100


def mirrored(series, length=12):
    mean = series.values()[-length:].mean(0)
    return series.with_values(2 * mean - series.values()), mean


@pytest.mark.parametrize("name", SIZES)
def test_the_forecast_of_the_mirrored_input_is_mirrored_back(name):
    model = drop_in(name, loss_fn=MSELoss())
    inputs = {}
    if model.supports_past_covariates:
        inputs["past_covariates"] = seasonal(90, seed=1)
    if model.supports_future_covariates:
        inputs["future_covariates"] = seasonal(90, seed=2)
    model.fit(SERIES, **inputs)
    flipped, mean = mirrored(SERIES)
    around = {
        key: -given + 2 * float(given.values()[68:80].mean()) for key, given in inputs.items()
    }
    expected = 2 * mean - model.predict(6, flipped, **around).values()
    model.augment = orbit("flip(p=1)", copies=2)
    np.testing.assert_allclose(model.predict(6).values(), expected, rtol=1e-3, atol=1e-3)


def test_a_model_that_already_follows_the_transform_is_unchanged():
    model = drop_in(use_reversible_instance_norm=True).fit(SERIES)
    plain = model.predict(4).values()
    model.augment = "orbit(level(1) + scale)"
    np.testing.assert_allclose(model.predict(4).values(), plain, rtol=1e-4)


def test_backtest_gives_what_predict_gives_and_training_is_left_alone():
    model = drop_in(augment="orbit(level + trend + gaussian)").fit(SERIES)
    rolling = model.historical_forecasts(
        SERIES, start=0.8, forecast_horizon=4, retrain=False, last_points_only=False
    )
    direct = model.predict(4, SERIES[:-4]).values()
    np.testing.assert_allclose(rolling[-1].values(), direct, rtol=1e-5)
    plain = drop_in().fit(SERIES).predict(4, SERIES[:-4]).values()
    np.testing.assert_allclose(model.to_darts().predict(4, SERIES[:-4]).values(), plain, rtol=1e-4)
    assert not np.allclose(direct, plain, rtol=1e-3)


def test_samples_are_pooled_and_not_averaged():
    model = drop_in(likelihood=GaussianLikelihood()).fit(seasonal())
    plain = model.predict(4, num_samples=500).all_values().std(2)
    model.augment = "orbit(level(0.01), copies=16)"
    np.testing.assert_allclose(
        model.predict(4, num_samples=500).all_values().std(2), plain, rtol=0.2
    )
    with pytest.raises(ValueError, match="pools samples"):
        model.predict(4, predict_likelihood_parameters=True)


@pytest.mark.parametrize(
    "text", ["cz", "level + mixup", "noise", "freq_mask", "auto", "orbit(level)"]
)
def test_what_cannot_be_undone_is_refused(text):
    with pytest.raises(ValueError, match="cannot undo"):
        orbit(text)
