"""The hidden layers of Darts' networks, each with whatever bypasses it."""

from collections.abc import Callable
from functools import partial
from typing import Any

from darts import models
from torch import Tensor, nn
from torch.utils.hooks import RemovableHandle

from darts_cz.training.hooks import LATENT, LayerAugmenter, Site, named_sites

Sites = dict[str, Site]


def check_has_layers(model: Any, layers: set[str]) -> None:
    finder = _finder(model)
    if layers and finder is _no_hidden_layer:
        raise ValueError(f"{type(model).__name__} has no hidden layer: where can only be 'input'.")
    if LATENT in layers and finder is None:
        raise ValueError(
            f"The hidden layers of {type(model).__name__} are not known: in place of 'latent', "
            "give their names in its module's named_modules()."
        )


def sites_of(model: Any, module: nn.Module) -> tuple[Sites, Sites]:
    """Return the sites that "latent" stands for, and any others that can be named."""
    finder = _finder(model)
    known = finder(module) if finder else {}
    # In a known network, any other layer has something around it that would not follow.
    return known, {} if known else named_sites(module.named_modules())


def _residual_stacks(module: Any, layers: str) -> Sites:
    """N-BEATS and NHiTS, whose residual and running forecast go around each block."""
    blocks = list(dict.fromkeys(block for stack in module.stacks for block in stack.blocks))
    names = {layer: name for name, layer in module.named_modules()}
    return {
        names[layer]: Site(layer, bypass=partial(_carry_around, blocks[: index + 1]))
        for index, block in enumerate(blocks)
        for layer in getattr(block, layers)
        if isinstance(layer, nn.Linear)
    }


def _carry_around(blocks: list[nn.Module], mixer: LayerAugmenter) -> list[RemovableHandle]:
    earlier: list[Tensor] = []
    carried = False

    def after_block(_: nn.Module, inputs: tuple[Tensor], outputs: tuple[Tensor, Tensor]) -> Any:
        nonlocal carried
        backcast, forecast = outputs
        if mixer.transform is None:
            earlier.append(forecast)
        if mixer.transform is None or carried:  # An interpretable block is called again.
            return None
        carried = True
        # The stack subtracts the backcast from its own residual, and adds to its own forecast.
        (residual,) = inputs
        running = sum(earlier, forecast.new_zeros(forecast.shape))
        backcast = backcast + residual - mixer.follow(residual)
        return backcast, forecast + mixer.follow(running) - running

    return [block.register_forward_hook(after_block) for block in blocks]


def _input_follows(
    layer: nn.Module, batch_dim: int, mixer: LayerAugmenter
) -> list[RemovableHandle]:
    def follow(_: nn.Module, inputs: tuple[Tensor]) -> Tensor:
        return mixer.follow(inputs[0].movedim(batch_dim, 0)).movedim(0, batch_dim)

    return [layer.register_forward_pre_hook(follow)]


def _members(module: Any, name: str, stop: int | None = None) -> Sites:
    return {f"{name}.{i}": Site(layer) for i, layer in enumerate(getattr(module, name)[:stop])}


def _input_of(module: Any, name: str, **options: Any) -> Sites:
    # A user's own recurrent module need not have Darts' layers.
    found = hasattr(module, name)
    return {name: Site(getattr(module, name), on_input=True, **options)} if found else {}


def _transformer(module: Any) -> Sites:
    # The embedding's second call takes the start token and the labels, for teacher forcing.
    bypass = partial(_input_follows, module.encoder, 1)
    return {"transformer.encoder": Site(module.transformer.encoder, batch_dim=1, bypass=bypass)}


def _no_hidden_layer(_: Any) -> Sites:
    return {}


_FINDERS: dict[type, Callable[[Any], Sites]] = {
    models.NBEATSModel: partial(_residual_stacks, layers="fc_stack"),
    models.NHiTSModel: partial(_residual_stacks, layers="layers"),
    models.TCNModel: partial(_members, name="res_blocks", stop=-1),  # The last is the output.
    models.RNNModel: partial(_input_of, name="V"),
    models.BlockRNNModel: partial(_input_of, name="fc"),
    models.TransformerModel: _transformer,
    models.TFTModel: partial(_input_of, name="output_layer"),
    models.TiDEModel: lambda module: _input_of(
        module, "temporal_decoder", bypass=partial(_input_follows, module.lookback_skip, 0)
    ),
    models.TSMixerModel: partial(_members, name="conditional_mixer"),
    models.DLinearModel: _no_hidden_layer,
    models.NLinearModel: _no_hidden_layer,
}


def _finder(model: Any) -> Callable[[Any], Sites] | None:
    return next((finder for known, finder in _FINDERS.items() if isinstance(model, known)), None)
