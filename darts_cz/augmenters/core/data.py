"""What an augmenter can learn from before training starts."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from torch import Tensor

from darts_cz.augmenters.core.profile import Profile
from darts_cz.augmenters.core.reading import Reading
from darts_cz.augmenters.core.window import Window
from darts_cz.simulation.history import History

# One batch of a plain loop does not tell how much data there is.
ASSUMED_WINDOWS = 500


class Copies(NamedTuple):
    number: int
    seed: int


@dataclass(frozen=True)
class TrainingData:
    """The training data of one fit. Nothing is read until an augmenter asks for it.

    Attributes
    ----------
    windows
        How many different training windows there are.
    series
        Each whole training series, or none where only windows are known.
    bounded
        Whether a likelihood accepts only some values as labels, such as counts.
    has_statics
        Whether the model reads static covariates.
    network
        Whether the model is a network, and not a regression model.
    fits_mean
        Whether its loss is the squared error, which asks only for the labels' mean.
    copies
        How many copies `augment_series` wants, and their seed. A model's fit has none.
    read_weights
        Returns the `(rows, 1)` weights of the sampled windows, if there are any.
    reading
        What the model reads of a window.
    is_batch
        Whether this is only one batch of a plain loop.
    notes
        What the augmenters have to tell the user about their choices. They add to it.
    """

    windows: int
    read_sample: Callable[[], Window]
    read_validation: Callable[[], Window | None] = field(default=lambda: None)
    series: Sequence[History] = ()
    bounded: bool = False
    has_statics: bool = False
    network: bool = True
    fits_mean: bool = False
    copies: Copies | None = None
    read_weights: Callable[[], Tensor | None] = field(default=lambda: None)
    reading: Reading = field(default_factory=Reading)
    is_batch: bool = False
    notes: list[str] = field(default_factory=list)

    @classmethod
    def of_batch(cls, window: Window) -> "TrainingData":
        return cls(ASSUMED_WINDOWS, lambda: window, is_batch=True)

    @property
    def is_whole_series(self) -> bool:
        """Whether each row is a copy of the one whole series, and not a training window."""
        return self.copies is not None

    @property
    def has_causes(self) -> bool:
        """Whether a component could follow a covariate or another component."""
        return self.sample.covariates is not None or self.sample.target.shape[2] > 1

    @cached_property
    def sample(self) -> Window:
        """Up to 1,024 of the training windows."""
        return self.read_sample()

    @cached_property
    def profile(self) -> Profile:
        return Profile.of(self.sample, self.read_validation())
