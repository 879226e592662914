"""Opening files, and handing the translation over: to the clipboard, a file or another tool."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

from PySide6.QtCore import QObject, QTimer, Signal
from PySide6.QtGui import QGuiApplication
from PySide6.QtWidgets import QFileDialog, QMessageBox, QWidget

from app.pages.translate.editor.work_list import WorkList
from app.preferences import Preferences
from app.state.bridge import Task
from app.state.document import DocumentState
from app.state.model import ModelState
from app.widgets.files import TABLES, ask_where_to_save, attempt
from app.widgets.notices import Activity, Notice
from app.widgets.parts import ask, language_name
from engine.documents.inline_tags import tag_problem
from engine.documents.work import Work
from engine.formats import format_name
from engine.service import requests
from engine.service.worker import IOJob, Priority
from engine.system.progress import Progress
from engine.text.tags import without_tags
from engine.text.wording import counted

_TEXT = {".txt": "Text"}
_EXPORTS = {".xlf": "XLIFF", ".tmx": "TMX", **TABLES}
_WARNINGS_LISTED = 1000


class _Saved(NamedTuple):
    output: Path
    warnings: Sequence[str] = ()


class Files(QObject):
    announced = Signal(str)

    def __init__(self, model: ModelState, document: DocumentState, preferences: Preferences, page: QWidget) -> None:
        super().__init__(page)
        self._model = model
        self._document = document
        self._preferences = preferences
        self._page = page
        self.question: QMessageBox | None = None  # while it is open
        self.closing: QMessageBox | None = None
        self._gives_up = False
        self._closes_once_written = False
        self._awaited: Callable[[], None] | None = None
        self.writing = Task[_Saved](model.bridge)
        self.translating = Task[requests.TranslatedFile](model.bridge, Priority.BACKGROUND)
        self.activity = Activity(
            document.autosave.opening, document.autosave.taking_over, self.writing, self.translating
        )
        self.report = Notice("warning", dismissible=True)
        self.writing.on_done(self._announce_saved)
        self.writing.busy_changed.connect(self._follow_writing)
        self.translating.on_done(self._announce_saved)
        document.autosave.passed_over.connect(self.report.say)
        document.memory.refused.connect(self.report.say)
        document.autosave.changed.connect(self.report.clear)
        document.drafts.arrived.connect(self._go_on_if_finished)

    def ask_to_open(self) -> None:
        if file := QFileDialog.getOpenFileName(self._page, "Open a text or a document")[0]:
            self._document.autosave.open_file(Path(file))

    def list_works(self) -> None:
        WorkList(self._page, self._document.autosave, self._model.bridge).open()

    def may_close(self) -> bool:
        """Saves everything. If that fails it asks, and the window closes if it is told to while the question stands."""
        if self.writing.busy and not self._closes_once_written:  # as after Ctrl+S, Ctrl+Q. A second try doesn't wait
            self._closes_once_written = True
            return False
        problems = self._document.save()
        if not problems or self.closing or self._gives_up:
            return True
        answers = {"Try again": self._close_soon}  # once this question is gone
        if self._document.autosave.trouble:
            answers["Save a copy elsewhere…"] = self._ask_where_to_copy
        answers["Close and lose it"] = self._close_anyway
        box = self.closing = ask(self._page, "Close", "\n\n".join(problems), answers)
        box.setInformativeText("If you close now, that is lost. Beamscope keeps trying for as long as it is open.")
        box.finished.connect(self._forget_closing)
        return False

    def copy(self) -> None:
        self._hand_over("Copy", self._copy)

    def ask_to_save(self) -> None:
        self._hand_over("Save", self._ask_where_to_save)

    def ask_to_export(self) -> None:
        self._hand_over("Export", self._ask_where_to_export)

    def ask_to_translate_file(self) -> None:
        file = QFileDialog.getOpenFileName(self._page, "Choose a text or a document to translate")[0]
        if not file:
            return
        source = Path(file)
        kinds = {source.suffix: "The same format"} if format_name(source) else _TEXT
        suggestion = source.with_name(f"{source.stem}.translated{next(iter(kinds))}")
        if output := ask_where_to_save(self._page, str(suggestion), kinds):
            self.translate_file(source, output)

    def translate_file(self, source: Path, output: Path) -> None:
        if self._model.current is None:
            self.activity.notice.say("No model is open yet.")
            return
        options = self._model.plain_options
        self.translating.start(
            requests.TranslateFile(self._model.current.choice, source, output, options, self._preferences.encoding)
        )

    @property
    def _language(self) -> str:
        """That of what a person wrote, else the model's."""
        work = self._document.work
        model = self._model.current
        return (work.language if work.entries else "") or (model.choice.language if model else "") or ""

    def _follow_writing(self) -> None:
        """A failure, or a place to check, keeps the window open."""
        result = self.writing.result
        if self._closes_once_written and result and not result.warnings:
            self._close_soon()
        self._closes_once_written = False

    def _forget_closing(self) -> None:
        self.closing = None

    def _close_soon(self) -> None:
        QTimer.singleShot(0, self._page.window(), self._page.window().close)

    def _close_anyway(self) -> None:
        self._gives_up = True
        self._page.window().close()

    def _ask_where_to_copy(self) -> None:
        folder = QFileDialog.getExistingDirectory(self._page, "Choose a folder on another disk")
        if folder and attempt(self.activity.notice, partial(self._document.autosave.save_copies, Path(folder))):
            self.report.say(f"A copy of your work is in {folder}. File > Open takes it up again.")

    def _hand_over(self, verb: str, action: Callable[[], None]) -> None:
        """Asks first if the translation is stale or unfinished."""
        self._document.editing.catch_up()
        if not self._document.work.segments:
            self.announced.emit(f"There is no translation to {verb.lower()}.")
        elif doubts := self._doubts():
            self._ask(verb, doubts, action)
        else:
            action()

    def _doubts(self) -> list[str]:
        work = self._document.work
        written = [each for each in work.segments if each.id in work.entries]
        broken = [each for each in written if work.is_document and tag_problem(each.source, work.text_or_source(each))]
        drafted = sum(each.is_prose and each.id not in work.entries for each in work.segments)
        counts = {
            "The model has yet to translate {}. They keep an earlier translation, or the source.": (
                self._document.drafts.count_waiting()
            ),
            "The source of {} has changed since you wrote the translation.": sum(map(work.has_changed_source, written)),
            "The translation of {} is empty.": sum(not work.text_or_source(each).strip() for each in written),
            "The tags of {} are incomplete. A missing one goes to the end.": len(broken),
            f"The translation is in {language_name(work.language)}, but the model wrote {{}} in another language.": (
                drafted * self._document.editing.mixes_languages
            ),
        }
        return [doubt.format(counted(count, "segment")) for doubt, count in counts.items() if count]

    def _ask(self, verb: str, doubts: list[str], action: Callable[[], None]) -> None:
        box = self.question = ask(self._page, verb, "\n\n".join(doubts), {f"{verb} as it is": action})
        drafts = self._document.drafts
        if len(doubts) == 1 and drafts.count_waiting() and drafts.busy and not drafts.is_paused:
            box.setInformativeText(f"If you wait, Beamscope will {verb.lower()} it as soon as it is whole.")
            self._awaited = action
        box.finished.connect(self._forget_question)

    def _forget_question(self) -> None:
        self.question = None
        self._awaited = None

    def _go_on_if_finished(self) -> None:
        if self.question and self._awaited:
            action = self._awaited
            if doubts := self._doubts():
                self.question.setText("\n\n".join(doubts))
            else:
                self.question.close()
                action()

    def _copy(self) -> None:
        work = self._document.work
        text = work.translation()
        QGuiApplication.clipboard().setText(without_tags(text) if work.is_document else text)
        self.announced.emit("Copied the translation.")

    def _suggested(self, suffix: str) -> str:
        origin = self._document.work.origin
        if origin is None:
            return "translation"
        source = Path(origin.path)
        mark = "translated" if source.stem.endswith(f".{self._language}") else self._language or "translated"
        return str(source.with_name(f"{source.stem}.{mark}{suffix}"))

    def _ask_where_to_save(self) -> None:
        work = self._document.work
        kinds = {Path(work.origin.path).suffix: "The same format"} if work.origin and work.is_document else _TEXT
        if path := ask_where_to_save(self._page, self._suggested(next(iter(kinds))), kinds):
            self.writing.start(IOJob(_save, self._document.work.snapshot(), path, self._language))

    def _ask_where_to_export(self) -> None:
        if path := ask_where_to_save(self._page, self._suggested(""), _EXPORTS):
            work = self._document.work
            source = (work.source_language if work.entries else "") or self._model.source_language
            self.writing.start(IOJob(_export, work.snapshot(), path, (source, self._language)))

    def _announce_saved(self, result: _Saved | requests.TranslatedFile) -> None:
        self.announced.emit(f"Saved {result.output}.")
        message = f"Saved {result.output}, with {counted(len(result.warnings), 'place')} to check."
        self.report.say(message * bool(result.warnings), "\n".join(result.warnings[:_WARNINGS_LISTED]))


def _save(work: Work, path: Path, language: str, progress: Progress) -> _Saved:
    from engine.documents.finishing import write_translation  # here, since the window starts sooner without it

    progress("Saving", 0, 0)
    return _Saved(path, write_translation(work, path, language))


def _export(work: Work, path: Path, languages: tuple[str, str], progress: Progress) -> _Saved:
    from engine.documents.finishing import export

    progress("Exporting", 0, 0)
    export(work, path, *languages)
    return _Saved(path)
