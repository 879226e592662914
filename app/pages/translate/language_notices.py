"""Lines that say when the languages in use may not be those that the user means."""

from functools import partial

from PySide6.QtCore import QTimer, Signal

from app.state.bridge import Task
from app.state.document import DocumentState
from app.state.model import ModelState
from app.widgets.notices import Notice
from app.widgets.parts import language_name
from engine.service.worker import IOJob
from engine.system.progress import Progress
from engine.text.identifying import SAMPLE_CHARACTERS, other_language, source_warning

_PAUSE_MS = 700


class OtherSourceNotice(Notice):
    """The text is plainly not in the source language."""

    choice_requested = Signal(str)  # with the text's language

    def __init__(self, model: ModelState, document: DocumentState) -> None:
        super().__init__("warning", ("Choose languages…", self._request))
        self._model = model
        self._document = document
        self._found = ""
        self._asked = "", ""
        self._identifying = Task[str | None](model.bridge)
        self._identifying.on_done(self._show)
        self._pause = QTimer(self, singleShot=True, interval=_PAUSE_MS)
        self._pause.timeout.connect(self._identify)
        model.changed.connect(self._start_over)
        document.editing.restructured.connect(self._pause.start)
        document.autosave.changed.connect(self._start_over)

    def _start_over(self) -> None:
        self._identifying.cancel()
        self._asked = "", ""
        self.clear()
        self._pause.start()

    def _identify(self) -> None:
        model = self._model.current
        expected = model.choice.source if model and model.card.translates and not self._model.reads_whole else None
        asked = self._document.text[:SAMPLE_CHARACTERS], expected or ""
        if asked != self._asked:
            self._asked = asked
            self._identifying.start(IOJob(partial(_other_language, *asked)))

    def _show(self, found: str | None) -> None:
        self._found = found or ""
        self.say(source_warning(found, self._asked[1]) if found else "")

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
