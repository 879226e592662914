"""A work as rows of segments. Only those in sight are laid out, and only the selected one has real text boxes."""

from bisect import bisect_left
from collections.abc import Callable, Sequence
from typing import NamedTuple, get_args

from cachetools import LRUCache
from PySide6.QtCore import QEvent, QObject, QPoint, QRect, Qt, Signal
from PySide6.QtGui import (
    QColor,
    QFontMetrics,
    QHelpEvent,
    QKeyEvent,
    QMouseEvent,
    QPainter,
    QPaintEvent,
    QResizeEvent,
)
from PySide6.QtWidgets import QAbstractScrollArea, QComboBox, QToolTip

from app.pages.translate.editor.bitext import PENDING
from app.pages.translate.editor.boxes import Boxes
from app.pages.translate.editor.marks import Marks
from app.state.checks import Checks
from app.state.completion import Completion
from app.state.document import DocumentState
from app.state.model import ModelState
from app.widgets.marked_text import LaidOutText
from app.widgets.parts import explained, tooltip
from app.widgets.target_pane import TargetPane
from app.widgets.text_pane import TEXT_MARGIN, TextPane, with_unbreakable_tags
from app.widgets.theme import colours, tinted
from engine.documents.segments import Segment
from engine.text.check import CheckKind

_GAP = 6
_BY_STATE = {
    "": "All segments",
    "unconfirmed": "Not confirmed",
    "unmatched": "No exact match",
    "machine": "Machine",
    "edited": "Edited",
    "confirmed": "Confirmed",
    "changed": "Source changed",
}
_BY_CHECK = {"checks": "With any check"} | {kind: f"Check: {kind}" for kind in get_args(CheckKind)}
_ROWS_LAID_OUT = 200
_CHARACTERS_DRAWN = 3000  # of a row that isn't selected


class Status(NamedTuple):
    state: str
    colour: str
    note: str = ""  # what to look at
    context: str = ""  # stands in the place of an empty note


