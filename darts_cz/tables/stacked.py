"""All series of a table in one array, since a DataFrame for each of 100,000 takes seconds."""

from collections.abc import Iterator, Mapping

import numpy as np
import pandas as pd

Key = tuple[str, ...]


class Frames(Mapping[Key, pd.DataFrame]):
    """Makes a series' DataFrame when it is asked for.

    The series lie end to end in ``cells``. ``spans`` has the position in ``grid`` at which each
    one starts, and the one before which it stops.
    """

    def __init__(
        self,
        cells: np.ndarray,
        columns: pd.Index,
        grid: pd.Index,
        spans: dict[Key, tuple[int, int]],
    ) -> None:
        self.cells, self.columns = cells, columns
        times = {span: grid[slice(*span)] for span in set(spans.values())}  # most have the same
        self._places, offset = dict[Key, tuple[pd.Index, slice]](), 0
        for key, (start, stop) in spans.items():
            self._places[key] = times[start, stop], slice(offset, offset + stop - start)
            offset += stop - start

    def __getitem__(self, key: Key) -> pd.DataFrame:
        times, values = self.arrays(key)
        return pd.DataFrame(values, times, self.columns, copy=False)

    def __contains__(self, key: object) -> bool:
        return key in self._places

    def __iter__(self) -> Iterator[Key]:
        return iter(self._places)

    def __len__(self) -> int:
        return len(self._places)

    def arrays(self, key: Key) -> tuple[pd.Index, np.ndarray]:
        times, rows = self._places[key]
        return times, self.cells[rows]

    def joined(self) -> pd.DataFrame:
        """A copy of all rows, indexed by each series' number and the time."""
        first, *others = indexes = [times for times, _ in self._places.values()]
        numbers = np.repeat(np.arange(len(self)), list(map(len, indexes)))
        index = pd.MultiIndex.from_arrays([numbers, first.append(others)], names=[None, None])
        return pd.DataFrame(self.cells, index, self.columns, copy=True)
