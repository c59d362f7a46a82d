"""One batch as the augmenters see it, free of Darts."""

from collections.abc import Callable
from typing import Any, NamedTuple

import torch
from torch import Tensor


class Window(NamedTuple):
    """A batch of joined past and future windows.

    Attributes
    ----------
    target
        `(batch, time, channels)`, past then future, with each time step once.
    input_end
        The input is `target[:, :input_end]`.
    label_start
        The labels are `target[:, label_start:]`. They overlap the input for TCN and RNN.
    gap
        How many steps are skipped between the input and the labels.
    covariates
        `(batch, time, covariates)` on the target's steps, if there are any.
    covariate_names
        One name for each covariate, where they are known.
    input_change
        What input-only augmenters have added, shaped like `target`. The labels never see it.
    probabilistic
        Whether a likelihood will read its intervals from the noise in these labels.
    loss_weight
        `(batch, 1, 1)` factors for the loss, if an augmenter has asked for any.
    origins
        `(batch, 2)`: each row's series, and its first step in that series, where they are known.
    batches
        How many batches of one size follow each other in the rows. None may affect another.
    """

    target: Tensor
    input_end: int
    label_start: int
    gap: int = 0
    covariates: Tensor | None = None
    covariate_names: tuple[str, ...] = ()
    input_change: Tensor | None = None
    probabilistic: bool = False
    loss_weight: Tensor | None = None
    origins: Tensor | None = None
    batches: int = 1

    @classmethod
    def join(cls, x: Tensor, y: Tensor) -> "Window":
        """Join along time if both are `(batch, time, channels)`, or else along flat features."""
        if not (isinstance(x, Tensor) and isinstance(y, Tensor)):
            raise ValueError(
                f"An augmenter takes two torch tensors, x and y, got {type(x).__name__} and "
                f"{type(y).__name__}. For a TimeSeries, pass it to a model as augment=."
            )
        if x.ndim == 0 or x.shape[:1] != y.shape[:1]:
            raise ValueError(
                f"x and y must have one row for each example, got shapes {tuple(x.shape)} "
                f"and {tuple(y.shape)}."
            )
        if not share_channels(x, y):
            x, y = x[..., None].flatten(1)[..., None], y[..., None].flatten(1)[..., None]
        dtype = torch.promote_types(torch.result_type(x, y), torch.float32)
        return cls(torch.cat([x.to(dtype), y.to(dtype)], dim=1), x.shape[1], x.shape[1])

    def split(self, real: "Window", x: Tensor, y: Tensor) -> tuple[Tensor, Tensor]:
        """Undo `join`, for a window that was augmented from `real = Window.join(x, y)`."""
        labels = y if self.target is real.target else restored(self.labels, y, "y")
        inputs = x if self is real else restored(self.inputs, x, "x")
        return inputs, labels

    @property
    def inputs(self) -> Tensor:
        changed = self.target if self.input_change is None else self.target + self.input_change
        return changed[:, : self.input_end]

    @property
    def labels(self) -> Tensor:
        return self.target[:, self.label_start :]

    @property
    def overlaps(self) -> bool:
        return self.label_start < self.input_end

    @property
    def duration(self) -> int:
        """The number of steps from the first to the last, the gap included."""
        return self.target.shape[1] + self.gap

    def roughness(self) -> Tensor:
        """The spread of each input's steps, `(batch, 1, channels)`."""
        inputs = self.target[:, : self.input_end].detach()
        if self.input_end < 2:
            return torch.zeros_like(inputs)
        steps = inputs.diff(dim=1)
        if self.input_end > 2:
            steps -= steps.mean(dim=1, keepdim=True)
        return steps.square_().mean(dim=1, keepdim=True).sqrt()

    def by_batch(self, values: Tensor) -> Tensor:
        """View `(rows, ...)` values as `(batches, rows of one, ...)`."""
        return values.unflatten(0, (self.batches, -1))

    def per_row(self, numbers: Any) -> Any:
        """Repeat one number for each batch over its rows, as `(batch, 1, 1)`. A lone one stays."""
        if self.batches == 1:
            return float(numbers)
        rows = len(self.target) // self.batches
        return torch.as_tensor(numbers).to(self.target).repeat_interleave(rows)[:, None, None]

    def batch_mean(self, values: Tensor) -> Tensor:
        """The mean over the rows of each row's batch."""
        grouped = self.by_batch(values)
        return grouped.mean(dim=1, keepdim=True).expand_as(grouped).flatten(0, 1)

    def from_other_rows(self, values: Tensor) -> Tensor:
        """Give each row the values of the one before it in its batch."""
        return self.by_batch(values).roll(1, dims=1).flatten(0, 1)

    def plus(self, offset: Tensor) -> "Window":
        """Add to the target's input and labels alike."""
        return self._replace(target=self.target + offset)

    def plus_input(self, change: Tensor) -> "Window":
        """Add a `(batch, input_end, channels)` tensor to the target's input alone."""
        padded = torch.nn.functional.pad(change, (0, 0, 0, self.target.shape[1] - self.input_end))
        total = padded if self.input_change is None else padded + self.input_change
        return self._replace(input_change=total)

    def with_labels(self, labels: Tensor) -> "Window":
        return self._replace(target=torch.cat([self.target[:, : self.label_start], labels], dim=1))

    def weighted(self, factors: Tensor | None) -> "Window":
        if factors is None:
            return self
        earlier = 1.0 if self.loss_weight is None else self.loss_weight
        return self._replace(loss_weight=factors * earlier)

    def mapped(self, linear: Callable[[Tensor], Tensor]) -> "Window":
        """Pass the target and the covariates through one linear map, which keeps their relation.

        The map takes and returns `(batch, time, any number of channels)`.
        """
        return self._replace(
            target=linear(self.target),
            covariates=None if self.covariates is None else linear(self.covariates),
            input_change=None if self.input_change is None else linear(self.input_change),
        )

    def mapped_in_time(self, linear: Callable[[Tensor], Tensor]) -> "Window":
        """As `mapped`, for a map that needs evenly spaced steps."""
        return self.mapped(lambda values: self.without_gap(linear(self.with_gap(values))))

    def with_gap(self, values: Tensor) -> Tensor:
        """Bridge the gap with a straight line, so that it does not read as a jump."""
        if not self.gap:
            return values
        before, after = values[:, : self.input_end], values[:, self.input_end :]
        share = torch.linspace(0, 1, self.gap + 2, dtype=values.dtype, device=values.device)
        bridge = torch.lerp(before[:, -1:], after[:, :1], share[1:-1, None])
        return torch.cat([before, bridge, after], dim=1)

    def without_gap(self, values: Tensor) -> Tensor:
        if not self.gap:
            return values
        return torch.cat([values[:, : self.input_end], values[:, self.input_end + self.gap :]], 1)

    def where(self, rows: Tensor, other: "Window") -> "Window":
        """Take the rows marked in a `(batch, 1, 1)` mask from `other`."""

        def pick(current: Tensor | None, replacement: Tensor | None, absent: float = 0) -> Any:
            if replacement is None or replacement is current:
                return current
            current = replacement.new_full((), absent) if current is None else current
            # Exact at 0 and 1, and five times as fast as torch.where with a mask to broadcast.
            return current.lerp(replacement, rows.to(replacement.dtype))

        return self._replace(
            target=pick(self.target, other.target),
            covariates=pick(self.covariates, other.covariates),
            input_change=pick(self.input_change, other.input_change),
            loss_weight=pick(self.loss_weight, other.loss_weight, absent=1),
        )

    def input_alone(self) -> "Window":
        """The target's input as a window of its own, with no labels and no covariates."""
        return Window(self.inputs, self.input_end, self.input_end, batches=self.batches)


Transform = Callable[[Window], Window]
"""One draw of an augmenter. It does the same thing each time, so it can be applied again."""


def share_channels(x: Tensor, y: Tensor) -> bool:
    return x.ndim == y.ndim == 3 and x.shape[2] == y.shape[2]


def restored(values: Tensor, original: Tensor, name: str) -> Tensor:
    """Give augmented values the shape and dtype of the tensor that they came from."""
    if not original.is_floating_point():
        raise ValueError(
            f"{name} is {original.dtype}, but augmenting it gives fractions: pass {name}.float(), "
            "or one-hot rows for classes."
        )
    return values.reshape(original.shape).to(original.dtype).contiguous()
