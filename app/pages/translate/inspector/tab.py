"""What the inspector's tabs share."""

from PySide6.QtGui import QShowEvent
from PySide6.QtWidgets import QWidget

from app.drawings.exporter import Exporter
from app.state.inspection import InspectionState
from app.widgets.parts import Item, column


class Tab(QWidget):
    """Works only while it is in sight, and catches up when it appears."""

    def __init__(self, inspection: InspectionState) -> None:
        super().__init__()
        self._inspection = inspection
        self.exporter = Exporter(inspection.bridge)
        inspection.changed.connect(self.refresh)

    def fill(self, *items: Item) -> None:
        layout = column(self.exporter, *items)
        layout.setContentsMargins(0, 6, 0, 0)
        self.setLayout(layout)

    def refresh(self) -> None:
        if self.isVisible():
            self.show_selection()

    def show_selection(self) -> None:
        raise NotImplementedError

    def showEvent(self, event: QShowEvent) -> None:
        self.show_selection()
