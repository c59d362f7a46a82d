import gzip
import io
import subprocess
import sys
from datetime import datetime, time, timedelta

import openpyxl
import pandas as pd
import pytest
from openpyxl.utils.datetime import CALENDAR_MAC_1904

from darts_cz.tables import Layout, TableError, model, read_frame, read_table

MONTHS = pd.date_range("2020-01-01", periods=4, freq="MS")
VALUES = [1200.5, 1300.0, 900.25, 1100.0]
ROWS = "2020-01-01,1200.5\n2020-02-01,1300\n2020-03-01,900.25\n2020-04-01,1100\n"
CLEAN = "date,sales\n" + ROWS
SAVED = {
    "bom and crlf": CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
    "utf-16 tabs": CLEAN.replace(",", "\t").encode("utf-16"),
    "pipes": CLEAN.replace(",", " | "),
    "no header": ROWS,
    "no header, decimal comma": ROWS.replace(",", ";").replace(".", ","),
    "title, no header": "Sales report\n" + ROWS,
    "titles": "Sales report\nExported:,2024-05-06\nStore:,12\n\n" + CLEAN,
    "separator line": "sep=;\n" + CLEAN.replace(",", ";"),
    "units row": "date,sales\n,EUR\n" + ROWS,
    "total and remark": CLEAN + ",\nTotal,4500.75\nSource: the 2020 ledger\n",
    "empty rows and columns": "".join(f",{line},\n,,,\n" for line in CLEAN.splitlines()),
    "row numbers": ",date,sales\n" + "".join(f"{i},{r}\n" for i, r in enumerate(ROWS.split())),
    "newest first": "date,sales\n" + "\n".join(ROWS.split()[::-1]),
    "value first": "\n".join(",".join(line.split(",")[::-1]) for line in CLEAN.split()),
    "pandas series": ",0\n" + ROWS,
}


def assert_clean(table):
    frame = table.frames[()]
    assert frame.index.equals(MONTHS) and frame.index.freq == "MS"
    assert frame.to_numpy().ravel().tolist() == VALUES


@pytest.mark.parametrize("way", SAVED)
def test_ways_of_saving_give_the_same_series(read, way):
    assert_clean(read(SAVED[way]))


def test_windows_code_page(read):
    table = read("Datum;Umsätze\n2020-01;£1\xa0200,5\n2020-02;£3".encode("cp1252"))
    assert table.frames[()]["Umsätze"].tolist() == [1200.5, 3]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("name", ["Umsatz €", "Año", "m³", "°C", "Größe", "Ø", "£", "coût"])
def test_names_survive_each_encoding(read, name, encoding):
    assert read(f"date,{name}\n{ROWS}".encode(encoding)).layout.targets == (name,)


@pytest.mark.parametrize(
    ("encoding", "name"), [("cp1250", "Tržby měsíčně"), ("cp850", "Größe"), ("mac-roman", "Coût")]
)
def test_a_named_encoding(read, encoding, name):
    content = f"date;{name}\n2020-01;1\xa0200,5\n2020-02;3".encode(encoding)
    assert read(content, encoding=encoding).frames[()][name].tolist() == [1200.5, 3]


@pytest.mark.parametrize(
    ("encoding", "cell"),
    [
        ("cp1250", "1200 ťů"),
        ("cp850", "1\xa0200"),
        ("cp850", "£1200"),
        ("mac-roman", "1\xa0200"),
        ("mac-roman", "€1200"),
        ("mac-roman", "\u20131200"),
    ],
)
def test_numbers_in_another_encoding_are_refused_naming_the_option(read, encoding, cell):
    rows = [f"{day:%Y-%m};{cell};{day.month}.5" for day in MONTHS]
    with pytest.raises(TableError, match="--encoding"):
        read("\n".join(["date;sales;price", *rows]).encode(encoding))


@pytest.mark.parametrize(
    ("encoding", "message"),
    [("klingon", "no text encoding 'klingon'"), ("hex", "no text"), ("utf-8", "not text in utf-8")],
)
def test_a_wrong_encoding(read, encoding, message):
    with pytest.raises(TableError, match=message):
        read(f"date,Größe\n{ROWS}".encode("cp850"), encoding=encoding)


