"""The Translate page: one text, with two sides to it. Write is for correcting, and Inspect for looking inside."""

from PySide6.QtCore import QObject, Qt, QTimer, Signal
from PySide6.QtGui import QDragEnterEvent, QDropEvent, QKeyEvent
from PySide6.QtWidgets import QSplitter, QWidget

from app.pages.translate.banners import (
    ArbitraryTargetNotice,
    HeadsOff,
    OtherSourceNotice,
    PromptBar,
    ScoredNotice,
    Timeline,
)
from app.pages.translate.better_model import BetterModel
from app.pages.translate.editor.editors import Editors
from app.pages.translate.editor.files import Files
from app.pages.translate.editor.find_bar import FindBar
from app.pages.translate.editor.glossary_manager import GlossaryManager
from app.pages.translate.editor.memory_manager import MemoryManager
from app.pages.translate.editor.segment_actions import SegmentActions
from app.pages.translate.editor.side_panel import SidePanel
from app.pages.translate.editor.work_notices import (
    EarlierWorkNotice,
    ExampleNotice,
    LanguageNotice,
    SetAsideNotice,
    TaskNotice,
)
from app.pages.translate.examples import Example
from app.pages.translate.inspector.candidates import Candidates, MaskTable
from app.pages.translate.inspector.inspector import Inspector, WordPicking
from app.preferences import Preferences
from app.state.checks import Checks, Finding
from app.state.document import DocumentState
from app.state.inspection import InspectionState
from app.state.library import Library
from app.state.model import ModelState
from app.widgets.files import dropped_files
from app.widgets.notices import Activity, BannerStack, Notice
from app.widgets.parts import ChoiceButtons, column, panel, splitter
from app.widgets.text_pane import TextPane

_MOST_TEXT = 1 / 3  # of the Inspect side's height, so that the picture keeps most
_MODES = {
    "write": "Correct the translation, with matches, terms and checks beside it (F9 switches).",
    "inspect": "Look inside the model, at the sentence under the cursor (F9 switches).",
}


