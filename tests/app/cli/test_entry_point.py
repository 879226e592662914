import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest

from engine.system import VERSION
from engine.system.runtime import Runtime
from tests.engine.training.small_runs import ROOT, child_environment

COMMANDS = ["gui", "translate", "attention", "align", "corpus", "train", "average", "evaluate", "export"]
ATTENTION = ["attention", "--source", "A cat."]


def in_a_process(*arguments, python=(), environment=None, **options):
    command = [sys.executable, *python, ROOT / "main.py", *arguments]
    return subprocess.run(command, env=environment or child_environment(), capture_output=True, timeout=300, **options)


@pytest.mark.parametrize("arguments", [["--help"], ["train", "--help"], ["settings"]])
def test_help_imports_neither_torch_nor_qt(arguments):
    done = in_a_process(*arguments, python=["-X", "importtime"], text=True)
    imported = {line.rpartition("|")[2].strip().partition(".")[0] for line in done.stderr.splitlines()}
    assert done.returncode == 0 and "typer" in imported
    assert not imported & {"torch", "PySide6"}


@pytest.mark.parametrize("command", COMMANDS)
def test_every_command_has_help_and_those_that_decode_share_their_flags(beamscope, command):
    assert command in beamscope("--help").out
    text = beamscope(command, "--help").out
    assert f"Usage: beamscope {command}" in text
    if command in ("translate", "attention", "align", "evaluate"):
        assert all(flag in text for flag in ("--device", "--threads", "--precision", "--to", "-m"))


def test_version(beamscope):
    assert beamscope("--version").out == f"beamscope {VERSION}\n"


def test_the_window_opens_with_no_command_or_with_gui(beamscope, monkeypatch):
    opened = []
    monkeypatch.setitem(
        sys.modules, "app.shell.startup", SimpleNamespace(run_window=lambda *given: opened.append(given) or 0)
    )
    beamscope()
    beamscope("gui", "-m", "mine", "--run", "run", "--precision", "float32")
    assert opened == [(Runtime(), (), None), (Runtime(precision="float32"), ("mine",), Path("run"))]


@pytest.mark.parametrize(
    ("arguments", "named"),
    [
        (["translat"], "translat"),
        (["translate", "--beam", "wide"], "--beam"),
        (["translate", "--beam", 0], "beam"),
        (["translate", "--beam", 2, "--n-best", 3], "n-best"),
        (["translate", "--n-best", 100], "n-best"),
        (["translate", "--alpha", "nan"], "Alpha"),
        (["translate", "--precision", "int4"], "int4"),
        (["translate", "--device", "cuda:99"], "cuda:99"),
        (["translate", "--threads", 0], "--threads"),
        (["translate", "--to", "xx"], "xx"),
        (["translate", "--encoding", "morse"], "morse"),
        (["translate", "--prefix", "ein " * 600], "prefix"),
        (["translate", "-i", "missing.txt"], "missing.txt"),
        (["translate", "-i", "."], "folder"),
        (["translate", "-o", "missing/out.txt"], "missing"),
        (["translate", "-m", "missing/model/folder"], "missing"),
        (["translate", "-m", "."], "not a model"),
        ([*ATTENTION, "-o", "a.gif"], "a.gif"),
        ([*ATTENTION, "-o", "a.csv"], "--layer"),
        ([*ATTENTION, "-o", "a.csv", "--layer", 99], "--layer"),
        ([*ATTENTION, "-o", "a.csv", "--layer", 0, "--head", -1], "--head"),
        ([*ATTENTION, "-o", "missing/a.npz"], "missing"),
        (["attention", "--source", " ", "-o", "a.npz"], "empty"),
        (["corpus", "missing.tsv"], "missing.tsv"),
        (["corpus", "a", "b", "c"], "3 files"),
        (["train"], "--corpus"),
        (["train", "--resume", "missing"], "missing"),
        (["settings", "huge"], "huge"),
        (["average", "missing/run/folder", "-o", "mean"], "missing"),
        (["evaluate", "--source", "missing.txt"], "missing.txt"),
        (["export", "-m", "missing/model/folder", "-o", "out"], "missing"),
    ],
    ids=lambda value: ascii(value)[:60],
)
def test_a_mistake_is_one_message_and_leaves_nothing_behind(attempt, arguments, named):
    attempt(*arguments, stdin="A cat.\n").refused(named)
    assert not list(Path().iterdir())


@pytest.mark.skipif(sys.platform != "linux", reason="needs /dev/stdin to lead to the redirected file")
def test_a_redirected_input_is_not_the_output_either(tmp_path):
    (path := tmp_path / "in.txt").write_text("A cat.\n")
    with path.open() as stdin:
        done = in_a_process("translate", "-o", path, stdin=stdin, text=True)
    assert (done.returncode, done.stderr.count("\n"), path.read_text()) == (1, 1, "A cat.\n")


def test_output_is_utf8_whatever_the_consoles_encoding(tmp_path):
    (path := tmp_path / "a.tsv").write_text("a cat\tแมว\n", "utf-8")
    done = in_a_process("corpus", path, "--pairs", environment=child_environment() | {"PYTHONIOENCODING": "cp1252"})
    assert done.stdout.decode().splitlines() == ["a cat\tแมว"]


def test_a_figure_needs_no_display(tmp_path, tiny_model):
    screens = ("DISPLAY", "WAYLAND_DISPLAY", "QT_QPA_PLATFORM")
    bare = {key: value for key, value in child_environment().items() if key not in screens}
    done = in_a_process(*ATTENTION, "--target", "Katze", "-m", tiny_model, "-o", tmp_path / "a.png", environment=bare)
    assert done.returncode == 0, done.stderr
    assert (tmp_path / "a.png").read_bytes().startswith(b"\x89PNG")
