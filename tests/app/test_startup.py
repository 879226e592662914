import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from app import places
from app.preferences import Preferences, load_preferences, still_there

# The real entry point, with a watcher that types, reports and closes.
WATCHED = """
import sys
from PySide6.QtCore import QTimer
from PySide6.QtGui import QGuiApplication
from app import cli, main_window

class Watched(main_window.MainWindow):
    def show(self):
        print("torch" in sys.modules, QGuiApplication.platformName())
        super().show()
        self.translate.editors.source.replace_text("Tom has a dog.")
        self.workbench.attention_changed.connect(self.finish)

    def finish(self):
        if self.workbench.attention:
            print(self.translate.editors.output.text)
            QTimer.singleShot(100, self.close)

main_window.MainWindow = Watched
cli.main()
"""


@pytest.mark.skipif(not shutil.which("xvfb-run"), reason="Xvfb isn't installed")
def test_the_window_opens_under_x11_before_torch_is_imported():
    environment = os.environ | {"QT_QPA_PLATFORM": "xcb", "OMP_NUM_THREADS": "1"}
    command = ["xvfb-run", "-a", sys.executable, "-c", WATCHED]
    done = subprocess.run(
        command, env=environment, cwd=Path(__file__).parents[2], capture_output=True, text=True, timeout=180
    )
    assert (done.returncode, done.stdout) == (0, "False xcb\nTom hat einen Hund.\n"), done.stderr
    assert load_preferences()[0].text == "Tom has a dog."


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
