"""The lines above and below the text that are about the model: its languages, prompt, heads, and step of training."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from PySide6.QtCore import QTimer, Signal
from PySide6.QtWidgets import QFrame, QWidget

from app.preferences import Preferences
from app.state.bridge import Task
from app.state.document import DocumentState
from app.state.inspection import InspectionState
from app.state.model import ModelState
from app.widgets.notices import Notice, in_banner
from app.widgets.parts import button, combo_box, label, language_name, line_edit, row, silently, slider
from engine.documents.work import Work
from engine.runs.run import Run
from engine.service import requests
from engine.service.requests import ModelChoice, OpenModel
from engine.service.worker import IOJob
from engine.system.errors import Failure, SettingError
from engine.system.progress import Progress
from engine.text.identifying import SAMPLE_CHARACTERS, other_language, source_warning
from engine.text.template import TEXT
from engine.text.wording import counted
from engine.translation.tasks import TaskChoice

if TYPE_CHECKING:  # the window starts sooner without it
    from engine.evaluation.report import Evaluation
    from engine.search.results import Candidate
    from engine.translation.results import Sentence

_PAUSE_MS = 700
_LONGEST_SHOWN = 600  # characters of a sentence
_FRAME_MS = 350
_LINE_BREAK = "\\n"
_FORMALITIES = {"": "Any address", "formal": "Formal", "informal": "Informal"}
_PROMPT_TIP = (
    f"What the model is given. {TEXT} stands for your text, and {_LINE_BREAK} for a line break. Enter applies it. "
    "A chat model gets it as the user's turn. Try: Answer this question: {text}"
)


class OtherSourceNotice(Notice):
    """The text is plainly not in the source language."""

    choice_requested = Signal(str)  # with the text's language

    def __init__(self, model: ModelState, document: DocumentState) -> None:
        super().__init__("warning", ("Choose languages…", self._request))
        self._model = model
        self._document = document
        self._found = ""
        self._identifying = Task[str | None](model.bridge)
        self._identifying.on_done(self._show)
        self._pause = QTimer(self, singleShot=True, interval=_PAUSE_MS)
        self._pause.timeout.connect(self._identify)
        model.changed.connect(self._start_over)
        document.editing.restructured.connect(self._pause.start)
        document.autosave.changed.connect(self._start_over)

    def _start_over(self) -> None:
        self._identifying.cancel()
        self.clear()
        self._pause.start()

    def _identify(self) -> None:
        model = self._model.current
        expected = model.choice.source if model and model.card.translates and not self._model.reads_whole else None
        self._identifying.ensure(IOJob(_other_language, self._document.text[:SAMPLE_CHARACTERS], expected or ""))

    def _show(self, found: str | None) -> None:
        self._found = found or ""
        self.say(source_warning(found, self._model.source_language) if found else "")

    def _request(self) -> None:
        self.choice_requested.emit(self._found)


def _other_language(text: str, expected: str, progress: Progress) -> str | None:
    return other_language(text, expected)


class ArbitraryTargetNotice(Notice):
    """A model with many target languages and no default one was opened without a choice."""

    choice_requested = Signal()

    def __init__(self, model: ModelState) -> None:
        super().__init__("warning", ("Choose languages…", self._request))
        self._model = model
        model.changed.connect(self._show)

    def _show(self) -> None:
        model = self._model.current
        if model is None or not model.has_arbitrary_target:
            self.clear()
            return
        self.say(
            f"{model.name} translates into {len(model.card.prompts)} languages, and none was chosen. "
            f"Until you choose, it writes the first of them, {language_name(model.choice.language or '')}."
        )

    def _request(self) -> None:
        self.choice_requested.emit()


class ScoredNotice(Notice):
    """It lends the page the model that was scored, and gives the person's own back with their text."""

    def __init__(self, model: ModelState, document: DocumentState, preferences: Preferences) -> None:
        super().__init__("info")
        self._model = model
        self._document = document
        self._preferences = preferences
        self._work: Work | None = None
        self._message = ""
        self._scored = ""
        self._own: OpenModel | None = None  # while another is lent
        self._lent: tuple[str, ...] = ()
        document.autosave.changed.connect(self._follow_work)
        document.changed.connect(self._show)
        model.changed.connect(self._keep_own_for_next_launch)

    def show_sentence(self, evaluation: "Evaluation", line: int, place: int) -> None:
        system = evaluation.everyone[place]
        setup = system.setup
        references = (each[line][:_LONGEST_SHOWN] for each in (evaluation.references, *evaluation.more_references))
        title = f"Line {line + 1:,} as it was scored: {evaluation.names[place]}, chrF {system.sentence_chrf[line]:.1f}."
        if not setup.models:
            title += " The views show how the model in use reads it."
        self._message = "\n".join([title, *(f"Reference: {each}" for each in references)])
        self._scored = system.translations[line]
        self._work = Work.of_one_pair(evaluation.sources[line], self._scored)
        self._work.language = setup.target_language
        self._work.source_language = setup.source_language
        self._document.autosave.show_apart(self._work)
        if setup.models:
            task = TaskChoice("translate", setup.prompt)
            self._lend(ModelChoice(setup.models, setup.target_language, source=setup.source_language, task=task))
        else:
            self._give_back()

    @property
    def _is_lending(self) -> bool:
        """Not once the person has chosen another model."""
        current = self._model.current
        return self._own is not None and (self._model.busy or (current and current.choice.models) == self._lent)

    def _lend(self, scored: ModelChoice) -> None:
        if self._model.current and not self._is_lending:
            self._own = self._model.current
        self._lent = scored.models
        self._open(scored)

    def _give_back(self) -> None:
        if self._own and self._is_lending:
            self._open(self._own.choice)
        self._own = None

    def _keep_own_for_next_launch(self) -> None:
        if self._own and self._is_lending:
            self._preferences.note_model(self._own)

    def _follow_work(self) -> None:
        self._show()
        if self._document.work is not self._work:
            self._give_back()

    def _show(self) -> None:
        work = self._document.work
        if work is not self._work:
            self.clear()
        elif work.translation() == self._scored:
            self.say(self._message)
        else:  # somebody has changed it
            self.say(f"{self._message}\nWhat was scored: {self._scored[:_LONGEST_SHOWN]}")

    def _open(self, choice: ModelChoice) -> None:
        current = self._model.current
        if self._model.busy or current is None or _essence(current.choice) != _essence(choice):
            self._model.open(
                *choice.models, language=choice.language, source=choice.source, task=choice.task, via=choice.via or ""
            )


