"""Puts the window together. The pages do the work."""

import gc
import sys
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from PySide6.QtCore import QByteArray, Qt, QTimer
from PySide6.QtGui import QCloseEvent, QIcon
from PySide6.QtWidgets import QMainWindow, QSplitter, QStackedWidget, QStatusBar, QTabBar, QWidget

from app.pages.translate.page import TranslatePage
from app.preferences import Preferences, ThemeName, still_there
from app.shell.language_chooser import LanguageChooser
from app.shell.menus import Menus
from app.shell.model_bar import ModelBar
from app.shell.server_switch import ServerSwitch
from app.shell.tour import Tour
from app.state.bridge import Bridge
from app.state.document import DocumentState
from app.state.inspection import InspectionState
from app.state.library import Library
from app.state.model import ModelState
from app.state.runs import Runs, status_of
from app.widgets.notices import Activity
from app.widgets.parts import STRETCH, column, explained, label, panel, readout, row
from app.widgets.theme import Theme
from engine.models.config import Head
from engine.store.locate import STARTER_NAME
from engine.system.errors import BeamscopeError, failure_of
from engine.system.runtime import Runtime
from engine.text.languages import language_code
from resources import ICON

if TYPE_CHECKING:
    from app.pages.evaluate.page import EvaluatePage
    from app.pages.models import ModelsPage
    from app.pages.study.page import StudyPage
    from app.pages.train.page import TrainPage
    from engine.evaluation.report import Evaluation

PAGES = "translate", "study", "train", "evaluate", "models"
Page = TypeVar("Page", bound=QWidget)
_CLOSE_SECONDS = 0.5
_MESSAGE_MS = 8000
_COLLECT_MS = 1000


