"""One known panel, saved in generated ways. Each reading is that panel, or a refusal."""

import io
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from darts_cz.tables import TableError

MONTHS = pd.date_range("2021-01-01", periods=24, freq="MS")
STORES = ["Nord", "Süd", "007"]
PANEL = pd.DataFrame(np.random.default_rng(0).integers(300, 3000, (24, 3)), MONTHS, STORES)

# The odd ones may be refused.
DATES = ["%Y-%m-%d", "%d/%m/%Y", "%m/%d/%y", "%d.%m.%Y", "%b %Y", "%b-%y", "%Y%m", "%YM%m", "%B %Y"]
ODD_DATES = ["FY%y P%m", "%y%m", "%m/%y", "%Y_%m", "%Y %j", "kk %m, %Y"]
NUMBERS = {
    "plain": str,
    "cents": "{:.2f}".format,
    "dollars": "${:,.2f}".format,
    "commas": lambda value: f"{value:.2f}".replace(".", ","),
    "euros": lambda value: f"{value:_.2f} €".replace(".", ",").replace("_", "."),
    "spaces": lambda value: f"{value:_}".replace("_", "\u00a0"),
    "weights": "{} kg".format,
}
ODD_NUMBERS = {
    "thousands": "{:,}".format,
    "points": lambda value: f"{value:_}".replace("_", "."),
    "abbreviated": lambda value: f"{value / 1000}K" if value > 999 else str(value),
}
NAMES = [("store", "date", "year", "month", "sales"), ("Kauppa", "Aika", "Vuosi", "Kk", "Myynti")]


@dataclass
class Export:
    content: bytes
    name: str
    ordinary: bool


def laid_out(layout, names, date, number, month):
    store, time, year, part, target = names
    long = PANEL.map(number).rename_axis(index=time, columns=store).stack().rename(target)
    long = long.reset_index()
    dates = long[time].dt
    if layout == "long":
        return long.assign(**{time: dates.strftime(date)})
    if layout == "across":
        return PANEL.map(number).set_axis(MONTHS.strftime(date)).T.reset_index(names=store)
    parts = long.assign(**{year: dates.year, part: dates.strftime(month)})
    if layout == "parts":
        return parts[[year, part, store, target]]
    grid = parts.pivot(index=[store, year], columns=part, values=target)
    return grid[parts[part].unique()].reset_index()


@st.composite
def exports(draw):
    def pick(choices):
        return draw(st.sampled_from(list(choices)))

    layout = pick(["long", "across", "parts", "grid"])
    date, number = pick(DATES + ODD_DATES), pick(NUMBERS | ODD_NUMBERS)
    month = pick(["%m", "%b", "%B"])
    frame = laid_out(layout, pick(NAMES), date, (NUMBERS | ODD_NUMBERS)[number], month)
    frame = pick([frame, frame[::-1], frame.sample(frac=1, random_state=pick(range(9)))])
    if layout in ("long", "parts"):
        frame = frame[draw(st.permutations(list(frame)))]
    ordinary = number in NUMBERS and (date in DATES or layout in ("parts", "grid"))
    title, kind = pick([0, 2]), pick([",", ";", "\t", "xlsx", "parquet"])
    if kind == "parquet":
        return Export(frame.to_parquet(index=False), "a.parquet", ordinary)
    if kind == "xlsx":
        frame.to_excel(book := io.BytesIO(), index=False, startrow=title)
        return Export(book.getvalue(), "a.xlsx", ordinary)
    text = "Monthly report\n\n" * bool(title) + frame.to_csv(sep=kind, index=False)
    text += pick(["", "\nSource: the ledger\n"])
    return Export(text.encode(pick(["utf-8", "utf-8-sig", "utf-16", "cp1252"])), "a.csv", ordinary)


@pytest.mark.filterwarnings("error")
@settings(max_examples=60, derandomize=True, suppress_health_check=list(HealthCheck))
@given(exports())
def test_every_reading_is_the_panel_or_a_refusal(read, export):
    try:
        frames = read(export.content, export.name).frames
    except TableError:
        if export.ordinary:
            raise
        return
    found = {store: frame.iloc[:, 0].to_dict() for (store,), frame in frames.items()}
    assert found == PANEL.to_dict()
