"""Quantised linear layers: weights in int16 or int8, with a scale for each column, in the order that a tile reads them.

SmoothQuant (Xiao et al., 2023) moves size between inputs and weights, so that both round well.
"""

from collections.abc import Sequence
from typing import cast

import numpy as np
import torch
from torch import Tensor, nn

from engine.backends.base import PackedLinear
from engine.backends.cpu.instruction_sets import LANES
from engine.backends.cpu.operations import SPANS, Pack, Product, Quantise
from engine.backends.cpu.program import Kernels, Program, rounded_up
from engine.models.protocol import Seq2Seq
from engine.models.weights import weight_parts

_FLOATS_AT_ONCE = 2**18  # few enough to stay in the processor's cache
_BLOCK_WORDS = 2**24
_LINE_WORDS = 16
_SAMPLED_ROWS = 512
_LEAST_SHARE = 1e-3  # of the largest size: keeps a SmoothQuant factor finite


class WeightMemory:
    """Keeps a model's layers together in large blocks. For those, numpy asks for huge pages, which read faster."""

    def __init__(self) -> None:
        self._free = torch.empty(0, dtype=torch.int32)

    def take(self, words: int) -> Tensor:
        """`words` fill whole lines of the processor's cache. What is never taken costs nothing."""
        if words > len(self._free):
            block = torch.from_numpy(np.empty(max(words, _BLOCK_WORDS) + _LINE_WORDS, np.int32))
            self._free = block[-block.data_ptr() // block.itemsize % _LINE_WORDS :]
        taken = self._free[:words]
        self._free = self._free[words:]
        return taken


class IntegerWeights:
    """Computes (x × smoothing) @ ((weight − centre) / smoothing).T + bias, in `dtype`: int16 or int8."""

    def __init__(
        self,
        kernels: Kernels,
        dtype: torch.dtype,
        weight: Tensor | Sequence[Tensor],  # [column, input], or its parts, one under the other
        bias: Tensor | None = None,
        smoothing: Tensor | None = None,  # [input]: SmoothQuant's factors
        centre: Tensor | None = None,
        memory: WeightMemory | None = None,
    ) -> None:
        self.kernels = kernels
        self.centre = centre
        parts = [weight] if isinstance(weight, Tensor) else weight
        self.columns = sum(map(len, parts))
        self.inputs = parts[0].shape[1]
        self._in_bytes = dtype == torch.int8
        self._smoothing = None if smoothing is None else smoothing.contiguous()
        block = kernels.isa.tile_columns
        columns = rounded_up(self.columns, block)
        self._depth = rounded_up(self.inputs, SPANS * LANES)
        self._words = self._depth * dtype.itemsize // 4
        size = columns * self._words
        quantised = torch.empty(size, dtype=torch.int32) if memory is None else memory.take(size)
        self._quantised = quantised.view(-1, self._words, block)
        self._quantised[-1] = 0
        self._scales = torch.zeros(columns, dtype=torch.float32)
        self._sums = torch.zeros(columns, dtype=torch.int32)
        self._bias = torch.zeros(columns, dtype=torch.float32)
        if bias is not None:
            self._bias[: self.columns] = bias
        self._pack(parts, centre, torch.ones(self.inputs) if smoothing is None else 1 / smoothing)

    def _pack(self, parts: Sequence[Tensor], centre: Tensor | None, factors: Tensor) -> None:
        """The kernel reads float32 and bfloat16 where they lie. Any other type is widened a slice at a time."""
        column = 0
        for part in parts:
            is_bfloat16 = part.dtype == torch.bfloat16 and self.inputs % LANES == 0
            is_ready = part.is_contiguous() and (is_bfloat16 or part.dtype == torch.float32)
            for rows in [part] if is_ready else part.split(rounded_up(_FLOATS_AT_ONCE // self.inputs + 1, LANES)):
                x = (rows if is_bfloat16 else rows.float()).contiguous()
                places = self._words, column, self._quantised, self._scales, self._sums
                program = Program(self.kernels, len(rows))
                pack = Pack(x, self.inputs, is_bfloat16, centre, factors, self._in_bytes, *places)
                program.add(pack, scratch=4 * self._words + LANES * (self._words + LANES))
                program.run()
                column += len(rows)

    def plan(self, program: Program, x: Tensor, out: Tensor, adds: bool = False) -> None:
        """Have `program` write to `out` [row, column], or add to it. `x` [row, input] may have further columns."""
        quantised = program.buffer("quantised", self._words, torch.int32)
        scales = program.buffer("scales", 1)
        zeros = program.buffer("zeros", 1, torch.int32) if self._in_bytes else None
        program.add(
            Quantise(x, x.shape[-1], self.inputs, self._smoothing, quantised, self._words, scales, zeros), self._depth
        )
        weights = self._quantised, self._scales, self._sums, self._bias
        program.add(Product(quantised, self._words, scales, zeros, *weights, self.columns, out, adds))

    def program_for(self, x: Tensor) -> tuple[Program, Tensor]:
        """With the tensor [..., column] that it will fill, from `x` [..., input]."""
        if x.shape[-1] != self.inputs or not x.is_cpu:
            raise ValueError(f"expected {self.inputs} inputs on the CPU, not {x.shape[-1]} on {x.device}")
        out = torch.empty(*x.shape[:-1], self.columns, dtype=torch.float32)
        program = Program(self.kernels, x.numel() // self.inputs)
        self.plan(program, x.float().contiguous(), out)
        return program, out


class IntegerLinear(PackedLinear):
    """Each row of the input has a scale of its own, so its result is the same in any company."""

    def __init__(self, weights: IntegerWeights) -> None:
        super().__init__()
        self.weights = weights

    def __call__(self, x: Tensor) -> Tensor:
        program, out = self.weights.program_for(x)
        program.run()
        centre = self.weights.centre
        return out if centre is None else out.add_((x * centre).sum(-1, keepdim=True))


def weights_in(linear: nn.Module) -> IntegerWeights:
    return cast(IntegerLinear, linear).weights


def integer_linears(model: Seq2Seq, kernels: Kernels, dtype: torch.dtype) -> dict[nn.Module, PackedLinear]:
    """A quantised form of each linear layer."""
    gains = {
        linear: norm.get_parameter("weight").detach() for norm, readers in model.norm_folds() for linear in readers
    }
    linears: dict[nn.Module, PackedLinear] = {}
    memory = WeightMemory()
    for linear in model.modules():
        if isinstance(linear, nn.Linear):
            parts = weight_parts(linear)
            bias = None if linear.bias is None else linear.bias.detach()
            # numpy adds in one order, however many threads there are.
            sample = torch.cat([part[:: linear.out_features // _SAMPLED_ROWS + 1] for part in parts]).float().numpy()
            # What all the tokens' weights share would use up most of their bits, and softmax ignores it.
            centre = sample.mean(0) if linear is model.output else None
            smoothing = _smoothing(sample if centre is None else sample - centre, gains.get(linear))
            weights = IntegerWeights(
                kernels, dtype, parts, bias, smoothing, None if centre is None else torch.tensor(centre), memory
            )
            linears[linear] = IntegerLinear(weights)
    return linears


def _smoothing(weight: np.ndarray, gains: Tensor | None) -> Tensor:
    """SmoothQuant's factors, at a strength of one half. A norm's `gains` tell the inputs' sizes."""
    ratios = _bounded(np.sqrt(np.einsum("ij,ij->j", weight, weight) / len(weight)))
    if gains is not None:
        ratios /= _bounded(np.abs(gains.numpy()))
    return torch.tensor(np.sqrt(ratios))


def _bounded(sizes: np.ndarray) -> np.ndarray:
    return np.maximum(sizes, _LEAST_SHARE * sizes.max() or 1)
