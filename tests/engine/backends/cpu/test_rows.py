"""Each instruction set's norms, activations, softmax and attention, against torch in float64."""

import math

import numpy as np
import pytest
import torch
from torch import nn

from engine.backends.cpu.layers import CacheView, CompiledNorm, new_caches, plan_attention, plan_storing, rows_of
from engine.backends.cpu.operations import ACTIVATIONS, Activate, LogSoftmax
from engine.backends.cpu.program import Program
from engine.models import layers as blocks

WIDTHS = [1, 15, 16, 37, 512]


def drawn(*shape):
    return torch.randn(*shape, generator=torch.Generator().manual_seed(sum(shape)))


def run(kernels, rows, operation):
    program = Program(kernels, rows)
    program.add(operation)
    program.run()


@pytest.mark.parametrize("kind", [nn.LayerNorm, nn.RMSNorm])
def test_norms(kernels, kind):
    for width in WIDTHS:
        norm = kind(width, eps=1e-5).requires_grad_(False)
        for parameter in norm.parameters():
            parameter += drawn(width)
        x = drawn(4, width) * torch.tensor([[1], [1e6], [1e-6], [0]])
        found = torch.empty_like(x)
        program = Program(kernels, 4)
        CompiledNorm(norm).plan(program, x, found)
        program.run()
        torch.testing.assert_close(found, norm.double()(x.double()).float(), atol=1e-5, rtol=1e-5)


@pytest.mark.parametrize("gated", [False, True])
@pytest.mark.parametrize("name", ACTIVATIONS)
def test_activations(kernels, name, gated):
    for width in WIDTHS:
        x = drawn(4, width * (1 + gated)) * torch.tensor([[1], [5], [1e4], [0]])
        expected = blocks.ACTIVATIONS[name](x[:, :width].double()) * (x[:, width:] if gated else 1)
        run(kernels, 4, Activate(x, width, ACTIVATIONS.index(name), gated))
        torch.testing.assert_close(x[:, :width], expected.float(), atol=1e-5, rtol=1e-5)


def test_log_softmax(kernels):
    for width in (*WIDTHS, 32_101):
        x = drawn(4, width) * torch.tensor([[1], [8], [1e4], [0]])
        x[1, 1::2] = -math.inf
        expected = x.double().log_softmax(1).float()
        run(kernels, 4, LogSoftmax(x, width))
        torch.testing.assert_close(x, expected, atol=1e-5, rtol=1e-6)


def config_of(heads, d_head):
    return blocks.LayerConfig(heads * d_head, heads, d_head, 1, "relu", 0, d_head**-0.5)


def attended(kernels, config, x, rows, view):
    """`x` is [row, query or key or value, head, d_head]."""
    program = Program(kernels, len(x))
    out = torch.empty_like(x[:, 0])
    plan_storing(program, config, x.flatten(1), rows, view)
    plan_attention(program, config, x.flatten(1), rows, view, None, out)
    program.run(sentences=len(rows.slot_mapping))
    return out


def plainly(x, bias, config):
    queries, keys, values = x.double().permute(1, 2, 0, 3)  # each [head, position, d_head]
    return ((queries @ keys.mT * config.scale + bias).softmax(2) @ values).transpose(0, 1).float()


@pytest.mark.parametrize("d_head", [1, 6, 48, 64, 81])
def test_attention_covers_each_sentences_true_length(kernels, d_head):
    config = config_of(3, d_head)
    lengths = torch.tensor([1, 37, 5, 16, 70], dtype=torch.int32)
    x = drawn(int(lengths.sum()), 3, 3, d_head)
    bias = drawn(1, 3, 70, 70)
    rows = rows_of(lengths.numpy(), np.concatenate([np.arange(length) for length in lengths.tolist()]))
    view = CacheView(new_caches(config, 1, 5, 70)[0], torch.arange(70, dtype=torch.int32), lengths, bias)
    expected = [plainly(own, bias[0, :, : len(own), : len(own)], config) for own in x.split(lengths.tolist())]
    torch.testing.assert_close(attended(kernels, config, x, rows, view), torch.cat(expected), atol=3e-4, rtol=0)


@pytest.mark.parametrize("beams", [1, 3, 4, 9])
def test_a_beam_attends_to_its_own_ancestors(kernels, beams):
    config = config_of(2, 24)
    steps = 21
    x = drawn(steps, beams, 3, 2, 24)
    cache = new_caches(config, 1, 1, steps * beams)[0]
    indirection = torch.arange(steps * beams, dtype=torch.int32).view(steps, beams).T.contiguous()
    generator = torch.Generator().manual_seed(0)
    for step in range(steps):
        indirection[:, :step] = indirection[torch.randint(beams, (beams,), generator=generator), :step]
        found = attended(
            kernels, config, x[step], rows_of(np.array([beams]), np.full(beams, step)), CacheView(cache, indirection)
        )
        expected = [plainly(x.flatten(0, 1)[own[: step + 1]], 0, config)[-1] for own in indirection]
        torch.testing.assert_close(found, torch.stack(expected), atol=3e-4, rtol=0)
