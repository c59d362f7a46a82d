"""Small tables of daily sales with known effects, shared by the forecasting tests."""

import numpy as np
import pandas as pd

WEEK = np.array([0, 5, 10, 10, 25, 40, -20])
LIFT = 40


def store(days=300, level=100.0, seed=0, ahead=0, end="2024-10-06", noise=2.0):
    """Promotions add `LIFT`. The last `ahead` rows have a blank target, and `mean` is the truth."""
    rng, dates = np.random.default_rng(seed), pd.date_range(end=end, periods=days)
    promo = (rng.random(days) < 0.25).astype(int)
    mean = level + WEEK[dates.dayofweek] + LIFT * promo
    sales = np.where(np.arange(days) < days - ahead, mean + rng.normal(0, noise, days), np.nan)
    return pd.DataFrame({"date": dates, "sales": sales, "promo": promo, "mean": mean})


def stores(count=3, **options):
    tables = {f"s{i}": store(level=100 + 20 * i, seed=i, **options) for i in range(count)}
    table = pd.concat(tables, names=["store"]).reset_index(0).reset_index(drop=True)
    return table.assign(region=np.where(table.store == "s0", "north", "south"))


def as_sales(dates, means, noise=0.02, seed=0):
    factors = 1 + noise * np.random.default_rng(seed).normal(size=len(dates))
    return pd.DataFrame({"date": dates, "sales": np.asarray(means) * factors})
