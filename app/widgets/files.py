"""Asking for files, and for how to read one."""

from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from typing import Any

from PySide6.QtCore import QUrl, Signal
from PySide6.QtGui import QDesktopServices, QDropEvent
from PySide6.QtWidgets import QComboBox, QFileDialog, QLineEdit, QMenu, QPushButton, QWidget

from app.widgets.notices import Notice
from app.widgets.parts import combo_box, explained, line_edit
from engine.corpora.reading import CorpusSpec, parse_two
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


class CorpusFields:
    """The controls that say how a corpus is read. Their owner places them."""

    def __init__(self) -> None:
        self.columns = line_edit("Columns", "e.g. 1,2", "The source and target columns: numbers from 1, or names.")
        self.languages = line_edit(
            "Languages", "e.g. en,de", "The source and target languages. They choose in a TMX file."
        )
        self.encoding = combo_box("Encoding", "For files with no byte order mark.", ENCODINGS)
        self.header = combo_box(
            "Header", "Whether the first row names the columns.", {None: "Auto", True: "Yes", False: "No"}
        )
        self.quotes = combo_box(
            "Quotes",
            "CSV removes the quotes that a spreadsheet puts around cells. Text keeps them as part of the sentence.",
            {None: "Auto", "csv": "CSV", "text": "Text"},
        )
        # By their fields in a `CorpusSpec`.
        self.controls: dict[str, QLineEdit | QComboBox] = {
            "columns": self.columns,
            "languages": self.languages,
            "encoding": self.encoding,
            "header": self.header,
            "quotes": self.quotes,
        }

    def name_themselves(self) -> None:
        """For a form that has no room for labels."""
        for edit in (self.columns, self.languages):
            edit.setPlaceholderText(edit.accessibleName())
        for place, text in enumerate(("Find the header", "Header", "No header")):
            self.header.setItemText(place, text)
        self.quotes.setItemText(0, "Quotes")

    def spec(self, *typed_files: str) -> CorpusSpec | None:
        """None while no file is named. Raises for a field that is mistyped."""
        names = [name for typed in typed_files if (name := typed.strip().strip('"'))]
        if not names:
            return None
        return CorpusSpec(
            files=tuple(Path(name).expanduser() for name in names),
            encoding=self.encoding.currentData(),
            columns=parse_two("Columns", self.columns.text()),
            languages=parse_two("Languages", self.languages.text()),
            header=self.header.currentData(),
            quotes=self.quotes.currentData(),
        )

    def set(self, name: str, value: Any) -> None:
        """None is the default."""
        control = self.controls[name]
        if isinstance(control, QLineEdit):
            control.setText(",".join(value or ()))
        elif value is None:
            control.setCurrentIndex(0)
        else:
            if control.findData(value) < 0:  # an encoding that isn't on offer
                control.addItem(value, value)
            control.setCurrentIndex(control.findData(value))
