"""The stand-in for a linear layer on the compiled kernels, in int16 or int8."""

import numpy as np
import torch
from torch import Tensor, nn

from engine.backends.cpu.linears import StandIn
from engine.backends.kernels.program import Kernels
from engine.backends.kernels.weights import IntegerWeights, WeightMemory
from engine.models.protocol import Seq2Seq

_SAMPLED_ROWS = 512
_LEAST_SHARE = 1e-3  # of the largest size: keeps a balance finite


class IntegerLinear(StandIn):
    """Each row of the input has a scale of its own, so its result is the same in any company."""

    def __init__(self, weights: IntegerWeights) -> None:
        super().__init__()
        self.weights = weights

    def __call__(self, x: Tensor) -> Tensor:
        program, out = self.weights.program_for(x)
        program.run()
        return out


def integer_linears(model: Seq2Seq, kernels: Kernels, dtype: torch.dtype) -> dict[nn.Module, StandIn]:
    """A stand-in for each linear layer. The output layer's logits are right up to a constant in each row."""
    gains = {
        linear: norm.get_parameter("weight").detach() for norm, readers in model.norm_folds() for linear in readers
    }
    stand_ins: dict[nn.Module, StandIn] = {}
    memory = WeightMemory()
    for linear in model.modules():
        if isinstance(linear, nn.Linear):
            weight = linear.weight.detach()
            bias = None if linear.bias is None else linear.bias.detach()
            # numpy adds in one order, however many threads there are.
            sample = weight[:: len(weight) // _SAMPLED_ROWS + 1].numpy()
            # What all the tokens' weights share would use up most of their bits, and softmax ignores it.
            centre = sample.mean(0) if linear is model.output else None
            balance = _balance(sample if centre is None else sample - centre, gains.get(linear))
            weights = IntegerWeights(
                kernels, dtype, weight, bias, balance, None if centre is None else torch.tensor(centre), memory
            )
            stand_ins[linear] = IntegerLinear(weights)
    return stand_ins


def _balance(weight: np.ndarray, gains: Tensor | None) -> Tensor:
    """Rounding costs least when an input and its weights are alike in size. A norm's `gains` tell the inputs' sizes."""
    ratios = _bounded(np.sqrt(np.square(weight).mean(0)))
    if gains is not None:
        ratios /= _bounded(np.abs(gains.numpy()))
    return torch.tensor(np.sqrt(ratios))


def _bounded(sizes: np.ndarray) -> np.ndarray:
    return np.maximum(sizes, _LEAST_SHARE * sizes.max() or 1)
