"""Attention over each sentence's true length. A row reads its past through the cache indirection, with no mask.

Keys and values are kept in int16, with a scale each: as small as float16, and many times as exact.
"""

import math

from numba import float32

from engine.backends.cpu.instruction_sets import LANES
from engine.backends.cpu.kernels.primitives import (
    as_ints,
    exp,
    filled,
    is_given,
    kernel,
    larger,
    largest,
    lesser,
    load,
    load_int16,
    load_some,
    magnitude,
    prefetch,
    root,
    share,
    store,
    store_int16,
    store_some,
    store_totals,
    times_plus,
    total,
)
from engine.backends.cpu.operations import (
    INT16_PEAK,
    LEAST_SCALE,
    Attend,
    Floats,
    Quantised,
    Rotate,
    RunArguments,
    StoreKV,
)


@kernel
def rotate(op: Rotate, run: RunArguments, part: int, scratch: Floats) -> None:
    first, last = share(run.rows * op.heads, part, run.threads)
    d_head = op.d_head
    half = d_head >> 1
    for unit in range(first, last):
        row = unit // op.heads
        head = unit - row * op.heads
        x = op.x + (row * op.stride + head * d_head)
        if is_given(op.gains) and not op.norms_after:
            _normalise_head(x, d_head, op.gains + head * d_head, op.eps)
        rope = op.rope + op.positions[row] * d_head
        for at in range(0, half, LANES):
            left = half - at
            cosines = load_some(rope + at, left, 0.0)
            sines = load_some(rope + (half + at), left, 0.0)
            ones = load_some(x + at, left, 0.0)
            others = load_some(x + (half + at), left, 0.0)
            store_some(x + at, left, ones * cosines - others * sines)
            store_some(x + (half + at), left, others * cosines + ones * sines)
        if is_given(op.gains) and op.norms_after:
            _normalise_head(x, d_head, op.gains + head * d_head, op.eps)


@kernel
def _normalise_head(x: Floats, d_head: int, gains: Floats, eps: float) -> None:
    squares = filled(0.0)
    for at in range(0, d_head, LANES):
        values = load_some(x + at, d_head - at, 0.0)
        squares = times_plus(values, values, squares)
    gain = 1 / root(total(squares) / d_head + eps)
    for at in range(0, d_head, LANES):
        left = d_head - at
        store_some(x + at, left, load_some(x + at, left, 0.0) * gain * load_some(gains + at, left, 0.0))


@kernel
def store_kv(op: StoreKV, run: RunArguments, part: int, scratch: Floats) -> None:
    first, last = share(run.sentences * op.heads, part, run.threads)
    d_head = op.d_head
    width = (d_head + LANES - 1) & -LANES
    for unit in range(first, last):
        sentence = unit // op.heads
        head = unit - sentence * op.heads
        first_slot = (op.slot_mapping[sentence] * op.heads + head) * op.slots
        for row in range(op.firsts[sentence], op.firsts[sentence + 1]):
            slot = first_slot + op.indirection[row * op.indirection_stride + op.positions[row]]
            for half in range(2):  # the key, then the value
                x = op.x + (row * op.stride + op.offset + (half * op.heads + head) * d_head)
                peaks = filled(0.0)
                checks = filled(0.0)  # stay 0 unless some value is not a number
                for at in range(0, d_head, LANES):
                    values = load_some(x + at, d_head - at, 0.0)
                    peaks = larger(magnitude(values), peaks)
                    checks = times_plus(values, 0.0, checks)
                scale = float32(largest(peaks) * (1 / INT16_PEAK) + LEAST_SCALE)
                gain = float32(1) / scale
                quantised = op.cache + ((2 * slot + half) * width >> 1)
                for at in range(0, d_head, LANES):
                    store_int16(quantised + (at >> 1), load_some(x + at, d_head - at, 0.0) * gain)
                op.cache_scales[2 * slot + half] = scale + total(checks)


