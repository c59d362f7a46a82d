"""The second stage, on a user's own DataFrame."""

from decimal import Decimal

import numpy as np
import pandas as pd
import pytest

from darts_cz.tables import Layout, TableError, to_table

pytestmark = pytest.mark.filterwarnings("error")

MONTHS = pd.date_range("2020-01-01", periods=14, freq="MS")
WIDE = pd.DataFrame(np.random.default_rng(0).random((14, 2)), MONTHS, ["a", "b"])
LONG = WIDE.rename_axis("ds").reset_index().melt("ds", var_name="unique_id", value_name="y")
SHAPES = {
    "long": LONG,
    "shuffled": LONG.sample(frac=1, random_state=0),
    "repeated row labels": LONG.set_axis(list(range(14)) * 2),
    "dates in the index": LONG.set_index("ds"),
    "index kept as a column": LONG.set_index("ds", drop=False),
    "both in the index": LONG.set_index(["unique_id", "ds"]),
    "categories": LONG.astype({"unique_id": "category", "ds": "category"}),
    "objects": LONG.astype(object),
    "nullable": LONG.convert_dtypes(),
    "arrow": LONG.convert_dtypes(dtype_backend="pyarrow"),
    "text dates": LONG.assign(ds=LONG.ds.dt.strftime("%b %Y")),
    "days": LONG.assign(ds=LONG.ds.dt.date),
    "periods": LONG.assign(ds=LONG.ds.dt.to_period("M")),
    "decimals": LONG.assign(y=LONG.y.map(Decimal)),
    "year and month": LONG.assign(ds=LONG.ds.dt.year, part=LONG.ds.dt.month),
    "dates across": WIDE.T,
}


@pytest.mark.parametrize("shape", SHAPES)
def test_shapes_give_the_same_series_to_the_last_digit(shape):
    before = SHAPES[shape].copy()
    frames = to_table(SHAPES[shape]).frames
    assert {name: frame.iloc[:, 0].to_dict() for (name,), frame in frames.items()} == WIDE.to_dict()
    pd.testing.assert_frame_equal(SHAPES[shape], before)


def test_a_column_for_each_series():
    table = to_table(WIDE, Layout.from_arguments(target=["a", "b"]))
    assert table.frames[()].to_dict() == WIDE.to_dict()


def test_years_in_the_index():
    frame = to_table(pd.DataFrame({"y": [3.5, 2.5, 1.5]}, [2022, 2021, 2020])).frames[()]
    assert frame.y.rename(lambda day: day.year).to_dict() == {2020: 1.5, 2021: 2.5, 2022: 3.5}


def test_long_ids_and_switches():
    ids = {"a": 2**60, "b": 2**60 + 1}
    frame = LONG.assign(unique_id=LONG.unique_id.map(ids), promo=LONG.y > 0.5)
    table = to_table(frame, Layout.from_arguments(target="y", future_covariates="promo"))
    assert table.frames[str(ids["b"]),].promo.tolist() == (WIDE.b > 0.5).tolist()


@pytest.mark.parametrize(
    ("frame", "arguments", "message"),
    [
        (WIDE, {}, "Choose with target="),
        (LONG.drop(3), {}, "fill='zero'"),
        (LONG, {"id": "store"}, "id= 'store' is not one of"),
        (LONG, {"aggregate": "sum"}, "freq='D'"),
        (LONG.assign(y=LONG.y.replace(LONG.y[5], np.inf)), {}, "Row 5: 'inf'"),
        (LONG.assign(ds=LONG.ds.mask(LONG.index == 5)), {}, "Row 5: column 'ds' has no date"),
        (LONG.assign(ds="x" + LONG.ds.astype(str)), {}, "in_order=True"),
        (LONG[:0], {}, "no rows"),
    ],
)
def test_refusals_name_python_arguments(frame, arguments, message):
    with pytest.raises(TableError, match=message) as refusal:
        to_table(frame, Layout.from_arguments(**arguments))
    assert "--" not in str(refusal.value)
