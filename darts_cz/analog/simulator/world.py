"""One simulated panel's shape and dates, and the random draws that its parts share."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from dateutil.easter import easter
from numpy.random import Generator
from numpy.typing import NDArray
from scipy.signal import lfilter

from darts_cz.analog.calendar import Calendar

# For each frequency: its chance, the range of lengths, and the usual horizons.
FREQUENCIES = {
    "h": (0.22, (300, 12000), (24, 24, 48, 48, 72, 168)),
    "30min": (0.04, (600, 12000), (24, 48, 48, 96)),
    "D": (0.33, (90, 1700), (7, 14, 14, 28, 30, 60)),
    "B": (0.03, (90, 1200), (5, 10, 20)),
    "W": (0.16, (40, 330), (4, 8, 8, 13, 26)),
    "MS": (0.13, (24, 220), (6, 12, 12, 18)),
    "QS": (0.03, (16, 120), (4, 8)),
    "YS": (0.02, (14, 60), (4, 6)),
    "no dates": (0.04, (60, 900), (6, 12, 24)),
}
MOST_CELLS = 40_000


@dataclass(frozen=True)
class World:
    rng: Generator
    calendar: Calendar
    count: int
    horizon: int

    @classmethod
    def draw(cls, rng: Generator) -> "World":
        name = rng.choice(list(FREQUENCIES), p=[chance for chance, *_ in FREQUENCIES.values()])
        _, (shortest, longest), horizons = FREQUENCIES[name]
        length = int(np.exp(np.log(shortest) + rng.beta(2, 1.2) * np.log(longest / shortest)))
        count = 1 if rng.random() < 0.25 else int(rng.integers(2, 33))
        count = max(1, min(count, MOST_CELLS // length))
        if name == "no dates":
            calendar = Calendar(length, season=int(rng.choice([1, 1, 4, 7, 12, 24])))
        else:
            start = pd.Timestamp("1990-01-01") + pd.Timedelta(days=int(rng.integers(9000)))
            calendar = Calendar(length, pd.date_range(start, periods=length + 1, freq=name))
        return cls(rng, calendar, count, min(int(rng.choice(horizons)), length // 4))

    @property
    def shape(self) -> tuple[int, int]:
        return self.count, self.calendar.length

    @property
    def is_daily_or_finer(self) -> bool:
        return self.calendar.kind in ("hours", "days")

    @cached_property
    def tempo(self) -> int:
        """The steps in which things change: a day for hours, and otherwise one step."""
        return self.calendar.day if self.calendar.edges is not None else 1 + self.cycle // 20 * 23

    @property
    def cycle(self) -> int:
        return self.calendar.cycles[0]

    @cached_property
    def year_share(self) -> NDArray:
        if self.calendar.edges is None:
            return np.zeros(self.calendar.length)
        return self.calendar.starts.dayofyear.to_numpy() / 365.25

    @cached_property
    def holidays(self) -> dict[str, pd.DatetimeIndex]:
        """Those of a made-up country: on fixed dates, on a month's weekday, and around Easter."""
        years = range(self.calendar.starts[0].year - 1, self.calendar.starts[-1].year + 2)
        fixed = [(1, 1), (12, 25), *[(12, 26)][: self.rng.integers(2)]]
        fixed += [(int(self.rng.integers(2, 12)), int(self.rng.integers(1, 29))) for _ in range(3)]
        dates = [[pd.Timestamp(year, month, day) for year in years] for month, day in fixed]
        for _ in range(self.rng.integers(5)):
            month = int(self.rng.integers(1, 12))
            nth = pd.offsets.WeekOfMonth(
                week=int(self.rng.integers(4)), weekday=self.rng.choice([0, 0, 3])
            )
            dates.append([nth.rollforward(pd.Timestamp(year, month, 1)) for year in years])
        for offset in (-2, 1, 39, 50)[: self.rng.integers(5)]:
            dates.append([pd.Timestamp(easter(y)) + pd.Timedelta(days=offset) for y in years])
        return {f"holiday {number}": pd.DatetimeIndex(days) for number, days in enumerate(dates)}

    def chance(self, probability: float) -> bool:
        return bool(self.rng.random() < probability)

    def size(self, low: float, high: float) -> float:
        """Uniform on a logarithmic scale."""
        return float(np.exp(self.rng.uniform(np.log(low), np.log(high))))

    def by_series(self, spread: float = 0.35) -> NDArray:
        """`(series, 1)` factors about one."""
        return self.rng.lognormal(0, spread, (self.count, 1))

    def by_year(self, middle: float) -> NDArray:
        """`(steps,)`: one normal draw for each year about the date at this share of a year."""
        years = np.round(self.calendar.starts.year.to_numpy() + self.year_share - middle)
        places = (years - years.min()).astype(int)
        return self.rng.normal(size=places.max() + 1)[places]

    def shared(self, draws: NDArray) -> NDArray:
        """Blend `(series + 1, ...)` independent draws, so that the series share the last one."""
        share = self.rng.beta(0.8, 0.8)
        return np.sqrt(share) * draws[-1:] + np.sqrt(1 - share) * draws[:-1]

    def shocks(self, tails: float = 30.0) -> NDArray:
        return self.shared(self.rng.standard_t(tails, (self.count + 1, self.calendar.length)))

    def wander(self, memory: float, tails: float = 30.0, smooth: float = 0.0) -> NDArray:
        """An autoregression of about unit variance, which forgets in `memory` steps."""
        kept = np.exp(-1 / memory)
        path = lfilter([np.sqrt(1 - kept**2)], [1, -kept], self.shocks(tails), axis=1)
        return smoothed(path, smooth) if smooth else path

    def events(self, rate: float) -> NDArray:
        """`(series, steps)` rare events. Some of them strike all series at once."""
        share = self.rng.beta(0.6, 0.9)
        draws = self.rng.random((self.count + 1, self.calendar.length))
        return (draws[:-1] < rate * (1 - share)) | (draws[-1:] < rate * share)

    def spells(self, rate: float, length: float) -> NDArray:
        """`(series, steps)`: random stretches of about this length, as whole days."""
        steps, marked = np.arange(self.calendar.length), np.zeros(self.shape, dtype=bool)
        lengths = np.ceil(length * self.rng.lognormal(0, 0.5, len(steps))).astype(int) * self.tempo
        for series, step in np.argwhere(self.events(rate) & (steps % self.tempo == 0)):
            marked[series, step : step + lengths[step]] = True
        return marked


def smoothed(values: NDArray, memory: float) -> NDArray:
    rate = 1 / (1 + memory)
    return lfilter([rate], [1, rate - 1], values, axis=-1)
