"""The share of a fit with `auto` that goes to checking its proposal."""

import time
from argparse import Namespace
from functools import partial
from typing import Any
from unittest.mock import patch

import pandas as pd

from darts_cz.augmenters.auto import proposal
from darts_cz.augmenters.auto.check import checked
from timing.clock import fastest, generated, model_of
from timing.fits import fit, regression
from timing.tools import SMALL

# Each fit takes a few seconds, which is where the check shows most.
JOBS = {
    ("NBEATS", (1, 400, 1)): partial(model_of, length=24, horizon=12, n_epochs=40, **SMALL),
    ("DLinear", (1, 2000, 7)): partial(model_of, length=96, horizon=24, n_epochs=10),
    ("DLinear", (1, 247, 40)): partial(model_of, length=96, horizon=24, n_epochs=20),
    ("DLinear", (1, 247, 321)): partial(model_of, length=96, horizon=24, n_epochs=30),
    ("TiDE", (200, 60, 1)): partial(model_of, length=24, horizon=12, n_epochs=3),
    ("LightGBM", (1, 500, 5)): regression,
    ("LightGBM", (1000, 100, 1)): regression,
}


def timed_check(spent: list[float], *arguments: Any) -> Any:
    started = time.perf_counter()
    result = checked(*arguments)
    spent.append(time.perf_counter() - started)
    return result


def check(_: Namespace) -> pd.DataFrame:
    """The check's share of a whole fit with `auto`, by the series' count, length and channels."""
    rows = {}
    for (name, shape), model in JOBS.items():
        spent: list[float] = []
        with patch.object(proposal, "checked", partial(timed_check, spent)):
            run = partial(fit, partial(model, name), "auto", generated(*shape))
            whole = fastest({name: run}, rounds=1)[name]
        rows[name, str(shape)] = {"fit, s": whole, "check, %": 100 * sum(spent) / whole}
    return pd.DataFrame(rows).T
