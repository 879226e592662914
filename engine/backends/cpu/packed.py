"""Floating point on a CPU: the same model, with stand-ins for its linear layers."""

import copy
import warnings
from collections.abc import Callable, Mapping
from functools import cache
from typing import TypeVar

import torch
from torch import Tensor, nn

from engine.backends.cpu.linears import Bfloat16Linear, Float16Linear, OneDnnLinear, PlainLinear, StandIn
from engine.models.protocol import Seq2Seq

Module = TypeVar("Module", bound=nn.Module)
LinearClass = Callable[[Tensor, Tensor | None], StandIn]  # of the weight and the bias
_LINEARS: dict[str, LinearClass] = {
    "float32": OneDnnLinear,
    "bfloat16": Bfloat16Linear,
    "float16": Float16Linear,
}


def has_fast_kernel(precision: str) -> bool:
    """Whether torch has it for this processor, and it computes rightly."""
    return _works(_LINEARS[precision], torch.backends.mkldnn.enabled)


def packed(model: Seq2Seq, precision: str) -> Seq2Seq:
    """A twin of the float32 `model`. It shares the weights of all but the layers that have a stand-in."""
    stand_ins: dict[nn.Module, StandIn] = {}
    linear_class = _LINEARS[precision] if has_fast_kernel(precision) else PlainLinear
    dtype = getattr(torch, precision)
    for module in model.modules():
        if isinstance(module, nn.Linear):
            stand_ins[module] = linear_class(module.weight.detach().to(dtype), _bias(module, dtype))
    return with_stand_ins(model, stand_ins)


def with_stand_ins(module: Module, stand_ins: Mapping[nn.Module, StandIn]) -> Module:
    """A shallow copy with children of its own, so that `module` keeps its layers."""
    twin = copy.copy(module)
    twin._modules = {
        name: stand_ins[child] if child in stand_ins else with_stand_ins(child, stand_ins)
        for name, child in module._modules.items()
        if child is not None
    }
    return twin


def _bias(linear: nn.Linear, dtype: torch.dtype) -> Tensor | None:
    return None if linear.bias is None else linear.bias.detach().to(dtype)


@cache
def _works(linear_class: LinearClass, onednn_enabled: bool) -> bool:
    """`onednn_enabled` is only part of the cache's key."""
    generator = torch.Generator().manual_seed(0)
    weight = torch.randn(32, 64, generator=generator)
    bias = torch.randn(32, generator=generator)
    x = torch.randn(2, 3, 64, generator=generator)
    try:
        with warnings.catch_warnings(action="ignore"):
            return torch.allclose(linear_class(weight, bias)(x), nn.functional.linear(x, weight, bias), atol=1.0)
    except (RuntimeError, AttributeError, NotImplementedError):
        return False
