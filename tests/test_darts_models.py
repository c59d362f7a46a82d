"""A new Darts model must get a drop-in, or be named in the manual as left out."""

import ast
from pathlib import Path

import darts.models

import darts_cz

MANUAL = Path(__file__).parent.parent / "docs" / "models.md"


def trained_models():
    """From the source, since a model whose own library is missing is not a class here."""
    bases = {
        node.name: {ast.unparse(base) for base in node.bases}
        for path in Path(darts.models.__file__).parent.rglob("*.py")
        for node in ast.parse(path.read_text(encoding="utf-8")).body
        if isinstance(node, ast.ClassDef)
    }
    found = {"TorchForecastingModel", "SKLearnModel"}
    while more := {name for name in bases if bases[name] & found} - found:
        found |= more
    return found.intersection(darts.models.__all__)


def test_every_trained_model_is_offered_or_listed_as_left_out():
    left_out = MANUAL.read_text(encoding="utf-8").partition("## Left out")[2].partition("\n## ")[0]
    assert {"NBEATSModel", "NeuralForecastModel", "XGBModel"} <= trained_models()
    missing = {name for name in trained_models() if not hasattr(darts_cz, name)}
    assert not {name for name in missing if f"`{name}`" not in left_out}
