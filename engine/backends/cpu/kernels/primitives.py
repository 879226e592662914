"""The operations that numba is taught: records, pointers, atomic counters, and a SIMD vector of 16 floats.

LLVM splits a vector over as many registers as a processor needs. Nothing is left to the compiler's choice of order, so
a sum is the same wherever its row stands.
"""

import math
import operator
import os
from collections.abc import Callable, Iterable, Sequence
from typing import Any, TypeAlias

from llvmlite import ir
from numba import njit, types
from numba.core import cgutils
from numba.core.typing.templates import ConcreteTemplate, infer_global
from numba.extending import lower_builtin, models, register_model

from engine.backends.cpu.instruction_sets import INSTRUCTION_SETS, KERNELS_VARIABLE, LANES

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


_FLOATS = ir.VectorType(ir.FloatType(), LANES)
_SHORTS = ir.VectorType(ir.IntType(16), LANES)
_INTS = ir.VectorType(I32, LANES)
_ROUNDER = 1.5 * 2**23  # added to a float, it leaves the nearest integer in the low bits


class _VectorType(types.Type):
    pass


@register_model(_VectorType)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, numba_type: Any) -> None:
        super().__init__(manager, numba_type, _FLOATS)


VECTOR = _VectorType("vector")
_PAIRS = VECTOR(VECTOR, VECTOR), VECTOR(VECTOR, FLOAT), VECTOR(FLOAT, VECTOR)


def shuffle(builder: Builder, one: Value, other: Value, lanes: Iterable[int]) -> Value:
    chosen = list(lanes)
    return builder.shuffle_vector(one, other, ir.VectorType(I32, len(chosen))(chosen))


def spread(builder: Builder, value: Value, lanes: int = LANES) -> Value:
    """A number in every lane. A vector stays as it is."""
    if isinstance(value.type, ir.VectorType):
        return value
    first = builder.insert_element(ir.VectorType(value.type, lanes)(None), value, I32(0))
    return shuffle(builder, first, first, [0] * lanes)


def read(builder: Builder, pointer: Value, kind: ir.Type) -> Value:
    return builder.load(builder.bitcast(pointer, kind.as_pointer()), align=1)


def write(builder: Builder, pointer: Value, value: Value) -> None:
    builder.store(value, builder.bitcast(pointer, value.type.as_pointer()), align=1)


def _all(value: float, kind: ir.VectorType = _FLOATS) -> Value:
    return kind([value] * LANES)


def _arithmetic(instruction: str) -> Callable[..., Value]:
    return lambda builder, one, other: getattr(builder, instruction)(spread(builder, one), spread(builder, other))


for _name, _instruction in {"add": "fadd", "sub": "fsub", "mul": "fmul", "truediv": "fdiv"}.items():
    define(getattr(operator, _name), _arithmetic(_instruction), *_PAIRS)


@primitive(VECTOR(FLOAT))
def filled(builder: Builder, value: Value) -> Value:
    return spread(builder, value)


@primitive(VECTOR(VECTOR, VECTOR, VECTOR), VECTOR(VECTOR, FLOAT, VECTOR), VECTOR(VECTOR, FLOAT, FLOAT))
def times_plus(builder: Builder, *values: Value) -> Value:
    return call(builder, "llvm.fmuladd.v16f32", _FLOATS, *(spread(builder, value) for value in values))


@primitive(*_PAIRS)
def larger(builder: Builder, one: Value, other: Value) -> Value:
    """`other` where either is not a number."""
    one, other = spread(builder, one), spread(builder, other)
    return builder.select(builder.fcmp_ordered(">", one, other), one, other)


@primitive(*_PAIRS)
def smaller(builder: Builder, one: Value, other: Value) -> Value:
    """`other` where either is not a number."""
    one, other = spread(builder, one), spread(builder, other)
    return builder.select(builder.fcmp_ordered("<", one, other), one, other)


@primitive(VECTOR(VECTOR))
def magnitude(builder: Builder, x: Value) -> Value:
    return call(builder, "llvm.fabs.v16f32", _FLOATS, x)


@primitive(VECTOR(VECTOR))
def nearest(builder: Builder, x: Value) -> Value:
    """The nearest whole numbers, of small ones."""
    return builder.fsub(builder.fadd(x, _all(_ROUNDER)), _all(_ROUNDER))


@primitive(VECTOR(VECTOR))
def pair_sums(builder: Builder, x: Value) -> Value:
    return builder.fadd(x, shuffle(builder, x, x, (lane ^ 1 for lane in range(LANES))))


@primitive(VECTOR(VECTOR))
def exp(builder: Builder, x: Value) -> Value:
    """Right to about 2e-7 of itself. It is 0 below e^-60, since numbers very near zero slow a processor down."""
    bounded = smaller(builder, _all(80.0), larger(builder, _all(-80.0), x))
    shifted = times_plus(builder, bounded, _all(1 / math.log(2)), _all(_ROUNDER))
    twos = builder.fsub(shifted, _all(_ROUNDER))
    rest = bounded
    for part in (355 / 512, math.log(2) - 355 / 512):  # the first multiplies exactly
        rest = times_plus(builder, twos, _all(-part), rest)
    series = _all(1 / math.factorial(6))
    for power in reversed(range(6)):
        series = times_plus(builder, series, rest, _all(1 / math.factorial(power)))
    exponent = builder.shl(builder.add(builder.bitcast(shifted, _INTS), _all(127, _INTS)), _all(23, _INTS))
    result = builder.fmul(series, builder.bitcast(exponent, _FLOATS))
    return builder.select(builder.fcmp_ordered("<", x, _all(-60.0)), _all(0.0), result)


