"""What a work remembers of its edits: the steps to undo, and the languages that each text was written for."""

from collections import deque
from collections.abc import Callable, Hashable
from typing import NamedTuple

from engine.documents.segments import Segmentation, find_change
from engine.documents.work import Entries, Work
from engine.memory.entry import Languages
from engine.text.languages import language_code, language_tag, same_language

_STEPS_KEPT = 1000
_SOURCE_CHARACTERS_KEPT = 10_000_000  # each step that changed the source holds a copy of it


class UndoStep(NamedTuple):
    """What to put back."""

    segmentation: Segmentation | None  # None if only translations changed
    entries: Entries
    position: int  # in the source
    take_back: tuple[Callable[[], None], ...] = ()  # undoes what it did outside the work, as in the memory


class UndoHistory:
    def __init__(self) -> None:
        self.past: deque[UndoStep] = deque(maxlen=_STEPS_KEPT)
        self.future: deque[UndoStep] = deque()
        self._run: Hashable = None

    def note(self, step: UndoStep, run: Hashable = None) -> None:
        """Steps of the same `run` in a row, such as a word's keystrokes, are undone together."""
        self.future.clear()
        if run is None or run != self._run:
            self.past.append(step)
        self._run = run
        while step.segmentation and len(self.past) > 1 and self._weight() > _SOURCE_CHARACTERS_KEPT:
            self.past.popleft()

    def on_undo(self, id: int, take_back: Callable[[], None]) -> None:
        """It joins the last step that wrote this segment."""
        for back, step in enumerate(reversed(self.past), 1):
            if id in step.entries:
                self.past[-back] = step._replace(take_back=(take_back, *step.take_back))
                return

    def end_run(self) -> None:
        self._run = None

    def _weight(self) -> int:
        return sum(len(step.segmentation.text) for step in self.past if step.segmentation)


def undo_run(place: Hashable, old: str, new: str, cursor: int) -> Hashable:
    """Keystrokes within one word share a run, and so do deletions in a row. Anything larger stands alone."""
    change = find_change(old, new, cursor)
    added = change.new_end - change.start
    removed = change.old_end - change.start
    if (added, removed) == (0, 1):
        return place, "deleting"
    if added == 1:
        return place, max(new.rfind(" ", 0, change.start), new.rfind("\n", 0, change.start))
    return None


class WrittenLanguages:
    """Which languages each translation was written for. The model's may change between an edit and its confirming."""

    def __init__(self, work: Work, source_language: str) -> None:
        languages = work.source_language or source_language, work.language
        self._latest = {id: (entry.text, languages) for id, entry in work.entries.items() if work.language}
        # Of texts that an undo or a redo may bring back, by segment id and text.
        self._earlier = {(id, text): languages for id, (text, languages) in self._latest.items()}

    def of(self, id: int) -> Languages:
        return self._latest[id][1]

    def note(self, id: int, text: str | None, present: Languages) -> None:
        """A revised text keeps its languages. One that is written anew has the present ones."""
        old = self._latest.pop(id, None)
        is_revised = old is not None and text is not None and _is_revision(old[0], text)
        if old and not is_revised and len(old[0]) > 1:  # a single letter starts any text
            self._earlier[id, old[0]] = old[1]
        if text is not None:
            self._latest[id] = text, self._earlier.get((id, text), old[1] if old and is_revised else present)

    def confirm(self, id: int, text: str, present: Languages) -> None:
        """Confirming vouches for the present variety: a pt-BR text may have been revised for pt-PT."""
        self.note(id, text, present)
        source, target = self.of(id)
        is_plainer = language_tag(present[1]) == language_code(target)  # pt says less than a file's pt-BR
        languages = source, present[1] if same_language(target, present[1]) and not is_plainer else target
        self._latest[id] = text, languages
        self._earlier[id, text] = languages


def _is_revision(old: str, new: str) -> bool:
    """Whether at least half of the shorter text is in both, and more than a letter."""
    change = find_change(old, new, 0)
    kept = len(old) - (change.old_end - change.start)
    return old == new or (kept > 1 and 2 * kept >= min(len(old), len(new)))
