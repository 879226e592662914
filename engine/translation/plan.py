"""A text cut into sentences, each with what is to be asked of the model."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from difflib import SequenceMatcher
from itertools import chain, tee
from typing import NamedTuple

from engine.glossary.glossary import Glossary
from engine.memory.entry import Entry
from engine.store.prompts import PromptAids, TextPairs
from engine.system.cache import Cache
from engine.system.errors import InputError
from engine.text.check import quoted
from engine.text.layout import flag_code
from engine.text.segmentation import frame_of, raw_segments, segments
from engine.text.sentences import sentence_spans
from engine.text.spans import Span
from engine.text.tokens import Prefix
from engine.text.typography import apostrophe_of
from engine.translation.direction import Direction
from engine.translation.nbest import SentenceRequest, request_for
from engine.translation.preprocess.prepare import Prepared, copied
from engine.translation.results import Sentence, Translation

_MOST_SENTENCE_TOKENS = 256
_SENTENCES_BEFORE = 2
_LONGEST_BEFORE = 600  # characters
_MOST_MATCHES = 2
_CLOSE = 0.7  # the share of their characters that two sources have in common
_LONGEST_PIECE = 50  # characters a token, which no real text comes near


class Slot(NamedTuple):
    start: int  # in the whole text
    request: SentenceRequest
    is_chunk: bool
    is_code: bool = False


@dataclass(frozen=True)
class Plan:
    text: str
    frame: str | None  # see `lay_out`
    slots: tuple[Slot, ...]
    is_passage: bool = False

    def filled(self, answers: Mapping[SentenceRequest, Sentence]) -> Translation:
        sentences = tuple(self._placed(slot, answers[slot.request]) for slot in self.slots)
        return Translation(self.text, sentences, self.frame, self.is_passage)

    def with_apostrophe(self, apostrophe: str) -> "Plan":
        if all(slot.request.apostrophe == apostrophe for slot in self.slots):
            return self
        slots = (slot._replace(request=slot.request._replace(apostrophe=apostrophe)) for slot in self.slots)
        return replace(self, slots=tuple(slots))

    def _placed(self, slot: Slot, sentence: Sentence) -> Sentence:
        source = sentence.source
        # The model's sentence has spaces where the typed one was wrapped.
        if not self.text.startswith(source.text, slot.start):
            source = replace(source, text=self.text[slot.start : slot.start + len(source.text)])
        elif not (slot.start or slot.is_chunk):
            return sentence
        return replace(sentence, source=source, start=slot.start, is_chunk=slot.is_chunk)


def apostrophe_in(plans: Sequence[Plan]) -> str | None:
    """That of a document, of which people have translated the exact matches."""
    matches = (slot.request.match.target for plan in plans for slot in plan.slots if slot.request.match)
    return apostrophe_of(matches, (plan.text for plan in plans))


class Planner:
    """Remembers sentences, so that an edit prepares only the one that it changed."""

    def __init__(self, longest_source: int) -> None:
        """`longest_source` is in tokens. A long sentence is cut into chunks, but a passage can't be."""
        self._most_tokens = min(_MOST_SENTENCE_TOKENS, longest_source // 2)
        self._longest_passage = longest_source
        self._prepared = Cache[tuple[str, Direction], list[tuple[Span, Prepared]]]()

    def clear(self) -> None:
        self._prepared.clear()

    def plan(
        self,
        text: str,
        direction: Direction,
        glossary: Glossary,
        split: bool,
        prefix: Prefix,
        prefixes: Mapping[str | int, Prefix],
        unwrap: bool,
        is_code: bool,
    ) -> Plan:
        """`is_code` is for a line that a text before it has put inside a code block."""
        if direction.reads_whole:
            return self._whole(text, direction, prefix, prefixes)
        frame = frame_of(text, unwrap)
        lines = [(frame, True)] if is_code else list(lines_of(frame.split("\n"), direction, split))
        self._prepared.make_room(len(lines))
        slots: list[Slot] = []
        offset = 0
        for line, in_code in lines:
            for column, source, is_chunk, is_prose in self._sentences(line, in_code, direction, split):
                start = offset + column
                typed = text[start : start + len(source.text)]
                own = prefixes.get(start, prefixes.get(typed, "" if slots else prefix)) if is_prose else ""
                if own and column and isinstance(own, str):  # the line's mark is there already
                    own = own.lstrip().removeprefix(line[:column].strip())
                if own and source.is_copied:
                    source = direction.prepare(source.text, may_copy=False)
                slots.append(Slot(start, request_for(source, own, direction, glossary), is_chunk, in_code))
            offset += len(line) + 1
        if direction.raw:
            return Plan(text, None if frame.count("\n") == text.count("\n") else frame, tuple(slots))
        return Plan(text, frame, tuple(slots))

    def with_aids(self, plan: Plan, direction: Direction, before: str) -> Plan:
        """Each sentence with its terms, close matches and the sentences before it in its prompt, if that takes them."""
        slots = []
        earlier = [before[start:end] for start, end in sentence_spans(before, direction.languages[0])]
        for slot in plan.slots:
            request = slot.request
            source = request.source
            aids = PromptAids(
                _terms_of(request) if "terms" in direction.takes else (),
                _close_matches(source.text, request.neighbours) if "matches" in direction.takes else (),
                " ".join(earlier[-_SENTENCES_BEFORE:])[-_LONGEST_BEFORE:] if "before" in direction.takes else "",
            )
            if any(aids) and not source.is_copied:
                aided = direction.prepare(source.text, replace(source.variant, aids=aids), may_copy=False)
                if len(aided.tokens) <= self._longest_passage // 2:
                    request = request._replace(source=aided)
            slots.append(slot._replace(request=request))
            if not slot.is_code:
                earlier.append(source.text)
        return replace(plan, slots=tuple(slots))

    def _whole(self, text: str, direction: Direction, prefix: Prefix, prefixes: Mapping[str | int, Prefix]) -> Plan:
        passage = text.strip()
        start = len(text) - len(text.lstrip())
        if not passage:
            return Plan(text, None, ())
        limit = self._longest_passage
        source = direction.prepare(passage[: limit * _LONGEST_PIECE])  # so that a huge one is refused quickly
        if len(source.tokens) > limit or source.text != passage:
            size = f"{len(source.tokens):,}" if source.text == passage else f"over {limit:,}"
            raise InputError(
                f"The text {quoted(passage)} has {size} tokens with its prompt, and this model reads at most "
                f"{limit:,} at once. Give it a shorter part."
            )
        own = prefixes.get(start, prefixes.get(passage, prefix))
        return Plan(text, None, (Slot(start, SentenceRequest(source, own), False),), is_passage=True)

    def _sentences(
        self, line: str, is_code: bool, direction: Direction, split: bool
    ) -> Iterator[tuple[int, Prepared, bool, bool]]:
        """Each as (its column, what the model reads, whether it is a chunk, whether it is prose)."""
        language = direction.languages[0]
        found = raw_segments(line, language, split) if direction.raw else segments(line, language, split, is_code)
        self._prepared.make_room(len(found))
        for start, end, is_prose in found:
            text = line[start:end]
            if not is_prose:
                yield start, copied(text), False, False
                continue
            if (chunks := self._prepared.get((text, direction))) is None:
                chunks = self._prepared.put((text, direction), direction.cut_to_fit(text, self._most_tokens))
            for (column, _), source in chunks:
                yield start + column, source, len(chunks) > 1, True


def _terms_of(request: SentenceRequest) -> TextPairs:
    pairs = (
        (typed, typed) if entry.kind == "keep" else (entry.source, entry.target)
        for term in request.term_constraints.terms
        for entry, typed in [(term.entries[0], request.source.text[slice(*term.span)])]
    )
    return tuple(dict.fromkeys(pairs))


def _close_matches(sentence: str, neighbours: Iterable[Entry]) -> TextPairs:
    """Only from among its neighbours, since a check points at a meaning that is taken over from one of those."""
    likeness = {each: SequenceMatcher(None, sentence, each.source, autojunk=False).ratio() for each in neighbours}
    closest = sorted((each for each in likeness if likeness[each] >= _CLOSE), key=likeness.__getitem__)
    return tuple((each.source, each.target) for each in closest[-_MOST_MATCHES:])


def with_preceding(lines: Iterable[str]) -> tuple[Iterator[str], Iterator[str]]:
    """The lines of one text, and the `preceding` for `translate_lines`: the line before each."""
    own, earlier = tee(lines)
    return own, chain([""], earlier)


def lines_of(lines: Iterable[str], direction: Direction, split: bool) -> Iterator[tuple[str, bool]]:
    """Each with whether it is code. Without `split`, the lines have nothing to do with each other, as a test set's."""
    return ((line, False) for line in lines) if direction.raw or not split else flag_code(lines)
