"""Restoring the letters that a vocabulary can't write: from the source, else from the language."""

import unicodedata
from collections import defaultdict, deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import groupby, islice, product

import regex

from engine.text.languages import language_code
from engine.text.tokens import shared_start
from engine.text.word_lists import (
    CAPITALISES_NOUNS,
    FOREIGN_LETTERS,
    LETTERS,
    ONE_LETTER_WORDS,
    WITH_CEDILLA,
    word_list,
)

GAP = "⁇"
LONGEST_WORD = 48

_SOURCE_WORD = regex.compile(rf"[\p{{L}}\p{{M}}]{{1,{LONGEST_WORD}}}")
_LETTERS_BEFORE = regex.compile(rf"(?r)[\p{{L}}\p{{M}}{GAP}]{{0,{LONGEST_WORD}}}")
_LETTERS_AFTER = regex.compile(rf"[\p{{L}}\p{{M}}{GAP}]{{0,{LONGEST_WORD}}}")
_OFTEN_ACCENTED = "aeiouncszlrgyt"
_MOST_COMPARED = 16

# The letters of a word before and after some place in it, in lower case.
_Surroundings = tuple[str, str]
_WORD = regex.compile(rf"[\p{{L}}\p{{M}}{GAP}]{{1,{LONGEST_WORD}}}")
_SENTENCE_START = regex.compile(r"(?r)(?:^|[.!?…]\W|[«„“¿¡]|(?:^|\s)\"|:\s(?=\W))[^\w,;]{0,6}")
# A word with more gaps has too many spellings to look up.
_MOST_GAPS = 3
_MOST_SPELLINGS = 300
# A spelling settles a word when it is this many times as frequent as the next.
_CLEAR_LEAD = 10


@dataclass(frozen=True)
class Filling:
    position: int
    text: str
    is_guess: bool


@dataclass(frozen=True)
class _Word:
    """A word of a translation: the positions of its open gaps, and its parts before, between and after them."""

    gaps: list[int]
    parts: list[str]


@dataclass(frozen=True)
class _Run:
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


class _Symbols:
    """The source's signs that have no place in the translation yet, and where they could go."""

    def __init__(self, runs: list[_Run]) -> None:
        self.runs = runs
        self.can_open_word = any(run.after or run.is_punctuation for run in runs)
        self.can_close_word = any(run.before or run.is_punctuation for run in runs)

    def fill(self, gaps: list[int]) -> Iterator[Filling]:
        for i, gap in enumerate(gaps):
            yield Filling(gap, self.runs[i].text if i < len(self.runs) else "", len(gaps) != len(self.runs))


class SourceSpellings:
    def __init__(self, source: str, can_write: Callable[[str], bool]) -> None:
        self._source = source
        self._runs = list(_unwritable_runs(source, can_write))
        self._taken: set[_Run] = set()
        self._in_word: dict[_Surroundings, deque[_Run]] = defaultdict(deque)
        self._words_near: dict[_Surroundings, list[_Surroundings]] = defaultdict(list)
        for run in self._runs:
            self._in_word[run.before.lower(), run.after.lower()].append(run)
        for word in self._in_word:
            for neighbours in _neighbours(*word):
                self._words_near[neighbours].append(word)

    def take_run(self, before: str, after: str) -> _Run | None:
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

    def spare_symbols(self) -> list[_Run]:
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
        return set(_SOURCE_WORD.findall(without_accents(self._source.lower())))


