"""From the command line to a running window."""

import gc
import logging
import os
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from logging.handlers import RotatingFileHandler
from pathlib import Path

from app import places
from app.exits import ending_signals
from engine.system.errors import BeamscopeError
from engine.system.runtime import Runtime


def run_window(runtime: Runtime, models: tuple[str, ...], run: Path | None) -> int:
    """Returns the exit status. Qt is imported in here, so that a failure to load it gets a plain message."""
    if sys.platform == "linux" and not any(map(os.environ.get, ("DISPLAY", "WAYLAND_DISPLAY", "QT_QPA_PLATFORM"))):
        raise BeamscopeError(
            "There is no display to open a window on. `beamscope --help` lists the commands that need none."
        )
    gc.disable()  # it would only slow the imports down; `share_interpreter` takes over the collecting
    try:
        from PySide6.QtCore import QTimer
        from PySide6.QtWidgets import QApplication
    except ImportError as cause:
        raise BeamscopeError(f"Qt can't start: {cause}. The README lists the system libraries it needs.") from cause
    from app.preferences import load_preferences
    from app.shell.main_window import MainWindow, share_interpreter

    _start_log()
    preferences, problem = load_preferences()
    with _scaled(preferences.scale):
        application = QApplication(["beamscope"])
    application.setStyle("Fusion")
    window = MainWindow(runtime, preferences)
    window.resize(window.size().boundedTo(window.screen().availableSize()))  # a larger size leaves less room
    for number in (signal.SIGINT, *ending_signals()):
        signal.signal(number, lambda *_: window.close())
    sys.excepthook = lambda kind, error, trace: window.show_error(error)
    share_interpreter(window)
    window.show()
    application.processEvents()  # the page is drawn before other threads start to compete with it
    if not window.isVisible():  # closed already
        return 0
    QTimer.singleShot(0, partial(window.begin, models, run, problem))
    status = application.exec()
    if not window.closed_cleanly:  # a thread is inside an import or a stalled download, and would crash the exit
        logging.shutdown()
        os._exit(status)
    return status


@contextmanager
def _scaled(factor: float) -> Iterator[None]:
    """Qt reads this as it starts. The programs that the window opens later must not inherit it."""
    is_ours = factor != 1 and "QT_SCALE_FACTOR" not in os.environ
    if is_ours:
        os.environ["QT_SCALE_FACTOR"] = str(factor)
    yield
    if is_ours:
        del os.environ["QT_SCALE_FACTOR"]


def _start_log() -> None:
    with suppress(OSError):  # the window works without one
        places.home().mkdir(parents=True, exist_ok=True)
        handler = RotatingFileHandler(places.log_file(), maxBytes=1_000_000, backupCount=1, encoding="utf-8")
        logging.basicConfig(handlers=[handler], format="%(asctime)s %(levelname)s %(name)s: %(message)s")