def _folded(builder: Builder, x: Value, combine: Callable[[Value, Value], Value]) -> Value:
    while (count := x.type.count) > 1:
        x = combine(shuffle(builder, x, x, range(count // 2)), shuffle(builder, x, x, range(count // 2, count)))
    return builder.extract_element(x, I32(0))


@primitive(FLOAT(VECTOR))
def total(builder: Builder, x: Value) -> Value:
    return _folded(builder, x, builder.fadd)


@primitive(FLOAT(VECTOR))
def largest(builder: Builder, x: Value) -> Value:
    return _folded(builder, x, lambda one, other: larger(builder, one, other))


@primitive(types.boolean(VECTOR, FLOAT))
def any_above(builder: Builder, x: Value, floor: Value) -> Value:
    above = builder.bitcast(builder.fcmp_ordered(">", x, spread(builder, floor)), ir.IntType(LANES))
    return builder.icmp_unsigned("!=", above, above.type(0))


@primitive(types.void(FLOATS, VECTOR, VECTOR, VECTOR, VECTOR))
def store_totals(builder: Builder, pointer: Value, *vectors: Value) -> None:
    """The totals of four vectors, which share their shuffles."""

    def halved(one: Value, other: Value, run: int, lanes: int) -> Value:
        """Adds the two halves of each `run` of lanes."""
        firsts = [lane for lane in range(lanes) if lane % run < run // 2]
        seconds = [lane + run // 2 for lane in firsts]
        return builder.fadd(shuffle(builder, one, other, firsts), shuffle(builder, one, other, seconds))

    x = halved(halved(vectors[0], vectors[1], 16, 32), halved(vectors[2], vectors[3], 16, 32), 8, 32)
    x = halved(x, x, 4, 16)
    write(builder, pointer, halved(x, x, 2, 8))


@primitive(VECTOR(FLOATS))
def load(builder: Builder, pointer: Value) -> Value:
    return read(builder, pointer, _FLOATS)


@primitive(types.void(FLOATS, VECTOR))
def store(builder: Builder, pointer: Value, x: Value) -> None:
    write(builder, pointer, x)


def _first_lanes(builder: Builder, count: Value) -> Value:
    return builder.icmp_signed("<", _INTS(list(range(LANES))), spread(builder, builder.trunc(count, I32)))


@primitive(VECTOR(FLOATS, INT, FLOAT))
def load_some(builder: Builder, pointer: Value, count: Value, filler: Value) -> Value:
    """At most `count` floats, then `filler`."""
    with builder.if_else(builder.icmp_signed(">=", count, count.type(LANES)), likely=True) as (if_whole, otherwise):
        with if_whole:
            whole = read(builder, pointer, _FLOATS), builder.block
        with otherwise:
            arguments = pointer, I32(4), _first_lanes(builder, count), spread(builder, filler)
            part = call(builder, "llvm.masked.load.v16f32.p0", _FLOATS, *arguments), builder.block
    either = builder.phi(_FLOATS)
    either.add_incoming(*whole)
    either.add_incoming(*part)
    return either


@primitive(types.void(FLOATS, INT, VECTOR))
def store_some(builder: Builder, pointer: Value, count: Value, x: Value) -> None:
    with builder.if_else(builder.icmp_signed(">=", count, count.type(LANES)), likely=True) as (if_whole, otherwise):
        with if_whole:
            write(builder, pointer, x)
        with otherwise:
            call(
                builder, "llvm.masked.store.v16f32.p0", ir.VoidType(), x, pointer, I32(4), _first_lanes(builder, count)
            )


def _rounded(builder: Builder, x: Value) -> Value:
    """Only the low 22 bits of each lane mean anything."""
    return builder.bitcast(builder.fadd(x, _all(_ROUNDER)), _INTS)


@primitive(types.void(INTS, VECTOR))
def store_int16(builder: Builder, pointer: Value, x: Value) -> None:
    write(builder, pointer, builder.trunc(_rounded(builder, x), _SHORTS))


@primitive(types.void(INTS, VECTOR))
def store_bytes(builder: Builder, pointer: Value, x: Value) -> None:
    write(builder, pointer, builder.trunc(_rounded(builder, x), ir.VectorType(ir.IntType(8), LANES)))


@primitive(VECTOR(INTS))
def load_int16(builder: Builder, pointer: Value) -> Value:
    return builder.sitofp(read(builder, pointer, _SHORTS), _FLOATS)


@primitive(VECTOR(FLOATS))
def load_bfloat16(builder: Builder, pointer: Value) -> Value:
    return builder.bitcast(builder.shl(builder.zext(read(builder, pointer, _SHORTS), _INTS), _all(16, _INTS)), _FLOATS)


@primitive(VECTOR(INTS))
def load_ints(builder: Builder, pointer: Value) -> Value:
    return builder.sitofp(read(builder, pointer, _INTS), _FLOATS)


@primitive(VECTOR(INTS, INTS, types.int32))
def load_ints_less(builder: Builder, pointer: Value, others: Value, times: Value) -> Value:
    """ints − times × others, exact until it becomes floats."""
    less = builder.mul(read(builder, others, _INTS), spread(builder, times))
    return builder.sitofp(builder.sub(read(builder, pointer, _INTS), less), _FLOATS)
