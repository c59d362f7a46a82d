"""Shapes that real exports have. Each is read rightly, or refused with a way out that works."""

import calendar
import io
from itertools import product

import numpy as np
import pandas as pd
import pytest

from darts_cz.cli.output import table_bytes
from darts_cz.cli.source import load_table
from darts_cz.tables import TableError

pytestmark = pytest.mark.filterwarnings("error")

MONTHS = pd.date_range("2021-01-01", periods=36, freq="MS")
NAMES = list(calendar.month_abbr)[1:]
SALES = np.random.default_rng(0).integers(100, 1500, 36).tolist()
PRICES = np.random.default_rng(1).integers(100, 999, 36) / 100


def table(header, *columns, separator=","):
    return [header, *(separator.join(map(str, row)) for row in zip(*columns, strict=True))]


def only_series(result):
    [frame] = result.frames.values()
    return frame.iloc[:, 0]


def assert_monthly_sales(result):
    assert only_series(result).to_dict() == dict(zip(MONTHS, SALES, strict=True))


@pytest.mark.parametrize(
    ("header", "columns"),
    [
        ("Year,Period", [MONTHS.year, MONTHS.month]),
        ("Kk,Vuosi", [MONTHS.strftime("%m"), MONTHS.year]),
        ("Year,Month Name", [MONTHS.year, MONTHS.month_name()]),
        ("FY,Per", [MONTHS.strftime("FY%Y"), MONTHS.strftime("P%m")]),
        ("Year,Quarter,Month", [MONTHS.year, MONTHS.quarter, MONTHS.month]),
        ("Year,Month", [np.where(MONTHS.month == 1, MONTHS.strftime("%Y"), ""), NAMES * 3]),
        ("date,year,month", [MONTHS.date, MONTHS.year, NAMES * 3]),
        ("exported,Year,Period", [["2024-05-06"] * 36, MONTHS.year, MONTHS.month]),
    ],
)
def test_parts_of_a_date(read, header, columns):
    assert_monthly_sales(read(table(f"{header},sales", *columns, SALES)))


@pytest.mark.parametrize(("count", "freq"), [(4, "QS-JAN"), (52, "W-MON")])
def test_a_cycle_is_known_by_its_length(read, count, freq):
    cells = list(product([2021, 2022], range(1, count + 1)))
    series = only_series(read(table("a,b,y", *zip(*cells, strict=True), np.arange(2 * count) / 2)))
    assert series.index.freqstr == freq and series.is_monotonic_increasing


def test_four_stores_are_not_quarters(read):
    cells = zip(*product(range(2011, 2020), range(1, 5)), strict=True)
    assert len(read(table("year,store,y", *cells, SALES)).frames) == 4


@pytest.mark.parametrize(
    ("header", "columns"),
    [
        ("date", [pd.date_range("2020-01-10", periods=36).strftime("%d-%b")]),
        ("Month", [[f"{year}-{month:02}" for year, month in product([1, 2, 3], range(1, 13))]]),
        ("label", [[f"Q{q} FY{year}" for year, q in product(range(10, 19), range(1, 5))]]),
        ("label", [[f"Wk {week}" for week in range(1, 37)]]),
        ("label", [NAMES * 3]),
        ("code", [np.round(2021 + np.arange(36) / 12, 3)]),
        ("FY,Month", [MONTHS.year, (NAMES[3:] + NAMES[:3]) * 3]),
        ("Year,Half", [np.repeat(range(2000, 2018), 2), ["H1", "H2"] * 18]),
    ],
)
@pytest.mark.parametrize("order", [1, -1])
def test_times_that_cannot_be_read_are_refused_and_then_taken_in_order(
    read, header, columns, order
):
    first, *rows = table(f"{header},sales", *columns, SALES)
    with pytest.raises(TableError, match="--in-order"):
        read([first, *rows[::order]], targets=("sales",))
    result = read([first, *rows[::order]], targets=("sales",), in_order=True)
    assert only_series(result).to_dict() == dict(enumerate(SALES))


def test_a_date_format_with_no_year_invents_none(read):
    with pytest.raises(TableError, match="needs a year"):
        read(["date,y", "01-Jan,1", "02-Jan,2"], date_format="%d-%b")


def test_two_unrelated_columns_of_dates(read):
    text = table("ordered,shipped,sales", MONTHS.date, np.roll(MONTHS.date, 1), SALES)
    with pytest.raises(TableError, match=r"both hold dates.*--time"):
        read([*text, "2021-01-01,2021-05-01,7"])