def _essence(choice: ModelChoice) -> object:
    task = replace(choice.task, name=choice.task.name or "translate")
    return choice.models, choice.via, choice.language, choice.source, task


class HeadsOff(Notice):
    def __init__(self, model: ModelState, document: DocumentState) -> None:
        super().__init__("warning", ("Restore all heads", self.restore))
        self._model = model
        self._document = document
        self._original = ""
        self._asking = Task[requests.Translated](model.bridge)
        model.follow(self._asking)
        self._asking.on_done(self._take)
        model.options_changed.connect(self._show)
        document.changed.connect(self._show)

    def restore(self) -> None:
        self._model.set_options(heads_off=frozenset())

    def _show(self) -> None:
        options = self._model.options
        sentence = self._document.sentence
        if not options.heads_off:
            self.clear()
            return
        count = len(options.heads_off)
        message = f"{counted(count, 'head is', 'heads are')} switched off."
        segment = self._document.segment
        if self._model.current and segment and sentence and (best := _best_decoded(sentence)):
            request = self._document.drafts.request_for(segment, self._document.prefix)
            request = replace(request, texts=(sentence.source.text,), options=replace(options, heads_off=frozenset()))
            if self._asking.ensure(request):
                self._original = ""
            message += f" The best score is now {best.score:.3f}. {self._original}"
        self.say(message)

    def _take(self, result: requests.Translated) -> None:
        if best := _best_decoded(result.translations[0].sentences[0]):
            self._original = f"With every head, it is {best.score:.3f}: {best.text[:300]}"
        self._show()


def _best_decoded(sentence: "Sentence") -> "Candidate | None":
    """A memory's match has no tokens, and no head bears on it."""
    return next((each for each in sentence.candidates if each.tokens.ids), None)


