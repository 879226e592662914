"""Find in the source and the translation, and replace in the translation."""

from bisect import bisect_left

from PySide6.QtCore import Qt
from PySide6.QtGui import QKeyEvent
from PySide6.QtWidgets import QWidget

from app.pages.translate.editor.editors import Editors
from app.state.document import DocumentState
from app.widgets.parts import button, check_box, line_edit, readout, row
from engine.documents.text_search import Hit, TextSearch


class FindBar(QWidget):
    def __init__(self, document: DocumentState, editors: Editors) -> None:
        super().__init__()
        self._document = document
        self._editors = editors
        self._current: Hit | None = None
        self.words = line_edit("Find", "Find on either side", "Enter finds the next, and Shift+Enter the one before.")
        self.new = line_edit("Replace with", "Replace with", "Only the translation is changed. Enter replaces one.")
        self.match_case = check_box("Match case", self._start_over, "Capitals must be the same.")
        self.found = readout()
        self.setLayout(
            row(
                (self.words, 3),
                (self.new, 3),
                button("Next", self.find_next, "Go to the next place (F3)."),
                button("Replace", self.replace, "Replace this place, and go to the next."),
                button("Replace all", self.replace_all, "In the whole translation. One undo takes it back."),
                self.match_case,
                (self.found, 2),
                button("Close", self.put_away, "Esc"),
            )
        )
        self.words.textChanged.connect(self._start_over)
        self.hide()

    def open(self) -> None:
        boxes = self._editors.boxes
        pane = boxes.source if boxes.source.hasFocus() else boxes.target
        selected = pane.text[slice(*pane.selection)]
        self.show()
        if selected and "\n" not in selected:
            self.words.setText(selected)
        self.words.selectAll()
        self.words.setFocus()

    def open_to_replace(self) -> None:
        self.open()
        if self.words.text():
            self.new.setFocus()

    def put_away(self) -> None:
        self.hide()
        boxes = self._editors.boxes
        (boxes.source if self._current and not self._current.in_translation else boxes.target).setFocus()

    def find_next(self) -> None:
        self._step(1)

    def find_previous(self) -> None:
        self._step(-1)

    def replace(self) -> None:
        finder = self._finder()
        current = self._current
        if current and current.in_translation and current in finder.matches():
            self._document.editing.write(finder.replacing([current], self.new.text()))
            end = current.span[0] + len(self.new.text())
            self._current = current._replace(span=(end - 1, end + len(self.words.text())))  # no match inside the new
        self._step(1, only_translation=True)

    def replace_all(self) -> None:
        finder = self._finder()
        matches = [match for match in finder.matches() if match.in_translation]
        self._document.editing.write(finder.replacing(matches, self.new.text()))
        self._current = None
        self.found.setText(f"{len(matches):,} replaced")

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() == Qt.Key.Key_Escape:
            self.put_away()
        elif event.key() not in (Qt.Key.Key_Return, Qt.Key.Key_Enter):
            super().keyPressEvent(event)
        elif self.new.hasFocus():
            self.replace()
        else:
            self._step(-1 if event.modifiers() & Qt.KeyboardModifier.ShiftModifier else 1)

    def _finder(self) -> TextSearch:
        self._document.editing.catch_up()
        return TextSearch(self._document.work, self.words.text(), self.match_case.isChecked())

    def _start_over(self) -> None:
        self._current = None
        self.found.clear()

    def _step(self, by: int, only_translation: bool = False) -> None:
        """From the last place that was found or, if the cursor has left its segment, from that."""
        if not self.words.text():
            self.open()
            return
        matches = [match for match in self._finder().matches() if match.in_translation or not only_translation]
        here = self._document.editing.index
        last = self._current if self._current and self._current.segment == here else Hit(here, False, (-1, -1))
        if not matches:
            self.found.setText("Not in the translation" if only_translation else "Not found")
            return
        place = bisect_left(matches, last)
        place = (place + (last in matches) if by > 0 else place - 1) % len(matches)
        self._current = match = matches[place]
        self.found.setText(f"{place + 1:,} of {len(matches):,}")
        spans = ((0, 0), match.span) if match.in_translation else (match.span, (0, 0))
        self._editors.boxes.go_to(match.segment, *spans)
