"""An augmenter, fitted to a Darts training dataset and ready for its batches."""

from dataclasses import dataclass
from functools import cache, partial
from typing import Any

from darts.utils.data import TorchTrainingDataset
from darts.utils.data.torch_datasets.utils import TorchTrainingBatch
from torch import Tensor

from darts_cz.augmenters import Augmenter, TrainingData, Window
from darts_cz.augmenters.auto.proposal import chosen_for
from darts_cz.augmenters.core.draws import Random
from darts_cz.augmenters.core.profile import Profile
from darts_cz.augmenters.core.reading import Reading
from darts_cz.darts_adapter.data.batches import BatchSource, RangedBatch
from darts_cz.darts_adapter.data.histories import Histories
from darts_cz.darts_adapter.data.likelihoods import is_bounded, valid_labels
from darts_cz.darts_adapter.data.windows import WindowLayout, changed_batch
from darts_cz.functional.precision import full_precision
from darts_cz.training.objective import augmented
from darts_cz.training.plan import Plan


@dataclass(frozen=True)
class BatchAugmenter:
    """What one fit needs to augment each of its batches."""

    augmenter: Augmenter
    plan: Plan
    layout: WindowLayout
    likelihood: Any
    profile: Profile | None
    notes: tuple[str, ...] = ()

    @classmethod
    def of(
        cls,
        augmenter: Augmenter,
        source: BatchSource,
        shift: int,
        likelihood: Any = None,
        val_dataset: TorchTrainingDataset | None = None,
        regression: Reading | None = None,
        squared_error: bool = False,
    ) -> "BatchAugmenter":
        """`regression` tells what a regression model reads. Without it, the model is a network."""
        names = source.covariate_names()
        check_exempt(augmenter, names)
        layout = WindowLayout(shift, names, likelihood is not None, source.may_hold_nan)
        sample = cache(source.sample)
        data = TrainingData(
            source.distinct_rows(),
            lambda: layout.window(sample()),
            partial(_validation_sample, source, layout, val_dataset),
            Histories(source) if source.is_darts else (),
            is_bounded(likelihood),
            source.dataset[0].static_covariates is not None,
            regression is None,
            squared_error and likelihood is None,
            read_weights=lambda: _row_weights(sample()),
            reading=regression or Reading(),
        )
        chosen = chosen_for(augmenter, data)
        profile = None if likelihood is None else data.profile
        return cls(chosen, Plan.of(chosen), layout, likelihood, profile, tuple(data.notes))

    @property
    def takes_many_batches(self) -> bool:
        """A user's augmenter knows one batch at a time."""
        return all(type(part).__module__.startswith("darts_cz.") for part in self.augmenter.walk())

    def augment(
        self, batch: RangedBatch, generator: Random
    ) -> tuple[TorchTrainingBatch, Tensor | None]:
        """Return the batch with its input augmenters applied, and any factors for its rows' loss.

        With several generators, it holds as many batches of one size.
        """
        real = self.layout.window(batch)
        if isinstance(generator, tuple):
            real = real._replace(batches=len(generator))
            generator = generator if len(generator) > 1 else generator[0]
        moved, _ = augmented(self.plan.on_input, real, generator)
        return self.changed(batch, real, moved), moved.loss_weight

    def changed(self, batch: RangedBatch, real: Window, moved: Window) -> TorchTrainingBatch:
        if self.profile is not None:
            with full_precision(real.target):
                moved = self.profile.limit_input_change(moved)
        changed = changed_batch(batch, real, moved)
        if is_bounded(self.likelihood) and changed.future_target is not batch.future_target:
            labels = valid_labels(self.likelihood, changed.future_target, *batch.target_range())
            changed.future_target = labels
        return changed


def check_exempt(augmenter: Augmenter, names: tuple[str, ...]) -> None:
    for part in augmenter.walk():
        if part.exempt and any(inner.traits.needs_series for inner in part.walk()):
            raise ValueError(
                f"{part} takes whole windows with their own real covariates, so it cannot exempt "
                "any. Put exempt on the other augmenters."
            )
        if unknown := [name for name in part.exempt if name not in names]:
            raise ValueError(
                f"{part.name} exempts {unknown[0]!r}, which is not a covariate. "
                f"The covariates are: {', '.join(names) or 'none'}."
            )


def _row_weights(batch: RangedBatch) -> Tensor | None:
    weight = batch.sample_weight
    return None if weight is None else weight.flatten(1).mean(dim=1, keepdim=True)


def _validation_sample(
    source: BatchSource, layout: WindowLayout, dataset: TorchTrainingDataset | None
) -> Window | None:
    later = source.sample_of(dataset)
    return None if later is None else layout.window(later)
