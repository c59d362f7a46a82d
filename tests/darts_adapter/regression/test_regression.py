"""The regression drop-ins, against Darts' own lagged matrix."""

import inspect
from pathlib import Path

import darts.models
import numpy as np
import pandas as pd
import pytest
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.linear_model import Ridge
from support import AUGMENTERS, FROM_SERIES, as_series, seasonal

import darts_cz
from darts_cz import LinearRegressionModel, SKLearnModel

SMALL = {
    "LinearRegressionModel": {},
    "RandomForestModel": {"n_estimators": 3},
    "SKLearnModel": {"model": Ridge()},
    "LightGBMModel": {"n_estimators": 10, "verbose": -1, "n_jobs": 1},
    "XGBModel": {"n_estimators": 10, "n_jobs": 1},
    "CatBoostModel": {"iterations": 10, "thread_count": 1, "allow_writing_files": False},
}


def built(name, library=darts_cz, **settings):
    if not isinstance(getattr(darts.models, name), type):
        pytest.skip("its library is not installed")
    usual = {"lags": 8, "output_chunk_length": 2, "random_state": 0}
    return getattr(library, name)(**usual | SMALL[name] | settings)


class Recorder(RegressorMixin, BaseEstimator):
    def fit(self, x, y, sample_weight=None):
        self.rows_ = np.column_stack([x, y, *([] if sample_weight is None else [sample_weight])])
        return self

    def predict(self, x):
        raise NotImplementedError

    def __sklearn_tags__(self):
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags


def matrix(augment, inputs, **settings):
    fitted = SKLearnModel(model=Recorder(), augment=augment, **settings).fit(**inputs).model
    return np.hstack([own.rows_ for own in getattr(fitted, "estimators_", [fitted])])


@pytest.mark.parametrize("name", SMALL)
def test_without_augment_it_is_darts_own_and_with_it_it_is_saved_and_repeats(name):
    series = seasonal()
    expected = built(name, darts.models).fit(series).predict(5)
    assert built(name).fit(series).predict(5) == expected
    ours, theirs = (inspect.signature(getattr(m, name).__init__) for m in (darts_cz, darts.models))
    assert [p for p in ours.parameters if p != "augment"] == list(theirs.parameters)

    # On this clean wave a linear model has nothing to gain, and `auto` would leave it alone.
    model = built(name, augment="simulate" if "Linear" in name else "auto").fit(series)
    forecast = model.predict(5)
    assert forecast != expected and "simulate" in model.chosen_augment
    model.save("ours.pkl")
    loaded = type(model).load("ours.pkl", trusted=name == "SKLearnModel")
    loaded.to_darts().save("plain.pkl")
    assert b"darts_cz" not in Path("plain.pkl").read_bytes()
    again = built(name, augment=model.chosen_augment).fit(series)
    for other in (loaded, loaded.to_darts(), model.untrained_model().fit(series), again):
        assert other.predict(5) == forecast


@pytest.mark.parametrize(
    "settings",
    [
        {"lags": [-9, -2, -1], "lags_past_covariates": [-12, -3], "lags_future_covariates": [0, 5]},
        {"lags": 3, "lags_past_covariates": 2, "lags_future_covariates": (2, 1), "multi_models": 0},
        {
            "lags": {"0": [-4, -1], "1": 2},
            "lags_past_covariates": {"1": [-5], "default_lags": 1},
            "lags_future_covariates": {"default_lags": [-1, 0]},
            "output_chunk_shift": 2,
            "add_encoders": {"cyclic": {"future": ["dayofweek"]}},
        },
        {"lags": None, "lags_past_covariates": 1, "lags_future_covariates": [1]},
    ],
)
@pytest.mark.parametrize("weighted", [False, True])
def test_an_augmenter_that_does_nothing_adds_only_rows_that_darts_has(settings, weighted):
    statics = [pd.DataFrame({"a": [n, n + 1], "b": [-n, 7]}) for n in (1, 5)]
    inputs = {
        "series": [seasonal(40 + 9 * i, 2, i).with_static_covariates(statics[i]) for i in (0, 1)],
        "past_covariates": [seasonal(60, 2, seed=3)[4:], seasonal(44, 2, seed=4)],
        "future_covariates": [seasonal(60, seed=5), seasonal(50, seed=6)],
        "sample_weight": [seasonal(60, seed=7) + 1] * 2 if weighted else None,
    }
    real, more = (matrix(a, inputs, output_chunk_length=3, **settings) for a in (None, "cz(p=0)"))
    np.testing.assert_array_equal(more[: len(real)], real)
    assert len(more) > len(real) and set(map(tuple, more)) == set(map(tuple, real))


