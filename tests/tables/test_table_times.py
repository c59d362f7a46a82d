from datetime import datetime, timedelta

import pandas as pd
import pytest

from darts_cz.tables import TableError


def lines(times, header="date"):
    return [f"{header};y", *(f"{time};{i + 0.5}" for i, time in enumerate(times))]


@pytest.mark.parametrize(
    ("freq", "form"),
    [
        ("MS", "%d/%m/%Y"),
        ("MS", "%m/%d/%Y"),
        ("MS", "%b-%y"),
        ("MS", "%B %Y"),
        ("MS", "%Y%m"),
        ("MS", "%m.%Y"),
        ("ME", "%d.%m.%y"),
        ("BME", "%Y-%m-%d"),
        ("SMS", "%Y-%m-%d"),
        ("QE", "%Y/%m/%d"),
        ("6MS", "%Y-%m"),
        ("YS", "%Y"),
        ("D", "%Y%m%d"),
        ("D", "%A, %B %d, %Y"),
        ("B", "%d-%b-%Y"),
        ("W-MON", "%G-W%V"),
        ("4W-SAT", "%Y-%m-%d"),
        ("30D", "%Y-%m-%d"),
        ("5h", "%m/%d/%Y %I:%M %p"),
        ("15min", "%Y-%m-%dT%H:%M:%S"),
        ("250ms", "%Y-%m-%d %H:%M:%S.%f"),
    ],
)
def test_forms_and_frequencies(read, freq, form):
    dates = pd.date_range("2019-12-20", periods=30, freq=freq)
    table = read(lines(dates.strftime(form)))
    index = table.frames[()].index
    assert index.equals(dates) and index.freq.n == dates.freq.n
    assert index.shift(3).equals(dates.shift(3))
    again = read(lines(dates.strftime(form)), **vars(table.layout))
    assert again.frames[()].equals(table.frames[()])


@pytest.mark.parametrize(
    ("header", "times", "first", "freq"),
    [
        ("date", ["2019Q4", "2020-Q1", "Q2 2020"], "2019-10-01", "QS-OCT"),
        ("date", [43466, 43497, 43525], "2019-01-01", "MS"),
        ("date", ["Nov-49", "Dec-49", "Jan-50"], "1949-11-01", "MS"),
        ("timestamp", [1577836800, 1577840400], "2020-01-01", "h"),
        ("date", ["févr. 2020", "März 2020", "abril 2020"], "2020-02-01", "MS"),
        ("code", [202351, 202352, 202401], "2023-12-18", "W-MON"),
        ("period", [20233, 20234, 20241], "2023-07-01", "QS-JUL"),
        ("season", [1998, 1999, 2000], "1998-01-01", "YS-JAN"),
        ("year;month", ["2019;11", "2019;12", "2020;1"], "2019-11-01", "MS"),
        ("date;time", ["2020-01-01;23:00", "2020-01-01;24:00"], "2020-01-01 23:00", "h"),
        ("date;hour", ["2020-01-01;22", "2020-01-01;23", "2020-01-02;0"], "2020-01-01 22:00", "h"),
    ],
)
def test_other_ways_to_give_the_time(read, header, times, first, freq):
    index = read(lines(times, header)).frames[()].index
    assert (index[0], index.freqstr, len(index)) == (pd.Timestamp(first), freq, len(times))


def test_steps(read):
    frame = read(lines([30, 20, 10], "step")).frames[()]
    assert isinstance(frame.index, pd.RangeIndex)
    assert frame.y.to_dict() == {10: 2.5, 20: 1.5, 30: 0.5}


def test_ambiguous_day_and_month(read):
    text = lines(f"01/{month:02}/2020" for month in range(1, 13))
    with pytest.raises(TableError, match=r"Row 3: .*--date-format %d/%m/%Y or .* %m/%d/%Y"):
        read(text)
    assert read(text, date_format="%d/%m/%Y").layout.freq == "MS"
    assert read(text, date_format="%m/%d/%Y").layout.freq == "D"


