"""Linear layers in integers. Integer sums are exact, so no order of adding can change them."""

from numba import float32

from engine.backends.cpu.instruction_sets import LANES, TILE_ROWS
from engine.backends.cpu.kernels.primitives import ISA, as_ints, is_given, kernel, lesser, prefetch, root, share
from engine.backends.cpu.kernels.tile import int8_tile, int16_tile
from engine.backends.cpu.kernels.vectors import (
    filled,
    larger,
    largest,
    load,
    load_ints,
    load_ints_less,
    load_some,
    smaller,
    store,
    store_bytes,
    store_int16,
    store_some,
    times_plus,
    total,
)
from engine.backends.cpu.operations import (
    INT16_LENGTH,
    INT16_PEAK,
    LEAST_SCALE,
    SPANS,
    Floats,
    Ints,
    Product,
    Quantise,
    Run,
)

_COLUMNS = ISA.tile_columns
_TILE = TILE_ROWS * _COLUMNS
_CACHED_WORDS = 2**16  # of inputs, which stay in the second-level cache while the weights pass by
_WORDS_AHEAD = 1024


@kernel
def quantise(op: Quantise, run: Run, part: int, scratch: Floats) -> None:
    first, last = share(run.rows, part, run.threads)
    in_bytes = is_given(op.zeros)
    depth = op.words * (4 if in_bytes else 2)
    spans = 1 if in_bytes else SPANS
    span = depth // spans
    for row in range(first, last):
        x = op.x + row * op.stride
        highs = lows = longest = filled(0.0)
        check = 0.0  # stays 0 unless some value is not a number
        for number in range(spans):
            squares = filled(0.0)
            for at in range(number * span, (number + 1) * span, LANES):
                values = load_some(x + at, op.width - at, 0.0)
                if is_given(op.smoothing):
                    values = values * load_some(op.smoothing + at, op.width - at, 0.0)
                store(scratch + at, values)
                squares = times_plus(values, values, squares)
                highs = larger(values, highs)
                lows = smaller(values, lows)
            length = root(total(squares))
            longest = larger(longest, length)
            check += 0 * length
        quantised = op.quantised + row * op.words
        if in_bytes:
            below = largest(0.0 - lows)
            scale = float32((largest(highs) + below) / 254 + LEAST_SCALE)  # one is spare: the zero is rounded too
            zero = int(below / scale + 0.5)
            op.zeros[row] = zero
            for at in range(0, depth, LANES):
                store_bytes(quantised + (at >> 2), times_plus(load(scratch + at), 1 / scale, zero))
        else:
            least_scales = larger(longest * (1 / INT16_LENGTH), larger(highs, 0.0 - lows) * (1 / INT16_PEAK))
            scale = float32(largest(least_scales) + LEAST_SCALE)
            for at in range(0, depth, LANES):
                store_int16(quantised + (at >> 1), load(scratch + at) * (1 / scale))
        op.scales[row] = scale + check


@kernel
def product(op: Product, run: Run, part: int, scratch: Floats) -> None:
    first, last = share((op.columns + _COLUMNS - 1) // _COLUMNS, part, run.threads)
    words = op.words
    span = words // SPANS
    sums = as_ints(scratch)  # [span, row, column]
    at_once = (_CACHED_WORDS // words // TILE_ROWS + 1) * TILE_ROWS
    start = 0
    while start < run.rows:
        end = lesser(start + at_once, run.rows)
        tiles = (end - start + TILE_ROWS - 1) // TILE_ROWS
        pace = (_COLUMNS + tiles - 1) // tiles
        for block in range(first, last):
            weights = op.weights + block * words * _COLUMNS
            # Several tiles share the fetching of the next block. A lone one fetches just ahead of itself.
            ahead = weights + (words * _COLUMNS if tiles > 1 else _WORDS_AHEAD)
            for row in range(start, end, TILE_ROWS):
                quantised = op.quantised + row * words
                for each in range(row, row + TILE_ROWS):  # so that the results needn't wait for their places
                    for lane in range(0, _COLUMNS, LANES):
                        prefetch(op.out + (each * op.columns + block * _COLUMNS + lane))
                if is_given(op.zeros):
                    int8_tile(sums, quantised, words, words, weights, ahead, pace)
                else:
                    for number in range(SPANS):
                        at = number * span
                        out = sums + number * _TILE
                        int16_tile(out, quantised + at, words, span, weights + at * _COLUMNS, ahead + at * pace, pace)
                ahead = ahead + words * pace
                for each in range(row, lesser(row + TILE_ROWS, end)):
                    _scale_back(op, sums + (each - row) * _COLUMNS, each, block * _COLUMNS)
        start = end


@kernel
def _scale_back(op: Product, sums: Ints, row: int, first_column: int) -> None:
    out = op.out + row * op.columns
    scale = op.scales[row]
    for lane in range(0, _COLUMNS, LANES):
        at = first_column + lane
        own = sums + lane
        if is_given(op.zeros):
            values = load_ints_less(own, op.column_sums + at, op.zeros[row])
        else:
            values = load_ints(own) + load_ints(own + _TILE) + load_ints(own + 2 * _TILE) + load_ints(own + 3 * _TILE)
        values = times_plus(values * scale, load(op.column_scales + at), load(op.bias + at))
        if op.adds:
            values = values + load_some(out + at, op.columns - at, 0.0)
        store_some(out + at, op.columns - at, values)
