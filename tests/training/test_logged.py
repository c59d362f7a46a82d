import darts.models
import numpy as np
import pytest
from darts import TimeSeries
from pytorch_lightning import Callback

import darts_cz


class Losses(Callback):
    def __init__(self):
        self.seen = []

    def on_train_batch_end(self, trainer, *_):
        self.seen.append(float(trainer.callback_metrics["train_loss"]))


def logged_losses(model_class, **settings):
    losses = Losses()
    options = {"callbacks": [losses], "enable_progress_bar": False, "accelerator": "cpu"}
    model = model_class(8, 2, n_epochs=3, random_state=0, pl_trainer_kwargs=options, **settings)
    model.fit(TimeSeries.from_values(np.sin(np.arange(70.0))))
    return losses.seen


def test_every_step_logs_the_loss_that_plain_darts_does():
    plain = logged_losses(darts.models.DLinearModel)
    assert len(set(plain)) == 6
    assert logged_losses(darts_cz.DLinearModel, augment="cz(rho=1)") == pytest.approx(plain)
