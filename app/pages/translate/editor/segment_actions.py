"""What can be done to the selected segment, by key or from the menu."""

from collections.abc import Callable
from itertools import chain

from PySide6.QtCore import QObject, Signal
from PySide6.QtGui import QGuiApplication

from app.pages.translate.editor.editors import Editors
from app.state.document import DocumentState
from engine.documents.inline_tags import tag_around, tag_problem
from engine.system.errors import InputError


class SegmentActions(QObject):
    announced = Signal(str)

    def __init__(self, document: DocumentState, editors: Editors) -> None:
        super().__init__(editors)
        self._document = document
        self._editing = document.editing
        self._editors = editors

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
            self.announced.emit(
                f"{more:,} equal segment{'s were' if more > 1 else ' was'} confirmed too." if more else ""
            )
            self._go_to_unconfirmed()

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
