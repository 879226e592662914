"""The model's translations of the open work: the selected segment first, then those in sight, then the rest."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice
from typing import TYPE_CHECKING

from cachetools import LRUCache
from PySide6.QtCore import QObject, QTimer, Signal

from app.state.bridge import Task
from app.state.editing import Editing
from app.state.model import ModelState
from engine.documents.segments import Segment
from engine.documents.work import Draft
from engine.service.requests import Prefix, Translate, Translated
from engine.service.worker import Priority
from engine.system.errors import Failure

if TYPE_CHECKING:  # the window starts sooner without it
    from engine.translation.results import Translation

_KEPT_WHOLE = 300  # translations with their tokens and candidates; of the others, only the text is kept
_BATCH = 32  # a larger one is hardly quicker, and takes hundreds of megabytes
_PAUSE_IN_SCROLLING_MS = 60


class Drafts(QObject):
    arrived = Signal(object)  # the ids of the segments that have a new translation, or more of it
    changed = Signal()  # what is up to date, or whether the work goes on

    def __init__(self, model: ModelState, editing: Editing) -> None:
        super().__init__(editing)
        self._model = model
        self._editing = editing
        self._whole: LRUCache[tuple[str, Prefix], Translation] = LRUCache(_KEPT_WHOLE)
        self._maker = ""
        self._memory = ""  # a mark of the memory as it is now
        self._outdated: set[str] = set()  # the sources whose whole translation is older than that
        self._prefix: Prefix = ""  # of the selected segment
        self._sight: Sequence[int] = ()
        self._has_failed = False
        self._is_complete = False  # spares each keystroke a look at every segment
        self.is_paused = False  # then only the selected segment is translated
        self.seconds = 0.0
        self.slowdown: str | None = None
        self.selected = Task[Translated](model.bridge)
        self.others = Task[Translated](model.bridge)
        for task in (self.selected, self.others):
            task.on_done(self._take)
            task.on_failed(self._fail)
        self._soon = QTimer(self, singleShot=True, interval=_PAUSE_IN_SCROLLING_MS)
        self._soon.timeout.connect(self._go_on)
        model.loading.busy_changed.connect(self._make_way)
        model.loading_ended.connect(self._go_on)
        model.replaced.connect(self._forget_model)
        model.options_changed.connect(self.start_over)
        editing.restructured.connect(self._follow_segments)
        editing.rewritten.connect(self._follow_writing)

    @property
    def busy(self) -> bool:
        return self.selected.busy or self.others.busy or self._soon.isActive()

    def whole(self, segment: Segment, prefix: Prefix = "") -> "Translation | None":
        """With its candidates and tokens, if that is at hand."""
        return self._whole.get((segment.source, prefix))

    def is_current(self, segment: Segment) -> bool:
        """Whether what the segment shows is a person's, or what the present model makes of its present source."""
        work = self._editing.work
        if not segment.is_prose or segment.id in work.entries:
            return True
        draft = work.drafts.get(segment.id)
        if draft is None or draft.source != segment.source:
            return False
        if not self._editing.suits_the_task:  # no other draft is coming
            return True
        return self._maker in ("", draft.maker.partition("+")[0])  # the memory's mark follows the plus

    def count_waiting(self) -> int:
        return sum(not self.is_current(segment) for segment in self._editing.work.segments)

    def want(self, prefix: Prefix) -> None:
        """The selected segment, decoded from this start."""
        self._prefix = prefix
        self._has_failed = False
        self._go_on()

    def forget_prefix(self) -> None:
        self._prefix = ""

    def set_sight(self, indexes: Sequence[int]) -> None:
        if indexes != self._sight:
            self._sight = indexes
            self._soon.start()

    def set_paused(self, paused: bool) -> None:
        self.is_paused = paused
        self._has_failed = False
        self.others.cancel()
        self._go_on()
        self.changed.emit()

    def keep(self, result: Translated) -> None:
        for text, translation in zip(result.request.texts, result.translations, strict=True):
            self._whole[text, result.request.prefix] = translation
        if not result.request.prefix:
            self._outdated.difference_update(result.request.texts)

    def follow_memory(self, mark: str) -> None:
        """Everything is translated again, and meanwhile counts as current. `mark` is empty for no memory."""
        self._memory = f"+{mark}" if mark else ""
        self._outdated = {source for source, _ in self._whole}
        self._has_failed = False
        self._is_complete = False
        self._cancel()
        self._go_on()
        self.changed.emit()

    def start_over(self) -> None:
        """The model or its settings are others. What is shown stays until its successor comes."""
        self._start_over({})

    def follow_glossary(self, unconcerned: set[tuple[str, str]]) -> None:
        """The drafts among these pairs of source and translation are as good as before."""
        drafts = self._editing.work.drafts
        kept = (
            id for id, each in drafts.items() if each.maker == self._maker + self._memory and each[:2] in unconcerned
        )
        drafts.update({id: drafts[id]._replace(maker=self._model.maker + self._memory) for id in kept})
        self._start_over({key: each for key, each in self._whole.items() if (key[0], each.text) in unconcerned})

    def _start_over(self, still_good: "dict[tuple[str, Prefix], Translation]") -> None:
        self._maker = self._model.maker
        self._whole.clear()
        self._whole.update(still_good)
        self._has_failed = False
        self._is_complete = False
        self._cancel()
        self._go_on()
        self.changed.emit()

    def _forget_model(self) -> None:
        if (
            self._maker and self._model.maker == self._maker
        ):  # opened again, it may have new weights under the same name
            drafts = self._editing.work.drafts
            drafts.update({id: draft._replace(maker="replaced") for id, draft in drafts.items()})
        self._whole.clear()
        self._cancel()

    def _make_way(self, is_loading: bool) -> None:
        """A model that waits to be loaded interrupts the translation."""
        if is_loading:
            self._cancel()

    def _cancel(self) -> None:
        self.selected.cancel()
        self.others.cancel()

    def _follow_segments(self) -> None:
        work = self._editing.work
        work.drafts = {each.id: work.drafts[each.id] for each in work.segments if each.id in work.drafts}
        self._has_failed = False
        if self.others.busy and {each.source for each in work.segments}.isdisjoint(_texts_of(self.others)):
            self.others.cancel()
        self._catch_up()

    def _follow_writing(self, ids: set[int]) -> None:
        if not ids <= self._editing.work.entries.keys():  # some were given back to the model
            self._catch_up()

    def _catch_up(self) -> None:
        self._is_complete = False
        self._fill(each for each in self._editing.work.segments if not self.is_current(each))
        self._go_on()

    def _go_on(self) -> None:
        model = self._model.current
        if not (model and model.card.translates and self._model.maker) or self._model.loading.busy or self._has_failed:
            return
        if not self._editing.suits_the_task:
            return
        segment = self._editing.segment
        if segment and segment.is_prose and self._lacks_whole(segment, self._prefix):
            request = Translate(model.choice, (segment.source,), self._model.options, self._prefix)
            if not (self.selected.busy and self.selected.request == request):
                self.selected.start(request)
        else:
            self.selected.cancel()
        if self.is_paused:
            return
        asked = set(_texts_of(self.selected) if not self._prefix else ())
        urgent = _first_batch(self._wanted_in_sight(), asked)
        is_on_it = self.others.priority == Priority.SOON and not set(urgent).isdisjoint(_texts_of(self.others))
        if is_on_it or (self.others.busy and not urgent):
            return
        if batch := urgent or _first_batch(() if self._is_complete else self._waiting(), asked):
            self.others.priority = Priority.SOON if urgent else Priority.BACKGROUND
            self.others.start(Translate(model.choice, batch, self._model.options))
        elif not asked:
            self._is_complete = True

    def _wanted_in_sight(self) -> Iterator[Segment]:
        """Also those that have their text, but not yet its tints."""
        work = self._editing.work
        in_sight = (work.segments[index] for index in self._sight[: _KEPT_WHOLE // 3] if index < len(work.segments))
        return (each for each in in_sight if each.is_prose and each.id not in work.entries and self._lacks_whole(each))

    def _lacks_whole(self, segment: Segment, prefix: Prefix = "") -> bool:
        return self.whole(segment, prefix) is None or (not prefix and segment.source in self._outdated)

    def _is_waiting(self, segment: Segment) -> bool:
        work = self._editing.work
        if not segment.is_prose or segment.id in work.entries:
            return False
        return not self.is_current(segment) or work.drafts[segment.id].maker != self._maker + self._memory

    def _waiting(self) -> Iterator[Segment]:
        segments = self._editing.work.segments
        here = self._editing.index
        return (each for each in chain(segments[here:], segments[:here]) if self._is_waiting(each))

    def _take(self, result: Translated) -> None:
        self.keep(result)
        self.slowdown = result.slowdown
        if len(result.translations) == 1:
            self.seconds = result.seconds
        sources = set(result.request.texts)
        segments = [each for each in self._editing.work.segments if each.source in sources]
        self._fill(segments)
        self._go_on()
        self.arrived.emit({each.id for each in segments})

    def _fill(self, segments: Iterable[Segment]) -> None:
        for segment in segments:
            if translation := self.whole(segment):
                memory = "+outdated" if segment.source in self._outdated else self._memory
                self._editing.work.drafts[segment.id] = Draft(segment.source, translation.text, self._maker + memory)

    def _fail(self, failure: Failure) -> None:
        self._has_failed = True
        self._cancel()
        self.changed.emit()


def _texts_of(task: Task[Translated]) -> tuple[str, ...]:
    return task.request.texts if task.busy and isinstance(task.request, Translate) else ()


def _first_batch(segments: Iterable[Segment], but: set[str]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(islice((each.source for each in segments if each.source not in but), _BATCH)))
