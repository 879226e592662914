"""Short ways to build ordinary controls and layouts."""

import html
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import TypeVar
from unicodedata import bidirectional

from PySide6.QtCore import QLocale, QObject, QSize, Qt, Signal
from PySide6.QtGui import QPaintEvent, QShowEvent
from PySide6.QtWidgets import (
    QBoxLayout,
    QButtonGroup,
    QCheckBox,
    QComboBox,
    QDialog,
    QFrame,
    QHBoxLayout,
    QLabel,
    QLayout,
    QLineEdit,
    QMenu,
    QMessageBox,
    QPushButton,
    QScrollArea,
    QSizePolicy,
    QSlider,
    QSplitter,
    QStylePainter,
    QVBoxLayout,
    QWidget,
)

from engine.text.languages import english_name

STRETCH = None
Item = QWidget | QLayout | tuple[QWidget | QLayout, int] | None
Value = TypeVar("Value")
AnyWidget = TypeVar("AnyWidget", bound=QWidget)


def tooltip(text: str, wrap: bool = True) -> str:
    """The text, escaped: Qt would read `<s>` or `<unk>` in a tooltip as markup."""
    return f"<p style='white-space: {'pre-wrap' if wrap else 'pre'}'>{html.escape(text)}</p>"


def explained(widget: AnyWidget, name: str, tip: str = "") -> AnyWidget:
    """Gives it a name for screen readers, and a tooltip."""
    widget.setAccessibleName(name)
    if tip:
        widget.setToolTip(tooltip(tip))
    return widget


def label(text: str = "", role: str = "", wrap: bool = False) -> QLabel:
    found = QLabel(text, textFormat=Qt.TextFormat.PlainText, wordWrap=wrap)
    found.setProperty("role", role)
    return found


class _Elided(QLabel):
    def paintEvent(self, event: QPaintEvent) -> None:
        area = self.contentsRect()
        shown = self.fontMetrics().elidedText(self.text(), Qt.TextElideMode.ElideRight, area.width())
        QStylePainter(self).drawItemText(
            area, self.alignment(), self.palette(), self.isEnabled(), shown, self.foregroundRole()
        )


def readout(role: str = "muted") -> QLabel:
    """A line whose changing text never resizes the window. What doesn't fit gives way to an ellipsis."""
    found = _Elided(textFormat=Qt.TextFormat.PlainText)
    found.setProperty("role", role)
    found.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Preferred)
    return found


def button(text: str, action: Callable[[], object], tip: str = "", primary: bool = False) -> QPushButton:
    found = explained(QPushButton(text), text, tip)
    found.setProperty("role", "primary" if primary else "")
    found.clicked.connect(action)
    return found


def menu_button(text: str, tip: str, actions: Mapping[str, Callable[[], object]]) -> QPushButton:
    found = explained(QPushButton(text), text, tip)
    found.setProperty("menu", True)
    menu = QMenu(found)
    found.setMenu(menu)
    for name, action in actions.items():
        menu.addAction(name, action)
    return found


def check_box(text: str, action: Callable[[], object], tip: str) -> QCheckBox:
    found = explained(QCheckBox(text), text, tip)
    found.toggled.connect(action)
    return found


def combo_box(name: str, tip: str, choices: Mapping[Value, str] | Iterable[str] = ()) -> QComboBox:
    found = explained(QComboBox(), name, tip)
    texts = choices if isinstance(choices, Mapping) else {each: each for each in choices}
    for value, text in texts.items():
        found.addItem(text, value)
    return found


def line_edit(name: str, placeholder: str, tip: str = "") -> QLineEdit:
    return explained(QLineEdit(placeholderText=placeholder), name, tip)


def row(*items: Item, spacing: int = 6, margin: int = 0) -> QBoxLayout:
    return _filled(QHBoxLayout(), items, spacing, margin)


def column(*items: Item, spacing: int = 6, margin: int = 0) -> QBoxLayout:
    return _filled(QVBoxLayout(), items, spacing, margin)


def _filled(layout: QBoxLayout, items: Iterable[Item], spacing: int, margin: int) -> QBoxLayout:
    """An item is a widget or layout, maybe with its share of the spare room, or `STRETCH`."""
    layout.setSpacing(spacing)
    layout.setContentsMargins(margin, margin, margin, margin)
    for item in items:
        part, share = item if isinstance(item, tuple) else (item, 0)
        if part is None:
            layout.addStretch(1)
        elif isinstance(part, QLayout):
            layout.addLayout(part, share)
        else:
            layout.addWidget(part, share)
    return layout


