"""The memory's entries that are closest to the selected segment."""

from typing import TYPE_CHECKING, NamedTuple

from PySide6.QtCore import QObject, Signal

from app.state.bridge import Task
from app.state.document import DocumentState
from app.state.memory import OpenMemory
from engine.memory.entry import Entry
from engine.service.worker import IOJob
from engine.system.progress import Progress
from engine.text.tags import TAG, tag_numbers

if TYPE_CHECKING:
    from engine.memory.matches import Tracked

LEAST_PERCENT = 60
_MOST = 5


class ShownMatch(NamedTuple):
    entry: Entry
    percent: int
    changes: "Tracked"  # from its source to the segment's
    text: str  # its translation, as it would stand in the segment


class Matches(QObject):
    changed = Signal()

    def __init__(self, document: DocumentState) -> None:
        super().__init__(document)
        memory = document.memory
        self._document = document
        self._memory = memory
        self.found: list[ShownMatch] = []  # while `finding` is busy, they are still those of the last question
        self.finding = Task[list[ShownMatch]](memory.bridge)
        self.finding.on_done(self._show)
        self.finding.on_failed(self._note_failure)
        document.changed.connect(self._ask)
        memory.changed.connect(self._ask)

    def _ask(self) -> None:
        segment = None if self._document.work.is_passage else self._document.segment  # a summary is no translation
        opened = self._memory.opened
        if segment and opened and opened.entries:
            self.finding.ensure(IOJob(_find, segment.source, self._document.work.info_of(segment).context, opened))
        elif self.finding.request:
            self.finding.cancel()
            self._show([])

    def _note_failure(self, failure: object) -> None:
        self._show([])

    def _show(self, found: list[ShownMatch]) -> None:
        self.found = found
        self.changed.emit()


def _find(source: str, context: str, opened: OpenMemory, progress: Progress) -> list[ShownMatch]:
    from engine.memory.matches import tracked

    matches = opened.memory.in_context(context).matches(source, opened.languages, limit=_MOST, least=LEAST_PERCENT)
    return [
        ShownMatch(each.entry, each.percent, tracked(each.entry.source, source), _fitted(each.entry.target, source))
        for each in matches
    ]


def _fitted(target: str, source: str) -> str:
    """On one line, and without the tags that the source lacks."""
    own = tag_numbers(source)
    return " ".join(TAG.sub(lambda tag: tag[0] if tag["number"] in own else "", target).splitlines())
