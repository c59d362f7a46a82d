"""The analog model, as in `AnalogModel`."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray

from darts_cz.analog.fitted import FittedAnalogs
from darts_cz.analog_model.augmenting import AnalogAugmentation
from darts_cz.augmenters import Augmenter
from darts_cz.fitting.jobs import Recipe
from darts_cz.forecasting.members.base import Member, Trained, ends_of
from darts_cz.forecasting.preparation import Origins, Prepared, series_and_seen


@dataclass(frozen=True, kw_only=True, eq=False)
class Analogs(Member):
    epochs: int | None = None
    fitted: FittedAnalogs | None = None
    augment: str = "none"

    takes_augment = True
    seconds = 4.0

    def fit(self, data: Prepared, recipe: Recipe) -> Self:
        return self._fits(data, recipe, [])[0]

    def forecast(self, data: Prepared, origins: Origins) -> NDArray:
        assert self.fitted is not None
        place, (series, seen) = data.placed, series_and_seen(origins)
        lines, steps = place.lines(series), place.steps(series, seen)
        return place.by_series(self.fitted.forecast(place.panel, lines, steps, data.task.horizon))

    def check(self, augmenter: Augmenter, data: Prepared) -> None:
        AnalogAugmentation.of(augmenter)

    @property
    def chosen_augment(self) -> str:
        return self.augment

    def leaned_on(self, data: Prepared, index: int, target: int) -> NDArray:
        assert self.fitted is not None
        place, steps = data.placed, len(data.clean.series[index])
        start = int(place.starts[index])
        shares = self.fitted.leaned_on(
            place.panel, index * place.width + target, start + steps, data.task.horizon
        )
        return np.pad(shares, (max(0, -start), 0))[-steps:]

    def __str__(self) -> str:
        return "the analog model"

    def _fit_and_test(self, data: Prepared, recipe: Recipe, tested: Origins) -> Trained:
        """Both fits draw on the same rows, which take longer to read than to learn."""
        if not tested:
            return Trained(self.fit(data, recipe), None)
        everyone = np.arange(len(data.clean.series))
        ends = data.placed.steps(everyone, np.array(ends_of(data, tested)))
        fitted, earlier = self._fits(data, recipe, [ends])
        return Trained(fitted, earlier.forecast(data, tested))

    def _fits(self, data: Prepared, recipe: Recipe, ends: Sequence[NDArray]) -> list[Self]:
        augmentation, panel = AnalogAugmentation.of(recipe.augmenter), data.placed.panel
        training = augmentation.training(
            data.clean,
            panel,
            lambda copies: replace(data, clean=copies).placed.panel,
            recipe.seed,
            self.epochs,
        )
        fits = FittedAnalogs.fit(panel, data.task.horizon, training, tuple(ends))
        return [replace(self, fitted=fit, augment=str(augmentation)) for fit in fits]
