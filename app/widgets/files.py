"""Asking for files, and for how to read one."""

from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path

from PySide6.QtCore import QUrl, Signal
from PySide6.QtGui import QDesktopServices, QDropEvent
from PySide6.QtWidgets import QComboBox, QFileDialog, QMenu, QPushButton, QWidget

from app.widgets.notices import Notice
from app.widgets.parts import combo_box, explained
from engine.system.errors import BeamscopeError, Failure, failure_of

ENCODINGS = (
    "utf-8",
    "utf-16le",
    "windows-1252",
    "windows-1250",
    "windows-1251",
    "gbk",
    "big5",
    "shift_jis",
    "euc-kr",
    "tis-620",
)
TABLES = {".csv": "Table with commas", ".tsv": "Table with tabs"}
FIGURES = {".png": "PNG image", ".svg": "SVG image", ".pdf": "PDF document"}


def dropped_files(event: QDropEvent) -> list[Path]:
    return [Path(url.toLocalFile()) for url in event.mimeData().urls() if url.isLocalFile()]


def reveal(path: Path) -> None:
    """In the system's own viewer."""
    QDesktopServices.openUrl(QUrl.fromLocalFile(path))


def ask_where_to_save(parent: QWidget, name: str, kinds: Mapping[str, str]) -> Path | None:
    """`kinds` names each suffix on offer. A name typed without one gets the chosen kind's."""
    filters = {f"{kind} (*{suffix})": suffix for suffix, kind in kinds.items()}
    chosen, kind = QFileDialog.getSaveFileName(parent, "Save", name, ";;".join(filters))
    if not chosen:
        return None
    path = Path(chosen)
    if path.suffix:
        return path
    path = path.with_name(path.name + filters.get(kind, next(iter(kinds))))
    # The dialog hasn't asked about overwriting this name.
    return ask_where_to_save(parent, str(path), kinds) if path.exists() else path


def attempt(notice: Notice, action: Callable[[], object]) -> bool:
    """Runs a quick action, and shows in `notice` why it failed, if it did."""
    try:
        action()
    except (BeamscopeError, OSError) as error:
        notice.fail(failure_of(error))
        return False
    notice.clear()
    return True


class Readings(QPushButton):
    """The choices of a refusal. It is hidden while there are none."""

    chosen = Signal(object)  # the fields of a `CorpusSpec` that settle it

    def __init__(self) -> None:
        super().__init__("Choose how to read it")
        explained(self, "Choose how to read it", "The file fits each of these readings, so Beamscope doesn't guess.")
        self.setProperty("menu", True)
        self.choices = QMenu(self)
        self.setMenu(self.choices)
        self.hide()

    def offer(self, failure: Failure) -> None:
        self.choices.clear()
        for text, fields in failure.choices.items():
            self.choices.addAction(text.replace("&", "&&"), partial(self.chosen.emit, fields))
        self.setVisible(bool(failure.choices))


def quotes_box() -> QComboBox:
    return combo_box(
        "Quotes",
        "CSV removes the quotes that a spreadsheet puts around cells. Text keeps them as part of the sentence.",
        {None: "Auto", "csv": "CSV", "text": "Text"},
    )
