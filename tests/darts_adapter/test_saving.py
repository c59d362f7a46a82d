"""A save replaces the earlier files whole or not at all, even those that it was loaded from."""

import threading
from pathlib import Path

import pytest
import torch
from support import drop_in, seasonal, weights

from darts_cz import LinearRegressionModel


def files():
    return {path: path.is_file() and path.read_bytes() for path in Path().rglob("*")}


@pytest.mark.parametrize("clean", [False, True])
def test_a_loaded_network_is_saved_onto_its_own_source(clean):
    model = drop_in("DLinearModel", augment="cz").fit(seasonal())
    model.save("model.pt")
    type(model).load("model.pt").save("model.pt", clean=clean)
    assert torch.equal(weights(type(model).load("model.pt")), weights(model))


def test_a_loaded_network_keeps_its_weights_once_its_source_is_gone():
    model = drop_in("DLinearModel", augment="cz").fit(seasonal())
    model.save("first.pt")
    loaded = type(model).load("first.pt")
    Path("first.pt.ckpt").unlink()
    loaded.save("second.pt")
    assert Path("second.pt.ckpt").exists()
    assert torch.equal(weights(type(model).load("second.pt")), weights(model))


@pytest.mark.parametrize(
    "model", [drop_in("DLinearModel"), LinearRegressionModel(4)], ids=["network", "regression"]
)
def test_a_save_that_fails_leaves_the_earlier_files_and_no_others(model):
    model.fit(seasonal()).save("model.pt")
    before = files()
    model.lock = threading.Lock()
    with pytest.raises(TypeError, match="pickle"):
        model.save("model.pt")
    assert files() == before
