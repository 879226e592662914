"""The checks that need only the two texts."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from itertools import groupby, pairwise

import regex

from engine.glossary.constraints import TermConstraints, TermLinks
from engine.glossary.glossary import NO_GLOSSARY, Glossary
from engine.text.check import Check, quoted
from engine.text.function_words import ARTICLES
from engine.text.protected import Protected, protected_spans
from engine.text.scripts import squeeze
from engine.text.spans import Span, masked
from engine.translation.checking.negation import negation_checks
from engine.translation.checking.spelling import spelling_checks
from engine.translation.numbers.comparison import number_checks
from engine.translation.preprocess.parts import EMOJI

_SYMBOL = regex.compile(rf"{EMOJI.pattern}|[™℠]|\p{{No}}+")
_WORD = regex.compile(r"\p{L}[\p{L}\p{M}]*+")
_STUTTER = regex.compile(r"(\p{L}[^\s\d]{1,11}?|\p{L}(?=\p{L}{7}))\1{3,}+")  # a loop with no spaces in it
_ASCII_WORD = re.compile("[A-Za-z]+")
_FOUR_TIMES = re.compile(r"(?<!\S)(?=\S{8})\S*?(\S{1,12})\1{3}")  # a quicker way to rule a stutter out
_NUMBER_OR_MASK = re.compile(r"[\d\ufffc]")
_DOUBLED = re.compile(r"(?<![\w'’-])([^\W\d_]+) +\1(?![\w'’-])", re.IGNORECASE)
_MAY_BE_DOUBLED = frozenset("had that nous vous sie ist".split())  # noqa: SIM905
_GOES_ON = re.compile(r"(?!s\b)[/?=#]?[A-Za-z\d]")  # by more than a plural's or a genitive's s
_DOUBLE_SPACE = re.compile(r"(?<=\S)  +(?=\S)")
_BRACKET = re.compile(r"[()\[\]（）【】]")
_OPENERS = {")": "(（", "）": "(（", "]": "[", "】": "【"}
_LAST_MARK = regex.compile(r"(?r)(?P<stop>[\p{Sentence_Terminal}…;:：།])?[\p{Pe}\p{Pf}\p{Pi}\p{So}\s\"'*_]*$")
_ICU_CHOICE = re.compile(r"\{ ?\w+, ?(?:plural|select|selectordinal),")  # it is protected whole, with its wording
_WITHOUT_STOPS = "th", "lo"
_LONGEST_PHRASE = 12  # words
_UNTRANSLATED_RUN = 5  # words
_MOST_PROTECTED = 500  # different ones in a line, each of which is searched for
_SHORTEST_JUDGED = 20  # letters of a source whose translation is judged by its length
_SHORTEST_SHARE = 0.5


def check_without_model(
    source: str, target: str, languages: tuple[str, str], glossary: Glossary = NO_GLOSSARY
) -> tuple[Check, ...]:
    checks = [*text_checks(source, target, languages), *length_check(source, target)]
    return with_term_checks(checks, glossary.constraints_for(source, languages), source, target)


def with_term_checks(
    checks: list[Check], term_constraints: TermConstraints, source: str, target: str, alignment: TermLinks | None = None
) -> tuple[Check, ...]:
    """In order. Text that the glossary wants as it is doesn't count as untranslated."""
    same = [
        term.span for term in term_constraints.terms if any(entry.wording == entry.source for entry in term.entries)
    ]
    rest = masked(source, same)
    kept = (
        check
        for check in checks
        if check.kind != "untranslated" or _WORD.search(rest, *check.source_span or (0, len(rest)))
    )
    return in_order([*kept, *term_constraints.checks(source, target, alignment)])


def in_order(checks: list[Check]) -> tuple[Check, ...]:
    return tuple(sorted(checks, key=lambda check: check.source_span or check.target_span or (0, 0)))


