"""What stands beside the text while a person writes: the checks, the glossary and the memory."""

from PySide6.QtWidgets import QTabWidget, QWidget

from app.pages.translate.editor.checks_tab import ChecksTab
from app.pages.translate.editor.editors import Editors
from app.pages.translate.editor.glossary_manager import GlossaryTab
from app.pages.translate.editor.memory_manager import MemoryTab
from app.preferences import Preferences
from app.state.checks import Checks
from app.state.document import DocumentState
from app.state.inspection import InspectionState
from app.state.model import ModelState
from app.widgets.parts import scrolling


class SidePanel(QTabWidget):
    def __init__(
        self,
        model: ModelState,
        document: DocumentState,
        inspection: InspectionState,
        checks: Checks,
        editors: Editors,
        preferences: Preferences,
    ) -> None:
        super().__init__()
        self.checks_tab = ChecksTab(model, document, inspection, checks)
        self.glossary = GlossaryTab(model, document, inspection, checks, preferences)
        self.memory = MemoryTab(model, document, inspection, editors, preferences)
        self._parts: dict[QWidget, str] = {self.checks_tab: "Checks", self.glossary: "Glossary", self.memory: "Memory"}
        for part, title in self._parts.items():
            self.addTab(scrolling(part), title)

    def open(self, part: QWidget) -> None:
        self.setCurrentIndex(list(self._parts).index(part))
