import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from business import LIFT, WEEK, as_sales, store, stores
from darts.models import NaiveSeasonal

from darts_cz import Forecaster
from darts_cz.forecasting.held_out import HeldOut

COLUMNS = {"target": "sales", "id": "store", "future_covariates": "promo"}
WHOLE = stores(days=321, ahead=14)
TODAY = WHOLE.date.max() - pd.Timedelta(days=21)
FITTED = WHOLE.assign(sales=WHOLE.sales.where(WHOLE.date <= TODAY))


@pytest.fixture(scope="module")
def forecaster():
    return Forecaster(14, quantiles=[0.1, 0.5, 0.9], **COLUMNS).fit(FITTED)


def test_the_main_column_of_a_slow_mover_is_its_mean():
    rng, days = np.random.default_rng(0), pd.date_range("2023-01-01", periods=250)
    orders = (rng.random((20, 250)) < 0.12) * rng.integers(1, 8, (20, 250))
    table = pd.DataFrame(
        {"sku": np.repeat(list("abcdefghijklmnopqrst"), 250), "date": np.tile(days, 20)}
    )
    forecast = Forecaster(28, quantiles=[0.5]).fit(table.assign(y=orders.ravel())).predict()
    assert forecast.y.mean() == pytest.approx(0.12 * 4, rel=0.15) and forecast["y_q0.5"].max() < 0.1


def test_totals_add_up(forecaster):
    forecast = forecaster.predict().assign(
        region=lambda t: np.where(t.store == "s0", "north", "south")
    )
    by_store, by_region = forecaster.totals(), forecaster.totals(by="region", freq="W")
    assert list(by_store) == ["store", "sales", "sales_q0.1", "sales_q0.5", "sales_q0.9"]
    np.testing.assert_allclose(by_store.sales, forecast.groupby("store").sales.sum())
    weeks = forecast.groupby(["region", forecast.date.dt.to_period("W").dt.start_time]).sales.sum()
    pd.testing.assert_series_equal(
        by_region.set_index(["region", "date"]).sales, weeks, check_index_type=False
    )
    assert forecaster.totals("all").sales.item() == pytest.approx(forecast.sales.sum())
    daily = forecaster.totals(freq="D")
    np.testing.assert_allclose(daily["sales_q0.9"], forecast["sales_q0.9"], atol=0.3)
    with pytest.raises(ValueError, match="'store', 'region'"):
        forecaster.totals(by="promo")


@pytest.mark.parametrize("is_shared", [False, True])
def test_a_totals_band_follows_how_the_errors_move_together(is_shared):
    rng, days = np.random.default_rng(0), pd.date_range("2023-01-01", periods=400)
    noise = rng.normal(0, 5, (1 if is_shared else 12, 400)) + rng.normal(0, 0.5, (12, 400))
    table = pd.DataFrame({"sku": np.repeat(list("abcdefghijkl"), 400), "date": np.tile(days, 12)})
    forecaster = Forecaster(9, quantiles=[0.1, 0.9]).fit(table.assign(y=100 + noise.ravel()))
    over_series, over_steps = forecaster.totals("all", "D"), forecaster.totals()
    for sums, deviation in ((over_series, 5 * (12 if is_shared else 12**0.5)), (over_steps, 15)):
        width = (sums["y_q0.9"] - sums["y_q0.1"]).mean()
        assert width == pytest.approx(2 * 1.28 * deviation, rel=0.35)


def test_reasons_add_up_and_match_the_known_effects():
    table = store(days=1200, ahead=14, end="2024-07-10")
    price = np.random.default_rng(1).choice([8, 10, 10, 10, 12], 1200)
    is_fourth = (table.date.dt.month == 7) & (table.date.dt.day == 4)
    table = table.assign(price=price, sales=table.sales - 9 * (price - 10) + 70 * is_fourth)
    options = {"target": "sales", "future_covariates": ["promo", "price"], "holidays": "US"}
    forecaster = Forecaster(14, **options).fit(table)
    reasons, ahead = forecaster.explain().set_index("date"), table.set_index("date")[-14:]
    assert list(reasons) == ["baseline", "promo", "price", "Independence Day"]
    np.testing.assert_allclose(reasons.sum(axis=1), forecaster.predict().sales)
    np.testing.assert_allclose(reasons.promo, LIFT * ahead.promo, rtol=0.2, atol=2)
    np.testing.assert_allclose(reasons.price, -9 * (ahead.price - 10), rtol=0.2, atol=2)
    assert reasons["Independence Day"]["2024-07-04"] == pytest.approx(70, rel=0.2)


