"""Where a command's output goes, when it comes, and what a signal leaves behind."""

import gzip
import json
import os
import shutil
import signal
import subprocess
import sys
import threading
import time
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pytest

from tests.engine.training.small_runs import ROOT, child_environment

posix_only = pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals and devices")
MODEL = ROOT / "tests" / "fixtures" / "format-1" / "model"
SMALL = "-m", MODEL, "--precision", "float32", "--beam", "1"
TRANSLATE = "translate", *SMALL, "--max-length", "3"
# The command, stopped for good just before its finished output would take its place.
STALLING = """
import pathlib, time
from app.entry import main

def stalling(move):
    def stall(path, target):
        if pathlib.Path(target).name != "out":
            return move(path, target)
        print("stalled", flush=True)
        time.sleep(600)
    return stall

pathlib.Path.replace = stalling(pathlib.Path.replace)
pathlib.Path.rename = stalling(pathlib.Path.rename)
main()
"""


def names_in(folder):
    return sorted(path.name for path in folder.iterdir())


@contextmanager
def started(*arguments, program=(ROOT / "main.py",), **options):
    command = [sys.executable, *program, *arguments]
    streams = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE} | options
    with subprocess.Popen(command, env=child_environment(), text=True, **streams) as process:
        watchdog = threading.Timer(300, process.kill)
        watchdog.start()
        try:
            yield process
        finally:
            watchdog.cancel()
            process.kill()


def test_a_dash_is_standard_output(beamscope):
    assert beamscope(*TRANSLATE, "-o", "-", stdin="a cat\n") == beamscope(*TRANSLATE, stdin="a cat\n")
    Path("pairs.tsv").write_text("a cat\tun miru\n")
    table = beamscope("study", "heads", "pairs.tsv", *SMALL, "-o", "-")
    beamscope("study", "heads", "pairs.tsv", *SMALL, "-o", "heads.csv")
    assert table.out.splitlines() == Path("heads.csv").read_text("utf-8").splitlines()
    assert names_in(Path()) == ["heads.csv", "heads.csv.json", "pairs.tsv"]


@pytest.mark.parametrize("command", [("export", "-m", MODEL), ("average", MODEL, MODEL)])
def test_a_folder_is_not_named_dash(attempt, command):
    attempt(*command, "-o", "-").refused("folder")
    assert not names_in(Path())


def test_an_evaluation_goes_to_standard_output_or_is_compressed(beamscope):
    Path("lines.txt").write_text("Eine Katze.\n")
    scoring = "evaluate", "--reference", "lines.txt", "--hypothesis", "lines.txt", "-o"
    printed = beamscope(*scoring, "-")
    assert len(printed.out.splitlines()) == 2 and "BLEU" in printed.err
    beamscope(*scoring, "out.json.gz")
    assert json.loads(gzip.decompress(Path("out.json.gz").read_bytes()))
    assert names_in(Path()) == ["lines.txt", "out.json.gz"]


def test_outputs_are_compressed_by_their_names(beamscope):
    plain = beamscope(*TRANSLATE, stdin="a cat\n").out
    beamscope(*TRANSLATE, "-o", "out.gz", stdin="a cat\n")
    assert gzip.decompress(Path("out.gz").read_bytes()).decode().splitlines() == plain.splitlines()

    Path("a.md.gz").write_bytes(gzip.compress(b"[a cat](a.html)\n"))
    beamscope(*TRANSLATE, "-i", "a.md.gz", "-o", "b.md.gz", "--export", "b.tmx.gz")
    assert b"](a.html)" in gzip.decompress(Path("b.md.gz").read_bytes())
    assert b"<tmx" in gzip.decompress(Path("b.tmx.gz").read_bytes())

    beamscope("attention", *SMALL, "--source", "a cat", "--target", "un miru", "-o", "a.npz.gz")
    with gzip.open("a.npz.gz") as file:
        assert "cross" in np.load(file)


@posix_only
def test_each_piped_line_is_answered_as_it_comes_and_a_log_is_appended_to(tmp_path):
    (log := tmp_path / "log").write_text("earlier\n")
    arguments = *TRANSLATE, "-o", "/dev/stdout"
    with log.open("a") as file, started(*arguments, stdout=file) as process:
        process.communicate("2031\n")
    assert log.read_text() == "earlier\n2031\n"

    with started(*arguments) as process:
        for line in ("2031\n", "```\n", "a cat in code\n"):  # what a line opens still holds for the next
            print(line, end="", file=process.stdin, flush=True)
            assert process.stdout.readline() == line
        process.stdout.close()  # as `head` does
        print("2032", file=process.stdin, flush=True)
        assert process.wait() == 1
        assert "Error" not in process.stderr.read()


@posix_only
@pytest.mark.parametrize(
    ("command", "name"),
    [
        ((*TRANSLATE, "-i", "pairs.tsv"), "SIGTERM"),
        ((*TRANSLATE, "-i", "pairs.tsv"), "SIGHUP"),
        (("evaluate", *SMALL, "--source", "pairs.tsv"), "SIGTERM"),
        (("export", "-m", MODEL), "SIGTERM"),
        (("average", MODEL, MODEL), "SIGTERM"),
    ],
    ids=lambda value: value if isinstance(value, str) else value[0],
)
def test_a_signal_leaves_nothing_behind(tmp_path, command, name):
    (tmp_path / "pairs.tsv").write_text("a cat\tun miru\n")
    with started(*command, "-o", "out", program=("-c", STALLING), cwd=tmp_path) as process:
        assert process.stdout.readline() == "stalled\n", process.stderr.read()
        assert len(names_in(tmp_path)) == 2
        process.send_signal(signal.Signals[name])
        assert process.wait() == -signal.Signals[name]
        assert "Traceback" not in process.stderr.read()
    assert names_in(tmp_path) == ["pairs.tsv"]


@posix_only
def test_nor_does_one_that_comes_while_a_pipe_is_silent(tmp_path):
    with started(*TRANSLATE, "-o", "out.gz", cwd=tmp_path) as process:
        while not names_in(tmp_path):
            assert process.poll() is None
            time.sleep(0.05)
        process.terminate()
        assert process.wait() == -signal.SIGTERM
    assert not names_in(tmp_path)


@posix_only
def test_nohup_is_respected():
    program = "import signal\nfrom app.exits import tidy_ending\nwith tidy_ending(): signal.raise_signal(signal.SIGHUP)"
    assert subprocess.run(["nohup", sys.executable, "-c", program], cwd=ROOT, capture_output=True).returncode == 0


@pytest.mark.parametrize(
    "command",
    [
        "study bleu -o x.csv --sentences x.csv",
        "study bleu -o x.csv --sentences link.csv",
        "study bleu -o new.csv --sentences model/../new.csv",
        "study bleu -o x.csv --sentences x.csv.json",
        "study bleu x.csv.json -o x.csv",
        "study bleu x.csv --sentences link.csv",
        "translate -i a.md -o b.md --export x.csv --export link.csv",
        "translate -m model -i a.md -o model/tokenizer.json",
        "evaluate -m model --source x.csv -o model/model.json",
    ],
)
def test_no_output_replaces_an_input_or_another_output(attempt, command):
    shutil.copytree(MODEL, "model")
    for name in ("x.csv", "x.csv.json", "a.md", "model/tokenizer.json"):
        Path(name).write_text("a cat,un miru\n")
    os.link("x.csv", "link.csv")
    before = {path: path.read_bytes() for path in Path().rglob("*.*")}
    attempt(*command.split()).refused("would be lost")
    assert {path: path.read_bytes() for path in Path().rglob("*.*")} == before
