"""The augmented batches of a whole stack, made many steps at a time."""

from collections.abc import Iterator, Sequence
from operator import itemgetter
from typing import NamedTuple

import torch
from darts.utils.data.torch_datasets.utils import TorchTrainingBatch
from torch import Tensor

from darts_cz.augmenters import NoAugmentation
from darts_cz.darts_adapter.data.batch_augmenter import BatchAugmenter
from darts_cz.darts_adapter.data.batches import DARTS_FIELDS, RangedBatch
from darts_cz.fitting.stack.stackable import Prepared
from darts_cz.training.plan import step_generator
from darts_cz.training.schedule import SeedStream, Step
from darts_cz.training.stacking import in_blocks

# Bounds on the steps, and on the cells of one member's windows and masks, that are made at once.
MOST_STEPS, MOST_CELLS = 128, 2**19
CELL_BYTES = 4  # A cell is counted as one float32.


class Drawing(NamedTuple):
    """What decides one member's batches. Members of one seed share a stream."""

    augmenting: BatchAugmenter
    seed: int
    stream: SeedStream


class StackedBatch(NamedTuple):
    """Each member's rows follow the last one's, padded to whole blocks with its own first row."""

    batch: TorchTrainingBatch
    masks: list[Tensor]
    loss_factors: Tensor | None


def stacked_batches(
    prepared: Prepared, members: Sequence[Drawing], errors: dict[int, Exception]
) -> Iterator[tuple[Step, StackedBatch]]:
    """Yield every step's batch. A member whose augmenter fails is noted in `errors`."""
    schedule = prepared.schedule
    mask_cells = sum(dropout.like[0].numel() for dropout in prepared.dropouts)
    row_cells = prepared.source.row_bytes // CELL_BYTES + mask_cells
    length = max(1, min(MOST_STEPS, MOST_CELLS // (row_cells * in_blocks(schedule.batch_size))))
    streams = list(dict.fromkeys(member.stream for member in members))
    for chunk in schedule.chunks(length):
        drawn = {stream: {step: stream.draw(step) for step in chunk} for stream in streams}
        batches: dict[Step, StackedBatch] = {}
        for rows in {step.rows for step in chunk}:
            steps = [step for step in chunk if step.rows == rows]
            batches |= zip(steps, _make(prepared, members, steps, drawn, errors), strict=True)
        yield from ((step, batches.pop(step)) for step in chunk)


def padded(members: Sequence[Tensor], steps: int, rows: int) -> Tensor:
    """Turn each member's `(steps * rows, ...)` values into `(steps, all padded rows, ...)`."""
    joined = members[0].new_empty(steps, len(members), in_blocks(rows), *members[0].shape[1:])
    for index, values in enumerate(members):
        joined[:, index, :rows] = values.unflatten(0, (steps, rows))
    joined[:, :, rows:] = joined[:, :, :1]
    return joined.flatten(1, 2)


def joined_batches(
    members: Sequence[TorchTrainingBatch], steps: int, rows: int
) -> list[TorchTrainingBatch]:
    """One stacked batch for each step, from each member's batch of all the steps."""
    fields = {
        name: padded([getattr(batch, name) for batch in members], steps, rows).unbind()
        for name in DARTS_FIELDS
        if getattr(members[0], name) is not None
    }
    batches = []
    for step in range(steps):
        step_fields = {name: by_step[step] for name, by_step in fields.items()}
        batches.append(TorchTrainingBatch(**step_fields))
    return batches


def _make(
    prepared: Prepared,
    members: Sequence[Drawing],
    steps: list[Step],
    drawn: dict[SeedStream, dict[Step, tuple[Tensor, list[Tensor]]]],
    errors: dict[int, Exception],
) -> Iterator[StackedBatch]:
    """Make the batches of steps that have the same number of rows."""
    count, rows = len(steps), steps[0].rows
    device = prepared.schedule.trainer.strategy.root_device
    dtype = prepared.module.dtype
    real, kept = {}, {}
    for stream, by_step in drawn.items():
        indices, masks = zip(*(by_step[step] for step in steps), strict=True)
        real[stream] = prepared.on_device(prepared.source.collate(torch.cat(indices).numpy()))
        kept[stream] = [
            torch.cat(layer).to(device, dtype).div_(1 - dropout.chance)
            for dropout, *layer in zip(prepared.dropouts, *masks, strict=True)
        ]
    batches, factors = [], None
    for index, member in enumerate(members):
        batch, weight = real[member.stream], None
        if index not in errors:
            try:
                batch, weight = _augment(member, batch, steps)
            except Exception as error:
                errors[index] = error
        batches.append(batch)
        if weight is not None:
            if factors is None:
                factors = torch.ones(count, len(members), dtype=dtype, device=device)
            factors[:, index] = weight.reshape(count, rows).mean(dim=1)
    layers = zip(*(kept[member.stream] for member in members), strict=True)
    by_layer = [padded(layer, count, rows) for layer in layers]
    for step, stacked in enumerate(joined_batches(batches, count, rows)):
        step_factors = None if factors is None else factors[step]
        yield StackedBatch(stacked, [layer[step] for layer in by_layer], step_factors)


def _augment(
    member: Drawing, batch: RangedBatch, steps: list[Step]
) -> tuple[TorchTrainingBatch, Tensor | None]:
    if isinstance(member.augmenting.plan.on_input, NoAugmentation):
        return batch, None
    generators = tuple(step_generator(member.seed, 0, step.epoch, step.batch) for step in steps)
    if member.augmenting.takes_many_batches:
        return member.augmenting.augment(batch, generators)
    # A user's augmenter may draw from torch's global stream.
    rows = steps[0].rows
    results = []
    with torch.random.fork_rng(devices=[]):
        torch.set_rng_state(member.stream.generator.get_state())
        for first, generator in zip(range(0, rows * len(steps), rows), generators, strict=True):
            step_batch = batch.map(itemgetter(slice(first, first + rows)))
            results.append(member.augmenting.augment(step_batch, generator))
    joined = {
        name: torch.cat([getattr(changed, name) for changed, _ in results])
        for name in DARTS_FIELDS
        if getattr(batch, name) is not None
    }
    ones = batch.past_target.new_ones(rows, 1, 1)
    factors = torch.cat([ones if weight is None else weight for _, weight in results])
    return TorchTrainingBatch(**joined), factors
