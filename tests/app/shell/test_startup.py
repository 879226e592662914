import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from app import entry, places
from app.preferences import Preferences, load_preferences, still_there
from engine.documents.work_store import read_work

# The real entry point, with a watcher that types at once, reports and quits.
WATCHED = """
import sys
from PySide6.QtCore import QTimer
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication
from app import entry
from app.shell import main_window

class Watched(main_window.MainWindow):
    def show(self):
        slow = {"torch", "numpy", "pyqtgraph", "sacrebleu", "typer"}
        print(sorted(slow & set(sys.modules)), QApplication.platformName())
        super().show()
        QTest.keyClicks(self.focusWidget(), "a dog.")
        self.inspection.attention_changed.connect(self.finish)
        if CLOSES_AT_ONCE:
            QTimer.singleShot(0, self.close)

    def finish(self):
        if self.inspection.attention:
            print(self.translate.editors.output.text, self.isVisible())
            QTimer.singleShot(100, self.menuBar().actions()[0].menu().actions()[-1].trigger)

main_window.MainWindow = Watched
entry.main()
"""
needs_xvfb = pytest.mark.skipif(not shutil.which("xvfb-run"), reason="Xvfb isn't installed")


def saved_text():
    return read_work(places.work_folder() / load_preferences()[0].work).segmentation.text


def launch(closes_at_once):
    Preferences(text="Tom has ").save()
    environment = os.environ | {"QT_QPA_PLATFORM": "xcb", "OMP_NUM_THREADS": "1"}
    command = ["xvfb-run", "-a", sys.executable, "-c", f"CLOSES_AT_ONCE = {closes_at_once}{WATCHED}"]
    done = subprocess.run(
        command, env=environment, cwd=Path(__file__).parents[3], capture_output=True, text=True, timeout=180
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


@needs_xvfb
def test_the_real_page_takes_typing_before_the_slow_imports():
    assert launch(closes_at_once=False) == "[] xcb\nTom hat einen Hund. True\n"
    saved = load_preferences()[0]
    assert (saved.text, saved_text()) == ("", "Tom has a dog.")
    assert saved.geometry


@needs_xvfb
def test_closing_before_a_model_is_open_keeps_what_was_typed():
    assert launch(closes_at_once=True) == "[] xcb\n"
    assert saved_text() == "Tom has a dog."


@pytest.mark.parametrize("content", ["", "[]", '{"text": 5}', '{"theme": "?"}', '{"geometry": "?"}'])
def test_the_window_opens_whatever_the_settings_hold(new_window, content):
    places.home().mkdir(parents=True, exist_ok=True)
    places.settings_file().write_text(content)
    window = new_window(load_preferences()[0])
    assert window.translate.editors.source.text == ""
    assert window.width() == 1280


@pytest.mark.parametrize("content", ['{"text": "half', json.dumps({"format_version": 99, "text": "newer"})])
def test_unusable_settings_are_set_aside(content):
    places.home().mkdir(parents=True, exist_ok=True)
    (places.home() / "settings.json").write_text(content)
    preferences, problem = load_preferences()
    assert preferences == Preferences()
    [kept] = places.home().glob("settings-*.json")
    assert kept.read_text() == content
    assert kept.name in problem


def test_a_model_that_has_gone_gives_way_to_its_run_or_the_starter(tmp_path):
    pruned = str(tmp_path / "checkpoints" / "step-0000010")
    assert still_there((pruned,))[0] == ("starter",)
    (tmp_path / "run.json").touch()
    assert still_there((pruned,))[0] == (str(tmp_path),)
    assert still_there(("google-t5/t5-small",)) == (("google-t5/t5-small",), "")


def test_a_system_error_at_a_plain_launch_ends_in_one_line(monkeypatch):
    def refuse(*_):
        raise PermissionError(13, "Permission denied", "settings.json")

    monkeypatch.setattr("app.shell.startup.run_window", refuse)
    monkeypatch.setattr(sys, "argv", ["beamscope"])
    with pytest.raises(SystemExit, match=r"^Error: .*Permission denied"):
        entry.main()


def test_the_projectors_size_scales_the_whole_window():
    Preferences(scale=1.5).save()
    program = """
import os, app.entry
from PySide6.QtWidgets import QApplication
def report(application):
    window = application.topLevelWindows()[0]
    fits = window.height() <= window.screen().availableSize().height()
    print(window.devicePixelRatio(), "QT_SCALE_FACTOR" in os.environ, fits, flush=True)
    os._exit(0)
QApplication.exec = report
app.entry.main()
"""
    done = subprocess.run(
        [sys.executable, "-c", program], cwd=Path(__file__).parents[3], capture_output=True, text=True
    )
    assert done.stdout == "1.5 False True\n", done.stderr
