"""All of a memory's entries, a page at a time, and searching them."""

from functools import partial

from PySide6.QtWidgets import QWidget

from app.state.bridge import Task
from app.state.memory import MemoryState, Opened
from app.widgets.parts import button, column, label, line_edit, row
from app.widgets.tables import Column, Table
from engine.memory.entry import Entry
from engine.service.worker import IOJob
from engine.system.progress import Progress

_PAGE = 200
_CHARACTERS_SHOWN = 400
_COLUMNS = (
    Column("Source", stretches=True),
    Column("Translation", stretches=True),
    Column("From", tip="A confirmed translation goes before any imported one of the same source."),
)


class Browser(QWidget):
    def __init__(self, memory: MemoryState) -> None:
        super().__init__()
        self._memory = memory
        self._entries: list[Entry] = []
        self._offset = 0
        self._asked: tuple[Opened, str, int] | None = None
        self.search = line_edit("Search the memory", "Search both sides", "Any part of a text, in any case.")
        self.table = Table("Entries", _COLUMNS)
        self.range = label(role="muted")
        self.newer = button("Newer", partial(self._turn, -1), "The page before.")
        self.older = button("Older", partial(self._turn, 1), "The next page.")
        self.setLayout(column(row((self.search, 1), self.range, self.newer, self.older), (self.table, 1)))
        self.searching = Task[tuple[list[Entry], int]](memory.bridge)
        self.searching.on_done(self._show)
        self.search.textChanged.connect(self._start_over)

    @property
    def entry(self) -> Entry | None:
        return None if self.table.selected is None else self._entries[self.table.selected]

    def refresh(self) -> None:
        opened = self._memory.opened
        asked = (opened, self.search.text(), self._offset) if opened else None
        if asked is None:
            self.searching.cancel()
            self._show(([], 0))
        elif asked != self._asked:
            self.searching.start(IOJob(partial(_search, *asked)))
        self._asked = asked

    def _start_over(self) -> None:
        self._offset = 0
        self.refresh()

    def _turn(self, pages: int) -> None:
        self._offset = max(0, self._offset + pages * _PAGE)
        self.refresh()

    def _show(self, page: tuple[list[Entry], int]) -> None:
        self._entries, total = page
        if self._offset and not self._entries:  # the memory has shrunk, or is another
            self._start_over()
            return
        is_searching = bool(self.search.text().strip())
        self.table.placeholder = (
            "No entry has that text." if is_searching else "Confirm a segment, or choose Manage > Import a corpus."
        )
        self.table.set_rows([_row(entry) for entry in self._entries])
        end = self._offset + len(self._entries)
        self.range.setText(f"{self._offset + 1:,} to {end:,} of {total:,}" if total else "")
        self.newer.setEnabled(self._offset > 0)
        self.older.setEnabled(end < total)


def _row(entry: Entry) -> tuple[str, ...]:
    sides = (" ".join(side[:_CHARACTERS_SHOWN].splitlines()) for side in (entry.source, entry.target))
    return *sides, "confirmed" if entry.confirmed else "imported"


def _search(opened: Opened, text: str, offset: int, progress: Progress) -> tuple[list[Entry], int]:
    return opened.memory.search(text, opened.languages, offset=offset, limit=_PAGE)
