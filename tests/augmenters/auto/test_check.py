"""`auto` drops what would harm a model, keeps what helps, and says which."""

import numpy as np
import pandas as pd
import pytest
import torch
from darts import TimeSeries
from support import as_series, drop_in, seasonal

import darts_cz
from darts_cz import GaussianNoise, LinearRegressionModel, ScaleJitter, Window
from darts_cz.augmenters import TrainingData
from darts_cz.augmenters.auto.check import checked
from darts_cz.augmenters.core.reading import Reading

MOST_HARM = 1.1


def harm(series, training_steps, settings, stride=1, **covariates):
    """The worst component's test error under `auto`, over that with none; and the fitted model."""
    errors = []
    for augment in (None, "auto"):
        model = LinearRegressionModel(augment=augment, random_state=0, **settings)
        model.fit(series[:training_steps], stride=stride, **covariates)
        horizon = model.output_chunk_length
        forecasts = model.historical_forecasts(
            series,
            start=training_steps,
            forecast_horizon=horizon,
            stride=horizon,
            retrain=False,
            last_points_only=False,
            **covariates,
        )
        misses = [
            forecast.values() - series[forecast.time_index].values() for forecast in forecasts
        ]
        errors.append(np.sqrt(np.square(misses).mean(axis=(0, 1))))
    return (errors[1] / errors[0]).max(), model


def promoted():
    rng = np.random.default_rng(0)
    flag = (rng.random(200) < 0.3) * 1.0
    return as_series(50 + 30 * flag + rng.normal(size=200)), as_series(flag)


def driven():
    """The second component repeats the first one's last value."""
    rng = np.random.default_rng(0)
    cause = rng.normal(size=201)
    return as_series(np.column_stack([cause[1:], cause[:-1] + 0.05 * rng.normal(size=200)]))


def notes_that(verb, model):
    return {
        note.split()[1].strip(","): note for note in model.augment_notes if note.startswith(verb)
    }


def test_a_label_that_follows_a_covariate_is_not_harmed():
    sales, flag = promoted()
    ratio, _ = harm(sales, 140, {"lags": 7, "lags_future_covariates": [0]}, future_covariates=flag)
    assert ratio < MOST_HARM


def test_a_component_that_another_drives_is_not_harmed():
    ratio, _ = harm(driven(), 140, {"lags": 4})
    assert ratio < MOST_HARM


def test_a_day_ahead_model_is_not_taught_other_hours():
    rng = np.random.default_rng(0)
    profile = rng.normal(size=8)
    load = np.tile(profile, 70) + 0.3 * rng.normal(size=560)
    ratio, _ = harm(as_series(load), 400, {"lags": 3, "output_chunk_length": 8}, stride=8)
    assert ratio < MOST_HARM


def test_a_cyclic_encoder_does_not_flatten_a_season_that_grows():
    months = np.arange(144)
    season = 1 + 0.25 * np.sin(2 * np.pi * months / 12) + 0.1 * (months % 12 == 6)
    noise = np.random.default_rng(0).lognormal(0, 0.02, 144)
    times = pd.date_range("2000-01-01", periods=144, freq="MS")
    series = TimeSeries.from_times_and_values(times, 100 * 1.01**months * season * noise)
    settings = {
        "lags": 12,
        "lags_future_covariates": [0],
        "output_chunk_length": 12,
        "add_encoders": {"cyclic": {"future": ["month"]}},
    }
    ratio, _ = harm(series, 108, settings)
    assert ratio < MOST_HARM


def test_a_network_drops_the_level_of_a_driven_component_and_says_why():
    model = drop_in("DLinearModel", augment="auto", output_chunk_length=1).fit(driven()[:140])
    assert "level" not in model.chosen_augment
    assert "component 1 (counted from 0) follows" in notes_that("Dropped", model)["level"]


def test_a_driven_component_is_not_blended():
    model = drop_in("DLinearModel", augment="auto", output_chunk_length=1).fit(driven()[:140])
    assert "mixup" not in model.chosen_augment
    assert "component 1 (counted from 0) follows" in notes_that("Dropped", model)["mixup"]


def test_where_nothing_harms_the_notes_name_each_part_that_was_kept():
    model = drop_in("DLinearModel", augment="auto").fit(seasonal())
    parts = {part.name for part in darts_cz.parse(model.chosen_augment).walk()} - {"chain"}
    assert {"simulate", "level"} <= parts == set(notes_that("Kept", model))
    assert not notes_that("Dropped", model)


def check_on_a_wave(parts, is_linear):
    windows = torch.from_numpy(seasonal(200).values()).unfold(0, 16, 1).mT
    reading = Reading(is_linear=is_linear)
    data = TrainingData(
        len(windows), lambda: Window(windows, 12, 12), network=False, reading=reading
    )
    return checked(lambda left_out: [part for part in parts if part.name not in left_out], data)


@pytest.mark.parametrize("order", [1, -1])
def test_the_part_that_harms_is_dropped_and_no_other(order):
    mild, drowning = ScaleJitter(0.01), GaussianNoise(1.0)
    result = check_on_a_wave([mild, drowning][::order], is_linear=False)
    [dropped] = result.dropped
    assert (result.kept, dropped.part, dropped.reason) == ([mild], drowning, "harms")
    assert dropped.harm.ratio > 1.5 and result.harm.ratio == pytest.approx(1, abs=0.02)


def test_a_linear_regression_drops_a_harmless_part_that_gains_nothing():
    result = check_on_a_wave([ScaleJitter(0.01)], is_linear=True)
    assert not result.kept and [dropped.reason for dropped in result.dropped] == ["gains nothing"]


def assert_tells_its_choice(model, fitted):
    assert model.chosen_augment == fitted.chosen_augment
    assert model.augment_notes == fitted.augment_notes != []
    figure = darts_cz.preview(seasonal(), model.chosen_augment, 12, 4)
    assert figure.get_suptitle().replace("\n", " ") == model.chosen_augment.removesuffix(
        " + average"
    )


@pytest.fixture(params=["network", "regression"])
def model(request):
    if request.param == "network":
        return drop_in("DLinearModel", augment="auto")
    return darts_cz.RandomForestModel(12, n_estimators=2, augment="auto", random_state=0)


def test_the_choice_is_told_after_historical_forecasts(model):
    model.historical_forecasts(seasonal(), start=79)
    assert_tells_its_choice(model, model.untrained_model().fit(seasonal()[:79]))


def test_the_choice_is_told_after_loading(model):
    model.fit(seasonal()).save("model.pt")
    assert_tells_its_choice(type(model).load("model.pt"), model)


def test_a_network_keeps_its_simulation_and_level_on_a_short_smooth_trend():
    steps = np.arange(36)
    series = as_series((steps + 0.02 * steps**2 + np.sin(steps / 5)) / 60)
    chosen = drop_in(augment="auto", input_chunk_length=8).fit(series).chosen_augment
    assert "simulate" in chosen and "level" in chosen