class Speller:
    """Fills the gaps in one model's translations into one language."""

    def __init__(self, language: str, can_write: Callable[[str], bool]) -> None:
        self._language = language_code(language)
        self._alphabet = LETTERS.get(self._language, "")
        self._can_write = lru_cache(maxsize=4096)(can_write)

    def fill(self, text: str, source: str) -> list[Filling]:
        """One filling for each "⁇" of `text`, in order."""
        gaps = [found.start() for found in regex.finditer(GAP, text)]
        if not gaps:
            return []
        spellings = SourceSpellings(source, self._can_write)
        filled = {filling.position: filling for filling in self._from_source(text, gaps, spellings)}
        symbols = _Symbols(spellings.spare_symbols())
        # Romanian has two spellings of ș and ț, and a text should keep to one.
        style = WITH_CEDILLA if self._language == "ro" and ("ş" in text or "ţ" in text) else {}
        for word in _unfinished_words(text, filled):
            for filling in self._from_language(text, word, spellings, symbols):
                filled[filling.position] = Filling(filling.position, filling.text.translate(style), filling.is_guess)
        for filling in symbols.fill([gap for gap in gaps if gap not in filled]):
            filled[filling.position] = filling
        return [filled[gap] for gap in gaps]

    def _from_source(self, text: str, gaps: list[int], spellings: SourceSpellings) -> Iterator[Filling]:
        for gap in gaps:
            before, after = rest_of_word(text, gap)
            if run := spellings.take_run(before, after):
                cased = _in_case_of_word(run, before, after, _starts_sentence(text, gap))
                # The model would have written a letter that it has.
                yield Filling(gap, run.text if any(map(self._can_write, cased)) else cased, is_guess=False)

    def _from_language(self, text: str, word: _Word, spellings: SourceSpellings, symbols: _Symbols) -> list[Filling]:
        """Leaves out a gap that is rather one of `symbols`."""
        if not any(word.parts):
            return self._one_letter_word(text, word.gaps[0], symbols.runs) if len(word.gaps) == 1 else []
        edges = set()
        if symbols.can_open_word and not word.parts[0]:
            edges.add(word.gaps[0])
        if symbols.can_close_word and not word.parts[-1]:
            edges.add(word.gaps[-1])
        choices = [self._missing(self._alphabet, text, gap) for gap in word.gaps]
        if listed := self._look_up(word, choices, may_be_complete=bool(edges)):
            return listed
        plain = spellings.plain_letters(word.parts) or ("",) * len(word.gaps)
        return [
            Filling(gap, self._guess(text, gap, letters, plain_letter), is_guess=True)
            for gap, letters, plain_letter in zip(word.gaps, choices, plain, strict=True)
            if gap not in edges
        ]

    def _missing(self, alphabet: str, text: str, gap: int) -> list[str]:
        """The letters that the vocabulary lacks, each in the likelier case for the place."""
        opens_word = not _WORD.match(text[gap - 1 : gap])
        capitals = alphabet.replace("ß", "" if opens_word else "ẞ").upper()
        if _is_in_capitals(text, gap) or (opens_word and _starts_sentence(text, gap)):
            letters = capitals
        elif not opens_word:
            letters = alphabet
        else:
            letters = capitals + alphabet if self._language in CAPITALISES_NOUNS else alphabet + capitals
        missing: dict[str, str] = {}
        for letter in letters:
            if not self._can_write(letter):
                missing.setdefault(letter.lower(), letter)
        return list(missing.values())

    def _look_up(self, word: _Word, choices: list[list[str]], may_be_complete: bool) -> list[Filling]:
        """The fillings that make the most frequent word, if any make one."""
        if not all(choices) or len(choices) > _MOST_GAPS:
            return []
        words = word_list(self._language)
        to_beat = words.frequency("".join(word.parts)) if may_be_complete else 0
        for spellings in _spellings(choices):
            counts = {letters: words.frequency(interleave(word.parts, letters)) for letters in spellings}
            best = max(counts, key=counts.__getitem__)
            if counts[best] > to_beat:
                has_rival = sum(count * _CLEAR_LEAD > counts[best] for count in counts.values()) > 1
                is_guess = has_rival or to_beat > 0
                return [Filling(gap, letter, is_guess) for gap, letter in zip(word.gaps, best, strict=True)]
        return []

    def _guess(self, text: str, gap: int, letters: list[str], plain: str) -> str:
        """`plain` is the letter that the source has in this place, if it has the word."""
        before, after = rest_of_word(text, gap)
        foreign = self._missing(FOREIGN_LETTERS, text, gap)
        accented = [letter for letter in letters + foreign if without_accents(letter.lower()) == plain]
        if letters:
            words = word_list(self._language)
            likeliest = words.likeliest_letter(before, letters, after)
            # The source may only look alike: English has Qaeda where French has Qaïda.
            is_usual = words.has_seen(before, likeliest, after)
            if not accented or (is_usual and not self._fits(before, accented[0], after)):
                return likeliest
        if accented:
            return accented[0]
        if plain:
            return plain.upper() if foreign and foreign[0].isupper() else plain
        return foreign[0] if foreign and self._alphabet and before and after else ""

    def _fits(self, before: str, letter: str, after: str) -> bool:
        if letter.lower() in self._alphabet:
            return word_list(self._language).has_seen(before, letter, after)
        return before.istitle() or not before  # only a name has foreign letters

    def _one_letter_word(self, text: str, gap: int, symbols: list[_Run]) -> list[Filling]:
        letters = self._missing(ONE_LETTER_WORDS.get(self._language, ""), text, gap)
        takes_capital = _starts_sentence(text, gap) or _is_in_capitals(text, gap)
        letters = [letter for letter in letters if letter.islower() or takes_capital]
        stands_as_word = text[gap + 1 : gap + 2].isspace() and not text[gap - 1 : gap].isdigit()
        is_rather_symbol = bool(symbols) and (symbols[0].position == 0 or not takes_capital)
        if not letters or not stands_as_word or is_rather_symbol:
            return []
        return [Filling(gap, letters[0], is_guess=len(letters) > 1 or bool(symbols))]


