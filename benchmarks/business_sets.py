"""The business data sets, their test windows, and the scores of a forecast of them."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import NDArray

QUANTILES = (0.1, 0.25, 0.5, 0.75, 0.9)
MOST_SCORED = 40
# No setting is chosen on these sets.
CONFIRM = ("avocado", "bike_hourly", "french_bakery", "hospital", "nab_tweets", "nn5")
# From this share of zeros on, a band rightly holds more than its level.
MANY_ZEROS = 0.15


@dataclass(frozen=True)
class BusinessSet:
    """A long table of `id`, `date`, `y` and covariates, whose last horizons are the test."""

    name: str
    table: pd.DataFrame
    freq: str
    season: int
    horizon: int
    covariates: list[str]
    country: str | None

    @property
    def windows(self) -> int:
        lengths = self.table.groupby("id").size()
        wanted = np.clip(MOST_SCORED // len(lengths), 2, 10)
        return int(max(1, min(wanted, lengths.min() // (4 * self.horizon))))

    def known_at(self, window: int) -> pd.DataFrame:
        """The rows before a test window, and then the window's own, with a blank target."""
        rows_after = self.table.groupby("id").cumcount(ascending=False)
        later = (self.windows - 1 - window) * self.horizon
        known = self.table.assign(y=self.table.y.where(rows_after >= later + self.horizon))
        return known[rows_after >= later]

    def scales(self) -> pd.Series:
        """The mean absolute seasonal-naive error of each series that is scored, by its id."""
        history = self.known_at(0)
        errors = history.groupby("id").y.diff(self.season).abs().groupby(history.id).mean()
        errors = errors[errors > 0].sort_index()
        return errors.iloc[np.random.default_rng(0).permutation(len(errors))[:MOST_SCORED]]

    def outcomes(self) -> NDArray:
        """`(windows, scored series, horizon)`."""
        by_id = self.table.groupby("id").y
        tested = self.windows * self.horizon
        values = np.array([by_id.get_group(name)[-tested:] for name in self.scales().index])
        return values.reshape(len(values), self.windows, self.horizon).swapaxes(0, 1)

    def scores(self, forecasts: NDArray) -> dict[str, float]:
        """Score `(windows, scored series, horizon, quantiles)` forecasts."""
        actual, levels = self.outcomes()[..., None], np.array(QUANTILES)
        misses = (actual - forecasts) / self.scales().to_numpy()[:, None, None]
        loss = 2 * np.maximum(levels * misses, (levels - 1) * misses).mean()
        holds = ((forecasts[..., :1] <= actual) & (actual <= forecasts[..., -1:])).mean()
        if (self.table.y == 0).mean() < MANY_ZEROS:
            distance = abs(holds - 0.8)
        else:
            # A quantile is right if its level lies between the shares below it, and at or below.
            below = (actual < forecasts).mean(axis=(0, 1, 2))
            at_or_below = (actual <= forecasts).mean(axis=(0, 1, 2))
            distance = np.abs(levels - levels.clip(below, at_or_below))[[0, -1]].sum()
        return {"loss": loss, "holds80": holds, "distance": distance}


def business_sets(data_dir: Path) -> list[BusinessSet]:
    folder = data_dir / "business"
    sets = []
    for row in pd.read_csv(folder / "index.csv", keep_default_na=False).itertuples():
        table = pd.read_parquet(folder / f"{row.name}.parquet")
        table = table.sort_values(["id", "date"], ignore_index=True)
        facts = row.freq, row.season, row.horizon, row.covariates.split(), row.country or None
        sets.append(BusinessSet(row.name, table, *facts))
    return sets