class ColumnEdges:
    """Left edges and widths."""

    def __init__(self, width: int, metrics: QFontMetrics, rows: int) -> None:
        self.number = metrics.horizontalAdvance("0" * max(2, len(str(rows)))) + 3 * _GAP
        self.status = metrics.horizontalAdvance("source changed") + 3 * _GAP
        self.side = max(40, (width - self.number - self.status) // 2)
        self.width = width

    def side_box(self, side: int, top: int, height: int) -> QRect:
        return QRect(self.number + side * self.side, top, self.side, height)


def paint_margins(painter: QPainter, columns: ColumnEdges, box: QRect, number: int, status: Status, line: int) -> None:
    """All of a row but its two sides. `line` is the height of a line of theirs."""
    ink = colours()
    painter.setPen(QColor(ink.border))
    painter.drawLine(box.bottomLeft(), box.bottomRight())
    for edge in (columns.number + columns.side, columns.number + 2 * columns.side):
        painter.drawLine(edge, box.top(), edge, box.bottom())
    middle = Qt.AlignmentFlag.AlignVCenter
    painter.setPen(QColor(ink.muted))
    first_line = QRect(0, box.top() + TEXT_MARGIN, columns.number - _GAP, line)
    painter.drawText(first_line, Qt.AlignmentFlag.AlignRight | middle, str(number))
    words = QRect(columns.number + 2 * columns.side + 2 * _GAP, first_line.top(), columns.status, line)
    second = status.note or status.context
    if second and box.height() < 2 * line + TEXT_MARGIN:  # both lines must fit a row of one
        words.translate(0, -painter.fontMetrics().height() // 2)
    painter.setPen(QColor(status.colour))
    painter.drawText(words, middle, status.state)
    painter.setPen(QColor(ink.error if status.note else ink.faint))
    second = painter.fontMetrics().elidedText(second, Qt.TextElideMode.ElideRight, columns.status - 2 * _GAP)
    painter.drawText(words.translated(0, painter.fontMetrics().height() - 2), middle, second)


class RowFilter(QComboBox):
    def __init__(self, document: DocumentState, checks: Checks) -> None:
        super().__init__()
        explained(self, "Filter", "Show only the segments of one state, or those with a check.")
        self._document = document
        self._checks = checks
        for key, name in (_BY_STATE | _BY_CHECK).items():
            self.addItem(name, key)
        self.insertSeparator(len(_BY_STATE))
        self.setMaxVisibleItems(self.count())

    @property
    def is_on(self) -> bool:
        return bool(self.currentData())

    def choose(self, key: str) -> None:
        self.setCurrentIndex(self.findData(key))

    def matching(self) -> Sequence[int]:
        segments = self._document.work.segments
        if not self.is_on:
            return range(len(segments))
        passes = self._test(self.currentData())
        return [index for index, segment in enumerate(segments) if passes(segment)]

    def _test(self, key: str) -> Callable[[Segment], bool]:
        work = self._document.work
        if key in _BY_CHECK:
            return lambda segment: any(key in ("checks", check.kind) for check in self._checks.of(segment))
        if key == "unmatched":  # what is confirmed is in the memory
            return lambda each: not (work.state_of(each) == "confirmed" or self._document.drafts.is_match(each))
        if key == "changed":
            return work.has_changed_source
        states = ("machine", "edited") if key == "unconfirmed" else (key,)
        return lambda segment: work.state_of(segment) in states


def rows_moved_by(event: QKeyEvent, pane: TextPane, page: int, every: int) -> int:
    """0 if the key stays in `pane`. `page` and `every` count the rows that fill the view, and all of them."""
    key = Qt.Key(event.key())
    modifiers = event.modifiers() & ~Qt.KeyboardModifier.KeypadModifier
    if modifiers == Qt.KeyboardModifier.ControlModifier:
        return {Qt.Key.Key_Home: -every, Qt.Key.Key_End: every, Qt.Key.Key_Up: -1, Qt.Key.Key_Down: 1}.get(key, 0)
    if modifiers:
        return 0
    match key:
        case Qt.Key.Key_Up:
            return -pane.is_on_first_line
        case Qt.Key.Key_Down:
            return pane.is_on_last_line
        case Qt.Key.Key_Return | Qt.Key.Key_Enter:
            return 1
        case Qt.Key.Key_PageUp:
            return -page
        case Qt.Key.Key_PageDown:
            return page
    return 0


class _Pressed(NamedTuple):
    cell: LaidOutText
    side: int
    corner: QPoint  # of the cell, before selecting its row made the view scroll
    anchor: int


class RowsView(QAbstractScrollArea):
    """It scrolls by rows, so it never needs the height of one that is out of sight."""

    columns_changed = Signal()
    translation_clicked = Signal()  # of a row that wasn't selected

    def __init__(self, model: ModelState, document: DocumentState, checks: Checks, completion: Completion) -> None:
        super().__init__()
        self.setObjectName("rows")
        explained(self, "Segments")
        self.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.setVerticalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOn)
        self.setMinimumHeight(60)
        self._document = document
        self._checks = checks
        self._marks = Marks(document, checks)
        self.filter = RowFilter(document, checks)
        source = TextPane("Source of the selected segment", "")
        target = TargetPane("Translation of the selected segment", PENDING)
        self.boxes = Boxes(model, document, checks, completion, source, target)
        self.boxes.bitext.is_one_row = True
        self._panes = source, target
        for pane in self._panes:
            pane.setParent(self.viewport())
            pane.setProperty("role", "cell")
            pane.setMinimumHeight(0)
            pane.setVerticalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
            pane.installEventFilter(self)
            pane.document().documentLayout().documentSizeChanged.connect(self._fit_selected)
        self.listed: Sequence[int] = ()  # the indexes of the segments that pass the filter, and of the selected one
        self.in_sight: list[tuple[int, QRect]] = []
        self._cells: LRUCache[int, tuple[LaidOutText, LaidOutText]] = LRUCache(_ROWS_LAID_OUT)  # by segment id
        self._columns = ColumnEdges(0, self.fontMetrics(), 0)
        self._selected = -1
        self._selected_height = 0
        self._is_arranging = False
        self._pressed: _Pressed | None = None
        self.filter.currentIndexChanged.connect(self._follow_filter)
        checks.changed.connect(self._follow_checks)
        document.drafts.changed.connect(self.refresh)
        document.drafts.arrived.connect(self._follow_texts)
        document.drafts.arrived.connect(self._follow_matches)
        document.editing.rewritten.connect(self._follow_texts)
        document.editing.restructured.connect(self._follow_segments)
        document.editing.moved.connect(self._follow_cursor)

    @property
    def translations_left(self) -> int:
        """Where their text starts."""
        return self.frameWidth() + self._columns.side_box(1, 0, 0).left() + TEXT_MARGIN

    def set_active(self, is_active: bool) -> None:
        self.boxes.bitext.set_active(is_active)
        self._follow_segments()

    def refresh(self) -> None:
        self._cells.clear()
        self._arrange()

    def step(self, by: int) -> None:
        """Selects the row that many further on."""
        if self.listed:
            place = bisect_left(self.listed, self._document.editing.index) + by
            self._document.editing.select(self.listed[min(max(place, 0), len(self.listed) - 1)])

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        """The rows follow the boxes' font. Keys that would leave a box go to another row."""
        if event.type() == QEvent.Type.FontChange:
            self.refresh()
        if event.type() != QEvent.Type.KeyPress or not (isinstance(event, QKeyEvent) and isinstance(watched, TextPane)):
            return False
        by = rows_moved_by(event, watched, max(1, len(self.in_sight) - 1), len(self.listed))
        if by:
            self.step(by)
        return bool(by)

    def scrollContentsBy(self, dx: int, dy: int) -> None:
        self._arrange()

    def resizeEvent(self, event: QResizeEvent) -> None:
        if event.size().width() != event.oldSize().width():
            self._cells.clear()
        self._arrange_around_selected()

    def paintEvent(self, event: QPaintEvent) -> None:
        ink = colours()
        line = self._panes[0].fontMetrics().height()
        with QPainter(self.viewport()) as painter:
            for index, box in self.in_sight:
                if not box.intersects(event.rect()):
                    continue
                if index == self._selected:
                    painter.fillRect(box, tinted(ink.accent, 0.08))
                    painter.fillRect(QRect(0, box.top(), 3, box.height()), QColor(ink.accent))
                else:
                    for side, cell in enumerate(self._cells_of(index)):
                        cell.paint(painter, self._columns.side_box(side, box.top(), 0).topLeft())
                paint_margins(painter, self._columns, box, index + 1, self.status_of(index), line)
            if not self.in_sight:
                painter.setPen(QColor(ink.muted))
                painter.drawText(self.viewport().rect(), Qt.AlignmentFlag.AlignCenter, self._why_empty())

    def mousePressEvent(self, event: QMouseEvent) -> None:
        """On a row that isn't selected. Qt sends the rest of this drag here too, and not to the row's new box."""
        self._pressed = None
        if found := self._cell_at(event.position().toPoint()):
            index, side, point = found
            cell = self._cells_of(index)[side]
            self._pressed = _Pressed(cell, side, event.position().toPoint() - point, cell.index_at(point))
            spans = [(0, 0), (0, 0)]
            spans[side] = self._pressed.anchor, self._pressed.anchor
            self.boxes.go_to(index, *spans)
            self._panes[side].setFocus()
            if side:
                self.translation_clicked.emit()

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        if self._pressed and event.buttons() & Qt.MouseButton.LeftButton:
            cell, side, corner, anchor = self._pressed
            self._panes[side].select((anchor, cell.index_at(event.position().toPoint() - corner)))

    def viewportEvent(self, event: QEvent) -> bool:
        if event.type() == QEvent.Type.ToolTip and isinstance(event, QHelpEvent):
            found = self._cell_at(event.pos())
            tip = self._cells_of(found[0])[found[1]].tip_at(found[2]) if found else ""
            QToolTip.showText(event.globalPos(), tooltip(tip) if tip else "", self)
            return True
        return super().viewportEvent(event)

    def status_of(self, index: int) -> Status:
        info = self._document.work.info_of(self._document.work.segments[index])
        return self._state_of(index)._replace(context="heading" if info.is_heading else info.context)

    def _state_of(self, index: int) -> Status:
        work = self._document.work
        ink = colours()
        segment = work.segments[index]
        count = len(self._checks.of(segment))
        note = "source changed" if work.has_changed_source(segment) else f"{count} to check" * bool(count)
        match work.state_of(segment):
            case "confirmed":
                return Status("✓ confirmed", ink.good, note)
            case "edited":
                return Status("edited", ink.series[4], note)
        is_current = self._document.drafts.is_current(segment)
        if self._document.drafts.is_match(segment):
            return Status("100% match", ink.series[3], note)
        return Status("machine", ink.muted, note) if is_current else Status("waiting", ink.faint)

    def _why_empty(self) -> str:
        if self._document.work.is_document:
            return "This document has no text to translate."
        return "There is no text yet. Open a document, or switch to Text and type one."

    def _cell_at(self, point: QPoint) -> tuple[int, int, QPoint] | None:
        """The segment's index, the side, and the point from that cell's corner."""
        side = int(point.x() >= self._columns.number + self._columns.side)
        for index, box in self.in_sight:
            if box.contains(point):
                return index, side, point - self._columns.side_box(side, box.top(), 0).topLeft()
        return None

    def _cells_of(self, index: int) -> tuple[LaidOutText, LaidOutText]:
        segment = self._document.work.segments[index]
        if (cells := self._cells.get(segment.id)) is None:
            text = self._document.work.text_of(segment)
            shape = self._panes[0].font(), self._columns.side
            cells = self._cells[segment.id] = (
                LaidOutText(self._drawn(segment.source), self._marks.of_source(segment), *shape),
                LaidOutText(
                    PENDING if text is None else self._drawn(text), self._marks.of_translation(segment), *shape
                ),
            )
        return cells

    def _drawn(self, text: str) -> str:
        start = text[:_CHARACTERS_DRAWN]
        return with_unbreakable_tags(start) if self._document.work.is_document else start

    def _height(self, index: int) -> int:
        if index == self._selected:
            return min(max(pane.text_height() for pane in self._panes), self.viewport().height())
        return max(cell.height for cell in self._cells_of(index))

    def _follow_filter(self) -> None:
        matching = self.filter.matching()
        here = self._document.editing.index
        if matching and here not in matching:
            self._document.editing.select(matching[bisect_left(matching, here) % len(matching)])
        self._follow_segments()

    def _follow_segments(self) -> None:
        self._cells.clear()
        self._list()
        self._reveal()

    def _follow_cursor(self) -> None:
        if self._selected != self._document.editing.index:
            self._list()
            self._reveal()

    def _follow_checks(self) -> None:
        self._cells.clear()
        self._list()

    def _follow_matches(self) -> None:
        if self.filter.currentData() == "unmatched":  # a segment is known to be a match once its draft has come
            self._list()

    def _follow_texts(self, ids: set[int]) -> None:
        for id in ids:
            self._cells.pop(id, None)
        segments = self._document.work.segments
        if others := [index for index, _ in self.in_sight if segments[index].id in ids]:
            if others == [self._selected]:
                self.viewport().update(next(box for index, box in self.in_sight if index == self._selected))
            else:
                self._arrange()

    def _list(self) -> None:
        """The top row stays where it is."""
        bar = self.verticalScrollBar()
        top = self.listed[bar.value()] if bar.value() < len(self.listed) else 0
        self._selected = self._document.editing.index
        self.listed = self.filter.matching() if self.boxes.bitext.is_active else ()
        if self.filter.is_on and self._document.segment and self.boxes.bitext.is_active:
            self.listed = sorted({*self.listed, self._selected})
        self._is_arranging = True
        bar.setRange(0, max(0, len(self.listed) - 1))
        bar.setValue(bisect_left(self.listed, top))
        self._is_arranging = False
        self._arrange()

    def _fit_selected(self) -> None:
        if not self._is_arranging and self.listed and self._height(self._selected) != self._selected_height:
            self._arrange_around_selected()

    def _arrange_around_selected(self) -> None:
        """It stays in sight, unless the user has scrolled away from it."""
        was_in_sight = any(index == self._selected for index, _ in self.in_sight)
        self._arrange()
        if was_in_sight:
            self._reveal()

    def _reveal(self) -> None:
        """Scrolls to the selected row, and to the next if there is room for it."""
        if not self.listed:
            return
        bar = self.verticalScrollBar()
        place = bisect_left(self.listed, self._selected)
        room = self.viewport().height() - self._height(self._selected)
        if place + 1 < len(self.listed) and (below := self._height(self.listed[place + 1])) <= room / 2:
            room -= below
        top = place
        while top > bar.value() and (room := room - self._height(self.listed[top - 1])) >= 0:
            top -= 1
        bar.setValue(top)

    def _arrange(self) -> None:
        if self._is_arranging:
            return
        self._is_arranging = True
        area = self.viewport().rect()
        count = len(self._document.work.segments)
        left = self.translations_left
        self._columns = ColumnEdges(area.width(), self.fontMetrics(), count)
        if left != self.translations_left:
            self.columns_changed.emit()
        for pane in self._panes:
            pane.resize(self._columns.side, pane.height())
            pane.setVisible(bool(self.listed))
        self._selected_height = self._height(self._selected)
        self.in_sight = []
        top = 0
        for place in range(self.verticalScrollBar().value(), len(self.listed)):
            if top >= area.height() or (index := self.listed[place]) >= count:
                break
            self.in_sight.append((index, QRect(0, top, area.width(), self._height(index))))
            top = self.in_sight[-1][1].bottom() + 1
        # Out of sight, the boxes are only moved away, so that they keep the focus.
        own_top = next((box.top() for index, box in self.in_sight if index == self._selected), area.height())
        for side, pane in enumerate(self._panes):
            pane.setGeometry(self._columns.side_box(side, own_top, self._selected_height))
        self.verticalScrollBar().setPageStep(max(1, len(self.in_sight) - 1))
        self._is_arranging = False
        if self.boxes.bitext.is_active:
            self._document.drafts.set_sight([index for index, _ in self.in_sight])
        self.viewport().update()
