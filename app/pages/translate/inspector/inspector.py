"""The candidates and the tabs below the text: shown, hidden for writing, or maximised for reading heads."""

from typing import Literal

from PySide6.QtCore import QObject, Signal
from PySide6.QtWidgets import QWidget

from app.pages.translate.inspector.candidates import Candidates
from app.pages.translate.inspector.tabs import InspectorTabs
from app.preferences import Preferences
from app.state.model import ModelState
from app.widgets.parts import STRETCH, button, column, menu_button, panel, row

Size = Literal["hidden", "usual", "maximised"]


class CandidatesPlace:
    """Under flowing text they have a band of their own. Rows need that room, so there they are a tab."""

    def __init__(self, candidates: Candidates) -> None:
        self._candidates = candidates
        self._in_band = column(candidates)
        self._in_tab = column()
        self._in_tab.setContentsMargins(0, 6, 0, 0)
        self.band = panel(self._in_band)
        self.tab = panel(self._in_tab)

    @property
    def is_band(self) -> bool:
        return self._candidates.parent() is self.band

    def follow_view(self, view: str, tabs: InspectorTabs) -> None:
        if self.is_band != (view == "text"):
            (self._in_band if view == "text" else self._in_tab).addWidget(self._candidates)
            order = self._candidates.table, tabs.tabBar()
            QWidget.setTabOrder(*(order if view == "text" else reversed(order)))


class InspectorSize(QObject):
    changed = Signal()

    def __init__(
        self,
        model: ModelState,
        preferences: Preferences,
        text: QWidget,
        candidates: CandidatesPlace,
        tabs: InspectorTabs,
    ) -> None:
        super().__init__(tabs)
        self._model = model
        self._preferences = preferences
        self._text = text
        self._candidates = candidates
        self._tabs = tabs
        self.size: Size = "usual" if preferences.shows_inspector else "hidden"
        self.more = menu_button("More", "The other tabs, and the inspector's size.", {})
        self.more.menu().aboutToShow.connect(self._list_more)
        self.restore_button = button("Restore", self.switch_maximised, "Bring the text back (F11).")
        corner = row(self.restore_button, self.more)
        corner.setContentsMargins(0, 0, 0, 1)
        tabs.setCornerWidget(panel(corner))
        self.show_button = button("Show the inspector", self.switch_hidden, "Candidates, attention and checks (F9).")
        self.bar = panel(row(STRETCH, self.show_button))
        tabs.wanted.connect(self._reveal)
        model.changed.connect(self.apply)

    def switch_hidden(self) -> None:
        self.choose("usual" if self.size == "hidden" else "hidden")

    def switch_maximised(self) -> None:
        self.choose("usual" if self.size == "maximised" else "maximised")

    def choose(self, size: Size) -> None:
        if size != self.size:
            self.size = size
            self._preferences.shows_inspector = size != "hidden"
            self.apply()
            self.changed.emit()

    def apply(self) -> None:
        self._text.setVisible(self.size != "maximised")
        self._candidates.band.setVisible(self.size == "usual" and self._model.translates and self._candidates.is_band)
        self._tabs.setVisible(self.size != "hidden")
        self.bar.setVisible(self.size == "hidden")
        self.restore_button.setVisible(self.size == "maximised")

    def _reveal(self) -> None:
        if self.size == "hidden":
            self.choose("usual")

    def _list_more(self) -> None:
        menu = self.more.menu()
        menu.clear()
        self._tabs.list_in(menu, only_waiting=True)
        menu.addSeparator()
        menu.addAction("&Hide the inspector\tF9", self.switch_hidden)
        if self.size == "usual":
            menu.addAction("Ma&ximise it\tF11", self.switch_maximised)
