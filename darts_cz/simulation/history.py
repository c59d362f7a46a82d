"""One whole training series, free of Darts."""

from typing import NamedTuple

from numpy.typing import NDArray


class History(NamedTuple):
    """Each channel is a share of its range in the training data, as in a `Window`.

    Attributes
    ----------
    target
        `(time, channels)`, with NaN where a value has no weight.
    covariates
        `(time, covariates)` on the target's steps: the past ones, then the future ones.
    periods
        The lengths of the seasons that its dates suggest, in steps.
    starts
        For each step, the weight of the training window that starts there, and 0 where none does.
        It is `None` where the model trains on every window alike.
    """

    target: NDArray
    covariates: NDArray
    periods: tuple[float, ...] = ()
    starts: NDArray | None = None
