"""Every saved work, to open or to delete."""

from pathlib import Path

from PySide6.QtCore import QDateTime, QLocale
from PySide6.QtWidgets import QWidget

from app.state.autosave import Autosave
from app.state.bridge import Bridge, Task
from app.widgets.files import attempt
from app.widgets.notices import Notice
from app.widgets.parts import STRETCH, Dialog, ask, button, column, language_name, line_edit, row
from app.widgets.tables import Column, Table
from engine.documents.work_store import About, WorkStore
from engine.service.worker import IOJob
from engine.system.progress import Progress

_COLUMNS = Column("Work", stretches=True), Column("Into"), Column("Progress"), Column("Saved")


def described(about: About) -> tuple[str, str, str, str]:
    """Its title, language, progress and date."""
    done = f"{about.confirmed:,} of {about.segments:,} confirmed" if about.segments else ""
    saved = QLocale(QLocale.Language.English).toString(QDateTime.fromSecsSinceEpoch(int(about.saved_at)), "d MMM yyyy")
    return about.title or "An empty text", language_name(about.language), "damaged" if about.problem else done, saved


class WorkList(Dialog):
    def __init__(self, parent: QWidget, autosave: Autosave, bridge: Bridge) -> None:
        super().__init__(parent, "All works")
        self._autosave = autosave
        self._shown: list[tuple[Path, About]] = []
        self.search = line_edit("Search the works", "Search their names")
        self.table = Table("Works", _COLUMNS)
        self.notice = Notice()
        self.delete_button = button("Delete…", self._ask_whether_to_delete, "With all that you wrote in it.")
        self.open_button = button("Open", self._open, primary=True)
        buttons = row(self.delete_button, STRETCH, button("Close", self.reject), self.open_button)
        self.setLayout(column(self.search, (self.table, 1), self.notice, buttons, margin=12, spacing=8))
        self.open_button.setDefault(True)
        self.resize(760, 460)
        self.listing = Task[list[tuple[Path, About]]](bridge)
        self.listing.setParent(self)
        self.listing.busy_changed.connect(self._show)
        self.finished.connect(self.listing.cancel)
        self.search.textChanged.connect(self._show)
        self.table.picked.connect(self._follow_pick)
        self.table.opened.connect(self._open)
        autosave.save()
        self._list()

    def _list(self) -> None:
        self.listing.start(IOJob(_listed, self._autosave.store))

    def _show(self) -> None:
        sought = self.search.text().strip().casefold()
        self._shown = [each for each in self.listing.result or () if sought in each[1].title.casefold()]
        self.table.placeholder = (
            "Reading…" if self.listing.busy else "No work has that name." if sought else "None yet."
        )
        self.table.set_rows([described(about) for _, about in self._shown])
        self.table.select(0)
        self._follow_pick()

    def _follow_pick(self) -> None:
        problem = "" if self.table.selected is None else self._shown[self.table.selected][1].problem
        self.notice.say(problem)
        self.delete_button.setEnabled(self.table.selected is not None)
        self.open_button.setEnabled(self.table.selected is not None and not problem)

    def _open(self) -> None:
        if self.table.selected is not None and self.open_button.isEnabled():
            self._autosave.open_file(self._shown[self.table.selected][0])
            self.accept()

    def _ask_whether_to_delete(self) -> None:
        if self.table.selected is None:
            return
        path, about = self._shown[self.table.selected]
        text = f"Delete your work on “{about.title}”? This can't be undone. Its document and the memory stay."
        ask(self, "Delete the work", text, {"Delete": lambda: self._delete(path)})

    def _delete(self, path: Path) -> None:
        if attempt(self.notice, lambda: self._autosave.delete(path)):
            self._list()


def _listed(store: WorkStore, progress: Progress) -> list[tuple[Path, About]]:
    return list(store.listed())
