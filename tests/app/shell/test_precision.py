import threading

import pytest
from PySide6.QtCore import Qt
from PySide6.QtTest import QTest

import engine
from app.preferences import Preferences, load_preferences
from app.state.bridge import Bridge
from app.state.model import ModelState
from engine.backends.cpu.compiler import ACTIVITY, KernelFailure
from engine.system.runtime import Runtime
from tests.app.driving import enter
from tests.engine.backends.cpu.cold import ColdStart

TEXT = "Tom has a dog."


def score_in(precision, window):
    translator = engine.Translator(device="cpu", precision=precision)
    return translator.translate(TEXT, window.model.options).sentences[0].candidates[0].score


def test_fast_translates_in_int8_and_is_remembered(window):
    enter(window, TEXT)
    assert window.document.candidate.score == score_in("auto", window)
    QTest.keyClick(window.model_bar.search.fast, Qt.Key.Key_Space)
    window.settle()
    assert window.document.candidate.score == score_in("int8", window) != score_in("auto", window)
    assert "CPU, int8" in window.status.engine.text()
    assert "cost" in window.model_bar.search.fast.toolTip()
    window.close()
    assert load_preferences()[0].fast


@pytest.mark.parametrize(
    ("precision", "remembered", "fast"), [("auto", True, True), ("int8", False, True), ("float32", True, False)]
)
def test_the_command_lines_precision_counts_for_more_than_the_remembered_switch(qapp, precision, remembered, fast):
    bridge = Bridge(Runtime(precision=precision), None)
    assert ModelState(bridge, Preferences(fast=remembered)).fast == fast
    assert bridge.close(10)


def test_the_window_answers_in_float32_while_the_kernels_compile(new_window, qtbot, monkeypatch, tmp_path):
    cold = ColdStart(monkeypatch, tmp_path)
    may_end = threading.Event()
    cold.while_compiling = lambda path: may_end.wait(120)
    window = new_window()
    reports = []
    window.model.compiling.on_progress(reports.append)
    replacements = []
    window.model.replaced.connect(replacements.append)
    try:
        window.model.open("starter")
        qtbot.waitUntil(lambda: bool(reports), timeout=60_000)
        window.translate.editors.source.replace_text(TEXT)
        qtbot.waitUntil(lambda: window.translate.editors.output.text == "Tom hat einen Hund.", timeout=60_000)
        assert "CPU, float32" in window.status.engine.text()
        assert reports[0].activity == ACTIVITY
        qtbot.waitUntil(window.tuning.isVisible)
    finally:
        may_end.set()
    window.settle()
    assert "CPU, int16" in window.status.engine.text() and not window.tuning.isVisible()
    assert len(replacements) == 1  # another would have dropped the user's picks and prefixes
    assert cold.compiled == [cold.isa]


def test_the_window_says_when_compiling_failed_and_goes_on(new_window, monkeypatch, tmp_path, caplog):
    def fail(path):
        raise KernelFailure("no LLVM here")

    ColdStart(monkeypatch, tmp_path).while_compiling = fail
    window = new_window()
    window.model.open("starter")
    window.settle()
    enter(window, TEXT)
    assert window.translate.editors.output.text == "Tom hat einen Hund."
    assert "CPU, float32" in window.status.engine.text() and "no LLVM here" in window.status.engine.text()
    assert len(caplog.records) == 1
