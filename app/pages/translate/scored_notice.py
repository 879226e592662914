"""A sentence from the Evaluate page: the very translation that was scored, with its references."""

from typing import TYPE_CHECKING

from app.preferences import Preferences
from app.state.document import DocumentState
from app.state.model import ModelState
from app.widgets.notices import Notice
from engine.documents.work import Work
from engine.service.requests import ModelChoice
from engine.translation.tasks import TaskChoice

if TYPE_CHECKING:  # the window starts sooner without it
    from engine.evaluation.report import Evaluation

_LONGEST_SHOWN = 600  # characters of a sentence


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
        self._own: ModelChoice | None = None  # while another is lent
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
            self._own = self._model.current.choice
        self._lent = scored.models
        self._open(scored)

    def _give_back(self) -> None:
        if self._own and self._is_lending:
            self._open(self._own)
        self._own = None

    def _keep_own_for_next_launch(self) -> None:
        if self._own and self._is_lending:
            preferences = self._preferences
            preferences.models = self._own.models
            preferences.language = self._own.language
            preferences.source_language = self._own.source
            preferences.task = self._own.task.name
            preferences.prompt = self._own.task.prompt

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
            self._model.open(*choice.models, language=choice.language, source=choice.source, task=choice.task)


def _essence(choice: ModelChoice) -> object:
    return choice.models, choice.language, choice.source, choice.task.name or "translate", choice.task.prompt
