"""The Memory tab: what the memory has for this segment and did to it, or all its entries."""

from PySide6.QtWidgets import QStackedWidget

from app.pages.translate.editor.editors import Editors
from app.pages.translate.editor.memory.browser import Browser
from app.pages.translate.editor.memory.dialogs import EntryForm
from app.pages.translate.editor.memory.managing import Managing
from app.pages.translate.editor.memory.match_table import MatchStrip, MatchTable
from app.pages.translate.editor.memory.tuning_bar import TuningBar
from app.pages.translate.editor.memory.why_table import WhyTable
from app.pages.translate.tab import Tab
from app.preferences import Preferences
from app.state.document import DocumentState
from app.state.inspection import InspectionState
from app.state.matches import Matches
from app.state.memory import MemoryState
from app.state.memory_tuning import MemoryTuning
from app.state.model import ModelState
from app.state.remembering import Remembering
from app.widgets.notices import BannerStack, Notice
from app.widgets.parts import Segments, button, check_box, language_name, readout, row, silently, splitter
from engine.memory.entry import Entry, Languages

_VIEWS = {
    "this segment": "Its close matches, and the words that the memory swayed.",
    "all entries": "Search the memory.",
}


class MemoryTab(Tab):
    def __init__(
        self,
        model: ModelState,
        document: DocumentState,
        inspection: InspectionState,
        editors: Editors,
        preferences: Preferences,
    ) -> None:
        super().__init__(inspection)
        self.state = MemoryState(model, document.drafts, preferences)
        self.remembering = Remembering(document, self.state)
        self.matches = Matches(document, self.state)
        self.tuning = MemoryTuning(model, self.state, preferences)
        self._deleted: tuple[Entry, str, Languages] | None = None  # with its memory's name

        # These two are for the page to place, since they show without the tab.
        self.strip = MatchStrip(model, document, self.state, self.matches, editors)
        self.trouble = Notice("error", ("Try again", self.state.update))

        self.managing = Managing(self.state)
        self.match_table = MatchTable("Matches", document, self.state, self.matches)
        self.why = WhyTable(model, document, self.state)
        self.browser = Browser(self.state)
        self.tuning_bar = TuningBar(model, self.tuning)
        self._tables = self.match_table, self.why, self.browser.table
        self._views = QStackedWidget()
        self._views.addWidget(splitter("memory", False, (self.match_table, 5), (self.why, 6)))
        self._views.addWidget(self.browser)
        self.report = Notice("info", ("Dismiss", self._dismiss))
        self.deletion = Notice("info", ("Undo", self.restore))
        problems = self.managing.activity, self.tuning_bar, self.report, self.deletion
        self._add_controls()
        controls = self.view, self.correct_button, self.delete_button, self.learning, self.tuning_bar.start_button
        self.fill(row(self.managing, (self.count, 1), *controls), (self._views, 1), BannerStack(*problems))

        self.managing.reported.connect(self.report.say)
        self.managing.importing.on_failed(self._dismiss)  # the last import's report would read as this one's
        self.match_table.opened.connect(self.strip.take)
        for table in (self.why, self.browser.table):
            table.opened.connect(self.correct)
        for table in self._tables:
            table.picked.connect(self._follow_pick)
            table.model().modelReset.connect(self._offer_actions)
        self.state.changed.connect(self._follow_memory)
        document.sways.changed.connect(self.refresh)
        document.sways.changed.connect(editors.restyle)

    @property
    def entry(self) -> Entry | None:
        """The selected one."""
        return self.browser.entry if self.browser.isVisible() else self.match_table.entry or self.why.entry

    def show_selection(self) -> None:
        opened = self.state.opened
        self.count.setText(_counted(opened.entries, opened.languages) if opened else "")
        shows_all = self.view.current == "all entries"
        self._views.setCurrentIndex(shows_all)
        (self.browser if shows_all else self.why).refresh()
        self._offer_actions()

    def correct(self) -> None:
        if entry := self.entry:
            EntryForm(self, self.state, entry).open()

    def delete(self) -> None:
        if entry := self.entry:
            self._deleted = entry, self.state.name, self.state.languages
            self.state.change(lambda memory: memory.delete(entry))
            self.deletion.say(f"Deleted “{entry.target[:120]}”.")

    def restore(self) -> None:
        if self._deleted:
            entry, _, languages = self._deleted
            self.state.change(lambda memory: memory.add(entry.source, entry.target, languages))
        self._forget_deletion()

    def _add_controls(self) -> None:
        self.count = readout()
        self.view = Segments(_VIEWS)
        self.view.chosen.connect(self.refresh)
        self.correct_button = button("Correct…", self.correct, "Change the selected entry.")
        self.delete_button = button("Delete", self.delete, "Delete the selected entry, and all that it has taught.")
        self.learning = check_box(
            "Learn",
            self._set_learning,
            "Stored sentences that are like the present one vote for each next word, with no training. "
            "Without this, the memory gives only its matches.",
        )
        with silently(self.learning):
            self.learning.setChecked(self.state.learning)

    def _set_learning(self) -> None:
        self.state.set_learning(self.learning.isChecked())

    def _dismiss(self, failure: object = None) -> None:
        self.report.clear()

    def _forget_deletion(self) -> None:
        self._deleted = None
        self.deletion.clear()

    def _follow_memory(self) -> None:
        self.trouble.say(self.state.trouble)
        if self._deleted and self._deleted[1] != self.state.name:
            self._forget_deletion()
        self.refresh()

    def _follow_pick(self) -> None:
        for table in self._tables:
            if table is not self.sender():
                table.select(None)
        self._offer_actions()

    def _offer_actions(self) -> None:
        for each in (self.correct_button, self.delete_button):
            each.setEnabled(self.entry is not None)


def _counted(entries: int, languages: Languages) -> str:
    pair = ", " + " to ".join(map(language_name, languages)) if all(languages) else ""
    return f"{entries:,} {'entry' if entries == 1 else 'entries'}{pair}"
