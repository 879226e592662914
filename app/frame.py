"""The window as it first appears: a text box to type in while the rest loads, and then takes its place."""

import json
from contextlib import suppress
from typing import TYPE_CHECKING

from PySide6.QtCore import QByteArray
from PySide6.QtGui import QCloseEvent, QIcon
from PySide6.QtWidgets import QMainWindow

from app import places
from app.theme import Theme
from app.widgets.parts import STRETCH, column, label, panel, row
from app.widgets.text_pane import TextPane
from resources import ICON

if TYPE_CHECKING:
    from app.main_window import MainWindow


def dress(window: QMainWindow, geometry: str) -> None:
    window.setWindowTitle("Beamscope")
    window.setWindowIcon(QIcon(str(ICON)))
    window.resize(1280, 800)
    window.restoreGeometry(QByteArray.fromBase64(geometry.encode()))


class Frame(QMainWindow):
    """One native window from first to last, so that no keystroke goes astray in the change."""

    def __init__(self) -> None:
        super().__init__()
        saved = _glance_at_settings()
        dress(self, saved.get("geometry", ""))
        waiting = panel(layout := column())
        Theme(saved.get("theme", "system"), waiting)
        self.source = TextPane("Source text", "Type or paste a text here.")
        # About where the Translate page has it.
        layout.setContentsMargins(10, 93, 10, 2)
        layout.addLayout(row((self.source, 1), (panel(row(label("Starting…", "muted"), STRETCH)), 1)), 1)
        layout.addStretch(6)
        self.setCentralWidget(waiting)
        self.source.replace_text(saved.get("text", ""))
        self.source.document().clearUndoRedoStacks()
        self.source.setFocus()

    def fill(self, window: "MainWindow") -> None:
        source = window.translate.editors.source
        if self.source.document().isUndoAvailable():
            source.replace_text(self.source.text)
            source.move_cursor(self.source.cursor_index)
        self.setCentralWidget(window)
        window.show()
        source.setFocus()

    def closeEvent(self, event: QCloseEvent) -> None:
        if content := self.centralWidget():
            content.close()


def _glance_at_settings() -> dict[str, str]:
    """Unchecked, since the checks are slow to import. `load_preferences` follows, and reports a bad file."""
    with suppress(OSError, ValueError, AttributeError):
        saved = json.loads(places.settings_file().read_bytes())
        return {key: value for key, value in saved.items() if isinstance(value, str)}
    return {}
