"""Turns a Darts batch into a window in shares of each range, and an augmented window back."""

from dataclasses import dataclass

import torch
from darts.utils.data.torch_datasets.utils import TorchTrainingBatch
from torch import Tensor

from darts_cz.augmenters.core.window import Window
from darts_cz.darts_adapter.data.batches import RangedBatch
from darts_cz.functional.temporal import fill_invalid


@dataclass(frozen=True)
class WindowLayout:
    """What is the same for every batch of one fit.

    Attributes
    ----------
    shift
        The steps from the start of the input to the start of the labels.
    """

    shift: int
    covariate_names: tuple[str, ...]
    probabilistic: bool
    may_hold_nan: bool

    def window(self, batch: RangedBatch) -> Window:
        """Join the batch, fill its masked cells, and take each channel as a share of its range."""
        assert batch.ranges is not None
        input_end, channels = batch.past_target.shape[1:]
        label_start = min(self.shift, input_end)
        dtype = torch.promote_types(batch.past_target.dtype, torch.float32)
        values = _join(batch.past_target, batch.future_target, label_start)
        valid = self._valid_cells(batch, values, label_start)
        if valid is not None:
            values = fill_invalid(values, valid)
        covariates = _covariates(batch, label_start, values.shape[1])
        if covariates:
            joined = torch.cat(covariates, dim=2)
            if self.may_hold_nan:
                joined = fill_invalid(joined, ~joined.isnan())
            values = torch.cat([values, joined], dim=2)
        low, span = batch.ranges.to(dtype).split(1, dim=1)
        # A constant channel becomes zero here, and is left as it was on the way back.
        values = values.to(dtype).sub_(low).div_(span.masked_fill(span == 0, torch.inf))
        return Window(
            target=values[..., :channels],
            input_end=input_end,
            label_start=label_start,
            gap=self.shift - label_start,
            covariates=values[..., channels:] if covariates else None,
            covariate_names=self.covariate_names,
            probabilistic=self.probabilistic,
            origins=batch.origins,
        )

    def _valid_cells(self, batch: RangedBatch, target: Tensor, label_start: int) -> Tensor | None:
        if batch.counted_input is None and not self.may_hold_nan:
            return None
        valid = ~target.isnan()
        if batch.counted_input is not None:
            valid[:, : batch.counted_input.shape[1]] &= batch.counted_input
        if batch.sample_weight is not None:
            end = label_start + batch.sample_weight.shape[1]
            valid[:, label_start:end] &= batch.sample_weight != 0
        return valid


def changed_batch(batch: RangedBatch, real: Window, moved: Window) -> TorchTrainingBatch:
    """Add what changed between two windows to the batch, so untouched cells keep every bit."""
    assert batch.ranges is not None
    channels = real.target.shape[2]
    changes: dict[str, Tensor] = {}

    def add(name: str, before: Tensor, after: Tensor, span: Tensor, start: int = 0) -> None:
        if (values := getattr(batch, name)) is not None:
            steps = slice(start, start + values.shape[1])
            # In one new tensor, since with many channels fresh memory costs more than the sums.
            change = (after[:, steps] - before[:, steps]).mul_(span)
            changes[name] = change.add_(values).to(values.dtype)

    span = batch.ranges[:, 1:, :channels]
    add("past_target", real.target, moved.inputs, span)
    if moved.target is not real.target:
        add("future_target", real.target, moved.target, span, real.label_start)
        if (weight := batch.sample_weight) is not None:
            changes["future_target"] = changes["future_target"].where(
                weight != 0, batch.future_target
            )
    if moved.covariates is not real.covariates:
        assert moved.covariates is not None and real.covariates is not None
        parts = real.covariates, moved.covariates, batch.ranges[:, 1:, channels:]
        count = 0 if batch.past_covariates is None else batch.past_covariates.shape[2]
        before, after, span = (part[..., :count] for part in parts)
        add("past_covariates", before, after, span)
        before, after, span = (part[..., count:] for part in parts)
        add("historic_future_covariates", before, after, span)
        add("future_covariates", before, after, span, real.label_start)
    return batch.replace(**changes)


def _join(past: Tensor, future: Tensor, label_start: int) -> Tensor:
    """Each step once: labels that overlap the input repeat its values."""
    return torch.cat([past, future[:, past.shape[1] - label_start :]], dim=1)


def _covariates(batch: RangedBatch, label_start: int, length: int) -> list[Tensor]:
    """The past and the future covariates, on the target's steps."""
    parts = []
    if batch.past_covariates is not None:
        parts.append(batch.past_covariates)
    historic, future = batch.historic_future_covariates, batch.future_covariates
    if future is not None:
        if historic is None:
            historic = future[:, :1].expand(-1, batch.past_target.shape[1], -1)
        parts.append(_join(historic, future, label_start))
    elif historic is not None:
        parts.append(historic)
    # Past covariates end with the input; their last value stands in for the steps after it.
    extended = []
    for part in parts:
        held = part[:, -1:].expand(-1, length - part.shape[1], -1)
        extended.append(torch.cat([part, held], dim=1))
    return extended
