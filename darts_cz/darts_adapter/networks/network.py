"""A Darts module with one batch, as the shared training step needs it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import torch
from darts.utils.likelihood_models.base import LikelihoodType
from torch import Generator, Tensor

from darts_cz.augmenters import Augmenter, Window
from darts_cz.darts_adapter.data.batch_augmenter import BatchAugmenter
from darts_cz.darts_adapter.data.batches import RangedBatch
from darts_cz.darts_adapter.data.likelihoods import is_bounded
from darts_cz.training.hooks import LayerAugmenter, Site, find_sites
from darts_cz.training.objective import NetworkAdapter

# A row this many times larger or smaller than others would spoil them, so it is not mixed.
UNLIKE = 10
SMALLEST_SPREAD = 1e-6  # A flat input would otherwise be divided by zero.


@dataclass
class DartsNetwork(NetworkAdapter):
    module: Any
    augmenting: BatchAugmenter
    batch: RangedBatch
    real: Window
    known_sites: tuple[dict[str, Site], dict[str, Site]]

    def forward(self, window: Window) -> tuple[Any, Tensor]:
        batch = self.augmenting.changed(self.batch, self.real, window)
        return self.module(batch.to_module_input()), batch.future_target

    def loss(self, output: Any, labels: Tensor) -> Tensor:
        criterion, weight = self.module.train_criterion, self.batch.sample_weight
        return self.module._compute_loss(output, labels, criterion, weight)

    def sites(self, places: Sequence[str]) -> list[Site | None]:
        return find_sites(places, *self.known_sites)

    def forecasts(self, output: Any) -> Sequence[Tensor]:
        parameters = output.prediction.unbind(-1)
        likelihood = self.module.likelihood
        if (
            likelihood is None
            or is_bounded(likelihood)
            or likelihood.type is LikelihoodType.Quantile
        ):
            return parameters
        return parameters[:1]  # The location; a spread does not move as labels do.

    def to_window(self, labels: Tensor) -> Tensor:
        low, span = self.batch.target_range()
        return ((labels - low) / span.masked_fill(span == 0, 1)).to(self.real.target.dtype)

    def from_window(self, labels: Tensor) -> Tensor:
        low, span = self.batch.target_range()
        return (low + span * labels).to(self.batch.future_target.dtype)

    def mixer(
        self, augmenter: Augmenter, window: Window, generator: Generator | None
    ) -> LayerAugmenter:
        """Leave out the rows that would spoil the others; they train as they are."""
        if self.module.rin is None:
            # Activations are in the data's units, so only series of like size can be mixed.
            low, span = self.batch.target_range()
            size = torch.maximum(low.abs(), (low + span).abs()).amax(dim=(1, 2))
            mixable = (size <= UNLIKE * size[0]) & (UNLIKE * size >= size[0])
        else:
            spread, mean = torch.std_mean(window.inputs, dim=1, keepdim=True, correction=0)
            labels = (window.labels - mean) / spread.clamp_min(SMALLEST_SPREAD)
            # After a flat input, normalised labels are huge.
            mixable = labels.abs().amax(dim=(1, 2)) <= UNLIKE
            window = window.with_labels(labels)
        mixable &= ~self.batch.past_target.isnan().flatten(1).any(dim=1)
        if self.batch.counted_input is not None:
            mixable &= self.batch.counted_input.flatten(1).all(dim=1)
        if self.batch.sample_weight is not None and hasattr(self.module, "transformer"):
            mixable &= self.batch.sample_weight.flatten(1).all(dim=1)  # It reads the labels.
        return LayerAugmenter(
            augmenter, window, generator, None if mixable.all() else mixable.nonzero()[:, 0]
        )

    def weighted(self, squared: Tensor) -> Tensor:
        weight = self.batch.sample_weight
        return squared if weight is None else squared * weight

    def follow(self, mixer: LayerAugmenter, labels: Tensor) -> Tensor:
        norm = self.module.rin
        if norm is None:
            return mixer.follow(labels)
        # The hidden layers see normalised windows, and each row's statistics are already taken.
        return norm.mean + norm.stdev * mixer.follow((labels - norm.mean) / norm.stdev)
