"""Linear layers in integers. Integer sums are exact, so no order of adding can change them."""

from numba import float32

from engine.backends.cpu.instruction_sets import LANES, TILE_ROWS
from engine.backends.cpu.kernels.primitives import (
    ISA,
    as_ints,
    filled,
    is_given,
    kernel,
    larger,
    largest,
    lesser,
    load,
    load_bfloat16,
    load_ints,
    load_ints_less,
    load_some,
    magnitude,
    nearest,
    pair_sums,
    prefetch,
    root,
    share,
    smaller,
    store,
    store_bytes,
    store_int16,
    store_some,
    times_plus,
    total,
)
from engine.backends.cpu.kernels.tile import int8_tile, int16_tile
from engine.backends.cpu.operations import (
    INT16_LENGTH,
    INT16_PEAK,
    LEAST_SCALE,
    SPANS,
    Floats,
    Ints,
    Pack,
    Product,
    Quantise,
    RunArguments,
)

_COLUMNS = ISA.tile_columns
_TILE = TILE_ROWS * _COLUMNS
_CACHED_WORDS = 2**16  # of inputs, which stay in the second-level cache while the weights pass by
_WORDS_AHEAD = 1024


@kernel
def quantise(op: Quantise, run: RunArguments, part: int, scratch: Floats) -> None:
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
def pack(op: Pack, run: RunArguments, part: int, scratch: Floats) -> None:
    """Rounds LANES rows into the scratch and then transposes them, so that it writes whole lines of the cache."""
    first, last = share((run.rows + LANES - 1) // LANES, part, run.threads)
    stride = op.words + LANES  # no power of two, whose rows would evict each other
    rounded = as_ints(scratch + op.words * 4)
    row = first * LANES
    end = lesser(last * LANES, run.rows)
    while row < end:
        column = op.first_column + row
        count = lesser(LANES - column % LANES, end - row)
        for number in range(count):
            _round_weights(op, row + number, scratch, rounded + number * stride)
        out = op.weights + (column // _COLUMNS * op.words * _COLUMNS + column % _COLUMNS)
        for word in range(op.words):
            if count == LANES:  # a fixed count is unrolled
                for number in range(LANES):
                    out[word * _COLUMNS + number] = rounded[number * stride + word]
            else:
                for number in range(count):
                    out[word * _COLUMNS + number] = rounded[number * stride + word]
        row += count


@kernel
def _round_weights(op: Pack, row: int, scratch: Floats, out: Ints) -> None:
    depth = op.words * (4 if op.in_bytes else 2)
    span = depth // SPANS
    peaks = longest = filled(0.0)
    check = 0.0  # stays 0 unless some value is not a number
    for start in range(0, depth, span):
        squares = filled(0.0)
        for at in range(start, start + span, LANES):
            left = op.width - at
            if op.is_bfloat16 and left > 0:
                values = load_bfloat16(op.x + ((row * op.width + at) >> 1))
            else:
                values = load_some(op.x + (row * op.width + at), left, 0.0)
            if is_given(op.centre):
                values = values - load_some(op.centre + at, left, 0.0)
            values = values * load_some(op.factors + at, left, 0.0)
            store(scratch + at, values)
            squares = times_plus(values, values, squares)
            peak = magnitude(values)
            # Without VNNI, each pair of products is summed in 16 bits. That holds 255 × 128, so no pair may pass 128.
            peaks = larger(larger(peak, magnitude(pair_sums(values))) if op.in_bytes else peak, peaks)
        length = root(total(squares))
        longest = larger(longest, length)
        check += 0 * length
    least_scales = peaks * (1 / 127) if op.in_bytes else larger(longest * (1 / INT16_LENGTH), peaks * (1 / INT16_PEAK))
    scale = float32(largest(least_scales) + LEAST_SCALE)
    sums = filled(0.0)
    for at in range(0, depth, LANES):
        values = load(scratch + at) * (1 / scale)
        if op.in_bytes:
            values = nearest(values)
            sums = sums + values
            store_bytes(out + (at >> 2), values)
        else:
            store_int16(out + (at >> 1), values)
    op.column_scales[op.first_column + row] = scale + check
    op.column_sums[op.first_column + row] = int(total(sums))


@kernel
def product(op: Product, run: RunArguments, part: int, scratch: Floats) -> None:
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
