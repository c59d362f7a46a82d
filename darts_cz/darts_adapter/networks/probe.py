"""Training batches outside a fit, for looking at data and at fitted models."""

import copy
from collections.abc import Iterator, Sequence
from typing import Any

import torch
from darts.utils.data import TorchTrainingDataset
from darts.utils.data.torch_datasets.utils import ModuleStage

from darts_cz.augmenters import NoAugmentation, Window
from darts_cz.darts_adapter.data.batch_augmenter import BatchAugmenter
from darts_cz.darts_adapter.data.batches import BatchSource, RangedBatch
from darts_cz.functional.spectrum import scale_down_map

MOST_BATCHES = 64  # A sample of the windows, so that a look at a large data set stays quick.


def shuffled_batches(source: BatchSource, size: int, seed: int) -> Iterator[RangedBatch]:
    order = torch.randperm(len(source), generator=torch.Generator().manual_seed(seed))
    return (source.collate(rows.tolist()) for rows in order.split(size)[:MOST_BATCHES])


def losses_by_lambda(
    model: Any, series: Any, covariates: dict[str, Any], lams: Sequence[float], rho: float
) -> list[float]:
    """A fitted model's loss on its data's windows, with the small singular values scaled."""
    dataset = _dataset(model, series, **covariates)
    source = BatchSource(dataset, None)
    augmenting = BatchAugmenter.of(NoAugmentation(), source, dataset.shift)
    module = model.model
    totals = torch.zeros(len(lams), dtype=torch.float64)
    rows = 0
    was_training = module.training
    module.eval()
    try:
        for batch in shuffled_batches(source, model.batch_size, seed=0):
            batch = batch.map(
                lambda z: z.to(module.device, module.dtype if z.is_floating_point() else None)
            )
            real = augmenting.layout.window(batch)
            rows += len(real.target)
            leading = real.mapped(scale_down_map(real.target.flatten(1), 0, rho))
            for index, lam in enumerate(lams):
                scaled = augmenting.changed(batch, real, _between(leading, real, lam))
                with torch.no_grad():
                    output = module(scaled.to_module_input(ModuleStage.VALIDATE))
                    loss = module._compute_loss(
                        output, scaled.future_target, module.criterion, None
                    )
                totals[index] += float(loss) * len(real.target)
    finally:
        module.train(was_training)
    return (totals / rows).tolist()


def _between(leading: Window, real: Window, lam: float) -> Window:
    """Scaling is linear in λ, so one decomposition serves every value."""
    covariates = real.covariates
    if covariates is not None and leading.covariates is not None:
        covariates = leading.covariates.lerp(covariates, lam)
    return real._replace(target=leading.target.lerp(real.target, lam), covariates=covariates)


def _dataset(
    model: Any, series: Any, past_covariates: Any = None, future_covariates: Any = None
) -> TorchTrainingDataset:
    if model.encoders is not None and model.encoders.encoding_available:
        past_covariates, future_covariates = copy.deepcopy(model.encoders).encode_train(
            series, past_covariates, future_covariates
        )
    given = past_covariates is not None, future_covariates is not None
    if given != (model.uses_past_covariates, model.uses_future_covariates):
        raise ValueError("Pass the same kinds of covariates that the model was fitted with.")
    return model._build_train_dataset(series, past_covariates, future_covariates, None, None)