def text_checks(source: str, target: str, languages: tuple[str, str]) -> list[Check]:
    protected, source_prose, target_prose = compare_protected(source, target)
    return [
        *protected,
        *number_checks(source_prose, target_prose, languages),
        *negation_checks(source_prose, target_prose, languages),
        *_unknown_letters(target_prose, source),
        *_repetition(source_prose, target_prose),
        *_untranslated(source_prose, target_prose, source),
        *_copied_choices(source, target),
        *_punctuation(source_prose, target_prose, languages[1]),
        *spelling_checks(source, target_prose, languages[1]),
    ]


def with_consistency(pairs: Sequence[tuple[str, str]], found: Iterable[tuple[Check, ...]]) -> list[tuple[Check, ...]]:
    """Adds a check to each of `pairs` whose source was translated otherwise before."""
    firsts: dict[str, str] = {}
    checked = []
    for (source, target), own in zip(pairs, found, strict=True):
        first = firsts.setdefault(squeeze(source), squeeze(target)) if source.strip() and target.strip() else ""
        message = f"The same source is {quoted(first)} further up."
        differs = first not in ("", squeeze(target))
        checked.append((*own, Check("consistency", message, None, (0, len(target)))) if differs else own)
    return checked


def copy_checks(text: str, languages: tuple[str, str]) -> list[Check]:
    """For what was copied on purpose: code, or text with no letters. Only a number or a choice can then mislead."""
    return list(_copied_choices(text, text)) if any(map(str.isalpha, text)) else number_checks(text, text, languages)


def _copied_choices(source: str, target: str) -> Iterator[Check]:
    for each in protected_spans(source)[:_MOST_PROTECTED] if _ICU_CHOICE.search(source) else ():
        part = source[slice(*each.span)]
        if _ICU_CHOICE.match(part) and (at := target.find(part)) >= 0:
            message = f"The wording within {quoted(part)} wasn't translated."
            yield Check("untranslated", message, each.span, (at, at + len(part)))


def compare_protected(source: str, target: str) -> tuple[list[Check], str, str]:
    """The source's protected spans that the translation doesn't have as often, and both texts with them masked."""
    protected = protected_spans(source)
    spans = [each.span for each in protected]
    if not source.isascii():
        spans += (found.span() for found in _SYMBOL.finditer(masked(source, spans)))
    places = defaultdict(list)
    for span in spans:
        places[source[slice(*span)]].append(span)
    checks = []
    whole = target
    # The longest first, since one may hold another.
    for text in sorted(places, key=len, reverse=True)[:_MOST_PROTECTED]:
        own = places[text]
        found = _occurrences(text, target, source)
        target = masked(target, found)
        if len(found) < len(own):
            checks.append(Check("protected", f"{quoted(text)} is missing or changed.", own[len(found)], None))
        elif len(found) > len(own) == source.count(text):
            checks.append(Check("protected", f"{quoted(text)} is repeated.", own[0], found[len(own)]))
    return [*checks, *_added(target, source), *_misordered(protected, source, whole)], masked(source, spans), target


def _added(rest: str, source: str) -> Iterator[Check]:
    """`rest` is the translation, with what the source has masked."""
    for each in protected_spans(rest)[:_MOST_PROTECTED]:
        part = rest[slice(*each.span)]
        is_code = each.kind == "placeholder" or (each.kind == "tag" and part.startswith("<"))
        if is_code and "\ufffc" not in part and part not in source:
            yield Check("protected", f"{quoted(part)} isn't in the source.", None, each.span)


def _misordered(protected: list[Protected], source: str, target: str) -> Iterator[Check]:
    for each in [each for each in protected if each.closed_by][:_MOST_PROTECTED]:
        opener = source[slice(*each.span)]
        closer = source[slice(*each.closed_by)] if each.closed_by else ""
        if 0 <= (at := target.rfind(closer)) < target.find(opener):
            yield Check(
                "protected", f"{quoted(closer)} comes before {quoted(opener)}.", each.span, (at, at + len(closer))
            )


def _unknown_letters(target: str, source: str) -> Iterator[Check]:
    """As a model alone, or a wrong encoding, leaves them."""
    if (found := re.search("[⁇\ufffd]", target)) and found[0] not in source:
        yield Check("letter", f"{quoted(found[0])} stands for a character that was lost.", None, found.span())


