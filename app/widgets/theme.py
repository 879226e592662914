"""Light and dark colours, and the style sheet made from them."""

from dataclasses import dataclass

from PySide6.QtCore import QObject, Qt, Signal
from PySide6.QtGui import QColor, QPalette
from PySide6.QtWidgets import QApplication

from resources import TICK


@dataclass(frozen=True)
class Colours:
    window: str
    surface: str
    border: str
    text: str
    muted: str
    faint: str  # text that isn't there yet
    accent: str
    on_accent: str
    selection: str
    warning: str
    warning_fill: str
    error: str
    error_fill: str
    good: str
    term: str  # a glossary's, which stands on any of the text's tints
    series: tuple[str, ...]


LIGHT = Colours(
    window="#f2f4f7",
    surface="#ffffff",
    border="#d3d8e0",
    text="#1b2230",
    muted="#5d6779",
    faint="#858e9e",
    accent="#2563d9",
    on_accent="#ffffff",
    selection="#dbe7fd",
    warning="#b45f06",
    warning_fill="#fdeec9",
    error="#b42323",
    error_fill="#fde5e3",
    good="#19794a",
    term="#86156c",
    series=("#2563d9", "#d9730d", "#19936a", "#b8409b", "#7a5cd6", "#6b7686"),
)
DARK = Colours(
    window="#171a21",
    surface="#20242d",
    border="#394050",
    text="#e4e8ef",
    muted="#9ba5b7",
    faint="#7f899b",
    accent="#76a7ff",
    on_accent="#10151f",
    selection="#2b3f63",
    warning="#f2b45c",
    warning_fill="#4a3a1a",
    error="#ff9088",
    error_fill="#4a2425",
    good="#62cf98",
    term="#ffcdf1",
    series=("#76a7ff", "#f5a452", "#52cfa3", "#e887d0", "#b09cf5", "#aab3c2"),
)
_current = LIGHT

_STYLE = """
QToolTip {{ color: {text}; background: {surface}; border: 1px solid {border}; padding: 4px; }}
QPushButton, QToolButton {{ background: {surface}; border: 1px solid {border}; border-radius: 5px; padding: 4px 10px; }}
QFileDialog QToolButton {{ padding: 2px; }}
QPushButton:hover, QToolButton:hover, QPushButton:focus, QToolButton:focus {{ border-color: {accent}; }}
QPushButton:pressed, QPushButton:checked {{ background: {selection}; border-color: {accent}; }}
QPushButton:checked:focus {{ border-color: {text}; }}
QPushButton[unlit="true"]:!hover {{ background: {surface}; border-color: {border}; }}
QPushButton:disabled {{ background: {window}; }}
QPushButton[menu="true"] {{ padding-right: 20px; }}
QPushButton::menu-indicator {{ subcontrol-position: right center; subcontrol-origin: padding; right: 5px; }}
QPushButton[role="primary"]:enabled {{
    background: {accent}; color: {on_accent}; border-color: {accent}; font-weight: 600; }}
QPushButton[role="alert"] {{ background: {error_fill}; border-color: {error}; }}
QPushButton[role="primary"]:focus {{ border-color: {text}; }}
QLineEdit {{ background: {surface}; border: 1px solid {border}; border-radius: 5px; padding: 3px 5px; }}
QAbstractSpinBox QLineEdit, QComboBox QLineEdit {{ border: none; padding: 0; }}
QPlainTextEdit, QTableView, QListWidget, QFrame[role="card"] {{
    background: {surface}; border: 1px solid {border}; border-radius: 6px; }}
QPlainTextEdit:focus, QTableView:focus, QListWidget:focus, QLineEdit:focus {{ border-color: {accent}; }}
QPlainTextEdit {{ selection-background-color: {accent}; selection-color: {on_accent}; }}
QPlainTextEdit[role="cell"] {{ background: transparent; border: none; border-radius: 0; }}
QAbstractScrollArea#rows {{ background: {surface}; border: 1px solid {border}; border-radius: 6px; }}
QHeaderView {{ background: transparent; }}
QHeaderView::section {{
    background: transparent; color: {muted}; border: none; border-bottom: 1px solid {border}; padding: 3px 6px; }}
QTabWidget::pane {{ border: none; border-top: 1px solid {border}; }}
QTabBar::tab {{ color: {muted}; padding: 5px 12px; border: none; border-bottom: 2px solid transparent; }}
QTabWidget > QTabBar::tab {{ padding: 6px 12px; }}
QTabBar::tab:hover, QTabBar::tab:selected {{ color: {text}; }}
QTabBar::tab:selected {{ border-bottom-color: {accent}; }}
QTabBar::tab:focus {{ background: {selection}; }}
QTabBar#pages {{ font-size: {large}pt; font-weight: 600; }}
QSplitter::handle {{ background: transparent; }}
QSplitter::handle:hover {{ background: {selection}; }}
QProgressBar {{ background: {border}; border: none; border-radius: 3px; min-height: 6px; max-height: 6px; }}
QProgressBar::chunk {{ background: {accent}; border-radius: 3px; }}
QScrollBar {{ background: transparent; width: 11px; height: 11px; }}
QScrollBar::handle {{ background: {border}; border-radius: 4px; margin: 1px; min-width: 24px; min-height: 24px; }}
QScrollBar::handle:hover {{ background: {muted}; }}
QScrollBar::add-line, QScrollBar::sub-line {{ width: 0; height: 0; }}
QScrollBar::add-page, QScrollBar::sub-page {{ background: none; }}
QCheckBox::indicator, QTableView::indicator {{
    width: 12px; height: 12px; background: {surface}; border: 1px solid {muted}; border-radius: 3px; }}
QCheckBox::indicator:checked, QTableView::indicator:checked {{
    background: #2f6fe4; border-color: #2f6fe4; image: url("{tick}"); }}
QCheckBox:focus {{ color: {accent}; }}
QComboBox:focus {{ background-color: {selection}; }}
QComboBox QAbstractItemView {{ background-color: {surface}; }}
QSlider::groove:horizontal {{ height: 4px; background: {muted}; border-radius: 2px; }}
QSlider::handle:horizontal {{ width: 14px; margin: -5px 0; background: {accent}; border-radius: 7px; }}
QSlider::handle:focus {{ background: {text}; }}
QStatusBar::item {{ border: none; }}
QLabel[role="heading"] {{ font-weight: 600; }}
QLabel[role="title"] {{ font-size: {title}pt; font-weight: 600; }}
QLabel[role="muted"] {{ color: {muted}; }}
QFrame[role="error"] {{ background: {error_fill}; border: 1px solid {error}; border-radius: 6px; }}
QFrame[role="warning"] {{ background: {warning_fill}; border: 1px solid {warning}; border-radius: 6px; }}
QFrame[role="info"] {{ background: {selection}; border-radius: 6px; }}
"""


