import re
from pathlib import Path

import pytest

import darts_cz
from darts_cz.augmenters import standalone

DOCS = Path(__file__).parent.parent / "docs"
SAMPLES = {
    page.name: blocks
    for page in sorted(DOCS.glob("*.md"))
    if (blocks := re.findall(r"```python\n(.*?)```", page.read_text(encoding="utf-8"), re.DOTALL))
}


@pytest.mark.parametrize("page", SAMPLES)
def test_the_samples_run_and_use_the_package(page):
    names = {"__name__": "__main__"}
    exec("\n".join(SAMPLES[page]), names)
    assert any("darts_cz" in str(getattr(used, "__module__", used)) for used in names.values())


def test_the_catalogue_states_each_augmenters_real_defaults():
    rows = re.findall(
        r"^\| `(\w+\(.*?\))` \| `(\w+)`", (DOCS / "augmenters.md").read_text("utf-8"), re.M
    )
    stated = {name: darts_cz.parse(text) for text, name in rows if name != "OneOf"}
    assert stated == {known.__name__: known() for known in standalone()}
