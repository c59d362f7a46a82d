"""Many copies of one network as one, with each member's rows after the last one's.

The network's own `forward` runs as it is, since it treats rows apart. Only its layers with weights
are replaced, by batched products that give each member's rows that member's weights.
"""

import copy
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import accumulate

import torch
from torch import Tensor, nn

# Vector units and BLAS round the ragged end of an array differently. With each member's rows and
# weights in whole blocks, its result does not depend on its place in the stack.
BLOCK = 32
CLIP_EPSILON = 1e-6  # As in torch's clip_grad_norm_, so that a member is clipped as a lone fit is.
Weights = dict[str, Tensor]
Rule = Callable[..., Tensor]


def in_blocks(count: int) -> int:
    """Round a count up to whole blocks."""
    return -(-count // BLOCK) * BLOCK


def per_member(x: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
    """Scale and shift the last dimensions of `x`, by `(members, ...)` weights."""
    grouped = x.reshape(len(weight), -1, *weight.shape[1:]) * weight[:, None]
    return (grouped if bias is None else grouped + bias[:, None]).view(x.shape)


def _linear(layer: nn.Linear, weights: Weights, x: Tensor) -> Tensor:
    rows = x.reshape(len(weights["weight"]), -1, layer.in_features)
    output = torch.baddbmm(weights["bias"][:, None], rows, weights["weight"].mT)
    return output.view(*x.shape[:-1], -1)


def _convolution(layer: nn.Conv1d, weights: Weights, x: Tensor) -> Tensor:
    (size,) = layer.kernel_size
    (dilation,) = layer.dilation
    weight = weights["weight"]
    steps = x.shape[2] - dilation * (size - 1)
    by_channel = x.unflatten(0, (len(weight), -1)).transpose(1, 2)
    taps = torch.cat([by_channel.narrow(3, tap * dilation, steps) for tap in range(size)], dim=1)
    output = torch.baddbmm(weights["bias"][..., None], weight.mT.flatten(2), taps.flatten(2))
    return output.unflatten(2, (-1, steps)).transpose(1, 2).contiguous().flatten(0, 1)


def _layer_norm(layer: nn.LayerNorm, weights: Weights, x: Tensor) -> Tensor:
    normed = nn.functional.layer_norm(x, layer.normalized_shape, eps=layer.eps)
    return per_member(normed, weights["weight"], weights.get("bias")) if weights else normed


RULES: dict[type, Rule] = {nn.Linear: _linear, nn.Conv1d: _convolution, nn.LayerNorm: _layer_norm}


def rule_for(layer: nn.Module) -> Rule | None:
    """How to run a layer for all members at once, if it is one of torch's plain ones."""
    forward = type(layer).forward
    found = (rule for kind, rule in RULES.items() if forward is kind.forward)  # type: ignore[attr-defined]
    return None if nn.utils.parametrize.is_parametrized(layer) else next(found, None)


class Stack:
    """Holds every member's weights as one row of `weights`, so one update serves them all.

    Attributes
    ----------
    network
        A copy of the first member, which takes all members' rows.
    layers
        Each layer's `(members, ...)` views of `weights`, by the layer's name and then their own.
    masks
        The dropout masks of the next forward pass, in the order of their use.
    """

    def __init__(self, members: Sequence[nn.Module], device: torch.device) -> None:
        self.network = copy.deepcopy(members[0]).to(device)
        self.masks: Iterator[Tensor] = iter(())
        template = dict(self.network.named_parameters())
        sizes = [in_blocks(value.numel()) for value in template.values()]
        self._places = {
            name: (start, value.shape)
            for (name, value), start in zip(template.items(), accumulate([0, *sizes]), strict=False)
        }
        self.weights = next(iter(template.values())).new_zeros(len(members), sum(sizes))
        self.weights.grad = torch.zeros_like(self.weights)
        self.layers: dict[str, Weights] = {}
        self._trained: list[Tensor] = []
        self._gradients: list[Tensor] = []
        self._frozen: list[Tensor] = []
        self._unused: list[Tensor] = []
        stacked = [dict(member.named_parameters()) for member in members]
        for name, value in template.items():
            view = self._view(self.weights, name)
            view.copy_(torch.stack([parameters[name].detach() for parameters in stacked]))
            # `data` shares the memory, but is a leaf whose history the optimiser does not touch.
            leaf = view.data.requires_grad_(value.requires_grad)
            owner, _, weight_name = name.rpartition(".")
            self.layers.setdefault(owner, {})[weight_name] = leaf
            if value.requires_grad:
                self._trained.append(leaf)
                self._gradients.append(self._view(self.weights.grad, name))
            else:
                self._frozen.append(leaf)
        for name, layer in self.network.named_modules():
            if rule := rule_for(layer):
                layer.forward = partial(rule, layer, self.layers.get(name, {}))
            elif isinstance(layer, nn.Dropout):
                layer.forward = partial(self._dropout, layer)  # type: ignore[method-assign]

    def backward(self, losses: Tensor, clip_norm: float | None = None) -> None:
        """Set the gradient of each member's weights from its own loss, and clip it on its own."""
        found = torch.autograd.grad(losses.sum(), self._trained, allow_unused=True)
        used = [place for place, gradient in enumerate(found) if gradient is not None]
        torch._foreach_copy_([self._gradients[i] for i in used], [found[i] for i in used])
        self._unused = [self._trained[i] for i, gradient in enumerate(found) if gradient is None]
        if clip_norm and (gradient := self.weights.grad) is not None:
            norms = gradient.norm(dim=1, keepdim=True)
            gradient *= (clip_norm / (norms + CLIP_EPSILON)).clamp_max(1)

    @torch.no_grad()
    def step(self, optimiser: torch.optim.Optimizer) -> None:
        """Update the weights. As in a lone fit, those with no gradient do not decay."""
        decays = optimiser.defaults["weight_decay"] > 0
        idle = self._frozen + self._unused if decays else []
        before = [weight.clone() for weight in idle]
        optimiser.step()
        for weight, kept in zip(idle, before, strict=True):
            weight.copy_(kept)

    @torch.no_grad()
    def copy_to(self, member: nn.Module, row: Tensor) -> None:
        """Give an ordinary network one row of weights."""
        for name, value in member.named_parameters():
            if value.requires_grad:
                value.copy_(self._view(row[None], name)[0])

    def _view(self, rows: Tensor, name: str) -> Tensor:
        start, shape = self._places[name]
        flat = rows[:, start : start + shape.numel()]
        if len(shape) < 2:
            return flat.unflatten(1, shape)
        # Transposed, as the products read it and as their gradients come.
        return flat.unflatten(1, (*shape[:-2], shape[-1], shape[-2])).mT

    def _dropout(self, layer: nn.Dropout, x: Tensor) -> Tensor:
        return x * next(self.masks) if layer.training and layer.p else x
