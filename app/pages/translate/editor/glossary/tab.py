"""The selected segment's terms, beside the whole glossary and a form that edits it."""

from functools import partial
from typing import TYPE_CHECKING

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QMessageBox

from app.pages.translate.editor.boxes import Boxes
from app.pages.translate.editor.glossary.entry_form import RULES, EntryForm
from app.pages.translate.editor.glossary.files import GlossaryFiles, entries
from app.pages.translate.editor.glossary.selected_terms import selected_pair
from app.pages.translate.editor.term_marks import terms_of
from app.pages.translate.tab import Tab
from app.preferences import Preferences
from app.state.checks import Checks
from app.state.document import DocumentState
from app.state.inspection import InspectionState
from app.state.model import ModelState
from app.widgets.notices import Notice
from app.widgets.parts import button, column, language_name, line_edit, menu_button, panel, readout, row, splitter
from app.widgets.tables import Column, Table
from engine.glossary.changes import Change
from engine.glossary.entries import GlossaryEntry
from engine.glossary.glossary import Glossary
from engine.glossary.updating import Updated
from engine.system.errors import Failure, InputError

if TYPE_CHECKING:
    from engine.glossary.demands import Mark

_HERE = Column("In this segment", stretches=True), Column("Glossary", stretches=True), Column("State")
_ALL = Column("Term", stretches=True), Column("Rule"), Column("Target", stretches=True), Column("Note", stretches=True)
_HOW_TO_START = (
    "There are no terms yet. Select words in the source and in the translation, and press Ctrl+G.\n"
    "Or type a term below, or import a table or TBX."
)


