"""How promptly the real window answers.

xvfb-run -a -s "-screen 0 1920x1080x24" python benchmarks/window.py ../shared/data/wmt14
"""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from measuring import newstest
from PySide6.QtCore import QEventLoop, Qt, QTimer
from PySide6.QtGui import QTextCursor
from PySide6.QtWidgets import QApplication

from app.drawings.curves import Plot, Series
from app.preferences import Preferences
from app.shell.main_window import MainWindow, share_interpreter
from engine.system.runtime import Runtime

TICK_MS = 2
KEY_MS = 110
FRAME_MS = 1000 / 60
BARE = """
from PySide6.QtWidgets import QApplication, QPlainTextEdit
application = QApplication([]); box = QPlainTextEdit(); box.show(); application.processEvents(); import os; os._exit(0)
"""
OURS = """
import os, app.entry
from PySide6.QtWidgets import QApplication
QApplication.exec = lambda application: os._exit(0)  # by then the page has been drawn, as the bare window has
app.entry.main()
"""


@contextmanager
def temporary_home() -> Iterator[Path]:
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as home:
        os.environ["BEAMSCOPE_HOME"] = home
        yield Path(home)


def shown_window() -> MainWindow:
    QApplication([]).setStyle("Fusion")
    window = MainWindow(Runtime(), Preferences(welcomed=True))
    share_interpreter(window)
    window.show()
    return window


def wait(milliseconds: int) -> None:
    loop = QEventLoop()
    QTimer.singleShot(milliseconds, loop.quit)
    loop.exec()


def settle(window: MainWindow) -> None:
    wait(1)
    while window.inspection.busy or window.document.drafts.busy:
        wait(1)


def delays(name: str, activity: Callable[[], None]) -> None:
    ticks: list[float] = []
    timer = QTimer(interval=TICK_MS, timerType=Qt.TimerType.PreciseTimer)
    timer.timeout.connect(lambda: ticks.append(time.perf_counter()))
    timer.start()
    activity()
    timer.stop()
    late = np.diff(ticks) * 1000 - TICK_MS
    print(f"{name}: 99% of delays under {np.percentile(late, 99) / FRAME_MS:.2f} frames; worst {late.max():.0f} ms")


def frames(name: str, change: Callable[[int], None]) -> None:
    spans = []
    for turn in range(20):
        wait(20)
        began = time.perf_counter()
        change(turn)
        QApplication.processEvents()
        spans.append(1000 * (time.perf_counter() - began))
    print(f"{name}: {statistics.median(spans) / FRAME_MS:.2f} frames")


def launch_ratio() -> None:
    def seconds(program: str) -> float:
        began = time.perf_counter()
        # With cached bytecode, as an installed copy has.
        subprocess.run([sys.executable, "-c", program], check=True, env=os.environ | {"PYTHONDONTWRITEBYTECODE": ""})
        return time.perf_counter() - began

    bare, ours = np.median([[seconds(BARE), seconds(OURS)] for _ in range(15)], 0)
    print(f"launch to the whole page: {ours:.2f} s, {ours / bare:.2f} times a bare PySide6 window's")


def edit_ratio(window: MainWindow, lines: list[str]) -> None:
    """From a keystroke in one sentence to its translation on screen, in a long page and alone."""
    source = window.translate.editors.source
    sentence = lines[1]

    def seconds(others: list[str], words: range, is_checked: bool = True) -> float:
        source.replace_text("\n".join([sentence, *others]))
        settle(window)
        while is_checked and window.translate.checks.busy:
            wait(1)
        source.moveCursor(QTextCursor.MoveOperation.Start)
        spans = []
        for word in words:
            began = time.perf_counter()
            source.insertPlainText(f"{word} ")
            while window.document.busy:
                wait(1)
            spans.append(time.perf_counter() - began)
            settle(window)
        return statistics.median(spans)

    checking = seconds(lines[2:301], range(10, 19), is_checked=False)
    page = seconds(lines[2:301], range(20, 29))
    alone = seconds([], range(30, 39))
    print(f"an edit in a page of 300 sentences: {1000 * page:.0f} ms, {page / alone:.2f} times the sentence's alone")
    print(f"the same, while the page is being checked: {checking / alone:.2f} times")


def panning(points: int = 1_000_000) -> None:
    plot = Plot("Loss", "step")
    steps = np.arange(points, dtype=float)
    plot.show_series([Series("training", steps, np.random.default_rng(0).normal(3, 0.1, points))])
    plot.resize(900, 450)
    plot.show()
    frames("panning a million points", lambda turn: plot.view.setXRange(5000 * turn, points + 5000 * turn))
    plot.close()


def main(news: Path, scratch: Path) -> None:
    launch_ratio()
    window = shown_window()
    panning()
    source = window.translate.editors.source
    lines, _ = newstest(news)

    def type_in() -> None:
        source.clear()
        for character in lines[1][:70]:
            source.insertPlainText(character)
            wait(KEY_MS if character != " " else 3 * KEY_MS)

    window.model.open("google-t5/t5-small")
    settle(window)
    delays("typing", type_in)
    edit_ratio(window, lines)
    window.translate.files.translate_file(news / "en-de.en", scratch / "out.txt")
    delays("translating a file", lambda: wait(5000))
    window.translate.files.translating.cancel()
    window.show_page("train")
    window.train.demo.click()
    wait(6000)
    delays("following a run", lambda: wait(5000))
    window.show_page("translate")
    delays("typing during a run", type_in)
    window.train.view.monitor.run.request_stop()

    long = " ".join(line.rstrip(".") + "," for line in lines[1:5])

    def tokens_shown_by(model: str) -> int:
        window.model.open(model)
        source.replace_text(long)
        settle(window)
        return len(window.inspection.attention.source)

    tokens = tokens_shown_by("google-t5/t5-small")
    frames(f"switching heads, {tokens} tokens", lambda turn: window.inspection.set_view(head=turn % 8))
    tokens = tokens_shown_by("google-bert/bert-base-uncased")
    frames(f"BERT's grid, {tokens} tokens", lambda turn: window.inspection.set_view(hide_special=turn % 2 == 0))
    window.close()


if __name__ == "__main__":
    with temporary_home() as home:
        main(Path(sys.argv[1]), home)
