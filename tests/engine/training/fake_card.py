"""A CUDA graph on the CPU. Like the real one, it replays the same operations on the same memory, and no Python."""

from contextlib import nullcontext
from types import SimpleNamespace

import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from engine.models.layers import CPU_NOISE
from engine.training import update


def tensors_in(value):
    return [each for each in tree_leaves(value) if isinstance(each, torch.Tensor)]


def memory_of(tensor):
    return tensor.untyped_storage().data_ptr()


class Recording(TorchDispatchMode):
    """It refuses each operation that a GPU would have to be waited for."""

    def __init__(self):
        super().__init__()
        self.calls = []
        self.is_broken = False
        self.made = set()
        self.before = {}  # what was changed of the memory that it didn't make

    def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
        kwargs = kwargs or {}
        if {torch.Tag.data_dependent_output, torch.Tag.dynamic_output_shape} & set(operation.tags):
            is_plain_index = operation is torch.ops.aten.index.Tensor and all(
                each.dtype == torch.long for each in tensors_in(args[1])
            )
            if not is_plain_index:
                self.is_broken = True
                raise RuntimeError(f"{operation} waits for the device")
        given = tensors_in((args, kwargs))
        if operation._schema.is_mutable:
            for each in given:
                if memory_of(each) not in self.made:
                    self.before.setdefault(memory_of(each), (each.untyped_storage(), each.untyped_storage().clone()))
        result = operation(*args, **kwargs)
        fresh = [x for x in tensors_in(result) if memory_of(x) not in map(memory_of, given)]
        self.made |= set(map(memory_of, fresh))
        if fresh or operation._schema.is_mutable:
            self.calls.append((operation, args, kwargs, result))
        return result


class FakeGraph:
    captures = replays = 0

    def capture_begin(self, pool, capture_error_mode):
        FakeGraph.captures += 1
        self._recording = Recording().__enter__()

    def capture_end(self):
        self._recording.__exit__(None, None, None)
        for storage, before in self._recording.before.values():  # a capture computes nothing
            storage.copy_(before)
        for *_, result in self._recording.calls:
            for each in tensors_in(result):
                if memory_of(each) in self._recording.made and each.is_floating_point():
                    each.data.fill_(torch.nan)
        if self._recording.is_broken:
            raise RuntimeError("CUDA error: operation failed due to a previous error during capture")

    def reset(self):
        del self._recording

    @torch.no_grad()
    def replay(self):
        FakeGraph.replays += 1
        for operation, args, kwargs, result in self._recording.calls:
            found = operation(*args, **kwargs | ({"generator": CPU_NOISE.get()} if "generator" in kwargs else {}))
            for kept, new in zip(tensors_in(result), tensors_in(found), strict=True):
                if kept is not new:
                    kept.data.copy_(new)


def pretend_card(monkeypatch):
    """Returns the list of what a failed capture put right."""
    mended = []
    generator = SimpleNamespace(clone_state=lambda: "untouched", graphsafe_set_state=mended.append)
    nothing = lambda *_: None  # noqa: E731
    stand_ins = {
        "CUDAGraph": FakeGraph,
        "current_device": lambda: 0,
        "default_generators": [generator],
        "mem_get_info": lambda _: (80, 80),
        "Stream": lambda _: object(),
        "stream": nullcontext,
        "device": nullcontext,
    }
    idle = "synchronize caching_allocator_alloc caching_allocator_delete graph_pool_handle empty_cache"
    for name, value in (dict.fromkeys(idle.split(), nothing) | stand_ins).items():
        assert hasattr(torch.cuda, name)
        monkeypatch.setattr(torch.cuda, name, value)
    for name in ("_cuda_endAllocateToPool", "_cuda_releasePool"):
        monkeypatch.setattr(torch._C, name, lambda *_, name=name: mended.append(name), raising=False)
    monkeypatch.setattr(update, "_is_card", lambda device: True)
    monkeypatch.setattr(FakeGraph, "captures", 0)
    monkeypatch.setattr(FakeGraph, "replays", 0)
    return mended
