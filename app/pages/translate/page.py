"""Translating and correcting, and looking into the result."""

from PySide6.QtCore import Qt, Signal
from PySide6.QtGui import QDragEnterEvent, QDropEvent, QKeyEvent
from PySide6.QtWidgets import QWidget

from app.pages.study.page import StudyTab
from app.pages.translate.better_model import BetterModel
from app.pages.translate.editor.boxes import ContextMenus
from app.pages.translate.editor.checks_tab import ChecksTab
from app.pages.translate.editor.editors import Editors
from app.pages.translate.editor.files import Files
from app.pages.translate.editor.find_bar import FindBar
from app.pages.translate.editor.glossary_manager import GlossaryTab
from app.pages.translate.editor.memory_manager import MemoryTab
from app.pages.translate.editor.segment_actions import SegmentActions
from app.pages.translate.editor.work_notices import ExampleNotice, LanguageNotice, SetAsideNotice, TaskNotice
from app.pages.translate.inspector.attention_tab import AttentionTab
from app.pages.translate.inspector.banners import HeadsOff, Timeline
from app.pages.translate.inspector.candidates import Candidates, Masks, ReadAs
from app.pages.translate.inspector.compare_tab import CompareTab
from app.pages.translate.inspector.inspector import CandidatesPlace, InspectorSize
from app.pages.translate.inspector.linked_example import LinkedExample
from app.pages.translate.inspector.search_tab import AlternativesTab, TreeTab
from app.pages.translate.inspector.tabs import InspectorTabs
from app.pages.translate.inspector.why_tab import WhyTab
from app.pages.translate.inspector.word_picking import WordPicking
from app.pages.translate.language_notices import ArbitraryTargetNotice, OtherSourceNotice
from app.pages.translate.prompt_bar import PromptBar
from app.pages.translate.room import Room
from app.pages.translate.scored_notice import ScoredNotice
from app.preferences import Preferences
from app.state.checks import Checks, Finding
from app.state.document import DocumentState
from app.state.inspection import InspectionState
from app.state.library import Library
from app.state.model import ModelState
from app.widgets.files import dropped_files
from app.widgets.notices import Activity, BannerStack, Notice
from app.widgets.parts import column, panel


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
        self.checks = Checks(model, document)
        self.editors = Editors(model, document, self.checks, preferences)
        self.segment = SegmentActions(document, self.editors)
        self.find_bar = FindBar(document, self.editors)
        self.files = Files(model, document, preferences, self)
        self.read_as = ReadAs(document)
        self.masks = Masks(model, inspection)
        self.candidates = Candidates(document, inspection)
        self._candidates_place = CandidatesPlace(self.candidates)
        self.glossary = GlossaryTab(model, document, inspection, self.checks, preferences)
        self.memory = MemoryTab(model, document, inspection, self.editors, preferences)
        self._add_tabs()
        self._picking = WordPicking(document, inspection, self.editors)
        self._linked_example = LinkedExample(inspection, self.tabs, self.attention)
        banners = self._banners(library, preferences)
        self.prompt_bar = PromptBar(model)
        below = self.memory.strip, self.masks, self.find_bar, self.read_as
        text = panel(column(self.prompt_bar, (self.editors, 1), *below))
        self.room = Room(self.editors, preferences, text, self._candidates_place.band, self.tabs)
        self.inspector = InspectorSize(model, preferences, text, self._candidates_place, self.tabs)
        self.setLayout(column((self.room.splitter, 1), banners, self.inspector.bar))
        self._follow_inspector()
        self.inspector.apply()

        editors = self.editors
        headings = editors.headings
        headings.open_requested.connect(self.files.ask_to_open)
        headings.save_requested.connect(self.files.ask_to_save)
        headings.copy_requested.connect(self.files.copy)
        headings.confirm_requested.connect(self.segment.confirm)
        headings.example_chosen.connect(self._linked_example.expect)
        headings.next_check_requested.connect(self.checks_tab.go_to_next)
        editors.sides_moved.connect(self.read_as.align)
        editors.view_changed.connect(self._follow_view)
        for boxes in (editors.flow, editors.rows.boxes):
            ContextMenus(boxes, self.ask_why, self.add_term)
        for signal in (editors.refused, self.segment.announced, self.files.announced, self.glossary.announced):
            signal.connect(self.announced)
        self.memory.strip.announced.connect(self.announced)
        self.memory.remembering.refused.connect(self.files.activity.notice.say)
        self.segment.confirmed_again.connect(self.memory.remembering.remember)
        self.checks_tab.finding_chosen.connect(self._show_finding)
        self.glossary.wanted.connect(self._show_glossary)
        self.glossary.finished.connect(editors.focus_translation)
        document.glossary.trouble_changed.connect(self.no_glossary.say)
        self.better_model.get.clicked.connect(self._return_to_text)
        self.inspector.changed.connect(self._follow_inspector)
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
            if self.inspector.size == "maximised":
                self.inspector.choose("usual")
            self.editors.focus_translation()
        else:
            super().keyPressEvent(event)

    def add_term(self) -> None:
        self.glossary.add_selected(self.editors.boxes)

    def ask_why(self) -> None:
        """About the word at the translation's cursor."""
        self.tabs.open(self.why)
        self._picking.pick()
        self.why.rival.setFocus()

    def _add_tabs(self) -> None:
        model = self._model
        document = self._document
        inspection = self._inspection
        self.attention = AttentionTab(model, inspection)
        self.why = WhyTab(model, document, inspection)
        self.tree = TreeTab(model, document, inspection)
        self.alternatives = AlternativesTab(document, inspection)
        self.compare = CompareTab(inspection)
        self.study = StudyTab(model, document, inspection)
        self.study.sentence_opened.connect(self._show_attention)
        self.checks_tab = ChecksTab(model, document, inspection, self.checks)
        self.tabs = InspectorTabs(
            model,
            candidates=self._candidates_place.tab,
            attention=self.attention,
            why=self.why,
            tree=self.tree,
            alternatives=self.alternatives,
            compare=self.compare,
            study=self.study,
            checks=self.checks_tab,
            glossary=self.glossary,
            memory=self.memory,
        )

    def _banners(self, library: Library, preferences: Preferences) -> BannerStack:
        """They stand below everything, so that the text never jumps while someone types."""
        model = self._model
        document = self._document
        tasks = document.editing.splitting, document.drafts.selected, document.drafts.others, document.forcing
        self.not_saved = Notice()
        self.no_glossary = Notice()
        self.problems = Activity(*tasks, self._inspection.inspecting, shows_progress=False)
        self.example = ExampleNotice(document)
        self.scored = ScoredNotice(model, document, preferences)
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
            self.problems,
            self.timeline,
            self.scored,
            self.example,
            self.set_aside,
            self.other_task,
            self.language,
            self.other_source,
            self.arbitrary_target,
            self.warnings,
            self.heads_off,
            self.better_model,
        )

    def _follow_view(self, view: str) -> None:
        self._candidates_place.follow_view(view, self.tabs)
        self.tabs.follow_view(view)
        self.inspector.apply()

    def _follow_inspector(self) -> None:
        is_hidden = self.inspector.size == "hidden"
        self.read_as.setVisible(not is_hidden)
        self.memory.strip.set_roomy(is_hidden)
        self._inspection.set_wanted(not is_hidden)
        if self.isVisible() and self.inspector.size != "maximised":
            self._return_to_text()

    def _warn(self) -> None:
        translation = self._document.translation
        if translation is None:
            self.warnings.clear()
        else:  # unless the model is raw, what it can't read does no harm, and the Checks tab names it
            self.warnings.say("  ".join(translation.warnings() if self._model.raw else translation.length_warnings()))

    def _return_to_text(self) -> None:
        boxes = self.editors.boxes
        if not (boxes.source.hasFocus() or boxes.target.hasFocus()):
            self.editors.focus()

    def _show_attention(self) -> None:
        self.tabs.setCurrentWidget(self.attention)

    def _show_glossary(self) -> None:
        self.tabs.open(self.glossary)

    def _show_finding(self, finding: Finding) -> None:
        check = finding.check
        starts = (span[0] if span else 0 for span in (check.source_span, check.target_span))
        self.tabs.setCurrentWidget(self.checks_tab)
        self.editors.boxes.go_to(finding.segment, *((start, start) for start in starts))
        self.announced.emit(check.message)
