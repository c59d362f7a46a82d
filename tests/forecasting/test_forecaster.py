from pathlib import Path

import holidays
import numpy as np
import pandas as pd
import pytest
from darts import TimeSeries
from statsmodels.tsa.holtwinters import ExponentialSmoothing

from darts_cz import Forecaster
from darts_cz.forecasting.members.smoothing import ets, theta

QUICK = {"epochs": 2, "augment": "gaussian"}
BAND = {"quantiles": [0.1, 0.9]}


def monthly(rows=72, level=400.0, seed=0):
    steps, noise = np.arange(-rows, 0), np.random.default_rng(seed).normal(size=rows)
    values = level * (1 + 0.2 * np.sin(np.pi * steps / 6) + 0.01 * noise)
    return pd.DataFrame(
        {"date": pd.date_range(end="2024-12-01", periods=rows, freq="MS"), "y": values}
    )


def panel(**tables):
    return pd.concat(tables, names=["sku"]).reset_index(0).reset_index(drop=True)


def wave(steps):
    return 400 + 80 * np.sin(np.pi * np.arange(steps) / 6)


def test_every_kind_of_input_gives_the_same_numbers_and_quantiles_do_not_move_them():
    table = panel(a=monthly(), b=monthly(60, 9, seed=1))
    table.to_parquet("in.parquet")
    nixtla = table.set_axis(["unique_id", "ds", "y"], axis=1).assign(unused=np.arange(132) ** 2)
    series = [TimeSeries.from_dataframe(own, "date", "y") for _, own in table.groupby("sku")]
    expected = Forecaster(3, **QUICK).fit(table).predict()
    assert list(expected) == ["sku", "date", "y"] and expected.date[0] == pd.Timestamp("2025-01")
    for source in ("in.parquet", nixtla, series):
        made = Forecaster(3, quantiles=[0.01, 0.3], **QUICK).fit(source).predict()
        assert list(made.y) == list(expected.y) and (made["y_q0.01"] < made["y_q0.3"]).all()


def test_the_backtest_scores_what_predict_delivers():
    table = panel(a=monthly(), b=monthly(50, 9, seed=1), new=monthly(14, seed=2))
    scores = (
        Forecaster(4, **QUICK).backtest(table, split="2024-01-01", metric="mae", n_jobs=1).scores()
    )
    forecaster = Forecaster(4, quantiles=[0.5], **QUICK).fit(table[table.date < "2024"])
    for start in ("2024-01-01", "2024-06-01"):
        made = forecaster.predict(table[table.date < start]).merge(table, on=["sku", "date"])
        expected = (made["y_q0.5"] - made.y_y).abs().groupby(made.sku).mean()
        own = scores[(scores.augment == "gaussian") & (scores.seed == 0) & (scores.start == start)]
        np.testing.assert_allclose(own.error, expected, rtol=1e-4)


@pytest.mark.parametrize("model", [None, "linear"])
def test_it_is_saved_whole(model):
    hours = pd.date_range(end="2024-10-27 00:00", periods=99, freq="h", tz="Europe/Paris")
    table = pd.DataFrame({"time": hours, "load": 5.0 + hours.hour}).drop(50)
    options = {"fill": "interpolate", "holidays": "FR", "model": model} | BAND | QUICK
    forecaster = Forecaster(3, **options).fit(table)
    forecaster.save("saved.zip")
    loaded = Forecaster.load("saved.zip")
    assert loaded.predict().equals(forecaster.predict()) and loaded.notes == forecaster.notes
    assert loaded.predict(table[:-5]).equals(forecaster.predict(table[:-5]))
    Path("other.zip").write_text("text")
    with pytest.raises(ValueError, match="not a saved Forecaster"):
        Forecaster.load("other.zip")


