"""Trains in two processes. Each rank writes down the noise that it drew, and its forecasts."""

import os
import sys
from pathlib import Path

import numpy as np
import torch
from darts import TimeSeries

from darts_cz import Average, DLinearModel, Simulate, UniformNoise


class NotedNoise(UniformNoise):
    def draw(self, window, generator):
        with Path(f"rank{torch.distributed.get_rank()}.txt").open("a") as notes:
            print(generator.initial_seed(), len(window.target), file=notes)
        return super().draw(window, generator)


if __name__ == "__main__":
    series = TimeSeries.from_values(np.sin(np.arange(79, dtype=np.float32)))
    text = NotedNoise() + Simulate() + Average()
    trainer = {"accelerator": "cpu", "devices": 2, "strategy": sys.argv[1]}
    model = DLinearModel(12, 4, augment=text, n_epochs=2, random_state=0, pl_trainer_kwargs=trainer)
    model.fit(series, verbose=False)
    model.save("model.pt")
    several = [series, 2 * series, 3 * series]
    fitted_and_loaded = model, DLinearModel.load("model.pt")
    forecasts = [
        [f.values() for f in m.predict(4, several, verbose=False)] for m in fitted_and_loaded
    ]
    np.save(f"forecasts{os.environ.get('LOCAL_RANK', 0)}.npy", forecasts)