class Timeline(QFrame):
    def __init__(self, model: ModelState, inspection: InspectionState) -> None:
        super().__init__()
        self.setProperty("role", "info")
        self._model = model
        self._inspection = inspection
        self._history: list[tuple[int, Path]] = []
        self.slider = slider("Training step", "Move through the run, and watch the heads form.")
        self.play = button("Play", self._toggle, "Step through the run from here.")
        self._step = label()
        self._step.setMinimumWidth(110)
        self.setLayout(
            in_banner(row(label("Over training", "heading"), self.play, (self.slider, 1), self._step, spacing=10))
        )
        self._timer = QTimer(self, interval=_FRAME_MS)
        self._timer.timeout.connect(self._advance)
        self.slider.valueChanged.connect(self._open)
        model.changed.connect(self._show)
        model.loading_ended.connect(self._show)
        model.loading.on_failed(self._note_failure)
        model.fetching.on_failed(self._note_failure)
        self.hide()

    def _show(self) -> None:
        model = self._model.current
        if model is None:
            return
        self._history = list(Run(model.run).history().items()) if model.run and len(model.choice.models) == 1 else []
        names = [folder.name for _, folder in self._history]
        name = Path(model.choice.models[0]).name
        self.setVisible(name in names)
        if name in names:
            with silently(self.slider):
                self.slider.setRange(0, len(names) - 1)
                self.slider.setValue(names.index(name))
            self._step.setText(f"step {self._history[names.index(name)][0]:,}")
        else:
            self._pause()

    def _note_failure(self, failure: Failure) -> None:
        self._pause()

    def _pause(self) -> None:
        if self._timer.isActive():
            self._toggle()

    def _open(self, index: int) -> None:
        self._step.setText(f"step {self._history[index][0]:,}")
        self._model.open(str(self._history[index][1]))

    def _toggle(self) -> None:
        if self._timer.isActive():
            self._timer.stop()
        else:
            self._timer.start()
            if self.slider.value() == self.slider.maximum():
                self.slider.setValue(0)
        self.play.setText("Pause" if self._timer.isActive() else "Play")

    def _advance(self) -> None:
        if self.slider.value() == self.slider.maximum():
            self._toggle()
        elif not self._inspection.busy:  # wait until this step is on screen
            self.slider.setValue(self.slider.value() + 1)


class PromptBar(QWidget):
    def __init__(self, model: ModelState) -> None:
        super().__init__()
        self._model = model
        self._shown = ""
        self.prompt = line_edit("Prompt", TEXT, _PROMPT_TIP)
        self.problem = label(f"Add {TEXT} where your text goes.", "error")
        self.problem.setContentsMargins(6, 0, 6, 0)
        self.reset = button("Reset", self._reset, "Back to the task's own prompt.")
        self.formality = combo_box("Formality", "How the translation addresses its reader.", _FORMALITIES)
        parts = label("Prompt", "heading"), (self.prompt, 1), self.problem, self.formality, self.reset
        self.setLayout(row(*parts, spacing=8))
        self.formality.activated.connect(self._set_formality)
        self.prompt.editingFinished.connect(self._apply)
        self.prompt.textEdited.connect(self.problem.hide)
        model.changed.connect(self._show)
        self.hide()

    def _show(self) -> None:
        model = self._model.current
        assert model is not None
        choice = model.choice
        self.setVisible(model.card.config.decoder_only or self._model.reads_whole)
        if not self.isHidden():
            template = choice.task.template_for(model.card, choice.source or "", choice.language or "")
            self._shown = template.prompt.replace("\n", _LINE_BREAK)
            self.prompt.setText(self._shown)
            self.formality.setVisible("formality" in self._model.prompt_takes)
            self.formality.setCurrentIndex(self.formality.findData(choice.task.formality or ""))
            self.problem.hide()
            self.reset.setEnabled(choice.task.prompt is not None)

    def _apply(self) -> None:
        typed = self.prompt.text()
        if typed == self._shown:
            return
        try:
            self._model.set_task(TaskChoice(self._model.task, typed.replace(_LINE_BREAK, "\n") or None))
        except SettingError:
            self.problem.show()

    def _set_formality(self) -> None:
        self._model.set_task(TaskChoice(self._model.task, None, self.formality.currentData() or None))

    def _reset(self) -> None:
        self._model.set_task(TaskChoice(self._model.task))
