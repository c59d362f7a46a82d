"""Files from statistical offices and analytics tools."""

import numpy as np
import pandas as pd
import pytest

from darts_cz.tables import TableError

pytestmark = pytest.mark.filterwarnings("error")

DAYS = pd.date_range("2024-01-01", periods=30)
VIEWS = np.random.default_rng(0).integers(1000, 3000, 30).tolist()
DAILY = [f'{day:%Y-%m-%d},"{views:,}"' for day, views in zip(DAYS, VIEWS, strict=True)]
COMMENTS = ["# ----------", "# Shop, all users", "# 20240101-20240130", "# ----------", ""]
PAGES = ["Page,Views,Users", "/home,900,800", "/cart,50,40", ",950,840"]


def values(table):
    return [frame.iloc[:, 0].tolist() for frame in table.frames.values()]


@pytest.mark.parametrize(
    "times", ["2021-01 2021-02 2021-03", "2021M01 2021M02 2021M03", "2021 2022 2023"]
)
def test_tabs_with_commas_and_footnotes(read, times):
    lines = [
        "freq,unit,geo\\TIME_PERIOD\t" + times.replace(" ", " \t"),
        "M,PC,AT\t1.5 p\t2.5 p\t3.5 ep",
        "M,PC,BE\t: c\t5.5 \t6.5 b",
        "M,PC,CZ\t: \t8.5 e\t9.5 p",
    ]
    assert values(read(lines, "a.tsv")) == [[1.5, 2.5, 3.5], [5.5, 6.5], [8.5, 9.5]]


def test_footnotes_in_columns_of_their_own(read):
    header = "TIME," + ",,".join(map(str, range(2010, 2020))) + ","
    rows = [f"{name}," + ",p,".join(map(str, VIEWS[:10])) + ",e" for name in ("AT", "BE")]
    assert values(read([header, *rows])) == [VIEWS[:10]] * 2


def test_semicolons_with_commas_in_the_first_column(read):
    lines = ["freq,geo;2021-01 ;2021-02 ;2021-03", "M,AT;1.5 ;2.5 p;3.5", "M,BE;: ;5.5 ;6.5"]
    assert values(read(lines)) == [[1.5, 2.5, 3.5], [5.5, 6.5]]


def test_tabs_beside_commas_are_padding(read):
    assert values(read(["date,\ty", "2020-01,\t5", "2020-02,\t7"])) == [[5, 7]]


@pytest.mark.parametrize("cell", ["7.5 p", "7.5p", "7.5E", "7.5 (r)", "7.5 [p]", "7.5*"])
def test_footnotes(read, cell):
    table = read(["date,y", "2020-01,5", f"2020-02,{cell}"])
    assert values(table) == [[5, 7.5]] and any("footnotes" in note for note in table.notes)


@pytest.mark.parametrize("cells", [("900", "1.2 bn"), ("900", "1.2 m"), ("£1.20", "85p")])
def test_a_scale_is_no_footnote(read, cells):
    with pytest.raises(TableError, match="unit"):
        read(["date,y", f"2020-01,{cells[0]}", f"2020-02,{cells[1]}"])


@pytest.mark.parametrize("total", [sum(VIEWS), sum(VIEWS) // 2])
def test_a_total_with_no_label(read, total):
    table = read(["Day,Views", *DAILY, f",{total}"])
    assert values(table) == [VIEWS] and "Left out row 32" in table.notes[0]


def test_a_total_beside_a_column_of_text(read):
    rows = [f"{row},web" for row in [*DAILY, f",{sum(VIEWS)}"]]
    assert values(read(["Day,Views,Source", *rows])) == [VIEWS]


def test_a_total_with_no_label_beneath_years_across(read):
    assert values(read(["land,2020,2021,2022", "a,1,5,2", "b,4,3,8", ",5,8,10"])) == [
        [1, 5, 2],
        [4, 3, 8],
    ]


@pytest.mark.parametrize(
    "below",
    [
        [",2000"],
        ["", *PAGES],
        [f",{sum(VIEWS)}", "", "# Pages, 2024", *PAGES],
        ["", "Top pages", *PAGES],
        ["", "Day Index,Users", *DAILY[::2]],
    ],
)
def test_an_analytics_export(read, below):
    assert values(read([*COMMENTS, "Day Index,Views", *DAILY, *below])) == [VIEWS]


def test_the_table_over_time_may_come_second(read):
    assert values(read([*COMMENTS, *PAGES, "", "Day Index,Views", *DAILY])) == [VIEWS]


def test_numbered_days_above_a_wider_table(read):
    rows = [f"{day:04},{views}" for day, views in enumerate(VIEWS * 10)]
    assert values(read([*COMMENTS, "Nth day,Views", *rows, "", *COMMENTS, *PAGES])) == [VIEWS * 10]


@pytest.mark.parametrize("row", ["Day,Views", "closed,for repairs"])
def test_dates_that_go_on_are_not_cut_off_as_a_second_table(read, row):
    with pytest.raises(TableError, match="Row 23"):
        read(["Day,Views", *DAILY[:20], "", row, *DAILY[20:]])


@pytest.mark.parametrize(
    ("header", "label", "time"),
    [
        ("Rok,Týden", "{}", None),
        ("a,t", "{:02}", None),
        ("År,Uke", "Uke {}", None),
        ("Year,Week", "{}", "Week"),
    ],
)
@pytest.mark.parametrize("count", [30, 130])
def test_years_beside_weeks(read, header, label, time, count):
    mondays = pd.date_range("2020-09-07", periods=count, freq="W-MON")  # 2020 has 53 weeks
    weeks = mondays.isocalendar()
    rows = zip(weeks.year, weeks.week, np.resize(VIEWS, count), strict=True)
    lines = [f"{year},{label.format(week)},{views}" for year, week, views in rows]
    assert list(read([f"{header},y", *lines], time=time).frames[()].index) == list(mondays)


def test_weeks_of_another_calendar_get_no_dates(read):
    rows = [f"{year},{week},{week % 7}.5" for year in (2021, 2022) for week in range(1, 54)]
    with pytest.raises(TableError, match=r"'2021-W53' is not a week of the ISO.*--in-order"):
        read(["year,week,y", *rows])
    assert len(read(["year,week,y", *rows], in_order=True).frames[()]) == 106
