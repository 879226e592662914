"""The lines under the text: what the model read, its candidates, and an encoder's guesses for each mask."""

from difflib import SequenceMatcher
from typing import TYPE_CHECKING

from PySide6.QtCore import QPointF, Qt
from PySide6.QtGui import QColor, QFontMetrics, QPainter, QTextLayout
from PySide6.QtWidgets import QLabel, QStyle, QStyledItemDelegate, QStyleOptionViewItem, QWidget

from app.state.document import DocumentState
from app.state.inspection import TWO_SCORES, InspectionState
from app.state.model import ModelState
from app.widgets.parts import column, readout, row, starts_right_to_left, tooltip
from app.widgets.tables import Column, Index, Table
from app.widgets.text_pane import Offsets, background_format
from app.widgets.theme import colours, tinted
from engine.search.results import Candidate
from engine.text.spans import Span
from engine.text.tokens import Tokens, words_of

if TYPE_CHECKING:  # the window starts sooner without it
    from engine.inspection.maps import Mask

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
_CANDIDATES_IN_SIGHT = 4  # as many as the usual beam gives
_GUESSES = 8
_MASKS_IN_SIGHT = 2
_WORDS_BEFORE = 2
_MASK_COLUMNS = (Column("Mask"), *(Column(f"Guess {rank}", stretches=True) for rank in range(1, _GUESSES + 1)))


def differing_words(first: Tokens, other: Tokens) -> list[Span]:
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


def _start_that_shows(place: int, text: str, start: int, font: QFontMetrics, width: int) -> int:
    """Where a line should begin for `place` to be in sight: at `start`, or else at a later word."""
    if font.horizontalAdvance(text[start:]) <= width or font.horizontalAdvance(text[start:place]) <= 0.85 * width:
        return start
    start = max(0, place - len(font.elidedText(text[:place], Qt.TextElideMode.ElideLeft, round(0.6 * width))))
    return max(text.find(" ", start, place), start)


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
        # All rows begin alike where they can, so that the first, which has no marks, lines up with the others.
        cut = 0
        for place in (min((own[0][0] for own in self.marks if own), default=0), marks[0][0] if marks else 0):
            cut = _start_that_shows(place, text, cut, option.fontMetrics, box.width())
        if cut:
            text = "…" + text[cut:]
            marks = [(start - cut + 1, end - cut + 1) for start, end in marks]
        text = option.fontMetrics.elidedText(text, option.textElideMode, box.width())
        layout = QTextLayout(text, option.font)
        offsets = Offsets(text)
        layout.setFormats([offsets.format_range(span, background_format(tinted(ink.good, 0.3))) for span in marks])
        layout.beginLayout()
        line = layout.createLine()
        layout.endLayout()
        painter.setPen(QColor(ink.text))
        left = box.right() - line.naturalTextWidth() if starts_right_to_left(text) else box.left()
        layout.draw(painter, QPointF(left, box.center().y() + 1 - line.height() / 2))


class Candidates(QWidget):
    def __init__(self, model: ModelState, document: DocumentState, inspection: InspectionState) -> None:
        super().__init__()
        self._model = model
        self._document = document
        self._inspection = inspection
        self.table = Table("Candidates", _COLUMNS, _INVITATION)
        line = self.fontMetrics().height() + 1  # close together, since the picture below needs the height
        self.table.verticalHeader().setMinimumSectionSize(line)
        self.table.verticalHeader().setDefaultSectionSize(line)
        self.table.horizontalHeader().setFixedHeight(line + 6)
        self._marked = _MarkedText(self.table)
        self.table.setItemDelegateForColumn(1, self._marked)
        self.setLayout(column(self.table))
        self._shown: list[tuple[str, Candidate]] = []
        self.table.picked.connect(self._pick)
        inspection.changed.connect(self._show)
        for changed in (model.changed, model.options_changed):
            changed.connect(self._make_room)
        self._make_room()

    def _make_room(self) -> None:
        rows = min(self._model.options.beam + 1, _CANDIDATES_IN_SIGHT)  # one may be the person's own
        header = self.table.horizontalHeader().minimumHeight()
        self.table.setMinimumHeight(header + rows * self.table.verticalHeader().defaultSectionSize() + 4)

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
        self._marked.marks = [
            differing_words(first, each.tokens) if first and each.tokens.ids else [] for _, each in shown
        ]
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


class MaskTable(Table):
    """It stands there for as long as an encoder is open, so that the editors keep their size while someone types."""

    def __init__(self, model: ModelState, inspection: InspectionState) -> None:
        super().__init__(
            "The likeliest words for each mask. Pick a row, and Inside shows where that mask looks.", _MASK_COLUMNS
        )
        self._model = model
        self._inspection = inspection
        self._masks: tuple[Mask, ...] = ()
        self.horizontalHeader().hide()
        self.setFixedHeight(_MASKS_IN_SIGHT * self.verticalHeader().defaultSectionSize() + 6)
        self.picked.connect(self._look_from)
        model.changed.connect(self._show)
        inspection.attention_changed.connect(self._show)
        self.hide()

    def _show(self) -> None:
        model = self._model.current
        attention = self._inspection.attention
        self.setVisible(not self._model.translates)
        self._masks = attention.masks if attention else ()
        self.set_rows([_row(attention.source.text, mask) for mask in self._masks] if attention else [])
        if model and model.mask:
            self.placeholder = f"Type {model.mask} in the place of a word to see what the model would put there."
        else:
            self.placeholder = "This model was saved without the layer that predicts words, so it fills no mask."

    def _look_from(self, row: int) -> None:
        self._inspection.set_view(token=self._masks[row].position)


def _row(text: str, mask: "Mask") -> tuple[str, ...]:
    words = text[: mask.span[1]].split()
    place = "… " * (len(words) > _WORDS_BEFORE + 1) + " ".join(words[-_WORDS_BEFORE - 1 :])
    guesses = [f"{guess.text}  {guess.probability:.1%}" for guess in mask.guesses]
    return place, *(guesses + [""] * _GUESSES)[:_GUESSES]


class ReadAs(QWidget):
    def __init__(self, document: DocumentState) -> None:
        super().__init__()
        self._document = document
        self.read = readout()
        self.written = readout()
        self.setLayout(row((self.read, 1), (self.written, 1), spacing=8))
        self.setContentsMargins(24, 0, 0, 0)  # or it would look like one more tab
        document.changed.connect(self._show)

    def _show(self) -> None:
        sentence = self._document.sentence
        candidate = self._document.candidate
        _say(self.read, "The model read", sentence.source.model_text if sentence else None)
        _say(self.written, "It wrote", candidate.tokens.model_text if candidate else None)


def _say(line: QLabel, start: str, text: str | None) -> None:
    line.setText(f"{start}: {text}" if text else "")
    line.setToolTip(tooltip(text) if text else "")
