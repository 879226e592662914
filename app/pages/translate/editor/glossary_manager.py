"""A whole glossary: searching, editing, importing and exporting it."""

import re
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from PySide6.QtCore import Qt, Signal
from PySide6.QtGui import QKeyEvent
from PySide6.QtWidgets import QFileDialog, QWidget

from app.pages.translate.editor.boxes import Boxes
from app.pages.translate.editor.manager import DeleteForm, NameChooser, NameForm
from app.preferences import Preferences
from app.state.bridge import Task
from app.state.document import DocumentState
from app.state.glossary import GlossaryState
from app.state.model import ModelState
from app.widgets.files import TABLES, Readings, ask_where_to_save
from app.widgets.notices import Activity, Notice, in_window_terms
from app.widgets.parts import (
    Section,
    ask,
    button,
    column,
    combo_box,
    label,
    language_name,
    line_edit,
    menu_button,
    panel,
    readout,
    row,
)
from app.widgets.tables import Column, Table
from app.widgets.text_pane import TextPane
from engine.glossary.entries import GlossaryEntry, Kind
from engine.glossary.glossary import Glossary, Languages
from engine.glossary.store import Change, Updated
from engine.service.worker import IOJob
from engine.system.errors import Failure, InputError, options_in
from engine.system.progress import Progress
from engine.text.tags import without_tags
from engine.text.wording import counted

if TYPE_CHECKING:
    from engine.corpora.spec import Quotes

RULES: dict[Kind, str] = {"use": "translate as", "exact": "exactly as", "keep": "never translate", "avoid": "never use"}
_RULE_TIP = (
    "Translate as: the translation must have the target, in any form. Add a second entry to accept another one too.\n"
    "Exactly as: it must have the target in just this form, as a menu's label needs.\n"
    "Never translate: the term stays as it is.\n"
    "Never use: the target is forbidden. With a term, only in the sentences that have it."
)
_EXPORTS = {**TABLES, ".tbx": "TBX", ".glossary": "Beamscope glossary"}
_PROBLEMS_LISTED = 10_000
_EDGES = ' \t\n\u00a0.,;:!?"„“”«»()'
_SENTENCE_END = re.compile(r"(?:^|[.!?\n])\W*$")
_LOOK_BACK = 20  # characters
_CAPITALISES_NOUNS = "de", "lb"
_ALL = Column("Term", stretches=True), Column("Rule"), Column("Target", stretches=True), Column("Note", stretches=True)
_HOW_TO_START = (
    "There are no terms yet. Select words in the source and in the translation, and press Ctrl+G.\n"
    "Or type a term below, or import a table or TBX."
)