class MainWindow(QMainWindow):
    def __init__(self, runtime: Runtime, preferences: Preferences) -> None:
        super().__init__()
        self.preferences = preferences
        self._saved = preferences.model_copy(deep=True)
        self.bridge = Bridge(runtime, self)
        self.runs = Runs(self)
        self.model = ModelState(self.bridge, preferences)
        self.document = DocumentState(self.model, preferences)
        self.inspection = InspectionState(self.model, self.document)
        self.library = Library(self.model, preferences)
        self.closed_cleanly = False

        self.page_bar = explained(QTabBar(drawBase=False, expanding=False, usesScrollButtons=False), "Pages")
        self.page_bar.setObjectName("pages")
        for name in PAGES:
            self.page_bar.addTab(name.title())
        self.model_bar = ModelBar(self.model, self.library)
        self.status = StatusBar(self.model, self.document, self.runs)
        self.loading = Activity(self.model.fetching, self.model.loading)
        self.tuning = Activity(self.model.compiling)
        self.model.tuning.on_failed(self.tuning.notice.fail)
        self._pages = QStackedWidget()
        # Loading shows below the pages, so that the text box never jumps while someone types.
        top = row(self.page_bar, STRETCH, self.model_bar)
        layout = column(top, (self._pages, 1), self.loading, self.tuning, spacing=8)
        layout.setContentsMargins(10, 2, 10, 2)
        self.setCentralWidget(panel(layout))
        self.setStatusBar(self.status)
        self.translate = self._adopt(
            TranslatePage(self.model, self.document, self.inspection, self.library, preferences)
        )
        top.addWidget(self.translate.modes)
        self.tour = Tour(
            self.model,
            self.document,
            self.inspection,
            self.translate,
            self.show_page,
            lambda: self.train,
            lambda: self.evaluate,
        )
        layout.insertWidget(2, self.tour)
        self.menus = Menus(
            self.model, self.document, preferences, self.translate, self.page_bar, self.model_bar.search, self.tour
        )
        self.setMenuBar(self.menus)
        self.serving = ServerSwitch(self.bridge, self.model, self.loading.notice)
        self.menus.add_to_file(self.serving.action)
        self.status.addPermanentWidget(self.serving.address)
        # Last, since Qt works out a styled widget's look anew each time it is put into a parent.
        self.theme = Theme(preferences.theme, self)

        self.menus.theme_chosen.connect(self.choose_theme)
        self.page_bar.currentChanged.connect(self._turn_to)
        self.model_bar.more_requested.connect(self._show_models)
        self.model_bar.languages_requested.connect(self.choose_languages)
        self.translate.other_source.choice_requested.connect(self._choose_languages_from)
        self.translate.arbitrary_target.choice_requested.connect(self.choose_languages)
        self.translate.language.choice_requested.connect(self._choose_pair)
        self.translate.modes.chosen.connect(self._show_translate)
        self.translate.inspector.built.connect(self._restore_sizes)
        self.translate.announced.connect(self.status.announce)
        self.translate.memory.tuning_bar.comparison_requested.connect(self._show_evaluation)
        self.translate.better_model.explained.connect(self.loading.notice.clear)
        self.translate.better_model.answered.connect(self._note_welcomed)
        self.translate.better_model.more_requested.connect(self._choose_pair)
        self.document.autosave.opening.busy_changed.connect(self._show_translate)
        self.translate.files.translating.busy_changed.connect(self._show_translate)
        self.document.autosave.saved.connect(self._save)
        self.theme.changed.connect(self.translate.editors.restyle)
        self.document.autosave.changed.connect(self._show_title)
        self._show_title()
        self.setWindowIcon(QIcon(str(ICON)))
        self.resize(1280, 800)
        self.restoreGeometry(QByteArray.fromBase64(preferences.geometry.encode()))
        self._reopening_problem = self.document.autosave.reopen()
        self.translate.editors.focus()

    # The other pages are built when first shown: their plots take longer to import than the rest to start.
    @cached_property
    def train(self) -> "TrainPage":
        from app.pages.train.page import TrainPage

        page = self._adopt(TrainPage(self.bridge, self.library, self.runs))
        page.models_chosen.connect(self._translate_with_run)
        page.compare_requested.connect(self._compare_run)
        page.announced.connect(self.status.announce)
        self.theme.changed.connect(page.restyle)
        return page

    @cached_property
    def study(self) -> "StudyPage":
        from app.pages.study.page import StudyPage

        page = self._adopt(StudyPage(self.model))
        page.sentence_opened.connect(self._inspect_sentence)
        return page

    @cached_property
    def evaluate(self) -> "EvaluatePage":
        from app.pages.evaluate.page import EvaluatePage

        page = self._adopt(EvaluatePage(self.model, self.library, self.runs))
        page.sentence_opened.connect(self._open_sentence)
        self.theme.changed.connect(page.restyle)
        return page

    @cached_property
    def models(self) -> "ModelsPage":
        from app.pages.models import ModelsPage

        page = self._adopt(ModelsPage(self.model, self.library))
        page.models_chosen.connect(self.translate_with)
        page.announced.connect(self.status.announce)
        page.languages_requested.connect(self.choose_languages)
        return page

    def begin(self, models: tuple[str, ...], run: Path | None, problem: str) -> None:
        """Open what the command line named, or else the last models. `problem` is a message from the start-up."""
        self.library.refresh()
        remembered, gone = still_there(self.preferences.models)
        source = None if models or gone else self.preferences.source_language
        task = None if models or gone else self.preferences.last_task()
        via = self.preferences.via if not models and remembered == self.preferences.models else None
        self.model.open(*(models or remembered), language=self.preferences.language, source=source, task=task, via=via)
        self.translate.files.activity.notice.say(problem or self._reopening_problem or ("" if models else gone))
        if not (self.preferences.welcomed or models) and remembered == (STARTER_NAME,):
            self.translate.better_model.welcome()
        if run:
            self.show_page("train")
            self.train.open_run(run)

    def show_error(self, error: BaseException) -> None:
        """One that nothing else caught."""
        self.loading.notice.fail(failure_of(error))

    def show_page(self, name: str) -> None:
        self.page_bar.setCurrentIndex(PAGES.index(name))

    def choose_languages(self) -> None:
        self._choose_languages_from(self.model.source_language)

    def choose_theme(self, name: ThemeName) -> None:
        self.preferences.theme = name
        self.theme.choose(name)

    def translate_with(self, models: Sequence[Path | str]) -> None:
        self.model.open(*map(str, models))
        self.show_page("translate")

    def closeEvent(self, event: QCloseEvent) -> None:
        if not self.translate.files.may_close():
            event.ignore()
            return
        self.runs.stop()
        self.serving.action.setChecked(False)
        self.preferences.geometry = bytes(self.saveGeometry().toBase64().data()).decode()
        self.translate.room.give_back()  # only the person's own sizes are remembered
        self.preferences.splitters |= {
            each.objectName(): each.sizes() for each in self.findChildren(QSplitter) if all(each.sizes())
        }
        self.document.close()
        self.hide()
        self.closed_cleanly = self.bridge.close(_CLOSE_SECONDS)

    def _show_title(self) -> None:
        origin = self.document.work.origin
        name = Path(origin.path).name.replace("[*]", "[*][*]") if origin else ""  # Qt reads a single one as a mark
        self.setWindowTitle(f"{name} — Beamscope" if name else "Beamscope")

    def _adopt(self, page: Page) -> Page:
        self._pages.addWidget(page)
        self._restore_sizes(page)
        return page

    def _restore_sizes(self, part: QWidget) -> None:
        for each in part.findChildren(QSplitter):
            sizes = self.preferences.splitters.get(each.objectName(), [])
            if len(sizes) == each.count():
                each.setSizes(sizes)

    def _turn_to(self, index: int) -> None:
        self._pages.setCurrentWidget(getattr(self, PAGES[index]))
        self.translate.modes.set_lit(PAGES[index] == "translate")

    def _choose_languages_from(self, source: str) -> None:
        model = self.model.current
        target = (model.choice.language or "") if model and not model.has_arbitrary_target else ""
        if language_code(source) == language_code(target):  # the text is in the target language
            target = self.model.source_language
        self._choose_pair(source, target)

    def _choose_pair(self, source: str, target: str) -> None:
        chooser = LanguageChooser(self.model, self.library, self)
        chooser.accepted.connect(self._show_languages_chosen)
        chooser.open()
        chooser.show_pair(source, target)

    def _note_welcomed(self) -> None:
        self.preferences.welcomed = True

    def _show_languages_chosen(self) -> None:
        if PAGES[self.page_bar.currentIndex()] == "models":
            self.show_page("translate")

    def _show_models(self) -> None:
        self.show_page("models")

    def _show_translate(self, wanted: object) -> None:
        if wanted:
            self.show_page("translate")

    def _translate_with_run(self, folders: Sequence[Path]) -> None:
        self.translate.editors.headings.await_run_example()
        self.translate_with(folders)

    def _inspect_sentence(self, text: str, head: Head | None) -> None:
        """As an example, so that the person's own text is kept."""
        self.show_page("translate")
        self.document.autosave.show_example(text)
        self.translate.inspect("attention")
        if head:
            self.inspection.set_view(kind=head.kind, layer=head.layer, head=head.head)

    def _open_sentence(self, evaluation: "Evaluation", line: int, system: int) -> None:
        self.show_page("translate")
        self.translate.scored.show_sentence(evaluation, line, system)
        self.translate.editors.focus()

    def _compare_run(self, folder: Path) -> None:
        self.show_page("evaluate")
        self.evaluate.compare_run(folder)

    def _show_evaluation(self, result: "Evaluation") -> None:
        self.show_page("evaluate")
        self.evaluate.show_result(result)

    def _save(self) -> None:
        if self.preferences != self._saved:
            self._saved = self.preferences.model_copy(deep=True)
            try:
                self.preferences.save()
            except (BeamscopeError, OSError) as error:
                self.status.announce(f"Your settings aren't being saved. {failure_of(error).message}")


