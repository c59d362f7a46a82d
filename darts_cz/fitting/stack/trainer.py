"""The trainer that runs many fits as one stack, each as Darts and Lightning would run it."""

import copy
import time
from collections.abc import Iterable, Sequence
from math import inf, nan
from types import SimpleNamespace
from typing import Any

import torch
from darts.utils.data.torch_datasets.utils import ModuleStage, PLModuleOutput, TorchTrainingBatch
from darts.utils.likelihood_models.torch import QuantileRegression
from darts.utils.torch import MAX_TORCH_SEED_VALUE
from numpy.random import RandomState
from torch import Tensor, nn

from darts_cz.darts_adapter.conversion import connect_trainer
from darts_cz.darts_adapter.data.batch_augmenter import BatchAugmenter
from darts_cz.darts_adapter.data.batches import BatchSource
from darts_cz.darts_adapter.data.likelihoods import has_squared_error
from darts_cz.darts_adapter.networks.step import can_fuse
from darts_cz.fitting.jobs import Fitted, Recipe, TrainingJob, train_in_turn
from darts_cz.fitting.stack.batches import Drawing, joined_batches, stacked_batches
from darts_cz.fitting.stack.stackable import Prepared, Workload
from darts_cz.training.schedule import SeedStream
from darts_cz.training.stacking import Stack, per_member

# Losses that `vmap` can take for all members at once. Distributions check their values in Python.
PLAIN_LOSSES = (nn.MSELoss, nn.L1Loss, nn.HuberLoss, nn.SmoothL1Loss, QuantileRegression)


def train_group(
    job: TrainingJob, workload: Workload, group: Sequence[Recipe]
) -> Iterable[Fitted | Exception]:
    """Train one of the workload's groups, as a stack if it can be one."""
    return (train_stacked if workload.stacks(group[0]) else train_in_turn)(job, group)


def train_stacked(job: TrainingJob, members: Sequence[Recipe]) -> list[Fitted | Exception]:
    """Return each member's fit, or the error that ended it. See `stackable` for what it takes."""
    started, prepared = time.perf_counter(), Prepared.of(job)
    seeds = {seed: _start(job, prepared, seed) for seed in {member.seed for member in members}}
    dataset, likelihood = prepared.source.dataset, prepared.model.likelihood
    augmenting: dict[int, BatchAugmenter | Exception] = {}
    for key, augmenter in {id(member.augmenter): member.augmenter for member in members}.items():
        try:
            augmenting[key] = BatchAugmenter.of(
                augmenter,
                prepared.source,
                dataset.shift,
                likelihood,
                prepared.validation,
                squared_error=has_squared_error(prepared.model),
            )
        except Exception as error:
            augmenting[key] = error
    outcomes: list[Any] = [augmenting[id(member.augmenter)] for member in members]
    ready = [place for place, outcome in enumerate(outcomes) if isinstance(outcome, BatchAugmenter)]
    if not ready:
        return outcomes
    # A product over a single member takes another path through BLAS, and rounds differently.
    order = ready * (2 if len(ready) == 1 else 1)
    starts = [seeds[members[place].seed] for place in order]
    drawings = [Drawing(outcomes[p], *start[1:]) for p, start in zip(order, starts, strict=True)]
    run = _Run(prepared, [start[0] for start in starts], drawings, job.keep_best)
    with prepared.schedule.trainer.precision_plugin.train_step_context():
        rows = run.train()
    seconds = (time.perf_counter() - started) / len(members)
    for index, place in enumerate(ready):
        module, loss = copy.deepcopy(starts[index][0]), float(run.best_losses[index])
        run.stack.copy_to(module, rows[index])
        model = _as_model(prepared.model, module, members[place], outcomes[place])
        fitted = Fitted(model, members[place].seed, seconds, loss if loss < inf else nan)
        outcomes[place] = run.errors.get(index, fitted)
    return outcomes


def _as_model(template: Any, module: Any, member: Recipe, augmenting: BatchAugmenter) -> Any:
    """A drop-in like one that `fit` has trained. It shares the template's data and encoders."""
    model = object.__new__(type(template))
    vars(model).update(vars(template), model=module, _random_instance=RandomState(member.seed))
    model._model_params = template.model_params | {"random_state": member.seed}
    model.augment = member.augmenter
    model._record_choice(str(augmenting.augmenter), augmenting.notes)
    connect_trainer(model)
    return model


def _start(job: TrainingJob, prepared: Prepared, seed: int) -> tuple[Any, int, SeedStream]:
    """Return the module that a seed starts from, torch's seed, and the stream that follows."""
    # Darts reseeds torch for `fit`, and again for the `fit_from_dataset` that it calls.
    seeds = job.spec.build(None, seed)._random_instance
    torch_seed = [seeds.randint(0, high=MAX_TORCH_SEED_VALUE) for _ in range(2)][-1]
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(torch_seed)
        module = prepared.model._create_model(prepared.model.train_sample)
        stream = SeedStream(torch.get_rng_state(), len(prepared.source), prepared.dropouts)
    return module.to(prepared.module.dtype), torch_seed, stream


