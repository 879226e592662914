"""Importing a term list into the glossary, and exporting that."""

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QFileDialog, QWidget

from app.preferences import Preferences
from app.state.bridge import Task
from app.state.glossary import GlossaryState
from app.state.model import ModelState
from app.widgets.files import TABLES, Readings, ask_where_to_save
from app.widgets.notices import Activity, Notice
from app.widgets.parts import button, column, label, line_edit, panel, row
from engine.glossary.glossary import Glossary, Languages
from engine.glossary.updating import Updated
from engine.service.worker import IOJob
from engine.system.errors import Failure
from engine.system.progress import Progress

if TYPE_CHECKING:
    from engine.corpora.spec import Quotes

_EXPORTS = {**TABLES, ".tbx": "TBX", ".glossary": "Beamscope glossary"}
_PROBLEMS_LISTED = 10_000


class GlossaryFiles(QWidget):
    """Their progress, failures and reports, and a field for the columns once a table needs it."""

    announced = Signal(str)

    def __init__(self, model: ModelState, glossary: GlossaryState, preferences: Preferences) -> None:
        super().__init__()
        self._glossary = glossary
        self._preferences = preferences
        self._path = Path()  # of the last import
        self._quotes: Quotes | None = None  # and what was chosen for it
        self.reading = Task[Glossary](model.bridge)
        self.writing = Task[Path](model.bridge)
        self.activity = Activity(self.reading, self.writing)
        self.report = Notice("warning", ("Dismiss", self._dismiss))
        self.columns = line_edit("Columns", "1,2", "The term's column and its translation's, by number or by name.")
        self._column_row = panel(row(label("Columns"), (self.columns, 1), button("Import again", self._import_again)))
        self._column_row.hide()
        self.readings = Readings()
        self.setLayout(column(self.activity, self.report, self.readings, self._column_row))
        self.columns.returnPressed.connect(self._import_again)
        self.reading.on_done(self._merge)
        self.reading.on_failed(self._offer_columns)
        self.readings.chosen.connect(self._settle)
        self.writing.on_done(self._announce_saved)
        self.activity.notice.changed.connect(self._column_row.hide)
        self.activity.notice.changed.connect(self.readings.hide)

    def ask_to_import(self) -> None:
        if file := QFileDialog.getOpenFileName(self, "Import a table of terms, TBX or TMX")[0]:
            self.import_file(Path(file))

    def import_file(self, path: Path, columns: str = "", quotes: "Quotes | None" = None) -> None:
        if languages := self._glossary.languages:
            self._path = path
            self._quotes = quotes
            self.report.clear()
            self.reading.start(IOJob(partial(_read, path, languages, self._preferences.encoding, columns, quotes)))

    def ask_to_export(self) -> None:
        if path := ask_where_to_save(self, "glossary", _EXPORTS):
            self.writing.start(IOJob(partial(_write, self._glossary.value, path)))

    def _import_again(self) -> None:
        self.import_file(self._path, self.columns.text(), self._quotes)

    def _settle(self, fields: dict[str, Any]) -> None:
        self.import_file(fields.get("files", [self._path])[0], "", fields.get("quotes"))

    def _offer_columns(self, failure: Failure) -> None:
        if "--glossary-columns" in failure.message:
            self._column_row.show()
            self.columns.setFocus()
        elif failure.choices:
            self.readings.offer(failure)
            self.readings.setFocus()

    def _merge(self, read: Glossary) -> None:
        self._glossary.merge(read, partial(self._report, self._path, len(read)), self.activity.notice.fail)

    def _report(self, path: Path, count: int, updated: Updated) -> None:
        added = len(updated.change.added)
        message = f"Added {entries(added)} from {path.name}."
        if added < count and not updated.problems:
            message += f" The glossary had {count - added:,} already."
        self.announced.emit(message)
        if problems := updated.problems:
            more = f" Details has {len(problems) - 1:,} more." if len(problems) > 1 else ""
            details = "\n".join(map(str, problems[1:_PROBLEMS_LISTED]))
            first = str(problems[0]).partition(" --quotes")[0]  # the import is done, and has no such setting
            self.report.say(f"{message} {first}{more}", details)

    def _dismiss(self) -> None:
        self.report.clear()

    def _announce_saved(self, path: Path) -> None:
        self.announced.emit(f"Saved {path}.")


def entries(count: int) -> str:
    return f"{count:,} entr{'y' if count == 1 else 'ies'}"


def _read(
    path: Path, languages: Languages, encoding: str, columns: str, quotes: "Quotes | None", progress: Progress
) -> Glossary:
    from engine.corpora.reading import parse_two  # here, since the window starts sooner without the readers

    progress(f"Reading {path.name}", 0, 0)
    chosen = parse_two("--glossary-columns", columns or None)
    return Glossary.read(path, languages, encoding=encoding, columns=chosen, quotes=quotes)


def _write(glossary: Glossary, path: Path, progress: Progress) -> Path:
    progress("Exporting", 0, 0)
    glossary.save(path)
    return path