@pytest.mark.parametrize("augmenter", [*AUGMENTERS, *FROM_SERIES], ids=str)
def test_units_and_values_with_no_weight_change_nothing(augmenter):
    values = seasonal(60, dtype=np.float64).values()[:, 0]
    weight = as_series(np.arange(60) < 58, dtype=np.float64)

    def added(scale, masked):
        series = as_series(scale * np.r_[values[:58], masked, masked], dtype=np.float64)
        rows = matrix(augmenter, {"series": series, "sample_weight": weight}, lags=8)
        return rows[rows[:, -1] > 0, :-1] / scale

    np.testing.assert_allclose(added(1, 0.5), added(1024, -9999), atol=1e-5)


@pytest.mark.parametrize("augment", ["auto", "simulate(p=1)", "cz", "bootstrap", "wave_mix"])
def test_a_covariates_effect_is_kept(augment):
    flag = (np.random.default_rng(0).random(150) < 0.25) * 1.0
    series = as_series(seasonal(150).values()[:, 0] + 3 * flag)
    model = LinearRegressionModel(7, lags_future_covariates=(7, 1), augment=augment)
    model.fit(series, future_covariates=as_series(flag))
    assert model.model.coef_[-1] == pytest.approx(3, rel=0.05)


@pytest.mark.parametrize("name", ["LightGBMModel", "CatBoostModel"])
@pytest.mark.parametrize("augment", ["auto", "mixup + simulate"])
def test_categories_validation_sets_and_quantiles(name, augment):
    kind = as_series(np.random.default_rng(0).choice([0, 3, 7], 130), ["kind"])
    series = seasonal(120) + (kind[:120].all_values() == 3) * 2
    options = {"likelihood": "quantile", "quantiles": [0.1, 0.5, 0.9], "augment": augment}
    model = built(name, lags_future_covariates=[0], categorical_future_covariates="kind", **options)
    model.fit(
        series[:90], future_covariates=kind, val_series=series[90:], val_future_covariates=kind
    )
    made = model.historical_forecasts(series, future_covariates=kind, retrain=False, num_samples=50)
    raised = kind.slice_intersect(made).values()[:, 0] == 3
    assert made.median().values()[raised].mean() > made.median().values()[~raised].mean() + 0.3


def test_counts_stay_counts():
    counts = as_series(np.random.default_rng(0).poisson(2, 80))
    model = LinearRegressionModel(5, likelihood="poisson", augment="auto").fit(counts)
    assert "simulate" in model.chosen_augment and "level" not in model.chosen_augment
    with pytest.raises(ValueError, match="make its labels invalid"):
        LinearRegressionModel(5, likelihood="poisson", augment="level")


def test_a_large_matrix_gains_a_bounded_share():
    inputs = {"series": [seasonal(300, seed=seed) for seed in range(70)]}
    real, more = (len(matrix(augment, inputs, lags=4)) for augment in (None, "gaussian"))
    assert real < more <= 1.25 * real


@pytest.mark.parametrize("text", ["average", "cz(where=latent)", "orbit(level)"])
def test_what_needs_a_network_is_refused(text):
    with pytest.raises(ValueError, match="LinearRegressionModel is not one"):
        LinearRegressionModel(5, augment=text)


def test_a_missing_library_is_named():
    missing = [name for name in SMALL if not isinstance(getattr(darts.models, name), type)]
    if not missing:
        pytest.skip("all are installed")
    with pytest.raises(ImportError, match=missing[0].removesuffix("Model")):
        getattr(darts_cz, missing[0])(lags=3, augment="auto")


def test_encodings_that_cover_only_their_lags_cost_no_window():
    settings = {"lags": 24, "lags_future_covariates": [0], "lags_past_covariates": [-3]}
    settings["add_encoders"] = {"cyclic": {"future": ["dayofweek"], "past": ["day"]}}
    real, more = (matrix(a, {"series": seasonal(48)}, **settings) for a in (None, "cz(p=0)"))
    assert set(map(tuple, more[len(real) :])) == set(map(tuple, real))


def test_an_objective_for_non_negative_labels_gets_those():
    counts = as_series(np.random.default_rng(0).poisson(1, 80))
    model = built("LightGBMModel", objective="tweedie", augment="auto").fit(counts)
    assert "simulate" in model.chosen_augment and model.predict(2).values().min() > 0


def test_a_numpy_integer_is_the_seed_that_it_equals():
    def forecast(seed):
        return LinearRegressionModel(4, augment="cz", random_state=seed).fit(seasonal()).predict(4)

    assert forecast(np.int64(7)) == forecast(7) != forecast(0)


@pytest.mark.parametrize("augment", ["auto", "simulate(p=1)"])
def test_cross_entropy_gets_labels_from_0_to_1(augment):
    shares = as_series(np.random.default_rng(0).beta(0.5, 0.5, 80))
    model = built("LightGBMModel", objective="cross_entropy", augment=augment)
    # LightGBM refuses any label outside that range.
    forecast = model.fit(shares).predict(2).values()
    assert "simulate" in model.chosen_augment and ((forecast > 0) & (forecast < 1)).all()