class EntryForm(QWidget):
    submitted = Signal()
    delete_requested = Signal()
    cleared = Signal()

    def __init__(self) -> None:
        super().__init__()
        self.editing: GlossaryEntry | None = None  # None while a new one is typed
        self.source = line_edit(
            "Term",
            "",
            "Found as a whole word, in the plural too. Lower case matches any case, and capitals must match.",
        )
        self.rule = combo_box("Rule", _RULE_TIP, RULES)
        self.target = line_edit("Target", "", "In its dictionary form. The model inflects it as the sentence needs.")
        self.note = line_edit("Note", "Note, if you like", "Shown when you point at the term.")
        self.submit = button("Add", self.submitted.emit, "Save this entry (Enter).", primary=True)
        self.delete = button("Delete", self.delete_requested.emit, "Delete this entry. Undo brings it back.")
        self.new = button("New", self.start_anew, "Empty these fields, for a new entry (Esc).")
        boxes = (self.source, 3), self.rule, (self.target, 3), (self.note, 3)
        self.setLayout(row(*boxes, self.submit, self.delete, self.new))
        for box in (self.source, self.target, self.note):
            box.returnPressed.connect(self.submitted)
        self.rule.currentIndexChanged.connect(self._follow_rule)
        self.fill()

    @property
    def is_empty(self) -> bool:
        return not (self.source.text() or self.target.text() or self.note.text())

    def entry(self) -> GlossaryEntry:
        kind = self.rule.currentData()
        return GlossaryEntry(self.source.text(), "" if kind == "keep" else self.target.text(), kind, self.note.text())

    def fill(
        self,
        source: str = "",
        target: str = "",
        kind: Kind = "use",
        note: str = "",
        editing: GlossaryEntry | None = None,
    ) -> None:
        self.editing = editing
        self.source.setText(source)
        self.target.setText(target)
        self.note.setText(note)
        self.rule.setCurrentIndex(self.rule.findData(kind))
        self.submit.setText("Change" if editing else "Add")
        self.submit.setAccessibleName(self.submit.text())
        self.delete.setEnabled(editing is not None)
        self._follow_rule()

    def show_entry(self, entry: GlossaryEntry, editing: GlossaryEntry | None) -> None:
        self.fill(entry.source, entry.target, entry.kind, entry.note, editing)

    def start_anew(self) -> None:
        self.fill()
        self.source.setFocus()
        self.cleared.emit()

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() == Qt.Key.Key_Escape and not self.is_empty:
            self.start_anew()
        else:
            super().keyPressEvent(event)

    def _follow_rule(self) -> None:
        kind = self.rule.currentData()
        self.source.setPlaceholderText("Term, or empty for everywhere" if kind == "avoid" else "Term in the source")
        targets = {"keep": "It stays as it is", "avoid": "The forbidden word"}
        self.target.setPlaceholderText(targets.get(kind, "Its translation"))
        self.target.setEnabled(kind != "keep")


class GlossaryFiles(QWidget):
    """Their progress, failures and reports, and a field for the columns once a table needs it."""

    announced = Signal(str)

    def __init__(self, model: ModelState, glossary: GlossaryState, preferences: Preferences) -> None:
        super().__init__()
        self._glossary = glossary
        self._preferences = preferences
        self._path = Path()  # of the last import
        self._quotes: Quotes | None = None  # and what was chosen for it
        self._target: tuple[str, Languages] | None = None
        self.reading = Task[Glossary](model.bridge)
        self.writing = Task[Path](model.bridge)
        self.activity = Activity(self.reading, self.writing)
        self.report = Notice("warning", dismissible=True)
        self.columns = line_edit("Columns", "1,2", "The term's column and its translation's, by number or by name.")
        self._column_row = panel(row(label("Columns"), (self.columns, 1), button("Import again", self._import_again)))
        self._column_row.hide()
        self.readings = Readings()
        self.setLayout(column(self.activity, self.report, self.readings, self._column_row))
        self.columns.returnPressed.connect(self._import_again)
        self.reading.on_done(self._merge)
        self.reading.on_failed(self._offer_columns)
        self.readings.chosen.connect(self._settle)
        self.writing.on_done(self._announce_saved)
        self.activity.notice.changed.connect(self._column_row.hide)
        self.activity.notice.changed.connect(self.readings.hide)

    def ask_to_import(self) -> None:
        if file := QFileDialog.getOpenFileName(self, "Import a table of terms, TBX or TMX")[0]:
            self.import_file(Path(file))

    def import_file(self, path: Path, columns: str = "", quotes: "Quotes | None" = None) -> None:
        if languages := self._glossary.languages:
            self._path = path
            self._quotes = quotes
            self._target = self._glossary.name, languages
            self.report.clear()
            self.reading.start(IOJob(_read, path, languages, self._preferences.encoding, columns, quotes))

    def ask_to_export(self) -> None:
        if path := ask_where_to_save(self, "glossary", _EXPORTS):
            self.writing.start(IOJob(_write, self._glossary.value, path))

    def _import_again(self) -> None:
        self.import_file(self._path, self.columns.text(), self._quotes)

    def _settle(self, fields: dict[str, Any]) -> None:
        self.import_file(fields.get("files", [self._path])[0], "", fields.get("quotes"))

    def _offer_columns(self, failure: Failure) -> None:
        if "glossary_columns" in options_in(failure.message):
            self._column_row.show()
            self.columns.setFocus()
        elif failure.choices:
            self.readings.offer(failure)
            self.readings.setFocus()

    def _merge(self, read: Glossary) -> None:
        if self._target != (self._glossary.name, self._glossary.languages):
            self.report.say(f"{self._path.name} wasn't imported, since the glossary is now another.")
            return
        self._glossary.merge(read, partial(self._report, self._path, len(read)), self.activity.notice.fail)

    def _report(self, path: Path, count: int, updated: Updated) -> None:
        added = len(updated.change.added)
        message = f"Added {_entries(added)} from {path.name}."
        if added < count and not updated.problems:
            message += f" The glossary had {count - added:,} already."
        self.announced.emit(message)
        if problems := updated.problems:
            more = f" Details has {len(problems) - 1:,} more." if len(problems) > 1 else ""
            details = in_window_terms("\n".join(map(str, problems[1:_PROBLEMS_LISTED])))
            first = in_window_terms(str(problems[0]))
            self.report.say(f"{message} {first}{more}", details)

    def _announce_saved(self, path: Path) -> None:
        self.announced.emit(f"Saved {path}.")


