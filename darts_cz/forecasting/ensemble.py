"""Fitted members, and the one forecast that they make together."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from darts_cz.analog.limits import closures_of
from darts_cz.fitting.jobs import Recipe
from darts_cz.fitting.predicting import by_series
from darts_cz.forecasting.blend import Blend
from darts_cz.forecasting.calibration import Calibration
from darts_cz.forecasting.dependence import Dependence
from darts_cz.forecasting.held_out import HeldOut
from darts_cz.forecasting.limits import floors, learned_limits, limited, on_values_seen
from darts_cz.forecasting.members import statistical
from darts_cz.forecasting.members.base import Member, Trained
from darts_cz.forecasting.newcomers import FEWEST_TO_SMOOTH, UsualChanges
from darts_cz.forecasting.preparation import Origins, Prepared, origins_within, series_and_seen
from darts_cz.levels import OUTPUTS

# A member with less weight than this is not worth its time in every later forecast.
SMALLEST_WEIGHT = 0.04
# A band is at least what the other series suggest until a series has so many steps.
YOUNG_STEPS = 16


@dataclass(frozen=True)
class Ensemble:
    """Members that were fitted on `trained`.

    Attributes
    ----------
    closures
        The conditions under which every series was zero. `None` for a file of format 1, which
        knew neither closures nor ceilings.
    """

    trained: Prepared
    members: list[Member]
    blend: Blend
    calibration: Calibration
    dependence: Dependence
    closures: list[str] | None

    @classmethod
    def of(cls, results: Sequence[Trained], test: HeldOut) -> "Ensemble":
        blend = Blend.fit(results, test)
        forecasts = blend.held_out(results)
        calibration = Calibration.fit(forecasts, test)
        dependence = Dependence.fit(
            None if forecasts is None else calibration.apply(forecasts), test
        )
        members, weights = _worth_keeping([result.member for result in results], blend.weights)
        closures = closures_of(test.data.placed.panel).shared
        return cls(test.data, members, Blend(weights), calibration, dependence, closures)

    @property
    def needs_steps(self) -> int:
        """A shorter series is forecast from its own level."""
        return min(member.needs_steps for member in self.members)

    @property
    def chosen_augment(self) -> str:
        return self.members[0].chosen_augment

    def forecast(self, data: Prepared, origins: Origins) -> Iterator[tuple[int, range, NDArray]]:
        """Yield each series' index, a run of its origins, and their limited forecasts."""
        for chunk in data.chunks(origins):
            histories = data.histories(chunk)
            outputs = self.calibration.apply(self._blended(data, chunk))
            self._correct_short_and_constant(outputs, histories, data)
            if self.closures is None:
                limits = floors(histories)
            else:
                outputs = on_values_seen(outputs, histories)
                limits = learned_limits(data, chunk, self.closures)
            yield from by_series(iter([limited(outputs, limits.clip(*data.task.bounds))]), chunk)

    def __str__(self) -> str:
        if len(self.members) == 1:
            return str(self.members[0])
        pairs = zip(self.members, self.blend.weights, strict=True)
        return "; ".join(f"{weight:.0%} {member}" for member, weight in pairs)

    def _blended(self, data: Prepared, origins: Origins) -> NDArray:
        """The weighted mean of the members that each history is long enough for."""
        _, seen = series_and_seen(origins)
        total = np.zeros((len(seen), data.task.horizon, data.width, OUTPUTS))
        weights = np.zeros(len(seen))
        for member, weight in zip(self.members, self.blend.weights, strict=True):
            if served := origins_within(origins, member.needs_steps):
                rows = seen >= member.needs_steps
                total[rows] += weight * member.forecast(data, served)
                weights[rows] += weight
        return total / np.where(weights > 0, weights, 1)[:, None, None, None]

    def _correct_short_and_constant(
        self, outputs: NDArray, histories: list[NDArray], data: Prepared
    ) -> None:
        unserved = [row for row, history in enumerate(histories) if len(history) < self.needs_steps]
        if unserved:
            smoothed = statistical.combined([histories[row] for row in unserved], data.task)
            for row, forecast in zip(unserved, smoothed, strict=True):
                outputs[row] = self._changes.for_newcomer(histories[row], forecast)
        has_drivers = bool(data.clean.future_covariates or data.task.country)
        young = YOUNG_STEPS if self.closures is not None else 0
        for row, history in enumerate(histories):
            is_constant = (history == history[0]).all(axis=0)
            if is_constant.any() and not (has_drivers and history.any() and self._others_moved):
                outputs[row][:, is_constant] = history[0, is_constant, None]
            if len(history) < young:
                outputs[row] = self._changes.at_least_as_wide(history, outputs[row])
            elif is_constant.any():
                wider = self._changes.at_least_as_wide(history, outputs[row])
                outputs[row][:, is_constant] = wider[:, is_constant]

    @cached_property
    def _changes(self) -> UsualChanges:
        series = [target.values(copy=False) for target in self.trained.clean.series]
        return UsualChanges.of(series, self.trained.task.horizon)

    @property
    def _others_moved(self) -> bool:
        return bool(self._changes.small_size.any())


def train_ensembles(
    members: Sequence[Member],
    data: Prepared,
    recipes: Sequence[Recipe],
    on_member: Callable[[], object] = lambda: None,
) -> list[Ensemble | Exception]:
    """One for each recipe, which comes out the same beside any others."""
    test = HeldOut.of(data, max(FEWEST_TO_SMOOTH, *(member.earliest_test for member in members)))
    by_member = []
    for member in members:
        if member.takes_augment:
            by_member.append(member.train(data, recipes, test.origins))
        else:
            by_member.append(member.train(data, recipes[:1], test.origins) * len(recipes))
        on_member()
    ensembles: list[Ensemble | Exception] = []
    for results in zip(*by_member, strict=True):
        error = next((result for result in results if isinstance(result, Exception)), None)
        ensembles.append(error or Ensemble.of(results, test))
    return ensembles


def _worth_keeping(members: list[Member], weights: list[float]) -> tuple[list[Member], list[float]]:
    """A light member stays only if it serves shorter series than the others do."""
    heavy = [m for m, weight in zip(members, weights, strict=True) if weight >= SMALLEST_WEIGHT]
    served_from = min(member.needs_steps for member in heavy)
    kept = [i for i, m in enumerate(members) if m in heavy or m.needs_steps < served_from]
    total = sum(weights[i] for i in kept)
    return [members[i] for i in kept], [weights[i] / total for i in kept]