def test_an_outlier_a_new_product_and_a_decline():
    spiked, falling = monthly(), monthly().assign(y=np.linspace(700, -40, 72).clip(0))
    spiked.loc[61, "y"] *= 100
    new = monthly(4).assign(y=[30, 400, 410, 395])
    table = panel(spiked=spiked, old=monthly(seed=1), falling=falling, new=new)
    made = dict(list(Forecaster(6, **BAND).fit(table).predict().groupby("sku")))
    np.testing.assert_allclose(made["spiked"].y, wave(6), rtol=0.04)
    np.testing.assert_allclose(made["new"].y, 400, rtol=0.02)
    widths = {name: (own["y_q0.9"] - own["y_q0.1"]).to_numpy() for name, own in made.items()}
    assert (widths["new"] >= widths["old"]).all()
    assert made["falling"]["y_q0.1"].min() == 0 and made["falling"].y.max() < 20


def test_two_years_keep_their_season_and_three_can_be_backtested():
    np.testing.assert_allclose(Forecaster(12).fit(monthly(24)).predict().y, wave(12), rtol=0.05)
    result = Forecaster(12, **QUICK).backtest(monthly(36), n_jobs=1)
    assert result.season == 12 and list(result.table().index[-2:]) == ["ETS", "Theta"]


def test_no_unit_matters_even_for_a_covariate_that_first_changes_in_the_future():
    def forecast(unit):
        cut = np.r_[np.random.default_rng(0).random(69) < 0.3, 1, 1, 1]
        tables = {"first": cut * (np.arange(72) >= 69), "used": cut}
        tables = {
            k: monthly().assign(price=unit * (8 - c), y=lambda t, c=c: t.y + 99 * c)
            for k, c in tables.items()
        }
        table = panel(**tables).assign(y=lambda t: unit * t.y.where(t.date < "2024-10"))
        return Forecaster(3, future_covariates="price", **QUICK).fit(table).predict().y / unit

    np.testing.assert_allclose(forecast(1.0), forecast(2.0**-60), rtol=1e-4)


def test_holidays_text_and_static_covariates():
    days = pd.date_range("2022-06-01", "2024-12-28")
    rng = np.random.default_rng(0)
    event = np.where(days < "2024-12-22", rng.choice(["", "", "", "fair"], len(days)), "")
    event[-1] = "fair"
    closed = days.isin(
        pd.DatetimeIndex(list(holidays.country_holidays("DE", years=range(2022, 2025))))
    )
    sales = 100 - 60 * closed + 40 * (event == "fair") + rng.normal(size=len(days))
    table = pd.DataFrame(
        {"date": days, "sales": np.where(days < "2024-12-22", sales, np.nan), "event": event}
    )
    table = panel(a=table.assign(size="large"), b=table.assign(size="small"))
    options = {"future_covariates": "event", "static_covariates": "size", "holidays": "de"}
    forecaster = Forecaster(7, **options).fit(table)
    np.testing.assert_allclose(forecaster.predict().sales[:7], sales[-7:], atol=15)
    assert "Added from the dates: holidays." in forecaster.notes
    newer = table[table.sku == "b"].assign(event="")
    assert forecaster.predict(newer).sales.iloc[-1] == pytest.approx(100, abs=15)


def test_a_large_panel_with_short_series():
    table = panel(**{f"s{i}": monthly(24 + i // 2, 10 + i, i) for i in range(70)})
    made = Forecaster(6, epochs=3).fit(table).predict()
    expected = np.outer(10 + np.arange(70), wave(6) / 400).ravel()
    assert np.abs(made.y / expected - 1).mean() < 0.06


def test_the_page_says_whether_to_trust_it_and_keeps_names_as_text():
    table = panel(**{f"<b>{i}$": monthly(48, 10 + i, i) for i in range(14)})
    page = Forecaster(3, **QUICK).fit(table).to_html()
    assert "<b>" not in page and "&lt;b&gt;13$" in page and "data:image/png" in page
    assert all(text in page for text in ("this forecast", "Theta", "last year", "Bias"))
    assert "cannot be tested" in Forecaster(6, **QUICK).fit(monthly(12)).to_html()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: Forecaster(3).predict(), "call fit first"),
        (lambda: Forecaster(3, quantiles=[90]), "between 0 and 1"),
        (lambda: Forecaster(3, holidays="Atlantis"), "ISO code"),
        (lambda: Forecaster(3, targt="y"), "targt"),
        (lambda: Forecaster(3).fit([1, 2]), "must be a DataFrame"),
        (lambda: Forecaster(3).fit(monthly().drop(30)), "fill='zero'"),
        (
            lambda: Forecaster(3, static_covariates="x").fit(monthly().assign(x=range(72))),
            "changes",
        ),
    ],
)
def test_refusals_name_the_cause(call, message):
    with pytest.raises(ValueError, match=message):
        call()


