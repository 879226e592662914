"""The checks of the work's segments, whoever translated them. They give way to typing."""

from functools import cached_property
from itertools import chain, islice
from typing import TYPE_CHECKING, NamedTuple

from PySide6.QtCore import QObject, QTimer, Signal

from app.state.bridge import Task
from app.state.document import DocumentState
from app.state.model import ModelState
from engine.documents.segments import Segment
from engine.service.requests import CheckSegments
from engine.service.worker import Priority
from engine.text.check import Check

if TYPE_CHECKING:
    from engine.translation.results import Translation

_PAUSE_IN_TYPING_MS = 400
_SEGMENTS_AT_ONCE = 48
_SEGMENTS_AT_ONCE_ON_A_GPU = 256


class Finding(NamedTuple):
    segment: int  # its index in the work
    check: Check


class _Known(NamedTuple):
    source: str
    text: str
    has_notes: bool  # of what restoring guessed, which only a translation with its tokens can tell
    checks: tuple[Check, ...] = ()


class Checks(QObject):
    changed = Signal()

    def __init__(self, model: ModelState, document: DocumentState) -> None:
        super().__init__(document)
        self._model = model
        self._document = document
        self._known: dict[int, _Known] = {}  # by segment id
        self._asked: dict[int, _Known] = {}  # those of the request under way
        self._unequal: dict[int, tuple[str, Check]] = {}  # see `Work.inconsistencies`
        self.checking = Task[list[tuple[Check, ...]]](model.bridge, Priority.SOON)
        self.checking.on_done(self._take)
        self._pause = QTimer(self, singleShot=True, interval=_PAUSE_IN_TYPING_MS)
        self._pause.timeout.connect(self._ask)
        model.options_changed.connect(self.forget)
        document.autosave.changed.connect(self.forget)
        document.glossary.changed.connect(self._follow_glossary)
        document.edited.connect(self._stop)
        document.editing.restructured.connect(self._follow_segments)
        document.editing.rewritten.connect(self._follow_writing)
        document.drafts.arrived.connect(self._follow)

    @property
    def busy(self) -> bool:
        return self._pause.isActive() or self.checking.busy

    @cached_property
    def findings(self) -> list[Finding]:
        """In the text's order. A confirmed segment keeps its own, since confirming may have been hasty."""
        flagged = {id for id, known in self._known.items() if known.checks} | self._unequal.keys()
        segments = enumerate(self._document.work.segments if flagged else ())
        return [Finding(index, check) for index, each in segments if each.id in flagged for check in self.of(each)]

    def of(self, segment: Segment) -> tuple[Check, ...]:
        """None of them until the text that is shown has been checked."""
        known = self._valid(segment)
        unequal = self._unequal.get(segment.id)
        return known.checks + (unequal[1:] if unequal and unequal[0] == known.text else ()) if known else ()

    def forget(self) -> None:
        self._known = {}
        self._unequal = {}
        self._stop()
        self._follow_segments()

    def _valid(self, segment: Segment) -> _Known | None:
        known = self._known.get(segment.id)
        is_valid = known and known.source == segment.source and known.text == self._document.work.text_of(segment)
        return known if is_valid else None

    def _stop(self) -> None:
        self._pause.stop()
        self.checking.cancel()

    def _follow_segments(self) -> None:
        present = {segment.id for segment in self._document.work.segments}
        self._known = {id: known for id, known in self._known.items() if id in present}
        self._wait()
        self._announce()

    def _follow_glossary(self, unconcerned: set[tuple[str, str]]) -> None:
        self._known = {id: known for id, known in self._known.items() if known[:2] in unconcerned}
        self._stop()
        self._follow_segments()

    def _follow_writing(self, ids: set[int]) -> None:
        self._stop()
        self._follow(ids)

    def _follow(self, ids: set[int]) -> None:
        self._wait()
        if any(self._known[id].checks or id in self._unequal for id in ids & self._known.keys()):
            self._announce()

    def _wait(self) -> None:
        if not (self.busy or self._model.raw or self._document.work.is_passage):
            self._pause.start()

    def _announce(self) -> None:
        self.__dict__.pop("findings", None)
        self.changed.emit()

    def _ask(self) -> None:
        document = self._document
        model = self._model.current
        segments = document.work.segments
        here = document.editing.index
        unchecked = filter(self._needs_checking, chain(segments[here:], segments[:here]))
        most = _SEGMENTS_AT_ONCE_ON_A_GPU if self._model.on_gpu else _SEGMENTS_AT_ONCE
        if model and model.card.translates and (batch := list(islice(unchecked, most))):
            subjects = []
            self._asked = {}
            for segment in batch:
                text = document.work.text_or_source(segment)
                decoded = self._decoded(segment)
                subjects.append(decoded or (segment.source, text))
                self._asked[segment.id] = _Known(segment.source, text, decoded is not None)
            self.checking.start(CheckSegments(model.choice, tuple(subjects)))
        else:
            self._unequal = document.work.inconsistencies()
        self._announce()

    def _needs_checking(self, segment: Segment) -> bool:
        known = self._valid(segment)
        if known:
            return not known.has_notes and self._decoded(segment) is not None
        if segment.id in self._document.work.entries:
            return not self._document.editing.mixes_languages  # or the model would doubt every word of it
        return segment.is_prose and self._document.drafts.is_current(segment)

    def _decoded(self, segment: Segment) -> "Translation | None":
        whole = None if segment.id in self._document.work.entries else self._document.drafts.whole(segment)
        return None if whole and whole.is_from_memory else whole

    def _take(self, result: list[tuple[Check, ...]]) -> None:
        for (id, asked), checks in zip(self._asked.items(), result, strict=True):
            self._known[id] = asked._replace(checks=checks)
        self._ask()
