import re
from pathlib import Path

import nbclient
import nbformat
import pandas as pd
import pytest
from business import as_sales, stores

import darts_cz
from darts_cz.augmenters import standalone

DOCS = Path(__file__).parent.parent / "docs"
SAMPLES = {
    page.name: blocks
    for page in [DOCS.parent / "README.md", *sorted(DOCS.glob("*.md"))]
    if (blocks := re.findall(r"```python\n(.*?)```", page.read_text(encoding="utf-8"), re.DOTALL))
}


def write_recipe_files():
    """Small made-up tables in the shape of the public data that the recipes read."""
    table = stores(2, days=80).rename(columns={"store": "id", "sales": "y"})
    flags = {"open": 1, "state_holiday": 0, "school_holiday": 0}
    table[["id", "date", "y", "promo"]].assign(**flags).to_parquet("rossmann.parquet")
    table[["id", "date"]].assign(y=table.promo).to_parquet("carparts.parquet")
    times = pd.date_range("2024-01-01", periods=40 * 48, freq="30min")
    load = as_sales(times, 100 + times.hour).rename(columns={"sales": "y"})
    load.assign(id="vic", temperature=times.hour % 7, holiday=0).to_parquet("vic_elec.parquet")


@pytest.mark.parametrize("page", SAMPLES)
def test_the_samples_run_and_use_the_package(page):
    names = {"__name__": "__main__"}
    write_recipe_files()
    exec("\n".join(SAMPLES[page]), names)
    assert any("darts_cz" in str(getattr(used, "__module__", used)) for used in names.values())


def test_the_catalogue_states_each_augmenters_real_defaults():
    rows = re.findall(
        r"^\| `(\w+\(.*?\))` \| `(\w+)`", (DOCS / "augmenters.md").read_text("utf-8"), re.M
    )
    stated = {name: darts_cz.parse(text) for text, name in rows if name != "OneOf"}
    assert stated == {known.__name__: known() for known in standalone()}


def test_the_reference_has_every_public_name():
    reference = (DOCS / "api.md").read_text("utf-8")
    listed = set(re.findall(r"^::: darts_cz\.(\w+)$", reference, re.M))
    drop_ins = {name for name in darts_cz.__all__ if name.endswith("Model")}
    assert set(darts_cz.__all__) - listed == drop_ins - {"AnalogModel"} | {
        "augmenters",
        "functional",
        "models",
    }


def test_the_notebook_reaches_a_verdict_and_a_forecast():
    notebook = nbformat.read(DOCS.parent / "examples" / "first_forecast.ipynb", as_version=4)
    nbclient.NotebookClient(notebook).execute()
    shown = [out.get("data", {}) for cell in notebook.cells for out in cell.get("outputs", [])]
    texts = "".join(data.get("text/plain", "") for data in shown)
    assert "verdict" in texts and "2017-05-01" in texts and any("image/png" in d for d in shown)
