"""The model's translations of the open work: the selected segment first, then those in sight, then the rest."""

import zlib
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import chain, islice
from typing import TYPE_CHECKING, NamedTuple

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
from engine.text.typography import STRAIGHT, apostrophe_of

if TYPE_CHECKING:  # the window starts sooner without it
    from engine.translation.results import Translation

_KEPT_WHOLE = 300  # translations with their tokens and candidates; of the others, only the text is kept
_BATCH = 32  # a larger one is hardly quicker, and takes hundreds of megabytes
_GPU_BATCH = 192  # there it takes hardly longer. With those in sight, it fits in `_KEPT_WHOLE`
_PAUSE_IN_SCROLLING_MS = 60


class _Key(NamedTuple):
    source: str
    context: str = ""  # only one that the memory has an entry of
    prefix: Prefix = ""
    preceding: str = ""  # the segments before it, if the model's prompt takes them


class _Decoded(NamedTuple):
    translation: "Translation"
    memory: str | None  # the fingerprint of the memory that it was made with, until that changes


class Drafts(QObject):
    arrived = Signal(object)  # the ids of the segments that have a new translation, or more of it
    sight_changed = Signal()
    changed = Signal()  # what is up to date, or whether the work goes on

    def __init__(self, model: ModelState, editing: Editing) -> None:
        super().__init__(editing)
        self._model = model
        self._editing = editing
        self._whole: LRUCache[_Key, _Decoded] = LRUCache(_KEPT_WHOLE)
        # A draft is stale if its settings differ from these. If only its memory does, it stands until its turn comes.
        self._settings = ""
        self._reads_preceding = False
        self._memory: str | None = ""  # None while another is being opened
        self._contexts: frozenset[str] = frozenset()
        self._fingerprint = ""  # the memory's own. `_memory` also has the apostrophe, where that is curly
        self._apostrophe = STRAIGHT
        self._held: set[int] = set()  # the ids of the segments that a person has the cursor in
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
        self._soon.timeout.connect(self.sight_changed)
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
        decoded = self._whole.get(self._key(segment, prefix))
        return decoded.translation if decoded else None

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
        return not self._settings or draft.settings == self._settings_for(segment)

    def is_match(self, segment: Segment) -> bool:
        """Whether what the segment shows is the memory's exact match, untouched."""
        work = self._editing.work
        draft = None if segment.id in work.entries else work.drafts.get(segment.id)
        return draft is not None and draft.is_match and self.is_current(segment)

    def is_held(self, segment: Segment) -> bool:
        """Then a change of the memory leaves its draft as it is."""
        return segment.id in self._held and self.whole(segment) is not None and self.is_current(segment)

    def hold(self, ids: set[int]) -> None:
        released = self._held - ids
        self._held = ids
        if released:
            self._is_complete = False
            self._soon.start()

    def in_sight(self) -> Iterator[Segment]:
        """Those that show a model's translation."""
        work = self._editing.work
        segments = (work.segments[index] for index in self._sight[: _KEPT_WHOLE // 3] if index < len(work.segments))
        return (each for each in segments if each.is_prose and each.id not in work.entries)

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

    def request_for(self, segment: Segment, prefix: Prefix) -> Translate:
        return self._request([self._key(segment, prefix)])

    def keep(self, result: Translated) -> None:
        request = result.request
        context = request.model.memory.memory.context if request.model.memory else ""
        segments = self._editing.work.segments if self._held else ()
        held = {self._key(each) for each in segments if self.is_held(each)}
        for text, translation, preceding in zip(request.texts, result.translations, request.preceding, strict=True):
            if (key := _Key(text, context, request.prefix, preceding)) not in held:
                self._whole[key] = _Decoded(translation, self._memory)

    def await_memory(self) -> None:
        self._memory = None
        self._whole.clear()
        self._cancel()

    def follow_memory(self, fingerprint: str, contexts: frozenset[str]) -> None:
        """Everything is translated again, and meanwhile counts as current. No memory has an empty fingerprint."""
        self._fingerprint = fingerprint
        self._apostrophe = self._works_apostrophe()
        self._memory = fingerprint + self._apostrophe.strip(STRAIGHT)
        self._contexts = contexts
        self._whole.update({key: each._replace(memory=None) for key, each in self._whole.items()})
        self._restart()

    def start_over(self) -> None:
        """The model or its settings are others. What is shown stays until its successor comes."""
        self._start_over({})

    def follow_glossary(self, unconcerned: set[tuple[str, str]]) -> None:
        """The drafts among these pairs of source and translation are as good as before."""
        drafts = self._editing.work.drafts
        for id, draft in drafts.items():
            settings, space, preceding = draft.settings.partition(" ")
            if settings == self._settings and draft[:2] in unconcerned:
                drafts[id] = draft._replace(settings=self._model.fingerprint + space + preceding)
        self._start_over(
            {key: each for key, each in self._whole.items() if (key.source, each.translation.text) in unconcerned}
        )

    def _start_over(self, still_good: dict[_Key, _Decoded]) -> None:
        self._settings = self._model.fingerprint
        self._reads_preceding = "before" in self._model.prompt_takes
        self._whole.clear()
        self._whole.update(still_good)
        self._restart()

    def _restart(self) -> None:
        self._has_failed = False
        self._is_complete = False
        self._cancel()
        self._go_on()
        self.changed.emit()

    def _forget_model(self) -> None:
        if self._settings and self._model.fingerprint == self._settings:  # the same name may now have new weights
            drafts = self._editing.work.drafts
            drafts.update({id: draft._replace(settings="") for id, draft in drafts.items()})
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
        if self._memory is not None and self._works_apostrophe() != self._apostrophe:
            self.follow_memory(self._fingerprint, self._contexts)
        self._catch_up()

    def _works_apostrophe(self) -> str:
        work = self._editing.work
        confirmed = (entry.text for entry in work.entries.values() if entry.confirmed)
        return apostrophe_of(confirmed, (each.source for each in work.segments)) or STRAIGHT

    def _follow_writing(self, ids: set[int]) -> None:
        self.hold(self._held - ids)
        if not ids <= self._editing.work.entries.keys():  # some were given back to the model
            self._catch_up()

    def _catch_up(self) -> None:
        self._is_complete = False
        self._fill(each for each in self._editing.work.segments if not self.is_current(each))
        self._go_on()

    def _go_on(self) -> None:
        model = self._model.current
        if (
            not (model and model.card.translates and self._model.fingerprint)
            or self._model.loading.busy
            or self._has_failed
        ):
            return
        if self._memory is None or not self._editing.suits_the_task:
            return
        segment = self._editing.segment
        if segment and segment.is_prose and self._lacks_whole(segment, self._prefix):
            if not self.selected.busy:  # its last answer is no longer at hand
                self.selected.cancel()
            self.selected.ensure(self.request_for(segment, self._prefix))
        else:
            self.selected.cancel()
        if self.is_paused:
            return
        asked = set(_texts_of(self.selected) if not self._prefix else ())
        urgent = self._first_batch(filter(self._lacks_whole, self.in_sight()), asked)  # a text alone has no tints
        is_on_it = self.others.priority == Priority.SOON and any(key.source in _texts_of(self.others) for key in urgent)
        if is_on_it or (self.others.busy and not urgent):
            return
        if batch := urgent or self._first_batch(() if self._is_complete else self._waiting(), asked):
            self.others.priority = Priority.SOON if urgent else Priority.BACKGROUND
            self.others.start(self._request(batch))
        elif not asked:
            self._is_complete = True

    def _key(self, segment: Segment, prefix: Prefix = "") -> _Key:
        context = self._editing.work.info_of(segment).context if self._contexts and not prefix else ""
        return _Key(segment.source, context if context in self._contexts else "", prefix, self._preceding(segment))

    def _first_batch(self, segments: Iterable[Segment], but: set[str]) -> list[_Key]:
        """A request has one context."""
        most = _GPU_BATCH if self._model.on_gpu else _BATCH
        keys = list(dict.fromkeys(islice((self._key(each) for each in segments if each.source not in but), most)))
        return [key for key in keys if key.context == keys[0].context]

    def _request(self, keys: list[_Key]) -> Translate:
        assert self._model.current is not None
        choice = self._model.current.choice
        if choice.memory and keys[0].context:
            memory = choice.memory.memory.in_context(keys[0].context)
            choice = replace(choice, memory=replace(choice.memory, memory=memory))
        texts, _, _, preceding = zip(*keys, strict=True)
        return Translate(choice, texts, self._model.options, keys[0].prefix, preceding, self._apostrophe)

    def _preceding(self, segment: Segment) -> str:
        if not self._reads_preceding:
            return ""
        segmentation = self._editing.work.segmentation
        index = segmentation.index_at(segment.start)
        return "\n".join(each.source for each in segmentation.segments[max(0, index - 2) : index])

    def _settings_for(self, segment: Segment) -> str:
        """With a checksum of the segments before it, so that a change of those outdates its draft too."""
        preceding = self._preceding(segment)
        return f"{self._settings} {zlib.crc32(ascii(preceding).encode())}" if preceding else self._settings

    def _lacks_whole(self, segment: Segment, prefix: Prefix = "") -> bool:
        decoded = self._whole.get(self._key(segment, prefix))
        return decoded is None or not (prefix or decoded.memory == self._memory or self.is_held(segment))

    def _is_waiting(self, segment: Segment) -> bool:
        work = self._editing.work
        if not segment.is_prose or segment.id in work.entries:
            return False
        return not self.is_current(segment) or not (
            work.drafts[segment.id].memory == self._memory or self.is_held(segment)
        )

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
            if decoded := self._whole.get(self._key(segment)):
                own = decoded.translation
                draft = Draft(segment.source, own.text, self._settings_for(segment), decoded.memory, own.is_from_memory)
                self._editing.work.drafts[segment.id] = draft

    def _fail(self, failure: Failure) -> None:
        self._has_failed = True
        self._cancel()
        self.changed.emit()


def _texts_of(task: Task[Translated]) -> tuple[str, ...]:
    return task.request.texts if task.busy and isinstance(task.request, Translate) else ()
