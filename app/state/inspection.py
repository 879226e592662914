"""The attention of the selected sentence, and which part of it is shown."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, TypedDict, Unpack

from PySide6.QtCore import QObject, QTimer, Signal

from app.state.bridge import Task
from app.state.document import DocumentState
from app.state.model import ModelState
from engine.models.config import NO_ATTENTION, Kind
from engine.service.requests import Inspect, Inspected, Target
from engine.system.errors import Failure

if TYPE_CHECKING:  # the window starts sooner without it
    from engine.inspection.maps import Attention, AttentionMap

COPIED = "This was copied as it stands, so the model never read it."
OTHER_TASK = "The model has another task, so it leaves this text alone."
TWO_SCORES = (
    "A ranked candidate has the search's score. The views, and the rows “yours” and “branch”, have that of a second "
    "pass, in float32 and with the model alone. The two differ where the search rounded its numbers, as under Fast, "
    "or where the memory influenced it."
)
_PAUSE_IN_TYPING_MS = 120
_PAUSE_IN_CORRECTING_MS = 600  # longer, so that the pass doesn't stand in the way of the next completion


@dataclass(frozen=True)
class View:
    """Which part of the attention is shown."""

    kind: Kind = "cross"
    layer: int = 0
    head: int | None = 0  # None is the layer's mean
    token: int = 0  # the position of a query
    hide_special: bool = False
    merge_words: bool = False


class _ViewChanges(TypedDict, total=False):
    kind: Kind
    layer: int
    head: int | None
    token: int
    hide_special: bool
    merge_words: bool


class InspectionState(QObject):
    attention_changed = Signal()  # `attention` or `shown`
    view_reset = Signal()  # for another model
    changed = Signal()  # anything here, or in the document

    def __init__(self, model: ModelState, document: DocumentState) -> None:
        super().__init__(document)
        self._model = model
        self._document = document
        self.bridge = model.bridge
        self.own_target: Target | None = None  # in place of the translation: a branch of the search tree
        self.attention: Attention | None = None
        self.request: Inspect | None = None  # what `attention` answers
        self.shown: AttentionMap | None = None
        self.view = View()
        self._viewed: tuple[str, ...] = ()  # the models that `view` was chosen for
        self._is_wanted = True
        self._has_a_head = False  # once the user or the alignment has picked one for this model

        self.inspecting = Task[Inspected](model.bridge)
        self.inspecting.on_done(self._take)
        self.inspecting.on_failed(self._note_failure)
        self._pause = QTimer(self, singleShot=True)
        self._pause.timeout.connect(self._inspect)
        model.replaced.connect(self._forget_model)
        model.options_changed.connect(self._wait)
        document.edited.connect(self._follow_edit)
        document.translated.connect(self._inspect_soon)
        document.corrected.connect(self._follow_correction)
        document.selected.connect(self._follow_selection)
        document.changed.connect(self.changed)

    @property
    def busy(self) -> bool:
        """Whether it has yet to catch up with the model, the text or the selection."""
        return self._model.busy or self._document.busy or self._pause.isActive() or self.inspecting.busy

    @property
    def why_empty(self) -> str:
        """What a view says while there is no attention to show."""
        model = self._model.current
        if model is None:
            return "Attention appears here once a model is open."
        if not model.card.attention_kinds:
            return NO_ATTENTION
        return self.why_no_result or "Type a sentence to see where each head looks."

    @property
    def why_no_result(self) -> str:
        """Empty if it is only that nothing has been typed."""
        if self._model.current and self._model.translates and not self._document.editing.suits_the_task:
            return OTHER_TASK
        if self.busy and self._document.text.strip():
            return "Working…"
        return COPIED if self._document.is_copied else ""

    def set_wanted(self, is_wanted: bool) -> None:
        """While nothing shows the attention, the model is spared its pass."""
        if is_wanted != self._is_wanted:
            self._is_wanted = is_wanted
            self._inspect()

    def set_own_target(self, target: Target | None) -> None:
        self.own_target = target
        self._inspect()
        self.changed.emit()

    def set_view(self, **changes: Unpack[_ViewChanges]) -> None:
        before = self.view
        self._has_a_head |= "head" in changes or "layer" in changes
        self.view = replace(before, **changes)
        if any(getattr(before, name) != getattr(self.view, name) for name in ("kind", "hide_special", "merge_words")):
            self._show()
        elif self.view != before:
            self.changed.emit()

    def _forget_model(self, same_run: bool) -> None:
        model = self._model.current
        if model and not same_run and model.choice.models != self._viewed:
            # Another model's heads are other heads. A chat model's template would fill the view.
            self.view = View(next(iter(model.card.attention_kinds), "cross"), hide_special=model.card.chats)
            self.view_reset.emit()
        self._viewed = model.choice.models if model else ()
        self.inspecting.cancel()
        self.request = None
        if not same_run:  # between a run's checkpoints the old picture stays, so that playing doesn't flicker
            self.own_target = None
            self._has_a_head = False
            self._drop()

    def _follow_edit(self) -> None:
        self.own_target = None
        self._wait()

    def _follow_selection(self) -> None:
        self.own_target = None
        self._inspect()

    def _wait(self) -> None:
        """For the translation, if one is coming; else for a pause in typing."""
        if self._model.translates:
            self._pause.stop()
        else:
            self._inspect_soon()

    def _inspect_soon(self) -> None:
        self._pause.start(_PAUSE_IN_TYPING_MS)

    def _follow_correction(self) -> None:
        self.own_target = None
        self._pause.start(_PAUSE_IN_CORRECTING_MS)

    def _wanted(self) -> Inspect | None:
        model = self._model.current
        options = self._model.options
        document = self._document
        if model is None or not (self._is_wanted or model.mask):  # the masks' words come with the attention
            return None
        if not model.card.translates:
            line = document.line
            return Inspect(model.choice, line, document.second_text, options) if line.strip() else None
        if document.prepared is None or document.target is None:
            return None
        return Inspect(model.choice, document.prepared, self.own_target or document.target, options)

    def _inspect(self) -> None:
        self._pause.stop()
        wanted = self._wanted()
        if wanted is None:
            self.inspecting.cancel()
            self._drop()
        elif wanted == self.request:
            self.inspecting.cancel()
        elif not self.inspecting.busy or wanted != self.inspecting.request:
            self.inspecting.start(wanted)

    def _take(self, result: Inspected) -> None:
        self.attention = result.attention
        self.request = result.request
        if result.aligning_head and not self._has_a_head and self.view.kind == "cross":
            self.view = replace(self.view, layer=result.aligning_head.layer, head=result.aligning_head.head)
            self._has_a_head = True
        self._show()

    def _note_failure(self, failure: Failure) -> None:
        self._drop()

    def _drop(self) -> None:
        self.attention = None
        self.request = None
        self._show()

    def _show(self) -> None:
        view = self.view
        self.shown = None
        if self.attention is not None and view.kind in self.attention.weights:
            self.shown = self.attention.map(view.kind, view.hide_special, view.merge_words)
            layers, heads = self.shown.weights.shape[:2]
            head = None if view.head is None else min(view.head, heads - 1)
            self.view = replace(view, layer=min(view.layer, layers - 1), head=head)
        self.attention_changed.emit()
        self.changed.emit()
