"""What the inspector's tabs share."""

from app.drawings.exporter import FigureExporter
from app.state.inspection import InspectionState
from app.widgets.parts import Item, Section, column


class Tab(Section):
    """Follows the inspection, and can export what it shows."""

    def __init__(self, inspection: InspectionState) -> None:
        super().__init__()
        self._inspection = inspection
        self.exporter = FigureExporter(inspection.bridge)
        inspection.changed.connect(self.refresh)

    def fill(self, *items: Item) -> None:
        layout = column(self.exporter, *items)
        layout.setContentsMargins(0, 6, 0, 0)
        self.setLayout(layout)
