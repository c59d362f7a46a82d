"""Darts models of one kind, with one or more input lengths, whose forecasts are averaged."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from darts_cz.augmenters import Augmenter, NoAugmentation
from darts_cz.evaluation.data import Data
from darts_cz.fitting.jobs import Recipe
from darts_cz.fitting.other_models import forecaster_of, spec_of
from darts_cz.forecasting.members.base import Member, Trained
from darts_cz.forecasting.members.darts_files import load_model, save_model
from darts_cz.forecasting.members.networks.calendar import with_calendar
from darts_cz.forecasting.members.networks.plan import REGRESSIONS, Plan
from darts_cz.forecasting.members.networks.training import train_models
from darts_cz.forecasting.members.scaled import Scaled, as_outputs, gives_spread, quantiles_from
from darts_cz.forecasting.preparation import Origins, Prepared, origins_within, series_and_seen
from darts_cz.levels import LEVELS


@dataclass(frozen=True, kw_only=True, eq=False)
class Networks(Member):
    """`models` holds, for each of the plan's input lengths, its copies of the model.

    Attributes
    ----------
    features
        What is added to the future covariates from the dates.
    """

    plan: Plan
    features: tuple[str, ...] = ()
    models: list[list[Any]] = field(default_factory=list)
    scaled: Scaled | None = None

    @classmethod
    def of(cls, plan: Plan, features: tuple[str, ...], prior: float = 1.0) -> Self:
        needs_steps = plan.needs_steps(min(plan.lengths))
        return cls(plan=plan, features=features, prior=prior, needs_steps=needs_steps)

    @property
    def takes_augment(self) -> bool:  # type: ignore[override]
        return self.plan.trains

    @property
    def seconds(self) -> float:  # type: ignore[override]
        return (3.6 if self.plan.is_panel else 0.6) * self.plan.copies * len(self.plan.lengths)

    @property
    def earliest_test(self) -> int:
        if self.plan.model in REGRESSIONS:
            return max(self.plan.lengths) + self.plan.horizon + 1
        return self.needs_steps

    def fit(self, data: Prepared, recipe: Recipe) -> Self:
        [fitted] = self._fits(data, [recipe])
        if isinstance(fitted, Exception):
            raise fitted
        return fitted

    def train(
        self, data: Prepared, recipes: Sequence[Recipe], tested: Origins
    ) -> list[Trained | Exception]:
        """Networks take too long to train twice, so they are tested on steps they have seen."""
        if self.plan.model in REGRESSIONS:
            return super().train(data, recipes, tested)
        return [
            fitted
            if isinstance(fitted, Exception)
            else Trained(
                fitted, fitted.forecast(data, tested) if tested else None, not self.plan.trains
            )
            for fitted in self._fits(data, recipes)
        ]

    def forecast(self, data: Prepared, origins: Origins) -> NDArray:
        """The mean of the models that each history is long enough for."""
        assert self.scaled is not None
        plan, (_, seen) = self.plan, series_and_seen(origins)
        chosen = self._inputs(data, list(origins))
        scaled = self.scaled.applied_to(chosen, [data.known[index] for index in origins])
        runs, inputs, pad = dict(enumerate(origins.values())), scaled.data, 0
        if plan.is_panel:
            pad = max(plan.lengths)
            inputs = scaled.padded([pad] * len(runs), plan.season)
        total = np.zeros((len(seen), plan.horizon, data.width, len(LEVELS)))
        counts = np.zeros(len(seen))
        for length, models in zip(plan.lengths, self.models, strict=True):
            fewest, most = plan.histories_served(length)
            if not (served := origins_within(runs, fewest, most)):
                continue
            part = inputs.take(list(served))
            shifted = [range(run.start + pad, run.stop + pad, run.step) for run in served.values()]
            windows = forecaster_of(models[0], part.series, part.covariates, shifted, plan.horizon)
            rows = (fewest <= seen) & (seen < most)
            for model in models:
                total[rows] += quantiles_from(model, windows, plan.horizon)
                counts[rows] += 1
        quantiles = scaled.restored(total / counts[:, None, None, None], runs)
        return as_outputs(quantiles, gives_spread(self.models[0][0]), data, origins)

    def check(self, augmenter: Augmenter, data: Prepared) -> None:
        if self.plan.trains:
            model = self.plan.build(self.plan.lengths[0], self._inputs(data, [0]), 1)
            spec_of(model).build(augmenter, seed=0)

    @property
    def chosen_augment(self) -> str:
        return getattr(self.models[0][0], "chosen_augment", None) or "none"

    def save(self, stem: Path) -> dict[str, Any]:
        """A pretrained model is left out, since it can be had again."""
        for place, copies in enumerate(self.models if self.plan.trains else ()):
            for copy, model in enumerate(copies):
                save_model(model, f"{stem}-{place}-{copy}")
        return {"plan": asdict(self.plan), "features": self.features}

    @classmethod
    def load(cls, stem: Path, facts: dict[str, Any], data: Prepared) -> Self:
        plan = Plan(**facts["plan"])
        member = cls.of(plan, tuple(facts["features"]))
        if not plan.trains:
            return member.fit(data, Recipe(NoAugmentation(), 0))
        models = [
            [load_model(plan.model_class, f"{stem}-{place}-{copy}") for copy in range(plan.copies)]
            for place in range(len(plan.lengths))
        ]
        return replace(member, models=models, scaled=member._scaled(data))

    def __str__(self) -> str:
        return str(self.plan)

    def _fits(self, data: Prepared, recipes: Sequence[Recipe]) -> list[Self | Exception]:
        scaled = self._scaled(data)
        return [
            models if isinstance(models, Exception) else replace(self, models=models, scaled=scaled)
            for models in train_models(self.plan, scaled, recipes)
        ]

    def _scaled(self, data: Prepared) -> Scaled:
        inputs = self._inputs(data, list(range(len(data.clean.series))))
        return Scaled.for_training(inputs, self.plan.season if self.plan.is_normed else None)

    def _inputs(self, data: Prepared, indices: list[int]) -> Data:
        inputs = with_calendar(data.clean.take(indices), data.task, self.features)
        if self.plan.trains or inputs.series[0].static_covariates is None:
            return inputs
        return replace(inputs, series=[s.with_static_covariates(None) for s in inputs.series])
