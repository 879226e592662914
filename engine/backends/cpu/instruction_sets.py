"""The instruction sets that the kernels are compiled for, and which of them this processor has."""

import os
from functools import cache
from typing import NamedTuple

import llvmlite.binding as llvm

from engine.system.errors import SettingError

KERNELS_VARIABLE = "BEAMSCOPE_KERNELS"
TRITON = "triton"  # the one value that names no instruction set
LANES = 16  # floats in a vector, on every instruction set, so that all add in the same order
TILE_ROWS = 4


class InstructionSet(NamedTuple):
    name: str
    processor: str  # LLVM's name for the least that it runs on
    features: tuple[str, ...]
    register_lanes: int  # 32-bit sums in one register
    tile_columns: int

    @property
    def llvm_features(self) -> str:
        return ",".join(f"+{feature}" for feature in self.features)


_LEVEL_3 = ("avx", "avx2", "bmi", "bmi2", "f16c", "fma", "lzcnt", "movbe")
_LEVEL_4 = (*_LEVEL_3, "avx512f", "avx512bw", "avx512cd", "avx512dq", "avx512vl")
# The fastest first.
INSTRUCTION_SETS = {
    isa.name: isa
    for isa in (
        InstructionSet("vnni", "x86-64-v4", (*_LEVEL_4, "avx512vnni"), 16, 64),
        InstructionSet("avx512", "x86-64-v4", _LEVEL_4, 16, 64),
        InstructionSet("avx2", "x86-64-v3", _LEVEL_3, 8, 16),
        InstructionSet("portable", "generic", (), 4, 16),
    )
}


@cache
def _processor_features() -> dict[str, bool]:
    return dict(llvm.get_host_cpu_features()) if llvm.get_process_triple().startswith("x86_64") else {}


def runnable_sets() -> list[InstructionSet]:
    """The fastest first."""
    present = _processor_features()
    return [isa for isa in INSTRUCTION_SETS.values() if all(present.get(feature) for feature in isa.features)]


def wanted_sets() -> list[InstructionSet]:
    """Those that can run, or the one that the environment names."""
    sets = runnable_sets()
    asked = os.environ.get(KERNELS_VARIABLE, "").removeprefix(TRITON)
    if asked and INSTRUCTION_SETS.get(asked) not in sets:
        names = ", ".join(isa.name for isa in sets)
        raise SettingError(f"{KERNELS_VARIABLE} is {asked!r}, but this processor runs only: {names}.")
    return [INSTRUCTION_SETS[asked]] if asked else sets


def target_machine(isa: InstructionSet) -> llvm.TargetMachine:
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    target = llvm.Target.from_triple(llvm.get_process_triple())
    return target.create_target_machine(isa.processor, isa.llvm_features, opt=3, jit=True)
