"""Choosing among the memories, and what is done to a whole one."""

from functools import partial
from pathlib import Path

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QWidget

from app.pages.translate.editor.memory.dialogs import DeleteForm, ImportForm, NameForm
from app.state.bridge import Task
from app.state.memory import MemoryState, Opened
from app.widgets.files import TABLES, ask_where_to_save
from app.widgets.notices import Activity, in_window_terms
from app.widgets.parts import combo_box, menu_button, row
from engine.corpora.spec import CorpusReport, CorpusSpec
from engine.service.worker import IOJob
from engine.system.errors import Failure
from engine.system.progress import Progress

_EXPORTS = {".tmx": "TMX", ".xlf": "XLIFF", **TABLES}
_NOT_OPEN = Failure("No memory is open.")


class Managing(QWidget):
    reported = Signal(str)

    def __init__(self, memory: MemoryState) -> None:
        super().__init__()
        self._memory = memory
        self.chooser = combo_box("Memory", "The memory that is used, and that confirmed segments go into.")
        self.chooser.setSizeAdjustPolicy(self.chooser.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
        self.chooser.setMinimumContentsLength(12)
        self.menu = menu_button(
            "Manage",
            "Keep several memories, such as one for each client, and exchange them with other tools.",
            {
                "New memory…": self._ask_for_a_name,
                "Import a corpus…": self._ask_what_to_import,
                "Export as TMX…": self._ask_where_to_export,
                "Delete this memory…": self._ask_whether_to_delete,
            },
        )
        self.setLayout(row(self.chooser, self.menu))
        self.importing = Task[str](memory.bridge)
        self.exporting = Task[str](memory.bridge)
        self.activity = Activity(self.importing, self.exporting, memory.deleting)
        for task in (self.importing, self.exporting):
            task.on_done(self.reported.emit)
        self.importing.on_done(self._follow_import)
        self.importing.busy_changed.connect(self._allow)
        self.chooser.textActivated.connect(memory.choose)
        memory.changed.connect(self._list)

    def import_corpus(self, corpus: CorpusSpec) -> None:
        if opened := self._memory.opened:
            self.importing.start(IOJob(partial(_import, opened, corpus)))
        else:
            self.importing.refuse(_NOT_OPEN)

    def _ask_for_a_name(self) -> None:
        NameForm(self, self._memory).open()

    def _ask_what_to_import(self) -> None:
        ImportForm(self, self._memory, self.import_corpus).open()

    def _ask_whether_to_delete(self) -> None:
        DeleteForm(self, self._memory).open()

    def _ask_where_to_export(self) -> None:
        opened = self._memory.opened
        if opened is None:
            self.exporting.refuse(_NOT_OPEN)
        elif path := ask_where_to_save(self, f"{opened.name}.tmx", _EXPORTS):
            self.exporting.start(IOJob(partial(_export, opened, path)))

    def _follow_import(self, report: str) -> None:
        self._memory.update()

    def _allow(self, is_importing: bool) -> None:
        """A second import would cancel the first."""
        self.menu.setEnabled(not is_importing)

    def _list(self) -> None:
        names = self._memory.names
        if names != [self.chooser.itemText(index) for index in range(self.chooser.count())]:
            self.chooser.clear()
            self.chooser.addItems(names)
        self.chooser.setCurrentText(self._memory.name)


def _import(opened: Opened, corpus: CorpusSpec, progress: Progress) -> str:
    report = CorpusReport()
    new = opened.memory.import_corpus(corpus, corpus.languages or opened.languages, report, progress)
    return in_window_terms(" ".join([f"New in {opened.name}: {new:,}.", *report.summary()]))


def _export(opened: Opened, path: Path, progress: Progress) -> str:
    from engine.documents.memory_export import export_memory  # here, since the window starts sooner without it

    progress("Exporting", 0, 0)
    export_memory(opened.memory, path, opened.languages)
    return f"Saved {path}."