class GlossaryTab(Tab):
    announced = Signal(str)
    wanted = Signal()  # it has something to show, and may be out of sight
    finished = Signal()  # with an entry that was begun in the text

    def __init__(
        self,
        model: ModelState,
        document: DocumentState,
        inspection: InspectionState,
        checks: Checks,
        preferences: Preferences,
    ) -> None:
        super().__init__(inspection)
        self._model = model
        self._document = document
        self._checks = checks
        self._state = document.glossary
        self._marks: list[Mark] = []
        self._listed: list[GlossaryEntry] = []
        self._is_from_text = False  # the entry in the form
        self._listed_for: tuple[Glossary, str] | None = None
        self.here = Table("Terms of this segment", _HERE)
        self.table = Table("Glossary", _ALL)
        self.search = line_edit("Search the glossary", "Search", "Lists the entries that have this, on either side.")
        self.search.setClearButtonEnabled(True)
        self.count = readout()
        self.files = GlossaryFiles(model, self._state, preferences)
        self.undo = button("Undo", self._undo, "Take back the last change of the glossary.")
        self.importing = button("Import…", self.files.ask_to_import, "Add the terms of a table, TBX or TMX.")
        seldom = {"Export…": self.files.ask_to_export, "Delete the listed entries": self._delete_listed}
        self.manage = menu_button("Manage", "Export the glossary, or delete many entries.", seldom)
        self.notice = Notice()
        self.form = EntryForm()
        heading = row((self.search, 2), (self.count, 3), self.undo, self.importing, self.manage)
        tables = splitter("glossary", False, (self.here, 4), (panel(column(heading, (self.table, 1))), 7))
        self.fill((tables, 1), self.files, self.notice, self.form)

        self.search.textChanged.connect(self.refresh)
        self.here.picked.connect(self._pick_term)
        self.table.picked.connect(self._pick_entry)
        for table in (self.here, self.table):
            table.opened.connect(self._open)
        self.form.submitted.connect(self._submit)
        self.form.delete_requested.connect(self._delete)
        self.form.cleared.connect(self._start_anew)
        self._state.languages_changed.connect(self._follow_languages)
        self.files.announced.connect(self.announced)
        for signal in (checks.changed, self._state.changed, self._state.trouble_changed, model.options_changed):
            signal.connect(self.refresh)

    def show_selection(self) -> None:
        self._show_terms()
        self._show_entries()
        self.form.setEnabled(self._state.is_editable)
        self.importing.setEnabled(self._state.is_editable)
        self.undo.setEnabled(self._state.can_undo)
        self.manage.setEnabled(bool(self._state.value))

    def add_selected(self, boxes: Boxes) -> None:
        """With words selected on both sides, at once. Otherwise the form asks for the rest."""
        languages = self._state.languages
        source, target = selected_pair(boxes.source, boxes.target, languages) if languages else ("", "")
        for pane in (boxes.source, boxes.target):  # or the next pair would get one of these words
            with pane.quietly():
                pane.move_cursor(pane.cursor_index)
        if source and target and self._state.is_editable:
            try:
                self._change(None, GlossaryEntry(source, target, "keep" if source == target else "use"))
                return
            except InputError as error:
                self.notice.say(str(error))
        self.wanted.emit()
        if source or target:
            self.form.fill(source, target)
            self._is_from_text = True
        (self.form.target if source else self.form.source).setFocus()

    def _follow_languages(self) -> None:
        """A new entry stays as it is typed. One that is being changed belongs to the other pair."""
        if self.form.editing:
            self.form.fill()

    def _show_terms(self) -> None:
        segment = self._document.segment
        self._marks = terms_of(segment, self._document, self._checks) if segment else []
        text = self._document.work.text_of(segment) if segment else None
        self.here.placeholder = "Raw is on, so no term is used." if self._model.raw else "No terms in this segment."
        self.here.set_rows([_term_row(mark, segment.source, text) for mark in self._marks] if segment else [])

    def _show_entries(self) -> None:
        """The newest first."""
        glossary = self._state.value
        sought = self.search.text().strip().casefold()
        if (glossary, sought) != self._listed_for:
            self._listed_for = glossary, sought
            newest = reversed(glossary.entries)
            self._listed = [each for each in newest if not sought or sought in _searched(each)]
            self.table.set_rows([(each.source, RULES[each.kind], each.target, each.note) for each in self._listed])
        pair = " to ".join(language_name(each) or "?" for each in self._state.languages or ())
        among = f"{len(self._listed):,} of " if sought else ""
        self.count.setText(f"{pair}: {among}{entries(len(glossary))}" * bool(pair))
        self.table.placeholder = self._why_empty()

    def _why_empty(self) -> str:
        if self._state.languages is None:
            return "Each pair of languages has its glossary. It appears here once a model is open."
        if self._model.glossary is None:
            return "Reading…"
        return self._state.trouble or ("No entry has that." if self._state.value else _HOW_TO_START)

    def _pick_term(self, place: int) -> None:
        entry = self._marks[place].entries[0]
        self.table.select(None)
        self.form.show_entry(entry, editing=entry)

    def _pick_entry(self, place: int) -> None:
        self.here.select(None)
        self.form.show_entry(self._listed[place], editing=self._listed[place])

    def _open(self) -> None:
        (self.form.target if self.form.target.isEnabled() else self.form.source).setFocus()

    def _start_anew(self) -> None:
        self._is_from_text = False
        self.here.select(None)
        self.table.select(None)

    def _submit(self) -> None:
        try:
            self._change(self.form.editing, self.form.entry())
        except InputError as error:
            self.notice.say(str(error))
        else:
            is_from_text = self._is_from_text
            self.form.start_anew()
            if is_from_text:
                self.finished.emit()

    def _change(self, old: GlossaryEntry | None, new: GlossaryEntry) -> None:
        self._edit(Change((old,) if old else (), (new,)), f"Saved in the glossary: {new}.")

    def _delete(self) -> None:
        if entry := self.form.editing:
            self._edit(Change(removed=(entry,)), f"Deleted the entry that {entry}. Undo brings it back.")
            self.form.start_anew()

    def _delete_listed(self) -> None:
        listed = tuple(self._listed)
        question = f"Delete {entries(len(listed))}? You can undo it until you close the window or change the language."
        if listed and QMessageBox.question(self, "Glossary", question) == QMessageBox.StandardButton.Yes:
            self._edit(Change(listed), f"Deleted {entries(len(listed))}.")
            self.form.start_anew()

    def _undo(self) -> None:
        self.notice.clear()
        self._state.undo(partial(self._announce, "Took back the glossary's last change."), self.notice.fail)

    def _edit(self, change: Change, message: str) -> None:
        self.notice.clear()
        self._state.edit(change, partial(self._announce, message), partial(self._give_back, change))
        self.refresh()

    def _announce(self, message: str, updated: Updated) -> None:
        self.announced.emit(message)
        self.refresh()

    def _give_back(self, change: Change, failure: Failure) -> None:
        """An entry that wasn't saved returns to the form."""
        self.wanted.emit()
        self.notice.fail(failure)
        self.refresh()
        if change.added and self.form.is_empty:
            self.form.show_entry(change.added[0], editing=next(iter(change.removed), None))


def _searched(entry: GlossaryEntry) -> str:
    return f"{entry.source}\n{entry.target}\n{entry.note}".casefold()


def _term_row(mark: "Mark", source: str, text: str | None) -> tuple[str, str, str]:
    if mark.source_span is None:
        return (text or "")[slice(*mark.target_span or (0, 0))], RULES["avoid"], "forbidden"
    wanted = " or ".join(entry.target or RULES["keep"] for entry in mark.entries)
    return source[slice(*mark.source_span)], wanted, "✓ used" if mark.target_span else "missing" * (text is not None)