@pytest.mark.parametrize("cell", ["-", "n.a.", "#REF!", "x"])
def test_a_damaged_target_never_gives_way_to_another_column(read, cell):
    sales = [cell if row % 4 else value for row, value in enumerate(SALES)]
    with pytest.raises(TableError, match="'sales', 'price'"):
        read(table("date,sales,price", MONTHS.date, sales, PRICES))
    with pytest.raises(TableError, match=r"Row 3: .* 'sales'"):
        read(table("date,sales,price", MONTHS.date, sales, [9.99] * 36))


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["12 kg", "7.5 kg", "3 kg"], [12, 7.5, 3]),
        (['" $ 1,965.00 "', " $ -   ", " $ (4.00)"], [1965, 0, -4]),
        (["<1", "3", "<1"], [0.5, 3, 0.5]),
        (['"1,965"', '"1,773"', "12"], [1965, 1773, 12]),
        (["1.965", "1.773", "2"], [1.965, 1.773, 2]),
        (["5%", "0", "7%"], [5, 0, 7]),
    ],
)
def test_cells(read, cells, values):
    assert only_series(read(table("date,y", MONTHS.date[:3], cells))).tolist() == values


@pytest.mark.parametrize("cells", [["19.6%", "0.169"], ["1.2K", "900"], ["1.376", "619"]])
def test_cells_on_different_scales_are_refused(read, cells):
    with pytest.raises(TableError, match=cells[0]):
        read(table("date,y", MONTHS.date[:2], cells))


def test_each_column_has_its_own_decimal_mark(read):
    text = ["date;y;price", "2020-01;1.376;9.99", "2020-02;1.619;9.5"]
    with pytest.raises(TableError, match="--decimal ,"):
        read(text, past_covariates=("price",))
    frame = read(text, past_covariates=("price",), decimal=",").frames[()]
    assert frame.to_dict("list") == {"y": [1376, 1619], "price": [9.99, 9.5]}


@pytest.mark.parametrize(
    ("header", "columns"),
    [
        ("key", [np.repeat([1, 2, 3], 12)]),
        ("key", [["a", "b", "c"] * 12]),
        ("key,date", [np.repeat(["a", "b", "c"], 12), MONTHS.date]),
        ("key,date", [np.repeat([101, 102, 103], 12), MONTHS.date]),
    ],
)
def test_series_are_not_joined_unasked(read, header, columns):
    text = table(f"{header},sales", *columns, SALES)
    with pytest.raises(TableError, match=r"--id key .* --ignore key"):
        read(text, targets=("sales",))
    assert [len(frame) for frame in read(text, ids=("key",)).frames.values()] == [12] * 3
    assert only_series(read(text, ignored=("key",))).tolist() == SALES


def row(*cells):
    return ",".join(map(str, cells))


ACROSS = {
    "dates": [row("item", *MONTHS.date), row("a", *SALES)],
    "newest first": [row("item", *MONTHS.strftime("%YM%m")[::-1]), row("a", *SALES[::-1])],
    "titles and totals": [
        "Sales,2024",
        "",
        row("item", *MONTHS.strftime("%b-%y"), "Total"),
        row("a", *SALES, sum(SALES)),
        row("Total", *SALES, sum(SALES)),
    ],
    "years above months": [
        row("", *np.where(MONTHS.month == 1, MONTHS.strftime("%Y"), "")),
        row("item", *NAMES * 3),
        row("a", *SALES),
    ],
    "years by months": [row("Year", *NAMES, "YTD")]
    + [row(2021 + i, *SALES[12 * i : 12 * i + 12], i) for i in range(3)],
    "years by numbers": [row("Year", *range(1, 13))]
    + [row(2021 + i, *SALES[12 * i : 12 * i + 12]) for i in (2, 1, 0)],
    "months by years": ["Month,2021,2022,2023"]
    + [row(name, *SALES[i::12]) for i, name in enumerate(NAMES)],
}


@pytest.mark.parametrize("shape", ACROSS)
def test_times_across_the_header(read, shape):
    assert_monthly_sales(read(ACROSS[shape]))


def test_numbered_columns_beside_dates_are_series(read):
    text = table("date,2001,2002,2003", MONTHS.date, PRICES, SALES, PRICES)
    assert_monthly_sales(read(text, targets=("2002",)))


def test_series_in_rows_need_times_in_the_header(read):
    rows = [row(f"W{i}", *np.roll(SALES, i)[:8]) for i in range(20)]
    with pytest.raises(TableError, match="Each row may be a series"):
        read([row(*(f"V{i}" for i in range(1, 10))), *rows], targets=("V9",))
    frames = read([row("name", *range(1, 9)), *rows]).frames
    assert len(frames) == 20 and frames["W0",].value.tolist() == SALES[:8]


