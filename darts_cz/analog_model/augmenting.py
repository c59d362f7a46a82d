"""What `augment=` means for the analog network."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from darts import TimeSeries

from darts_cz.analog.fitted import Training
from darts_cz.analog.panel import Panel
from darts_cz.augmenters import Augmenter, Auto, Average, Chain
from darts_cz.evaluation.data import Data
from darts_cz.series import augment_series

STARTING_WEIGHTS = "starting weights from simulated panels"


@dataclass(frozen=True)
class AnalogAugmentation:
    """`auto` stands for the starting weights. Others act on copies of the series, or on batches."""

    is_pretrained: bool
    on_series: tuple[Augmenter, ...]
    on_batches: tuple[Augmenter, ...]

    @classmethod
    def of(cls, augmenter: Augmenter) -> "AnalogAugmentation":
        terms = Chain.terms(augmenter)
        # The rate falls to zero, which already averages the last weights.
        others = [term for term in terms if not isinstance(term, Auto | Average)]
        for term in others:
            if term.needs_model:
                raise ValueError(
                    f"{term} acts on the layers or forecasts of a Darts network, and the analog "
                    "model is not one. It takes auto, and augmenters of the input."
                )
        on_batches = tuple(
            term for term in others if any(part.traits.reads_other_rows for part in term.walk())
        )
        on_series = tuple(term for term in others if term not in on_batches)
        return cls(any(isinstance(term, Auto) for term in terms), on_series, on_batches)

    def __str__(self) -> str:
        first = [Auto()] if self.is_pretrained else []
        return str(Chain.of(*first, *self.on_series, *self.on_batches))

    @property
    def notes(self) -> list[str]:
        notes = [f"Kept the {STARTING_WEIGHTS}."] if self.is_pretrained else []
        notes += [f"{term} acts on copies of the series." for term in self.on_series]
        return notes + [f"{term} acts on batches of rows." for term in self.on_batches]

    def training(
        self,
        data: Data,
        panel: Panel,
        panel_of: Callable[[Data], Panel],
        seed: int,
        epochs: int | None,
    ) -> Training:
        """`panel` is the data's, and `panel_of` makes one of its copies."""
        training = Training(seed, self.is_pretrained, epochs)
        if self.on_batches:
            training = training._replace(augment_batch=Chain.of(*self.on_batches))
        if not self.on_series:
            return training
        augmenter, copies = Chain.of(*(term.always() for term in self.on_series)), list(data.series)
        trained = np.unique(panel.sampled_lines() // data.series[0].width)
        for index in trained.tolist():
            copies[index] = _copy(data.take([index]), augmenter, (seed + index) % 2**32)
        return training._replace(
            copies=panel_of(replace(data, series=copies)),
            copied_share=min(0.5, max(term.p for term in self.on_series)),
        )


def _copy(data: Data, augmenter: Augmenter, seed: int) -> TimeSeries:
    """The copy keeps the real covariates, and its zeros, since they are closures or idle days."""
    [series] = data.series
    # Only a simulation reads the covariates. Any other augmenter would change them.
    is_simulated = all(part.traits.needs_series for part in Chain.terms(augmenter))
    covariates: dict[str, Any] = data.covariates if is_simulated else {}
    try:
        copies = augment_series(series, augmenter, random_state=seed, **covariates)
    except ValueError:
        if not is_simulated:
            raise
        return series  # It is too short to simulate.
    [copy] = copies.series if covariates else copies
    return copy.with_values(np.where(series.values(copy=False) == 0, 0, copy.values(copy=False)))
