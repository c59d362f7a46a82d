import tracemalloc
from types import SimpleNamespace
from unittest import mock

import numpy as np
import pytest
from darts import metrics
from darts.utils.likelihood_models.torch import GaussianLikelihood, QuantileRegression
from support import as_series, drop_in, plain, recording_fits, seasonal, stacked

import darts_cz
from darts_cz import Backtest
from darts_cz.fitting.jobs import train_in_turn


def by_darts(backtest, fit, series, **options):
    return fit.model.historical_forecasts(
        series,
        start=backtest.cuts[0],
        start_format="position",
        forecast_horizon=backtest.horizon,
        stride=backtest.stride,
        retrain=False,
        last_points_only=False,
        **options,
    )


@pytest.mark.parametrize(
    ("covariates", "horizon"),
    [("past_covariates", 2), ("future_covariates", 2), ("future_covariates", 9)],
)
def test_runs_of_origins_join_up_to_darts_historical_forecasts(covariates, horizon):
    series, given = seasonal(150, 2), {covariates: seasonal(140, seed=1)}
    model = plain("TiDEModel", add_encoders={"cyclic": {"future": ["dayofweek"]}})
    backtest = Backtest.of(model, series, 100, scaler=False, horizon=horizon, stride=3, **given)
    [fit] = backtest.train("cz")
    with mock.patch("darts_cz.fitting.predicting.RUN_CELLS", 8 * horizon):
        runs = list(backtest.forecasts(fit))
    expected = by_darts(backtest, fit, series, **given)
    assert len(runs) > 2
    found = np.concatenate([run.values for run in runs])
    np.testing.assert_allclose(found, [one.all_values() for one in expected], atol=1e-5)
    starts = np.concatenate([run.starts for run in runs])
    assert list(series.time_index[starts]) == [one.start_time() for one in expected]
    np.testing.assert_array_equal(runs[-1].actual[-1], series.values()[starts[-1] :][:horizon])


def test_the_pinball_loss_and_the_interval_are_darts_metrics():
    series = seasonal(100, 2)
    backtest = Backtest.of(plain(likelihood=GaussianLikelihood()), series, num_samples=50)
    [fit] = backtest.train()
    [run], score = backtest.forecasts(fit), backtest.score(fit)
    pairs = zip(run.starts, run.values, strict=True)
    forecasts = [
        series[start : start + 4].with_times_and_values(
            series.time_index[start : start + 4], values
        )
        for start, values in pairs
    ]

    def measured(metric, **options):
        return np.array(
            [metric(series, one, component_reduction=None, **options) for one in forecasts]
        )

    pinball = measured(metrics.mql, q=list(backtest.scorer.quantiles)).reshape(17, 2, -1)
    np.testing.assert_allclose(score.losses, pinball.mean(axis=2).T, rtol=1e-5)
    for ours, metric in ((score.coverage, metrics.mic), (score.width, metrics.miw)):
        np.testing.assert_allclose(
            ours, measured(metric, q_interval=(0.05, 0.95)).mean(0), rtol=1e-5
        )


def test_a_quantile_model_is_scored_on_its_own_quantiles():
    series, model = seasonal(100, 2), plain(likelihood=QuantileRegression([0.1, 0.5, 0.9]))
    backtest = Backtest.of(model, series, scaler=False)
    [fit] = backtest.train()
    [run] = backtest.forecasts(fit)
    expected = by_darts(backtest, fit, series, predict_likelihood_parameters=True)
    expected = np.sort([one.values().reshape(4, 2, 3) for one in expected])
    np.testing.assert_allclose(run.quantile([0.1, 0.5, 0.9]), expected, atol=1e-6)


def test_a_validation_split_lies_between_training_and_testing():
    backtest = Backtest.of(
        plain(), as_series(np.arange(100)), 80, validation_split=50, scaler=False
    )
    with recording_fits() as trained, recording_fits("validation_step") as validated:
        backtest.train()
    labels = stacked(validated, "future_target")
    assert (stacked(trained, "future_target").max(), labels.min(), labels.max()) == (49, 50, 79)
    with pytest.raises(ValueError, match="validation_split=79 must leave"):
        Backtest.of(plain(), seasonal(100), 80, validation_split=79)


def test_the_best_weights_are_kept():
    series = seasonal(100, noise=1)
    model = drop_in(n_epochs=40, optimizer_kwargs={"lr": 0.03})
    options = {"validation_split": 50, "scaler": False}
    losses = []
    for keep_best in (True, False):
        [fit] = Backtest.of(model, series, 80, keep_best=keep_best, **options).train()
        validation = Backtest.of(model, series[:80], 50, scaler=False, metric=metrics.mse)
        losses.append((validation.score(fit).losses.mean(), fit.validation_loss))
    (best, noted), (last, _) = losses
    assert best == pytest.approx(noted, rel=1e-4) and best < last


def test_the_trainer_and_the_measure_can_be_replaced_and_are_cached():
    def with_seed_seven(job, members):
        return train_in_turn(job, [member._replace(seed=7) for member in members])

    def first_value(backtest, fit):
        return SimpleNamespace(value=next(backtest.forecasts(fit)).point[0, 0, 0])

    backtest = Backtest.of(plain(), seasonal(), trainer=with_seed_seven, measure=first_value)
    first, again = (backtest.run("cz", 2, n_jobs=1, cache="cache", verbose=False) for _ in "ab")
    assert first["cz"][0] == first["cz"][1] == again["cz"][1]


@pytest.mark.parametrize("likelihood", [None, GaussianLikelihood()])
def test_ten_times_the_test_period_adds_only_its_data_and_scores_to_the_peak(likelihood):
    def peak(tested):
        series = seasonal(200 + tested, 4)
        model = plain("DLinearModel", output_chunk_length=48, likelihood=likelihood)
        tracemalloc.start()
        darts_cz.compare(model, series, [], 1, split=200, num_samples=20, n_jobs=1, verbose=False)
        _, most = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        return most

    with (
        mock.patch("darts_cz.fitting.predicting.RUN_CELLS", 2**14 * (4 if likelihood else 1)),
        mock.patch("darts_cz.fitting.predicting.KEPT_WINDOWS", 16),
        mock.patch("darts_cz.evaluation.holdout.RUN_CELLS", 2**15),
        mock.patch("darts_cz.evaluation.scoring.MOST_KEPT", 2**14),
    ):
        peak(48)
        all_forecasts = 8 * 48 * 4 * 2700 * (20 if likelihood else 1)
        assert peak(3000) - peak(300) < all_forecasts / 2
