"""The Inspect side's tabs, and the word that they are about. A tab is built when it is first shown."""

from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple, TypeVar

from PySide6.QtCore import QObject, Qt, Signal
from PySide6.QtGui import QShowEvent
from PySide6.QtWidgets import QStackedWidget, QTabBar, QWidget

from app.pages.translate.editor.editors import Editors
from app.pages.translate.inspector.candidates import ReadAs
from app.state.bridge import Task
from app.state.document import DocumentState
from app.state.inspection import InspectionState
from app.state.model import ModelState
from app.widgets.files import ask_where_to_save
from app.widgets.notices import Activity
from app.widgets.parts import button, column, explained, label, row, tooltip
from engine.service.requests import SaveWebPage
from engine.text.tokens import words_of

if TYPE_CHECKING:
    from app.pages.translate.inspector.attention_tab import AttentionTab
    from app.pages.translate.inspector.compare_tab import CompareTab
    from app.pages.translate.inspector.model_tab import ModelTab
    from app.pages.translate.inspector.search_tab import SearchTab
    from app.pages.translate.inspector.why.tab import WhyTab

Built = TypeVar("Built", bound=QWidget)
_LEAST_HEIGHT = 230  # stated, so that the messages in a tab never push the window past the screen


class TabInfo(NamedTuple):
    title: str  # & marks its key in a menu
    tip: str
    needs_decoder: bool = False


TABS = {
    "attention": TabInfo("&Attention", "Where each head looks."),
    "model": TabInfo("&Model", "The whole architecture, and this sentence's numbers in each block."),
    "search": TabInfo("&Search", "Why this translation won, and what else the model weighed.", needs_decoder=True),
    "why": TabInfo("&Why", "What made the model choose a word (F7).", needs_decoder=True),
    "compare": TabInfo("&Compare", "Two models' or candidates' attention, and its difference."),
}


class Inspector(QWidget):
    built = Signal(QWidget)  # a tab
    enlarged = Signal(bool)  # whether the text is to give its room to the tabs

    def __init__(self, model: ModelState, document: DocumentState, inspection: InspectionState) -> None:
        super().__init__()
        self._model = model
        self._document = document
        self._inspection = inspection
        self.bar = explained(QTabBar(drawBase=False, expanding=False, usesScrollButtons=False), "Views")
        for info in TABS.values():
            self.bar.setTabToolTip(self.bar.addTab(info.title.replace("&", "")), tooltip(info.tip))
        self.read_as = ReadAs(document)
        self.enlarge = button("Enlarge", self._report_size, "Give the text's room to this view, or give it back (F11).")
        self.enlarge.setCheckable(True)
        self.share = button(
            "Share…", self._save_page, "Save the candidates, every head, the tree and Why's answers as one web page."
        )
        self.share.setEnabled(False)
        self._saving = Task[None](model.bridge)
        self.saving = Activity(self._saving)  # for the page's banners
        waiting = label("Type a sentence above. Once a model is open, its insides appear here.", "muted")
        waiting.setAlignment(Qt.AlignmentFlag.AlignCenter)
        self._tabs = QStackedWidget()
        self._tabs.addWidget(waiting)
        self.setLayout(column(row(self.bar, (self.read_as, 1), self.share, self.enlarge), (self._tabs, 1), spacing=0))
        self.setMinimumHeight(_LEAST_HEIGHT)
        self.bar.currentChanged.connect(self._show_current)
        model.changed.connect(self._follow_model)
        inspection.attention_changed.connect(self._offer_sharing)

    @cached_property
    def attention(self) -> "AttentionTab":
        from app.pages.translate.inspector.attention_tab import AttentionTab

        return self._adopt("attention", AttentionTab(self._model, self._inspection))

    @cached_property
    def model(self) -> "ModelTab":
        from app.pages.translate.inspector.model_tab import ModelTab

        return self._adopt("model", ModelTab(self._model, self._inspection))

    @cached_property
    def search(self) -> "SearchTab":
        from app.pages.translate.inspector.search_tab import SearchTab

        return self._adopt("search", SearchTab(self._model, self._document, self._inspection))

    @cached_property
    def why(self) -> "WhyTab":
        from app.pages.translate.inspector.why.tab import WhyTab

        return self._adopt("why", WhyTab(self._model, self._inspection))

    @cached_property
    def compare(self) -> "CompareTab":
        from app.pages.translate.inspector.compare_tab import CompareTab

        return self._adopt("compare", CompareTab(self._inspection))

    def offers(self, name: str) -> bool:
        return self._model.translates or not TABS[name].needs_decoder

    def open(self, name: str) -> None:
        if self.offers(name):
            self.bar.setCurrentIndex(list(TABS).index(name))
            self._show_current()

    def showEvent(self, event: QShowEvent) -> None:
        if self._model.current:
            self._show_current()

    def _adopt(self, name: str, tab: Built) -> Built:
        tab.setObjectName(name)
        self._tabs.addWidget(tab)
        self.built.emit(tab)
        return tab

    def _show_current(self) -> None:
        self._tabs.setCurrentWidget(getattr(self, list(TABS)[self.bar.currentIndex()]))

    def _follow_model(self) -> None:
        if not self.offers(list(TABS)[self.bar.currentIndex()]):
            self.bar.setCurrentIndex(0)
        for index, name in enumerate(TABS):
            if self.bar.isTabVisible(index) != self.offers(name):
                self.bar.setTabVisible(index, self.offers(name))
                self.bar.updateGeometry()  # Qt doesn't, and would clip the tabs that come back
        if self.isVisible():
            self._show_current()

    def _report_size(self) -> None:
        self.enlarged.emit(self.enlarge.isChecked())

    def _offer_sharing(self) -> None:
        self.share.setEnabled(self._inspection.request is not None)

    def _save_page(self) -> None:
        request = self._inspection.request
        answers = self.why.answers_about(request) if request and "why" in vars(self) else ()
        if request and (path := ask_where_to_save(self.window(), "sentence", {".html": "Web page"})):
            self._saving.start(SaveWebPage(request, self._document.prefix, answers, path))


class WordPicking(QObject):
    def __init__(self, document: DocumentState, inspection: InspectionState, editors: Editors) -> None:
        super().__init__(editors)
        self._document = document
        self._inspection = inspection
        self._editors = editors
        self._is_waiting = False  # for tokens: a person's text has none until it has been inspected
        self._index = document.editing.index
        for boxes in (editors.flow, editors.rows.boxes):
            boxes.target.clicked.connect(self.pick)
        editors.rows.translation_clicked.connect(self.pick)
        inspection.changed.connect(self._try_again)
        document.editing.moved.connect(self._follow_cursor)
        document.editing.rewritten.connect(self._give_up)

    def pick(self) -> None:
        """The word at the translation's cursor, or the last before it."""
        boxes = self._editors.boxes
        attention = self._inspection.attention
        shown = self._document.candidate
        if not (shown and shown.tokens.ids):
            shown = attention.target if attention else None
        self._is_waiting = shown is None or shown.text != boxes.controller.text
        words = words_of(shown.tokens) if shown and not self._is_waiting else []
        if word := next((each for each in reversed(words) if each.span[0] <= boxes.bitext.offset), None):
            self._inspection.set_own_target(None)
            self._inspection.set_view(token=word.tokens[0])

    def _try_again(self) -> None:
        if self._is_waiting:
            self.pick()

    def _follow_cursor(self) -> None:
        """Another segment starts at its first word."""
        self._give_up()
        if self._index != self._document.editing.index:
            self._index = self._document.editing.index
            self._inspection.set_view(token=0)

    def _give_up(self) -> None:
        self._is_waiting = False