def _occurrences(part: str, text: str, source: str) -> list[Span]:
    """Not as the start of a longer address or name, unless the source goes on so too. A choice has its own wording."""
    if choice := _ICU_CHOICE.match(part):
        return [each.span for each in protected_spans(text) if text.startswith(choice[0], each.start)]
    if part not in text:
        return []
    ends_openly = part[-1].isascii() and part[-1].isalnum() and part[0] not in "%\\\x1b"
    goes_on = ends_openly and any(_GOES_ON.match(source, found.end()) for found in re.finditer(re.escape(part), source))
    places = (found.span() for found in re.finditer(re.escape(part), text))
    return [span for span in places if goes_on or not (ends_openly and _GOES_ON.match(text, span[1]))]


def _repetition(source: str, target: str) -> Iterator[Check]:
    if (span := _first_loop(target)) and not _first_loop(source):
        yield Check("repetition", f"The translation repeats itself: {quoted(target[slice(*span)])}", None, span)
    elif (doubled := _doubled_word(target)) and not _doubled_word(source):
        yield Check("repetition", f"{quoted(doubled[1])} comes twice.", None, doubled.span())


def _doubled_word(text: str) -> re.Match[str] | None:
    """A relative pronoun may be like the article after it: "die Frau, für die die Tür ist"."""
    words = text.lower().split()
    if not any(second.startswith(first) for first, second in pairwise(words)):
        return None
    for found in _DOUBLED.finditer(text):
        is_a_name = found[0].istitle() and len(found[1]) > 3
        opens_a_clause = found[1].lower() in ARTICLES and "," in "".join(text[: found.start()][-30:].split()[-2:])
        if not (is_a_name or opens_a_clause or found[1].lower() in _MAY_BE_DOUBLED):
            return found
    return None


def _punctuation(source: str, target: str, language: str) -> Iterator[Check]:
    """What is as odd in the source is no fault."""
    if "  " in target and "  " not in source and (gap := _DOUBLE_SPACE.search(target)):
        yield Check("punctuation", "There are two spaces here.", None, gap.span())
    if (at := _unpaired_bracket(target)) is not None and _unpaired_bracket(source) is None:
        yield Check("punctuation", f"{quoted(target[at])} has no partner.", None, (at, at + 1))
    if source[-1:] == target[-1:] or not target.strip() or language in _WITHOUT_STOPS:
        return
    ours, theirs = (_LAST_MARK.search(text, max(0, len(text) - 40)) for text in (source, target))
    if not (ours and theirs and ours["stop"]) or ours["stop"] in ";:：":
        return
    is_abbreviation = source[: ours.start()][-2:-1] == "."  # as in "U.S."
    end = max(0, theirs.start() - 1), max(1, theirs.start())
    if not theirs["stop"] and not is_abbreviation:
        message = f"The source ends with {quoted(ours['stop'])}, and the translation doesn't."
        yield Check("punctuation", message, ours.span("stop"), end)
    elif ours["stop"] in "?？؟" and theirs["stop"] == ".":
        message = "The source is a question, and the translation isn't."
        yield Check("punctuation", message, ours.span("stop"), theirs.span("stop"))


def _unpaired_bracket(text: str) -> int | None:
    """The one of a list's mark, as in "a)", needs no partner."""
    opened: list[int] = []
    for found in _BRACKET.finditer(text):
        if found[0] not in _OPENERS:
            opened.append(found.start())
        elif opened and text[opened[-1]] in _OPENERS[found[0]]:
            opened.pop()
        elif len(text[max(0, found.start() - 4) : found.start()].rpartition(" ")[2]) > 2:
            return found.start()
    return opened[0] if opened else None


