"""Each step's best continuations, and the array namespace that the search's bookkeeping uses."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

Array = Any  # numpy's or torch's: see `ArrayNamespace`
_BLOCK = 64


class ArrayNamespace:
    """On a CPU numpy's arrays, whose small calls cost far less than torch's. A GPU keeps its own, so as not to wait."""

    def __init__(self, device: torch.device) -> None:
        self._device = device
        self.in_numpy = device.type == "cpu"
        self.library: Any = np if self.in_numpy else torch

    def array(self, values: np.ndarray) -> Array:
        return values if self.in_numpy else torch.from_numpy(values).to(self._device)

    def tensor(self, values: Array) -> Tensor:
        return torch.from_numpy(values) if self.in_numpy else values

    def fetched(self, values: Array) -> np.ndarray:
        return values if self.in_numpy else values.cpu().numpy()

    def ban(self, log_probs: Tensor, tokens: Array) -> Tensor:
        """In place, in `log_probs` [sentence, beam, vocab]."""
        if not self.in_numpy:
            return log_probs.index_fill_(2, tokens, -torch.inf)
        log_probs.numpy()[:, :, tokens] = -np.inf
        return log_probs


class Extensions(NamedTuple):
    """The 2 × beam best continuations of each sentence, best first. Each is [sentence, rank]."""

    log_probs: Array
    token_log_probs: Array
    tokens: Array
    parents: Array  # the beam each one continues


Ranker = Callable[[Array, Tensor], Extensions]


def best_extensions(so_far: Array, log_probs: Tensor) -> Extensions:
    """Rank the continuations of beams with log P `so_far` [sentence, beam] by `log_probs` [sentence, beam, vocab]."""
    _, beam, vocab = log_probs.shape
    each = min(2 * beam, vocab)
    token_log_probs, tokens = top_k(log_probs, each)  # [sentence, beam, each]
    totals, order = (torch.as_tensor(so_far).unsqueeze(2) + token_log_probs).flatten(1).topk(2 * beam)
    fields = totals, token_log_probs.flatten(1).gather(1, order), tokens.flatten(1).gather(1, order), order // each
    return Extensions(*(field.numpy() if isinstance(so_far, np.ndarray) else field for field in fields))


def top_k(values: Tensor, k: int) -> tuple[Tensor, Tensor]:
    """`values.topk(k)`, several times faster on a CPU: the best k lie in the k blocks with the best maxima."""
    size = values.shape[-1]
    whole = size // _BLOCK * _BLOCK
    if not values.is_cpu or whole < 4 * k * _BLOCK:
        return values.topk(k)
    blocks = values[..., :whole].unflatten(-1, (-1, _BLOCK)).amax(-1).topk(k, sorted=False).indices
    places = (blocks.unsqueeze(-1) * _BLOCK + torch.arange(_BLOCK)).flatten(-2)
    if whole < size:
        places = torch.cat([places, torch.arange(whole, size).expand(*places.shape[:-1], -1)], -1)
    best, order = values.gather(-1, places).topk(k)
    return best, places.gather(-1, order)
