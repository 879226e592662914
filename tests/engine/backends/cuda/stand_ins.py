"""What a card would enforce, on a CPU."""

from types import SimpleNamespace

import numpy as np
import torch
from torch.utils._python_dispatch import TorchDispatchMode, _disable_current_modes, _get_current_dispatch_mode
from torch.utils._pytree import tree_leaves

_HOST_DATA = (
    "lift_fresh",
    "nonzero",
    "masked_select",
    "unique",
)  # copied from the host, or of a shape that it must read


class Tape(TorchDispatchMode):
    def __init__(self):
        super().__init__()
        self.calls = []

    def __torch_dispatch__(self, operator, types, arguments=(), keywords=None):
        result = operator(*arguments, **keywords or {})
        assert all(isinstance(each, torch.Tensor) for each in tree_leaves(result)), f"{operator} waits for the device"
        assert not any(name in str(operator) for name in _HOST_DATA), f"{operator} can't be captured"
        self.calls.append((operator, arguments, keywords or {}, result))
        return result


def replayed(calls):
    for operator, arguments, keywords, result in calls:
        for old, new in zip(tree_leaves(result), tree_leaves(operator(*arguments, **keywords)), strict=True):
            assert old is None or old.shape == new.shape
            if old is not None and old.data_ptr() != new.data_ptr():
                old.copy_(new)


def taped(step):
    """Stands in for CUDA's capture, and is as strict: a replay runs no Python of the step, on the same addresses."""
    with Tape() as tape:
        output = step()
    return lambda: (replayed(tape.calls), output)[1]


class Interpreter:
    """Triton's, with each access held to the kernel's own tensors, and each launch put on the tape that is running."""

    def __init__(self, monkeypatch):
        from triton.runtime import interpreter

        from engine.backends.cuda import kernels

        self._spans = np.zeros((2, 0), np.uint64)
        builder, run = interpreter.interpreter_builder, interpreter.InterpretedFunction.run
        load, store = builder.create_masked_load, builder.create_masked_store

        def launch(kernel, *arguments, **options):
            tensors = [each for each in arguments if isinstance(each, torch.Tensor)]
            assert all(each.is_contiguous() for each in tensors)
            self._spans = np.array([(each.data_ptr(), each.data_ptr() + each.nbytes) for each in tensors], np.uint64).T
            if tape := _get_current_dispatch_mode():
                tape.calls.append((launch, (kernel, *arguments), options, None))
            with _disable_current_modes():
                run(kernel, *arguments, **options)

        monkeypatch.setattr(interpreter.InterpretedFunction, "run", launch)
        monkeypatch.setattr(
            builder, "create_masked_load", lambda at, mask, *rest: load(self._held(at, mask), mask, *rest)
        )
        monkeypatch.setattr(
            builder, "create_masked_store", lambda at, x, mask, *rest: store(self._held(at, mask), x, mask, *rest)
        )
        # It would patch its language anew in each call of a kernel or a helper, which is most of its time.
        self._patches = [interpreter._patch_lang(each.fn) for each in (kernels.linear, interpreter.tl.sum)]
        monkeypatch.setattr(interpreter, "_patch_lang", lambda _: SimpleNamespace(restore=lambda: None))

    def close(self):
        for patch in reversed(self._patches):
            patch.restore()

    def _held(self, pointers, mask):
        used = pointers.data[np.broadcast_to(mask.data, pointers.data.shape).astype(bool)]
        if used.size:
            assert ((self._spans[0] <= used.min()) & (used.max() < self._spans[1])).any(), "out of bounds"
        return pointers