def panel(layout: QLayout, role: str = "") -> QFrame:
    found = QFrame()
    found.setProperty("role", role)
    found.setLayout(layout)
    return found


def splitter(name: str, vertical: bool, *parts: tuple[QWidget, int]) -> QSplitter:
    """The window remembers its sizes under `name`."""
    found = QSplitter(
        Qt.Orientation.Vertical if vertical else Qt.Orientation.Horizontal,
        childrenCollapsible=False,
        handleWidth=8,
    )
    found.setObjectName(name)
    for part, _ in parts:
        found.addWidget(part)
    found.setSizes([100 * share for _, share in parts])
    return found


@contextmanager
def silently(*objects: QObject) -> Iterator[None]:
    """Blocks their signals, so that setting a control from the code isn't taken for the user's doing."""
    before = [each.blockSignals(True) for each in objects]
    try:
        yield
    finally:
        for each, blocked in zip(objects, before, strict=True):
            each.blockSignals(blocked)


def language_name(code: str) -> str:
    """Qt is asked first, since the engine's tables would slow the launch."""
    language = QLocale.codeToLanguage(code)
    known = language not in (QLocale.Language.AnyLanguage, QLocale.Language.C)
    return QLocale.languageToString(language) if known else code and english_name(code)


class Dialog(QDialog):
    """It is deleted once it closes."""

    def __init__(self, parent: QWidget, title: str) -> None:
        super().__init__(parent)
        self.setWindowTitle(title)
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)


def ask(parent: QWidget, title: str, text: str, answers: Mapping[str, Callable[[], object]]) -> QMessageBox:
    """Opens a question with these buttons, and Cancel as the default. It doesn't wait for the answer."""
    box = QMessageBox(QMessageBox.Icon.Warning, title, text, parent=parent)
    box.setTextFormat(Qt.TextFormat.PlainText)
    box.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
    for name, action in answers.items():
        box.addButton(name, QMessageBox.ButtonRole.AcceptRole).clicked.connect(action)
    box.setDefaultButton(box.addButton(QMessageBox.StandardButton.Cancel))
    box.open()
    return box


class Section(QWidget):
    """Works only while it is in sight, and catches up when it appears."""

    def refresh(self) -> None:
        if self.isVisible():
            self.show_selection()

    def show_selection(self) -> None:
        raise NotImplementedError

    def showEvent(self, event: QShowEvent) -> None:
        self.show_selection()


class ChoiceButtons(QWidget):
    """Buttons of which one is down."""

    chosen = Signal(str)

    def __init__(self, tips: Mapping[str, str], upright: bool = False) -> None:
        super().__init__()
        self._group = QButtonGroup(self)
        self.buttons = {name: explained(QPushButton(name.capitalize()), name, tip) for name, tip in tips.items()}
        for each in self.buttons.values():
            each.setCheckable(True)
            self._group.addButton(each)
        self.setLayout((column if upright else row)(*self.buttons.values(), spacing=2))
        self._group.buttons()[0].setChecked(True)
        self._group.buttonClicked.connect(self._report)

    @property
    def current(self) -> str:
        return next(name for name, each in self.buttons.items() if each.isChecked())

    def set_lit(self, is_lit: bool) -> None:
        """While what they choose is out of sight, none looks down."""
        for each in self.buttons.values():
            each.setProperty("unlit", not is_lit)
            each.style().polish(each)
            each.update()

    def _report(self) -> None:
        self.chosen.emit(self.current)


def scrolling(content: QWidget) -> QScrollArea:
    found = QScrollArea(widgetResizable=True)
    found.setFrameShape(QFrame.Shape.NoFrame)
    found.setFocusPolicy(Qt.FocusPolicy.NoFocus)
    found.setWidget(content)
    return found


def slider(name: str, tip: str, maximum: int = 0) -> QSlider:
    found = explained(QSlider(Qt.Orientation.Horizontal), name, tip)
    found.setMaximum(maximum)
    found.setPageStep(1)
    return found


def starts_right_to_left(text: str) -> bool:
    """By its first letter, as Unicode decides it for a paragraph."""
    return next((kind for kind in map(bidirectional, text) if kind in ("L", "R", "AL")), "L") != "L"


class Yielding(QWidget):
    """Takes the spare height, but asks only for `least`. A page scrolls as soon as it can't have what it asks for."""

    def __init__(self, content: QWidget, least: int) -> None:
        super().__init__()
        self.setLayout(column(content))
        self.setMinimumHeight(least)
        self.setSizePolicy(QSizePolicy.Policy.Preferred, QSizePolicy.Policy.Expanding)

    def sizeHint(self) -> QSize:
        return QSize(super().sizeHint().width(), self.minimumHeight())
