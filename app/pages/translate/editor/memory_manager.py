"""A whole translation memory: searching, correcting, importing and exporting it, and fine-tuning on it."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QPlainTextEdit, QStackedWidget, QWidget

from app.pages.translate.editor.influence_table import InfluenceTable
from app.pages.translate.editor.manager import DeleteForm, Form, NameChooser, NameForm
from app.preferences import Preferences
from app.state.bridge import Task
from app.state.document import DocumentState
from app.state.memory import MemoryState, OpenMemory
from app.state.memory_tuning import MemoryTuning
from app.state.model import ModelState
from app.widgets.files import TABLES, ask_where_to_save
from app.widgets.marked_text import MarkedTable
from app.widgets.notices import Activity, BannerStack, Notice, in_banner, in_window_terms
from app.widgets.parts import (
    ChoiceButtons,
    Section,
    button,
    check_box,
    column,
    explained,
    label,
    language_name,
    line_edit,
    menu_button,
    panel,
    readout,
    row,
    silently,
)
from app.widgets.tables import Column, Table
from engine.corpora.spec import CorpusReport, CorpusSpec
from engine.memory.entry import Entry, Languages, require_storable
from engine.service.worker import IOJob
from engine.system.errors import Failure, InputError
from engine.system.progress import Progress
from engine.text.wording import counted

_PAGE = 200
_CHARACTERS_SHOWN = 400
_COLUMNS = (
    Column("Source", stretches=True),
    Column("Translation", stretches=True),
    Column("From", tip="A confirmed translation goes before any imported one of the same source."),
)
_EXPORTS = {".tmx": "TMX", ".xlf": "XLIFF", **TABLES}
_NOT_OPEN = Failure("No memory is open.")
_VIEWS = {
    "all entries": "Search the memory.",
    "this segment": "The words that the memory influenced, and the entries that did it.",
}


class Browser(QWidget):
    def __init__(self, memory: MemoryState) -> None:
        super().__init__()
        self._memory = memory
        self._entries: list[Entry] = []
        self._offset = 0
        self.search = line_edit("Search the memory", "Search both sides", "Any part of a text, in any case.")
        self.table = Table("Entries", _COLUMNS)
        self.range = label(role="muted")
        self.newer = button("Newer", partial(self._turn, -1), "The page before.")
        self.older = button("Older", partial(self._turn, 1), "The next page.")
        self.setLayout(column(row((self.search, 1), self.range, self.newer, self.older), (self.table, 1)))
        self.searching = Task[tuple[list[Entry], int]](memory.bridge)
        self.searching.on_done(self._show)
        self.search.textChanged.connect(self._start_over)

    @property
    def entry(self) -> Entry | None:
        return None if self.table.selected is None else self._entries[self.table.selected]

    def refresh(self) -> None:
        if opened := self._memory.opened:
            self.searching.ensure(IOJob(_search, opened, self.search.text(), self._offset))
        else:
            self.searching.cancel()
            self._show(([], 0))

    def _start_over(self) -> None:
        self._offset = 0
        self.refresh()

    def _turn(self, pages: int) -> None:
        self._offset = max(0, self._offset + pages * _PAGE)
        self.refresh()

    def _show(self, page: tuple[list[Entry], int]) -> None:
        self._entries, total = page
        if self._offset and not self._entries:  # the memory has shrunk, or is another
            self._start_over()
            return
        is_searching = bool(self.search.text().strip())
        self.table.placeholder = (
            "No entry has that text." if is_searching else "Confirm a segment, or choose Manage > Import a corpus."
        )
        self.table.set_rows([_row(entry) for entry in self._entries])
        end = self._offset + len(self._entries)
        self.range.setText(f"{self._offset + 1:,} to {end:,} of {total:,}" if total else "")
        self.newer.setEnabled(self._offset > 0)
        self.older.setEnabled(end < total)


def _row(entry: Entry) -> tuple[str, ...]:
    sides = (" ".join(side[:_CHARACTERS_SHOWN].splitlines()) for side in (entry.source, entry.target))
    about = "confirmed" if entry.confirmed else "imported", entry.variety * ("-" in entry.variety), entry.context
    return *sides, ", ".join(filter(None, about))


def _search(opened: OpenMemory, text: str, offset: int, progress: Progress) -> tuple[list[Entry], int]:
    return opened.memory.search(text, opened.languages, offset=offset, limit=_PAGE)


class CorrectionForm(Form):
    def __init__(self, parent: QWidget, memory: MemoryState, entry: Entry) -> None:
        source = explained(QPlainTextEdit(entry.source, tabChangesFocus=True), "Source")
        target = explained(QPlainTextEdit(entry.target, tabChangesFocus=True), "Translation")
        super().__init__(parent, "Correct the entry", "Save", label("Source"), source, label("Translation"), target)
        self.source = source
        self.target = target
        self._memory = memory
        self._entry = entry
        self._languages = memory.languages
        self.resize(620, 320)
        target.setFocus()

    def submit(self) -> None:
        # `toPlainText` would turn a no-break space into a plain one.
        source, target = (box.document().toRawText().replace("\u2029", "\n") for box in (self.source, self.target))
        require_storable(source, target)
        entry = self._entry
        languages = self._languages
        self._memory.change(lambda memory: memory.correct(entry, source, target, languages))


class ImportForm(Form):
    def __init__(self, parent: QWidget, memory: MemoryState, start: Callable[[CorpusSpec], None]) -> None:
        from app.widgets.corpus_picker import CorpusPicker  # here, since the window starts sooner without the readers
        from engine.memory.corpus_import import pairs_to_import

        corpus = CorpusPicker(memory.bridge, "Corpus")
        corpus.pairs_of = pairs_to_import  # type: ignore[method-assign]
        super().__init__(parent, f"Import into {memory.name}", "Import", (corpus, 1))
        self.corpus = corpus
        self._start = start
        corpus.set_languages(*memory.languages)
        corpus.reading.setParent(self)
        self.finished.connect(corpus.reading.cancel)
        self.resize(720, 460)

    def submit(self) -> None:
        spec = self.corpus.spec()
        if spec is None:
            raise InputError("Choose a file first: a table, TMX, XLIFF, PO, JSON Lines, or two files of aligned lines.")
        self._start(spec)


class MemoryMenu(QWidget):
    reported = Signal(str)

    def __init__(self, memory: MemoryState) -> None:
        super().__init__()
        self._memory = memory
        self.chooser = NameChooser(memory)
        self.menu = menu_button(
            "Manage",
            "Keep several memories, such as one for each client, and exchange them with other tools.",
            {
                "New memory…": self._ask_for_a_name,
                "Import a corpus…": self._ask_what_to_import,
                "Export as TMX…": self._ask_where_to_export,
                "Delete this memory…": self._ask_whether_to_delete,
            },
        )
        self.setLayout(row(self.chooser, self.menu))
        self.importing = Task[str](memory.bridge)
        self.exporting = Task[str](memory.bridge)
        self.activity = Activity(self.importing, self.exporting, memory.deleting)
        for task in (self.importing, self.exporting):
            task.on_done(self.reported.emit)
        self.importing.on_done(self._follow_import)
        self.importing.busy_changed.connect(self._allow)

    def import_corpus(self, corpus: CorpusSpec) -> None:
        if opened := self._memory.opened:
            self.importing.start(IOJob(_import, opened, corpus))
        else:
            self.importing.refuse(_NOT_OPEN)

    def _ask_for_a_name(self) -> None:
        NameForm(self, self._memory).open()

    def _ask_what_to_import(self) -> None:
        ImportForm(self, self._memory, self.import_corpus).open()

    def _ask_whether_to_delete(self) -> None:
        DeleteForm(self, self._memory).open()

    def _ask_where_to_export(self) -> None:
        opened = self._memory.opened
        if opened is None:
            self.exporting.refuse(_NOT_OPEN)
        elif path := ask_where_to_save(self, f"{opened.name}.tmx", _EXPORTS):
            self.exporting.start(IOJob(_export, opened, path))

    def _follow_import(self, report: str) -> None:
        self._memory.update()

    def _allow(self, is_importing: bool) -> None:
        """A second import would cancel the first."""
        self.menu.setEnabled(not is_importing)


def _import(opened: OpenMemory, corpus: CorpusSpec, progress: Progress) -> str:
    report = CorpusReport()
    new = opened.memory.import_corpus(corpus, corpus.languages or opened.languages, report, progress)
    return in_window_terms(" ".join([f"New in {opened.name}: {new:,}.", *report.summary()]))


def _export(opened: OpenMemory, path: Path, progress: Progress) -> str:
    from engine.documents.exports import export_memory  # here, since the window starts sooner without it

    progress("Exporting", 0, 0)
    export_memory(opened.memory, path, opened.languages)
    return f"Saved {path}."


class TuningBar(QWidget):
    comparison_requested = Signal(object)  # with an Evaluation

    def __init__(self, model: ModelState, tuning: MemoryTuning) -> None:
        super().__init__()
        self._model = model
        self._tuning = tuning
        self.start_button = button(
            "Fine-tune",
            tuning.start,
            "Train a copy of the model on this memory, as a run on the Train page. "
            "Then both are scored on pairs that were kept back.",
        )
        self.activity = Activity(*tuning.tasks)
        self.activity.cancel_button.clicked.connect(tuning.stop)
        self.verdict = label(wrap=True)
        self.see = button("See the sentences", self._request_comparison, "Compare the two on the Evaluate page.")
        self.use = button("Use it", self._use, "Translate with the fine-tuned model.")
        layout = row((self.verdict, 1), self.see, self.use, button("Dismiss", tuning.dismiss))
        self._result = panel(in_banner(layout), "info")
        self.setLayout(column(self.activity, self._result))
        tuning.changed.connect(self._show)
        self.activity.notice.changed.connect(self._show)
        self._show()

    def _show(self) -> None:
        evaluation = self._tuning.result
        self.start_button.setEnabled(not self._tuning.busy)
        self._result.setVisible(evaluation is not None)
        self.setVisible(evaluation is not None or self._tuning.busy or bool(self.activity.notice.text))
        if evaluation:
            before, after = (system.scores.bleu for system in evaluation.systems)
            scores = f"BLEU on {len(evaluation.sources):,} pairs kept back: {before:.1f} before, {after:.1f} after."
            self.verdict.setText(" ".join([scores, *evaluation.verdicts()]))

    def _request_comparison(self) -> None:
        self.comparison_requested.emit(self._tuning.result)

    def _use(self) -> None:
        if self._tuning.result:
            tuned = self._tuning.result.systems[1].setup
            self._model.open(*tuned.models, language=tuned.target_language)


class MemoryManager(Section):
    close_requested = Signal()

    def __init__(
        self, model: ModelState, document: DocumentState, matches: MarkedTable, preferences: Preferences
    ) -> None:
        """The entry that is selected among the side panel's `matches` can be corrected or deleted too."""
        super().__init__()
        self.state = document.memory
        self.tuning = MemoryTuning(model, self.state, preferences)
        self._deleted: tuple[Entry, str, Languages] | None = None  # with its memory's name
        self.trouble = Notice("error", ("Try again", self.state.update))  # for the page to place

        self.managing = MemoryMenu(self.state)
        self._matches = matches
        self.why = InfluenceTable(model, document, self.state)
        self.browser = Browser(self.state)
        self.tuning_bar = TuningBar(model, self.tuning)
        self._tables = matches, self.why, self.browser.table
        self._views = QStackedWidget()
        self._views.addWidget(self.why)
        self._views.addWidget(self.browser)
        self.report = Notice("info", dismissible=True)
        self.deletion = Notice("info", ("Undo", self.restore))
        problems = self.managing.activity, self.tuning_bar, self.report, self.deletion
        self._add_controls()
        controls = self.view, self.correct_button, self.delete_button, self.learning, self.tuning_bar.start_button
        close = button("Close", self.close_requested.emit, "Give the room back to the text (Esc).")
        heading = row(label("Memory", "heading"), self.managing, (self.count, 1), *controls, close)
        self.setLayout(column(heading, (self._views, 1), BannerStack(*problems)))

        self.managing.reported.connect(self.report.say)
        self.managing.importing.on_failed(lambda _: self.report.clear())  # or the last report reads as this one's
        for table in (self.why, self.browser.table):
            table.opened.connect(self.correct)
        for table in self._tables:
            table.picked.connect(self._follow_pick)
            table.model().modelReset.connect(self._offer_actions)
        self.state.changed.connect(self._follow_memory)
        document.influence.changed.connect(self.refresh)
        document.changed.connect(self.refresh)

    @property
    def entry(self) -> Entry | None:
        """The selected one."""
        return self._matches.entry or (self.browser.entry if self.browser.isVisible() else self.why.entry)

    def show_selection(self) -> None:
        opened = self.state.opened
        self.count.setText(_size_of(opened.entries, opened.languages) if opened else "")
        shows_all = self.view.current == "all entries"
        self._views.setCurrentIndex(shows_all)
        (self.browser if shows_all else self.why).refresh()
        self._offer_actions()

    def correct(self) -> None:
        if entry := self.entry:
            CorrectionForm(self, self.state, entry).open()

    def delete(self) -> None:
        if entry := self.entry:
            self._deleted = entry, self.state.name, self.state.languages
            self.state.change(lambda memory: memory.delete(entry))
            self.deletion.say(f"Deleted “{entry.target[:120]}”.")

    def restore(self) -> None:
        if self._deleted:
            entry, _, languages = self._deleted
            self.state.change(lambda memory: memory.correct(entry, entry.source, entry.target, languages))
        self._forget_deletion()

    def _add_controls(self) -> None:
        self.count = readout()
        self.view = ChoiceButtons(_VIEWS)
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


def _size_of(entries: int, languages: Languages) -> str:
    pair = ", " + " to ".join(map(language_name, languages)) if all(languages) else ""
    return counted(entries, "entry", "entries") + pair
