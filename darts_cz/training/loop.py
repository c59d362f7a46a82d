"""Every kind of augmentation, for any `nn.Module` in a plain PyTorch loop."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import torch
from torch import Generator, Tensor, nn

from darts_cz.augmenters import Augmenter, TrainingData, Window, parse
from darts_cz.augmenters.core.window import restored
from darts_cz.training.hooks import Site, find_sites, named_sites
from darts_cz.training.objective import NetworkAdapter, objective
from darts_cz.training.plan import Plan

SEED_LIMIT = 2**31  # A seed below this fits a signed 32-bit integer.


def augmented_loss(
    network: nn.Module,
    x: Tensor,
    y: Tensor,
    loss_fn: Callable[[Tensor, Tensor], Tensor],
    augment: Augmenter | str | None,
    generator: Generator | None = None,
) -> Tensor:
    """Return `loss_fn(network(x), y)` under augmentation, ready for `backward`.

    Unlike calling an augmenter, this can reach hidden layers, weight the loss, and train for
    consistency. `"latent"` means the outputs of the network's children, all but the last; name
    the layers instead if something bypasses those.
    """
    augmenter = parse(augment)
    adapter = _PlainNetwork(network, x, y, loss_fn, augmenter.window_for(x, y))
    plan = Plan.of(augmenter.fitted(TrainingData.of_batch(adapter.real)))
    if option := plan.orbit or plan.average:
        raise ValueError(f"{option.name} acts on a Darts model, and not on a loss.")
    if generator is None:
        generator = Generator().manual_seed(int(torch.randint(SEED_LIMIT, ())))
    return objective(plan, adapter, generator)[0]


@dataclass
class _PlainNetwork(NetworkAdapter):
    network: nn.Module
    x: Tensor
    y: Tensor
    loss_fn: Callable[[Tensor, Tensor], Tensor]
    real: Window

    def forward(self, window: Window) -> tuple[Tensor, Tensor]:
        x, y = window.split(self.real, self.x, self.y)
        return self.network(x), y

    def loss(self, output: Tensor, labels: Tensor) -> Tensor:
        return self.loss_fn(output, labels)

    def sites(self, places: Sequence[str]) -> list[Site | None]:
        latent = named_sites(list(_children(self.network))[:-1])
        return find_sites(places, latent, named_sites(self.network.named_modules()))

    def forecasts(self, output: Tensor) -> list[Tensor]:
        return [output]

    def to_window(self, labels: Tensor) -> Tensor:
        return labels.reshape(self.real.labels.shape)

    def from_window(self, labels: Tensor) -> Tensor:
        return restored(labels, self.y, "y")


def _children(module: nn.Module, prefix: str = "") -> Iterator[tuple[str, nn.Module]]:
    for name, child in module.named_children():
        if isinstance(child, nn.ModuleList | nn.ModuleDict | nn.Sequential):
            yield from _children(child, f"{prefix}{name}.")
        else:
            yield prefix + name, child
