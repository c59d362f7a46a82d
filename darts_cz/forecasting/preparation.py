"""The cleaned series that every member reads, and the origins from which it forecasts them."""

from collections.abc import Hashable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from darts_cz.analog_model.panels import Placed, placed
from darts_cz.evaluation.data import Data
from darts_cz.forecasting.cleaning import bridged, cleaned
from darts_cz.forecasting.task import Task
from darts_cz.levels import OUTPUTS

Origins = dict[int, range]
"""For each series, by its index: how many of its steps each forecast has seen."""
MOST_CELLS = 2**21


@dataclass(frozen=True)
class Prepared:
    """Series without their outliers. An excluded step is filled, and has a weight of zero.

    Attributes
    ----------
    known
        How many steps of each series may be read to scale it, or to find its outliers.
    trained
        How many of those the members were trained on. A new series counts as trained.
    cleaned
        The names of the series that had outliers.
    shared_peaks
        The times at which several series had a peak, which later data may hold too few to show.
    unread_steps
        For a what-if: the steps of the timeline that serve as no analogs.
    """

    task: Task
    clean: Data
    known: list[int]
    trained: list[int]
    cleaned: list[str]
    shared_peaks: frozenset[Hashable]
    unread_steps: NDArray | None = None

    @classmethod
    def of(
        cls,
        task: Task,
        data: Data,
        known: list[int] | None = None,
        earlier_peaks: frozenset[Hashable] = frozenset(),
    ) -> "Prepared":
        known = known or [len(series) for series in data.series]
        if data.sample_weight:
            gapless = [bridged(series, task.season) for series in data.weighted_series()]
            data = replace(data, series=gapless)
        clean, peaks = cleaned(data, known, task, earlier_peaks)
        pairs = zip(data.names, clean, data.series, strict=True)
        changed = [name for name, after, before in pairs if after is not before]
        return cls(task, replace(data, series=clean), known, known, changed, peaks)

    def newer(self, data: Data) -> "Prepared":
        """Prepare later data. A series that continues one of these keeps its units."""
        earlier = dict(zip(self.clean.names, self.clean.series, strict=True))
        trained = []
        for name, series in zip(data.names, data.series, strict=True):
            continues = name in earlier and earlier[name].start_time() == series.start_time()
            trained.append(min(len(series), len(earlier[name])) if continues else len(series))
        prepared = Prepared.of(self.task, data, earlier_peaks=self.shared_peaks)
        return replace(prepared, trained=trained)

    def head(self, lengths: list[int]) -> "Prepared":
        return replace(self, clean=self.clean.head(lengths), known=lengths, trained=lengths)

    @property
    def width(self) -> int:
        """How many targets each series has."""
        return self.clean.series[0].width

    @cached_property
    def placed(self) -> Placed:
        """The series on one timeline, with their calendar."""
        place = placed(self.clean, self.trained, self.task.horizon, self.task.calendar)
        if self.unread_steps is not None:
            place.panel.values[:, self.unread_steps] = np.nan
        return place

    def histories(self, origins: Origins) -> list[NDArray]:
        """For each origin in turn, the `(steps, targets)` values that it has seen."""
        series = self.clean.series
        return [series[i].values(copy=False)[:seen] for i, run in origins.items() for seen in run]

    def outcomes(self, origins: Origins) -> NDArray:
        """`(origins, horizon, targets)`, with NaN where a step is excluded or has not come."""
        truth, horizon = self.clean.take(list(origins)).weighted_series(), self.task.horizon
        outcomes = []
        for series, run in zip(truth, origins.values(), strict=True):
            values = np.vstack([series.values(copy=False), np.full((horizon, self.width), np.nan)])
            outcomes += [values[seen : seen + horizon] for seen in run]
        return np.array(outcomes)

    def chunks(self, origins: Origins) -> Iterator[Origins]:
        """Split the origins, so that the forecasts of one part fit in memory."""
        most = max(1, MOST_CELLS // (self.task.horizon * self.width * OUTPUTS))
        chunk, count = dict[int, range](), 0
        for index, run in origins.items():
            while run:
                chunk[index], run = run[: most - count], run[most - count :]
                count += len(chunk[index])
                if count == most:
                    yield chunk
                    chunk, count = {}, 0
        if chunk:
            yield chunk


def series_and_seen(origins: Origins) -> tuple[NDArray, NDArray]:
    """For each origin in turn: its series' index, and how many steps it has seen."""
    series = np.repeat(list(origins), [len(run) for run in origins.values()])
    return series, np.array([seen for run in origins.values() for seen in run], dtype=int)


def origins_within(origins: Origins, fewest: int, most: float = np.inf) -> Origins:
    """Those that have seen at least `fewest` steps, and fewer than `most`."""
    runs = {
        index: run[sum(seen < fewest for seen in run) : sum(seen < most for seen in run)]
        for index, run in origins.items()
    }
    return {index: run for index, run in runs.items() if run}