def _entries(count: int) -> str:
    return counted(count, "entry", "entries")


def _read(
    path: Path, languages: Languages, encoding: str, columns: str, quotes: "Quotes | None", progress: Progress
) -> Glossary:
    from engine.corpora.reading import parse_two  # here, since the window starts sooner without the readers

    progress(f"Reading {path.name}", 0, 0)
    chosen = parse_two("Columns", columns or None)
    return Glossary.read(path, languages, encoding=encoding, columns=chosen, quotes=quotes)


def _write(glossary: Glossary, path: Path, progress: Progress) -> Path:
    progress("Exporting", 0, 0)
    glossary.save(path)
    return path


def selected_pair(source: TextPane, target: TextPane, languages: tuple[str, str]) -> tuple[str, str]:
    """A capital that a word has only from starting its sentence is dropped, since an entry's capitals must match."""
    words = _selected(source), _selected(target)
    if words[0] == words[1]:  # a name
        return words
    first, second = (
        word[:1].lower() + word[1:] if _has_a_sentences_capital(word, pane, language) else word
        for word, pane, language in zip(words, (source, target), languages, strict=True)
    )
    return first, second


def _selected(pane: TextPane) -> str:
    return " ".join(without_tags(pane.text[slice(*pane.selection)]).strip(_EDGES).split())


def _has_a_sentences_capital(word: str, pane: TextPane, language: str) -> bool:
    start = pane.selection[0]
    before = without_tags(pane.text[max(0, start - _LOOK_BACK) : start])
    return language not in _CAPITALISES_NOUNS and word[1:].islower() and bool(_SENTENCE_END.search(before))