def _unfinished_words(text: str, filled: dict[int, Filling]) -> Iterator[_Word]:
    for found in _WORD.finditer(text):
        if GAP not in found[0]:
            continue
        word = _Word([], [""])
        for position, character in enumerate(found[0], found.start()):
            if character != GAP:
                word.parts[-1] += character
            elif position in filled:
                word.parts[-1] += "".join(filter(str.isalpha, filled[position].text[:LONGEST_WORD]))
            else:
                word.gaps.append(position)
                word.parts.append("")
        if word.gaps:
            yield word


def _spellings(choices: list[list[str]]) -> Iterator[Iterator[tuple[str, ...]]]:
    """First one letter for each gap; then two for one of the gaps, since a run of missing letters is one gap."""
    yield islice(product(*choices), _MOST_SPELLINGS)
    for i, letters in enumerate(choices):
        pairs = [first + second for first, second in product(letters, repeat=2)]
        yield islice(product(*choices[:i], pairs, *choices[i + 1 :]), _MOST_SPELLINGS)


def _in_case_of_word(run: _Run, before: str, after: str, starts_sentence: bool) -> str:
    """The source's letters, as the translation's word needs them."""
    if not run.is_in_word:
        return run.text
    if (before + after).isupper():
        return run.text if (run.before + run.after).isupper() else run.text.upper()
    if before:
        return run.text.lower() if not run.before or run.before.isupper() else run.text
    return run.text.capitalize() if starts_sentence or (run.before and not run.before.islower()) else run.text


def _starts_sentence(text: str, position: int) -> bool:
    return bool(_SENTENCE_START.match(text, 0, position))


def _is_in_capitals(text: str, gap: int) -> bool:
    """Judged by the word, or by its neighbours if at most its first letter is known."""
    before, after = (part.replace(GAP, "") for part in rest_of_word(text, gap))
    if len(before) > 1 or after:
        return before[1:].isupper() if len(before) > 1 else (before + after).isupper()
    near = text[max(0, gap - 8) : gap + 9]
    return near.isupper() and sum(map(str.isupper, near)) > 2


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


def _unwritable_runs(source: str, can_write: Callable[[str], bool]) -> Iterator[_Run]:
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
        yield _Run(gap, before, run, after)


def _neighbours(before: str, after: str) -> list[_Surroundings]:
    """Two spellings of one word share at least one of these."""
    return [pair for pair in ((before[-2:], ""), ("", after[:2]), (before[-1:], after[:1])) if any(pair)]


def _likeness(source: _Surroundings, target: _Surroundings) -> int:
    """How many letters around the gap are the source's. 0 if they are too few for the same word."""
    shared = shared_start(source[0][::-1], target[0][::-1]) + shared_start(source[1], target[1])
    own = len(source[0]) + len(source[1])
    return shared if shared >= max(3, 0.6 * own) or (shared == own == 2 and not target[0]) else 0
