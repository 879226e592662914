"""Typing comes before training."""

import os
import signal
from pathlib import Path

import pytest
import torch

from engine.system.contention import ContentionMonitor
from engine.training.launch import launch
from engine.translation.translator import Translator
from tests.app.driving import enter
from tests.engine.training.small_runs import small_run, write_corpus


@pytest.fixture(autouse=True)
def _later_threads_start_with_one():
    yield
    torch.set_num_threads(1)


@pytest.fixture
def run(tmp_path):
    return small_run(
        tmp_path / "run", write_corpus(tmp_path / "pairs.tsv", [("A dog.", "Ein Hund."), ("No.", "Nein.")])
    )


@pytest.mark.skipif(not Path("/proc/self/autogroup").exists(), reason="this system doesn't schedule by session")
def test_a_launched_trainer_gives_way_and_its_launcher_does_not(run):
    before = Path("/proc/self/autogroup").read_text()
    trainer = launch(run)
    try:
        assert os.getpriority(os.PRIO_PROCESS, trainer) >= 10
        assert Path(f"/proc/{trainer}/autogroup").read_text().endswith("nice 19\n")
        assert Path("/proc/self/autogroup").read_text() == before
    finally:
        os.kill(trainer, signal.SIGKILL)


def test_typing_takes_one_thread_for_as_long_as_other_programs_crowd_the_cores(new_window, monkeypatch):
    used = []
    translate = Translator.translate_lines

    def watched(*arguments, **options):
        used.append(torch.get_num_threads())
        return translate(*arguments, **options)

    monkeypatch.setattr(Translator, "translate_lines", watched)
    monkeypatch.setattr(ContentionMonitor, "is_contended", lambda self, threads: True)
    window = new_window(threads=2)
    window.model.open("starter")
    enter(window, "We eat.")
    assert used[-1] == 1
    monkeypatch.setattr(ContentionMonitor, "is_contended", lambda self, threads: False)
    enter(window, "We sleep.")
    assert used[-1] == 2
