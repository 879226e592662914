"""The line above the two sides. What correcting needs appears once a text has become a job."""

from functools import partial

from PySide6.QtCore import QTimer, Signal
from PySide6.QtWidgets import QProgressBar, QWidget

from app.pages.translate.editor.marks import UNSURE
from app.pages.translate.editor.rows import RowFilter
from app.pages.translate.examples import ENGLISH, Example, examples_for, for_encoder, words_for
from app.state.checks import Checks
from app.state.document import DocumentState
from app.state.model import ModelState
from app.widgets.parts import (
    STRETCH,
    ChoiceButtons,
    button,
    check_box,
    explained,
    label,
    language_name,
    menu_button,
    panel,
    readout,
    row,
    silently,
    tooltip,
)

_COUNT_MS = 250  # counting takes a look at every segment, so it waits for a pause
_MANY = 8  # segments; for fewer, stopping the model isn't worth a button
_FEW_SEGMENTS = 4  # more make a job, even before anybody corrects them
_VIEWS = {
    "text": "Two flowing texts, side by side (Ctrl+R switches).",
    "rows": "A row for each segment, with its state (Ctrl+R switches).",
}


class WorkProgress(QWidget):
    def __init__(self, document: DocumentState) -> None:
        super().__init__()
        self._document = document
        self.text = readout()
        self.bar = explained(QProgressBar(textVisible=False), "Confirmed segments")
        self.bar.setFixedWidth(70)
        self.stop = button("Stop", self._stop_or_go_on, "Stop translating, or go on. The selected segment always is.")
        self.setLayout(row((self.text, 1), self.stop, self.bar))
        self._soon = QTimer(self, singleShot=True, interval=_COUNT_MS)
        self._soon.timeout.connect(self.count)
        editing = document.editing
        for signal in (editing.restructured, editing.rewritten, document.drafts.arrived, document.drafts.changed):
            signal.connect(self._count_soon)
        self.count()

    def count(self) -> None:
        work = self._document.work
        drafts = self._document.drafts
        total = len(work.segments)
        confirmed = work.count_confirmed()
        waiting = drafts.count_waiting()
        is_a_job = bool(work.entries or work.is_document) and not work.is_passage
        offers_stop = waiting > (0 if drafts.is_paused else _MANY)
        if offers_stop:  # the button leaves room for one count
            self.text.setText(f"{waiting:,} waiting")
        elif is_a_job and total:
            self.text.setText(f"{confirmed:,} of {total:,} confirmed")
        else:
            self.text.setText("tinted words are unsure" * bool(total))
        self.bar.setRange(0, max(1, total))
        self.bar.setValue(confirmed)
        self.bar.setVisible(is_a_job and work.is_document)  # typed text has more controls beside it
        self.stop.setText("Go on" if drafts.is_paused else "Stop")
        self.stop.setVisible(offers_stop)

    def _count_soon(self) -> None:
        if not self._soon.isActive():
            self._soon.start()

    def _stop_or_go_on(self) -> None:
        self._document.drafts.set_paused(not self._document.drafts.is_paused)
        self.count()


