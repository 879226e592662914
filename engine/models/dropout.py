"""Dropout that is cheap on a CPU."""

from contextvars import ContextVar

import torch
from torch import Tensor, nn

# Passes that run side by side each draw from a generator of their own. None is torch's global one.
CPU_NOISE: ContextVar[torch.Generator | None] = ContextVar("CPU_NOISE", default=None)


def dropout(x: Tensor, rate: float, training: bool) -> Tensor:
    if not training or rate == 0:
        return x
    if not x.is_cpu:
        return nn.functional.dropout(x, rate)
    # torch draws one random number an element; one 64-bit draw serves four here.
    words = torch.empty((x.numel() + 3) // 4, dtype=torch.int64).random_(-(2**63), None, generator=CPU_NOISE.get())
    noise = words.view(torch.int16)[: x.numel()].view(x.shape).float()
    return x * noise.ge_(round(rate * 2**16) - 2**15).div_(1 - rate).to(x.dtype)
