"""The selected segment's close matches, under the editors and in the Memory tab."""

from PySide6.QtCore import Qt, Signal
from PySide6.QtGui import QTextCharFormat
from PySide6.QtWidgets import QWidget

from app.pages.translate.editor.editors import Editors
from app.pages.translate.editor.memory.entry_table import EntryTable, Marked, Row
from app.state.document import DocumentState
from app.state.matches import LEAST_PERCENT, Matches, Shown
from app.state.memory import MemoryState
from app.state.model import ModelState
from app.widgets.parts import STRETCH, button, column, label, row
from app.widgets.tables import Column
from app.widgets.text_pane import TEXT_MARGIN, filled, inked
from app.widgets.theme import colours, tinted

_COLUMNS = (
    Column("Match", tip="The share of words that need no change. Only the very same source has 100%."),
    Column("Stored source", tip="Struck out: only the memory has it. Tinted: only your segment.", stretches=True),
    Column("Its translation", stretches=True),
)
_LINES = 2
_LINES_WITHOUT_THE_INSPECTOR = 6


class MatchTable(EntryTable):
    def __init__(self, name: str, document: DocumentState, memory: MemoryState, matches: Matches) -> None:
        super().__init__(name, _COLUMNS)
        self._document = document
        self._memory = memory
        self._matches = matches
        matches.changed.connect(self._show)
        memory.changed.connect(self._show)
        document.drafts.arrived.connect(self._show)
        document.editing.rewritten.connect(self._show)

    def _show(self) -> None:
        opened = self._memory.opened
        if not (opened and opened.entries):
            empty = "Each segment that you confirm (Ctrl+Enter) is kept, and offered here when a like one comes."
        elif self._document.segment is None:
            empty = "Type a sentence to see the memory's closest ones."
        else:
            empty = f"Nothing in the memory is {LEAST_PERCENT}% like this segment."
        self.show_rows([self._row(each) for each in self._matches.found], empty)

    def _row(self, match: Shown) -> Row:
        segment = self._document.segment
        is_used = match.percent == 100 and segment is not None and self._document.work.text_of(segment) == match.text
        changes = match.changes
        marks = [Marked(1, span, _removed) for span in changes.removed]
        marks += [Marked(1, span, _added) for span in changes.added]
        percent = "100%, used" if is_used else f"{match.percent}%"
        return Row(match.entry, (percent, changes.text, match.entry.target), marks)


class MatchStrip(QWidget):
    """It stands there for as long as the memory has entries, so that the editors keep their size between segments."""

    announced = Signal(str)

    def __init__(
        self, model: ModelState, document: DocumentState, memory: MemoryState, matches: Matches, editors: Editors
    ) -> None:
        super().__init__()
        self._model = model
        self._document = document
        self._memory = memory
        self._matches = matches
        self._editors = editors
        self.is_awaited = False  # the key came before the segment's matches did
        self.table = MatchTable("Close matches", document, memory, matches)
        self.table.horizontalHeader().hide()
        self.table.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.take_button = button(
            "Take", self._take_selected, "Put the match's translation into the segment. Ctrl+M takes the best."
        )
        self.setLayout(row((self.table, 1), column(label("Memory", "heading"), self.take_button, STRETCH, spacing=2)))
        self.table.opened.connect(self.take)
        memory.changed.connect(self._show)
        document.editing.restructured.connect(self._show)
        matches.changed.connect(self._follow_matches)
        document.editing.moved.connect(self._stop_waiting)
        document.editing.rewritten.connect(self._stop_waiting)
        self.set_roomy(False)
        self.hide()

    def set_roomy(self, is_roomy: bool) -> None:
        lines = _LINES_WITHOUT_THE_INSPECTOR if is_roomy else _LINES
        self.setFixedHeight(lines * self.fontMetrics().height() + 2 * TEXT_MARGIN + 4)

    def take_best(self) -> None:
        self.is_awaited = self._matches.finding.busy
        self.take(0)

    def take(self, place: int) -> None:
        if self._matches.finding.busy or not self._model.translates:
            return
        if place >= len(self._matches.found):
            self.announced.emit("The memory has no close match for this segment.")
            return
        match = self._matches.found[place]
        self._editors.boxes.typist.put(match.text, len(match.text))
        self._editors.boxes.target.setFocus()
        self.announced.emit(f"Took the {match.percent}% match." + " See to what differs." * (match.percent < 100))

    def _take_selected(self) -> None:
        self.take(self.table.selected or 0)

    def _stop_waiting(self) -> None:
        self.is_awaited = False

    def _follow_matches(self) -> None:
        self._show()
        if self.is_awaited:
            self.take_best()

    def _show(self) -> None:
        opened = self._memory.opened
        is_translation = self._model.translates and not self._document.work.is_passage
        self.setVisible(bool(opened and opened.entries) and is_translation)
        self.take_button.setEnabled(bool(self._matches.found))


def _removed() -> QTextCharFormat:
    style = inked(colours().error)
    style.setFontStrikeOut(True)
    return style


def _added() -> QTextCharFormat:
    return filled(tinted(colours().accent, 0.22))