class StatusBar(QStatusBar):
    def __init__(self, model: ModelState, document: DocumentState, runs: Runs) -> None:
        super().__init__(sizeGripEnabled=False)
        self._model = model
        self._document = document
        self._runs = runs
        self.engine = readout()
        self.training = label(role="muted")
        self.setContentsMargins(10, 0, 10, 2)
        self.addWidget(self.engine, 1)
        self.addPermanentWidget(self.training)
        document.changed.connect(self._show_engine)
        model.tuned.connect(self._show_engine)
        runs.updated.connect(self._show_runs)
        runs.listed.connect(self._show_runs)

    def announce(self, message: str) -> None:
        self.showMessage(message, _MESSAGE_MS)

    def _show_engine(self) -> None:
        model = self._model.current
        if model is None:
            return
        parts = [f"{model.device}, {model.precision}"]
        if self._document.sentence and self._document.drafts.seconds and not self._document.busy:
            parts.append(f"{self._document.drafts.seconds * 1000:,.0f} ms")
        if self._document.drafts.slowdown:
            parts.append(self._document.drafts.slowdown)
        if model.choice.models == (STARTER_NAME,):
            parts.append(
                "The starter model knows short, everyday sentences. "
                "For real work, choose Other languages in the top bar."
            )
        self.engine.setText("  ·  ".join(parts))

    def _show_runs(self) -> None:
        active = [monitor for monitor in self._runs.monitors.values() if monitor.is_active]
        self.training.setText("    ".join(f"run “{monitor.run.name}”: {status_of(monitor)}" for monitor in active[:2]))


def share_interpreter(window: MainWindow) -> None:
    # Each call into Qt gives up the interpreter's lock, and by default the worker would then keep it for 5 ms.
    sys.setswitchinterval(0.0005)
    # A garbage collection on the worker's thread could destroy Qt objects there, so this thread does them all.
    gc.disable()
    collector = QTimer(window, interval=_COLLECT_MS)
    collector.timeout.connect(_collect)
    collector.start()
    # torch's import leaves a great many lasting objects, and walking through them would drop frames.
    window.model.changed.connect(gc.freeze, Qt.ConnectionType.SingleShotConnection)


def _collect() -> None:
    """The oldest generation that Python itself would have collected by now."""
    counts = zip(gc.get_count(), gc.get_threshold(), strict=True)
    due = [generation for generation, (count, most) in enumerate(counts) if count > most]
    if due:
        gc.collect(due[-1])
