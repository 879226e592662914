"""One edit of a glossary, and which translations it concerns."""

from collections.abc import Iterable
from typing import NamedTuple

from engine.glossary.entries import GlossaryEntry, Ledger, Problem
from engine.glossary.glossary import Glossary
from engine.system.errors import InputError
from engine.system.progress import Progress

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


def difference(old: Glossary, new: Glossary) -> Change:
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
        if rival := ledger.add(entry):
            message = f"It says that {entry}, but your glossary that {rival}. It was left out."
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
        before = old.demands(source)
        after = new.demands(source)
        only_forbids_more = before.terms == after.terms and not is_any_allowed_again
        if before == after or (only_forbids_more and all(mark.source_span for mark in after.marks(source, text))):
            found.add((source, text))
    return found


def _forbidding(glossary: Glossary) -> set[GlossaryEntry]:
    return {entry for entry in glossary if entry.kind == "avoid"}
