"""Anchored steps and long ids, which can go wrong with no sign of it."""

import io

import numpy as np
import pandas as pd
import pytest

from darts_cz.cli.output import table_bytes
from darts_cz.tables import TableError

LONG_IDS = [1234567890123456701, 1234567890123456702]


@pytest.mark.parametrize(("freq", "months"), [("QS-MAR", 3), ("QE-FEB", 3), ("YS-MAR", 12)])
def test_aggregating_keeps_the_anchor(read, freq, months):
    days = pd.date_range("2020-03-01", "2024-02-29", name="date")
    sales = pd.Series(np.arange(len(days)) % 11, days, name="y")
    result = read(sales.to_csv(), freq=freq, aggregate="sum").frames[()].y
    expected = sales.resample(f"{months}MS").sum()
    assert result.tolist() == expected.tolist()
    assert list(result.index) == list(expected.index)


def sales_of(ids):
    months = pd.date_range("2020-01-01", periods=4, freq="MS")
    return pd.DataFrame({"sku": np.repeat(ids, 4), "date": np.tile(months, 2), "y": range(8)})


def test_long_ids_are_written_to_a_workbook_exactly(read):
    book = table_bytes(sales_of(LONG_IDS), ".xlsx")
    frames = read(book, "sales.xlsx", ids=("sku",)).frames
    assert list(frames) == [(str(sku),) for sku in LONG_IDS]


def test_ids_that_a_workbook_has_rounded_are_refused_and_not_merged(read):
    sales_of(LONG_IDS).to_excel(book := io.BytesIO(), index=False)
    with pytest.raises(TableError, match=r"Row 2: .* is a rounded number"):
        read(book.getvalue(), "sales.xlsx", ids=("sku",), freq="MS", aggregate="sum")
