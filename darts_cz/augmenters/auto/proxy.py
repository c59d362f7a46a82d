"""A cheap stand-in for the user's model, which tells what an augmenter would teach it.

It is a ridge regression, so it has a closed form. Each quarter of the real windows, in the order
of time, is forecast by a proxy that has learned from the other three.
"""

from typing import NamedTuple

import torch
from torch import Generator, Tensor

from darts_cz.augmenters.auto.rollout import Rollout
from darts_cz.augmenters.core.base import Augmenter
from darts_cz.augmenters.core.data import TrainingData
from darts_cz.augmenters.core.window import Window

FOLDS = 4
FEWEST_WINDOWS = 3 * FOLDS
# Each fold's windows are repeated up to this many, so that a few get many random draws.
# A large window holds many draws itself, and is repeated up to so many cells.
ROWS_IN_A_FOLD, CELLS_IN_A_FOLD = 256, 2**19
# These bound the time, which grows with the square of the features, and with the labels.
MOST_FEATURES, RANDOM_FEATURES, MOST_LEADS, MOST_LABELS = 256, 96, 4, 256
# So many inputs are related to the labels at once, which keeps their table in the cache.
INPUTS_AT_ONCE = 1024
# The penalty on the mean squared error, for features with a variance of one.
LINEAR_PENALTY, FLEXIBLE_PENALTY = 1e-6, 1e-3
# A component is driven if its labels follow less than this share of a shift in its own inputs,
# and its error grows by this factor without the others. So many of the best forecast are tested.
FOLLOWS_ITSELF, DRIVEN, MOST_SUSPECTS = 0.6, 1.15, 8
# A bent feature weighs a few inputs, as a tree's branch or a young neuron does.
INPUTS_TO_A_BEND = 2


class Rows(NamedTuple):
    """`(rows, features)` inputs, `(rows, leads, channels)` labels, and `(rows, 1)` weights."""

    features: Tensor
    labels: Tensor
    weights: Tensor


class Errors(NamedTuple):
    """Weighted squared errors.

    Attributes
    ----------
    by_window
        `(tested windows, channels)`, in the order of time.
    rolled_out
        `(channels,)`: in the last fold, beyond the model's output, where that is measured.
    """

    by_window: Tensor
    rolled_out: Tensor | None


