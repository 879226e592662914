"""The inner loop of a product: a tile of rows by one block of columns, with every sum in a register.

A word is 32 bits: two int16, or four bytes. Each round multiplies one word of each row by that word of each column.
"""

from collections.abc import Callable, Iterator

from llvmlite import ir
from numba import types
from numba.core import cgutils

from engine.backends.cpu.instruction_sets import TILE_ROWS
from engine.backends.cpu.kernels.primitives import (
    I32,
    I64,
    INT,
    INTS,
    ISA,
    Builder,
    Value,
    call,
    prefetch,
    primitive,
    read,
    shuffle,
    spread,
    write,
)

_LANES = ISA.register_lanes
_WORDS = ir.VectorType(I32, _LANES)
_SHORTS = ir.VectorType(ir.IntType(16), 2 * _LANES)
_BYTES = ir.VectorType(ir.IntType(8), 4 * _LANES)
_WORDS_IN_LINE = 16
_COLUMNS = range(0, ISA.tile_columns, _LANES)
_HAS_SMALL_TILE = ISA.name == "avx2"  # whose loop's own instructions, and their order, show in its speed
_UNROLL = 4 if _HAS_SMALL_TILE else 1  # of the loop
_PAIRS_OF_SHORTS = {"avx512": "llvm.x86.avx512.pmaddw.d.512", "avx2": "llvm.x86.avx2.pmadd.wd"}
_PAIRS_OF_BYTES = {"avx512": "llvm.x86.avx512.pmaddubs.w.512", "avx2": "llvm.x86.avx2.pmadd.ub.sw"}
_SIGNATURE = types.void(INTS, INTS, INT, INT, INTS, INTS, INT)
Accumulate = Callable[[Builder, Value, Value, Value], Value]  # the new sums, of sums, inputs and weights
Terms = Iterator[tuple[Value, list[tuple[Value, Value]]]]  # a row's inputs, and the place and weights of each sum


def _add_int16(builder: Builder, sums: Value, inputs: Value, weights: Value) -> Value:
    if ISA.name == "vnni":
        return call(builder, "llvm.x86.avx512.vpdpwssd.512", _WORDS, sums, inputs, weights)
    shorts = [builder.bitcast(each, _SHORTS) for each in (inputs, weights)]
    if ISA.name in _PAIRS_OF_SHORTS:
        return builder.add(sums, call(builder, _PAIRS_OF_SHORTS[ISA.name], _WORDS, *shorts))
    products = builder.mul(*(builder.sext(each, ir.VectorType(I32, 2 * _LANES)) for each in shorts))
    evens, odds = (shuffle(builder, products, products, range(first, 2 * _LANES, 2)) for first in (0, 1))
    return builder.add(sums, builder.add(evens, odds))


def _add_int8(builder: Builder, sums: Value, inputs: Value, weights: Value) -> Value:
    """The inputs are unsigned."""
    if ISA.name == "vnni":
        return call(builder, "llvm.x86.avx512.vpdpbusd.512", _WORDS, sums, inputs, weights)
    if ISA.name in _PAIRS_OF_BYTES:
        # This saturates at 16 bits. The weights were rounded so that no pair of products gets there.
        name = _PAIRS_OF_BYTES[ISA.name]
        pairs = call(builder, name, _SHORTS, builder.bitcast(inputs, _BYTES), builder.bitcast(weights, _BYTES))
        return _add_int16(builder, sums, pairs, _SHORTS([1] * _SHORTS.count))
    inputs = builder.bitcast(inputs, _SHORTS)
    weights = builder.bitcast(weights, _SHORTS)
    eight = _SHORTS([8] * _SHORTS.count)
    for shift in (eight, _SHORTS(None)):  # the low byte of each int16, then the high one
        unsigned = builder.lshr(builder.shl(inputs, shift), eight)
        sums = _add_int16(builder, sums, unsigned, builder.ashr(builder.shl(weights, shift), eight))
    return sums


