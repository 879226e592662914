"""Data parallelism: the processes that train one run together: one, or those that `torchrun` started."""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from datetime import timedelta

import torch
import torch.distributed as distributed
from torch import Tensor

from engine.system.hardware import choose_device


@dataclass(frozen=True)
class ProcessGroup:
    device: torch.device
    rank: int = 0
    size: int = 1

    @property
    def is_leader(self) -> bool:
        """Only the leader writes to the run folder."""
        return self.rank == 0

    @contextmanager
    def on(self, device_name: str) -> Iterator["ProcessGroup"]:
        """The same group on that device. Each of several processes takes a GPU of its own."""
        device = choose_device(device_name)
        if device.type != "cuda" or self.size == 1:
            yield replace(self, device=device)
            return
        own = choose_device(f"cuda:{os.environ['LOCAL_RANK']}")
        with torch.cuda.device(own):
            yield replace(self, device=own)

    def broadcast(self, *values: float) -> list[float]:
        """The leader's `values`, so that clocks and stop requests never set the group apart."""
        if self.size == 1:
            return list(values)
        shared = torch.tensor(values, dtype=torch.float64)
        distributed.broadcast(shared, 0)
        return shared.tolist()

    def wait_for_leader(self) -> None:
        self.broadcast(0)

    def sum_in_place(self, tensors: Sequence[Tensor]) -> None:
        """All-reduce: each becomes the sum of every process's."""
        self._exchange(tensors, distributed.all_reduce)

    def copy_from_leader(self, tensors: Sequence[Tensor]) -> None:
        self._exchange(tensors, lambda joined: distributed.broadcast(joined, 0))

    @torch.no_grad()
    def _exchange(self, tensors: Sequence[Tensor], collective: Callable[[Tensor], object]) -> None:
        if self.size > 1:
            joined = torch.cat([each.flatten() for each in tensors])
            collective(joined)
            for each, part in zip(tensors, joined.split([each.numel() for each in tensors]), strict=True):
                each.copy_(part.view_as(each))


@contextmanager
def join_process_group() -> Iterator[ProcessGroup]:
    """On the CPU at first: the run folder names the device, and the leader may still be making it."""
    cpu = torch.device("cpu")
    if int(os.environ.get("WORLD_SIZE", 1)) == 1:
        yield ProcessGroup(cpu)
        return
    backend = "cpu:gloo,cuda:nccl" if torch.cuda.is_available() and distributed.is_nccl_available() else "gloo"
    # The others wait while the leader prepares a large corpus.
    distributed.init_process_group(backend, timeout=timedelta(hours=3))
    try:
        group = ProcessGroup(cpu, distributed.get_rank(), distributed.get_world_size())
        group.wait_for_leader()
        yield group
    finally:
        distributed.destroy_process_group()
