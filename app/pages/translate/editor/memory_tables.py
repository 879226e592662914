"""Tables of wrapped text with marked words, and that of the entries that influenced a translation's words."""

from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING, NamedTuple

from PySide6.QtCore import QSize
from PySide6.QtGui import QColor, QPainter, QTextCharFormat
from PySide6.QtWidgets import QAbstractItemView, QStyle, QStyledItemDelegate, QStyleOptionViewItem

from app.pages.translate.editor.marks import Mark, percent, voted
from app.pages.translate.editor.rows import LaidOutText
from app.state.document import DocumentState
from app.state.memory import MemoryState
from app.state.model import ModelState
from app.widgets.tables import Column, Index, Table
from app.widgets.theme import colours
from engine.memory.entry import Entry
from engine.text.spans import Span

if TYPE_CHECKING:
    from engine.translation.results import Influence

_CHARACTERS_DRAWN = 1500


class Marked(NamedTuple):
    column: int
    span: Span
    style: Callable[[], QTextCharFormat]  # asked at each painting, since the theme may change


class MemoryRow(NamedTuple):
    entry: Entry | None
    texts: tuple[str, ...]
    marks: Sequence[Marked] = ()


class EntryTable(Table):
    def __init__(self, name: str, columns: Sequence[Column]) -> None:
        super().__init__(name, columns)
        self.listed: Sequence[MemoryRow] = ()
        self.setItemDelegate(_MarkedCells(self))
        self.setVerticalScrollMode(QAbstractItemView.ScrollMode.ScrollPerPixel)
        self.horizontalHeader().sectionResized.connect(self.resizeRowsToContents)

    @property
    def entry(self) -> Entry | None:
        """The selected row's."""
        return None if self.selected is None else self.listed[self.selected].entry

    def show_rows(self, rows: Sequence[MemoryRow], placeholder: str) -> None:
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
        width = option.fontMetrics.horizontalAdvance(index.data()[:40].partition("\n")[0] + "  ") + 8
        return QSize(width, self._cell(index).height)

    def _cell(self, index: Index) -> LaidOutText:
        table = self._table
        marks = table.listed[index.row()].marks if index.row() < len(table.listed) else ()
        own = (each for each in marks if each.column == index.column() and each.span[1] <= _CHARACTERS_DRAWN)
        shape = table.font(), table.columnWidth(index.column())
        return LaidOutText(index.data()[:_CHARACTERS_DRAWN], (Mark(each.span, each.style()) for each in own), *shape)


_INFLUENCE_COLUMNS = (
    Column("Word", tip="A word of the translation that the memory made clearly likelier."),
    Column("Without", tip="Its probability from the model alone, after the same words."),
    Column("With", tip="Its probability with the memory's votes."),
    Column("Instead of", tip="The piece that the model alone prefers there, if that is another."),
    Column("Voted for by", tip="The stored sentences, the strongest first. Enter opens one in full.", stretches=True),
)
_VOTES_SHOWN = 3
_CHARACTERS_AROUND = 45  # else one long sentence would fill the table


class InfluenceTable(EntryTable):
    def __init__(self, model: ModelState, document: DocumentState, memory: MemoryState) -> None:
        super().__init__("Influenced words", _INFLUENCE_COLUMNS)
        self._model = model
        self._document = document
        self._memory = memory

    def refresh(self) -> None:
        influence = self._document.influence
        changed_first = sorted(influence.found, key=lambda word: not word.instead)
        self.show_rows(
            [row for word in changed_first for row in influence_rows(word, influence.text)], self._why_empty()
        )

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
            return "The memory influenced no word of this translation."
        return "Correct a word and confirm it. Where the next sentences follow you, the reason shows here."


def influence_rows(word: "Influence", text: str) -> Iterator[MemoryRow]:
    odds = percent(word.without_memory), percent(word.with_memory)
    about = text[slice(*word.span)], *odds, _as_a_word(word.instead)
    for vote in word.votes[:_VOTES_SHOWN]:
        entry = vote.entry
        target, span = _excerpt(entry.target, vote.span)
        like_place = vote.span[0] * len(entry.source) // len(entry.target)
        source, _ = _excerpt(entry.source, (like_place, like_place))
        yield MemoryRow(entry, (*about, f"{target}\n{source}"), [Marked(4, span, voted)])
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
