"""An encoder's example may name two words. Once its attention has come, the heads are ranked by their link."""

from PySide6.QtCore import QObject

from app.pages.translate.examples import Example
from app.pages.translate.inspector.attention_tab import AttentionTab
from app.pages.translate.inspector.tabs import InspectorTabs
from app.state.inspection import InspectionState


class LinkedExample(QObject):
    def __init__(self, inspection: InspectionState, tabs: InspectorTabs, tab: AttentionTab) -> None:
        super().__init__(tab)
        self._inspection = inspection
        self._tabs = tabs
        self._tab = tab
        self._example: Example | None = None
        inspection.attention_changed.connect(self._rank)

    def expect(self, example: Example) -> None:
        if example.link:
            self._example = example
            self._tabs.open(self._tab)
            self._inspection.set_view(hide_special=True, merge_words=True)
            self._rank()

    def _rank(self) -> None:
        example = self._example
        attention = self._inspection.attention
        if example and example.link and attention and attention.source.text.startswith(example.text):
            self._example = None
            self._tab.refresh()
            self._tab.ranking.choose("link")
            self._tab.ranking.set_link(*example.link)
            self._tab.ranking.show_best()
