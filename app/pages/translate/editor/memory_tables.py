"""Tables of a memory's entries: a segment's matches, and the entries that influenced its words."""

from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING, NamedTuple

from PySide6.QtCore import QSize, Qt, Signal
from PySide6.QtGui import QColor, QPainter, QTextCharFormat
from PySide6.QtWidgets import QAbstractItemView, QStyle, QStyledItemDelegate, QStyleOptionViewItem, QWidget

from app.pages.translate.editor.editors import Editors
from app.pages.translate.editor.marks import Mark, percent, voted
from app.pages.translate.editor.rows import Cell
from app.state.document import DocumentState
from app.state.matches import LEAST_PERCENT, Matches, Shown
from app.state.memory import MemoryState
from app.state.model import ModelState
from app.widgets.parts import STRETCH, button, column, label, row
from app.widgets.tables import Column, Index, Table
from app.widgets.text_pane import TEXT_MARGIN, filled, inked
from app.widgets.theme import colours, tinted
from engine.memory.entry import Entry
from engine.text.spans import Span

if TYPE_CHECKING:
    from engine.translation.knn_mt import Influence

_CHARACTERS_DRAWN = 1500


class Marked(NamedTuple):
    column: int
    span: Span
    style: Callable[[], QTextCharFormat]  # asked at each painting, since the theme may change


class EntryRow(NamedTuple):
    entry: Entry | None
    texts: tuple[str, ...]
    marks: Sequence[Marked] = ()


class EntryTable(Table):
    def __init__(self, name: str, columns: Sequence[Column]) -> None:
        super().__init__(name, columns)
        self.listed: Sequence[EntryRow] = ()
        self.setItemDelegate(_MarkedCells(self))
        self.setVerticalScrollMode(QAbstractItemView.ScrollMode.ScrollPerPixel)
        self.horizontalHeader().sectionResized.connect(self.resizeRowsToContents)

    @property
    def entry(self) -> Entry | None:
        """The selected row's."""
        return None if self.selected is None else self.listed[self.selected].entry

    def show_rows(self, rows: Sequence[EntryRow], placeholder: str) -> None:
        self.placeholder = placeholder
        if rows != self.listed:
            self.listed = rows
            self.set_rows([row.texts for row in rows])
            self.resizeRowsToContents()
        self.viewport().update()


class _MarkedCells(QStyledItemDelegate):
    def __init__(self, table: EntryTable) -> None:
        super().__init__(table)
        self._table = table

    def paint(self, painter: QPainter, option: QStyleOptionViewItem, index: Index) -> None:
        if option.state & QStyle.StateFlag.State_Selected:
            painter.fillRect(option.rect, QColor(colours().selection))
        self._cell(index).paint(painter, option.rect.topLeft())

    def sizeHint(self, option: QStyleOptionViewItem, index: Index) -> QSize:
        """A column of short words is as wide as they need, and the others wrap."""
        width = option.fontMetrics.horizontalAdvance(index.data()[:40] + "  ") + 8
        return QSize(width, self._cell(index).height)

    def _cell(self, index: Index) -> Cell:
        table = self._table
        marks = table.listed[index.row()].marks if index.row() < len(table.listed) else ()
        own = (each for each in marks if each.column == index.column() and each.span[1] <= _CHARACTERS_DRAWN)
        shape = table.font(), table.columnWidth(index.column())
        return Cell(index.data()[:_CHARACTERS_DRAWN], (Mark(each.span, each.style()) for each in own), *shape)


_MATCH_COLUMNS = (
    Column("Match", tip="The share of words that need no change. Only the very same source has 100%."),
    Column("Stored source", tip="Struck out: only the memory has it. Tinted: only your segment.", stretches=True),
    Column("Its translation", stretches=True),
)
_LINES = 2
_LINES_WITHOUT_THE_INSPECTOR = 6


class MatchTable(EntryTable):
    def __init__(self, name: str, document: DocumentState, memory: MemoryState, matches: Matches) -> None:
        super().__init__(name, _MATCH_COLUMNS)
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

    def _row(self, match: Shown) -> EntryRow:
        segment = self._document.segment
        is_used = match.percent == 100 and segment is not None and self._document.work.text_of(segment) == match.text
        changes = match.changes
        marks = [Marked(1, span, _removed) for span in changes.removed]
        marks += [Marked(1, span, _added) for span in changes.added]
        percent = "100%, used" if is_used else f"{match.percent}%"
        return EntryRow(match.entry, (percent, changes.text, match.entry.target), marks)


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
        self.set_roomy(True)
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
        self._editors.boxes.controller.put(match.text, len(match.text))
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


_INFLUENCE_COLUMNS = (
    Column("Word", tip="A word of the translation that the memory made clearly likelier."),
    Column("Without", tip="Its probability from the model alone, after the same words."),
    Column("With", tip="Its probability with the memory's votes."),
    Column("Instead of", tip="The piece that the model alone prefers there, if that is another."),
    Column("Voted for by", tip="The stored sentences, the strongest first. Enter opens one in full.", stretches=True),
)
_VOTES_SHOWN = 3
_CHARACTERS_AROUND = 45  # else one long sentence would fill the table


class WhyTable(EntryTable):
    def __init__(self, model: ModelState, document: DocumentState, memory: MemoryState) -> None:
        super().__init__("Swayed words", _INFLUENCE_COLUMNS)
        self._model = model
        self._document = document
        self._memory = memory

    def refresh(self) -> None:
        sways = self._document.influence
        changed_first = sorted(sways.found, key=lambda sway: not sway.instead)
        self.show_rows([row for sway in changed_first for row in _rows(sway, sways.text)], self._why_empty())

    def _why_empty(self) -> str:
        document = self._document
        if self._model.raw:
            return "The memory isn't used while Raw is on."
        if not self._memory.learning:
            return "Learning is off, so only exact matches are used."
        if document.busy or document.influence.finding.busy:
            return "Working…"
        if document.sentence and document.sentence.exact_match:
            return "This segment is in the memory, so no word had to be chosen."
        if document.sentence and document.rank is None:
            return "This translation is your own."
        if document.sentence and document.sentence.neighbours:
            return "The memory swayed no word of this translation."
        return "Correct a word and confirm it. Where the next sentences follow you, the reason shows here."


def _rows(sway: "Influence", text: str) -> Iterator[EntryRow]:
    odds = percent(sway.without_memory), percent(sway.with_memory)
    about = text[slice(*sway.span)], *odds, _as_a_word(sway.instead)
    for vote in sway.votes[:_VOTES_SHOWN]:
        entry = vote.entry
        target, span = _excerpt(entry.target, vote.span)
        like_place = vote.span[0] * len(entry.source) // len(entry.target)
        source, _ = _excerpt(entry.source, (like_place, like_place))
        yield EntryRow(entry, (*about, f"{target}\n{source}"), [Marked(4, span, voted)])
        about = "", "", "", ""


def _as_a_word(piece: str) -> str:
    return f"…{piece}" if piece[:1].isalnum() else piece.replace("▁", "")


def _excerpt(text: str, span: Span) -> tuple[str, Span]:
    """The part of `text` around `span`, and the span's place in it."""
    room = 2 * _CHARACTERS_AROUND
    start = max(0, min(span[0] - _CHARACTERS_AROUND, len(text) - room))
    end = max(span[1], start + room)
    opening = "…" * (start > 0)
    shift = len(opening) - start
    return opening + text[start:end] + "…" * (end < len(text)), (span[0] + shift, span[1] + shift)
