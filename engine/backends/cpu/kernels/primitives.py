"""How numba is taught new operations, and those on addresses: records, pointers and atomic counters."""

import operator
import os
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

from llvmlite import ir
from numba import njit, types
from numba.core import cgutils
from numba.core.typing.templates import ConcreteTemplate, infer_global
from numba.extending import lower_builtin

from engine.backends.cpu.instruction_sets import INSTRUCTION_SETS, KERNELS_VARIABLE

ISA = INSTRUCTION_SETS[os.environ[KERNELS_VARIABLE]]
INT = types.int64
FLOAT = types.float32
FLOATS = types.CPointer(FLOAT)
INTS = types.CPointer(types.int32)
LONGS = types.CPointer(INT)
_POINTERS = {"float32": FLOATS, "int32": INTS, "int64": LONGS}
I32 = ir.IntType(32)
I64 = ir.IntType(64)
BYTES = ir.IntType(8).as_pointer()
Builder: TypeAlias = ir.IRBuilder
Value = Any  # of LLVM while code is being written, and of numba inside a kernel

# A kernel can't raise or allocate, so the compiled code needs nothing of Python or numba.
kernel: Callable[[Callable[..., Any]], Any] = njit(error_model="numpy", no_cpython_wrapper=True, no_cfunc_wrapper=True)


def _declare(function: object, signatures: Sequence[Any]) -> None:
    template = type("Primitive", (ConcreteTemplate,), {"key": function, "cases": signatures})
    infer_global(function, types.Function(template))


def define(function: object, emit: Callable[..., Value], *signatures: Any) -> None:
    """Inside kernels, `function` becomes the instructions that `emit(builder, *arguments)` writes."""

    def lower(context: Any, builder: Builder, signature: Any, arguments: Any) -> Value:
        result = emit(builder, *arguments)
        return context.get_dummy_value() if signature.return_type == types.void else result

    _declare(function, signatures)
    for signature in signatures:
        lower_builtin(function, *signature.args)(lower)


def primitive(*signatures: Any) -> Callable[[Callable[..., Value]], Any]:
    """The function writes instructions. A kernel calls it without the builder."""

    def decorate(emit: Callable[..., Value]) -> Any:
        define(emit, emit, *signatures)
        return emit

    return decorate


def call(builder: Builder, name: str, returns: ir.Type, *arguments: Value) -> Value:
    """One of LLVM's intrinsics."""
    kind = ir.FunctionType(returns, [argument.type for argument in arguments])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), arguments)


def record_type(record: Any) -> Any:
    """numba's type for one of the records in `operations`."""
    numbers = {int: INT, float: FLOAT}
    fields = [numbers.get(hint) or _POINTERS[hint.__metadata__[0]] for hint in record.__annotations__.values()]
    return types.NamedTuple(fields, record)


def reader(record: Any) -> Any:
    """A primitive that reads such a record from its address."""
    fields = record_type(record)

    def read(words: Value) -> None:
        raise NotImplementedError

    def lower(context: Any, builder: Builder, signature: Any, arguments: Any) -> Value:
        places = (builder.gep(arguments[0], [I64(number)]) for number in range(len(fields)))
        typed = (context.get_value_type(field).as_pointer() for field in fields)
        values = [builder.load(builder.bitcast(*pair)) for pair in zip(places, typed, strict=True)]
        return context.make_tuple(builder, fields, values)

    _declare(read, [fields(LONGS)])
    lower_builtin(read, LONGS)(lower)
    return read


_ALL_POINTERS = FLOATS, INTS, LONGS
define(operator.add, lambda builder, at, by: builder.gep(at, [by]), *(each(each, INT) for each in _ALL_POINTERS))


@primitive(*(types.boolean(each) for each in _ALL_POINTERS))
def is_given(builder: Builder, pointer: Value) -> Value:
    return cgutils.is_not_null(builder, pointer)


@primitive(*(types.void(each) for each in _ALL_POINTERS))
def prefetch(builder: Builder, pointer: Value) -> None:
    """Into the second-level cache. The address needn't be valid."""
    call(builder, "llvm.prefetch.p0", ir.VoidType(), builder.bitcast(pointer, BYTES), I32(0), I32(2), I32(1))


@primitive(INTS(FLOATS))
def as_ints(builder: Builder, pointer: Value) -> Value:
    return builder.bitcast(pointer, I32.as_pointer())


@primitive(INT(INT, INT))
def lesser(builder: Builder, one: Value, other: Value) -> Value:
    return builder.select(builder.icmp_signed("<", one, other), one, other)


@primitive(FLOAT(FLOAT))
def root(builder: Builder, x: Value) -> Value:
    """numba's `math.sqrt` calls the C library."""
    return call(builder, "llvm.sqrt.f32", x.type, x)


@primitive(INT(LONGS))
def count_up(builder: Builder, counter: Value) -> Value:
    """Returns the count before."""
    return builder.atomic_rmw("add", counter, I64(1), "acq_rel")


@primitive(INT(LONGS))
def count_of(builder: Builder, counter: Value) -> Value:
    return builder.load_atomic(counter, "acquire", 8)


@primitive(types.void())
def pause(builder: Builder) -> None:
    """Within a loop that waits for another thread."""
    if ISA.features:
        call(builder, "llvm.x86.sse2.pause", ir.VoidType())


@kernel
def share(total: int, part: int, parts: int) -> tuple[int, int]:
    """Where one of `parts` even shares of `total` things starts and ends."""
    return total * part // parts, total * (part + 1) // parts
