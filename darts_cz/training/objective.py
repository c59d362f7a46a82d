"""The loss of one batch under a plan: the same for Darts and for a plain loop."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from typing import Any, NamedTuple

import torch
from torch import Generator, Tensor

from darts_cz.augmenters import Augmenter, Transform, Window
from darts_cz.augmenters.core import draws
from darts_cz.augmenters.options.wrappers import OUTPUT
from darts_cz.functional.precision import full_precision
from darts_cz.training.hooks import LayerAugmenter, Site, over_rows
from darts_cz.training.plan import Plan


class NetworkAdapter(ABC):
    """A network with one real batch. Labels and forecasts are in the network's own units."""

    real: Window

    @abstractmethod
    def forward(self, window: Window) -> tuple[Any, Tensor]:
        """Return the network's output for a window, and that window's labels."""

    @abstractmethod
    def loss(self, output: Any, labels: Tensor) -> Tensor: ...

    @abstractmethod
    def sites(self, places: Sequence[str]) -> list[Site | None]: ...

    @abstractmethod
    def forecasts(self, output: Any) -> Sequence[Tensor]:
        """The parts of the output that are shaped like the labels, and move as they do."""

    @abstractmethod
    def to_window(self, labels: Tensor) -> Tensor: ...

    @abstractmethod
    def from_window(self, labels: Tensor) -> Tensor: ...

    def mixer(
        self, augmenter: Augmenter, window: Window, generator: Generator | None
    ) -> LayerAugmenter:
        return LayerAugmenter(augmenter, window, generator)

    def weighted(self, squared: Tensor) -> Tensor:
        """Weight each cell of a forecast's distance as the loss weights it."""
        return squared

    def follow(self, mixer: LayerAugmenter, labels: Tensor) -> Tensor:
        """Move labels as the last forward pass moved a hidden layer."""
        return mixer.follow(labels)


class Pass(NamedTuple):
    """One forward pass. `move` does to a forecast what was done to the labels."""

    window: Window
    output: Any
    labels: Tensor
    transform: Transform
    move: Callable[[Tensor], Tensor]
    weight: Tensor | float


def objective(
    plan: Plan, adapter: NetworkAdapter, generator: Generator | None
) -> tuple[Tensor, Pass]:
    """Return the loss, and the pass that was scored against the labels."""
    consistency = plan.consistency
    activations: list[Tensor] = []
    watched = None
    if consistency and consistency.on != OUTPUT:
        watched = _pick(adapter.sites([consistency.on]), generator)

    def keep(values: Tensor) -> Tensor:
        activations.append(values)
        return values.clone()  # The next layer may work in place.

    def run(stage: Plan, start: Window) -> Pass:
        with watched.changed(keep) if watched else nullcontext():
            return _forward(stage, adapter, start, generator)

    # Both passes get the same dropout, or the distance between them would be mostly its noise.
    device = adapter.real.target.device
    devices = [] if device.type == "cpu" else [device]
    with torch.random.fork_rng(devices, consistency is not None, device_type=device.type):
        first = run(plan, adapter.real)
    loss = first.weight * adapter.loss(first.output, first.labels)
    if consistency is None or plan.second_pass is None:
        return loss, first
    start = first.window
    second = run(
        plan.second_pass, start if start.loss_weight is None else start._replace(loss_weight=None)
    )
    if watched:
        expected, found = activations
        if second.window.target is not start.target:
            expected = over_rows(second.transform, expected)
        distance = (found - expected).square().mean()
    else:
        pairs = zip(adapter.forecasts(first.output), adapter.forecasts(second.output), strict=True)
        squared = [
            (found - second.move(real).reshape(real.shape)).square() for real, found in pairs
        ]
        distance = adapter.weighted(torch.stack(squared)).mean()
    return loss + consistency.weight * second.weight * distance, first


def augmented(
    augmenter: Augmenter, window: Window, generator: draws.Random
) -> tuple[Window, Transform]:
    version = window.target._version
    with full_precision(window.target):
        result = augmenter.apply(window, generator)
    if window.target._version != version:
        raise ValueError(f"{augmenter} edits its window in place: it must return a new one.")
    return result


def _mean_weight(loss_weight: Tensor | None) -> Tensor | float:
    return 1.0 if loss_weight is None else loss_weight.mean()


def _forward(
    plan: Plan, adapter: NetworkAdapter, start: Window, generator: Generator | None
) -> Pass:
    on_input = plan.on_input
    site = _pick(adapter.sites(plan.hidden.traits.places), generator) if plan.hidden else None
    if plan.hidden and site is None:
        on_input += plan.hidden
    window, transform = augmented(on_input, start, generator)
    mixer = adapter.mixer(plan.hidden, window, generator) if plan.hidden and site else None
    with site.mixed(mixer) if site and mixer else nullcontext():
        output, labels = adapter.forward(window)
    follows = mixer if mixer and mixer.augmenter.traits.moves_labels else None
    if follows:
        # From the window, where labels with no weight have been filled in.
        labels = adapter.follow(follows, adapter.from_window(window.labels))

    def move(forecast: Tensor) -> Tensor:
        if window.target is not start.target:
            with full_precision(forecast):
                moved = transform(start.with_labels(adapter.to_window(forecast)))
            forecast = adapter.from_window(moved.labels)
        return adapter.follow(follows, forecast) if follows else forecast

    weight = _mean_weight(window.loss_weight) * _mean_weight(mixer.loss_weight if mixer else None)
    return Pass(window, output, labels, transform, move, weight)


def _pick(sites: list[Site | None], generator: Generator | None) -> Site | None:
    return sites[int(draws.fraction(generator) * len(sites))]