class Headings(QWidget):
    open_requested = Signal()
    save_requested = Signal()
    copy_requested = Signal()
    confirm_requested = Signal()
    next_check_requested = Signal()
    example_chosen = Signal(object)

    def __init__(self, model: ModelState, document: DocumentState, checks: Checks, row_filter: RowFilter) -> None:
        super().__init__()
        self._model = model
        self._document = document
        self._checks = checks
        self._filter = row_filter
        self._wants_example = False
        self._shows_checks = True
        self._row = row((self._of_source(), 1), (self._of_translation(), 1), spacing=8)
        self.setLayout(self._row)
        checks.changed.connect(self._count_checks)
        model.changed.connect(self._follow_model)
        document.editing.restructured.connect(self._show)
        document.editing.rewritten.connect(self._show)
        self._offer(ENGLISH)

    def follow_view(self, view: str) -> None:
        self.view.buttons[view].setChecked(True)
        self._show()

    def set_shows_checks(self, shows_checks: bool) -> None:
        """Their count is needless beside the side panel."""
        self._shows_checks = shows_checks
        self._count_checks()

    def align(self, left: int, width: int) -> None:
        """Has the translation's half start at `left`, of `width` in all."""
        self._row.setStretch(0, max(1, left - self._row.spacing()))
        self._row.setStretch(1, max(1, width - left))

    def await_run_example(self) -> None:
        """The next model is a run's, which may not know the language of the present text."""
        self._wants_example = True

    def _of_source(self) -> QWidget:
        self.source_title = label("Source", "heading")
        self.unwrap = check_box(
            "Join wrapped lines",
            self._set_unwrapping,
            "Text from a PDF or a mail often has line breaks in the middle of its sentences. "
            "Joined, they are translated whole. Headings, lists and addresses stay lines of their own.",
        )
        with silently(self.unwrap):
            self.unwrap.setChecked(self._document.editing.unwraps)
        self.view = ChoiceButtons(_VIEWS)
        self.examples = menu_button("Examples", "Sentences to start from. They open apart from your own text.", {})
        opening = button("Open…", self.open_requested.emit, "Open a text or a document (Ctrl+O).")
        controls = self.unwrap, self._filter, self.view, self.examples, opening
        return panel(row(self.source_title, STRETCH, *controls))

    def _of_translation(self) -> QWidget:
        self.target_title = label("Translation", "heading")
        self.target_title.setToolTip(
            tooltip(f"The model gave a tinted word less than {UNSURE:.0%}. Alt+Down shows a word's alternatives.")
        )
        self.progress = WorkProgress(self._document)
        self.to_check = button("Checks", self.next_check_requested.emit, "Go to the next underlined place (F8).")
        self.to_check.setProperty("role", "alert")
        self.to_check.hide()
        self.confirm = button(
            "Confirm",
            self.confirm_requested.emit,
            "This segment is right: go to the next unconfirmed one (Ctrl+Enter).",
        )
        copying = button("Copy", self.copy_requested.emit, "Copy the translation (Ctrl+Shift+C).")
        saving = button("Save…", self.save_requested.emit, "Save the translation (Ctrl+S).")
        self._target_controls = panel(row((self.progress, 1), self.to_check, self.confirm, copying, saving))
        policy = self._target_controls.sizePolicy()
        policy.setRetainSizeWhenHidden(True)  # the heading stays over its box
        self._target_controls.setSizePolicy(policy)
        return panel(row(self.target_title, (self._target_controls, 1)))

    def _show(self) -> None:
        source, target = self._titles()
        self.source_title.setText(source or "Source")
        self.target_title.setText(target or "Translation")
        work = self._document.work
        translates = self._model.translates
        shows_rows = self.view.current == "rows"
        has_segments = translates and not work.is_passage
        is_a_job = shows_rows or bool(work.entries or work.origin) or len(work.segments) > _FEW_SEGMENTS
        has_lines = "\n" in self._document.text.strip()
        self.unwrap.setVisible(has_segments and has_lines and not (work.is_document or shows_rows))
        self.examples.setVisible(not (work.is_document and translates))
        self._filter.setVisible(shows_rows)
        self.view.setVisible(has_segments and is_a_job)
        self.confirm.setVisible(has_segments and is_a_job)
        self.confirm.setEnabled(self._document.segment is not None)
        self._target_controls.setVisible(translates)

    def _titles(self) -> tuple[str, str]:
        """Of what the two sides hold, which a model with another task has no say in."""
        model = self._model.current
        work = self._document.work
        if not self._model.translates:
            return "Sentence (the line at the cursor)", "Second sentence"
        if model and self._model.reads_whole and work.is_passage:
            words = words_for(self._model.task, model.card)
            return words.source, words.result
        if work.is_passage:
            return "Text", "Summary or answer"
        if model is None or self._model.reads_whole:
            return "", ""
        into = work.language if self._document.editing.mixes_languages else model.choice.language
        return language_name(model.choice.source or ""), language_name(into or "")

    def _count_checks(self) -> None:
        count = len(self._checks.findings)
        self.to_check.setText(f"{count:,} to check")
        self.to_check.setVisible(count > 0 and self._shows_checks)

    def _set_unwrapping(self) -> None:
        self._document.editing.set_unwrapping(self.unwrap.isChecked())

    def _follow_model(self) -> None:
        model = self._model.current
        assert model is not None
        self._show()
        usual = examples_for(self._model.task, model.card) if model.card.translates else for_encoder(model.mask)
        self._offer(tuple(map(Example, model.examples)) or usual)
        if self._wants_example and model.examples:
            self._document.autosave.show_example(model.examples[0])
        self._wants_example = False

    def _offer(self, examples: tuple[Example, ...]) -> None:
        menu = self.examples.menu()
        menu.clear()
        for example in examples:
            name = example.title or example.text[:90]
            menu.addAction(name.replace("&", "&&"), partial(self._choose_example, example))

    def _choose_example(self, example: Example) -> None:
        self._document.autosave.show_example(example.text)
        self.example_chosen.emit(example)
