"""The glossaries that a person keeps, in files that several windows may change, and one edit of such a file."""

import threading
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from filelock import FileLock, Timeout

from engine.glossary.entries import GlossaryEntry, Ledger, Problem
from engine.glossary.glossary import NO_GLOSSARY, Glossary, Languages, codes, glossary_for
from engine.system.errors import InputError
from engine.system.progress import Progress
from engine.text.languages import language_tag
from engine.text.word_lists import word_list

Pair = tuple[str, str]  # a source and its translation


class Change(NamedTuple):
    """It names entries and not their places, so it also fits a glossary that another window has changed."""

    removed: tuple[GlossaryEntry, ...] = ()
    added: tuple[GlossaryEntry, ...] = ()  # in the place of the first that is removed, or else at the end

    def applied_to(self, glossary: Glossary) -> Glossary:
        gone = set(self.removed)
        entries = glossary.entries
        place = next((at for at, entry in enumerate(entries) if entry in gone), len(entries)) if gone else len(entries)
        later = (entry for entry in entries[place:] if entry not in gone)
        return Glossary((*entries[:place], *self.added, *later), glossary.languages)

    @property
    def inverse(self) -> "Change":
        return Change(self.added, self.removed)


def change_between(old: Glossary, new: Glossary) -> Change:
    """`new` was made from `old`, so they share their entries, and those needn't be compared."""
    before = set(map(id, old))
    after = set(map(id, new))
    removed = tuple(each for each in old if id(each) not in after)
    return Change(removed, tuple(each for each in new if id(each) not in before))


def merging(own: Glossary, other: Glossary) -> tuple[Change, list[Problem]]:
    """What `own` can take of `other`, and each row of that one's file that is left out."""
    ledger = Ledger(own)
    problems = list(other.problems)
    for entry in other:
        if conflict := ledger.add(entry):
            message = f"It says that {entry}, but your glossary that {conflict}. It was left out."
            problems.append(Problem(other.lines.get(entry), message))
    added = tuple(ledger.entries.values())[len(own) :]
    return Change(added=added), sorted(problems, key=lambda problem: problem.line or 0)


def refuse_repeating(glossary: Glossary, change: Change) -> None:
    """A glossary holds an entry once, so a second one's note would be lost unseen."""
    for entry in change.added:
        for other in glossary:
            is_same = other.source == entry.source and other.target == entry.target and other.kind == entry.kind
            if is_same and other not in change.removed:
                raise InputError(f"The glossary already says that {entry}.")


def unconcerned(old: Glossary, new: Glossary, pairs: Iterable[Pair], progress: Progress) -> set[Pair]:
    """The translations that both glossaries ask the same of, or that lack each newly forbidden word."""
    is_any_allowed_again = not _forbidding(old) <= _forbidding(new)
    found = set()
    for source, text in pairs:
        progress("Looking for the terms", 0, 0)
        before = old.constraints_for(source)
        after = new.constraints_for(source)
        only_forbids_more = before.terms == after.terms and not is_any_allowed_again
        if before == after or (only_forbids_more and all(mark.source_span for mark in after.marks(source, text))):
            found.add((source, text))
    return found


def _forbidding(glossary: Glossary) -> set[GlossaryEntry]:
    return {entry for entry in glossary if entry.kind == "avoid"}


_LOCK_SECONDS = 20
_UNDETERMINED = "und"  # BCP 47's code for a language that isn't known


class KeptGlossary:
    """Any thread may use it. A variety, such as pt-BR, starts from its language's terms, and then has its own."""

    def __init__(self, folder: Path, languages: Languages) -> None:
        self._folder = folder
        self._names = languages
        self._known: tuple[object, Glossary] = None, NO_GLOSSARY

    @cached_property
    def languages(self) -> Languages:
        """Worked out on first use, since the tables of languages are slow to load."""
        return codes(self._names)

    @cached_property
    def path(self) -> Path:
        return self._path_for(language_tag(self._names[1]))

    @property
    def stamp(self) -> tuple[Path, int, int, int] | None:
        """Starts with the file that is read, and differs after each save. None while there is no file."""
        as_first_kept = self._folder / f"{'-'.join(name.partition('_')[0] for name in self._names)}.glossary"  # en-pob
        for path in (self.path, self._path_for(self.languages[1]), as_first_kept):
            with suppress(FileNotFoundError, NotADirectoryError):
                status = path.stat()
                return path, status.st_ino, status.st_mtime_ns, status.st_size
        return None

    @property
    def known_stamp(self) -> object:
        """Of the file as it was last read or written here."""
        return self._known[0]

    def read(self) -> Glossary:
        stamp = self.stamp
        if stamp is None or stamp != self.known_stamp:
            self._known = stamp, self._read_whole(stamp[0]) if stamp else Glossary((), self.languages)
        return self._known[1]

    def change(self, edit: Callable[[Glossary], Glossary]) -> tuple[Glossary, Glossary]:
        """`edit` gets what the file holds at this moment. Returns that, and what it holds afterwards."""
        self.path.parent.mkdir(parents=True, exist_ok=True)
        try:
            with FileLock(self.path.with_suffix(".lock"), timeout=_LOCK_SECONDS):
                before = self.read()
                after = edit(before)
                if after.entries != before.entries:
                    after.save(self.path)
                    self._known = self.stamp, after
        except Timeout:
            raise InputError("Another Beamscope window is still saving the glossary. Try again.") from None
        return before, after

    def _path_for(self, target: str) -> Path:
        return self._folder / f"{self.languages[0] or _UNDETERMINED}-{target or _UNDETERMINED}.glossary"

    def _read_whole(self, path: Path) -> Glossary:
        """The next save would drop whatever was left out, so such a file is refused."""
        glossary = Glossary.read(path, self.languages)
        if glossary.problems:
            raise InputError(f"{path} is damaged, and stays as it is. {glossary.problems[0].message}")
        if glossary.languages != self.languages:
            raise InputError(f"{path} holds the glossary of other languages. Move it away, and import it.")
        return glossary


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
            after.marks("words", "")
            word_list(after.languages[1])
        others = set() if in_use is None else unconcerned(in_use, after, set(pairs), progress)
        return Updated(after, change_between(before, after), self._problems, others)

    def _merged(self, glossary: Glossary) -> Glossary:
        assert self._imported is not None
        change, self._problems = merging(glossary, glossary_for(self._imported, glossary.languages))
        return change.applied_to(glossary)