def test_a_what_if_needs_only_the_plan(forecaster):
    plan = FITTED[FITTED.date > TODAY][["store", "date", "promo"]]
    on, off = (forecaster.predict(plan.assign(promo=flag)).sales for flag in (1, 0))
    assert (on - off).mean() == pytest.approx(LIFT, rel=0.1)


def test_new_rows_give_the_forecast_of_the_whole_table(forecaster):
    restated = WHOLE.copy()
    restated.loc[290, "sales"] += 15
    newcomer = store(days=20, level=500, ahead=14).assign(store="new", region="east")
    rows = pd.concat([restated.loc[[290]], WHOLE[WHOLE.date > TODAY], newcomer])
    expected = forecaster.predict(pd.concat([restated, newcomer]))
    pd.testing.assert_frame_equal(forecaster.predict(rows), expected)
    # The others' promotions add a third, which six days cannot tell from adding `LIFT`.
    assert expected.sales[expected.store == "new"].between(450, 500 * 4 / 3).all()
    assert not expected[:42].equals(forecaster.predict(WHOLE))
    assert list(forecaster.totals("region", data=rows).region) == ["north", "south", "east"]
    with pytest.raises(ValueError, match=f"missing row.*{TODAY + pd.Timedelta(days=1):%F}"):
        forecaster.predict(WHOLE[WHOLE.date > TODAY + pd.Timedelta(days=1)])


def test_it_says_when_a_refit_is_due(forecaster):
    rows = WHOLE[WHOLE.date > TODAY]
    for factor in (1.0, 1.3):
        forecaster.predict(rows.assign(sales=factor * rows.sales))
        assert any("refit is due" in note for note in forecaster.notes) == (factor > 1)


def test_my_own_method_on_the_same_origins():
    table = WHOLE.dropna().assign(mine=lambda t: (t["mean"] + 6).where(t.date >= "2024-08-15"))
    forecaster = Forecaster(7, **COLUMNS)
    result = forecaster.backtest(table, models=[None, NaiveSeasonal(7), "mine"], seeds=1, n_jobs=1)
    forecasts = result.forecasts().merge(table, on=["store", "date"], suffixes=("", " given"))
    assert list(forecasts)[:6] == [
        "store",
        "origin",
        "date",
        "actual",
        "the ensemble with auto",
        "NaiveSeasonal",
    ]
    assert forecasts.actual.equals(forecasts.sales) and forecasts.mine.equals(
        forecasts["mine given"]
    )
    np.testing.assert_allclose(forecasts.NaiveSeasonal, forecasts["seasonal naive"])
    misses = (forecasts.mine - forecasts.actual).abs()
    for by, keys in {"series": forecasts.store, "step": forecasts.date - forecasts.origin}.items():
        np.testing.assert_allclose(result.misses(by).mine, misses.groupby(keys).mean())
    assert result.table().error.idxmin() == "the ensemble with auto"
    with pytest.raises(ValueError, match="no forecast of s0 for 2024-07-01"):
        forecaster.backtest(table, models=[None, "mine"], split="2024-07-01")


@pytest.mark.parametrize("model", [None, "linear"])
def test_an_excluded_period_plays_no_part(model):
    table = stores(2)[["store", "date", "sales"]]
    is_hit = (table.date.between("2024-09-20", "2024-10-04") & (table.store == "s1")) | (
        table.date.dt.month == 3
    )
    settings = {
        "model": model,
        "exclude": [("2024-03", "2024-03"), ("s1", "2024-09-20", "2024-10-04")],
    }
    clean = Forecaster(7, **settings).fit(table)
    Forecaster(7, **settings).fit(table.assign(sales=table.sales.where(~is_hit, 3))).save(
        "saved.zip"
    )
    pd.testing.assert_frame_equal(Forecaster.load("saved.zip").predict(), clean.predict())


def test_bounds_hold_for_every_quantile_and_total():
    days = pd.date_range("2024-01-01", periods=100)
    forecaster = Forecaster(7, quantiles=[0.001, 0.999], bounds=(85, 120))
    forecast = forecaster.fit(as_sales(days, 100 + WEEK[days.dayofweek])).predict().iloc[:, 1:]
    assert (forecast.min(axis=None), forecast.max(axis=None)) == (85, 120)
    assert forecaster.totals(freq="D").iloc[:, 1:].max(axis=None) == 120


@pytest.mark.parametrize("convert", [pl.from_pandas, pa.Table.from_pandas])
def test_polars_and_arrow_come_back_as_they_went_in(convert, forecaster):
    other = Forecaster(14, quantiles=[0.1, 0.5, 0.9], **COLUMNS).fit(convert(FITTED))
    results = other.predict(), other.totals(), other.explain(), forecaster.predict(convert(WHOLE))
    assert all(type(result) is type(convert(FITTED)) for result in results)
    np.testing.assert_allclose(results[0]["sales"], forecaster.predict().sales)


