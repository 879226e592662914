"""The slow part of a glossary's edit, for a thread that may wait: saving it, and making the new one ready."""

import threading
from collections.abc import Callable, Sequence
from typing import NamedTuple

from engine.glossary.changes import Change, Pair, difference, merging, unconcerned
from engine.glossary.entries import Problem
from engine.glossary.glossary import Glossary, glossary_for
from engine.glossary.keeping import KeptGlossary
from engine.system.progress import Progress
from engine.text.word_lists import word_list


class Updated(NamedTuple):
    glossary: Glossary
    change: Change  # what this update did, without any other window's edits
    problems: Sequence[Problem]  # of an import
    unconcerned: set[Pair]


class Update:
    """An edit, an import or, with neither, a reading."""

    def __init__(
        self,
        kept: KeptGlossary,
        edit: Callable[[Glossary], Glossary] | None = None,
        imported: Glossary | None = None,
    ) -> None:
        self.kept = kept
        self._edit = edit
        self._imported = imported
        self._problems: Sequence[Problem] = ()
        self._saved: tuple[Glossary, Glossary] | None = None
        self._lock = threading.Lock()

    def save(self) -> tuple[Glossary, Glossary]:
        """The glossary before and after. It happens once, even if a closing window asks while a thread is at it."""
        with self._lock:
            if self._saved is None:
                if self._edit is None and self._imported is None:
                    found = self.kept.read()
                    self._saved = found, found
                else:
                    self._saved = self.kept.change(self._edit or self._merged)
            return self._saved

    def run(self, in_use: Glossary | None, pairs: Sequence[Pair], progress: Progress) -> Updated:
        """`pairs` were translated under the glossary `in_use`."""
        before, after = self.save()
        if after:  # what the first marks would wait for
            hash(after)
            after.marks("", "")
            word_list(after.languages[1])
        others = set() if in_use is None else unconcerned(in_use, after, set(pairs), progress)
        return Updated(after, difference(before, after), self._problems, others)

    def _merged(self, glossary: Glossary) -> Glossary:
        assert self._imported is not None
        change, self._problems = merging(glossary, glossary_for(self._imported, glossary.languages))
        return change.applied_to(glossary)
