"""Getting the kernels: from this process, from the user's cache folder, or from the compiler, and then a self-test.

numba is slow to import, reads its target from the environment once, and holds the interpreter's lock while it works.
So only a process of its own imports it, and a crash of the compiler ends nothing else.
"""

import hashlib
import logging
import os
import subprocess
import sys
import threading
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import llvmlite
import llvmlite.binding as llvm
import platformdirs
import torch

from engine.backends.cpu.instruction_sets import KERNELS_VARIABLE, InstructionSet, target_machine, wanted_sets
from engine.backends.cpu.operations import CODE_LINE, ENTRY, PROGRESS_LINE
from engine.backends.cpu.program import Kernels
from engine.backends.cpu.quantisation import IntegerWeights
from engine.files.writing import write_file
from engine.system.errors import BeamscopeError
from engine.system.progress import Progress, quietly

ACTIVITY = "Compiling kernels for this processor, once"
_ROOT = Path(__file__).parents[3]


class KernelFailure(Exception):
    """The kernels of one instruction set can't be had."""


def compiler_command(isa: InstructionSet) -> tuple[list[str], dict[str, str]]:
    """With its environment. Given `--assembly` too, it prints that."""
    environment = {name: value for name, value in os.environ.items() if not name.startswith("NUMBA_")}
    imported_from = os.environ.get("PYTHONPATH", "").split(os.pathsep)
    environment |= {
        KERNELS_VARIABLE: isa.name,
        "NUMBA_CPU_NAME": isa.processor,
        "NUMBA_CPU_FEATURES": isa.llvm_features,
        "NUMBA_OPT": "0",  # numba would optimise a function again for each caller; the whole is optimised once
        "PYTHONPATH": os.pathsep.join(map(os.path.abspath, [str(_ROOT), *filter(None, imported_from)])),
    }
    return [sys.executable, "-P", "-m", f"{__package__}.kernels"], environment


def compile_kernels(isa: InstructionSet, progress: Progress) -> bytes:
    """An object file. It needs nothing but a processor of that instruction set."""
    command, environment = compiler_command(isa)
    progress(ACTIVITY, 0, 0)
    try:
        compiler = subprocess.Popen(
            command,
            env=environment,
            cwd=Path(__file__).parent,  # numba takes settings from a file in the working folder too
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            encoding="utf-8",
            errors="replace",
        )
    except OSError as error:
        raise KernelFailure(f"the compiler didn't start ({error})") from error
    last_words = ""
    with compiler:
        try:
            for line in compiler.stdout or ():
                word, _, rest = line.strip().partition(" ")
                if word == CODE_LINE and line.endswith("\n"):
                    return bytes.fromhex(rest)
                if word == PROGRESS_LINE:
                    progress(ACTIVITY, *map(int, rest.split()))
                elif word:
                    last_words = line.strip()[:200]
        finally:
            compiler.kill()
    raise KernelFailure(last_words or "the compiler ended early")


_ALLOWED = {torch.int16: 0.001, torch.int8: 0.05}  # rounding, as a share of the results' spread


def self_test(kernels: Kernels) -> None:
    """Only the products' source differs between instruction sets. One that is wrong here is never used."""
    generator = torch.Generator().manual_seed(0)
    weight = torch.randn(70, 50, generator=generator, dtype=torch.float32)
    x = torch.randn(5, 50, generator=generator, dtype=torch.float32)
    expected = (x.unsqueeze(1) * weight).sum(2)
    for dtype, allowed in _ALLOWED.items():
        program, found = IntegerWeights(kernels, dtype, weight).program_for(x)
        program.run()
        if not (found - expected).abs().max() < allowed * expected.std():
            raise KernelFailure(f"the {kernels.isa.name} kernels multiply wrongly on this processor")


_CHECKSUM_BYTES = hashlib.sha256().digest_size
_READ_BY_THE_COMPILER = "operations.py", "instruction_sets.py"


class _Failed(NamedTuple):
    cause: str


_outcomes: dict[InstructionSet, Kernels | _Failed] = {}
_getting = threading.Lock()


