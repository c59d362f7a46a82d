"""How the two large reproductions train: for a number of steps, at a falling rate."""

import math
from typing import Any

import torch


def for_steps(steps: int, rate: float, **trainer: Any) -> dict[str, Any]:
    """A Darts model's settings for Adam, with its rate halved after each third of the steps."""
    return {
        "n_epochs": steps,  # More than enough: max_steps ends the fit.
        "optimizer_kwargs": {"lr": rate},
        "lr_scheduler_cls": torch.optim.lr_scheduler.StepLR,
        "lr_scheduler_kwargs": {
            "step_size": math.ceil(steps / 3),
            "gamma": 0.5,
            "interval": "step",
        },
        "pl_trainer_kwargs": {"max_steps": steps, **trainer},
    }
