"""Redraw the gallery and the λ sweep in docs/images/, and rewrite docs/gallery.md."""

import inspect
from pathlib import Path

import numpy as np
from darts import TimeSeries
from darts.dataprocessing.transformers import Scaler
from statsmodels.datasets import elec_equip

import darts_cz
from darts_cz.augmenters import standalone

DOCS = Path(__file__).parent
SERIES = TimeSeries.from_values(elec_equip.load().data.to_numpy(np.float32))
EXTRAS = {
    "cz(center=True)": "Comfort-zone around the batch's mean window.",
    "cz(rank=2)": "Comfort-zone with a fixed rank.",
    "cz(rank=intrinsic)": "Comfort-zone with the rank from the intrinsic dimension.",
    "one_of(level, flip(p=1))": "Picks one of its parts for each window.",
}
INTRODUCTION = """# Gallery

Each picture shows two real windows in black with six draws of one augmenter, and their batch's
singular values. The series is the euro area's turnover index for electrical equipment (Eurostat).
`python docs/make_figures.py` writes this page.
"""


def gallery() -> None:
    summaries = {known.name: (inspect.getdoc(known) or "").split("\n")[0] for known in standalone()}
    sections = [INTRODUCTION]
    for text, summary in sorted((summaries | EXTRAS).items()):
        words = "".join(character if character.isalnum() else " " for character in text)
        name = "-".join(words.lower().split())
        darts_cz.preview(SERIES, text).savefig(DOCS / "images" / f"{name}.png", dpi=75)
        sections.append(f"## `{text}`\n\n{summary}\n\n![{text}](images/{name}.png)\n")
    (DOCS / "gallery.md").write_text("\n".join(sections), encoding="utf-8")


def sweep() -> None:
    series = Scaler().fit_transform(SERIES)
    small = {"num_stacks": 3, "num_layers": 2, "layer_widths": 64, "random_state": 0}
    models = {
        text: darts_cz.NBEATSModel(24, 12, augment=text, **small).fit(series, verbose=False)
        for text in ("none", "cz")
    }
    darts_cz.lambda_sweep(models, series).plot().savefig(DOCS / "images" / "sweep.png", dpi=90)


if __name__ == "__main__":
    (DOCS / "images").mkdir(exist_ok=True)
    gallery()
    sweep()
