"""Models saved by a release keep loading."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from support import seasonal

from darts_cz import AnalogModel, DLinearModel, Forecaster, LinearRegressionModel

STORED = Path(__file__).with_name("stored")


@pytest.mark.parametrize("version", ["0.1.0", "0.2.0"])
def test_a_saved_model(version):
    model = DLinearModel.load(str(STORED / f"{version}.pt"))
    assert str(model.augment) == "cz(alpha=1.0) + one_of(noise, auto) + orbit(level)"
    assert model.chosen_augment.startswith("cz(alpha=1.0) + one_of(noise, mixup(")
    forecast = model.predict(4).values()[:, 0]
    assert forecast == pytest.approx(np.loadtxt(STORED / f"{version}.txt"), abs=1e-5)
    assert model.fit(seasonal()).predict(4).values()[:, 0] != pytest.approx(forecast, abs=1e-5)


@pytest.fixture(params=["0.3.0", "0.4.0"])
def release(request):
    """A copy of what `stored/make.py` saved, as Darts may write beside it."""
    return Path(shutil.copytree(STORED / request.param, request.param))


def assert_forecasts_as_stored(model, release, name):
    forecast = model.predict(4).values()[:, 0]
    assert forecast == pytest.approx(np.loadtxt(release / f"{name}.txt"), abs=1e-5)
    is_left_alone = (release.name, name) == ("0.4.0", "regression")
    assert ("none" if is_left_alone else "simulate") in model.chosen_augment
    assert str(model.augment) == "auto"


def test_a_network_with_simulated_windows_and_averaged_weights(release):
    assert_forecasts_as_stored(DLinearModel.load(str(release / "network.pt")), release, "network")


def test_a_checkpoint_forecasts_and_resumes(release):
    model = DLinearModel.load_from_checkpoint("checkpointed", str(release), best=False)
    model.training_series = seasonal()
    assert_forecasts_as_stored(model, release, "network")
    assert model.fit(seasonal(), epochs=4).epochs_trained == 4


def test_a_regression_model(release):
    model = LinearRegressionModel.load(str(release / "regression.pkl"))
    assert_forecasts_as_stored(model, release, "regression")


@pytest.mark.parametrize("release", ["0.4.0"], indirect=True)
def test_an_analog_model(release):
    forecast = AnalogModel.load(release / "analog.pkl").predict(4).values()[:, 0]
    assert forecast == pytest.approx(np.loadtxt(release / "analog.txt"), abs=1e-4)


@pytest.mark.parametrize("name", ["ensemble", "covariates"])
def test_a_forecaster(release, name):
    stored = pd.read_csv(release / f"{name}.csv", parse_dates=["date"])
    if release.name == "0.3.0":  # Its main column was the median.
        stored = stored.rename(columns={"sales": "sales_q0.5"})
    Forecaster.load(release / f"{name}.zip").save("again.zip")
    for path in (release / f"{name}.zip", "again.zip"):
        forecaster = Forecaster.load(path)
        forecaster.quantiles.append(0.5)
        forecast = forecaster.predict()[stored.columns]
        pd.testing.assert_frame_equal(forecast, stored, check_dtype=False, rtol=1e-4)
