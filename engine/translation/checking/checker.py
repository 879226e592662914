"""All the checks, on many translations at once."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import NamedTuple

from engine.glossary.constraints import NO_TERMS, TermConstraints
from engine.glossary.glossary import Glossary
from engine.inspection.links import Links, read_links
from engine.models.protocol import Model
from engine.system.cache import Cache
from engine.system.progress import Progress
from engine.text.check import Check
from engine.text.tokens import Tokens, without_tokens
from engine.translation.checking.omission import DEFAULT_LIMIT, omission_check
from engine.translation.checking.text_checks import copy_checks, length_check, text_checks, with_term_checks
from engine.translation.direction import Direction
from engine.translation.results import Sentence
from engine.translation.term_alignment import TermAlignment

CHECKING = "Checking"  # the activity that it reports
_LONGEST_READ = 10_000  # characters, which no model's limit of tokens reaches
_KEPT_AT_ONCE = 256  # sentences; what is checked outlasts an interruption


class Subject(NamedTuple):
    """A side with no token ids is checked without attention."""

    source: Tokens
    target: Tokens
    languages: tuple[str, str]
    notes: tuple[Check, ...] = ()  # what restoring it had to guess
    term_constraints: TermConstraints = NO_TERMS

    def under(self, glossary: Glossary) -> "Subject":
        if not glossary:
            return self
        return self._replace(term_constraints=glossary.constraints_for(self.source.text, self.languages))

    @classmethod
    def of(cls, sentence: Sentence, rank: int, languages: tuple[str, str]) -> "Subject":
        source = sentence.prepared.tokens if sentence.prepared else sentence.source
        return cls(source, sentence.candidates[rank].tokens, languages, sentence.notes[rank] if sentence.notes else ())

    @classmethod
    def of_texts(cls, source: str, target: str, direction: Direction) -> "Subject":
        if max(len(source), len(target)) > _LONGEST_READ:
            return cls(without_tokens(source), without_tokens(target), direction.languages)
        prepared = direction.prepare(source)
        return cls(prepared.tokens, direction.encode_target(target, prepared), direction.languages)


class Checker:
    """`omission_limits` are the model's own, by target language, where they have been measured."""

    def __init__(self, model: Model, omission_limits: Mapping[str, float]) -> None:
        self._model = model
        self._omission_limits = omission_limits
        self.cache = Cache[Subject, tuple[Check, ...]]()

    def check(self, subjects: Sequence[Subject], progress: Progress) -> list[tuple[Check, ...]]:
        self.cache.make_room(len(subjects))
        found = {subject: self.cache.get(subject) for subject in subjects}
        missing = [subject for subject, checks in found.items() if checks is None]
        for start in range(0, len(missing), _KEPT_AT_ONCE):
            block = missing[start : start + _KEPT_AT_ONCE]
            on_step = partial(progress, CHECKING, start, len(missing))
            links = read_links(self._model, [(each.source, each.target) for each in block], (), on_step)
            for subject, own in zip(block, links, strict=True):
                limit = self._omission_limits.get(subject.languages[1], DEFAULT_LIMIT)
                found[subject] = self.cache.put(subject, _checks(subject, own, limit))
        return [found[subject] or () for subject in subjects]


def _checks(subject: Subject, links: Links | None, omission_limit: float) -> tuple[Check, ...]:
    """In the order of the source."""
    source = subject.source.text
    target = subject.target.text
    if source == target and not subject.target.ids and not subject.source.unreadable:
        return tuple(copy_checks(source, subject.languages))
    omissions = omission_check(links, source, target, omission_limit) if links else []
    checks = [*subject.notes, *text_checks(source, target, subject.languages)]
    checks += omissions or length_check(source, target)
    alignment = TermAlignment(links, target) if links and subject.term_constraints.terms else None
    return with_term_checks(checks, subject.term_constraints, source, target, alignment)
