"""The reproductions' downloads, and the readers of UCI's layouts."""

import hashlib
import threading
import zipfile
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from reproduction import files, uci


@pytest.fixture
def served(tmp_path, monkeypatch):
    """Make a local server the source of one file, and return a function that fetches it."""
    (tmp_path / "served.csv").write_text("a\n1\n")
    server = HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path))
    threading.Thread(target=server.serve_forever, args=[0.01]).start()
    monkeypatch.setattr("pooch.os_cache", lambda _: tmp_path / "downloads")
    monkeypatch.setenv("no_proxy", "127.0.0.1")

    def fetch(name, checksum):
        url = f"http://127.0.0.1:{server.server_port}/{name}"
        monkeypatch.setitem(files.SOURCES, "group/data.csv", (url, checksum))
        return files.locate("group/data.csv", None)

    yield fetch
    server.shutdown()
    server.server_close()


def test_a_download_shows_progress_and_happens_once(served, capsys):
    checksum = hashlib.sha256(b"a\n1\n").hexdigest()
    assert served("served.csv", checksum).read_text() == "a\n1\n"
    assert "100%" in capsys.readouterr().err
    assert served("gone.csv", checksum).read_text() == "a\n1\n"


@pytest.mark.parametrize(("name", "cause"), [("gone.csv", "404"), ("served.csv", "SHA256")])
def test_a_failed_download_says_which_file_to_put_where(served, name, cause):
    with pytest.raises(OSError, match=rf"{name}\. Save it as .*downloads.data\.csv.*{cause}"):
        served(name, "0" * 64)
    assert not list(Path("downloads").iterdir())


def test_a_file_missing_from_the_data_folder_is_named():
    with pytest.raises(FileNotFoundError, match=r"Save https://\S+ as data.ausbeer\.csv"):
        files.locate("darts/ausbeer.csv", Path("data"))


def test_a_cell_that_is_no_number_is_named():
    Path("data.csv").write_text("date,a,b\n2020,1,2\n2021,3,?\n")
    with pytest.raises(ValueError, match="column 'b'"):
        files.read_numbers(Path("data.csv"))


def packed(zipped, archive, **members):
    if not zipped:
        for name, text in members.items():
            Path(name).write_text(text)
        return Path(next(iter(members)))
    with zipfile.ZipFile(archive, "w") as file:
        for name, text in members.items():
            file.writestr(name, text)
            file.writestr(f"__MACOSX/._{name}", "")
    return Path(archive)


@pytest.mark.parametrize("zipped", [True, False])
def test_electricity_drops_2011_and_sums_each_hour(zipped, monkeypatch):
    monkeypatch.setattr(uci, "ROWS_AT_ONCE", 7)  # Hours fall across the pieces.
    times = pd.date_range("2011-12-31 00:15", periods=3 * 96, freq="15min")
    values = np.random.default_rng(0).integers(0, 400, (len(times), 2)) / 4
    values[:110, 1] = 0
    rows = [
        f'"{time}";{a:g};{b:g}'.replace(".", ",")
        for time, (a, b) in zip(times, values, strict=True)
    ]
    text = "\r\n".join(['"";"MT_001";"MT_002"', *rows, ""])
    table = uci.read_electricity(packed(zipped, "data.zip", **{"LD2011_2014.txt": text}))
    assert list(table.index) == list(pd.date_range("2012-01-01 01:00", "2012-01-03", freq="h"))
    np.testing.assert_array_equal(table, values[96:].reshape(-1, 4, 2).sum(axis=1))


@pytest.mark.parametrize("zipped", [True, False])
def test_traffic_restores_the_days_order_and_skips_holidays(zipped):
    rng = np.random.default_rng(0)
    days, order = rng.random((440, 2, 144)).round(4), rng.permutation(440)
    lines = ["[" + ";".join(" ".join(map(str, row)) for row in days[day]) + "]\n" for day in order]
    members = {"PEMS_train": "".join(lines[:267]), "PEMS_test": "".join(lines[267:])}
    members["randperm"] = f"[{' '.join(map(str, order + 1))}]\n"
    table = uci.read_traffic(packed(zipped, "data.zip", **members))
    np.testing.assert_allclose(table.T, np.hstack(days).reshape(2, -1, 6).mean(axis=2), rtol=1e-5)
    assert list(map(str, table.index[[0, 455, 456, -1]])) == [
        "2008-01-02 01:00:00",
        "2008-01-21 00:00:00",
        "2008-01-22 01:00:00",
        "2009-03-31 00:00:00",
    ]


def test_half_an_archive_is_named():
    Path("data.zip").write_bytes(b"PK\x03\x04")
    with pytest.raises(ValueError, match="not a whole zip archive"):
        uci.read_traffic(Path("data.zip"))
