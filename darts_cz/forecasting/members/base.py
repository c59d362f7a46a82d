"""What a `Forecaster` asks of each model that it blends.

To add one, subclass `Member` as a frozen dataclass in a new file here, implement `forecast`, and
list it in `presets.py`. It then has saving, the backtest, the report and the contract tests.
"""

import pickle
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
from darts.utils.serialization import add_safe_globals
from numpy.typing import NDArray

from darts_cz.augmenters import Augmenter
from darts_cz.darts_adapter.conversion import load_safely
from darts_cz.fitting.jobs import Recipe
from darts_cz.forecasting.preparation import Origins, Prepared
from darts_cz.levels import MEAN, MEDIAN

KINDS: dict[str, type["Member"]] = {}
"""Every member class by its name, under which a saved forecaster knows it."""
# A band is wider by this over the number of values seen, for what a short history cannot show.
WIDENING = 3.0


class Trained(NamedTuple):
    """A fitted member, and its forecasts from the test origins.

    Attributes
    ----------
    is_held_out
        Whether those forecasts come from a fit that had not seen their outcomes.
    """

    member: "Member"
    forecasts: NDArray | None
    is_held_out: bool = True


@dataclass(frozen=True, kw_only=True, eq=False)
class Member:
    """Settings, and after `fit` what was learned.

    Attributes
    ----------
    prior
        Its weight in the blend, beside the other members', before any test.
    needs_steps
        It is not asked to forecast from a shorter history.
    """

    prior: float = 1.0
    needs_steps: int = 8

    takes_augment: ClassVar[bool] = False
    """Whether the augmenter and the seed change its fit."""
    seconds: ClassVar[float] = 0.1
    """A rough guess at the time of one fit, which tells whether workers are worth starting."""

    def __init_subclass__(cls) -> None:
        KINDS[cls.__name__] = cls
        add_safe_globals([cls])

    def fit(self, data: Prepared, recipe: Recipe) -> Self:
        """Return a copy that holds what it has learned. By default there is nothing to learn."""
        return self

    def forecast(self, data: Prepared, origins: Origins) -> NDArray:
        """Return `(origins, horizon, targets, outputs)` values in the data's units.

        The outputs are the quantiles at `darts_cz.levels.LEVELS`, and then the mean, which
        `darts_cz.levels.with_mean(quantiles)` appends. `data.histories(origins)` gives what each
        origin has seen: read nothing later. `data.task` has the `horizon`, and the `season`, which
        is 1 if there is none.
        """
        raise NotImplementedError

    def train(
        self, data: Prepared, recipes: Sequence[Recipe], tested: Origins
    ) -> list[Trained | Exception]:
        """Fit each recipe, and test it. Override this only where fits can share work."""
        results: list[Trained | Exception] = []
        for recipe in recipes:
            try:
                results.append(self._fit_and_test(data, recipe, tested))
            except Exception as error:
                results.append(error)
        return results

    @property
    def earliest_test(self) -> int:
        """The steps that must come before a test origin, to train on and to forecast from."""
        return self.needs_steps

    def check(self, augmenter: Augmenter, data: Prepared) -> None:
        """Raise a `ValueError` if it cannot train with this augmenter on this data."""

    @property
    def chosen_augment(self) -> str:
        return "none"

    def leaned_on(self, data: Prepared, index: int, target: int) -> NDArray | None:
        """If it can tell: each step's share in the forecast from the end of one series."""
        return None

    def save(self, stem: Path) -> dict[str, Any]:
        """Write files whose names start with `stem`, and return any facts that JSON can hold."""
        stem.write_bytes(pickle.dumps(self))
        return {}

    @classmethod
    def load(cls, stem: Path, facts: dict[str, Any], data: Prepared) -> Self:
        """`data` is what it was fitted on."""
        return load_safely(stem)

    def __str__(self) -> str:
        return type(self).__name__

    def _fit_and_test(self, data: Prepared, recipe: Recipe, tested: Origins) -> Trained:
        fitted = self.fit(data, recipe)
        if not tested:
            return Trained(fitted, None)
        earlier = self if fitted is self else self.fit(data.head(ends_of(data, tested)), recipe)
        return Trained(fitted, earlier.forecast(data, tested))


def ends_of(data: Prepared, tested: Origins) -> list[int]:
    """How many steps of each series a fit may see, if it is to be tested on those origins."""
    held = max(len(data.clean.series[index]) - run[0] for index, run in tested.items())
    return [
        tested[index][0] if index in tested else max(1, len(series) - held)
        for index, series in enumerate(data.clean.series)
    ]


def widened(outputs: NDArray, factors: NDArray | float) -> NDArray:
    """Stretch each forecast's quantiles about its median."""
    median, stretch = outputs[..., MEDIAN, None], np.reshape(factors, (-1, 1, 1, 1))
    quantiles = median + stretch * (outputs[..., :MEAN] - median)
    return np.concatenate([quantiles, outputs[..., MEAN:]], axis=-1)
