"""Models saved by a release keep loading."""

from pathlib import Path

import numpy as np
import pytest
from support import seasonal

from darts_cz import DLinearModel

STORED = Path(__file__).with_name("stored")


@pytest.mark.parametrize("version", ["0.1.0", "0.2.0"])
def test_a_saved_model(version):
    model = DLinearModel.load(str(STORED / f"{version}.pt"))
    assert str(model.augment) == "cz(alpha=1.0) + one_of(noise, auto) + orbit(level)"
    assert model.chosen_augment.startswith("cz(alpha=1.0) + one_of(noise, mixup(")
    forecast = model.predict(4).values()[:, 0]
    assert forecast == pytest.approx(np.loadtxt(STORED / f"{version}.txt"), abs=1e-5)
    assert model.fit(seasonal()).predict(4).values()[:, 0] != pytest.approx(forecast, abs=1e-5)
