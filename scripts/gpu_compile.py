"""Compiles the Triton kernels to machine code for five generations of cards, and checks their shared memory.

It needs no card. `--small` compiles each kernel once, and the gated product in its largest tile.
"""

import argparse
import re
import sys
from types import SimpleNamespace
from typing import Any

import torch
import triton
from gpu_models import KERNEL_SHAPES
from triton.backends.compiler import GPUTarget

from engine.backends.cuda.compiler import launches_of
from engine.backends.cuda.layers import Card

# With the most shared memory of one block, from the CUDA programming guide's table of compute capabilities.
CARDS = [Card(each, kilobytes * 1024) for each, kilobytes in {75: 64, 86: 99, 89: 99, 90: 227, 120: 99}.items()]
_PARAMETERS = {"i32": "32", "fp32": "32"}  # their bits. Any other is an address


def launches_for(card: Card, small: bool) -> list[Any]:
    shapes = {"Gemma 3": KERNEL_SHAPES["Gemma 3"]} if small else KERNEL_SHAPES
    launches = [each for config, int8 in shapes.values() for each in launches_of(config, card, int8)]
    if small:
        gated = [each for each in launches if each.args[0].__name__ == "linear" and each.args[-5]]
        launches = [
            max(gated, key=lambda each: each.args[-3]),
            *{each.args[0].__name__: each for each in reversed(launches)}.values(),
        ]
    return launches


def parameter_bits(kernel: Any) -> list[str]:
    return re.findall(rf"\.param \.[a-z](\d+)[^\n]* {kernel.name}_param_\d+,?\n", kernel.asm["ptx"])


def compiled_for(card: Card, small: bool) -> list[Any]:
    driver = SimpleNamespace(
        get_current_target=lambda: GPUTarget("cuda", card.capability, 32),
        get_current_device=lambda: card.capability,  # Triton keeps a cache for each device
        get_current_stream=lambda device: 0,
    )
    triton.runtime.driver.set_active(driver)
    return list({(kernel := each()).hash: kernel for each in launches_for(card, small)}.values())


def faults_of(kernel: Any, card: Card) -> list[str]:
    """The last two would stop the launcher that serves where there is no C compiler."""
    metadata = kernel.metadata
    passed = [_PARAMETERS.get(kind, "64") for kind in kernel.src.signature.values() if kind != "constexpr"]
    faults = {
        "has no machine code": not kernel.asm["cubin"],
        f"needs {metadata.shared:,} bytes of shared memory": metadata.shared > card.shared_memory,
        "needs scratch memory": metadata.global_scratch_size or metadata.profile_scratch_size,
        "takes other parameters than the launcher passes": parameter_bits(kernel) != [*passed, "64", "64"],
    }
    return [f"{kernel.name} {fault}" for fault, is_so in faults.items() if is_so]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--small", action="store_true")
    parser.add_argument("capabilities", nargs="*", type=int, help="such as 86 [default: all five]")
    arguments = parser.parse_args()
    faults = []
    print("| capability | kernels | variants | most shared memory, KB | of |")
    for card in CARDS:
        if card.capability in (arguments.capabilities or [card.capability]):
            with torch.inference_mode():
                kernels = compiled_for(card, arguments.small)
            faults += (f"{card.capability}: {fault}" for each in kernels for fault in faults_of(each, card))
            sizes = max(each.metadata.shared for each in kernels) // 1024, card.shared_memory // 1024
            counts = len({each.name for each in kernels}), len(kernels)
            print("|", " | ".join(map(str, (card.capability / 10, *counts, *sizes))), "|", flush=True)
    if faults:
        sys.exit("\n".join(faults))


if __name__ == "__main__":
    main()