def _first_loop(text: str) -> Span | None:
    """A word three times in a row, or a phrase twice."""
    words = _words(text)[1]
    has_a_pair_twice = len(set(pairwise(words))) < len(words) - 1
    found = list(_WORD.finditer(text)) if has_a_pair_twice else []
    for size in range(1, min(_LONGEST_PHRASE, len(found) // 2) + 1):
        start = 0
        for repeats, run in groupby(a == b for a, b in zip(words, words[size:], strict=False)):
            length = len(list(run))
            span = found[start].start(), found[start + length + size - 1].end()
            # "1 kg of rice, 2 kg of rice" is no loop.
            if repeats and length >= max(size, 2) and not _NUMBER_OR_MASK.search(text, *span):
                return span
            start += length
    stutter = _STUTTER.search(text) if _FOUR_TIMES.search(text) else None
    return stutter.span() if stutter else None


@lru_cache(maxsize=2)
def _words(text: str) -> tuple[list[str], list[str]]:
    """As written, and without case. Several checks ask for those of the same two texts."""
    words = _ASCII_WORD.findall(text) if text.isascii() else _WORD.findall(text)
    return words, " ".join(words).casefold().split()


def _untranslated(source: str, target: str, typed: str) -> Iterator[Check]:
    """Names are left as they are, so only lowercase words, long runs and whole sentences are evidence."""
    known = set(_words(source)[1])
    shared = [word for word, plain in zip(*_words(target), strict=True) if plain in known]
    if len(shared) < len(_words(target)[0]) and sum(map(str.islower, shared)) < 3:
        return
    ours, theirs = (list(_WORD.finditer(text)) for text in (source, target))
    is_sentence = len(ours) > 1 and source.rstrip().endswith(tuple(".!?"))
    is_unspaced = len(ours) > 0 and not any(word[0].lower() != word[0].upper() for word in ours)
    lowercase = sum(map(str.islower, shared))
    has_telling_words = lowercase >= (2 if len(ours) < 3 else 1) or len(ours) >= _UNTRANSLATED_RUN
    is_same = len(shared) == len(theirs) >= len(ours) and (has_telling_words or is_sentence or is_unspaced)
    if is_same or (lowercase >= 3 and len(shared) >= 0.7 * max(len(ours), len(theirs))):
        yield Check("untranslated", "This wasn't translated. Is it in the source language?", _over(ours), _over(theirs))
        return
    runs = {_key(ours[i : i + _UNTRANSLATED_RUN]): i for i in range(len(ours) - _UNTRANSLATED_RUN + 1)}
    for start in range(len(theirs) - _UNTRANSLATED_RUN + 1):
        run = theirs[start : start + _UNTRANSLATED_RUN]
        if (first := runs.get(_key(run))) is not None and sum(word[0].islower() for word in run) >= 4:
            pairs = zip(ours[first:], theirs[start:], strict=False)
            length = next(
                (i for i, (a, b) in enumerate(pairs) if a[0] != b[0]), min(len(ours) - first, len(theirs) - start)
            )
            span = _over(ours[first : first + length])
            message = f"{quoted(typed[slice(*span)])} wasn't translated."
            yield Check("untranslated", message, span, _over(theirs[start : start + length]))
            return


def _key(words: "list[regex.Match[str]]") -> tuple[str, ...]:
    return tuple(word[0] for word in words)


def _over(words: "list[regex.Match[str]]") -> Span:
    return words[0].start(), words[-1].end()


def length_check(source: str, target: str) -> Iterator[Check]:
    """An omission so large that it shows without attention."""
    own, written = (spoken_length(text) for text in (source, target))
    if own and (not written or (own >= _SHORTEST_JUDGED and written < _SHORTEST_SHARE * own)):
        message = "The translation is much shorter than its source." if written else "The translation is empty."
        yield Check("omission", message, (0, len(source)), (0, len(target)) if target else None)


class _Spoken(dict[int, str]):
    """For `str.translate`: as many marks as each character counts."""

    def __missing__(self, code: int) -> str:
        kinds = r"[\p{L}\p{M}\d]", r"[\p{Han}\p{Hangul}]", r"\p{Han}"
        return self.setdefault(code, "".join("x" for kind in kinds if regex.match(kind, chr(code))))


_SPOKEN = _Spoken()


@lru_cache(maxsize=2)
def spoken_length(text: str) -> int:
    """Its letters. A Korean syllable says about as much as two, and a Chinese character as three."""
    return len(text.translate(_SPOKEN))
