"""What tiny searches don't reach: every tile, many blocks of tokens, and the machine code."""

import os
import subprocess
import sys
from contextlib import nullcontext
from pathlib import Path
from unittest.mock import Mock

import pytest
import torch

from engine.backends.choice import accelerate, compilation
from engine.search.options import Rules, SearchOptions
from engine.system.errors import BeamscopeError, Cancelled
from tests.builders import random_network, transformer_config
from tests.engine.backends.cuda.test_decoder import PLAIN, TWO_SIDED, check

ROOT = Path(__file__).parents[4]


@pytest.mark.parametrize("capability", [75, 90])
@pytest.mark.parametrize(("rows", "columns", "depth"), [(3, 4, 5), (3, 2**11, 2**11), (65, 4, 5), (2**11, 2**11, 5)])
def test_each_tile_multiplies_odd_sizes(on_kernels, device, capability, rows, columns, depth):
    """The sizes only choose the tile. Each is then tried on a little more than one of itself."""
    from engine.backends.cuda import kernels, layers

    tile = layers.tile_for(layers.Card(capability, 64 * 1024), rows, columns, depth, False, True)
    rows, columns, depth = (size + 3 for size in tile[:3])
    generator = torch.Generator().manual_seed(0)
    shapes = (rows, depth), (2 * columns, depth), (2 * columns,), (rows, columns)
    x, weight, bias, y = (torch.randn(shape, generator=generator).to(device) for shape in shapes)
    gate, value = (x.half().double() @ weight.half().double().T * 2 + bias).chunk(2, 1)
    expected = y + torch.nn.functional.silu(gate) * value / 4
    owners = torch.zeros(rows, dtype=torch.int32, device=device)
    layers.launch(
        kernels.linear, (2, 2), x.half(), weight.half(), None, bias, y, owners, None, None, None, None, rows, 0, 2.0,
        0.25, columns, depth, "swish", True, True, *tile[:3], num_warps=tile.warps, num_stages=tile.stages,
    )  # fmt: skip
    torch.testing.assert_close(y, expected.float(), atol=0.01, rtol=1e-3)


def test_the_best_tokens_are_found_among_more_blocks_than_ranks(on_kernels):
    ids = {"vocab_size": 700, "banned_ids": (149, *range(256, 384))}
    network = random_network(transformer_config(**TWO_SIDED | ids))
    network.output.bias[[699, 698, 697, 300]] += 4  # in the ragged last block, and banned with all of its own
    [found] = check(on_kernels(network), [[5, 0]], SearchOptions(2, n_best=2, rules=Rules(max_length=2)))
    assert found.hypotheses[0].ids[0] >= 697


def test_the_bookkeeping_holds_past_one_block_of_steps(on_kernels, device):
    """One step, late in a sentence, in which the two beams change places."""
    from engine.backends.cuda import kernels, layers

    def ints(values):
        return torch.tensor(values, dtype=torch.int32, device=device)

    step, room = 70, 80
    ancestors = torch.randint(2, (2, room), generator=torch.Generator().manual_seed(0), dtype=torch.int32).to(device)
    expected = torch.cat([ancestors.flip(0)[:, : step + 1], ints([[0], [1]])], 1)
    top = torch.tensor([[-2.0, -7, -8, -9], [-1, -7, -8, -9]], device=device), ints([[5, 6, 7, 8], [4, 6, 7, 8]])
    owners, positions, tokens = ints([0, 0]), ints([step, step]), ints([0, 0])
    ends = torch.full((2,), -torch.inf, device=device), ints([0, 0]), ints([1] + [0] * 8)
    layers.launch(
        kernels.advance, (1,), *top, owners, positions, tokens, torch.zeros(2, device=device), ints([3, 79, step, 0]),
        ancestors, ints([0] * room * 32), *ends, torch.ones(room, device=device), ints([1, 0, 0]), 4, 2, room, 4,
    )  # fmt: skip
    assert torch.equal(ancestors[:, : step + 2], expected)
    assert (owners.tolist(), positions.tolist(), tokens.tolist()) == ([0, 0], [71, 71], [4, 5])


def test_every_kernel_compiles_for_five_generations_of_cards_within_their_shared_memory(device):
    environment = {name: value for name, value in os.environ.items() if name != "TRITON_INTERPRET"}
    command = [sys.executable, ROOT / "scripts" / "gpu_compile.py", "--small"]
    outcome = subprocess.run(command, env=environment | {"PYTHONPATH": str(ROOT)}, capture_output=True, text=True)
    assert outcome.returncode == 0, outcome.stderr
    rows = [line.split(" | ")[:2] for line in outcome.stdout.splitlines()[1:]]
    assert rows == [[f"| {capability}", "8"] for capability in (7.5, 8.6, 8.9, 9.0, 12.0)]


@pytest.mark.parametrize("fault", ["no triton", "a crash"])
def test_without_usable_kernels_the_network_decodes_in_float32_and_says_why(device, monkeypatch, tmp_path, fault):
    from engine.backends.cuda import compiler

    def lose_the_card(cause):
        with monkeypatch.context() as patch, pytest.raises(BeamscopeError, match=f"{cause}.*Start Beamscope again"):
            stream = Mock(**{"synchronize.side_effect": RuntimeError(f"CUDA error: {cause}\nSearch for")})
            patch.setattr(torch.cuda, "current_stream", lambda _: stream)
            compiler.require_live_card(torch.device("cuda"))

    monkeypatch.setenv("BEAMSCOPE_KERNELS", "triton")
    monkeypatch.setattr(compiler, "_crash_mark", lambda _: tmp_path / "mark")
    if fault == "no triton":
        monkeypatch.setitem(sys.modules, "engine.backends.cuda.decoder", None)
    else:
        lose_the_card("unspecified launch failure")  # as after a laptop's sleep
        compiler.require_no_crash(device)
        lose_the_card("an illegal memory access was encountered")
    network = random_network(PLAIN).to(device)
    fast, precision, slowdown = accelerate(network)
    assert getattr(fast, "network", fast) is network and precision == "float32"
    assert "install the triton" in slowdown and (f"delete {tmp_path}" in slowdown) == (fault == "a crash")


@pytest.mark.parametrize("fails", [False, True])
def test_a_cards_kernels_are_compiled_ahead_once_with_progress(device, monkeypatch, tmp_path, fails):
    from engine.backends.cuda import compiler, layers

    def cancel(*_):
        raise Cancelled

    card = torch.device("cuda")
    monkeypatch.setattr(compiler, "card_of", lambda _: layers.Card(86, 99 * 1024))
    monkeypatch.setattr(compiler, "use_a_launcher", lambda: None)
    monkeypatch.setattr(compiler, "launches_of", lambda *_: [lambda: None, lambda: 1 / (not fails)])
    monkeypatch.setattr(compiler, "_mark", lambda *_: tmp_path / "mark")
    monkeypatch.setattr(compiler, "_tried", set())
    monkeypatch.setattr(torch.cuda, "device", nullcontext)
    assert not compilation(card, "float32", [PLAIN]) and not compilation(card, "auto", [PLAIN, PLAIN])
    with pytest.raises(Cancelled):
        compilation(card, "auto", [PLAIN])(cancel)
    reports = []
    compilation(card, "auto", [PLAIN])(lambda _, *counts: reports.append(counts))
    assert reports[1:] == [(0, 2), (1, 2)] and compilation(card, "auto", [PLAIN]) is None
    compiler._tried.clear()  # as at the next start
    assert bool(compilation(card, "auto", [PLAIN])) == fails
