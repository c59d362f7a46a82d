import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from darts_cz.tables import TableError

ODD_CELLS = [
    *("", " ", "NA", "inf", "-", '"', "Total", "date", "year", "month", "hour", "step", "y", "a"),
    *("0", "-1", "1,234", "1.234", "1e400", "999999999999999", "(5)", "5%", "٣", "\n", "12:30"),
    *("2020", "2020Q1", "2020-W53", "01/02/03", "Feb 30 2020", "0001-01-01", "9999-12-31"),
    *("2020-03-29 02:30", "2020-01-03T00:00+99:00", "2020-01-03 00:00Z", "20200101", "43466"),
]
TIMES = ["2020-0{}", "0{}/01/2020", "2020-03-29 0{}:00", "2020-03-29 0{}:00+01:00", "201{}", "{}"]
FLAGS = {
    "time": ["date", "y"],
    "targets": [("y",), ("y", "x")],
    "ids": [("id",)],
    "future_covariates": [("x",)],
    "freq": ["h", "B", "M", "W", "SME", "bh", "0D", "ns", "?"],
    "fill": ["zero", "interpolate"],
    "date_format": ["%d/%m/%Y", "%Y", "%Q", "%d%d", "%z", "mixed"],
    "aggregate": ["sum", "last"],
    "in_order": [True],
    "ignored": [("x",)],
    "decimal": [",", "."],
    "timezone": ["Europe/Paris", "UTC", "Nowhere", "../x"],
}


@st.composite
def damaged_tables(draw):
    time = draw(st.sampled_from(TIMES))
    rows = [["date", "y", "id", "x"]]
    rows += [[time.format(i), f"{i}.5", name, "1"] for name in "ab" for i in range(1, 5)]
    height, width = draw(st.sampled_from([(9, 4), (9, 3), (5, 2), (5, 1), (2, 2), (1, 2)]))
    rows = [row[:width] for row in rows[:height]]
    for _ in range(draw(st.integers(0, 3))):
        row, column = draw(st.integers(0, height - 1)), draw(st.integers(0, width - 1))
        rows[row][column] = draw(st.sampled_from(ODD_CELLS))
    return "\n".join(map(draw(st.sampled_from(",;\t")).join, rows))


flag = st.sampled_from([(name, value) for name in FLAGS for value in FLAGS[name]])


@pytest.mark.timeout(120)
@pytest.mark.usefixtures("capped")
@settings(max_examples=150, suppress_health_check=list(HealthCheck))
@given(st.one_of(damaged_tables(), st.binary(max_size=40)), st.lists(flag, max_size=3))
def test_only_table_errors_escape(read, content, flags):
    try:
        table = read(content, **dict(flags))
    except TableError:
        return
    for frame in table.frames.values():
        history = frame.loc[: frame[list(table.layout.targets)].last_valid_index()]
        assert len(history) and np.isfinite(history.to_numpy()).all()
        assert len(table.stamps(frame.index)) == len(frame)
