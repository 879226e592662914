"""What the Translate page's tabs share."""

from PySide6.QtGui import QShowEvent
from PySide6.QtWidgets import QWidget

from app.state import Workbench
from app.widgets.parts import Item, column
from engine.inspection.maps import NO_ATTENTION


class Tab(QWidget):
    """Works only while it is in sight, and catches up when it appears."""

    def __init__(self, workbench: Workbench) -> None:
        super().__init__()
        self.workbench = workbench
        workbench.view_changed.connect(self.refresh)
        workbench.translation_changed.connect(self.refresh)

    def fill(self, *items: Item) -> None:
        self.setLayout(layout := column(*items))
        layout.setContentsMargins(0, 6, 0, 0)

    def refresh(self) -> None:
        if self.isVisible():
            self.show_selection()

    def show_selection(self) -> None:
        raise NotImplementedError

    def showEvent(self, event: QShowEvent) -> None:
        self.show_selection()

    def why_no_attention(self) -> str:
        model = self.workbench.model
        if model is None:
            return "Attention appears here once a model is open."
        if not model.card.attention_kinds:
            return NO_ATTENTION
        return (
            "Working…"
            if self.workbench.text.strip() and self.workbench.selecting
            else "Type a sentence to see where each head looks."
        )