class TranslatePage(QWidget):
    announced = Signal(str)

    def __init__(
        self,
        model: ModelState,
        document: DocumentState,
        inspection: InspectionState,
        library: Library,
        preferences: Preferences,
    ) -> None:
        super().__init__()
        self.setAcceptDrops(True)
        self._model = model
        self._document = document
        self._inspection = inspection
        self._preferences = preferences
        self.checks = Checks(model, document)
        self.editors = Editors(model, document, self.checks, preferences)
        self.segment = SegmentActions(document, self.editors)
        self.find_bar = FindBar(document, self.editors)
        self.files = Files(model, document, preferences, self)
        self.side = SidePanel(model, document, self.checks, self.editors)
        self.glossary = GlossaryManager(model, document, preferences)
        self.memory = MemoryManager(model, document, self.side.matches.table, preferences)
        self._manager: QWidget | None = None  # the one of those two that is open, below the text
        self.masks = MaskTable(model, inspection)
        self.candidates = Candidates(model, document, inspection)
        self.inspector = Inspector(model, document, inspection)
        self.modes = ChoiceButtons(_MODES)  # for the window's top bar
        self._picking = WordPicking(document, inspection, self.editors)
        banners = self._banners(library, preferences)
        self.prompt_bar = PromptBar(model)
        text = panel(column(self.prompt_bar, (self.editors, 1), self.masks, self.find_bar, spacing=4))
        beside = splitter("write", False, (text, 70), (self.side, 30))
        self._managers = panel(column(self.glossary, self.memory))
        self._top = splitter("managers", True, (beside, 60), (self._managers, 40))
        parts = splitter("inspect", True, (self._top, 17), (self.candidates, 13), (self.inspector, 70))
        self.room = RoomForText(parts, self.editors.source)
        self.setLayout(column((parts, 1), banners))
        self._follow_work()

        editors = self.editors
        headings = editors.headings
        headings.open_requested.connect(self.files.ask_to_open)
        headings.save_requested.connect(self.files.ask_to_save)
        headings.copy_requested.connect(self.files.copy)
        headings.confirm_requested.connect(self.segment.confirm)
        headings.example_chosen.connect(self.follow_example)
        headings.next_check_requested.connect(self.side.checks.go_to_next)
        for boxes in (editors.flow, editors.rows.boxes):
            boxes.extend_context_menus(self.ask_why, self.add_term)
        for signal in (editors.refused, self.segment.announced, self.files.announced, self.glossary.announced):
            signal.connect(self.announced)
        self.side.matches.announced.connect(self.announced)
        self.side.checks.finding_chosen.connect(self._show_finding)
        self.glossary.wanted.connect(self._show_glossary)
        self.side.context.counts_requested.connect(self.segment.show_counts)
        self.side.terms.manager_requested.connect(self._show_glossary)
        self.side.terms.entry_opened.connect(self.glossary.open_entry)
        self.side.matches.manager_requested.connect(self._show_memory)
        for manager in (self.glossary, self.memory):
            manager.close_requested.connect(self._close_manager)
        document.glossary.trouble_changed.connect(self.no_glossary.say)
        self.better_model.chosen.connect(self._return_to_text)
        self.modes.chosen.connect(self.choose_mode)
        self.inspector.enlarged.connect(self._lay_out)
        model.changed.connect(self._lay_out)
        document.autosave.changed.connect(self._follow_work)
        document.changed.connect(self._warn)
        document.autosave.trouble_changed.connect(self.not_saved.say)

    def dragEnterEvent(self, event: QDragEnterEvent) -> None:
        event.setAccepted(bool(dropped_files(event)))

    def dropEvent(self, event: QDropEvent) -> None:
        path = dropped_files(event)[0]
        if path.is_dir():
            self._model.open(str(path))
        else:
            self._document.autosave.open_file(path)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        """Esc, if nothing in the inspector has a use for it, leads back to the text."""
        if event.key() == Qt.Key.Key_Escape and not self.editors.isAncestorOf(self.focusWidget()):
            self._manager = None
            self.show_mode(self.modes.current)
            self.editors.focus_translation()
        else:
            super().keyPressEvent(event)

    def add_term(self) -> None:
        self.glossary.add_selected(self.editors.boxes)

    def ask_why(self) -> None:
        """About the word at the translation's cursor."""
        if self.inspector.offers("why"):
            self.inspect("why")
            self._picking.pick()
            self.inspector.why.rival.setFocus()

    def show_mode(self, mode: str) -> None:
        self.modes.buttons[mode].setChecked(True)
        self.inspector.enlarge.setChecked(False)
        self._lay_out()

    def choose_mode(self, mode: str) -> None:
        """As a person does: typed text opens on the side that they last chose for it."""
        if not self._document.work.origin:
            self._preferences.shows_inspector = mode == "inspect"
        self.show_mode(mode)
        self._return_to_text()

    def switch_mode(self) -> None:
        self.choose_mode("write" if self.modes.current == "inspect" else "inspect")

    def switch_enlarged(self) -> None:
        if self.modes.current == "write":
            self.show_mode("inspect")
        self.inspector.enlarge.click()

    def inspect(self, tab: str) -> None:
        self.inspector.open(tab)
        if self.modes.current == "write":
            self.show_mode("inspect")

    def open(self, part: QWidget) -> None:
        """Brings a tab of the inspector, the side panel, the glossary or the memory into sight."""
        if self.inspector.isAncestorOf(part):
            self.inspect(part.objectName())
        else:
            self._manager = part if self._managers.isAncestorOf(part) else self._manager
            self.show_mode("write")

    def follow_example(self, example: Example) -> None:
        if example.link:
            self.inspect("attention")
            self.inspector.attention.ranking.expect(example)

    def _banners(self, library: Library, preferences: Preferences) -> BannerStack:
        """They stand below everything, so that the text never jumps while someone types."""
        model = self._model
        document = self._document
        tasks = document.editing.splitting, document.drafts.selected, document.drafts.others, document.forcing
        self.not_saved = Notice()
        self.no_glossary = Notice()
        self.problems = Activity(*tasks, self.segment.looking_up, self._inspection.inspecting, shows_progress=False)
        self.example = ExampleNotice(document)
        self.scored = ScoredNotice(model, document, preferences)
        self.earlier_work = EarlierWorkNotice(document)
        self.set_aside = SetAsideNotice(document)
        self.other_task = TaskNotice(model, document)
        self.language = LanguageNotice(model, document)
        self.other_source = OtherSourceNotice(model, document)
        self.arbitrary_target = ArbitraryTargetNotice(model)
        self.warnings = Notice("warning")
        self.heads_off = HeadsOff(model, document)
        self.better_model = BetterModel(model, document, self.checks, library)
        self.timeline = Timeline(model, self._inspection)
        return BannerStack(
            self.not_saved,
            self.no_glossary,
            self.memory.trouble,
            self.files.activity,
            self.files.report,
            self.problems,
            self.inspector.saving,
            self.timeline,
            self.scored,
            self.example,
            self.earlier_work,
            self.set_aside,
            self.other_task,
            self.language,
            self.other_source,
            self.arbitrary_target,
            self.warnings,
            self.heads_off,
            self.better_model,
        )

    def _follow_work(self) -> None:
        self.show_mode("inspect" if self._preferences.shows_inspector and not self._document.work.origin else "write")

    def _lay_out(self) -> None:
        inspects = self.modes.current == "inspect"
        is_enlarged = self.inspector.enlarge.isChecked()
        self._top.setVisible(not is_enlarged)
        self.side.setVisible(not inspects and self._model.translates and not self._model.reads_whole)
        self.editors.headings.set_shows_checks(self.side.isHidden())
        self._managers.setVisible(not self.side.isHidden() and self._manager is not None)
        for manager in (self.glossary, self.memory):
            manager.setVisible(manager is self._manager)
        self.candidates.setVisible(inspects and self._model.translates and not is_enlarged)
        self.inspector.setVisible(inspects)
        self._inspection.set_wanted(inspects)

    def _warn(self) -> None:
        translation = self._document.translation
        if translation is None:
            self.warnings.clear()
        else:  # unless the model is raw, what it can't read does no harm, and the side panel names it
            self.warnings.say("  ".join(translation.warnings() if self._model.raw else translation.length_warnings()))

    def _return_to_text(self) -> None:
        boxes = self.editors.boxes
        if not (boxes.source.hasFocus() or boxes.target.hasFocus()):
            self.editors.focus()

    def _show_glossary(self) -> None:
        self.open(self.glossary)

    def _show_memory(self) -> None:
        self.open(self.memory)

    def _close_manager(self) -> None:
        self._manager = None
        self._lay_out()
        self.editors.focus_translation()

    def _show_finding(self, finding: Finding) -> None:
        check = finding.check
        starts = (span[0] if span else 0 for span in (check.source_span, check.target_span))
        self.open(self.side)
        self.editors.boxes.go_to(finding.segment, *((start, start) for start in starts))
        self.announced.emit(check.message)


