"""A training dataset, with an augmenter resolved for it."""

from dataclasses import dataclass
from typing import Any

from darts.utils.data import TorchTrainingDataset
from darts.utils.data.torch_datasets.utils import TorchTrainingBatch

from darts_cz.augmenters import Augmenter, Auto, Window
from darts_cz.augmenters.profile import Profile
from darts_cz.darts_adapter.batches import BatchSource, RangedBatch
from darts_cz.darts_adapter.likelihoods import is_bounded
from darts_cz.darts_adapter.windows import WindowLayout, changed_batch
from darts_cz.functional.spectrum import full_precision


@dataclass(frozen=True)
class BatchAugmenter:
    """What one fit needs to augment each of its batches."""

    augmenter: Augmenter
    layout: WindowLayout
    profile: Profile | None

    @classmethod
    def of(
        cls,
        augmenter: Augmenter,
        source: BatchSource,
        shift: int,
        likelihood: Any = None,
        val_dataset: TorchTrainingDataset | None = None,
    ) -> "BatchAugmenter":
        names = source.covariate_names()
        for part in augmenter.walk():
            if unknown := [name for name in part.exempt if name not in names]:
                raise ValueError(
                    f"{part.name} exempts {unknown[0]!r}, which is not a covariate. "
                    f"The covariates are: {', '.join(names) or 'none'}."
                )
        layout = WindowLayout(shift, names, likelihood is not None, source.may_hold_nan)
        if likelihood is None and not any(isinstance(part, Auto) for part in augmenter.walk()):
            return cls(augmenter, layout, None)
        later = source.sample_of(val_dataset)
        profile = Profile.of(
            layout.window(source.sample()),
            len(source),
            is_bounded(likelihood),
            validation=None if later is None else layout.window(later),
        )
        return cls(augmenter.resolve(profile), layout, profile)

    def changed(self, batch: RangedBatch, real: Window, moved: Window) -> TorchTrainingBatch:
        if self.profile is not None and real.probabilistic:
            with full_precision(real.target):
                moved = self.profile.limit_input_change(moved)
        return changed_batch(batch, real, moved)
