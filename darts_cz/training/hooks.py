"""Changes a hidden layer's activations for one forward pass."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any

import torch
from torch import Generator, Tensor, nn
from torch.utils.hooks import RemovableHandle

from darts_cz.augmenters import Augmenter, Transform, Window
from darts_cz.augmenters.core.traits import INPUT
from darts_cz.functional.precision import full_precision

LATENT = "latent"
LISTED_LAYERS = 20  # An error names only this many, since a network can have hundreds.


class LayerAugmenter:
    """Draws a map over rows from a layer's activations and the labels, and applies it.

    Parameters
    ----------
    window
        The batch, with its labels as the hidden layers see them.
    rows
        The indices of the rows that take part, if not all of them do.
    """

    def __init__(
        self,
        augmenter: Augmenter,
        window: Window,
        generator: Generator | None,
        rows: Tensor | None = None,
    ) -> None:
        self.augmenter = augmenter
        self.window = window
        self.generator = generator
        self.rows = rows
        self.transform: Transform | None = None
        self.loss_weight: Tensor | None = None

    def mix(self, activations: Tensor) -> Tensor:
        if len(activations) != len(self.window.target):
            raise ValueError(
                f"A hidden layer needs one row per example, got {tuple(activations.shape)}."
            )
        return self._on_rows(self._draw, activations)

    def follow(self, values: Tensor) -> Tensor:
        """Move something that bypasses the layer. Before the draw, nothing has moved."""
        if self.transform is None:
            return values
        return self._on_rows(partial(over_rows, self.transform), values)

    def _draw(self, activations: Tensor) -> Tensor:
        count = len(activations)
        labels = self.window.labels if self.rows is None else self.window.labels[self.rows]
        joined = Window.join(activations.reshape(count, -1), labels.reshape(count, -1))
        joined = joined._replace(probabilistic=self.window.probabilistic)
        with full_precision(activations):
            moved, self.transform = self.augmenter.apply(joined, self.generator)
        self.loss_weight = moved.loss_weight
        mixed = moved.inputs.reshape(activations.shape).to(activations.dtype)
        if self.window.overlaps and not self.augmenter.traits.moves_labels:
            # Later steps hold earlier labels, and a row's own change would give them away.
            return activations + (mixed - activations).roll(1, dims=0)
        return mixed

    def _on_rows(self, change: Callable[[Tensor], Tensor], values: Tensor) -> Tensor:
        if self.rows is None:
            return change(values)
        if not len(self.rows):
            return values
        return values.index_copy(0, self.rows, change(values[self.rows]))


def over_rows(transform: Transform, values: Tensor) -> Tensor:
    """Apply a transform that mixes rows to any `(batch, ...)` tensor."""
    flat = values.reshape(len(values), -1, 1).to(torch.promote_types(values.dtype, torch.float32))
    with full_precision(values):
        moved = transform(Window(flat, flat.shape[1], flat.shape[1]))
    return moved.inputs.reshape(values.shape).to(values.dtype)


@dataclass(frozen=True)
class Site:
    """A place in a network where activations can be changed.

    Attributes
    ----------
    on_input
        Whether the activations are the layer's input, and not its output.
    bypass
        Hooks whatever goes around the layer, so that it follows a mixer.
    """

    layer: nn.Module
    on_input: bool = False
    batch_dim: int = 0
    bypass: Callable[[LayerAugmenter], list[RemovableHandle]] | None = None

    @contextmanager
    def changed(self, change: Callable[[Tensor], Tensor]) -> Iterator[None]:
        """Change the activations at the layer's first call, and fail if there is none."""
        called = False

        def hook(_: nn.Module, *values: Any) -> Any:
            nonlocal called
            if called:
                return None
            called = True
            first, *rest = values[-1] if isinstance(values[-1], tuple) else [values[-1]]
            first = change(first.movedim(self.batch_dim, 0)).movedim(0, self.batch_dim)
            return (first, *rest) if isinstance(values[-1], tuple) else first

        layer = self.layer
        register = layer.register_forward_pre_hook if self.on_input else layer.register_forward_hook
        with register(hook):
            yield
        if not called:
            raise ValueError(
                f"The {type(layer).__name__} that was named is never called: name a member of it."
            )

    @contextmanager
    def mixed(self, mixer: LayerAugmenter) -> Iterator[None]:
        with self.changed(mixer.mix), ExitStack() as hooks:
            for handle in self.bypass(mixer) if self.bypass else ():
                hooks.enter_context(handle)
            yield


def find_sites(
    places: Sequence[str], latent: dict[str, Site], others: dict[str, Site]
) -> list[Site | None]:
    """Expand names to sites, with None for the input."""
    sites: list[Site | None] = []
    for place in places:
        if place == INPUT:
            sites.append(None)
        elif place == LATENT and latent:
            sites += latent.values()
        elif site := latent.get(place) or others.get(place):
            sites.append(site)
        else:
            names = list(latent or others)
            listed = ", ".join(names[:LISTED_LAYERS])
            if len(names) > LISTED_LAYERS:
                listed += ", ..."
            raise ValueError(
                f"The model has no layer {place!r}. Its layers are: {listed or 'none'}."
            )
    return sites


def named_sites(layers: Iterable[tuple[str, nn.Module]]) -> dict[str, Site]:
    """Leave out recurrent layers: their state goes around their output."""
    return {
        name: Site(layer) for name, layer in layers if name and not isinstance(layer, nn.RNNBase)
    }