def colours() -> Colours:
    return _current


class Theme(QObject):
    changed = Signal()

    def __init__(self, name: str, parent: QObject) -> None:
        super().__init__(parent)
        self._name = name
        QApplication.styleHints().colorSchemeChanged.connect(self._apply)
        self._apply()

    def choose(self, name: str) -> None:
        self._name = name
        self._apply()

    def _apply(self) -> None:
        global _current
        system_is_dark = QApplication.styleHints().colorScheme() == Qt.ColorScheme.Dark
        _current = DARK if self._name == "dark" or (self._name == "system" and system_is_dark) else LIGHT
        application = QApplication.instance()
        assert isinstance(application, QApplication)
        points = application.font().pointSizeF()
        style = _STYLE.format(**vars(_current), large=points + 1, title=points + 4, tick=TICK.as_posix())
        if application.styleSheet() != style:
            application.setPalette(_palette(_current))
            application.setStyleSheet(style)
        self.changed.emit()


def _palette(of: Colours) -> QPalette:
    role = QPalette.ColorRole
    palette = QPalette(QColor(of.surface), QColor(of.window))
    for colour, roles in (
        (of.surface, (role.Base, role.Button, role.ToolTipBase)),
        (of.window, (role.Window, role.AlternateBase)),
        (of.text, (role.Text, role.WindowText, role.ButtonText, role.ToolTipText, role.HighlightedText)),
        (of.muted, (role.PlaceholderText,)),
        (of.selection, (role.Highlight,)),
        (of.accent, (role.Link, role.Accent)),
    ):
        for each in roles:
            palette.setColor(each, QColor(colour))
    for each in (role.Text, role.WindowText, role.ButtonText):
        palette.setColor(QPalette.ColorGroup.Disabled, each, tinted(of.muted, 0.65))
    return palette


def tinted(colour: str, opacity: float) -> QColor:
    found = QColor(colour)
    found.setAlphaF(opacity)
    return found
