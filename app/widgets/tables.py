"""A read-only table of plain text and numbers."""

from collections.abc import Sequence
from dataclasses import dataclass

from PySide6.QtCore import (
    QAbstractTableModel,
    QModelIndex,
    QPersistentModelIndex,
    QSortFilterProxyModel,
    Qt,
    Signal,
)
from PySide6.QtGui import QColor, QKeyEvent, QPainter, QPaintEvent
from PySide6.QtWidgets import (
    QAbstractItemView,
    QHeaderView,
    QStyle,
    QStyledItemDelegate,
    QStyleOptionViewItem,
    QTableView,
)

from app.widgets.parts import explained, silently, starts_right_to_left, tooltip
from app.widgets.theme import colours

Index = QModelIndex | QPersistentModelIndex
_CELL_GAP = 5
_ROOT = QModelIndex()
Role = Qt.ItemDataRole


@dataclass(frozen=True)
class Column:
    title: str
    format: str = ""  # of a number; text has none
    tip: str = ""
    stretches: bool = False
    bar: bool = False  # its values, from 0 to 1, are drawn as bars


class _Rows(QAbstractTableModel):
    ticked_changed = Signal()

    def __init__(self, parent: QTableView) -> None:
        super().__init__(parent)
        self.columns: Sequence[Column] = ()
        self.rows: Sequence[Sequence[object]] = ()
        self.ticked: set[int] | None = None

    def rowCount(self, parent: Index = _ROOT) -> int:
        return 0 if parent.isValid() else len(self.rows)

    def columnCount(self, parent: Index = _ROOT) -> int:
        return len(self.columns)

    def headerData(self, section: int, orientation: Qt.Orientation, role: int = Role.DisplayRole) -> object:
        if orientation != Qt.Orientation.Horizontal or section >= len(self.columns):
            return None
        column = self.columns[section]
        if role == Role.ToolTipRole:
            return tooltip(column.tip or column.title)
        if role == Role.TextAlignmentRole:
            return _alignment(column)
        return column.title if role == Role.DisplayRole else None

    def data(self, index: Index, role: int = Role.DisplayRole) -> object:
        if role not in _ANSWERED:
            return None
        value = self.rows[index.row()][index.column()]
        column = self.columns[index.column()]
        if role == Role.DisplayRole:
            if isinstance(value, str):
                return value
            return "" if value is None else format(value, column.format)
        if role == Role.TextAlignmentRole:
            return _alignment(column)
        if role == Role.ToolTipRole:
            return tooltip(value) if isinstance(value, str) and value else None
        if role == Role.CheckStateRole:
            if self.ticked is None or index.column() > 0:
                return None
            return Qt.CheckState.Checked if index.row() in self.ticked else Qt.CheckState.Unchecked
        return value  # as it is, for sorting and for bars

    def flags(self, index: Index) -> Qt.ItemFlag:
        tickable = self.ticked is not None and index.column() == 0
        return super().flags(index) | (Qt.ItemFlag.ItemIsUserCheckable if tickable else Qt.ItemFlag.NoItemFlags)

    def setData(self, index: Index, value: object, role: int = Role.EditRole) -> bool:
        if role != Role.CheckStateRole or self.ticked is None:
            return False
        self.ticked ^= {index.row()}
        self.dataChanged.emit(index, index)
        self.ticked_changed.emit()
        return True


_ANSWERED = {Role.DisplayRole, Role.TextAlignmentRole, Role.ToolTipRole, Role.CheckStateRole, Role.UserRole}


def _alignment(column: Column) -> Qt.AlignmentFlag:
    side = Qt.AlignmentFlag.AlignRight if column.format else Qt.AlignmentFlag.AlignLeft
    return side | Qt.AlignmentFlag.AlignVCenter


class _Cells(QStyledItemDelegate):
    """Room around the text, so that a number doesn't run into the next column."""

    def __init__(self, rows: _Rows) -> None:
        super().__init__(rows)
        self._rows = rows

    def paint(self, painter: QPainter, option: QStyleOptionViewItem, index: Index) -> None:
        column = self._rows.columns[index.column()]
        inner = QStyleOptionViewItem(option)
        if option.state & QStyle.StateFlag.State_Selected:
            painter.fillRect(option.rect, QColor(colours().selection))
        inner.rect = option.rect.adjusted(0, 0, -_CELL_GAP, 0) if column.format else option.rect
        if column.bar:
            bar = option.rect.adjusted(2, 5, -8, -5)
            bar.setWidth(max(1, round(bar.width() * index.data(Role.UserRole))))
            painter.fillRect(bar, QColor(colours().accent))
        else:
            if not column.format and starts_right_to_left(index.data()):
                inner.direction = Qt.LayoutDirection.RightToLeft
            super().paint(painter, inner, index)


