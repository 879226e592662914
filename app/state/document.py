"""The open work, and its selected segment as the model sees it: the candidates, and which of them is shown."""

from bisect import bisect_right
from typing import TYPE_CHECKING

from PySide6.QtCore import QObject, Signal, SignalInstance

from app.preferences import Preferences
from app.state.autosave import Autosave
from app.state.bridge import Task
from app.state.drafts import Drafts
from app.state.editing import Editing
from app.state.glossary import GlossaryState
from app.state.influence import InfluenceState
from app.state.memory import MemoryState
from app.state.model import ModelState
from engine.documents.segments import Segment
from engine.documents.work import SegmentEntry, Work
from engine.search.results import Candidate
from engine.service.requests import Prefix, Target, Translated

if TYPE_CHECKING:  # the window starts sooner without them
    from engine.translation.preprocess.prepare import Prepared
    from engine.translation.results import Sentence, Translation


class DocumentState(QObject):
    changed = Signal()  # for the views: the selected segment, or its translation
    # These four are for the inspection, which hears of a change before the views do.
    edited = Signal()  # the source changed
    translated = Signal()  # the selected segment's candidates came
    corrected = Signal()  # a person typed in its translation
    selected = Signal()  # another sentence or candidate is selected, or none

    def __init__(self, model: ModelState, preferences: Preferences) -> None:
        super().__init__(model)
        self._model = model
        self.second_text = ""  # of a pair, for a model that doesn't translate
        self.editing = Editing(model, preferences)
        self.autosave = Autosave(model, self.editing, preferences)
        self.glossary = GlossaryState(model, self.editing, self.autosave, preferences)
        self.drafts = Drafts(model, self.editing)
        self.memory = MemoryState(model, self.editing, self.autosave, self.drafts, preferences)
        self.influence = InfluenceState(model, self.drafts)
        # Of the selected segment. While that is typed or decoded again, the last one stays, so nothing flickers.
        self.translation: Translation | None = None
        self._place: object = None  # what was selected when the views last heard
        self._segment_id: int | None = None
        self._prefixes: dict[tuple[int, str], Prefix] = {}  # by segment id and the text that came of the prefix
        self._forced_in: tuple[Segment, SegmentEntry | None] | None = None
        self.forcing = Task[Translated](model.bridge)
        self.forcing.on_done(self._take_forced)
        self.editing.typed.connect(self.edited)
        self.editing.restructured.connect(self._follow_segments)
        self.editing.moved.connect(self._follow_cursor)
        self.editing.rewritten.connect(self._follow_writing)
        self.drafts.arrived.connect(self._follow_drafts)
        self.drafts.changed.connect(self.changed)
        self.drafts.selected.on_failed(self._drop_translation)
        self.glossary.changed.connect(self.drafts.follow_glossary)
        self.glossary.changed.connect(self.translated)
        self.autosave.changed.connect(self._follow_work)
        model.replaced.connect(self._forget_model)

    @property
    def busy(self) -> bool:
        """Whether the selected segment's candidates are still to come."""
        return self.editing.is_ahead or self.drafts.selected.busy or self.forcing.busy

    @property
    def work(self) -> Work:
        return self.editing.work

    @property
    def text(self) -> str:
        return self.editing.text

    @property
    def line(self) -> str:
        """The line at the cursor."""
        start = self.text.rfind("\n", 0, self.work.position) + 1
        return self.text[start:].partition("\n")[0]

    @property
    def segment(self) -> Segment | None:
        return self.editing.segment

    @property
    def entry(self) -> SegmentEntry | None:
        return self.work.entries.get(self.segment.id) if self.segment else None

    @property
    def prefix(self) -> Prefix:
        """The start that the selected segment was decoded from, for as long as its text is what came of that."""
        return self._prefixes.get((self.segment.id, self.entry.text), "") if self.segment and self.entry else ""

    @property
    def sentence(self) -> "Sentence | None":
        """The segment or, if it is too long for the model, its chunk at the cursor."""
        sentences = self.translation.sentences if self.translation else ()
        return sentences[self._chunk] if sentences else None

    @property
    def prepared(self) -> "Prepared | None":
        """What the model read of it. None if it was copied."""
        prepared = self.sentence.prepared if self.sentence else None
        return None if prepared is None or prepared.is_copied else prepared

    @property
    def is_copied(self) -> bool:
        if self.segment and not self.segment.is_prose:
            return True
        return self.sentence is not None and self.prepared is None

    @property
    def rank(self) -> int | None:
        """Which candidate is in the translation. None if a person wrote something else."""
        sentence = self.sentence
        entry = self.entry
        if sentence is None or entry is None:
            return sentence.chosen if sentence else None
        equal = (rank for rank in range(len(sentence.candidates)) if self._text_with(rank) == entry.text)
        return next(equal, sentence.chosen if sentence.is_chunk else None)

    @property
    def candidate(self) -> Candidate | None:
        rank = self.rank
        return None if self.sentence is None or rank is None else self.sentence.candidates[rank]

    @property
    def target(self) -> Target | None:
        """The translation that is shown, for the inspection."""
        if candidate := self.candidate:
            return candidate.tokens if candidate.tokens.ids else candidate.text  # an exact match has no tokens
        return self.entry.text if self.entry and self.entry.text.strip() else None

    def set_second_text(self, text: str) -> None:
        self.second_text = text
        self.edited.emit()

    def choose_candidate(self, rank: int) -> None:
        segment = self.segment
        if segment and self.sentence and not self.busy and rank != self.rank:
            text = self._text_with(rank)
            if self.prefix:
                self._prefixes[segment.id, text] = self.prefix
            is_the_models = rank == self.sentence.chosen and not self.prefix
            self.editing.write({segment.id: None if is_the_models else SegmentEntry(segment.source, text)})

    def set_prefix(self, prefix: Prefix) -> None:
        """Decode the selected segment again, from this start. What comes of it is an edit."""
        if self.segment and self._model.current:
            self._forced_in = self.segment, self.entry
            self.forcing.start(self.drafts.request_for(self.segment, prefix))

    def revert(self) -> None:
        """Gives the selected segment back to the model."""
        if self.segment:
            self.editing.write({self.segment.id: None})

    def save(self) -> list[str]:
        """The work, the glossary and the memory, now. Returns why any of them couldn't be."""
        of_others = self.glossary.save(), self.memory.save()
        self.autosave.save()
        return list(filter(None, [self.autosave.trouble, *of_others]))

    def close(self) -> None:
        for part in (self.autosave, self.glossary, self.memory):
            part.close()

    def undo(self) -> None:
        if self.editing.history.past:
            self.editing.undo()
        elif self.autosave.can_go_back:
            self.autosave.swap()

    def redo(self) -> None:
        if self.editing.history.future:
            self.editing.redo()
        elif self.autosave.can_go_forward:
            self.autosave.swap()

    @property
    def _chunk(self) -> int:
        sentences = self.translation.sentences if self.translation else ()
        return max(0, bisect_right(sentences, self.editing.offset, key=lambda each: each.start) - 1)

    def _text_with(self, rank: int) -> str:
        return self.translation.layout({self._chunk: rank})[0] if self.translation else ""

    def _take_forced(self, result: Translated) -> None:
        assert self._forced_in is not None
        segment, entry = self._forced_in
        if segment in self.work.segments and self.work.entries.get(segment.id) == entry:  # else it came too late
            self.drafts.keep(result)
            text = result.translations[0].text
            self._prefixes[segment.id, text] = result.request.prefix
            self.editing.write({segment.id: SegmentEntry(segment.source, text)})
            self._follow_writing({segment.id})  # the text may be the same, and only the candidates others

    def _drop_translation(self, failure: object) -> None:
        """It was kept for its successor, and is of an earlier source."""
        self.translation = None
        self._announce(self.selected)

    def _forget_model(self, same_run: bool) -> None:
        self.forcing.cancel()
        if not same_run:  # between a run's checkpoints all of it stays, so that playing doesn't flicker
            self._prefixes = {}  # token ids mean nothing to another model
            self.translation = None
            self.drafts.forget_prefix()

    def _follow_work(self) -> None:
        self.forcing.cancel()
        self._prefixes = {}
        self._segment_id = None
        self.drafts.hold(set())
        self.drafts.set_paused(False)
        self._follow_segments()

    def _follow_segments(self) -> None:
        self._announce(self.translated if self._refresh() else self.selected)

    def _follow_cursor(self) -> None:
        if self._present_place() != self._place:
            self._refresh()
            self._announce(self.selected)

    def _follow_writing(self, ids: set[int]) -> None:
        if self.segment and self.segment.id in ids:
            self._refresh()
            self._announce(self.selected if self.candidate else self.corrected)

    def _follow_drafts(self, ids: set[int]) -> None:
        if self.segment and self.segment.id in ids:
            self._follow_segments()

    def _refresh(self) -> bool:
        """Returns whether the same segment is selected as before."""
        segment = self.segment
        is_same = segment is not None and segment.id == self._segment_id
        self._segment_id = segment.id if segment else None
        self.drafts.want(self.prefix)
        if segment is None or not segment.is_prose:
            self.translation = None
        elif (whole := self.drafts.whole(segment, self.prefix)) or not is_same:
            self.translation = whole
        return is_same

    def _present_place(self) -> object:
        return (self.editing.index, self._chunk) if self._model.translates else self.line

    def _announce(self, first: SignalInstance) -> None:
        self._place = self._present_place()
        self.influence.follow(self.sentence, self.rank)
        first.emit()
        self.changed.emit()
