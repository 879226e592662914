"""A text cut into sentences, each with what is to be asked of the model."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple

from engine.glossary.glossary import NO_GLOSSARY, Glossary
from engine.memory.entry import Entry
from engine.search.candidate import verbatim
from engine.system.cache import Cache
from engine.system.errors import InputError
from engine.text.check import quoted
from engine.text.layout import flag_code
from engine.text.segmentation import Segment, frame_of, raw_segments, segments
from engine.text.tokens import Prefix
from engine.translation.direction import Direction
from engine.translation.nbest import SentenceRequest, request_for
from engine.translation.preprocess.prepare import Prepared, copied
from engine.translation.results import Sentence, Translation

_LONGEST_PIECE = 50  # characters a token, which no real text comes near


class Slot(NamedTuple):
    start: int
    request: SentenceRequest
    is_chunk: bool
    is_code: bool = False


@dataclass(frozen=True)
class Plan:
    text: str
    frame: str | None
    slots: tuple[Slot, ...]
    is_passage: bool = False

    def filled(self, answers: Mapping[SentenceRequest, Sentence | None]) -> Translation:
        sentences = tuple(self._sentence(slot, answers[slot.request]) for slot in self.slots)
        return Translation(self.text, sentences, self.frame, self.is_passage)

    def _sentence(self, slot: Slot, answer: Sentence | None) -> Sentence:
        sentence = answer or Sentence(slot.request.source.tokens, 0, (), prepared=slot.request.source)
        if slot.request.match:
            sentence = _as_matched(sentence, slot.request.match)
        source = sentence.source
        # The model's sentence has spaces where the typed one was wrapped.
        if not self.text.startswith(source.text, slot.start):
            source = replace(source, text=self.text[slot.start : slot.start + len(source.text)])
        return replace(
            sentence, source=source, start=slot.start, is_chunk=slot.is_chunk, neighbours=slot.request.neighbours
        )


def _as_matched(copy: Sentence, match: Entry) -> Sentence:
    text = " ".join(match.target.splitlines())  # a line's translation is one line
    return replace(copy, candidates=(verbatim(text),), exact_match=match)


class Line(NamedTuple):
    text: str
    is_code: bool = False


class _Piece(NamedTuple):
    start: int  # in its line
    source: Prepared
    is_chunk: bool
    is_prose: bool


class Planner:
    """Remembers lines and sentences, so that a keystroke prepares only the one that it changed."""

    def __init__(self, most_tokens: int, longest_passage: int) -> None:
        """A sentence of more than `most_tokens` is cut into chunks. A passage can't be."""
        self._most_tokens = most_tokens
        self._longest_passage = longest_passage
        self._lines = Cache[tuple[Line, Direction, bool], list[_Piece]]()
        self._segments = Cache[tuple[str, Direction], list[tuple[tuple[int, int], Prepared]]]()

    def clear(self) -> None:
        self._lines.clear()
        self._segments.clear()

    def plan(
        self,
        text: str,
        direction: Direction,
        *,
        split: bool,
        prefix: Prefix,
        prefixes: Mapping[str | int, Prefix],
        glossary: Glossary = NO_GLOSSARY,
        unwrap: bool = False,
        is_code: bool = False,
    ) -> Plan:
        """`is_code` is for a line that a text before it has put inside a code block."""
        if direction.reads_whole:
            return self._whole(text, direction, prefix, prefixes)
        frame = frame_of(text, unwrap)
        lines = [Line(frame, True)] if is_code else list(lines_of(frame.split("\n"), direction, split))
        self._lines.make_room(len(lines))
        slots: list[Slot] = []
        offset = 0
        for line in lines:
            for piece in self._pieces(line, direction, split):
                start = offset + piece.start
                typed = text[start : start + len(piece.source.text)]
                own = prefixes.get(start, prefixes.get(typed, "" if slots else prefix)) if piece.is_prose else ""
                if isinstance(own, str):  # the line's mark is there already
                    own = own.lstrip().removeprefix(line.text[: piece.start].strip()) if own and piece.start else own
                source = piece.source
                if own and source.is_copied:
                    source = direction.prepare(source.text, may_copy=False)
                slots.append(Slot(start, request_for(source, own, direction, glossary), piece.is_chunk, line.is_code))
            offset += len(line.text) + 1
        if direction.raw:
            return Plan(text, None if frame.count("\n") == text.count("\n") else frame, tuple(slots))
        return Plan(text, frame, tuple(slots))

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

    def _pieces(self, line: Line, direction: Direction, split: bool) -> list[_Piece]:
        key = line, direction, split
        if (pieces := self._lines.entries.get(key)) is None:
            language = direction.languages[0]
            found = (
                raw_segments(line.text, language, split)
                if direction.raw
                else segments(line.text, language, split, line.is_code)
            )
            self._segments.make_room(len(found))
            pieces = [piece for segment in found for piece in self._cut(line.text, segment, direction)]
            self._lines.entries[key] = pieces
        return pieces

    def _cut(self, line: str, segment: Segment, direction: Direction) -> list[_Piece]:
        text = line[segment.start : segment.end]
        if not segment.is_prose:
            return [_Piece(segment.start, copied(text), False, False)]
        if (chunks := self._segments.entries.get((text, direction))) is None:
            chunks = self._segments.entries[text, direction] = direction.cut_to_fit(text, self._most_tokens)
        return [_Piece(segment.start + start, source, len(chunks) > 1, True) for (start, _), source in chunks]


def lines_of(lines: Iterable[str], direction: Direction, split: bool) -> Iterator[Line]:
    """Without `split`, the lines are taken to have nothing to do with each other, as a test set's."""
    if direction.raw or not split:
        return map(Line, lines)
    return map(Line._make, flag_code(lines))
