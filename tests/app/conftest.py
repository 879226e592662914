import gc
import threading
from functools import partial

import pytest
from PySide6.QtCore import QCoreApplication, QEvent
from PySide6.QtWidgets import QApplication

from app.preferences import Preferences
from app.shell.main_window import MainWindow
from app.state.bridge import Task
from engine.system.runtime import Runtime

pytest.register_assert_rewrite("tests.app.shell.random_use")


def settle(qtbot, window):
    parts = window.inspection, window.bridge, window.document.drafts, window.translate.checks
    try:
        qtbot.waitUntil(lambda: not any(part.busy for part in parts), timeout=120_000)
    except qtbot.TimeoutError:
        requests = [task.request for task in window.bridge.findChildren(Task) if task.busy]
        pytest.fail(f"Still busy: {[part for part in parts if part.busy]}, with {requests}")


@pytest.fixture
def new_window(qtbot):
    """Makes real windows, and afterwards checks that they left no thread or widget behind."""
    QApplication.setStyle("Fusion")
    windows = []
    gc.collect()
    gc.disable()  # as in the product: no collection on a worker's thread

    def make(preferences=None, threads=1):
        window = MainWindow(Runtime(device="cpu", threads=threads), preferences or Preferences())
        window.settle = partial(settle, qtbot, window)
        windows.append(window)
        window.show()
        window.library.refresh()
        return window

    yield make
    for window in windows:
        window.close()
        assert window.bridge.close(timeout=60)
        window.deleteLater()
    QCoreApplication.sendPostedEvents(None, QEvent.Type.DeferredDelete)
    gc.enable()
    assert not [thread for thread in threading.enumerate() if thread.name in ("models", "io")]
    assert not [widget for widget in QApplication.topLevelWidgets() if isinstance(widget, MainWindow)]


@pytest.fixture
def window(new_window, qtbot):
    """With the starter model open."""
    window = new_window()
    window.model.open("starter")
    window.activateWindow()
    qtbot.waitUntil(window.isActiveWindow)
    window.settle()
    return window


@pytest.fixture
def saving_to(monkeypatch):
    """Answers the next save dialogs with a path."""

    def answer(path):
        monkeypatch.setattr("PySide6.QtWidgets.QFileDialog.getSaveFileName", lambda *_: (str(path), ""))
        return path

    return answer
