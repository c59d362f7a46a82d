import sys

import numpy as np
import pytest
from darts import TimeSeries
from darts.utils.callbacks import TFMProgressBar

from darts_cz import DLinearModel

SERIES = TimeSeries.from_values(np.sin(np.arange(30.0)))


@pytest.fixture
def printed(capsys, monkeypatch):
    monkeypatch.delitem(sys.modules, "ipykernel", raising=False)

    def run(trainer_options=None, **call):
        options = {"accelerator": "cpu", "enable_model_summary": False} | (trainer_options or {})
        model = DLinearModel(4, 2, n_epochs=1, augment="cz", pl_trainer_kwargs=options)
        model.fit(SERIES, **call).predict(2, **call)
        return capsys.readouterr().out

    return run


def test_a_pipe_gets_no_bar(printed):
    assert printed() == ""


def test_a_terminal_gets_one(printed, monkeypatch):
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    assert "Epoch" in printed()


def test_a_notebook_gets_one(printed, monkeypatch):
    monkeypatch.setitem(sys.modules, "ipykernel", type(sys)("ipykernel"))
    assert "Epoch" in printed()


def test_a_pipe_gets_one_that_is_asked_for(printed):
    assert "Epoch" in printed(verbose=True)
    assert "Epoch" in printed({"enable_progress_bar": True})
    assert "Epoch" in printed({"callbacks": [TFMProgressBar()]})
