"""Comfort-zone's kernel beside the thin SVD that a user would write."""

from argparse import Namespace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import torch
from scipy.stats import gmean

from darts_cz.functional import scale_down
from timing.clock import fastest

SHAPES = 24
ROWS, COLUMNS = (16, 1024), (16, 3000)  # The bounds of the shapes, drawn evenly on a log scale.
# Enough calls to outlast the threads that the library before has left spinning.
CELLS_A_TURN = 2_000_000


def thin_svd(library: Any, z: Any, lam: float, rho: float) -> Any:
    u, s, vt = library.linalg.svd(z, full_matrices=False)
    return (u * library.where(s.cumsum(0) / s.sum() > rho, s * lam, s)) @ vt


def kernel(_: Namespace) -> pd.DataFrame:
    """How many times as fast as the faster of NumPy's and torch's thin SVD, on random shapes."""
    gains = {}
    bounds = np.log([ROWS, COLUMNS]).T
    log_shapes = np.random.default_rng(0).uniform(*bounds, (SHAPES, 2))
    for rows, columns in np.exp(log_shapes).astype(int):
        z = torch.randn(rows, columns, generator=torch.Generator().manual_seed(0)).cumsum(1)
        runs = {
            "ours": partial(scale_down, z, 0.5, 0.9),
            "numpy": partial(thin_svd, np, z.numpy(), 0.5, 0.9),
            "torch": partial(thin_svd, torch, z, 0.5, 0.9),
        }
        seconds = fastest(runs, rounds=3, calls=max(2, CELLS_A_TURN // z.numel()))
        gains[f"{rows} x {columns}"] = min(seconds["numpy"], seconds["torch"]) / seconds["ours"]
    return pd.Series(gains | {"geometric mean": gmean(list(gains.values()))}).to_frame("speed-up")
