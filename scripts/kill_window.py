"""Kills the real window at random moments while it is typed in, and counts what each kill lost.

Each launch reopens the work that the last one left, and types on: in the source and the translation in turn.
"""

import argparse
import itertools
import os
import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from app import places
from app.preferences import load_preferences
from engine.documents.work import Work
from engine.documents.work_store import read_work

ALLOWED_SECONDS = 2
KEY_MS = 40
FIRST_SENTENCE = "Tom has a dog."


def type_until_killed(side: str, log: Path) -> None:
    """Notes the time of each keystroke, and the text after it."""
    from PySide6.QtCore import QTimer
    from PySide6.QtTest import QTest

    from app import entry
    from app.shell import main_window

    letters = itertools.cycle("abc de f ")

    class Typed(main_window.MainWindow):
        def show(self) -> None:
            super().show()
            self.keys = QTimer(self, interval=KEY_MS, timeout=self.type_a_key)
            self.keys.start()

        def type_a_key(self) -> None:
            editors = self.translate.editors
            if not self.document.work.segments:
                editors.source.replace_text(f"{FIRST_SENTENCE}\n\nThen")
                return
            if side == "source":
                editors.source.move_cursor(len(editors.source.text))
            else:
                editors.flow.go_to(0)
                editors.flow.bitext.put_cursor(sys.maxsize)
            QTest.keyClicks(editors.source if side == "source" else editors.output, next(letters))
            with log.open("a") as file:
                print(time.time(), repr(text_of(self.document.editing.to_save, side)), file=file)

    main_window.MainWindow = Typed
    sys.argv[1:] = []
    entry.main()


def text_of(work: Work, side: str) -> str:
    return work.segmentation.text if side == "source" else work.entries[work.segments[0].id].text


def seconds_lost(side: str, log: Path, seconds: float) -> float:
    log.unlink(missing_ok=True)
    window = subprocess.Popen([sys.executable, __file__, "--type", side, "--log", log])
    while not log.exists():
        if window.poll() is not None:
            sys.exit("The window didn't start.")
        time.sleep(0.01)
    time.sleep(seconds)
    window.kill()
    killed = time.time()
    window.wait()
    keystrokes = [line.split(" ", 1) for line in log.read_text().split("\n")[:-1]]
    name = load_preferences()[0].work
    work = read_work(places.work_folder() / name) if name else None
    kept = text_of(work, side) if work and (side == "source" or work.entries) else ""
    lost = [float(moment) for moment, text in keystrokes if not repr(kept).startswith(text[:-1])]
    return killed - min(lost, default=killed)


def main(kills: int) -> None:
    chance = random.Random(0)
    with tempfile.TemporaryDirectory() as home:
        os.environ["BEAMSCOPE_HOME"] = home
        os.environ.setdefault("QT_QPA_PLATFORM", "offscreen")
        sides = itertools.islice(itertools.cycle(["source", "translation"]), kills)
        losses = [seconds_lost(side, Path(home) / "keys.log", chance.uniform(2, 7)) for side in sides]
        works = len(list(places.work_folder().glob("*.beamscope")))
    print(f"{kills} kills. The worst lost the last {max(losses):.2f} s of typing. Works on the disk: {works}.")
    sys.exit(max(losses) > ALLOWED_SECONDS or works != 1)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=50)
    parser.add_argument("--type", help=argparse.SUPPRESS)
    parser.add_argument("--log", type=Path, help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.type:
        type_until_killed(arguments.type, arguments.log)
    main(arguments.kills)
