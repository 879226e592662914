"""Getting the kernels: from this process, from the user's cache folder, or from the compiler."""

import hashlib
import logging
import threading
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import llvmlite
import llvmlite.binding as llvm
import platformdirs

from engine.backends.kernels.compiling import ENTRY, KernelFailure, compile_kernels
from engine.backends.kernels.paths import KernelPath, target_machine, wanted_paths
from engine.backends.kernels.program import Kernels
from engine.backends.kernels.proving import prove
from engine.files.text_files import replacing
from engine.system.errors import BeamscopeError
from engine.system.progress import Progress, quietly

_CHECKSUM_BYTES = hashlib.sha256().digest_size
_READ_BY_THE_COMPILER = "compiling.py", "operations.py", "paths.py"


class _Failed(NamedTuple):
    cause: str


_outcomes: dict[KernelPath, Kernels | _Failed] = {}
_getting = threading.Lock()


def best_kernels(progress: Progress = quietly) -> Kernels | None:
    """Those of the fastest path that works, compiled now if need be. None if no path does, which is said once."""
    paths = wanted_paths()
    was_known = all(path in _outcomes for path in paths)
    for path in paths:
        with suppress(KernelFailure):
            return kernels_for(path, progress)
    if not was_known:
        logging.getLogger(__name__).warning("%s", failure())
    return None


def kernels_for(path: KernelPath, progress: Progress = quietly) -> Kernels:
    if path not in _outcomes:
        with _getting:
            if path not in _outcomes:
                _outcomes[path] = _get(path, progress)
    outcome = _outcomes[path]
    if isinstance(outcome, _Failed):
        raise KernelFailure(outcome.cause)
    return outcome


def must_compile() -> bool:
    """Whether `best_kernels` would wait for the compiler."""
    for path in wanted_paths():
        if not isinstance(_outcomes.get(path), _Failed):
            return path not in _outcomes and _stored_code(path) is None
    return False


def kernels_in_use() -> Kernels | None:
    """Any that this process has loaded."""
    return next((each for each in list(_outcomes.values()) if isinstance(each, Kernels)), None)


def failure() -> str | None:
    """Why no path works, if that has been found."""
    outcomes = [_outcomes.get(path) for path in wanted_paths()]
    causes = [each.cause for each in outcomes if isinstance(each, _Failed)]
    if len(causes) < len(outcomes):
        return None
    return f"The kernels couldn't be compiled, so decoding goes on in float32, more slowly. The cause: {causes[0]}"


def cache_folder() -> Path:
    return platformdirs.user_cache_path("beamscope", appauthor=False) / "kernels"


def _get(path: KernelPath, progress: Progress) -> Kernels | _Failed:
    try:
        code = _stored_code(path)
        if code is None:
            code = compile_kernels(path, progress)
            if _source_digest() != _SOURCE_DIGEST:  # the new code would misread this process's records
                raise KernelFailure("Beamscope was updated while it ran")
            _store_code(path, code)
        kernels = _linked(path, code)
        prove(kernels)
    except KernelFailure as error:
        return _Failed(str(error))
    return kernels


def _linked(path: KernelPath, code: bytes) -> Kernels:
    try:
        engine = llvm.create_mcjit_compiler(llvm.parse_assembly(""), target_machine(path))
        llvm.check_jit_execution()
    except (OSError, RuntimeError) as error:  # a system may forbid running code that was made at run time
        raise KernelFailure(str(error)) from error
    engine.add_object_file(llvm.ObjectFileRef.from_data(code))
    engine.finalize_object()
    return Kernels(path, engine.get_function_address(ENTRY), engine)


def _source_digest() -> bytes:
    folder = Path(__file__).parent
    sources = [*sorted(folder.glob("source/*.py")), *(folder / name for name in _READ_BY_THE_COMPILER)]
    return hashlib.sha256(b"".join(source.read_bytes() for source in sources)).digest()


_SOURCE_DIGEST = _source_digest()  # as it was when the rest was imported


def _identity(path: KernelPath) -> bytes:
    """Of all that the machine code depends on."""
    facts = repr((path, llvm.get_process_triple(), llvmlite.__version__)).encode()
    return hashlib.sha256(facts + _SOURCE_DIGEST).digest()


def _file(path: KernelPath, identity: bytes) -> Path:
    return cache_folder() / f"{path.name}-{identity.hex()[:16]}.bin"


def _stored_code(path: KernelPath) -> bytes | None:
    """None unless the file is whole, and was made from this source for this path."""
    identity = _identity(path)
    try:
        stored = _file(path, identity).read_bytes()
    except OSError:
        return None
    checksum, code = stored[:_CHECKSUM_BYTES], stored[_CHECKSUM_BYTES:]
    return code if hashlib.sha256(identity + code).digest() == checksum else None


def _store_code(path: KernelPath, code: bytes) -> None:
    """Two processes may do this at once. Without a folder to write to, each start compiles anew."""
    identity = _identity(path)
    with suppress(OSError, BeamscopeError):
        cache_folder().mkdir(parents=True, exist_ok=True)
        with replacing(_file(path, identity)) as temporary:
            temporary.write_bytes(hashlib.sha256(identity + code).digest() + code)
