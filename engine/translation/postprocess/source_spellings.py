"""What a source sentence tells of the characters that are missing from its translation."""

import unicodedata
from collections import defaultdict, deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby, islice, product

import regex

from engine.text.tokens import shared_start

GAP = "⁇"
LONGEST_WORD = 48

_WORD = regex.compile(rf"[\p{{L}}\p{{M}}]{{1,{LONGEST_WORD}}}")
_LETTERS_BEFORE = regex.compile(rf"(?r)[\p{{L}}\p{{M}}{GAP}]{{0,{LONGEST_WORD}}}")
_LETTERS_AFTER = regex.compile(rf"[\p{{L}}\p{{M}}{GAP}]{{0,{LONGEST_WORD}}}")
_OFTEN_ACCENTED = "aeiouncszlrgyt"
_MOST_COMPARED = 16

# The letters of a word before and after some place in it, in lower case.
_Surroundings = tuple[str, str]


@dataclass(frozen=True)
class Run:
    """Characters that the vocabulary can't write, and the rest of their word."""

    position: int
    before: str
    text: str
    after: str

    @property
    def is_in_word(self) -> bool:
        return bool(self.before or self.after) and unicodedata.category(self.text[0])[0] in "LM"

    @property
    def is_punctuation(self) -> bool:
        return unicodedata.category(self.text[0])[0] == "P"


class SourceSpellings:
    def __init__(self, source: str, can_write: Callable[[str], bool]) -> None:
        self._source = source
        self._runs = list(_unwritable_runs(source, can_write))
        self._taken: set[Run] = set()
        self._in_word: dict[_Surroundings, deque[Run]] = defaultdict(deque)
        self._words_near: dict[_Surroundings, list[_Surroundings]] = defaultdict(list)
        for run in self._runs:
            self._in_word[run.before.lower(), run.after.lower()].append(run)
        for word in self._in_word:
            for neighbours in _neighbours(*word):
                self._words_near[neighbours].append(word)

    def take_run(self, before: str, after: str) -> Run | None:
        """The run in the same word, which may be inflected or part of a compound. IFNα and IFNβ are taken in turn."""
        word = before.lower(), after.lower()
        if word not in self._in_word or not any(word):
            near = (self._words_near.get(neighbours, []) for neighbours in _neighbours(*word))
            others = [other for words in near for other in words[:_MOST_COMPARED] if self._in_word[other][0].is_in_word]
            likeness, word = max(((_likeness(other, word), other) for other in others), default=(0, word))
            if not likeness:
                return None
        runs = self._in_word[word]
        run = runs.popleft() if len(runs) > 1 else runs[0]
        self._taken.add(run)
        return run

    def spare_symbols(self) -> list[Run]:
        """The runs that no word has taken, and that are part of none: signs, quote marks, words of another script."""
        return [run for run in self._runs if not run.is_in_word and run not in self._taken]

    def plain_letters(self, parts: list[str]) -> tuple[str, ...]:
        """The letters between `parts`, if the source has the word without their accents, as Dubai for Dubaï."""
        if len(parts) > 3 or len("".join(parts)) < 3:
            return ()
        parts = [without_accents(part.lower()) for part in parts]
        spellings = product(_OFTEN_ACCENTED, repeat=len(parts) - 1)
        fitting = list(islice((each for each in spellings if interleave(parts, each) in self._plain_words), 2))
        return fitting[0] if len(fitting) == 1 else ()

    @cached_property
    def _plain_words(self) -> set[str]:
        return set(_WORD.findall(without_accents(self._source.lower())))


def rest_of_word(text: str, gap: int) -> tuple[str, str]:
    """The letters and gaps just before `gap`, and those just after it."""
    before = _LETTERS_BEFORE.match(text, 0, gap)
    after = _LETTERS_AFTER.match(text, gap + 1)
    assert before and after
    return before[0], after[0]


def interleave(parts: list[str], letters: tuple[str, ...]) -> str:
    return "".join(part + letter for part, letter in zip(parts, (*letters, ""), strict=True))


def without_accents(text: str) -> str:
    return "".join(unicodedata.normalize("NFD", letter)[0] for letter in text)


def _unwritable_runs(source: str, can_write: Callable[[str], bool]) -> Iterator[Run]:
    denied = {character for character in set(source) if not character.isspace() and not can_write(character)}
    # The source as the model would write it, so that a word with several gaps compares equal.
    written: list[str] = []
    hidden: dict[int, str] = {}
    for is_denied, characters in groupby(source if denied else "", denied.__contains__):
        run = "".join(characters)
        if is_denied:
            hidden[len(written)] = run
        written += GAP if is_denied else run
    text = "".join(written)
    for gap, run in hidden.items():
        before, after = rest_of_word(text, gap)
        yield Run(gap, before, run, after)


def _neighbours(before: str, after: str) -> list[_Surroundings]:
    """Two spellings of one word share at least one of these."""
    return [pair for pair in ((before[-2:], ""), ("", after[:2]), (before[-1:], after[:1])) if any(pair)]


def _likeness(source: _Surroundings, target: _Surroundings) -> int:
    """How many letters around the gap are the source's. 0 if they are too few for the same word."""
    shared = shared_start(source[0][::-1], target[0][::-1]) + shared_start(source[1], target[1])
    own = len(source[0]) + len(source[1])
    return shared if shared >= max(3, 0.6 * own) or (shared == own == 2 and not target[0]) else 0
