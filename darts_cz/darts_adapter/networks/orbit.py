"""Orbit averaging, around a Darts module's forecast of one batch."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import torch
from torch import Tensor

from darts_cz.augmenters import Orbit
from darts_cz.darts_adapter.data.batches import RangedBatch
from darts_cz.darts_adapter.data.windows import WindowLayout, changed_batch


@contextmanager
def averaging(orbit: Orbit, module: Any, covariate_names: tuple[str, ...]) -> Iterator[None]:
    if module.predict_likelihood_parameters:
        raise ValueError("orbit pools samples, and cannot predict a likelihood's parameters.")
    module._get_batch_prediction = partial(_forecast, orbit, module, covariate_names)
    try:
        yield
    finally:
        del module._get_batch_prediction


def _forecast(
    orbit: Orbit, module: Any, covariate_names: tuple[str, ...], n: int, batch: Any, roll_size: int
) -> Tensor:
    ranged = _as_ranged(batch, max(n, module.output_chunk_length))
    low, span = ranged.target_range()
    length = batch.past_target.shape[1]
    shift = length + module.output_chunk_shift
    layout = WindowLayout(shift, covariate_names, probabilistic=False, may_hold_nan=True)
    real = layout.window(ranged)
    # One row's draws serve all, so that a forecast does not depend on what shares its batch.
    one_row = real._replace(target=real.target[:1], covariates=None)
    generator = torch.Generator().manual_seed(0)
    forecasts = []
    for augmenter in orbit.each_copy(generator):
        _, transform = augmenter.apply(one_row, generator)
        moved = changed_batch(ranged, real, transform(real))
        inputs = {
            name: getattr(moved, name)
            for name in ("past_target", "historic_future_covariates", "future_covariates")
        }
        if (past := moved.past_covariates) is not None:
            inputs["past_covariates"] = past[:, :length]
            if batch.future_past_covariates is not None:
                inputs["future_past_covariates"] = past[:, length:]
        forecast = type(module)._get_batch_prediction(module, n, batch.replace(**inputs), roll_size)
        # Each label is moved by an affine map, which two points reveal.
        moved_zero, moved_one = (
            transform(real.with_labels(torch.full_like(real.labels, value))).labels[:, :n]
            for value in (0, 1)
        )
        undone = low + (forecast - low - span * moved_zero) / (moved_one - moved_zero)
        forecasts.append(undone.to(forecast.dtype))
    stacked = torch.stack(forecasts)
    if module.likelihood is None and not module.pred_mc_dropout:
        return stacked.mean(dim=0)
    rows = torch.arange(stacked.shape[1])
    return stacked[torch.randint(orbit.copies, rows.shape), rows]


def _as_ranged(batch: Any, steps: int) -> RangedBatch:
    """An inference batch with stand-in labels, on the range of each window's own input."""
    target, past = batch.past_target, batch.past_covariates
    if past is not None and batch.future_past_covariates is not None:
        past = torch.cat([past, batch.future_past_covariates], dim=1)
    low = target.nan_to_num(torch.inf).amin(1, keepdim=True)
    span = target.nan_to_num(-torch.inf).amax(1, keepdim=True) - low
    # Covariates are only stretched about their own mean, which needs no range.
    count = sum(part.shape[2] for part in (past, batch.future_covariates) if part is not None)
    pad = torch.nn.functional.pad
    return RangedBatch(
        past_target=target,
        past_covariates=past,
        historic_future_covariates=batch.historic_future_covariates,
        future_covariates=batch.future_covariates,
        future_target=low.expand(-1, steps, -1),
        ranges=torch.cat([pad(low, (0, count)), pad(span, (0, count), value=1)], dim=1),
    )