def test_utf8_that_starts_late_in_the_file(read):
    rows = [f"{'a' * 100},{step},1.5" for step in range(3000)] + ["é,0,1.5", "é,1,2.5"]
    assert list(read(["id,step,y", *rows], ids=("id",)).frames)[1] == ("é",)


def test_a_stream():
    assert_clean(read_table(io.BytesIO(CLEAN.encode())))


def test_the_first_stage_types_numbers_and_keeps_codes():
    text = b'Report\n\ncode,date,sales\n007,2020-01,"$1,200"\n7,2020-02,$3'
    frame, _ = read_frame(io.BytesIO(text))
    assert frame.sales.to_dict() == {4: 1200, 5: 3} and list(frame.code) == ["007", "7"]


def workbook(*, hidden=(), epoch=None, **sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    book.epoch = epoch or book.epoch
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        sheet.sheet_state = "hidden" if name in hidden else "visible"
        for row in rows:
            sheet.append(row)
    book.active = len(sheets) - 1
    book.save(saved := io.BytesIO())
    return saved.getvalue()


def sheet_of(times=MONTHS, values=VALUES):
    return [("date", "y"), *zip(times, values, strict=True)]


def test_hidden_sheets_and_notes_are_passed_over(read):
    notes = [["About"], ["Rows", 4], ["Version", 2]]
    book = workbook(old=sheet_of(values=[1, 2, 3, 4]), notes=notes, new=sheet_of(), hidden=["old"])
    assert_clean(read(book, "a.xlsx"))
    assert read(book, "a.xlsx", sheet="old").frames[()].y.tolist() == [1, 2, 3, 4]


YEARS = list(range(2004, 2024))
BY_COUNTRY = [
    ["TIME", *YEARS],
    *([name, *(year % 7 / 2 for year in YEARS)] for name in ["Austria", "Belgium"]),
]


@pytest.mark.parametrize("numbered", [False, True])
def test_a_list_of_years_and_positions_is_passed_over(read, numbered):
    codes = [["Dimension", "Label"], ["Country", "Austria"], *(["Time", year] for year in YEARS)]
    if numbered:
        codes = [[*row, position or "Position"] for position, row in enumerate(codes)]
    table = read(workbook(codes=codes, data=BY_COUNTRY), "a.xlsx")
    assert [len(frame) for frame in table.frames.values()] == [20, 20]


def test_a_list_of_codes_is_not_forecast(read):
    codes = [["Code", "Kind"], *([code**3 % 997, "region"] for code in range(10, 40))]
    book = workbook(codes=codes, data=BY_COUNTRY)
    with pytest.raises(TableError, match=r"(?s)list of codes.*'codes', 'data'"):
        read(book, "a.xlsx")
    assert len(read(book, "a.xlsx", sheet="data").frames) == 2
    assert len(read(book, "a.xlsx", sheet="codes").frames[()]) == 30


@pytest.mark.parametrize("times", [MONTHS, (MONTHS - pd.Timestamp("1904-01-01")).days])
def test_1904_dates(read, times):
    assert_clean(read(workbook(data=sheet_of(times), epoch=CALENDAR_MAC_1904), "a.xlsx"))


@pytest.mark.parametrize("apart", [False, True])
def test_times_that_drift(read, apart):
    start = datetime(2020, 1, 1)
    stamps = [start + timedelta(hours=hour, milliseconds=-5 * hour) for hour in range(30)]
    rows = [(at.date(), at.time(), 1.5) if apart else (at, 1.5) for at in stamps]
    assert not apart or rows[1][1] == time(0, 59, 59, 995000)
    book = workbook(data=[("date", "time", "y") if apart else ("date", "y"), *rows])
    index = read(book, "a.xlsx").frames[()].index
    assert list(index) == list(pd.date_range(start, periods=30, freq="h"))


@pytest.mark.parametrize("fill", [None, "zero", "interpolate"])
@pytest.mark.parametrize("cell", ["#DIV/0!", "#N/A", "-", "."])
def test_a_cell_means_the_same_in_a_workbook(read, cell, fill):
    def outcome(content, name):
        try:
            return read(content, name, fill=fill).frames[()].y.tolist()
        except TableError as error:
            return str(error)

    rows = sheet_of(MONTHS.date, [1, cell, 3, 4])
    result = outcome(workbook(data=rows), "a.xlsx")
    assert result == outcome([f"{day},{value}" for day, value in rows], "a.csv")
    if fill and cell != "#DIV/0!":
        assert result == [1, 0 if fill == "zero" else 2, 3, 4]
    else:
        assert result.startswith("Row 3")


def test_gzip(read):
    assert_clean(read(gzip.compress(CLEAN.encode()), "sales.CSV.gz"))


def test_workbook(tmp_path):
    path = tmp_path / "book.xlsx"
    with pd.ExcelWriter(path) as book:
        pd.DataFrame().to_excel(book, sheet_name="Cover")
        pd.DataFrame({"date": MONTHS, "y": VALUES}).to_excel(book, sheet_name="Sales", startrow=2)
        pd.DataFrame({"y": [1.234, 2.345]}).to_excel(book, sheet_name="Rates", index=False)
        pd.DataFrame({"y": [1, 2, "x"]}).to_excel(book, sheet_name="Bad", index=False, startrow=3)
    assert_clean(table := read_table(path))
    assert table.notes[0].startswith("Sheet: 'Sales'")
    assert read_table(path, Layout(sheet="rates")).frames[()].y.tolist() == [1.234, 2.345]
    with pytest.raises(TableError, match="Row 7: 'x'"):
        read_table(path, Layout(sheet="Bad"))
    with pytest.raises(TableError, match="sheet= 'Costs' is not one of 'Cover', 'Sales'"):
        read_table(path, Layout(sheet="Costs"))


@pytest.mark.parametrize("index", [MONTHS, MONTHS.to_period(), pd.Index(MONTHS.date, name="day")])
def test_parquet_with_dates_in_the_index(read, index):
    frame = pd.DataFrame({"sales": VALUES, "tags": [["a"]] * 4}, index=index)
    assert_clean(read(frame.to_parquet(), "sales.parquet"))


def test_parquet_keeps_its_zone_and_every_digit(read):
    hours = pd.date_range("2024-03-30 22:00", periods=3, freq="h", tz="Europe/Paris")
    values = [0.1 + 0.2, 1e-300, 1.234]
    table = read(pd.DataFrame({"at": hours, "y": values}).to_parquet(), "load.parquet")
    assert table.frames[()].y.tolist() == values
    assert str(table.stamps(table.frames[()].index.shift(4))[-1]) == "2024-03-31 05:00:00+02:00"


@pytest.mark.parametrize(
    ("content", "name", "message"),
    [
        ("", "a.csv", "empty"),
        ("date,sales\n", "a.csv", "No rows of dates or numbers"),
        (b"PK\x03\x04\x00\x00\x81", "a.csv", "not text"),
        (CLEAN, "a.xlsx", "Cannot read a.xlsx"),
        (CLEAN, "a.parquet", "Cannot read a.parquet"),
        (gzip.compress(CLEAN.encode(), mtime=0)[:30], "a.gz", "Cannot read a.gz"),
        (CLEAN.replace("1300", "1,300"), "a.csv", "Row 3 has more cells"),
        ("y\n" + "1\n" * 300 + "1,300", "a.csv", "Row 302 has more cells"),
        ('"A\ntitle"\n\n' + CLEAN.replace("1300", "?"), "a.csv", "Row 6: '\\?'"),
        (CLEAN.replace("2020-01-01", "2020-01-0x"), "a.csv", "Row 2: '2020-01-0x'"),
        (CLEAN.replace("2020-04-01", "2020-04-31"), "a.csv", "Row 5: '2020-04-31'"),
        (CLEAN.replace("2020-04-01", ""), "a.csv", "Row 5: ''"),
        ("@data\nT1:1,2,3", "a.tsf", "one series in each row"),
    ],
    ids=lambda value: value[:20] if isinstance(value, str) else "bytes",
)
def test_faulty_files_are_refused(read, content, name, message):
    with pytest.raises(TableError, match=message):
        read(content, name)


def test_missing_file(tmp_path):
    with pytest.raises(TableError, match=r"Cannot read gone.csv"):
        read_table(tmp_path / "gone.csv")


def test_limit_applies_to_the_unpacked_size(read, monkeypatch):
    monkeypatch.setattr(model, "MAX_BYTES", 1000)
    with pytest.raises(TableError, match="limit of 1,000 bytes"):
        read(gzip.compress(b"1\n" * 1000), "a.csv.gz")


def test_reader_does_not_import_torch():
    check = "import sys, darts_cz.tables; assert not {'torch', 'darts'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", check], check=True)