def best_kernels(progress: Progress = quietly) -> Kernels | None:
    """Of the fastest instruction set that works, compiled now if need be. None if none does, which is said once."""
    sets = wanted_sets()
    was_known = all(isa in _outcomes for isa in sets)
    for isa in sets:
        with suppress(KernelFailure):
            return kernels_for(isa, progress)
    if not was_known:
        logging.getLogger(__name__).warning("%s", failure())
    return None


def kernels_for(isa: InstructionSet, progress: Progress = quietly) -> Kernels:
    if isa not in _outcomes:
        with _getting:
            if isa not in _outcomes:
                _outcomes[isa] = _get(isa, progress)
    outcome = _outcomes[isa]
    if isinstance(outcome, _Failed):
        raise KernelFailure(outcome.cause)
    return outcome


def must_compile() -> bool:
    """Whether `best_kernels` would wait for the compiler."""
    for isa in wanted_sets():
        if not isinstance(_outcomes.get(isa), _Failed):
            return isa not in _outcomes and _stored_code(isa) is None
    return False


def failure() -> str | None:
    """Why no instruction set works, if that has been found."""
    outcomes = [_outcomes.get(isa) for isa in wanted_sets()]
    causes = [each.cause for each in outcomes if isinstance(each, _Failed)]
    if len(causes) < len(outcomes):
        return None
    return f"The kernels couldn't be compiled, so decoding goes on in float32, more slowly. The cause: {causes[0]}"


def cache_folder() -> Path:
    return platformdirs.user_cache_path("beamscope", appauthor=False) / "kernels"


def _get(isa: InstructionSet, progress: Progress) -> Kernels | _Failed:
    try:
        code = _stored_code(isa)
        if code is None:
            code = compile_kernels(isa, progress)
            if _source_digest() != _SOURCE_DIGEST:  # the new code would misread this process's records
                raise KernelFailure("Beamscope was updated while it ran")
            _store_code(isa, code)
        kernels = _linked(isa, code)
        self_test(kernels)
    except KernelFailure as error:
        return _Failed(str(error))
    return kernels


def _linked(isa: InstructionSet, code: bytes) -> Kernels:
    try:
        engine = llvm.create_mcjit_compiler(llvm.parse_assembly(""), target_machine(isa))
        llvm.check_jit_execution()
    except (OSError, RuntimeError) as error:  # a system may forbid running code that was made at run time
        raise KernelFailure(str(error)) from error
    engine.add_object_file(llvm.ObjectFileRef.from_data(code))
    engine.finalize_object()
    return Kernels(isa, engine.get_function_address(ENTRY), engine)


def _source_digest() -> bytes:
    folder = Path(__file__).parent
    sources = [*sorted(folder.glob("kernels/*.py")), *(folder / name for name in _READ_BY_THE_COMPILER)]
    return hashlib.sha256(b"".join(source.read_bytes() for source in sources)).digest()


_SOURCE_DIGEST = _source_digest()  # as it was when the rest was imported


def _identity(isa: InstructionSet) -> bytes:
    """Of all that the machine code depends on."""
    facts = repr((isa, llvm.get_process_triple(), llvmlite.__version__)).encode()
    return hashlib.sha256(facts + _SOURCE_DIGEST).digest()


def _file(isa: InstructionSet, identity: bytes) -> Path:
    return cache_folder() / f"{isa.name}-{identity.hex()[:16]}.bin"


def _stored_code(isa: InstructionSet) -> bytes | None:
    """None unless the file is whole, and was made from this source for this instruction set."""
    identity = _identity(isa)
    try:
        stored = _file(isa, identity).read_bytes()
    except OSError:
        return None
    checksum, code = stored[:_CHECKSUM_BYTES], stored[_CHECKSUM_BYTES:]
    return code if hashlib.sha256(identity + code).digest() == checksum else None


def _store_code(isa: InstructionSet, code: bytes) -> None:
    """Two processes may do this at once. Without a folder to write to, each start compiles anew."""
    identity = _identity(isa)
    with suppress(OSError, BeamscopeError):
        cache_folder().mkdir(parents=True, exist_ok=True)
        write_file(_file(isa, identity), hashlib.sha256(identity + code).digest() + code)
