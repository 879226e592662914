"""Floating point on a CPU: the same model, with its linear layers' weights packed once for the processor.

Each layer takes and returns float32, whatever it computes in. Their operators are private to torch, or deprecated,
so each class is tried before it is relied on.
"""

import warnings
from collections.abc import Callable
from functools import cache

import torch
from torch import Tensor, nn

from engine.backends.base import PackedLinear, PlainLinear, with_linears
from engine.models.protocol import Seq2Seq
from engine.models.weights import weight_in


class OneDnnLinear(PackedLinear):
    """In float32."""

    def __init__(self, weight: Tensor, bias: Tensor | None) -> None:
        super().__init__()
        if not torch.backends.mkldnn.enabled:
            raise RuntimeError("oneDNN is switched off")
        self._packed = torch.ops.mkldnn._reorder_linear_weight(weight, 4)  # laid out for 4 rows: a beam
        self._bias = bias
        self._linear = torch.ops.mkldnn._linear_pointwise.default

    def __call__(self, x: Tensor) -> Tensor:
        return self._linear(x, self._packed, self._bias, "none", [], "")


class Bfloat16Linear(OneDnnLinear):
    def __init__(self, weight: Tensor, bias: Tensor | None) -> None:
        super().__init__(weight.bfloat16(), None if bias is None else bias.bfloat16())

    def __call__(self, x: Tensor) -> Tensor:
        return self._linear(x.bfloat16(), self._packed, self._bias, "none", [], "").float()


class Float16Linear(PackedLinear):
    """float16 in memory, float32 in the arithmetic, so nothing overflows."""

    def __init__(self, weight: Tensor, bias: Tensor | None) -> None:
        super().__init__()
        self._packed = torch.ops.quantized.linear_prepack_fp16(weight.float(), None if bias is None else bias.float())
        self._linear = torch.ops.quantized.linear_dynamic_fp16.default

    def __call__(self, x: Tensor) -> Tensor:
        return self._linear(x, self._packed)


_MOST_COPIED = 2**29  # a model of more weights computes in float32 straight from its file
LinearClass = Callable[[Tensor, Tensor | None], PackedLinear]  # of the weight and the bias
_LINEARS: dict[str, LinearClass] = {
    "float32": OneDnnLinear,
    "bfloat16": Bfloat16Linear,
    "float16": Float16Linear,
}


def has_fast_kernel(precision: str) -> bool:
    """Whether torch has it for this processor, and it computes rightly."""
    return _works(_LINEARS[precision], torch.backends.mkldnn.enabled)


def packed(model: Seq2Seq, precision: str) -> Seq2Seq:
    """A copy of the float32 `model`, which shares the weights of all but its linear layers."""
    if precision == "float32" and sum(map(Tensor.numel, model.parameters())) > _MOST_COPIED:
        return model
    linears: dict[nn.Module, PackedLinear] = {}
    linear_class = _LINEARS[precision] if has_fast_kernel(precision) else PlainLinear
    dtype = getattr(torch, precision)
    for module in model.modules():
        if isinstance(module, nn.Linear):
            linears[module] = linear_class(weight_in(module, dtype), _bias(module, dtype))
    return with_linears(model, linears)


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
