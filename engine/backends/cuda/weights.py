"""A network's weights on a card, held once: in their file's size, or in int8 while the network stays on the host."""

from collections.abc import Iterator

import torch
from torch import Tensor, nn

from engine.backends.base import PackedLinear, with_linears
from engine.models.protocol import Seq2Seq
from engine.models.weights import weight_parts

_WEIGHTS_AT_ONCE = 2**24


def move_to_card(network: Seq2Seq, device: torch.device) -> Seq2Seq:
    """In place. Matrices in bfloat16 become float16, which the kernels share. No weight moves by more than 3e-8."""
    network.to(device)
    for matrix in network.parameters():
        if matrix.dtype == torch.bfloat16 and (half := matrix.data.half()).sum(dtype=torch.float32).isfinite():
            matrix.data = half
    return network


class Int8Linear(PackedLinear):
    """Weight-only quantisation, with a scale for each column. torch computes with it in float32, a slice at a time."""

    def __init__(self, linear: nn.Linear, device: torch.device) -> None:
        super().__init__()
        self._at_once = max(1, _WEIGHTS_AT_ONCE // linear.in_features)
        self.quantised = torch.empty(linear.out_features, linear.in_features, dtype=torch.int8, device=device)
        self.scales = torch.empty(linear.out_features, dtype=torch.float32, device=device)
        self.bias = None if linear.bias is None else linear.bias.detach().to(device, torch.float32)
        start = 0
        for rows in self._slices(*weight_parts(linear)):
            rows = rows.to(device).float()
            scales = self.scales[start : start + len(rows)].copy_(rows.abs().amax(1).clamp(min=1e-20) / 127)
            self.quantised[start : start + len(rows)] = (rows / scales[:, None]).round_()
            start += len(rows)

    def __call__(self, x: Tensor) -> Tensor:
        y = torch.cat([x @ rows.float().T for rows in self._slices(self.quantised)], -1) * self.scales
        return y if self.bias is None else y + self.bias

    def _slices(self, *parts: Tensor) -> Iterator[Tensor]:
        return (rows for part in parts for rows in part.split(self._at_once))


def in_int8(network: Seq2Seq, device: torch.device) -> Seq2Seq:
    """A copy on `device`. `network` stays where it is."""
    linears = {each: Int8Linear(each, device) for each in network.modules() if isinstance(each, nn.Linear)}
    copy = with_linears(network, linears)
    moved = {each: each.detach().to(device) for each in (*copy.parameters(), *copy.buffers())}
    for module in copy.modules():  # each still shares these two tables with its original
        own = module._parameters.items()
        module._parameters = {name: None if each is None else nn.Parameter(moved[each], False) for name, each in own}
        module._buffers = {name: None if each is None else moved[each] for name, each in module._buffers.items()}
    return copy
