from itertools import product

import numpy as np
import pytest

from darts_cz.tables import TableError


def monthly(*cells, header="y"):
    return [f"date;{header}", *(f"2020-{i:02};{cell}" for i, cell in enumerate(cells, 1) if cell)]


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["$1,200.50", "-$3", "($4)"], [1200.5, -3, -4]),
        (["1.200,5 €", "\u22123 €", "1\u202f000 €"], [1200.5, -3, 1000]),
        (["12%", "0.5 %"], [12, 0.5]),
        (["1'200", "1e3", "+.5"], [1200, 1000, 0.5]),
        (["1,234", "1,234,567", "12,34,567"], [1234, 1234567, 1234567]),
        (["1,234", "0,125"], [1.234, 0.125]),
    ],
)
def test_number_forms(read, cells, values):
    assert read(monthly(*cells)).frames[()].y.tolist() == values


@pytest.mark.parametrize("mark", ".,")
def test_ambiguous_mark(read, mark):
    text = monthly("987", f"1{mark}234")
    with pytest.raises(TableError, match=r"Row 3: .*--decimal"):
        read(text)
    assert read(text, decimal=mark).frames[()].y.tolist() == [987, 1.234]
    assert read(text, decimal=".,".replace(mark, "")).frames[()].y.tolist() == [987, 1234]


@pytest.mark.parametrize(
    "cell", ["inf", "1e999", "see note", "#DIV/0!", "1,5", "1 2", "€4", "4 kg"]
)
def test_bad_values_are_refused_even_with_fill(read, cell):
    with pytest.raises(TableError, match=r"Row 4: .*'y'"):
        read(monthly("$1.5", "$2.5", cell, "$3.5"), fill="zero")


def test_several_numeric_columns_need_a_target(read):
    text = monthly("1;5", "3;6", header="Units Sold;price")
    with pytest.raises(TableError, match=r"'Units Sold', 'price'. Choose with --target"):
        read(text)
    assert read(text, past_covariates=(" PRICE",)).layout.targets == ("Units Sold",)
    both = read(text, targets=("price", "units sold"))
    assert both.frames[()].to_numpy().tolist() == [[5, 1], [6, 3]]
    with pytest.raises(TableError, match="--target 'cost' is not one of"):
        read(text, targets=("cost",))
    with pytest.raises(TableError, match="one role"):
        read(text, targets=("price",), past_covariates=("price",))


def test_table_without_dates(read):
    assert read("0,1\n5.5,7\n6.5,9", targets=("1",)).frames[()]["1"].to_dict() == {0: 7, 1: 9}
    with pytest.raises(TableError, match="Row 3: column 'y' has no value"):
        read("y\n4\n\n8\n\n")
    assert read("y\n4\n\n8\n\n", fill="interpolate").frames[()].y.tolist() == [4, 6, 8]


@pytest.mark.parametrize(
    "ids",
    [
        ["007", "7", "NA"],
        ["=SUM(A1)", "<b>", "M1"],
        ["3", "1", "2"],
        ["Outlet 11", "Market 12", "No 3"],
    ],
)
def test_ids_stay_text_and_series_keep_their_spans(read, ids):
    rows = [f"{ids[i]},2020-0{m},{i * 10 + m}" for i, m in product(range(3), range(1, 7)) if m > i]
    frames = read(["store,date,sales", *rows]).frames
    assert list(frames) == [(name,) for name in ids]
    assert frames[ids[2],].sales.tolist() == [23, 24, 25, 26]
    assert frames[ids[2],].index[0].month == 3 and frames[ids[2],].index.freq == "MS"


def test_two_id_columns_and_a_repeated_row(read):
    cells = product(range(1, 7), "12", "ab")
    rows = ["date,store,item,y", *(f"2020-0{m},{s},{i},{m % 2}" for m, s, i in cells)]
    table = read(rows)
    assert table.layout.ids == ("store", "item") and len(table.frames) == 4
    with pytest.raises(
        TableError, match="Rows 3 and 26 are both for 2020-01-01 in series '1', 'b'"
    ):
        read([*rows, rows[2]])