class RoomForText(QObject):
    """A pasted page takes room from the inspector until it is gone, unless the person has moved a handle."""

    def __init__(self, parts: QSplitter, pane: TextPane) -> None:
        super().__init__(parts)
        self._parts = parts
        self._pane = pane
        self._before: list[int] = []
        self._soon = QTimer(self, singleShot=True, interval=0)  # after Qt has laid the text out
        self._soon.timeout.connect(self._fit)
        pane.verticalScrollBar().rangeChanged.connect(self._ask)
        pane.textChanged.connect(self._ask)
        parts.splitterMoved.connect(self._leave_to_person)

    def give_back(self) -> None:
        if self._before:
            self._parts.setSizes(self._before)
            self._before = []

    def _ask(self) -> None:
        self._soon.start()

    def _leave_to_person(self) -> None:
        self._before = []
        self._soon.blockSignals(True)

    def _fit(self) -> None:
        sizes = text, candidates, inspector = self._parts.sizes()
        out_of_sight = self._pane.verticalScrollBar().maximum() * self._pane.fontMetrics().lineSpacing()
        pixels = min(out_of_sight, round(_MOST_TEXT * sum(sizes)) - text)
        if not self._pane.text:
            self.give_back()
        elif all(sizes) and pixels > 0 and self._pane.isVisible():  # a size is 0 while its part is hidden
            self._before = self._before or sizes
            self._parts.setSizes([text + pixels, candidates, inspector - pixels])
