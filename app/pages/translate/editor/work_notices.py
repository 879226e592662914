"""Lines about the open work, each shown only when it applies."""

from PySide6.QtCore import Signal

from app.pages.translate.editor.work_list import described
from app.state.document import DocumentState
from app.state.model import ModelState
from app.widgets.notices import Notice
from app.widgets.parts import language_name
from engine.text.tags import without_tags
from engine.text.wording import counted


class ExampleNotice(Notice):
    def __init__(self, document: DocumentState) -> None:
        super().__init__("info", ("Back to my text", document.autosave.return_to_own_work))
        self._autosave = document.autosave
        self._autosave.changed.connect(self._show)

    def _show(self) -> None:
        is_apart = self._autosave.shows_an_example and self._autosave.own_work is not None
        self.say("This text is open apart from your own text, which is unchanged." * is_apart)


class EarlierWorkNotice(Notice):
    """The open file is a renamed one, a copy, or the next version of one that has a work."""

    def __init__(self, document: DocumentState) -> None:
        super().__init__("info", ("Take it over", document.autosave.accept_offer))
        self._offering = document.autosave.offering
        self._offering.busy_changed.connect(self._show)

    def _show(self) -> None:
        if offer := self._offering.result:
            title, _, *facts = described(offer[1])
            self.say(f"You have worked on this text as “{title}” ({', '.join(filter(None, facts))}).")
        else:
            self.clear()


class SetAsideNotice(Notice):
    """What a person wrote for sentences that the source no longer has."""

    def __init__(self, document: DocumentState) -> None:
        super().__init__("warning", ("Discard", self._discard))
        self._document = document
        self._ids: set[int] = set()
        document.editing.restructured.connect(self._show)
        document.editing.jumped.connect(self._show)

    def _show(self) -> None:
        entries = self._document.work.set_aside()
        self._ids = set(entries)
        count = len(entries)
        own = counted(count, "translation of yours has", "translations of yours have")
        message = f"{own} no source any more. Each is kept under Details, and comes back with its sentence."
        self.say(message * bool(count), "\n\n".join(f"{each.source}\n{each.text}" for each in entries.values()))

    def _discard(self) -> None:
        self._document.editing.write(dict.fromkeys(self._ids))
        self._show()


class TaskNotice(Notice):
    """The work is a person's translation while the model is to summarise, or the other way round."""

    def __init__(self, model: ModelState, document: DocumentState) -> None:
        super().__init__("warning", ("Open a copy", self._copy))
        self._document = document
        model.options_changed.connect(self._show)
        document.editing.restructured.connect(self._show)
        self._model = model

    def _show(self) -> None:
        made = "a summary or an answer" if self._document.work.is_passage else "a translation"
        message = f"This is your work on {made}, and the model now has another task, so it leaves this alone."
        self.say(message if self._model.current and not self._document.editing.suits_the_task else "")

    def _copy(self) -> None:
        work = self._document.work
        self._document.autosave.show_example(
            without_tags(self._document.text) if work.is_document else self._document.text
        )


class LanguageNotice(Notice):
    """The model writes another language than the work has. A work that is opened gets its own, if the model has it."""

    choice_requested = Signal(str, str)  # the work's languages

    def __init__(self, model: ModelState, document: DocumentState) -> None:
        super().__init__("warning", ("Go on in the work's language", self._switch))
        self._model = model
        self._document = document
        model.changed.connect(self._show)
        document.autosave.changed.connect(self._show)
        document.autosave.opening.on_done(self._follow_opening)
        document.editing.rewritten.connect(self._show)

    @property
    def _models_target(self) -> str | None:
        model = self._model.current
        return model.card.find_target(self._document.work.language) if model else None

    def _show(self) -> None:
        work = self._document.work
        model = self._model.current
        if not (model and self._document.editing.mixes_languages):
            self.clear()
            return
        written, chosen = language_name(work.language), language_name(model.choice.language or "")
        self.say(f"The translations so far are in {written}, and stay. The model writes the rest in {chosen}.")

    def _follow_opening(self, opened: object) -> None:
        if self.text and self._models_target and not self._model.busy:
            self._switch()

    def _switch(self) -> None:
        work = self._document.work
        if target := self._models_target:
            self._model.set_language(target, work.source_language or None)
        else:
            self.choice_requested.emit(work.source_language or self._model.source_language, work.language)