def test_a_remark_on_a_repeated_date_is_not_an_id(read):
    rows = monthly(*["5;final"] * 12, header="y;status")
    with pytest.raises(TableError, match="Rows 3 and 14 are both for 2020-02-01"):
        read([*rows, "2020-02;9;corrected"])


def test_blank_targets_at_the_ends(read):
    text = monthly(";no", "5;no", "6;yes", "n/a;YES", ";", header="y;promo")
    frame = read(text, future_covariates=("promo",), fill="zero").frames[()]
    assert frame.index[0].month == 2
    np.testing.assert_array_equal(frame, [[5, 0], [6, 1], [np.nan, 1], [np.nan, np.nan]])


@pytest.mark.parametrize(
    ("fill", "sales", "price"),
    [("zero", [2, 0, 0, 8], [1, 2, 3, 4]), ("interpolate", [2, 4, 6, 8], [1, 2, 3, 4])],
)
def test_fill(read, fill, sales, price):
    text = monthly("2;1", None, ";3", "8;4", header="y;price")
    table = read(text, past_covariates=("price",), fill=fill)
    assert table.frames[()].to_dict("list") == {"y": sales, "price": price}
    assert f"Filled 1 missing row, the first for 2020-02-01 (--fill {fill})." in table.notes


def test_interpolation_never_borrows_from_another_series(read):
    text = ["id,date,y,x", "a,2020-01,1,5", "a,2020-02,2,", "b,2020-01,3,9", "b,2020-02,4,9"]
    with pytest.raises(TableError, match=r"Row 3: column 'x' has no value .* series 'a'"):
        read(text, past_covariates=("x",), fill="interpolate")


def test_lone_column_with_decimal_commas(read):
    with pytest.raises(TableError, match=r"Row 2 has more cells than row 1.*--decimal"):
        read("y\n1,5\n2,5\n3,25")
    assert read("y\n1,5\n2,5\n3,25", decimal=",").frames[()].y.tolist() == [1.5, 2.5, 3.25]


def test_ids_that_look_alike(read):
    rows = ["Zo\u00eb,2020-01,1", "Zoe\u0308,2020-02,2", "ZO\u00cb,2020-01,3", "ZO\u00cb,2020-02,4"]
    table = read(["id,date,y", *rows])
    assert [frame.y.tolist() for frame in table.frames.values()] == [[1, 2], [3, 4]]
    assert "Ids that differ only in case are kept apart: 'Zoë', 'ZOË'." in table.notes


def test_fill_zero_reaches_the_tables_last_date_unless_a_blank_row_ends_the_series(read):
    rows = ["id,date,y,price", "quiet,2020-01,2,1.5", "quiet,2020-02,3,1.5"]
    rows += [f"busy,2020-0{month},9,7.5" for month in (1, 2, 3, 4)]
    rows += [
        "ended,2020-01,4,1.5",
        "ended,2020-02,,1.5",
        "planned,2020-02,5,1",
        "planned,2020-05,,4",
    ]
    frames = read(rows, fill="zero", future_covariates=("price",)).frames
    np.testing.assert_array_equal(frames["quiet",], [[2, 1.5], [3, 1.5], [0, 1.5], [0, 1.5]])
    np.testing.assert_array_equal(frames["ended",].y, [4, np.nan])
    np.testing.assert_array_equal(frames["planned",], [[5, 1], [0, 2], [0, 3], [np.nan, 4]])


def test_a_covariate_of_words_becomes_a_column_for_each(read):
    table = read(monthly("1;food", "2;toys", "3;", header="y;kind"), future_covariates=("kind",))
    assert table.frames[()].to_dict("list") == {
        "y": [1, 2, 3],
        "kind = food": [1, 0, 0],
        "kind = toys": [0, 1, 0],
    }
