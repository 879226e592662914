"""Stand-ins for a linear layer, with weights laid out once for the processor.

Each takes and returns float32, whatever it computes in. Their operators are private to torch, or
deprecated, so engine.backends.cpu.packed tries each class before it relies on it.
"""

import torch
from torch import Tensor, nn


class StandIn(nn.Module):
    """Subclasses define `__call__`, not `forward`: a module's checks for hooks would show in a step's time."""

    def __call__(self, x: Tensor) -> Tensor:
        raise NotImplementedError


class PlainLinear(StandIn):
    """In the precision of its weights. It works everywhere."""

    def __init__(self, weight: Tensor, bias: Tensor | None) -> None:
        super().__init__()
        self._weight = weight
        self._bias = bias

    def __call__(self, x: Tensor) -> Tensor:
        return nn.functional.linear(x.to(self._weight.dtype), self._weight, self._bias).float()


class OneDnnLinear(StandIn):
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


class Float16Linear(StandIn):
    """float16 in memory, float32 in the arithmetic, so nothing overflows."""

    def __init__(self, weight: Tensor, bias: Tensor | None) -> None:
        super().__init__()
        self._packed = torch.ops.quantized.linear_prepack_fp16(weight.float(), None if bias is None else bias.float())
        self._linear = torch.ops.quantized.linear_dynamic_fp16.default

    def __call__(self, x: Tensor) -> Tensor:
        return self._linear(x, self._packed)