class Table(QTableView):
    """Rows are numbered as they were given, however the user sorts them."""

    picked = Signal(int)  # by the user, with a click or the arrow keys
    opened = Signal(int)  # with a double click or Enter
    ticked_changed = Signal()

    def __init__(self, name: str, columns: Sequence[Column], placeholder: str = "", sortable: bool = False) -> None:
        super().__init__()
        explained(self, name)
        self._placeholder = placeholder
        self._rows = _Rows(self)
        self._sorted = QSortFilterProxyModel(self)
        self._sorted.setSourceModel(self._rows)
        self._sorted.setSortRole(Role.UserRole)
        self.setModel(self._sorted)
        self.setItemDelegate(_Cells(self._rows))
        self.setSelectionBehavior(QAbstractItemView.SelectionBehavior.SelectRows)
        self.setSelectionMode(QAbstractItemView.SelectionMode.SingleSelection)
        self.setShowGrid(False)
        self.setWordWrap(False)
        self.setTabKeyNavigation(False)
        self.verticalHeader().hide()
        self.verticalHeader().setDefaultSectionSize(self.fontMetrics().height() + 6)
        header = self.horizontalHeader()
        header.setHighlightSections(False)
        header.setResizeContentsPrecision(50)
        header.setTextElideMode(Qt.TextElideMode.ElideMiddle)
        header.setSortIndicator(-1, Qt.SortOrder.AscendingOrder)
        self.setSortingEnabled(sortable)
        self.selectionModel().selectionChanged.connect(self._pick)
        self.doubleClicked.connect(self._open)
        self._rows.ticked_changed.connect(self.ticked_changed)
        self.set_rows((), columns)

    @property
    def placeholder(self) -> str:
        """What it says while it has no rows."""
        return self._placeholder

    @placeholder.setter
    def placeholder(self, text: str) -> None:
        if text != self._placeholder:
            self._placeholder = text
            self.viewport().update()

    @property
    def rows(self) -> Sequence[Sequence[object]]:
        return self._rows.rows

    @property
    def ticked(self) -> list[int]:
        return sorted(self._rows.ticked or ())

    @property
    def selected(self) -> int | None:
        rows = self.selectionModel().selectedRows()
        return self.source_row(rows[0]) if rows else None

    def source_row(self, index: Index) -> int:
        return self._sorted.mapToSource(index).row()

    def set_rows(
        self,
        rows: Sequence[Sequence[object]],
        columns: Sequence[Column] | None = None,
        ticked: set[int] | None = None,
    ) -> None:
        """With `ticked`, even an empty one, each row has a check box."""
        model = self._rows
        if columns is None and (rows, ticked) == (model.rows, model.ticked):
            return
        scrolled = self.verticalScrollBar().value()
        with silently(self):
            model.beginResetModel()
            model.rows = rows
            model.columns = columns or model.columns
            model.ticked = ticked
            model.endResetModel()
        self.verticalScrollBar().setValue(scrolled)
        for index, column in enumerate(model.columns):
            mode = QHeaderView.ResizeMode.Stretch if column.stretches else QHeaderView.ResizeMode.Interactive
            self.horizontalHeader().setSectionResizeMode(index, mode)
            if not column.stretches:
                title = self.fontMetrics().horizontalAdvance(column.title) + (26 if self.isSortingEnabled() else 16)
                self.setColumnWidth(index, min(max(self.sizeHintForColumn(index) + _CELL_GAP, title) + 2, 340))

    def wrap_rows(self) -> None:
        """For a few rows of long text."""
        self.setWordWrap(True)
        self.setAlternatingRowColors(True)
        self.setVerticalScrollMode(QAbstractItemView.ScrollMode.ScrollPerPixel)
        self.verticalHeader().setSectionResizeMode(QHeaderView.ResizeMode.ResizeToContents)

    def select(self, row: int | None) -> None:
        with silently(self):
            if row is None or row >= len(self.rows):
                self.clearSelection()
            else:
                self.setCurrentIndex(self._sorted.mapFromSource(self._rows.index(row, 0)))

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() in (Qt.Key.Key_Return, Qt.Key.Key_Enter) and self.currentIndex().isValid():
            self._open(self.currentIndex())
        elif event.key() == Qt.Key.Key_Space and self._rows.ticked is not None and self.currentIndex().isValid():
            self._sorted.setData(self.currentIndex().siblingAtColumn(0), None, Role.CheckStateRole)  # from any column
        else:
            super().keyPressEvent(event)

    def paintEvent(self, event: QPaintEvent) -> None:
        super().paintEvent(event)
        if not self.rows:
            with QPainter(self.viewport()) as painter:
                painter.setPen(QColor(colours().muted))
                flags = Qt.AlignmentFlag.AlignCenter | Qt.TextFlag.TextWordWrap
                painter.drawText(self.viewport().rect().adjusted(12, 0, -12, 0), flags, self.placeholder)

    def _pick(self) -> None:
        row = self.selected
        if row is not None:
            self.picked.emit(row)

    def _open(self, index: QModelIndex) -> None:
        self.opened.emit(self.source_row(index))