class Proxy:
    """The proxy of one fit. Its `real_errors` are those with no augmentation."""

    def __init__(self, data: TrainingData) -> None:
        self.data, self.reading = data, data.reading
        sample, weights = data.sample, data.read_weights()
        if weights is None:
            weights = torch.ones(len(sample.target), 1)
        weights = weights / weights.mean().clamp_min(1e-12)
        self.steps = torch.tensor(list(self.reading.labels_in(sample)))
        folds = _in_order_of_time(sample).tensor_split(FOLDS)
        self.rollout = None
        if self.reading.is_linear and sample.origins is not None:
            self.rollout = Rollout.of(data, int(sample.origins[folds[-1][0], 1]))
        if self.rollout is None:
            leads = min(MOST_LEADS, max(1, MOST_LABELS // sample.target.shape[2]))
            self.steps = self.steps[_spread(len(self.steps), leads)]
        affordable = max(len(folds[0]), CELLS_IN_A_FOLD // sample.target[0].numel())
        repeats = torch.arange(min(ROWS_IN_A_FOLD, affordable))
        picks = torch.cat([fold[repeats % len(fold)] for fold in folds])
        self.repeated = _take(sample, picks)._replace(batches=FOLDS)
        self.repeated_weights = weights[picks]

        inputs, labels = self._inputs(sample), sample.target[:, self.steps].cpu()
        self.centre, self.spread = inputs.mean(dim=0), inputs.std(dim=0)
        relevance = _relevance(inputs, labels.flatten(1))
        self.columns = relevance.argsort(descending=True, stable=True)[:MOST_FEATURES]
        self.columns = self.columns[self.spread[self.columns] > 1e-6]
        self.bends = None if self.reading.is_linear else _bends(relevance[self.columns])

        self.tested = [self._rows(_take(sample, rows), weights[rows]) for rows in _apart(folds)]
        self.real_sums = [_sums(self._rows(_take(sample, rows), weights[rows])) for rows in folds]
        self.real_errors = self._errors(self.real_sums)

    def errors(self, augmenter: Augmenter) -> Errors:
        """After learning from what a fitted augmenter makes of the windows."""
        return self._errors(self._sums_with(augmenter))

    def straight_ratio(self, augmenter: Augmenter) -> float:
        """Without the bends: the error with an augmenter over that with none, at its worst."""
        straight = torch.arange(1 + len(self.columns))
        real, augmented = (
            self._held_out_errors(sums, straight).mean(dim=0) + 1e-12
            for sums in (self.real_sums, self._sums_with(augmenter))
        )
        return float((augmented / real).max().sqrt())

    def driven_components(self) -> dict[int, float]:
        """The components that follow other inputs, and not their own recent level.

        Each comes with the factor by which its error grows without those inputs.
        """
        sample = self.data.sample
        channels = self.reading.channels_in(sample)[self.columns]
        straight = torch.arange(1 + len(channels))
        total = torch.stack(self.real_sums).sum(dim=0)
        effects = self._solve(total, straight)[1:] / self.spread[self.columns, None]
        effects = effects.unflatten(1, (len(self.steps), -1))
        # How far each component's labels move, at most, when all its own inputs rise by one.
        followed = {
            channel: float(effects[channels == channel, :, channel].sum(dim=0).max())
            for channel in range(sample.target.shape[2])
        }
        suspects = [channel for channel, share in followed.items() if share < FOLLOWS_ITSELF]
        if not len(channels) or not self.data.has_causes:
            return {}
        errors, driven = self.real_errors.by_window.mean(dim=0), {}
        for channel in sorted(suspects, key=lambda suspect: errors[suspect])[:MOST_SUSPECTS]:
            alone = torch.cat([straight[:1], straight[1:][channels == channel]])
            errors_alone = self._held_out_errors(self.real_sums, alone)[:, channel].mean()
            growth = float((errors_alone / errors[channel].clamp_min(1e-12)).sqrt())
            if growth > DRIVEN:
                driven[channel] = growth
        return driven

    def _sums_with(self, augmenter: Augmenter) -> list[Tensor]:
        generators = tuple(Generator().manual_seed(fold) for fold in range(FOLDS))
        moved, _ = augmenter.apply(self.repeated, generators)
        if moved.probabilistic:
            moved = self.data.profile.limit_input_change(moved)
        rows = self._rows(moved, self.repeated_weights)
        folds = zip(*(part.chunk(FOLDS) for part in rows), strict=True)
        share = self.reading.augmented_share
        return [
            share * _sums(Rows(*fold)) + (1 - share) * real
            for fold, real in zip(folds, self.real_sums, strict=True)
        ]

    def _inputs(self, window: Window) -> Tensor:
        return self.reading.features_in(window).cpu()

    def _rows(self, window: Window, weights: Tensor) -> Rows:
        columns = self.columns
        inputs = (self._inputs(window)[:, columns] - self.centre[columns]) / self.spread[columns]
        features = [torch.ones(len(inputs), 1, dtype=inputs.dtype), inputs]
        if self.bends is not None:
            directions, offsets = (part.to(inputs) for part in self.bends)
            features.append(torch.relu(inputs @ directions + offsets))
        labels = window.target[:, self.steps].cpu()
        return Rows(torch.cat(features, dim=1).double(), labels.double(), weights.double())

    def _errors(self, sums: list[Tensor]) -> Errors:
        by_window = self._held_out_errors(sums)
        if self.rollout is None:
            return Errors(by_window, None)
        solution = self._solve(torch.stack(sums[:-1]).sum(dim=0), torch.arange(len(sums[0])))

        def forecast(window: Window) -> Tensor:
            rows = self._rows(window, torch.ones(1))
            return (rows.features @ solution).view_as(rows.labels)

        return Errors(by_window, self.rollout.errors(forecast))

    def _held_out_errors(self, sums: list[Tensor], used: Tensor | None = None) -> Tensor:
        """`used` picks some of the features."""
        used = torch.arange(len(sums[0])) if used is None else used
        total, errors = torch.stack(sums).sum(dim=0), []
        for fold, rows in zip(sums, self.tested, strict=True):
            forecasts = rows.features[:, used] @ self._solve(total - fold, used)
            misses = forecasts.view_as(rows.labels) - rows.labels
            errors.append(misses.square().mean(dim=1) * rows.weights)
        return torch.cat(errors)

    def _solve(self, sums: Tensor, used: Tensor) -> Tensor:
        """The `(features, labels)` coefficients. The first feature is the constant."""
        means = sums[used] / sums[0, 0].clamp_min(1e-12)  # That cell is the mean weight.
        gram, products = means[:, used], means[:, len(sums) :]
        gram.diagonal()[1:] += LINEAR_PENALTY if self.reading.is_linear else FLEXIBLE_PENALTY
        gram[0, 0] = 1
        return torch.cholesky_solve(products, torch.linalg.cholesky_ex(gram).L).nan_to_num()


def _sums(rows: Rows) -> Tensor:
    """The weighted means of the features' products with themselves, and then with the labels."""
    both = torch.cat([rows.features, rows.labels.flatten(1)], dim=1)
    return (rows.features * rows.weights).T @ both / len(both)


def _spread(count: int, most: int) -> Tensor:
    return torch.linspace(0, count - 1, min(count, most)).round().long()


def _in_order_of_time(sample: Window) -> Tensor:
    if sample.origins is None:
        return torch.arange(len(sample.target))
    return sample.origins[:, 1].cpu().argsort(stable=True)


def _apart(folds: tuple[Tensor, ...]) -> list[Tensor]:
    """Leave out each fold's ends, whose labels are partly those of the next fold's windows."""
    return [fold[len(fold) // 10 : len(fold) - len(fold) // 10] for fold in folds]


def _take(window: Window, rows: Tensor) -> Window:
    tensors = {name: part for name, part in window._asdict().items() if isinstance(part, Tensor)}
    return window._replace(**{name: part[rows] for name, part in tensors.items()})  # type: ignore[arg-type]


def _relevance(inputs: Tensor, labels: Tensor) -> Tensor:
    """Each input's strongest correlation with a label, as it is or bent at its mean."""

    def standard(values: Tensor) -> Tensor:
        centred = values - values.mean(dim=0)
        return centred / centred.norm(dim=0).clamp_min(1e-12)

    def strongest(form: Tensor) -> Tensor:
        parts = form.T.split(INPUTS_AT_ONCE)
        return torch.cat([(part @ labels).abs_().amax(dim=1) for part in parts])

    inputs, labels = standard(inputs), standard(labels)
    return torch.maximum(strongest(inputs), strongest(standard(inputs.abs())))


def _bends(relevance: Tensor) -> tuple[Tensor, Tensor] | None:
    """Random directions and offsets, which favour the inputs that the labels follow."""
    if not len(relevance):
        return None
    generator, shape = Generator().manual_seed(0), (RANDOM_FEATURES, INPUTS_TO_A_BEND)
    chances = (relevance.float().square() + 1e-6).expand(RANDOM_FEATURES, -1)
    chosen = torch.multinomial(chances, INPUTS_TO_A_BEND, replacement=True, generator=generator)
    directions = torch.zeros(RANDOM_FEATURES, len(relevance))
    directions.scatter_add_(1, chosen, torch.randn(shape, generator=generator))
    return directions.T, torch.randn(RANDOM_FEATURES, generator=generator)
