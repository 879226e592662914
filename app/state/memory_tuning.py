"""Fine-tuning the model on the memory as an ordinary run, and then comparing the two on the pairs kept back."""

import time
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING

from PySide6.QtCore import QObject, Signal

from app import places
from app.preferences import Preferences
from app.state.bridge import Task
from app.state.memory import MemoryState, OpenMemory
from app.state.model import ModelState
from engine.corpora.spec import CorpusSpec
from engine.runs.run import Run, RunConfig
from engine.service.requests import Evaluate, ModelChoice, Scoring
from engine.service.worker import IOJob, Priority
from engine.system.errors import Failure, RunError
from engine.system.progress import Progress
from engine.system.runtime import Runtime

if TYPE_CHECKING:
    from engine.evaluation.report import Evaluation


_POLL_SECONDS = 0.2


class MemoryTuning(QObject):
    """The run outlives the window, so the settings name it until it has been compared."""

    changed = Signal()

    def __init__(self, model: ModelState, memory: MemoryState, preferences: Preferences) -> None:
        super().__init__(memory)
        self._model = model
        self._memory = memory
        self._preferences = preferences
        self.result: Evaluation | None = None
        self.starting = Task[Path](model.bridge)
        self.following = Task[tuple[Path, RunConfig, CorpusSpec]](model.bridge)
        self.comparing = Task["Evaluation"](model.bridge, Priority.BACKGROUND)
        self.tasks = self.starting, self.following, self.comparing
        self.starting.on_done(self._follow)
        self.following.on_done(self._compare)
        self.comparing.on_done(self._take)
        for task in self.tasks:
            task.on_failed(self._forget_run)
            task.busy_changed.connect(self.changed)
        model.changed.connect(self._take_up)

    @property
    def busy(self) -> bool:
        return any(task.busy for task in self.tasks)

    def start(self) -> None:
        model = self._model.current
        opened = self._memory.opened
        self.result = None
        if model is None or opened is None:
            self.starting.refuse(Failure("Wait until the model and the memory are open."))
        elif len(model.choice.models) > 1:
            self.starting.refuse(Failure("An ensemble can't be fine-tuned. Open one of its models."))
        else:
            self.starting.start(IOJob(_start, opened, model.choice.models[0], self._model.bridge.runtime))

    def stop(self) -> None:
        """The run stays on the Train page, where it can be resumed."""
        folder = self._preferences.memory_run
        if folder and Run(folder).is_alive():
            Run(folder).request_stop()
        for task in self.tasks:
            task.cancel()
        self._forget_run()

    def dismiss(self) -> None:
        self.result = None
        self.changed.emit()

    def _take_up(self) -> None:
        if self._preferences.memory_run and not self.busy:
            self._follow(Path(self._preferences.memory_run))

    def _follow(self, folder: Path) -> None:
        self._preferences.memory_run = str(folder)
        self.following.start(IOJob(_wait_for, Run(folder)))

    def _compare(self, ended: tuple[Path, RunConfig, CorpusSpec]) -> None:
        folder, config, test_set = ended
        source, language = test_set.languages or (None, None)
        models = tuple(ModelChoice((str(each),), language, source=source) for each in (config.base_model, folder))
        self.comparing.start(Evaluate(models, test_set, Scoring(self._model.scoring_options)))

    def _take(self, result: "Evaluation") -> None:
        self.result = result
        self._forget_run()

    def _forget_run(self, failure: Failure | None = None) -> None:
        self._preferences.memory_run = ""
        self.changed.emit()


def _start(opened: OpenMemory, base_model: str, runtime: Runtime, progress: Progress) -> Path:
    from engine.training.create import create_run
    from engine.training.from_memory import fine_tuning  # here, since the window starts sooner without them
    from engine.training.launch import launch

    progress("Gathering the memory's pairs", 0, 0)
    folders = places.runs_folder(), places.corpora_folder()
    names = (f"{opened.name}-{number}" for number in count(1))
    name = next(each for each in names if not any((folder / each).exists() for folder in folders))
    config = fine_tuning(opened.memory, opened.languages, base_model, places.corpora_folder() / name).config
    config = config.model_copy(update={"device": runtime.device, "threads": runtime.threads})
    run = create_run(places.runs_folder() / name, config, progress)
    places.remember_run(run.folder)
    progress("Starting the run", 0, 0)  # the last chance for a cancel
    launch(run)
    return run.folder


def _wait_for(run: Run, progress: Progress) -> tuple[Path, RunConfig, CorpusSpec]:
    from engine.runs.monitor import RunMonitor
    from engine.training.from_memory import kept_back_from

    config = run.read_config()
    monitor = RunMonitor(run)
    monitor.poll()
    while monitor.is_active:
        progress(f"Fine-tuning, as the run {run.name}", monitor.progress, 1 if monitor.progress else 0)
        time.sleep(_POLL_SECONDS)
        monitor.poll()
    if monitor.state != "finished":
        raise RunError(f"The run {run.name} ended early. {monitor.problem or 'The Train page can resume it.'}")
    return run.folder, config, kept_back_from(config)
