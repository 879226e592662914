"""The inspector's tabs. Those that suit the view are shown, and the others wait under More until they are opened."""

from functools import partial
from typing import Literal, NamedTuple

from PySide6.QtCore import Qt, Signal
from PySide6.QtWidgets import QMenu, QTabWidget, QWidget

from app.state.model import ModelState
from app.widgets.parts import tooltip

_LEAST_HEIGHT = 230  # stated, so that the messages in a tab never push the window past the screen


class _About(NamedTuple):
    title: str  # & marks its key in a menu
    tip: str
    usual_in: tuple[str, ...]  # the editors' views
    needs: Literal["", "a decoder", "translating", "rows"] = ""


_TABS = {
    "candidates": _About("Ca&ndidates", "The beam's best translations of this segment.", ("rows",), "rows"),
    "attention": _About("&Attention", "Where each head looks.", ("text", "rows")),
    "why": _About("&Why", "What made the model choose a word (F7).", ("text", "rows"), "a decoder"),
    "tree": _About("Search &tree", "Why this translation won.", ("text",), "a decoder"),
    "alternatives": _About("A&lternatives", "What else the model weighed at each token.", ("text",), "a decoder"),
    "compare": _About("Com&pare", "Two models' or candidates' attention, and its difference.", ("text",)),
    "study": _About("&Study", "One question, put to every sentence of a file.", ()),
    "checks": _About("&Checks", "The places that you should look at (F8).", ("rows",), "translating"),
    "glossary": _About("&Glossary", "The terms that the model must use (Ctrl+G).", ("rows",), "translating"),
    "memory": _About("&Memory", "Your confirmed translations, and what they teach.", ("rows",), "translating"),
}


class InspectorTabs(QTabWidget):
    wanted = Signal()  # a tab was asked for, while the inspector may be hidden

    def __init__(self, model: ModelState, **tabs: QWidget) -> None:
        super().__init__()
        self._model = model
        self._abouts = {tabs[name]: about for name, about in _TABS.items()}
        self._view = "text"
        self._opened: set[QWidget] = set()  # though they weren't usual
        for tab, about in self._abouts.items():
            self.setTabToolTip(self.addTab(tab, about.title.replace("&", "")), tooltip(about.tip))
        self._fallback = tabs["attention"]
        self.setMinimumHeight(_LEAST_HEIGHT)
        self._show()
        self.currentChanged.connect(self._keep_current)
        model.changed.connect(self._show)

    def follow_view(self, view: str) -> None:
        self._view = view
        self._show()

    def open(self, tab: QWidget) -> None:
        if self._is_offered(tab):
            self.wanted.emit()
            self.setCurrentWidget(tab)

    def go_to(self, tab: QWidget) -> None:
        """With the focus, so that Tab leads into it."""
        self.open(tab)
        self.setFocus(Qt.FocusReason.ShortcutFocusReason)

    def list_in(self, menu: QMenu, only_waiting: bool = False) -> None:
        for index, (tab, about) in enumerate(self._abouts.items()):
            if self._is_offered(tab) and not (only_waiting and self.isTabVisible(index)):
                menu.addAction(about.title, partial(self.go_to, tab)).setToolTip(tooltip(about.tip))
        menu.setToolTipsVisible(True)

    def _is_offered(self, tab: QWidget) -> bool:
        match self._abouts[tab].needs:
            case "a decoder":
                return self._model.translates
            case "translating":
                return self._model.translates and not self._model.reads_whole
            case "rows":
                return self._view == "rows"
        return True

    def _keep_current(self, index: int) -> None:
        if not self.isTabVisible(index):
            self._opened.add(self.currentWidget())
            self._show()

    def _show(self) -> None:
        if not self._is_offered(self.currentWidget()):
            self.setCurrentWidget(self._fallback)
        for index, (tab, about) in enumerate(self._abouts.items()):
            is_wanted = self._view in about.usual_in or tab in self._opened or index == self.currentIndex()
            is_shown = is_wanted and self._is_offered(tab)
            if is_shown != self.isTabVisible(index):
                self.setTabVisible(index, is_shown)
