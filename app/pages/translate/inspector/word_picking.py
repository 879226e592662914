"""The word of the translation that the inspector's views are about."""

from PySide6.QtCore import QObject

from app.pages.translate.editor.editors import Editors
from app.state.document import DocumentState
from app.state.inspection import InspectionState
from engine.text.tokens import words_of


class WordPicking(QObject):
    def __init__(self, document: DocumentState, inspection: InspectionState, editors: Editors) -> None:
        super().__init__(editors)
        self._document = document
        self._inspection = inspection
        self._editors = editors
        self._is_waiting = False  # for tokens: a person's text has none until it has been inspected
        self._index = document.editing.index
        for boxes in (editors.flow, editors.rows.boxes):
            boxes.target.clicked.connect(self.pick)
        editors.rows.translation_clicked.connect(self.pick)
        inspection.changed.connect(self._try_again)
        document.editing.moved.connect(self._follow_cursor)
        document.editing.rewritten.connect(self._give_up)

    def pick(self) -> None:
        """The word at the translation's cursor, or the last before it."""
        boxes = self._editors.boxes
        attention = self._inspection.attention
        shown = self._document.candidate
        if not (shown and shown.tokens.ids):
            shown = attention.target if attention else None
        self._is_waiting = shown is None or shown.text != boxes.controller.text
        words = words_of(shown.tokens) if shown and not self._is_waiting else []
        if word := next((each for each in reversed(words) if each.span[0] <= boxes.bitext.offset), None):
            self._inspection.set_own_target(None)
            self._inspection.set_view(token=word.tokens[0])

    def _try_again(self) -> None:
        if self._is_waiting:
            self.pick()

    def _follow_cursor(self) -> None:
        """Another segment starts at its first word."""
        self._give_up()
        if self._index != self._document.editing.index:
            self._index = self._document.editing.index
            self._inspection.set_view(token=0)

    def _give_up(self) -> None:
        self._is_waiting = False
