"""`compare` on models of every kind, against Darts' own backtest."""

import numpy as np
import pytest
from darts import metrics, models
from darts.dataprocessing import Pipeline
from darts.dataprocessing.transformers import BoxCox, Diff, Scaler
from darts.utils.likelihood_models.torch import GaussianLikelihood
from support import as_series, plain, seasonal

import darts_cz

QUICK = {"seeds": 2, "n_jobs": 1, "verbose": False}
SERIES = 5 + seasonal(100, dtype=np.float64)


def linear(**settings):
    return models.LinearRegressionModel(8, output_chunk_length=4, **settings)


def by_darts(model, retrain, **options):
    usual = {"start": 80, "start_format": "position", "forecast_horizon": 4, "metric": metrics.rmse}
    return model.backtest(SERIES, retrain=retrain, **usual | options)


def test_a_list_of_models_of_every_kind_is_scored_on_the_same_origins():
    local, naive = models.Theta(seasonality_period=7), models.GlobalNaiveSeasonal(7, 4)
    ensemble = models.NaiveEnsembleModel([linear(), models.LinearRegressionModel(3)])
    result = darts_cz.compare(
        [plain(), linear(), local, naive, ensemble], SERIES, ["simulate"], **QUICK
    )
    table = result.table()
    assert list(zip(table.model, table.augment, strict=True)) == [
        *(
            (name, a)
            for name in ("NBEATSModel", "LinearRegressionModel")
            for a in ("none", "simulate")
        ),
        ("Theta", "none"),
        ("GlobalNaiveSeasonal", "none"),
        *(("NaiveEnsembleModel", augment) for augment in ("none", "simulate")),
        ("seasonal naive", "none"),
    ]
    expected = {
        "LinearRegressionModel": by_darts(linear().fit(SERIES[:80]), False),
        "Theta": by_darts(local, True),
        "GlobalNaiveSeasonal": by_darts(naive.fit(SERIES[:80]), False),
        "NaiveEnsembleModel": by_darts(ensemble.fit(SERIES[:80]), False),
    }
    assert dict(table.error[list(expected)]) == pytest.approx(expected, rel=1e-3)
    assert table.error["NaiveEnsembleModel with simulate"] != table.error["NaiveEnsembleModel"]
    assert set(result.scores().model) == set(table.model) and "<h1>Which model" in result.to_html()


def test_a_trained_model_in_a_conformal_wrapper_is_trained_anew():
    def coverage(seen):
        wrapper = models.ConformalNaiveModel(linear().fit(seen), [0.1, 0.5, 0.9])
        return darts_cz.compare(wrapper, SERIES, ["auto"], **QUICK).table().coverage

    assert coverage(SERIES).equals(coverage(9 * SERIES[:30])) and coverage(SERIES)["auto"] > 0.6


@pytest.mark.parametrize("steps", [[BoxCox()], [BoxCox(lmbda=0), Scaler()]])
def test_a_pipeline_is_fitted_on_the_training_part(steps):
    pipeline = Pipeline(steps, copy=True)
    model = linear().fit(pipeline.fit_transform(SERIES[:80]))
    scaler = steps[0] if len(steps) == 1 else Pipeline(steps)
    found = darts_cz.compare(linear(), SERIES, [], scaler=scaler, dtype=np.float64, **QUICK)
    expected = by_darts(model, False, data_transformers={"series": pipeline})
    assert found.table().error["none"] == pytest.approx(expected, rel=1e-6)


def test_covariates_go_to_the_models_that_take_them():
    flag = as_series(np.random.default_rng(0).random(100) < 0.3, dtype=np.float64)
    listed = [models.NaiveMean(), linear(lags_future_covariates=(8, 4))]
    table = darts_cz.compare(listed, SERIES + 4 * flag, [], future_covariates=flag, **QUICK).table()
    assert table.ratio["LinearRegressionModel"] < 0.2


@pytest.mark.parametrize("metric", ["mase", "wape"])
def test_scaled_metrics(metric):
    values = SERIES.values()[:, 0]
    scale = {"mase": np.abs(values[7:80] - values[:73]).mean(), "wape": values[80:].mean()}[metric]
    result = darts_cz.compare(linear(), SERIES, [], metric=metric, **QUICK)
    mae = by_darts(linear().fit(SERIES[:80]), False, metric=metrics.mae)
    assert result.table().error["none"] == pytest.approx(mae / scale, rel=0.01)
    assert result.accuracy().mae["none"] == pytest.approx(mae, rel=1e-3)


@pytest.mark.parametrize(
    ("model", "options", "message"),
    [
        (models.Theta(), {"augment": "auto"}, "Theta trains on no windows"),
        (linear(), {"scaler": Diff()}, "must map back on its own"),
        ([linear(), linear(output_chunk_shift=1)], {}, "differ in output_chunk_shift"),
    ],
)
def test_refusals(model, options, message):
    with pytest.raises(ValueError, match=message):
        darts_cz.compare(model, SERIES, **options)


def test_no_model_of_a_list_reads_past_covariates_from_the_test_period():
    stepwise = models.LinearRegressionModel(1, lags_past_covariates=1)
    with pytest.raises(ValueError, match="would read past_covariates from the test period"):
        darts_cz.compare([linear(lags_past_covariates=1), stepwise], SERIES, past_covariates=SERIES)


def test_an_ensembles_members_get_different_seeds():
    ensemble = models.NaiveEnsembleModel([plain("DLinearModel"), plain("DLinearModel")])
    [fit] = darts_cz.Backtest.of(ensemble, SERIES).train()
    assert len({one.model_params["random_state"] for one in fit.model.forecasting_models}) == 2


def test_the_seasonal_naive_forecast_gains_no_drift_from_its_interval():
    rising = SERIES + np.arange(100.0)[:, None, None]
    point, spread = (
        darts_cz.compare(model, rising, [], metric="mae", season=7, **QUICK).naive.losses
        for model in (plain(), plain(likelihood=GaussianLikelihood()))
    )
    np.testing.assert_allclose(spread, point)
