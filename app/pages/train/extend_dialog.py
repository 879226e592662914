"""Giving a finished run a later limit, with a look at what that does to its rate."""

import math

from PySide6.QtCore import Qt, Signal
from PySide6.QtWidgets import QDialog, QWidget

from app.drawings.curves import Plot, Series
from app.widgets.parts import STRETCH, button, column, combo_box, label, line_edit, row
from engine.runs.monitor import RunMonitor
from engine.runs.settings import LIMITS
from engine.system.errors import SettingError
from engine.training.extension import amounts_reached, plan_extension

_OFFERED_GROWTH = 1.5


class ExtendDialog(QDialog):
    chosen = Signal(object)  # the new limit, as `extend_run` takes it

    def __init__(self, monitor: RunMonitor, parent: QWidget) -> None:
        assert monitor.trained is not None
        settings = monitor.run.read_config().settings
        super().__init__(parent)
        self._settings = settings
        self._point = monitor.trained
        self._so_far = Series("so far", *monitor.curve("train", "rate"), 0)
        self.setWindowTitle(f"Extend {monitor.run.name}")
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self.amount = line_edit("New limit", "", "Counted from the run's start.")
        self.unit = combo_box("Unit", "With epochs or minutes, the steps to come are estimated.", LIMITS)
        self.plot = Plot("Learning rate by step, dashed where it is still to come", "step", ".2e", legend=False)
        self.effect = label(wrap=True)
        self.effect.setAlignment(Qt.AlignmentFlag.AlignTop)
        self.effect.setMinimumHeight(3 * self.fontMetrics().lineSpacing())
        self.extend = button("Extend", self._choose, "Go on from the last checkpoint.", primary=True)
        self.extend.setDefault(True)
        self.setLayout(
            column(
                row(label("Train until"), self.amount, self.unit, label("in all."), STRETCH),
                (self.plot, 1),
                self.effect,
                row(STRETCH, button("Cancel", self.reject), self.extend),
                spacing=10,
                margin=12,
            )
        )
        self.resize(620, 420)
        self.unit.setCurrentText(next(limit for limit in LIMITS if getattr(settings, limit)))
        self.unit.currentIndexChanged.connect(self._offer_amount)
        self.amount.textChanged.connect(self._preview)
        self._offer_amount()

    def _limit(self) -> dict[str, str]:
        return {self.unit.currentText(): self.amount.text().strip()}

    def _offer_amount(self) -> None:
        reached = amounts_reached(self._point)[self.unit.currentText()]
        self.amount.setText(str(math.ceil(_OFFERED_GROWTH * reached)))
        self.amount.selectAll()
        self._preview()

    def _preview(self) -> None:
        try:
            extension = plan_extension(self._settings, self._point, self._limit())
        except SettingError as error:
            self.effect.setText(str(error))
            self.plot.show_series([self._so_far])
            self.extend.setEnabled(False)
            return
        self.effect.setText(extension.describe())
        self.plot.show_series([self._so_far, Series("to come", extension.steps, extension.rates, 1, dashed=True)])
        self.extend.setEnabled(True)

    def _choose(self) -> None:
        self.chosen.emit(self._limit())
        self.accept()
