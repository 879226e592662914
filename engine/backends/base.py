"""What the back ends share: the base of their models, and which networks their kernels can stand for."""

import copy
from collections.abc import Iterable, Mapping
from typing import Any, TypeVar

import torch
from torch import Tensor, nn

from engine.models.config import Head, Kind, LayerConfig, ModelConfig
from engine.models.decoder_only import CausalAttention, CausalLayer, DecoderOnly, RopeTable
from engine.models.encoder_decoder import EncoderDecoder
from engine.models.layers import DecoderLayer, EncoderLayer, FeedForward, MultiHeadAttention
from engine.models.protocol import Seq2Seq
from engine.models.tap import Tap
from engine.models.weights import FrozenLinear, MappedLinear
from engine.search.decoder import Backend

ACTIVATIONS = ("relu", "swish", "gelu", "gelu_new")
HeadsOff = dict[tuple[Kind, int], Tensor]  # by kind and layer: int32 [head], 1 for a head that is off
Module = TypeVar("Module", bound=nn.Module)

_BLOCKS = {
    EncoderLayer,
    DecoderLayer,
    CausalLayer,
    MultiHeadAttention,
    CausalAttention,
    FeedForward,
    RopeTable,
    nn.Identity,
}
# What a family may redefine, since the kernels call the network for it, or don't replace it.
_HOOKS = {"add_positions", "look_up_source", "position_bias", "norm_folds", "attention_blocks"}


class FastModel(Seq2Seq, Backend):
    """A back end's form of a `network`, which supplies embeddings and positions, and serves the taps."""

    slowdown: str | None = None  # why it decodes more slowly than its device allows

    def __init__(self, network: Seq2Seq) -> None:
        super().__init__()
        self.network = network
        self.config = network.config
        self.embedding = network.embedding
        self.output = network.output

    @property
    def source_pad_id(self) -> int:
        return self.network.source_pad_id

    def features(self, source: Tensor, inputs: Tensor, tap: Tap | None = None) -> Tensor:
        return self.network.features(source, inputs, tap)


class PackedLinear(nn.Module):
    """Subclasses define `__call__`, not `forward`: a module's checks for hooks would show in a step's time."""

    def __call__(self, x: Tensor) -> Tensor:
        raise NotImplementedError


class PlainLinear(PackedLinear):
    """In the precision of its weights. It works everywhere."""

    def __init__(self, weight: Tensor, bias: Tensor | None) -> None:
        super().__init__()
        self._weight = weight
        self._bias = bias

    def __call__(self, x: Tensor) -> Tensor:
        return nn.functional.linear(x.to(self._weight.dtype), self._weight, self._bias).float()


def with_linears(module: Module, linears: Mapping[Any, PackedLinear]) -> Module:
    """A shallow copy with children of its own, so that `module` keeps its layers."""
    clone = copy.copy(module)
    clone._modules = {
        name: linears[child] if child in linears else with_linears(child, linears)
        for name, child in module._modules.items()
        if child is not None
    }
    return clone


def is_standard(network: Seq2Seq) -> bool:
    """Whether it is made of the shared blocks, and runs them in the usual way. Anything else may compute anything."""
    if not isinstance(network, EncoderDecoder | DecoderOnly):
        return False
    base = EncoderDecoder if isinstance(network, EncoderDecoder) else DecoderOnly
    methods = (name for name in dir(base) if name[:2] != "__" and name not in _HOOKS and callable(getattr(base, name)))
    if any(getattr(type(network), name) != getattr(base, name) or name in vars(network) for name in methods):
        return False
    layers = [*network.decoder, *getattr(network, "encoder", ())]
    others = [network.output, network.decoder_norm, getattr(network, "encoder_norm", network.decoder_norm)]
    return (
        all(_is_known(part) for module in (*layers, *others) for part in module.modules())
        and all(_is_implemented(layer.config, isinstance(network, DecoderOnly)) for layer in layers)
        and (getattr(network, "output_scale", 1) == 1 or type(network.decoder_norm) is not nn.Identity)
    )


def _is_implemented(config: LayerConfig, is_causal: bool) -> bool:
    return (
        config.activation in ACTIVATIONS
        and (config.rope is not None or not config.qk_norm)
        and (config.pre_norm or not config.sandwich_norm)
        and (is_causal or not (config.rope or config.window or config.sandwich_norm))
        and (not config.qk_norm or config.norm == "rms")
    )


def _is_known(part: nn.Module) -> bool:
    if part._forward_hooks or part._forward_pre_hooks:
        return False
    if type(part) in (nn.LayerNorm, nn.RMSNorm):
        return part.weight is not None and part.eps is not None
    return type(part) in _BLOCKS or type(part) in (nn.Linear, FrozenLinear, MappedLinear, nn.ParameterList)


def heads_off(config: ModelConfig, off: Iterable[Head]) -> HeadsOff:
    switches: HeadsOff = {}
    for kind, layer, head in (name for each in off for name in config.names_of(each)):
        config.require_head(Head(kind, layer, head))
        heads = config.attention_grids[kind].heads
        switches.setdefault((kind, layer), torch.zeros(heads, dtype=torch.int32))[head] = 1
    return switches