def _tile(
    accumulate: Accumulate,
    lines: int,  # of the processor's cache, which each iteration fetches
    builder: Builder,
    out: Value,  # [row, column]
    quantised: Value,  # [row, stride]
    stride: Value,
    words: Value,  # whole iterations
    weights: Value,  # [words, column]
    ahead: Value,  # weights to fetch meanwhile
    pace: Value,  # how many words of them in each round
) -> None:
    sums = [[cgutils.alloca_once_value(builder, _WORDS(None)) for _ in _COLUMNS] for _ in range(TILE_ROWS)]
    rows = [builder.gep(quantised, [builder.mul(stride, I64(row))]) for row in range(TILE_ROWS)]
    with cgutils.for_range_slice(builder, I64(0), words, I64(_UNROLL)) as (first, _):
        coming = builder.gep(ahead, [builder.mul(first, pace)])
        for line in range(lines):
            prefetch(builder, builder.gep(coming, [I64(line * _WORDS_IN_LINE)]))
        terms = _terms(builder, rows, weights, first, sums)
        (_add_staggered if _HAS_SMALL_TILE else _add_at_once)(accumulate, builder, terms)
    for row, own in enumerate(sums):
        for number, each in enumerate(own):
            write(builder, builder.gep(out, [I64(row * ISA.tile_columns + number * _LANES)]), builder.load(each))


def _terms(builder: Builder, rows: list[Value], weights: Value, first: Value, sums: list[list[Value]]) -> Terms:
    """Those of one iteration, loaded as they are asked for."""
    for later in range(_UNROLL):
        word = builder.add(first, I64(later))
        here = builder.gep(weights, [builder.mul(word, I64(ISA.tile_columns))])
        loaded = [read(builder, builder.gep(here, [I64(column)]), _WORDS) for column in _COLUMNS]
        for start, own in zip(rows, sums, strict=True):
            inputs = spread(builder, builder.load(builder.gep(start, [word])), _LANES)
            yield inputs, list(zip(own, loaded, strict=True))


def _add_at_once(accumulate: Accumulate, builder: Builder, terms: Terms) -> None:
    for inputs, pairs in terms:
        for place, weights in pairs:
            builder.store(accumulate(builder, builder.load(place), inputs, weights), place)


def _add_staggered(accumulate: Accumulate, builder: Builder, terms: Terms) -> None:
    """A row's products are added after the next row's are made. In that order, fewer additions hold up a multiplier."""

    def add(products: list[tuple[Value, Value]]) -> None:
        for place, product in products:
            builder.store(_pinned(builder, builder.add(builder.load(place), product)), place)

    waiting: list[tuple[Value, Value]] = []
    for inputs, pairs in terms:
        made = [(place, _pinned(builder, accumulate(builder, _WORDS(None), inputs, each))) for place, each in pairs]
        add(waiting)
        waiting = made
    add(waiting)


def _pinned(builder: Builder, value: Value) -> Value:
    """An empty instruction, which keeps LLVM from changing the order."""
    return builder.asm(ir.FunctionType(_WORDS, [_WORDS]), "", "=x,0", [value], side_effect=True)


def _call_tile(accumulate: Accumulate, lines: int, builder: Builder, *arguments: Value) -> None:
    """As a function of its own, so that the loops around it take none of its registers."""
    kind = ir.FunctionType(ir.VoidType(), [argument.type for argument in arguments])
    function = ir.Function(builder.module, kind, builder.module.get_unique_name(f"tile{accumulate.__name__}"))
    function.attributes.add("noinline")
    inside = ir.IRBuilder(function.append_basic_block())
    _tile(accumulate, lines, inside, *function.args)
    inside.ret_void()
    builder.call(function, arguments)


def _call_by_pace(accumulate: Accumulate, builder: Builder, *arguments: Value) -> None:
    """Fetching costs time too, so a tile that has little to fetch does less of it."""
    pace = arguments[-1]
    with builder.if_else(builder.icmp_signed("<=", pace, I64(_WORDS_IN_LINE // _UNROLL))) as (
        if_slow,
        otherwise,
    ):
        with if_slow:
            _call_tile(accumulate, 1, builder, *arguments)
        with otherwise:
            _call_tile(accumulate, _UNROLL * ISA.tile_columns // _WORDS_IN_LINE, builder, *arguments)


@primitive(_SIGNATURE)
def int16_tile(builder: Builder, *arguments: Value) -> None:
    _call_by_pace(_add_int16, builder, *arguments)


@primitive(_SIGNATURE)
def int8_tile(builder: Builder, *arguments: Value) -> None:
    _call_by_pace(_add_int8, builder, *arguments)
