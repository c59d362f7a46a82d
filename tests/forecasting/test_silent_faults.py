"""Defaults that could give a wrong result, or lose one, without a word."""

import tempfile
import zipfile
from importlib.metadata import version
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from business import LIFT, WEEK, as_sales, store, stores

from darts_cz import Forecaster
from darts_cz.forecasting import storage
from darts_cz.forecasting.report.verdict import THIS, verdict

BAND = {"quantiles": [0.1, 0.9]}
PROMOTED = {"target": "sales", "future_covariates": "promo"}
DAYS = pd.date_range("2024-01-01", periods=210)
SALES = as_sales(DAYS, 100 + WEEK[DAYS.dayofweek])


@pytest.fixture(scope="module")
def network():
    return Forecaster(3, model="dlinear", epochs=1, augment=None).fit(SALES)


def test_saving_onto_the_source_keeps_the_weights_and_leaves_nothing_behind(network, monkeypatch):
    Path("temporary").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(Path("temporary").resolve()))
    network.save("saved.zip")
    Forecaster.load("saved.zip").save("saved.zip")
    pd.testing.assert_frame_equal(Forecaster.load("saved.zip").predict(), network.predict())
    assert sorted(path.name for path in Path().rglob("*")) == ["saved.zip", "temporary"]


def test_a_file_holds_no_pickled_dates_and_names_no_device(network):
    network.save("saved.zip")
    with zipfile.ZipFile("saved.zip") as archive:
        models = [archive.read(name) for name in archive.namelist() if name.startswith("member")]
    assert models and not any(b"Datetime" in part or b"accelerator" in part for part in models)


def test_a_damaged_or_huge_file_is_refused(network, monkeypatch):
    network.save("saved.zip")
    content = bytearray(Path("saved.zip").read_bytes())
    content[60:90] = b"\xff" * 30
    Path("damaged.zip").write_bytes(content)
    with pytest.raises(ValueError, match="damaged"):
        Forecaster.load("damaged.zip")
    monkeypatch.setattr(storage, "MOST_BYTES", 1000)
    with pytest.raises(ValueError, match="over the limit"):
        Forecaster.load("saved.zip")


@pytest.mark.skipif(int(version("python-dateutil")[0]) > 2, reason="pandas cannot use its zones")
def test_a_dateutil_time_zone_is_saved():
    hours = pd.date_range("2024-10-24", periods=70, freq="h", tz="dateutil/Europe/Paris")
    forecaster = Forecaster(8).fit(as_sales(hours, 5.0 + hours.hour))
    forecaster.save("saved.zip")
    pd.testing.assert_frame_equal(Forecaster.load("saved.zip").predict(), forecaster.predict())


@pytest.mark.parametrize("freq", ["W", "W-WED"])
def test_days_that_were_summed_to_weeks_are_summed_alike_later(freq):
    forecaster = Forecaster(3, freq=freq, aggregate="sum").fit(SALES)
    pd.testing.assert_frame_equal(forecaster.predict(SALES), forecaster.predict())
    with pytest.raises(ValueError, match="only a part of the step"):
        forecaster.predict(SALES[-17:])


def test_a_constant_series_has_a_band_among_others_that_moved():
    table = stores()[["store", "date", "sales"]]
    table.loc[table.store == "s0", "sales"] = 70
    forecast = Forecaster(3, **BAND).fit(table).predict()[:3]
    assert (forecast.sales == 70).all() and (forecast["sales_q0.9"] > 75).all()


def test_a_series_of_five_days_follows_the_promotion_of_its_panel():
    young = store(days=9, level=120, ahead=4).assign(store="young", promo=[0] * 6 + [1, 0, 1])
    young["sales"] = young.sales.where(young.sales.isna(), 120 + WEEK[young.date.dt.dayofweek])
    table = pd.concat([stores(ahead=4), young])
    forecaster = Forecaster(4, id="store", **PROMOTED).fit(table)
    lift = (
        forecaster.predict().sales
        - forecaster.predict(table.assign(promo=table.promo.where(table.sales.notna(), 0))).sales
    )
    np.testing.assert_allclose(lift[-4:], [0, LIFT, 0, LIFT], atol=0.4 * LIFT)


def test_a_linear_models_band_is_that_of_its_errors():
    table = store(ahead=7).assign(sales=lambda t: t.sales + 300 * t.promo)
    forecast = Forecaster(7, model="linear", **BAND, **PROMOTED).fit(table).predict()
    width = (forecast["sales_q0.9"] - forecast["sales_q0.1"]).mean()
    assert width == pytest.approx(2 * 1.28 * 2, rel=0.6)


def test_a_horizon_of_2400_steps():
    hours = pd.date_range("2024-01-01", periods=5400, freq="h")
    means = 100 + 30 * np.sin(2 * np.pi * hours.hour / 24)
    forecast = Forecaster(2400).fit(as_sales(hours, means)[:3000]).predict()
    np.testing.assert_allclose(forecast.sales, means[3000:], rtol=0.1)


def test_a_yearly_peak_is_no_outlier():
    days = pd.date_range("2021-01-01", "2023-12-31")
    is_peak = days.isin(pd.to_datetime(["2021-11-26", "2022-11-25", "2023-11-24"]))
    forecaster = Forecaster(3).fit(as_sales(days, 100 + 400 * is_peak))
    forecaster.predict()
    assert not any("outlier" in note for note in forecaster.notes)


@pytest.mark.parametrize(
    ("change", "outcomes", "expected"),
    [
        ({}, 30, "can be trusted"),
        ({}, 29, "only 29 values"),
        ({"mae": 11.1}, 99, "ETS did clearly better"),
        ({"wape": 0.51}, 99, "misses are large"),
        ({"bias": -0.11}, 99, "11% too low"),
        ({"coverage": 0.69}, 99, "band was too narrow"),
    ],
)
def test_the_verdict_names_each_doubt(change, outcomes, expected):
    borderline = {"mae": 10.9, "wape": 0.49, "bias": 0.09, "coverage": 0.71}
    rows = {THIS: borderline | change, "ETS": borderline | {"mae": 10}}
    text = verdict(pd.DataFrame(rows).T, 0.8, outcomes)
    assert expected in text and ("trusted" in text) == (expected == "can be trusted")


@pytest.mark.parametrize(
    ("struck", "peak", "is_deal", "cleaned"),
    [(4, 900, 1, False), (1, 900, 1, True), (4, 900, 0, True), (4, 99999, 1, True)],
)
def test_a_deal_that_lifts_several_series_at_once_is_no_outlier(struck, peak, is_deal, cleaned):
    table = stores(6, days=120, ahead=3)[["store", "date", "sales", "promo"]]
    is_peak = (table.date == table.date[60]) & (table.store < f"s{struck}")
    table.loc[is_peak, ["sales", "promo"]] = peak, is_deal
    forecaster = Forecaster(3, id="store", **PROMOTED).fit(table)
    for rows in (None, table[table.store == "s0"]):
        forecaster.predict(rows)
        assert any("outlier" in note for note in forecaster.notes) == cleaned
