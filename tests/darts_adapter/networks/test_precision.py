"""Training under a gradient scaler, which Lightning's 16-bit plugin has on the CPU too."""

import pytest
import pytorch_lightning as pl
import torch
from pytorch_lightning import Callback
from pytorch_lightning.plugins import MixedPrecision
from support import QUIET, drop_in, seasonal, weights


class GradientNorms(Callback):
    def __init__(self):
        self.norms = []

    def on_before_optimizer_step(self, trainer, module, optimizer):
        gradients = [p.grad.flatten() for p in module.parameters() if p.grad is not None]
        self.norms.append(float(torch.cat(gradients).norm()))


def scaled_trainer(epochs, *callbacks):
    return pl.Trainer(
        **QUIET,
        max_epochs=epochs,
        logger=False,
        enable_checkpointing=False,
        callbacks=list(callbacks),
        plugins=[MixedPrecision("16-mixed", "cpu")],
    )


def test_callbacks_see_unscaled_gradients():
    seen = {augment: GradientNorms() for augment in (None, "cz(p=0)")}
    for augment, watcher in seen.items():
        drop_in("DLinearModel", augment=augment).fit(seasonal(), trainer=scaled_trainer(1, watcher))
    assert seen["cz(p=0)"].norms == pytest.approx(seen[None].norms, rel=1e-3)


def test_a_plain_checkpoint_resumes_with_an_augmenter():
    model = drop_in("DLinearModel").fit(seasonal(), trainer=scaled_trainer(1))
    model.save("plain.pt")
    resumed = type(model).load("plain.pt")
    resumed.augment = "cz"
    resumed.fit(seasonal(), trainer=scaled_trainer(2))
    assert weights(resumed).isfinite().all() and not torch.equal(weights(resumed), weights(model))
