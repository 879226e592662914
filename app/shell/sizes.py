"""The sizes that a person can choose: of exported figures, and of the whole window."""

import sys

from PySide6.QtCore import QProcess
from PySide6.QtWidgets import QCheckBox, QDialogButtonBox, QDoubleSpinBox, QFormLayout, QMessageBox, QWidget

from app.preferences import Preferences
from app.widgets.parts import Dialog, ask, explained, label

SCALES = 1, 1.25, 1.5, 2


class FigureSettings(Dialog):
    def __init__(self, parent: QWidget, preferences: Preferences) -> None:
        super().__init__(parent, "Figure settings")
        self._preferences = preferences
        self.millimetres = _size("Width", " mm", 2000, preferences.figure_width)
        self.points = _size("Font size", " pt", 72, preferences.figure_font_size)
        self.caption = QCheckBox("A caption with the model, the sentence and the settings")
        self.caption.setChecked(preferences.figure_caption)
        buttons = QDialogButtonBox(QDialogButtonBox.StandardButton.Ok | QDialogButtonBox.StandardButton.Cancel)
        form = QFormLayout(self)
        form.addRow(label("For each figure that you export. A journal's column is about 80 mm wide.", "muted"))
        for box in (self.millimetres, self.points):
            form.addRow(box.accessibleName(), box)
        form.addRow(self.caption)
        form.addRow(buttons)
        buttons.accepted.connect(self.accept)
        buttons.rejected.connect(self.reject)

    def accept(self) -> None:
        self._preferences.figure_width = self.millimetres.value() or None
        self._preferences.figure_font_size = self.points.value() or None
        self._preferences.figure_caption = self.caption.isChecked()
        super().accept()


def _size(name: str, unit: str, most: float, value: float | None) -> QDoubleSpinBox:
    box = QDoubleSpinBox(decimals=1, maximum=most, suffix=unit, value=value or 0)
    box.setSpecialValueText("the figure's own")
    return explained(box, name)


def fits_screen(window: QWidget, factor: float) -> bool:
    """Whether the screen has room for the window, were it so many times as large."""
    least = window.minimumSizeHint() * factor
    return factor <= 1 or least.boundedTo(window.screen().availableSize()) == least


def offer_restart(window: QWidget) -> None:
    """Qt scales everything, drawings included, but only by a factor that it is given as it starts."""

    def restart() -> None:
        if window.close():
            QProcess.startDetached(sys.executable, sys.orig_argv[1:])

    text = "Beamscope takes the new size when it starts. Your text and finished studies are kept; a pinned view is not."
    ask(window, "Size", text, {"Restart now": restart}).button(QMessageBox.StandardButton.Cancel).setText("Later")