@pytest.mark.parametrize("method", [ets, theta])
def test_smoothing_agrees_with_statsmodels_and_no_series_affects_another(method):
    values = monthly(96).y.to_numpy() * np.linspace(1, 2, 96)
    expected = (
        ExponentialSmoothing(values, "add", seasonal="mul", seasonal_periods=12).fit().forecast(6)
    )
    alone, together = method([values], 12, 6), method([np.arange(5.0), values, -values[:50]], 12, 6)
    np.testing.assert_allclose(alone.mean[0], expected, rtol=0.02)
    np.testing.assert_allclose(np.array(alone)[:, 0], np.array(together)[:, 1])


def test_a_young_product_gets_the_effect_of_its_promotion():
    def product(rows, seed):
        promo = np.r_[np.random.default_rng(seed).random(rows - 2) < 0.3, 0, 1]
        table = monthly(rows).assign(promo=promo, y=400 + 300 * promo + monthly(rows, 9, seed).y)
        return table.assign(y=table.y.where(table.index < rows - 2))

    table = panel(a=product(90, 0), b=product(90, 1), c=product(90, 2), young=product(14, 3))
    made = Forecaster(2, future_covariates="promo").fit(table).predict()
    np.testing.assert_allclose(made.y[-2:], [409, 709], rtol=0.05)


@pytest.mark.parametrize("earlier", [10, 9.99])
def test_a_first_price_change_acts_by_its_size(earlier):
    def forecast(price):
        cuts = [np.r_[np.random.default_rng(s).random(70) < 0.3, 0, 0] for s in range(3)]
        tables = {
            f"s{i}": monthly().assign(price=10 - 2 * c, y=100.0 + 30 * c + monthly(72, 9, i).y)
            for i, c in enumerate(cuts)
        }
        tables["first"] = monthly(72, 100).assign(price=[earlier, *[10] * 69, price, price])
        table = panel(**tables).assign(y=lambda t: t.y.where(t.date < "2024-11"))
        forecaster = Forecaster(2, future_covariates="price", model="linear", augment=None).fit(
            table
        )
        assert forecaster.predict(table).equals(forecaster.predict())
        return forecaster.predict().y.iloc[-1]

    unchanged, cent, cut = map(forecast, (10, 9.99, 8))
    assert cent == pytest.approx(unchanged, abs=0.5) and 10 < cut - unchanged < 45


def test_newer_data_keeps_its_ids_and_another_series_gets_its_own_scale():
    table = pd.concat({7: monthly(), 8: monthly(level=4e5)}, names=["sku"]).reset_index(0)
    forecaster = Forecaster(3, model="linear", augment=None).fit(table)
    assert list(forecaster.predict(table[table.sku == 8]).sku) == [8] * 3
    swapped = forecaster.predict(table.assign(sku=15 - table.sku))
    np.testing.assert_allclose(swapped.y, forecaster.predict().y, rtol=1e-5)


def test_an_outlier_leaves_counts_non_negative_and_is_cleaned_in_a_backtest_too():
    counts = monthly(48).assign(y=np.random.default_rng(9).poisson(0.7, 48))
    counts.loc[30, "y"] = 40
    assert Forecaster(3, **BAND, **QUICK).fit(counts).predict()["y_q0.1"].min() >= 0
    table = monthly(60)
    table.loc[52, "y"] *= 30
    scores = Forecaster(3, model="linear", augment=None).backtest(table, split=48).scores()
    assert scores[scores.start > table.date[52]].query("augment == 'none'").error.max() < 40
