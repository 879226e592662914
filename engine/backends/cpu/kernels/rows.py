"""Norms, activations, the last softmax and the best tokens: each works on one row at a time."""

import math

from engine.backends.cpu.instruction_sets import LANES
from engine.backends.cpu.kernels.primitives import (
    any_above,
    exp,
    filled,
    is_given,
    kernel,
    larger,
    largest,
    lesser,
    load_some,
    magnitude,
    prefetch,
    root,
    share,
    store_some,
    times_plus,
    total,
)
from engine.backends.cpu.operations import ACTIVATIONS, Activate, Floats, LogSoftmax, Normalise, Rank, RunArguments

_RELU, _SWISH, _GELU = map(ACTIVATIONS.index, ("relu", "swish", "gelu"))
_ROOT_HALF = math.sqrt(0.5)
_TANH_GAIN = 2 * math.sqrt(2 / math.pi)
_FLOATS_AHEAD = 1024
_LOG_2 = math.log(2)
# Abramowitz and Stegun's 7.1.26, which gives erfc to within 1.5e-7.
_ERFC_RATE = 0.3275911
_ERFC_SERIES = (1.061405429, -1.453152027, 1.421413741, -0.284496736, 0.254829592)


@kernel
def normalise(op: Normalise, run: RunArguments, part: int, scratch: Floats) -> None:
    first, last = share(run.rows, part, run.threads)
    width = op.width
    for row in range(first, last):
        x = op.x + row * width
        sums = filled(0.0)
        if op.centres:
            for at in range(0, width, LANES):
                sums = sums + load_some(x + at, width - at, 0.0)
        mean = total(sums) / width
        squares = filled(0.0)
        for at in range(0, width, LANES):
            values = load_some(x + at, width - at, mean) - mean
            squares = times_plus(values, values, squares)
        gain = 1 / root(total(squares) / width + op.eps)
        for at in range(0, width, LANES):
            left = width - at
            values = (load_some(x + at, left, 0.0) - mean) * gain * load_some(op.weight + at, left, 0.0)
            if is_given(op.bias):
                values = values + load_some(op.bias + at, left, 0.0)
            out = op.out + (row * width + at)
            if op.adds:
                values = values + load_some(out, left, 0.0)
            store_some(out, left, values)


@kernel
def activate(op: Activate, run: RunArguments, part: int, scratch: Floats) -> None:
    first, last = share(run.rows, part, run.threads)
    width = op.width
    for row in range(first, last):
        own = op.x + row * width * (1 + op.gated)
        for at in range(0, width, LANES):
            x = load_some(own + at, width - at, 0.0)
            if op.activation == _RELU:
                y = larger(0.0, x)
            elif op.activation == _GELU:
                z = magnitude(x) * _ROOT_HALF
                t = 1.0 / times_plus(z, _ERFC_RATE, 1.0)
                series = filled(0.0)
                for term in _ERFC_SERIES:
                    series = (series + term) * t
                y = larger(0.0, x) - z * _ROOT_HALF * series * exp(0.0 - z * z)
            else:  # x × sigmoid(z), which tanh's form of GELU is too
                z = x if op.activation == _SWISH else x * (x * x * 0.044715 + 1.0) * _TANH_GAIN
                y = x * exp(z - larger(0.0, z)) / (exp(0.0 - magnitude(z)) + 1.0)
            if op.gated:
                y = y * load_some(own + (width + at), width - at, 0.0)
            store_some(own + at, width - at, y)


@kernel
def _log(x: float) -> float:
    """Of a finite number from 1 up. Calling the C library's would tie the compiled code to it."""
    twos = 0
    while x > 1.5:
        x *= 0.5
        twos += 1
    z = (x - 1) / (x + 1)
    series = 0.0
    for power in range(13, 0, -2):
        series = series * z * z + 1 / power
    return twos * _LOG_2 + 2 * z * series


@kernel
def log_softmax(op: LogSoftmax, run: RunArguments, part: int, scratch: Floats) -> None:
    first, last = share(run.rows, part, run.threads)
    width = op.width
    for row in range(first, last):
        x = op.x + row * width
        highs = filled(-math.inf)
        for at in range(0, width, LANES):
            highs = larger(load_some(x + at, width - at, -math.inf), highs)
        high = largest(highs)
        sums = filled(0.0)
        for at in range(0, width, LANES):
            prefetch(x + (width + at))  # the next row
            sums = sums + exp(load_some(x + at, width - at, -math.inf) - high)
        log_total = _log(float(total(sums)))
        for at in range(0, width, LANES):
            store_some(x + at, width - at, load_some(x + at, width - at, 0.0) - high - log_total)


@kernel
def rank(op: Rank, run: RunArguments, part: int, scratch: Floats) -> None:
    first, last = share(run.rows, part, run.threads)
    width = op.width
    count = 2 * op.beams
    for row in range(first, last):
        sums = op.scores + row * count
        places = op.places + row * count  # counted through all the beams, until the end
        for number in range(count):
            sums[number] = -math.inf
            places[number] = 0
        floor = sums[0]
        x = op.x + row * op.beams * width
        for beam in range(op.beams):
            so_far = op.so_far[row * op.beams + beam]
            start = beam * width
            end = start + width
            for at in range(start, end, LANES):
                prefetch(x + (at + _FLOATS_AHEAD))
                if not any_above(load_some(x + at, end - at, -math.inf) + so_far, floor):
                    continue
                for place in range(at, lesser(at + LANES, end)):
                    value = x[place] + so_far
                    if value > floor:
                        number = count - 1
                        while number > 0 and value > sums[number - 1]:
                            sums[number] = sums[number - 1]
                            places[number] = places[number - 1]
                            number -= 1
                        sums[number] = value
                        places[number] = place
                        floor = sums[count - 1]
        for number in range(count):
            place = places[number]
            beam = place // width
            sums[run.rows * count + number] = x[place]
            places[run.rows * count + number] = beam
            places[number] = place - beam * width