class GlossaryManager(Section):
    announced = Signal(str)
    wanted = Signal()  # it has something to show, and may be out of sight
    close_requested = Signal()

    def __init__(self, model: ModelState, document: DocumentState, preferences: Preferences) -> None:
        super().__init__()
        self._model = model
        self._state = document.glossary
        self._listed: list[GlossaryEntry] = []
        self._is_from_text = False  # the entry in the form
        self._listed_for: tuple[Glossary, str] | None = None
        self.table = Table("Glossary", _ALL)
        self.search = line_edit("Search the glossary", "Search", "Lists the entries that have this, on either side.")
        self.search.setClearButtonEnabled(True)
        self.count = readout()
        self.files = GlossaryFiles(model, self._state, preferences)
        self.undo = button("Undo", self._undo, "Take back the last change of the glossary.")
        self.importing = button("Import…", self.files.ask_to_import, "Add the terms of a table, TBX or TMX.")
        self.chooser = NameChooser(self._state)
        seldom = {
            "New glossary…": self._ask_for_a_name,
            "Export…": self.files.ask_to_export,
            "Delete the listed entries": self._delete_listed,
            "Delete this glossary…": self._ask_whether_to_delete,
        }
        self.manage = menu_button("Manage", "Keep several glossaries, such as one for each client.", seldom)
        self.notice = Notice()
        self.form = EntryForm()
        close = button("Close", self.close_requested.emit, "Give the room back to the text (Esc).")
        controls = self.chooser, (self.search, 2), (self.count, 3), self.undo, self.importing, self.manage, close
        heading = row(label("Glossary", "heading"), *controls)
        self.setLayout(column(heading, (self.table, 1), self.files, self.notice, self.form))

        self.search.textChanged.connect(self.refresh)
        self.table.picked.connect(self._pick_entry)
        self.table.opened.connect(self._open)
        self.form.submitted.connect(self._submit)
        self.form.delete_requested.connect(self._delete)
        self.form.cleared.connect(self._start_anew)
        self._state.replaced.connect(self._follow_languages)
        self.files.announced.connect(self.announced)
        for signal in (self._state.changed, self._state.trouble_changed):
            signal.connect(self.refresh)

    def show_selection(self) -> None:
        self._show_entries()
        self.form.setEnabled(self._state.is_editable)
        self.importing.setEnabled(self._state.is_editable)
        self.undo.setEnabled(self._state.can_undo)
        _, export, delete_listed, delete = self.manage.menu().actions()
        for action in (export, delete_listed):
            action.setEnabled(bool(self._state.value))
        delete.setEnabled(self._state.name != self._state.files.root_name and not self._state.trouble)

    def open_entry(self, entry: GlossaryEntry) -> None:
        self.wanted.emit()
        self.table.select(None)
        self.form.show_entry(entry, editing=entry)
        self._open()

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

    def _ask_for_a_name(self) -> None:
        NameForm(self, self._state).open()

    def _ask_whether_to_delete(self) -> None:
        DeleteForm(self, self._state).open()

    def _follow_languages(self) -> None:
        """A new entry stays as it is typed. One that is being changed belongs to the other glossary."""
        if self.form.editing:
            self.form.fill()
        self.refresh()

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
        self.count.setText(f"{pair}: {among}{_entries(len(glossary))}" * bool(pair))
        self.table.placeholder = self._why_empty()

    def _why_empty(self) -> str:
        if self._state.languages is None:
            return "Each pair of languages has its glossary. It appears here once a model is open."
        if self._model.glossary is None:
            return "Reading…"
        return self._state.trouble or ("No entry has that." if self._state.value else _HOW_TO_START)

    def _pick_entry(self, place: int) -> None:
        self.form.show_entry(self._listed[place], editing=self._listed[place])

    def _open(self) -> None:
        (self.form.target if self.form.target.isEnabled() else self.form.source).setFocus()

    def _start_anew(self) -> None:
        self._is_from_text = False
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
                self.close_requested.emit()

    def _change(self, old: GlossaryEntry | None, new: GlossaryEntry) -> None:
        self._edit(Change((old,) if old else (), (new,)), f"Saved in the glossary: {new}.")

    def _delete(self) -> None:
        if entry := self.form.editing:
            self._edit(Change(removed=(entry,)), f"Deleted the entry that {entry}. Undo brings it back.")
            self.form.start_anew()

    def _delete_listed(self) -> None:
        listed = tuple(self._listed)
        question = f"Delete {_entries(len(listed))}? You can undo it until you close the window or change the language."
        if listed:
            ask(self, "Glossary", question, {"Delete": lambda: self._delete_all(listed)})

    def _delete_all(self, listed: tuple[GlossaryEntry, ...]) -> None:
        self._edit(Change(listed), f"Deleted {_entries(len(listed))}.")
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