def test_metadata_and_mixed_frequencies(read):
    text = ["Title,Index", "Unit,%", "Release date,15-01-2025", "Notes,"]
    text += [f"{year},{year % 7}.5" for year in (2021, 2022, 2023)]
    assert only_series(read(text)).rename(lambda day: day.year)[2023] == 0.5
    text += table("", MONTHS.strftime("%Y %b"), SALES)[1:]
    with pytest.raises(TableError, match=r"mixes frequencies.*--freq Y or --freq M"):
        read(text)
    assert_monthly_sales(read(text, freq="M"))
    assert len(only_series(read(text, freq="Y"))) == 3


@pytest.mark.parametrize(
    ("header", "target"),
    [("Price,Open,Close\nTicker,A,A", "Close"), ("Price,Close,Close\nTicker,A,B", "Close B")],
)
def test_a_header_of_three_rows(read, header, target):
    result = read(table(f"{header}\nDate,,", MONTHS.date, PRICES, SALES), targets=(target,))
    assert_monthly_sales(result)
    assert result.layout.time == "Date"


@pytest.fixture
def orders():
    minutes = np.sort(np.random.default_rng(0).choice(45 * 1440, 300, replace=False))
    times = pd.Timestamp("2024-01-01") + pd.to_timedelta(minutes, unit="min")
    return pd.Series(np.resize(SALES, 300), times.rename("time"), float, "amount")


@pytest.mark.parametrize("how", ["sum", "mean", "last"])
@pytest.mark.parametrize("order", [1, -1])
def test_transactions(read, orders, how, order):
    with pytest.raises(TableError, match="--freq D --aggregate sum"):
        read(orders[::order].to_csv())
    result = read(orders[::order].to_csv(), freq="D", aggregate=how)
    assert only_series(result).to_dict() == pytest.approx(orders.resample("D").agg(how).to_dict())


def test_a_day_without_transactions_sums_to_zero_and_has_no_mean(read, orders):
    text = orders[orders.index.day != 20].to_csv()
    assert only_series(read(text, freq="D", aggregate="sum"))["2024-01-20"] == 0
    with pytest.raises(TableError, match=r"2024-01-20.*--fill"):
        read(text, freq="D", aggregate="mean")


def test_a_step_that_is_cut_off_is_not_summed(read, orders):
    weeks = only_series(read(orders.to_csv(), freq="W", aggregate="sum"))
    expected = orders.resample("W-MON", closed="left", label="left").sum()
    assert weeks.to_dict() == expected.iloc[:-1].to_dict()
    quarters = only_series(read(table("date,y", MONTHS.date, SALES), freq="Q", aggregate="sum"))
    assert quarters.tolist() == np.reshape(SALES, (12, 3)).sum(axis=1).tolist()


def test_transactions_of_several_stores(read, orders):
    frame = orders.to_frame().assign(store=np.where(orders % 2, "north", "south"))
    with pytest.raises(TableError, match="--id store"):
        read(frame.to_csv(), freq="D", aggregate="sum")
    frames = read(frame.to_csv(), freq="D", aggregate="sum", ids=("store",)).frames
    totals = {store: days.amount.sum() for (store,), days in frames.items()}
    assert totals == frame.groupby("store").amount.sum().to_dict()


def test_a_transaction_with_no_amount(read, orders):
    orders.iloc[9] = np.nan
    with pytest.raises(TableError, match=r"Row 11: .*--fill zero"):
        read(orders.to_csv(), freq="D", aggregate="sum")
    result = read(orders.to_csv(), freq="D", aggregate="sum", fill="zero")
    assert only_series(result).sum() == orders.sum()


def test_the_command_line_reads_standard_input_and_names_flags(monkeypatch):
    def load(lines):
        monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO("\n".join(lines).encode())))
        return load_table({"file": "-"})

    assert_monthly_sales(load(table("date,sales", MONTHS.date, SALES)))
    with pytest.raises(TableError, match="--target"):
        load(table("date,sales,price", MONTHS.date, SALES, PRICES))


def test_output_is_the_same_under_each_pandas():
    times = pd.date_range("2024-10-27 02:00", periods=1, tz="UTC").tz_convert("Europe/Paris")
    frame = pd.DataFrame({"id": ["=A1"], "day": MONTHS[:1], "at": times, "y": [1.5]})
    assert (
        table_bytes(frame, ".csv")
        == b"id,day,at,y\n'=A1,2021-01-01,2024-10-27 03:00:00+01:00,1.5\n"
    )
    assert b'"day": "2021-01-01"' in table_bytes(frame, ".json")
