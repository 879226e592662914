"""The beam's candidates for the sentence at the cursor, beside the user's own translation."""

from difflib import SequenceMatcher

from PySide6.QtCore import QPointF
from PySide6.QtGui import QColor, QPainter, QTextLayout
from PySide6.QtWidgets import QStyle, QStyledItemDelegate, QStyleOptionViewItem, QWidget

from app.state.document import DocumentState
from app.state.inspection import TWO_SCORES, InspectionState
from app.widgets.direction import is_right_to_left
from app.widgets.parts import column
from app.widgets.tables import Column, Index, Table
from app.widgets.text_pane import Offsets, filled
from app.widgets.theme import colours, tinted
from engine.search.candidate import Candidate
from engine.text.tokens import Span, Tokens
from engine.text.words import words_of

_SCORE_TIP = f"log P divided by the length penalty. The highest wins. {TWO_SCORES}"
_COLUMNS = (
    Column("Rank"),
    Column("Candidates for the sentence at the cursor (marked: differs from the first)", stretches=True),
    Column("Score", ".3f", _SCORE_TIP),
    Column("log P", ".3f", "The sum of its tokens' log-probabilities."),
    Column("Length", "d", "Its tokens, the end token included."),
)
_FINE = 0.02
_FINE_COLUMNS = (*_COLUMNS[:2], Column("Score", ".5f", _SCORE_TIP), *_COLUMNS[3:])
_INVITATION = "Type a sentence to see what the beam search weighs up."
_CONTEXT = 24  # characters shown before a difference that would be out of sight


def differences(first: Tokens, other: Tokens) -> list[Span]:
    """The words of `other` that `first` lacks, and the gaps where it lacks words of `first`."""
    spans = [[word.span for word in words_of(tokens)] for tokens in (first, other)]
    words = [[tokens.text[slice(*span)] for span in own] for tokens, own in zip((first, other), spans, strict=True)]
    found = []
    for change, _, _, start, end in SequenceMatcher(None, words[0], words[1], autojunk=False).get_opcodes():
        if change == "delete":
            edge = spans[1][start - 1][1] if start else 0
            found.append((edge, edge + 1))
        elif change != "equal":
            found.append((spans[1][start][0], spans[1][end - 1][1]))
    return found


class _MarkedText(QStyledItemDelegate):
    def __init__(self, table: Table) -> None:
        super().__init__(table)
        self.marks: list[list[Span]] = []

    def paint(self, painter: QPainter, option: QStyleOptionViewItem, index: Index) -> None:
        ink = colours()
        box = option.rect.adjusted(4, 0, -8, 0)
        text = index.data()
        marks = self.marks[index.row()]
        if option.state & QStyle.StateFlag.State_Selected:
            painter.fillRect(option.rect, QColor(ink.selection))
        if marks and option.fontMetrics.horizontalAdvance(text[: marks[0][0]]) > 0.85 * box.width():
            cut = max(1, marks[0][0] - _CONTEXT)
            text = "…" + text[cut:]
            marks = [(start - cut + 1, end - cut + 1) for start, end in marks]
        text = option.fontMetrics.elidedText(text, option.textElideMode, box.width())
        layout = QTextLayout(text, option.font)
        offsets = Offsets(text)
        layout.setFormats([offsets.format_range(span, filled(tinted(ink.good, 0.3))) for span in marks])
        layout.beginLayout()
        line = layout.createLine()
        layout.endLayout()
        painter.setPen(QColor(ink.text))
        left = box.right() - line.naturalTextWidth() if is_right_to_left(text) else box.left()
        layout.draw(painter, QPointF(left, box.center().y() + 1 - line.height() / 2))


class Candidates(QWidget):
    def __init__(self, document: DocumentState, inspection: InspectionState) -> None:
        super().__init__()
        self._document = document
        self._inspection = inspection
        self.table = Table("Candidates", _COLUMNS, _INVITATION)
        self.table.setMinimumHeight(3 * self.table.verticalHeader().defaultSectionSize() + 6)  # two and the header
        self._marked = _MarkedText(self.table)
        self.table.setItemDelegateForColumn(1, self._marked)
        self.setLayout(column(self.table))
        self._shown: list[tuple[str, Candidate]] = []
        self.table.picked.connect(self._pick)
        inspection.changed.connect(self._show)

    def _show(self) -> None:
        document = self._document
        inspection = self._inspection
        candidates = document.sentence.candidates if document.sentence else ()
        shown = [(str(rank), each) for rank, each in enumerate(candidates, 1)]
        selected = document.rank
        scored = inspection.attention.target if inspection.attention else None
        target = inspection.request.target if inspection.request else None
        is_branch = target is not None and target == inspection.own_target
        if shown and scored and (is_branch or (isinstance(target, str) and selected is None)):
            selected = len(shown)
            shown.append(("branch" if is_branch else "yours", scored))
        if shown != self._shown:
            self._list(shown)
            self.table.scrollTo(self.table.model().index(selected or 0, 0))
        self.table.select(selected)
        self.table.placeholder = inspection.why_no_result or _INVITATION

    def _list(self, shown: list[tuple[str, Candidate]]) -> None:
        self._shown = shown
        first = next((each.tokens for _, each in shown if each.tokens.ids), None)
        self._marked.marks = [differences(first, each.tokens) if first and each.tokens.ids else [] for _, each in shown]
        undecoded = "memory" if self._document.sentence and self._document.sentence.exact_match else "copied"
        rows = []
        for rank, each in shown:
            name = f"{rank}, cut off" if each.cut_off and rank.isdigit() else rank
            scores = each.score, each.log_prob, len(each.tokens)
            rows.append((name, each.text, *scores) if each.tokens.ids else (undecoded, each.text, None, None, None))
        is_fine = any(-_FINE < each.score < 0 for _, each in shown)  # as with a summary's strong length penalty
        self.table.set_rows(rows, _FINE_COLUMNS if is_fine else _COLUMNS)

    def _pick(self, row: int) -> None:
        if self._shown[row][0].isdigit():
            self._document.choose_candidate(row)
