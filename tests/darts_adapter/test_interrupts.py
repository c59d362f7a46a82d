"""Ctrl-C reaches a Python caller as `KeyboardInterrupt`, and works again afterwards."""

import signal

import pytest
from pytorch_lightning import Callback
from support import drop_in, seasonal


class CtrlC(Callback):
    def __init__(self, stage):
        self.stage = stage

    def on_train_batch_start(self, *_):
        if self.stage == "fit":
            raise KeyboardInterrupt

    def on_predict_batch_start(self, *_):
        raise KeyboardInterrupt


@pytest.fixture
def handler():
    before = signal.getsignal(signal.SIGINT)
    yield before
    signal.signal(signal.SIGINT, before)


@pytest.mark.parametrize(("stage", "augment"), [("fit", None), ("fit", "cz"), ("predict", "cz")])
def test_ctrl_c_is_a_keyboard_interrupt(handler, stage, augment):
    model = drop_in("DLinearModel", augment=augment, trainer={"callbacks": [CtrlC(stage)]})
    with pytest.raises((KeyboardInterrupt, SystemExit)) as stop:
        model.fit(seasonal()).predict(4)
    assert stop.type is KeyboardInterrupt
    assert signal.getsignal(signal.SIGINT) is handler
