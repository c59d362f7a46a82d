import gzip
import subprocess
import sys

import pandas as pd
import pytest

from darts_cz.tables import Layout, TableError, model, read_table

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
    assert table.layout.sheet == "Sales"
    assert read_table(path, Layout(sheet="rates")).frames[()].y.tolist() == [1.234, 2.345]
    with pytest.raises(TableError, match="Row 7: 'x'"):
        read_table(path, Layout(sheet="Bad"))
    with pytest.raises(TableError, match="--sheet 'Costs' is not one of 'Cover', 'Sales'"):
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
        ("y\n" + "1\n" * 300 + "1,300", "a.csv", "line 302"),
        ('"A\ntitle"\n\n' + CLEAN.replace("1300", "?"), "a.csv", "Row 6: '\\?'"),
        (CLEAN.replace("2020-01-01", "2020-01-0x"), "a.csv", "Row 2: '2020-01-0x'"),
        (CLEAN.replace("2020-04-01", "2020-04-31"), "a.csv", "Row 5: '2020-04-31'"),
        (CLEAN.replace("2020-04-01", ""), "a.csv", "Row 5: ''"),
        ("item,2020-01,2020-02,2020-03\na,1,2,3\nb,4,5,6", "a.csv", "Transpose"),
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
