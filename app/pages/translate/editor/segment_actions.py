"""What can be done to the selected segment, or to all of them, by key or from the menu."""

from collections.abc import Callable
from itertools import chain

from PySide6.QtCore import QObject, Signal
from PySide6.QtGui import QGuiApplication
from PySide6.QtWidgets import QWidget

from app.pages.translate.editor.editors import Editors
from app.state.bridge import Task
from app.state.document import DocumentState
from app.state.memory import OpenMemory
from app.widgets.notices import Activity
from app.widgets.parts import STRETCH, Dialog, button, column, label, row
from app.widgets.tables import Column, Table
from engine.documents.inline_tags import tag_around, tag_problem
from engine.documents.work import SegmentEntry, Work
from engine.service.worker import IOJob
from engine.system.errors import InputError
from engine.system.progress import Progress
from engine.text.wording import counted

_CountRow = tuple[str, int, int, float]


class SegmentActions(QObject):
    announced = Signal(str)

    def __init__(self, document: DocumentState, editors: Editors) -> None:
        super().__init__(editors)
        self._document = document
        self._editing = document.editing
        self._editors = editors
        self.looking_up = Task[dict[int, SegmentEntry]](document.memory.bridge)
        self.looking_up.on_done(self._confirm_found)
        for signal in (document.autosave.changed, document.editing.typed):
            signal.connect(self.looking_up.cancel)

    def confirm(self) -> None:
        """And goes to the next unconfirmed segment that the filter shows."""
        QGuiApplication.inputMethod().commit()
        self._editing.catch_up()
        work = self._document.work
        segment = self._document.segment
        if segment is None:
            return
        text = work.text_of(segment)
        if text is None or not self._document.drafts.is_current(segment):
            self.announced.emit("The model has yet to translate this segment. Wait for it, or type your own.")
        elif work.is_document and (problem := tag_problem(segment.source, text)):
            self.announced.emit(f"Not confirmed. {problem} Ctrl+, inserts a missing tag, and Alt+arrows move one.")
        else:
            entries = work.confirming(segment, text)
            self._editing.confirm(entries)
            more = len(entries) - 1
            told = f"{counted(more, 'equal segment was', 'equal segments were')} confirmed too."
            self.announced.emit(told if more else "")
            self._go_to_unconfirmed()

    def confirm_exact_matches(self) -> None:
        """Of all segments that nobody has touched, as one step to undo."""
        self._editing.catch_up()
        opened = self._document.memory.opened
        if opened and not self._document.work.is_passage and self._editing.suits_the_task:
            self.looking_up.start(IOJob(_exact_matches, self._document.work.snapshot(), opened))
        else:
            self.announced.emit("No memory is in use.")

    def show_counts(self) -> None:
        self._editing.catch_up()
        CountsDialog(self._editors, self._document, self.confirm_exact_matches).open()

    def cut(self) -> None:
        boxes = self._editors.boxes
        if self._document.work.is_document and tag_around(boxes.source.text, boxes.source.cursor_index):
            self.announced.emit("The source's cursor is inside a tag. Move it between two words.")
        elif self._attempt(lambda: self._editing.cut(boxes.bitext.offset)):
            boxes.target.setFocus()

    def join(self) -> None:
        self._attempt(self._editing.join)

    def copy_source(self) -> None:
        if segment := self._document.segment:
            self._editors.boxes.controller.put(segment.source, len(segment.source))

    def show_other_words(self) -> None:
        self._editors.boxes.words.open()

    def insert_tag(self) -> None:
        self._editors.boxes.controller.insert_tag()

    def move_tag(self, forward: bool) -> None:
        self._editors.boxes.controller.move_tag(forward)

    def _confirm_found(self, found: dict[int, SegmentEntry]) -> None:
        work = self._document.work
        untouched = (each for each in work.segments if each.id in found and each.id not in work.entries)
        entries = {each.id: found[each.id] for each in untouched if found[each.id].source == each.source}
        self._editing.confirm(entries)
        told = f"Confirmed {counted(len(entries), 'exact match', 'exact matches')}. Ctrl+Z takes that back."
        self.announced.emit(told if entries else "No untouched segment has an exact match.")

    def _attempt(self, action: Callable[[], None]) -> bool:
        try:
            action()
        except InputError as error:
            self.announced.emit(str(error))
            return False
        return True

    def _go_to_unconfirmed(self) -> None:
        work = self._document.work
        here = self._editing.index
        listed = self._editors.rows.listed if self._editors.shows_rows else range(len(work.segments))
        onward = chain((index for index in listed if index > here), (index for index in listed if index < here))
        found = next((index for index in onward if work.state_of(work.segments[index]) != "confirmed"), None)
        if found is None:
            among = "that the filter shows " * (len(listed) < len(work.segments))
            self.announced.emit(f"Every segment {among}is confirmed. Ctrl+S saves the translation.")
        else:
            self._editors.boxes.go_to(found)
        self._editors.boxes.target.setFocus()


class CountsDialog(Dialog):
    def __init__(self, parent: QWidget, document: DocumentState, confirm_exact_matches: Callable[[], None]) -> None:
        super().__init__(parent, "Word count")
        numbers = Column("Segments", ",d"), Column("Words", ",d"), Column("Share", ".0%", "Of all words.")
        self.by_state = Table("By state", (Column("State", stretches=True), *numbers), "Counting…")
        self.by_match = Table("By match", (Column("Not yet confirmed, by match", stretches=True), *numbers))
        self.counting = Task[tuple[list[_CountRow], list[_CountRow]]](document.memory.bridge)
        self.counting.setParent(self)
        self.counting.on_done(self._show)
        self.finished.connect(self.counting.cancel)
        self.confirm = button("Confirm the exact matches", confirm_exact_matches, "Those that you haven't touched.")
        self.confirm.clicked.connect(self.accept)
        self.confirm.setEnabled(False)
        close = button("Close", self.reject, primary=True)
        note = label(
            "The source's words. In a script without spaces, each character counts as one.", "muted", wrap=True
        )
        parts = (self.by_state, 5), (self.by_match, 8), note, Activity(self.counting), row(self.confirm, STRETCH, close)
        self.setLayout(column(*parts, margin=12, spacing=8))
        close.setDefault(True)
        close.setFocus()
        self.resize(480, 20 * self.by_state.verticalHeader().defaultSectionSize())
        self.counting.start(IOJob(_count, document.work.snapshot(), document.memory.opened))

    def _show(self, rows: tuple[list[_CountRow], list[_CountRow]]) -> None:
        by_state, by_match = rows
        self.by_state.set_rows(by_state)
        self.by_match.set_rows(by_match)
        _, exact_segments, *_ = by_match[0]
        self.confirm.setEnabled(exact_segments > 0)


def _count(work: Work, opened: OpenMemory | None, progress: Progress) -> tuple[list[_CountRow], list[_CountRow]]:
    from engine.documents.counts import MATCHES, STATES, Count, count  # here, since the window starts sooner without it

    counts = count(work, opened.memory if opened else None, opened.languages if opened else ("", ""), progress)
    counts["all"] = Count(*map(sum, zip(*(counts[state] for state in STATES), strict=True)))
    rows = {kind: (kind.capitalize(), *each, each.words / (counts["all"].words or 1)) for kind, each in counts.items()}
    return [rows[kind] for kind in (*STATES, "all")], [rows[kind] for kind in MATCHES]


def _exact_matches(work: Work, opened: OpenMemory, progress: Progress) -> dict[int, SegmentEntry]:
    from engine.documents.counts import exact_matches

    return exact_matches(work, opened.memory, opened.languages, progress)
