"""What a planner sees at a glance, under the defaults."""

import holidays
import numpy as np
import pandas as pd
import pytest
from business import WEEK, as_sales, store
from dateutil.easter import easter

from darts_cz import Forecaster


def assert_forecasts(dates, means, horizon, tolerance=0.1, **settings):
    forecaster = Forecaster(horizon, **settings).fit(as_sales(dates, means)[:-horizon])
    truth = np.asarray(means)[-horizon:]
    np.testing.assert_allclose(forecaster.predict().sales, truth, atol=tolerance * truth.max())


def test_closed_on_one_holiday_and_a_peak_beside_another():
    days = pd.date_range("2020-01-01", "2024-12-28")
    friday_after_thanksgiving = (days.month == 11) & (days.dayofweek == 4) & (days.day // 23 == 1)
    means = (500 + 5 * WEEK[days.dayofweek]) * np.where(
        friday_after_thanksgiving & (days.day < 30), 4, 1
    )
    means = np.where((days.month == 12) & (days.day == 25), 0, means)
    assert_forecasts(days, means, 35, tolerance=0.05, holidays="US")


@pytest.mark.parametrize("freq", ["W-MON", "W-SUN"])
def test_easter_lands_in_its_own_week(freq):
    weeks = pd.date_range("2017-01-01", "2025-05-12", freq=freq)
    mondays = weeks - pd.to_timedelta(weeks.dayofweek, "D")
    is_holy_week = mondays.isin(
        [pd.Timestamp(easter(y)) - pd.Timedelta(days=6) for y in weeks.year]
    )
    assert_forecasts(weeks, 200 + 250 * is_holy_week, 8, holidays="DE")


def test_a_year_of_53_weeks():
    weeks = pd.date_range("2016-01-04", "2021-04-12", freq="W-MON")
    assert_forecasts(weeks, 100 + 150 * (weeks.isocalendar().week == 10), 8)


def test_days_of_the_month():
    days = pd.date_range("2022-01-01", "2024-03-05")
    assert_forecasts(days, 100 + 90 * days.is_month_end + 50 * (days.day == 1), 10)


def test_working_days():
    months = pd.date_range("2016-01-01", "2025-01-01", freq="MS")
    days = np.busday_count(*(part.to_numpy("M8[D]") for part in (months[:-1], months[1:])))
    assert_forecasts(months[:-1], 70.0 * days, 12, tolerance=0.05)


@pytest.mark.parametrize("freq", ["MS", "W-MON"])
def test_a_lockdown_is_not_a_season(freq):
    dates = pd.date_range("2015-01-01", "2021-07-31", freq=freq)
    means = 300 + 60 * np.sin(2 * np.pi * dates.dayofyear / 365)
    horizon = int(np.sum(dates >= "2021-03-01"))
    is_shut = (dates >= "2020-03-01") & (dates < "2020-07-01")
    assert_forecasts(dates, np.where(is_shut, 0.1 * means, means), horizon)


def test_a_recent_step_stays():
    days = pd.date_range("2023-01-01", periods=400)
    means = (100 + WEEK[days.dayofweek]) * np.where(np.arange(400) < 365, 1, 2.5)
    assert_forecasts(days, means, 14)


def test_a_closure_is_zero_and_a_ceiling_holds_for_every_quantile():
    table = store(ahead=7, noise=9)
    table["open"] = (np.arange(300) % 23 != 20).astype(int)
    table["sales"] = table.sales.clip(upper=120) * table.open
    options = {
        "target": "sales",
        "future_covariates": ["open", "promo"],
        "quantiles": [0.001, 0.999],
    }
    forecast = Forecaster(7, **options).fit(table).predict().iloc[:, 1:]
    closed = table.open.to_numpy()[-7:] == 0
    assert closed.sum() == 1 and not forecast[closed].any(axis=None)
    assert forecast.max(axis=None) == 120 and forecast.sales[~closed].min() > 60


def test_what_the_holidays_package_lacks_is_told():
    def notes(country, end):
        table = as_sales(pd.date_range(end=end, periods=30), np.full(30, 9.0))
        return " ".join(Forecaster(3, holidays=country).fit(table).notes)

    assert "Easter Monday" in notes("GB", "2024-01-31") and "GB-ENG" in notes("GB", "2024-01-31")
    assert f"known for {holidays.Germany.start_year} to" in notes("DE", "1980-01-31")
    assert "known for" not in notes("GB-ENG", "2024-01-31")
