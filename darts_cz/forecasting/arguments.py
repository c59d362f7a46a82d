"""Reads the quantiles and bounds that a user gives."""

import math
from typing import Any

import numpy as np


def read_quantiles(given: Any) -> list[float]:
    quantiles = sorted(set(map(float, np.ravel(given))))
    if not all(0 < quantile < 1 for quantile in quantiles):
        raise ValueError(f"quantiles must lie between 0 and 1, such as 0.9, got {given}.")
    return quantiles


def read_bounds(given: Any) -> tuple[float, float]:
    try:
        low, high = (None, None) if given is None else given
        bounds = -math.inf if low is None else float(low), math.inf if high is None else float(high)
    except (TypeError, ValueError):
        bounds = math.nan, math.nan
    if not bounds[0] < bounds[1]:
        raise ValueError(f"bounds must be a low and a higher value, such as (0, 100), got {given}.")
    return bounds
