"""What a translation consists of."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple

from engine.memory.entry import Entry
from engine.search.results import Candidate
from engine.text.check import Check
from engine.text.html_tables import html_table
from engine.text.layout import lay_out
from engine.text.spans import Span, shifted
from engine.text.tokens import Tokens, unreadable_warning

if TYPE_CHECKING:  # the window imports this file as it starts, and preparing has many patterns to compile
    from engine.translation.preprocess.prepare import Prepared


class Vote(NamedTuple):
    entry: Entry
    span: Span  # the word of `entry.target` that voted
    weight: float  # the probability that it gave to the word's most influenced token


@dataclass(frozen=True)
class Influence:
    """What the memory did to one word."""

    span: Span  # of the candidate's text
    with_memory: float  # its probability, after the words before it
    without_memory: float
    instead: str  # the piece that the model alone prefers at the most influenced token; empty if it is the same
    votes: tuple[Vote, ...]  # the strongest first


@dataclass(frozen=True)
class Sentence:
    source: Tokens  # the typed text, with the tokens that the model read
    start: int  # in the whole text
    candidates: tuple[Candidate, ...]  # the best first
    is_chunk: bool = False  # a part of an over-long sentence
    chosen: int = 0  # the candidate in the text: the best one that loses no number or protected span
    checks: tuple[Check, ...] = ()  # of that candidate, with spans of this sentence and of its text
    prepared: "Prepared | None" = field(default=None, repr=False)
    notes: tuple[tuple[Check, ...], ...] = field(default=(), repr=False)  # for each candidate, what restoring guessed
    exact_match: Entry | None = None  # the memory's entry that is its one candidate
    neighbours: tuple[Entry, ...] = field(default=(), repr=False)  # or else the entries that the model learned from
    pivot: str = field(default="", repr=False)  # with two models in a row: the English text, which `prepared` is of

    @property
    def end(self) -> int:
        return self.start + len(self.source.text)

    @property
    def text(self) -> str:
        return self.candidates[self.chosen].text


@dataclass(frozen=True)
class Translation:
    source: str
    sentences: tuple[Sentence, ...]
    frame: str | None = field(default=None, repr=False)  # see `lay_out`
    is_passage: bool = field(default=False, repr=False)  # the task was another than translation

    @property
    def text(self) -> str:
        """The chosen candidates, in the source's layout."""
        return self.layout()[0]

    @property
    def is_from_memory(self) -> bool:
        """Whether all of it is exact matches."""
        return bool(self.sentences) and all(sentence.exact_match for sentence in self.sentences)

    def layout(self, ranks: Mapping[int, int] | None = None) -> tuple[str, list[int]]:
        """The text with candidate `ranks[i]` for sentence i, and where in it each sentence starts."""
        ranks = ranks or {}
        placed = []
        for index, sentence in enumerate(self.sentences):
            text = sentence.candidates[ranks[index]].text if index in ranks else sentence.text
            placed.append((sentence.start, sentence.end, text))
        return lay_out(self.source, self.frame, placed)

    def with_checks(self, checks: Iterator[tuple[Check, ...]]) -> "Translation":
        """Takes the next of `checks` for each sentence."""
        return replace(self, sentences=tuple(replace(sentence, checks=next(checks)) for sentence in self.sentences))

    def checks(self) -> list[Check]:
        """Every sentence's, with spans of `source` and of `text`."""
        _, starts = self.layout()
        return [
            check.moved(partial(shifted, by=sentence.start), partial(shifted, by=start))
            for sentence, start in zip(self.sentences, starts, strict=True)
            for check in sentence.checks
        ]

    def warnings(self) -> list[str]:
        """All that a reader of the translation should know about it, beside the checks."""
        unreadable = unreadable_warning(sentence.source for sentence in self.sentences)
        return [*filter(None, [unreadable]), *self.length_warnings()]

    def length_warnings(self) -> list[str]:
        found = []
        if chunks := sum(sentence.is_chunk for sentence in self.sentences):
            found.append(f"A sentence was too long for the model, and was translated in {chunks} chunks.")
        if any(sentence.candidates[sentence.chosen].cut_off for sentence in self.sentences):
            written = "What the model wrote" if self.is_passage else "A translation"
            found.append(f"{written} was cut off at the length limit.")
        return found

    def _repr_html_(self) -> str:
        rows = (
            (each.source.text, each.text, " ".join(check.message for check in each.checks)) for each in self.sentences
        )
        return html_table("", ("source", "translation", "to check"), rows)

    def to_json(self) -> dict[str, Any]:
        text, starts = self.layout()
        sentences = [
            _sentence_json(sentence, _column(self.source, sentence.start), _column(text, start))
            for sentence, start in zip(self.sentences, starts, strict=True)
        ]
        return {"source": self.source, "text": text, "sentences": sentences, "warnings": self.warnings()}


class WordChoice(NamedTuple):
    word: str
    probability: float


def _column(text: str, position: int) -> int:
    return position - text.rfind("\n", 0, position) - 1


def _sentence_json(sentence: Sentence, source_column: int, target_column: int) -> dict[str, Any]:
    in_line = partial(shifted, by=source_column), partial(shifted, by=target_column)
    return {
        "source": sentence.source.text,
        "start": source_column,
        "end": source_column + len(sentence.source.text),
        "read_as": sentence.source.model_text,
        "candidates": [candidate.to_json() for candidate in sentence.candidates],
        "chosen": sentence.chosen,
        "exact_match": sentence.exact_match and sentence.exact_match.to_json(),
        "checks": [check.moved(*in_line).to_json() for check in sentence.checks],
    }
