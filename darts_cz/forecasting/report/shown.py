"""The forecasts that a page or a plot shows, and how they compare with last year."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from darts_cz.forecasting.limits import quantiles_of
from darts_cz.forecasting.outlook import Outlook, future_times
from darts_cz.levels import MEAN
from darts_cz.reports import plots

MOST_SHOWN = 12


@dataclass(frozen=True)
class Shown:
    """A unit is one target of one series."""

    outlook: Outlook
    band: tuple[float, float]

    @cached_property
    def units(self) -> pd.DataFrame:
        """One row for each unit, the largest forecast first. `row` is its place in the outlook."""
        outlook, targets = self.outlook, self.outlook.table.layout.targets
        rows, places = np.indices((len(outlook.indices), len(targets))).reshape(2, -1)
        names = np.array(outlook.data.clean.names, dtype=object)[outlook.indices][rows]
        target_names = np.array(targets, dtype=object)[places]
        titles = names + ": " + target_names if len(targets) > 1 else names
        columns = {
            "row": rows,
            "place": places,
            "name": names,
            "title": titles if outlook.table.layout.ids else target_names,
            "total": outlook.outputs[..., MEAN].sum(axis=1).ravel(),
            "last_year": self._last_year().ravel(),
        }
        return pd.DataFrame(columns).sort_values("total", key=abs, ascending=False, kind="stable")

    def largest(self, count: int = MOST_SHOWN) -> plots.NotebookFigure:
        return self.figure(self.units.head(count))

    def figure(self, units: pd.DataFrame) -> plots.NotebookFigure:
        outlook, panels = self.outlook, []
        table, keys = outlook.table, outlook.headers.keys
        for row, place, title in units[["row", "place", "title"]].to_numpy():
            index, outputs = outlook.indices[row], outlook.outputs[row, :, place]
            series = outlook.data.clean.series[index]
            history = table.frames[keys[index]].iloc[: len(series), place]
            low, high = quantiles_of(outputs, self.band).T
            values = np.column_stack([low, outputs[:, MEAN], high])
            ahead = pd.DataFrame(values, future_times(series, len(values)))
            local: Any = (part.set_axis(table.stamps(part.index)) for part in (history, ahead))
            panels.append(plots.Outlook(title, *local))
        return plots.outlooks(panels, self.band[1] - self.band[0])

    def _last_year(self) -> NDArray:
        """`(series, targets)` totals of the same dates a year earlier, or NaN if any is unknown."""
        outlook, data = self.outlook, self.outlook.data
        earlier = data.placed.panel.calendar.years_before(1)
        totals = np.full((len(outlook.indices), data.width), np.nan)
        for total, index in zip(totals, outlook.indices, strict=True):
            start, seen = data.placed.starts[index], len(data.clean.series[index])
            steps = earlier[start + seen : start + seen + data.task.horizon]
            if steps.min() >= max(0, start) and steps.max() < start + seen:
                _, values = outlook.table.frames.arrays(outlook.headers.keys[index])
                total[:] = values[steps - start, : data.width].sum(axis=0)
        return totals
