import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import engine
from engine.backends.cpu import compiler as compiler
from engine.backends.cpu import instruction_sets as instruction_sets
from engine.backends.cpu.compiler import KernelFailure, best_kernels, compile_kernels, kernels_for, must_compile
from engine.backends.cpu.instruction_sets import INSTRUCTION_SETS, KERNELS_VARIABLE, runnable_sets
from engine.system.errors import Cancelled, SettingError
from tests.engine.backends.cpu.cold import ColdStart

needs_two_sets = pytest.mark.skipif(len(runnable_sets()) < 2, reason="this processor has one instruction set")
FIRST_START = """
import sys
from engine.backends.cpu.compiler import best_kernels
shares = []
kernels = best_kernels(lambda activity, done, total: shares.append(done / (total or 1)))
assert kernels and "numba" not in sys.modules and shares == sorted(shares)
print(len(shares))
"""


@pytest.fixture
def cold(monkeypatch, tmp_path):
    return ColdStart(monkeypatch, tmp_path / "kernels")


def test_kernels_are_compiled_once(cold):
    assert must_compile()
    assert best_kernels() is best_kernels()
    cold.restart()
    assert not must_compile()
    assert best_kernels().isa == cold.isa
    assert cold.compiled == [cold.isa]


@pytest.mark.parametrize(
    "damage",
    [lambda _: b"", lambda whole: whole[:-1], lambda whole: whole[:900] + bytes([whole[900] ^ 1]) + whole[901:]],
    ids=["empty", "cut short", "one bit"],
)
def test_a_damaged_cache_is_replaced(cold, damage):
    best_kernels()
    [file] = cold.folder.iterdir()
    whole = file.read_bytes()
    file.write_bytes(damage(whole))
    cold.restart()
    assert best_kernels().isa == cold.isa
    assert file.read_bytes() == whole


@needs_two_sets
def test_another_processors_cache_is_never_run(cold, monkeypatch):
    best_kernels()
    [theirs] = cold.folder.iterdir()
    portable = INSTRUCTION_SETS["portable"]
    shutil.copy(theirs, compiler._file(portable, compiler._identity(portable)))  # even under this one's name
    cold.restart()
    monkeypatch.setattr(instruction_sets, "_processor_features", dict)
    assert best_kernels().isa == portable
    assert cold.compiled == [cold.isa, portable]


def test_a_cache_folder_that_cannot_be_made_only_costs_time(cold, tmp_path):
    (tmp_path / "file").touch()
    cold.folder = tmp_path / "file" / "kernels"
    assert best_kernels().isa == cold.isa


def test_code_from_a_source_that_changed_meanwhile_is_neither_run_nor_kept(cold, monkeypatch):
    monkeypatch.setattr(compiler, "_source_digest", lambda: b"another")
    with pytest.raises(KernelFailure, match="updated"):
        kernels_for(cold.isa)
    assert not cold.folder.exists()


def test_a_cancelled_compilation_starts_again_later(cold):
    def cancel(*_):
        raise Cancelled

    with pytest.raises(Cancelled):
        best_kernels(cancel)
    assert best_kernels().isa == cold.isa


@needs_two_sets
def test_an_instruction_set_that_fails_gives_way_to_the_next(cold, caplog):
    def fail_unless_portable(isa):
        if isa.features:
            raise KernelFailure("no such instruction")

    cold.while_compiling = fail_unless_portable
    assert best_kernels().isa.name == "portable"
    assert not caplog.records


def test_a_compiler_that_fails_is_reported_once_and_torch_takes_over(cold, monkeypatch, caplog, tiny_model):
    broken = [sys.executable, "-S", "-c", "raise SystemExit('no LLVM here')"]
    monkeypatch.setattr(compiler, "compiler_command", lambda isa: (broken, dict(os.environ)))
    monkeypatch.setattr(compiler, "compile_kernels", compile_kernels)
    expected = engine.Translator(tiny_model, device="cpu", precision="float32").translate("A dog runs.").text
    for precision in ("auto", "int8"):
        translator = engine.Translator(tiny_model, device="cpu", precision=precision)
        assert translator.model.precision == "float32" and "no LLVM here" in translator.model.slowdown
        assert translator.translate("A dog runs.").text == expected
    assert [record.getMessage() for record in caplog.records] == [translator.model.slowdown]
    assert not must_compile()


def test_the_users_settings_for_numba_do_not_reach_the_compiler(monkeypatch, tmp_path):
    (tmp_path / ".numba_config.yaml").write_text("disable_jit: 1")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("NUMBA_DISABLE_JIT", "1")
    _, environment = compiler.compiler_command(INSTRUCTION_SETS["portable"])
    command = [sys.executable, "-c", f"import numba; print('{compiler.CODE_LINE} 0' + str(numba.config.DISABLE_JIT))"]
    monkeypatch.setattr(compiler, "compiler_command", lambda isa: (command, environment))
    assert compiler.compile_kernels(INSTRUCTION_SETS["portable"], lambda *_: None) == b"\0"


def test_an_instruction_set_that_the_processor_lacks_is_refused(monkeypatch):
    monkeypatch.setattr(instruction_sets, "_processor_features", dict)
    monkeypatch.setenv(KERNELS_VARIABLE, "vnni")
    with pytest.raises(SettingError, match="runs only: portable"):
        best_kernels()


@pytest.mark.skipif(sys.platform != "linux", reason="moves the cache folder by XDG_CACHE_HOME")
def test_two_first_starts_at_once_from_a_read_only_install(tmp_path):
    install = tmp_path / "install"
    shutil.copytree(Path(engine.__file__).parent, install / "engine", ignore=shutil.ignore_patterns("__pycache__"))
    before = sorted(install.rglob("*"))
    for path in before:  # root ignores this, so the files are also compared afterwards
        path.chmod(0o555)
    environment = os.environ | {"XDG_CACHE_HOME": str(tmp_path / "cache"), "PYTHONDONTWRITEBYTECODE": "1"}
    command = [sys.executable, "-c", FIRST_START]
    starts = [subprocess.Popen(command, cwd=install, env=environment, stdout=subprocess.PIPE) for _ in range(2)]
    reports = [int(start.communicate()[0]) for start in starts]
    assert max(reports) > 5
    assert int(subprocess.check_output(command, cwd=install, env=environment)) == 0
    assert len(list((tmp_path / "cache" / "beamscope" / "kernels").iterdir())) == 1
    assert sorted(install.rglob("*")) == before
