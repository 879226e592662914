import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from app import entry, places
from app.frame import Frame
from app.preferences import Preferences, load_preferences, still_there

# The real entry point, with a watcher that types at once, reports and quits.
WATCHED = """
import sys
from PySide6.QtCore import QTimer
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication
from app import entry, frame

class Watched(frame.Frame):
    def show(self):
        print(sorted({"torch", "numpy", "pydantic", "typer"} & set(sys.modules)), QApplication.platformName())
        super().show()
        QTest.keyClicks(self.focusWidget(), "a ")
        if CLOSES_AT_ONCE:
            QTimer.singleShot(0, self.close)

    def fill(self, window):
        super().fill(window)
        QTest.keyClicks(self.focusWidget(), "dog.")
        window.workbench.attention_changed.connect(lambda: self.finish(window))

    def finish(self, window):
        if window.workbench.attention:
            print(window.translate.editors.output.text, window.isVisible(), window.isWindow())
            QTimer.singleShot(100, window.menuBar().actions()[0].menu().actions()[-1].trigger)

frame.Frame = Watched
entry.main()
"""
needs_xvfb = pytest.mark.skipif(not shutil.which("xvfb-run"), reason="Xvfb isn't installed")


def launch(closes_at_once):
    Preferences(text="Tom has ").save()
    environment = os.environ | {"QT_QPA_PLATFORM": "xcb", "OMP_NUM_THREADS": "1"}
    command = ["xvfb-run", "-a", sys.executable, "-c", f"CLOSES_AT_ONCE = {closes_at_once}{WATCHED}"]
    done = subprocess.run(
        command, env=environment, cwd=Path(__file__).parents[2], capture_output=True, text=True, timeout=180
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


@needs_xvfb
def test_typing_starts_before_the_slow_imports_and_goes_on_in_the_whole_window():
    assert launch(closes_at_once=False) == "[] xcb\nTom hat einen Hund. True False\n"
    saved = load_preferences()[0]
    assert saved.text == "Tom has a dog."
    assert saved.geometry


@needs_xvfb
def test_closing_before_the_window_is_whole_keeps_what_was_typed():
    assert launch(closes_at_once=True) == "[] xcb\n"
    assert load_preferences()[0].text == "Tom has a dog."


@pytest.mark.parametrize("content", ["", "[]", '{"text": 5, "geometry": null}', '{"theme": "?", "geometry": "?"}'])
def test_the_first_text_box_opens_whatever_the_settings_hold(qtbot, content):
    places.home().mkdir(parents=True, exist_ok=True)
    places.settings_file().write_text(content)
    qtbot.addWidget(frame := Frame())
    assert (frame.source.toPlainText(), frame.width()) == ("", 1280)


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

    monkeypatch.setattr("app.startup.run_window", refuse)
    monkeypatch.setattr(sys, "argv", ["beamscope"])
    with pytest.raises(SystemExit, match=r"^Error: .*Permission denied"):
        entry.main()
