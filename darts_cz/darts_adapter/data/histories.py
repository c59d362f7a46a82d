"""The whole series of a Darts training dataset, as the augmenters read them."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from darts import TimeSeries
from numpy.typing import NDArray

from darts_cz.darts_adapter.data.batches import BatchSource
from darts_cz.darts_adapter.data.ranges import cell_weights
from darts_cz.simulation.history import History

CYCLES = [pd.Timedelta(days=days) for days in (1 / 24, 1, 7, 365.25)]
# A step whose weight is under this share of a large one is as good as left out. A quantile stands
# for the large weight, so that a few huge ones do not make all the others slight.
SLIGHT_WEIGHT, LARGE_WEIGHT_QUANTILE = 0.05, 0.9
# Months and business days are of uneven length, so a period this near a whole number is one.
NEARLY_WHOLE = 0.1


class Histories(Sequence[History]):
    """Makes each `History` when it is asked for, since most fits on a panel read few or none."""

    def __init__(self, source: BatchSource) -> None:
        self.source = source

    def __len__(self) -> int:
        return len(self.source.distinct)

    def __getitem__(self, index: Any) -> Any:
        dataset, counted, ranges = self.source.dataset, self.source.counted, self.source.ranges
        assert ranges is not None
        index = int(self.source.distinct[index])
        groups = dataset.past_covariates, dataset.future_covariates
        history = history_of(
            dataset.series[index],
            [group[index] for group in groups if group is not None],
            ranges[index],
            None if counted is None else counted[index],
        )
        weights = self._weights(index)
        if weights is not None:
            # The models would follow a stretch that the user has all but left out.
            slight = weights < SLIGHT_WEIGHT * np.quantile(weights, LARGE_WEIGHT_QUANTILE, axis=0)
            history = history._replace(target=np.where(slight, np.nan, history.target))
        return history._replace(starts=self._starts(index, weights))

    def _weights(self, index: int) -> NDArray | None:
        dataset = self.source.dataset
        if dataset.sample_weight is None:
            return None
        return cell_weights(dataset.series[index], dataset.sample_weight[index])

    def _starts(self, index: int, weights: NDArray | None) -> NDArray | None:
        """Where the training windows start, if the user's choices make some count for more."""
        source, dataset = self.source, self.source.dataset
        count, latest = min(source.counts[index], source.rows_per_range), source.latest[index]
        is_weighted = weights is not None and len(np.unique(weights[weights > 0])) > 1
        if latest < 0 or (count > latest and not is_weighted):
            return None
        starts = np.zeros(len(dataset.series[index]))
        firsts = latest - dataset.stride * np.arange(count)
        starts[firsts] = 1
        if weights is not None:
            labels = firsts[:, None] + dataset.shift + np.arange(dataset.output_chunk_length)
            starts[firsts] = weights[labels].mean(axis=(1, 2))
        return starts


def history_of(
    series: TimeSeries, covariates: list[TimeSeries], ranges: NDArray, counted: NDArray | None
) -> History:
    """`ranges` has the low and the span of the target's channels, and then the covariates'."""
    columns = [series.values(copy=False)]
    for given in covariates:
        rows = given._time_index.searchsorted(series._time_index).clip(max=len(given) - 1)
        columns.append(given.values(copy=False)[rows])
    low, span = ranges.astype(np.float64)
    target, known = np.hsplit(
        (np.hstack(columns) - low) / np.where(span > 0, span, np.inf), [series.width]
    )
    if counted is not None:
        target = np.where(counted, target, np.nan)
    # Past covariates may be blank where no window reads them.
    return History(target, np.nan_to_num(known), calendar_periods(series))


def calendar_periods(series: TimeSeries) -> tuple[float, ...]:
    """How many steps make an hour, a day, a week and a year, where that is two or more."""
    if not series.has_datetime_index or len(series) < 2:
        return ()
    times = series._time_index
    step = (times[-1] - times[0]) / (len(times) - 1)
    periods = (cycle / step for cycle in CYCLES)
    whole = (round(p) if abs(p - round(p)) < NEARLY_WHOLE else round(p, 2) for p in periods)
    return tuple(period for period in whole if period >= 2)
