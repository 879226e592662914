"""A network's weights: drawn afresh, or restored from a file."""

from collections.abc import Mapping
from pkgutil import resolve_name
from typing import Any, overload

import torch
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode

from engine.models.config import EncoderConfig, ModelConfig, Seq2SeqConfig
from engine.models.families import families
from engine.models.protocol import Network, Seq2Seq, TextEncoder
from engine.system.errors import ModelError


@overload
def new_model(config: Seq2SeqConfig) -> Seq2Seq: ...
@overload
def new_model(config: EncoderConfig) -> TextEncoder: ...
def new_model(config: ModelConfig) -> Network:
    """A model with fresh weights, drawn from torch's global generator."""
    model = _network_class(config)(config)
    for module in model.modules():
        if isinstance(module, nn.Linear):
            nn.init.xavier_uniform_(module.weight)
            if module.bias is not None:
                nn.init.zeros_(module.bias)
    for module in model.modules():  # after the linear layers, since one of them is tied to it
        if isinstance(module, nn.Embedding):
            nn.init.normal_(module.weight, std=config.d_model**-0.5)
            if module.padding_idx is not None:
                nn.init.zeros_(module.weight[module.padding_idx])
    return model


def _network_class(config: ModelConfig) -> type[Network]:
    return resolve_name(families()[config.family].network)


def weights_of(model: nn.Module) -> dict[str, Tensor]:
    """Each parameter once: a tied one goes under its first name."""
    return {name: parameter.detach() for name, parameter in model.named_parameters()}


class _SkipInitialisation(TorchFunctionMode):
    """Random numbers on the meta device would import torch's compiler, which takes seconds."""

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if getattr(func, "__module__", None) == "torch.nn.init":
            return args[0] if args else kwargs["tensor"]
        return func(*args, **(kwargs or {}))


def empty_model(config: ModelConfig) -> Network:
    """The shape alone: its parameters hold no memory."""
    network_class = _network_class(config)  # first, so that its module isn't imported onto the meta device
    with torch.device("meta"), _SkipInitialisation():
        return network_class(config)


@overload
def restore_model(config: Seq2SeqConfig, weights: Mapping[str, Tensor]) -> Seq2Seq: ...
@overload
def restore_model(config: EncoderConfig, weights: Mapping[str, Tensor]) -> TextEncoder: ...
@overload
def restore_model(config: ModelConfig, weights: Mapping[str, Tensor]) -> Network: ...
def restore_model(config: ModelConfig, weights: Mapping[str, Tensor]) -> Network:
    """A float32 model around `weights`, which are not copied."""
    model = empty_model(config)
    restored: dict[int, nn.Parameter] = {}
    for name, empty in model.named_parameters():
        if name not in weights:
            raise ModelError(f"its weights lack {name}")
        if weights[name].shape != empty.shape:
            found = list(weights[name].shape)
            expected = list(empty.shape)
            raise ModelError(f"{name} has the shape {found}, but the config calls for {expected}")
        restored[id(empty)] = nn.Parameter(weights[name].float())
    tied = {name: restored[id(empty)] for name, empty in model.named_parameters(remove_duplicate=False)}
    if extra := weights.keys() - tied.keys():
        raise ModelError(f"its config has no place for {min(extra)}")
    model.load_state_dict(tied, assign=True)
    return model.eval()