class _Run:
    def __init__(
        self, prepared: Prepared, modules: list[Any], members: list[Drawing], keep_best: bool
    ) -> None:
        self.prepared, self.members, self.keep_best = prepared, members, keep_best
        self.stack = Stack(modules, prepared.schedule.trainer.strategy.root_device)
        if norm := self.stack.layers.get("rin"):
            _stack_instance_norm(self.stack.network.rin, norm["affine_weight"], norm["affine_bias"])
        self.errors: dict[int, Exception] = {}
        self.averages = {
            index: (average, self.stack.weights[index].clone())
            for index, member in enumerate(members)
            if (average := member.augmenting.plan.average)
        }
        self.best = self.stack.weights.clone()
        self.best_losses = self.best.new_full((len(members),), inf)

    def train(self) -> Tensor:
        """Return the weights that each member ends on."""
        stack, trainer = self.stack, self.prepared.schedule.trainer
        optimiser, scheduler, interval = self._optimiser()
        batches = stacked_batches(self.prepared, self.members, self.errors)
        for done, (step, (batch, masks, factors)) in enumerate(batches, start=1):
            stack.masks = iter(masks)
            losses = self._losses(batch, step.rows, ModuleStage.TRAIN)
            if len(self.errors) == len(self.members):
                break
            stack.backward(
                losses if factors is None else losses * factors, trainer.gradient_clip_val
            )
            stack.step(optimiser)
            if scheduler and (interval == "step" or step.ends_epoch):
                scheduler.step()
            for index, (option, average) in self.averages.items():
                average.lerp_(stack.weights[index], option.share(done))
            if step.validates and self.keep_best:
                self._validate()
        return self.best.where(self.best_losses[:, None] < inf, self._shown())

    def _optimiser(self) -> tuple[Any, Any, str]:
        """Have Darts make its optimiser and any scheduler, for the stack's weights."""
        module = self.prepared.module
        stand_in = SimpleNamespace(**vars(module), parameters=lambda: [self.stack.weights])
        if can_fuse(module, self.prepared.schedule.trainer):
            stand_in.optimizer_kwargs = module.optimizer_kwargs | {"fused": True}
        configured = type(module).configure_optimizers(stand_in)
        if not isinstance(configured, tuple):
            return configured, None, ""
        return configured[0][0], configured[1]["scheduler"], configured[1]["interval"]

    def _losses(self, batch: TorchTrainingBatch, rows: int, stage: ModuleStage) -> Tensor:
        module, count = self.prepared.module, len(self.members)
        criterion = module.train_criterion if stage is ModuleStage.TRAIN else module.val_criterion
        prediction = self.stack.network(batch.to_module_input(stage)).prediction
        parts = [
            values.unflatten(0, (count, -1))[:, :rows]
            for values in (prediction, batch.future_target, batch.sample_weight)
            if values is not None
        ]

        def loss(output: Tensor, labels: Tensor, weight: Tensor | None = None) -> Tensor:
            return module._compute_loss(PLModuleOutput(output), labels, criterion, weight)

        if type(module.likelihood or criterion) in PLAIN_LOSSES:
            return torch.vmap(loss)(*parts)
        losses = [prediction.new_zeros(())] * count
        for index, member_parts in enumerate(zip(*parts, strict=True)):
            try:
                losses[index] = loss(*member_parts)
            except Exception as error:
                self.errors.setdefault(index, error)
        return torch.stack(losses)

    def _shown(self) -> Tensor:
        """The weights that validation and the fitted models get."""
        shown = self.stack.weights.clone()
        for index, (_, average) in self.averages.items():
            shown[index] = average
        return shown

    @torch.no_grad()
    def _validate(self) -> None:
        stack, size = self.stack, self.prepared.schedule.batch_size
        source, training = BatchSource(self.prepared.validation, None), stack.weights.clone()
        stack.weights.copy_(self._shown())
        stack.network.eval()
        losses = torch.zeros_like(self.best_losses)
        for indices in torch.arange(len(source)).split(size):
            real, rows = self.prepared.on_device(source.collate(indices.numpy())), len(indices)
            [batch] = joined_batches([real] * len(self.members), 1, rows)
            losses += self._losses(batch, rows, ModuleStage.VALIDATE) * rows / len(source)
        better = losses < self.best_losses
        self.best[better], self.best_losses[better] = stack.weights[better], losses[better]
        stack.network.train()
        stack.weights.copy_(training)


def _stack_instance_norm(norm: Any, weight: Tensor, bias: Tensor) -> None:
    """Darts' norm keeps taking each row's statistics; its learned part becomes each member's."""
    transform, inverse, norm.affine = norm.transform, norm.inverse, False

    def undo(x: Tensor) -> Tensor:
        grouped = x.reshape(len(weight), -1, *x.shape[2:]) - bias[:, None, :, None]
        return inverse((grouped / (weight[:, None, :, None] + norm.eps**2)).view(x.shape))

    norm.transform, norm.inverse = lambda x: per_member(transform(x), weight, bias), undo