@kernel
def attend(op: Attend, run: RunArguments, part: int, scratch: Floats) -> None:
    """One head of one sentence is unpacked for all its rows, whose pasts are mostly the same."""
    first, last = share(run.sentences * op.heads, part, run.threads)
    d_head = op.d_head
    width = (d_head + LANES - 1) & -LANES
    room = (op.most_positions + LANES - 1) & -LANES
    query = scratch
    scores = query + width  # [position]
    held = as_ints(scores + room)  # [position]: the slot that is unpacked there
    pairs = scores + 2 * room  # [position, key or value, width]
    first_slot = -1
    unpacked = 0
    for unit in range(first, last):
        sentence = unit // op.heads
        head = unit - sentence * op.heads
        entry = op.slot_mapping[sentence]
        own_slot = (entry * op.heads + head) // op.group * op.slots
        if own_slot != first_slot:  # within a group, what the last head unpacked still serves
            first_slot = own_slot
            unpacked = 0
        for row in range(op.firsts[sentence], op.firsts[sentence + 1]):
            seen = op.indirection + row * op.indirection_stride
            count = op.lengths[entry] if is_given(op.lengths) else op.positions[row] + 1
            for position in range(0 if op.indirection_stride else unpacked, count):
                if position >= unpacked or held[position] != seen[position]:
                    held[position] = seen[position]
                    slot = first_slot + seen[position]
                    quantised = op.cache + slot * width
                    _unpack(quantised, op.cache_scales + 2 * slot, width, op.slots, pairs + position * 2 * width)
            if count > unpacked:
                unpacked = count

            for at in range(0, d_head, LANES):
                store(query + at, load_some(op.x + (row * op.stride + head * d_head + at), d_head - at, 0.0) * op.scale)
            _score(query, pairs, width, count, scores)
            if is_given(op.bias):
                bias = op.bias + (head * op.span + op.positions[row]) * op.span
                for at in range(0, count, LANES):
                    store(scores + at, load_some(scores + at, count - at, 0.0) + load_some(bias + at, count - at, 0.0))
            for position in range(count - op.window if op.window else 0):
                scores[position] = -math.inf
            gain = 1 / _exponentiate(scores, count)
            if is_given(op.weights):
                weights = op.weights + (row * op.heads + head) * op.most_positions
                for at in range(0, count, LANES):
                    store_some(weights + at, count - at, load(scores + at) * gain)
            if is_given(op.off) and op.off[head]:
                gain = 0.0
            _mix(scores, gain, pairs + width, width, count, op.out + (row * op.heads + head) * d_head, d_head)


@kernel
def _unpack(quantised: Quantised, scales: Floats, width: int, slots: int, pair: Floats) -> None:
    """One slot. The next head will want the same one."""
    prefetch(scales + 2 * slots)
    key_scale = scales[0]
    value_scale = scales[1]
    for at in range(0, width, LANES):
        prefetch(quantised + (slots * width + at))
        store(pair + at, load_int16(quantised + (at >> 1)) * key_scale)
        store(pair + (width + at), load_int16(quantised + ((width + at) >> 1)) * value_scale)


@kernel
def _score(query: Floats, keys: Floats, width: int, count: int, scores: Floats) -> None:
    """Four keys at a time. Past the end, the last one stands in."""
    for position in range(0, count, 4):
        one = keys + position * 2 * width
        two = keys + lesser(position + 1, count - 1) * 2 * width
        three = keys + lesser(position + 2, count - 1) * 2 * width
        four = keys + lesser(position + 3, count - 1) * 2 * width
        a = b = c = d = filled(0.0)
        for at in range(0, width, LANES):
            lanes = load(query + at)
            a = times_plus(load(one + at), lanes, a)
            b = times_plus(load(two + at), lanes, b)
            c = times_plus(load(three + at), lanes, c)
            d = times_plus(load(four + at), lanes, d)
        store_totals(scores + position, a, b, c, d)


@kernel
def _exponentiate(scores: Floats, count: int) -> float:
    """In place, less the largest. Returns their sum."""
    highs = filled(-math.inf)
    for at in range(0, count, LANES):
        highs = larger(load_some(scores + at, count - at, -math.inf), highs)
    high = largest(highs)
    sums = filled(0.0)
    for at in range(0, count, LANES):
        values = exp(load_some(scores + at, count - at, -math.inf) - high)
        store(scores + at, values)
        sums = sums + values
    return total(sums)


@kernel
def _mix(weights: Floats, gain: float, values: Floats, width: int, count: int, out: Floats, d_head: int) -> None:
    """Four vectors of the result at a time. Past the end, the last one is done again."""
    for at in range(0, width, 4 * LANES):
        second = lesser(at + LANES, width - LANES)
        third = lesser(at + 2 * LANES, width - LANES)
        fourth = lesser(at + 3 * LANES, width - LANES)
        a = b = c = d = filled(0.0)
        for position in range(count):
            value = values + position * 2 * width
            weight = weights[position]
            a = times_plus(load(value + at), weight, a)
            b = times_plus(load(value + second), weight, b)
            c = times_plus(load(value + third), weight, c)
            d = times_plus(load(value + fourth), weight, d)
        store_some(out + at, d_head - at, a * gain)
        store_some(out + second, d_head - second, b * gain)
        store_some(out + third, d_head - third, c * gain)
        store_some(out + fourth, d_head - fourth, d * gain)