def test_the_page_opens_with_the_total_and_names_what_needs_a_look():
    table = stores(4, days=500, ahead=7)
    table.loc[(table.store == "s2") & (table.date > "2024-03"), "sales"] *= 3
    forecaster = Forecaster(7, **COLUMNS).fit(table)
    page, total = forecaster.to_html(), forecaster.predict().sales.sum()
    last_year = table.sales[table.date.between("2023-09-30", "2023-10-06")].sum()
    opening, _, rest = page.partition("Series that need a look")
    assert (
        f"{total:,.0f}" in opening
        and f"{total / last_year - 1:.1%} above the {last_year:,.0f}" in opening
    )
    assert (
        "This forecast can be trusted" in opening and rest.partition("</dl>")[0].count("<dt>") == 1
    )
    assert all(text in rest for text in ("<dt>s2", "From promo", "Leaned most on"))


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"bounds": (5, 1)}, "low and a higher"),
        ({"exclude": [("2024-05-01", "2024-04-01")]}, "ends before it starts"),
        ({"exclude": [("03/04/2024", "05/04/2024")]}, "such as 2020-03-15"),
        ({"exclude": [("s9", "2024-04-01", "2024-05-01")]}, "'s9'"),
        ({"exclude": [("2020", "2030")]}, "Every value of s0"),
    ],
)
def test_refusals_name_the_cause(settings, message):
    with pytest.raises(ValueError, match=message):
        Forecaster(7, **COLUMNS, **settings).fit(FITTED)


def test_a_restated_first_day_and_a_lone_new_series_keep_the_other_rows():
    table = stores(2, days=120)[["store", "date", "sales"]]
    forecaster = Forecaster(3, fill="zero").fit(table[table.date < table.date.max()])
    last_night = table[table.date == table.date.max()]
    rows = pd.concat([table[:1], last_night])
    pd.testing.assert_frame_equal(forecaster.predict(rows), forecaster.predict(table))
    assert set(forecaster.predict(last_night[:1].assign(store="z")).store) == {"s0", "s1", "z"}


def test_a_nights_transactions_are_a_day_and_a_late_one_is_refused():
    times = pd.date_range("2024-01-01", periods=24 * 60, freq="h")
    sales = pd.DataFrame({"time": times[(times.hour > 8) & (times.hour < 20)], "amount": 2.0})
    forecaster = Forecaster(3, freq="D", aggregate="sum").fit(sales[:-11])
    pd.testing.assert_frame_equal(forecaster.predict(sales[-11:]), forecaster.predict(sales))
    with pytest.raises(ValueError, match="only a part"):
        forecaster.predict(pd.concat([sales[-40:-39], sales[-11:]]))


def test_a_misspelt_target_is_no_plan(forecaster):
    rows = WHOLE[WHOLE.date > TODAY].drop(columns="mean")
    assert forecaster.predict(rows.rename(columns={"sales": "Sales"})).equals(
        forecaster.predict(rows)
    )
    with pytest.raises(ValueError, match="'sales', which is missing"):
        forecaster.predict(rows.rename(columns={"sales": "sold"}))


def test_totals_keep_the_clock_and_the_repeated_hour():
    hours = pd.date_range(end="2024-10-26 23:00", periods=200, freq="h", tz="Europe/Berlin")
    forecaster = Forecaster(25).fit(as_sales(hours, np.full(200, 100.0)))
    pd.testing.assert_frame_equal(
        forecaster.totals(freq="h"), forecaster.predict(), check_dtype=False
    )
    assert list(forecaster.totals(freq="D").date) == [hours[-1] + pd.Timedelta(hours=1)]
    with pytest.raises(ValueError, match="shorter than a step"):
        forecaster.totals(freq="15min")


def test_no_test_forecast_of_a_series_starts_before_its_first_counted_value():
    table = stores(2, days=100)[["store", "date", "sales"]]
    dates = table.date.unique()
    forecaster = Forecaster(7, exclude=[("s1", dates[0], dates[89])]).fit(table)
    forecasts = forecaster.backtest(augment="auto", seeds=1, n_jobs=1).forecasts()
    late = forecasts[forecasts.store == "s1"]
    assert late.empty or late.date.min() > dates[90]
    tested = HeldOut.of(forecaster._state[1].trained, needs_steps=4).origins
    assert 0 in tested and all(seen > 90 for seen in tested.get(1, ()))
