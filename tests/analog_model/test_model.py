import numpy as np
import pytest
from business import LIFT, store
from darts import TimeSeries
from darts.models import NaiveSeasonal
from darts.utils.likelihood_models.torch import QuantileRegression

from darts_cz import AnalogModel, compare

TABLE = store(ahead=14)
SALES = TimeSeries.from_dataframe(TABLE.dropna(), "date", "sales")
PROMO = TimeSeries.from_dataframe(TABLE, "date", "promo")
TRUTH = TABLE["mean"].to_numpy()[-14:]


@pytest.fixture(scope="module")
def model():
    return AnalogModel(14, random_state=0).fit(SALES, future_covariates=PROMO)


def test_it_forecasts_promotions_with_a_band_of_the_noise(model):
    forecast = model.predict(14)
    assert forecast.time_index.equals(PROMO.time_index[-14:])
    np.testing.assert_allclose(forecast.values()[:, 0], TRUTH, atol=3)
    exact = model.predict(14, predict_likelihood_parameters=True)
    width = (exact["sales_q0.900"].values() - exact["sales_q0.100"].values()).mean()
    assert width == pytest.approx(2 * 1.28 * 2.0, rel=0.4)
    sampled = model.predict(14, num_samples=4000).quantile(0.9).values()
    np.testing.assert_allclose(sampled, exact["sales_q0.900"].values(), atol=0.5)


def test_it_saves_loads_and_repeats(model):
    model.save("analog.pkl")
    loaded = AnalogModel.load("analog.pkl")
    refitted = model.untrained_model().fit(SALES, future_covariates=PROMO)
    assert loaded.predict(14) == model.predict(14) == refitted.predict(14)
    assert loaded.chosen_augment == "auto" and "simulated" in loaded.augment_notes[0]


def test_historical_forecasts_read_the_whole_history(model):
    options = {"start": 250, "forecast_horizon": 7, "stride": 14, "last_points_only": False}
    runs = model.historical_forecasts(SALES, future_covariates=PROMO, retrain=False, **options)
    assert runs[1] == model.predict(7, SALES[:264], future_covariates=PROMO)
    retrained = AnalogModel(7, n_epochs=1).historical_forecasts(SALES, **options)
    assert [run.start_time() for run in retrained] == [run.start_time() for run in runs]


def test_no_unit_matters(model):
    scaled = model.untrained_model().fit(SALES * 2.0**-40, future_covariates=PROMO * 7 + 3)
    np.testing.assert_allclose(
        scaled.predict(14).values() * 2.0**40, model.predict(14).values(), 1e-4
    )


def test_many_series_with_components_statics_and_encoders():
    both = SALES.stack((2 * SALES).with_columns_renamed("sales", "double"))
    many = [both[cut:].with_static_covariates(TABLE[["promo"]][:1] + cut) for cut in (0, 100)]
    model = AnalogModel(
        7,
        likelihood=QuantileRegression([0.2, 0.5, 0.8]),
        add_encoders={"cyclic": {"future": ["month"]}},
    ).fit(many, future_covariates=[PROMO, PROMO])
    for forecast in model.predict(14, many, future_covariates=[PROMO, PROMO]):
        np.testing.assert_allclose(forecast.values(), np.outer(TRUTH, [1, 2]), rtol=0.05)
    exact = model.predict(7, many[0], future_covariates=PROMO, predict_likelihood_parameters=True)
    assert list(exact.components[2:4]) == ["sales_q0.800", "double_q0.200"]


def test_a_past_covariate_that_leads_is_read_up_to_the_origin_only():
    signal = np.random.default_rng(0).normal(size=403)
    target, leader = (
        TimeSeries.from_values(50 + 9 * signal[:400]),
        TimeSeries.from_values(signal[3:]),
    )
    model = AnalogModel(3, random_state=0).fit(target[:390], past_covariates=leader)
    forecast = model.predict(6)
    np.testing.assert_allclose(forecast.values()[:3], target.values()[390:393], atol=3)
    assert forecast == model.predict(6, target[:390], past_covariates=leader[:390])


def test_values_of_no_weight_are_not_learned():
    weights = SALES.with_values(~np.isin(np.arange(len(SALES)), range(100, 200))[:, None] * 1.0)
    garbled = SALES.with_values(np.where(weights.values() > 0, SALES.values(), 1e6))
    clean, hidden = (
        AnalogModel(14, random_state=0).fit(given, future_covariates=PROMO, sample_weight=weights)
        for given in (SALES, garbled)
    )
    ramped = AnalogModel(14).fit(SALES, future_covariates=PROMO, sample_weight="linear")
    np.testing.assert_allclose(ramped.predict(14).values()[:, 0], TRUTH, atol=4)
    assert clean.predict(14) == hidden.predict(14)
    np.testing.assert_allclose(hidden.predict(14).values()[:, 0], TRUTH, atol=4)


@pytest.mark.parametrize("augment", [None, "auto + shock", "auto + cz", "auto + simulate"])
def test_an_augmenter_changes_the_fit_and_keeps_the_promotion(augment, model):
    other = AnalogModel(14, augment=augment, n_epochs=20, random_state=0)
    forecast = other.fit(SALES, future_covariates=PROMO).predict(14)
    assert forecast != model.predict(14) and other.chosen_augment == (augment or "none")
    np.testing.assert_allclose(forecast.values()[:, 0], TRUTH, atol=LIFT / 5)


def test_compare_takes_it():
    models = [NaiveSeasonal(7), AnalogModel(7, n_epochs=5)]
    options = {"future_covariates": PROMO, "stride": 14, "horizon": 7, "n_jobs": 1}
    ratios = compare(models, SALES, ["auto"], 1, **options).table().ratio
    assert ratios["AnalogModel with auto"] < 0.3


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda model: model.predict(15), "15 steps after"),
        (lambda model: model.predict(3, future_covariates=PROMO.stack(PROMO + 1)), "1 future"),
        (lambda _: AnalogModel(3).predict(3), "fit first"),
        (lambda _: AnalogModel(3, augment="cz(where=latent)"), "augmenters of the input"),
        (lambda _: AnalogModel(3, holidays="US").fit(TimeSeries.from_values(TRUTH)), "need dates"),
    ],
)
def test_refusals_name_the_cause(model, call, message):
    with pytest.raises(ValueError, match=message):
        call(model)
