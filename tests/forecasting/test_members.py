"""The contract that every member keeps. A new class is tested by that alone."""

import importlib
import pkgutil
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from business import stores
from darts import TimeSeries
from darts.models import LinearRegressionModel, NaiveSeasonal

from darts_cz import Forecaster, NoAugmentation
from darts_cz.darts_adapter.quiet import quiet
from darts_cz.fitting.jobs import Recipe
from darts_cz.forecasting import members, presets
from darts_cz.forecasting.blend import Blend
from darts_cz.forecasting.calibration import Calibration
from darts_cz.forecasting.held_out import HeldOut
from darts_cz.forecasting.inputs import table_of
from darts_cz.forecasting.members import chronos
from darts_cz.forecasting.members.base import KINDS, Member, Trained
from darts_cz.forecasting.preparation import Prepared
from darts_cz.levels import LEVELS, MEAN, MEDIAN, OUTPUTS, with_mean

for module in pkgutil.walk_packages(members.__path__, f"{members.__name__}."):
    importlib.import_module(module.name)

TABLE = stores(2, days=120)
TABLE = TABLE.assign(sales=TABLE.sales - 40 * TABLE.promo)[["store", "date", "sales"]]
# The classes that need settings, each with the model that makes one.
BUILT_FROM = {
    "Networks": ["nlinear", "linear"],
    "DartsModel": [NaiveSeasonal(7), LinearRegressionModel(7, output_chunk_length=5)],
}
CASES = [(name, model) for name in KINDS for model in BUILT_FROM.get(name, [None])]


class WeeklyMeans:
    """It stands in for Chronos-2, whose weights the tests do not download."""

    def predict(self, horizon, histories, **_):
        weeks = [history.values()[-28:].reshape(4, 7).mean(axis=0) for history in histories]
        spread = 0.1 * (np.array(chronos.CHRONOS_LEVELS) - 0.5)
        return [TimeSeries.from_values(week[:horizon, None] + spread) for week in weeks]


@pytest.fixture(autouse=True)
def without_a_download(monkeypatch):
    monkeypatch.setattr(chronos, "_model", lambda *_: WeeklyMeans())


def prepared(table=TABLE, model=None):
    forecaster = Forecaster(5, model=model, epochs=40 if model == "nlinear" else None)
    read, pipeline = table_of(table, forecaster.layout), forecaster._pipeline
    data = pipeline.data_of(read)
    task = pipeline.task(read, data)
    return Prepared.of(task, data), pipeline.members(read, data, task)[0]


@pytest.mark.parametrize(("name", "model"), CASES)
def test_the_contract(name, model):
    data, built = prepared(model=model)
    trained, origins = data.head([100, 100]), {0: range(100, 111, 5), 1: range(105, 106, 5)}
    later = TABLE.assign(sales=TABLE.sales.where(TABLE.groupby("store").cumcount() < 110, 1.0))
    whole, garbled = (
        Prepared.of(data.task, d.clean, [100, 100]) for d in (data, prepared(later)[0])
    )
    with quiet():
        member = (KINDS[name]() if model is None else built).fit(
            trained, Recipe(NoAugmentation(), 0)
        )
        outputs = member.forecast(whole, origins)
        facts = member.save(Path("member"))
        loaded = KINDS[name].load(Path("member"), facts, trained)
        np.testing.assert_allclose(loaded.forecast(garbled, origins), outputs, rtol=1e-5)
    assert outputs.shape == (4, 5, 1, OUTPUTS) and (np.diff(outputs[..., :MEAN]) >= 0).all()
    for output in (MEDIAN, MEAN):
        assert np.abs(outputs[..., output] - data.outcomes(origins)).mean() < 10


def test_the_pretrained_member_puts_back_a_promotion_that_its_model_never_sees(monkeypatch):
    monkeypatch.setattr(presets, "default_members", lambda *_: [chronos.Chronos()])
    table = stores(2, days=200, ahead=5)
    forecaster = Forecaster(5, id="store", target="sales", future_covariates="promo").fit(table)
    plans = (table.assign(promo=table.promo.where(table.sales.notna(), on)) for on in (0, 1))
    without, promoted = (forecaster.predict(plan).sales for plan in plans)
    assert (promoted - without).mean() == pytest.approx(40, abs=5)


def test_the_pretrained_member_names_its_longest_horizon():
    data, _ = prepared()
    data = replace(data, task=replace(data.task, horizon=1025))
    with pytest.raises(ValueError, match="at most 1024 steps"):
        chronos.Chronos().fit(data, Recipe(NoAugmentation(), 0))


@dataclass(frozen=True, kw_only=True, eq=False)
class LastSeason(Member):
    def forecast(self, data, origins):
        season, steps = data.task.season, np.arange(data.task.horizon)
        points = np.array([past[-season:][steps % season] for past in data.histories(origins)])
        return with_mean(points[..., None] + 10 * (np.array(LEVELS) - 0.5))


def test_a_new_member_needs_only_a_line_in_a_preset(monkeypatch):
    monkeypatch.setattr(presets, "default_members", lambda *_: [LastSeason()])
    forecaster = Forecaster(5).fit(TABLE)
    forecaster.save("saved.zip")
    expected = TABLE.groupby("store").tail(7).groupby("store").head(5).sales
    np.testing.assert_allclose(Forecaster.load("saved.zip").predict().sales, expected)
    errors = forecaster.backtest(n_jobs=1).table().error
    assert errors["none"] == pytest.approx(errors["seasonal naive"])
    assert "LastSeason" in forecaster.to_html()


def normal_forecasts(test, bias, deviation):
    """For outcomes whose noise has a standard deviation of 2."""
    from scipy.stats import norm

    noise = np.random.default_rng(0).normal(0, 2, test.outcomes.shape)
    return with_mean((test.outcomes + noise + bias)[..., None] + deviation * norm.ppf(LEVELS))


def test_weights_and_widths_follow_held_out_errors_and_stay_near_the_prior_on_few():
    many = HeldOut.of(prepared(stores(40)[["store", "date", "sales"]])[0], 8)
    few = replace(many, origins={0: range(290, 291)})
    results = [
        [Trained(LastSeason(), normal_forecasts(test, bias, 2)) for bias in (0, 1.5)]
        for test in (many, few)
    ]
    assert Blend.fit(results[0], many).weights[0] > 0.75
    assert Blend.fit(results[1], few).weights[0] == pytest.approx(0.5, abs=0.1)
    assert Calibration.fit(normal_forecasts(many, 0, 1), many).factor == pytest.approx(2, rel=0.12)
    assert Calibration.fit(normal_forecasts(few, 0, 1.6), few).factor == pytest.approx(1, abs=0.1)


def test_a_darts_model_is_a_forecaster_that_saves():
    forecaster = Forecaster(5, model=LinearRegressionModel(7, output_chunk_length=5)).fit(TABLE)
    forecaster.save("saved.zip")
    loaded = Forecaster.load("saved.zip")
    pd.testing.assert_frame_equal(loaded.predict(), forecaster.predict())
    assert isinstance(loaded.model, LinearRegressionModel)