def test_a_gap_does_not_hide_the_order_of_day_and_month(read):
    dates = pd.date_range("2020-01-01", periods=24, freq="MS").delete(4)
    with pytest.raises(TableError, match=r"1 missing row, the first for 2020-05-01.*--fill"):
        read(lines(dates.strftime("%d/%m/%Y")))


def test_unreadable_dates_are_not_taken_for_labels(read):
    with pytest.raises(TableError, match=r"'milloin' may hold the time.*'kesä 2020'"):
        read(lines(["kesä 2020", "touko 2020", "huhti 2020"], "milloin"))


def test_mid_month_dates_come_back_in_the_stamps(read):
    table = read(lines(["2020-01-15", "2020-02-15", "2020-03-15"]))
    assert table.layout.freq == "MS"
    assert table.stamps(table.frames[()].index.shift(1))[-1] == pd.Timestamp("2020-04-15")


def test_a_holiday_is_a_missing_business_day(read):
    days = pd.bdate_range("2024-12-16", "2025-01-03").drop("2024-12-25")
    frame = read(lines(days), fill="interpolate").frames[()]
    assert frame.index.freq == "B" and frame.y["2024-12-25"] == 7
    assert len(read(lines(days), fill="zero", freq="d").frames[()]) == 19


def test_a_stray_date_is_refused_even_with_fill(read):
    dates = ["2020-01-01", "2020-02-01", "2020-02-17", "2020-03-01", "2020-04-01", "2020-05-01"]
    with pytest.raises(TableError, match="Row 4: '2020-02-17' is out of step"):
        read(lines(dates), fill="zero")


@pytest.mark.parametrize("zone", ["Europe/Paris", "Europe/London", "America/Denver"])
@pytest.mark.parametrize("form", ["%Y-%m-%d %H:%M", "%Y-%m-%dT%H:%M%z"])
@pytest.mark.parametrize("order", [1, -1])
def test_hours_across_both_clock_changes(read, zone, form, order):
    hours = pd.date_range("2023-03-10", "2023-11-07", freq="h", tz=zone)
    header, *rows = lines(hours.strftime(form))
    table = read([header, *rows[::order]], timezone=None if "%z" in form else zone)
    frame = table.frames[()]
    assert frame.index.freq == "h" and frame.y.tolist() == [i + 0.5 for i in range(len(hours))]
    assert (
        table.stamps(frame.index.shift(1)).strftime(form)[-1] == hours.shift(1).strftime(form)[-1]
    )


@pytest.mark.parametrize("start", ["2023-03-25", "2023-10-28"])
def test_a_clock_change_asks_for_the_zone(read, start):
    hours = pd.date_range(start, periods=72, freq="h", tz="Europe/Paris")
    with pytest.raises(TableError, match="--timezone"):
        read(lines(hours.tz_localize(None)))
    table = read(lines(hours.tz_localize(None)), timezone="Europe/Paris")
    assert datetime(2024, 1, 1, tzinfo=table.calendar.zone).utcoffset() == timedelta(hours=1)


def test_an_ordinary_missing_hour_is_not_a_clock_change(read):
    hours = pd.date_range("2023-03-25", periods=72, freq="h").drop("2023-03-26 07:00")
    with pytest.raises(TableError, match="2023-03-26 07:00"):
        read(lines(hours))


def test_local_midnights_are_days(read):
    days = pd.date_range("2023-03-20", periods=14, tz="Europe/Paris")
    for table in read(lines(days)), read(lines(days.tz_convert("UTC")), timezone="Europe/Paris"):
        assert table.frames[()].index.equals(days.tz_localize(None))


def test_fill_has_a_size_limit(read):
    with pytest.raises(TableError, match="limit of 5,000,000 rows"):
        read(lines(["2020-01-01 00:00", "2020-01-01 00:01", "2200-01-01 00:00"]), fill="zero")
    rows = [f"{i},{step},1.5" for i in range(3) for step in (0, 1, 2_000_000)]
    with pytest.raises(TableError, match="size limit"):
        read(["id,step,y", *rows], fill="zero")
