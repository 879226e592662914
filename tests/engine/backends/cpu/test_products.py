"""Each instruction set's products, against numpy's 64-bit integers."""

import math

import numpy as np
import pytest
import torch

from engine.backends.cpu.instruction_sets import LANES
from engine.backends.cpu.operations import INT16_LENGTH, INT16_PEAK, LEAST_SCALE, SPANS, Product, Quantise
from engine.backends.cpu.program import Program, rounded_up
from engine.backends.cpu.quantisation import IntegerWeights, WeightMemory

SIZES = [(1, 1, 1), (3, 7, 5), (4, 64, 64), (5, 65, 63), (13, 191, 130), (9, 2049, 17), (70, 4100, 3)]
both_types = pytest.mark.parametrize("dtype", [torch.int16, torch.int8], ids=str)


def ordinary(rows, width, seed):
    return torch.randn(rows, width, generator=torch.Generator().manual_seed(seed))


def extreme(rows, width, seed):
    """Rows that make sums as large as they can be, or that leave a scale nothing to hold on to."""
    ones = torch.ones(width)
    places = torch.arange(width)
    kinds = [ones, -ones, places % 2 * 2 - 1.0, 1.0 * (places == width - 1), -1.0 * (places < 2), 0 * ones]
    kinds += [1e12 * ones, 1e-12 * ones, ordinary(1, width, seed)[0].sign()]
    return torch.stack([kinds[(seed + row) % len(kinds)] for row in range(rows)])


def rounded(kernels, x, dtype):
    """A program that has rounded `x`, and the first fields of a `Product`."""
    rows, width = x.shape
    depth = rounded_up(width, SPANS * LANES)
    program = Program(kernels, rows)
    words = depth * dtype.itemsize // 4
    quantised = program.buffer("quantised", words, torch.int32)
    scales = program.buffer("scales", 1)
    zeros = program.buffer("zeros", 1, torch.int32) if dtype == torch.int8 else None
    program.add(Quantise(x, width, width, None, quantised, words, scales, zeros), depth)
    program.run()
    program.clear()
    return program, quantised, words, scales, zeros


def as_integers(quantised, zeros, rows):
    if zeros is None:
        return quantised[:rows].view(torch.int16).numpy().astype(np.int64)
    return quantised[:rows].view(torch.uint8).numpy().astype(np.int64) - zeros[:rows].numpy()


def unpacked(packed, dtype):
    """[column, input]."""
    return packed._quantised.mT.flatten(0, 1).contiguous().view(dtype)


@both_types
@pytest.mark.parametrize("stored", [torch.float32, torch.bfloat16, torch.float16], ids=str)
def test_weights_in_parts_of_any_type_are_rounded_as_finely_as_no_sum_overflows(kernels, dtype, stored):
    for width in (7, 48, 272):
        weight = ordinary(150, width, 0).to(stored)
        smoothing, centre = torch.linspace(0.5, 2, width), ordinary(1, width, 1)[0]
        parts = [weight[:21], weight[21:90].T.contiguous().T, weight[90:]]
        packed = IntegerWeights(kernels, dtype, parts, None, smoothing, centre)
        found = unpacked(packed, dtype)
        rows = torch.nn.functional.pad((weight.float() - centre) / smoothing, (0, found.shape[1] - width))
        if dtype == torch.int8:
            scales = torch.maximum(rows.abs().amax(1), (rows[:, ::2] + rows[:, 1::2]).abs().amax(1)) / 127
        else:
            lengths = rows.unflatten(1, (SPANS, -1)).norm(dim=2).amax(1)
            scales = torch.maximum(lengths / INT16_LENGTH, rows.abs().amax(1) / INT16_PEAK)
        torch.testing.assert_close(packed._scales[:150], scales + LEAST_SCALE, rtol=1e-5, atol=0)
        assert (found[:150] - rows / scales[:, None]).abs().max() < 0.52
        assert not found[150:].any()


@both_types
@pytest.mark.parametrize("draw", [ordinary, extreme])
def test_sums_are_those_of_plain_integers(kernels, dtype, draw):
    for rows, width, columns in SIZES:
        program, quantised, words, scales, zeros = rounded(kernels, draw(rows, width, 0), dtype)
        inputs = as_integers(quantised, zeros, rows)
        packed = IntegerWeights(kernels, dtype, draw(columns, width, 1))
        weights = unpacked(packed, dtype)
        room = len(weights)
        out = torch.full((rows + 1, columns), math.nan)
        of_columns = torch.ones(room), packed._sums, torch.zeros(room)
        program.add(Product(quantised, words, scales.fill_(1), zeros, packed._quantised, *of_columns, columns, out, 0))
        program.run()

        # Each span's sum is exact. It becomes a float32, and then the spans are added.
        spans = SPANS if dtype == torch.int16 else 1
        pairs = zip(np.split(inputs, spans, 1), np.split(weights[:columns].long().numpy(), spans, 1), strict=True)
        exact = [one @ other.T for one, other in pairs]
        assert max(np.abs(each).max() for each in exact) < 2**31
        floats = [each.astype(np.float32) for each in exact]
        assert np.array_equal(out[:rows], sum(floats[1:], floats[0])), (rows, width, columns)
        assert out[rows].isnan().all()


@both_types
@pytest.mark.parametrize("draw", [ordinary, extreme])
def test_rounding_is_to_the_nearest_level(kernels, dtype, draw):
    for rows, width, _ in SIZES:
        x = draw(rows, width, 0)
        _, quantised, _, scales, zeros = rounded(kernels, x, dtype)
        found = as_integers(quantised, zeros, rows)
        assert np.abs(found[:, :width] - (x.double() / scales[:rows]).numpy()).max() < 0.51
        assert not found[:, width:].any()


@pytest.mark.parametrize(("dtype", "error"), [(torch.int16, 5e-4), (torch.int8, 0.04)], ids=str)
def test_a_layer_with_bias_and_balance_is_near_float64(kernels, dtype, error):
    x = ordinary(7, 300, 0)
    weight = ordinary(131, 300, 1)
    bias = ordinary(1, 131, 2)[0]
    program, found = IntegerWeights(kernels, dtype, weight, bias, torch.linspace(0.8, 1.25, 300)).program_for(x)
    program.run()
    expected = x.double() @ weight.double().T + bias
    assert (found - expected).std() < error * expected.std() / 2


@both_types
@pytest.mark.parametrize("bad", [math.nan, math.inf])
def test_what_is_not_a_number_spoils_its_own_row_only(kernels, dtype, bad):
    x = ordinary(3, 40, 0)
    x[1, 39] = bad
    program, found = IntegerWeights(kernels, dtype, ordinary(9, 40, 1)).program_for(x)
    program.run()
    assert found.isfinite().tolist() == [[True] * 9, [False] * 9, [True] * 9]


def test_an_input_of_another_width_is_refused(kernels):
    with pytest.raises(ValueError, match="expected 40 inputs"):
        IntegerWeights(kernels, torch.int16, ordinary(9, 40, 1)).program_for(ordinary(2, 39, 0))


def test_weights_that_share_memory_never_overlap_and_start_on_a_line(monkeypatch):
    monkeypatch.setattr("engine.backends.cpu.quantisation._BLOCK_WORDS", 64)
    memory = WeightMemory()
    sizes = [16, 32, 32, 160, 16]
    parts = [memory.take(size).fill_(number) for number, size in enumerate(sizes)]
    assert [part.tolist() for part in parts] == [[number] * size for number, size in enumerate(sizes)]
    assert not any(part.data_ptr() % 64 for part in parts)
