"""Sorting a sentence's parts by how each one gets into the translation."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Literal, NamedTuple

import regex

from engine.text.protected import Protected, protected_spans
from engine.text.scripts import SPACED_LETTER
from engine.text.spans import Edit, Span, masked, overlap, shifted
from engine.text.tags import TAG
from engine.tokenizers.alphabet import Alphabet
from engine.translation.preprocess.characters import cleaned, without_missing_accents

EMOJI = regex.compile(r"(?=\p{Emoji_Presentation}|\p{Regional_Indicator}|\p{Emoji}[\ufe0f\u20e3\p{Emoji_Modifier}])\X")
_TOKEN = regex.compile(
    rf"(?P<emoji>{EMOJI.pattern})|(?P<word>{SPACED_LETTER}(?:(?!\d\ufe0f?\u20e3){SPACED_LETTER}|[\p{{M}}\p{{Cf}}]|(?<=\d)[.,](?=\d))*+)|\X",
    regex.V1,
)
_MAY_NEED_CARE = regex.compile(r"[\p{So}\p{Sk}\p{M}\p{Extended_Pictographic}]")
_FOOTNOTED = regex.compile(r"(?P<word>\p{L}{4,})(?P<mark>\p{No}+)")
_ALPHANUMERIC = regex.compile(r"[\p{L}\p{N}]")
_LAST_WORD = regex.compile(r"(?r)[\p{L}\p{N}\p{M}]+")
_END_TAGS = regex.compile(r"(?:</\w{1,9}>){0,4}")
# A break only wraps a sentence, as between a subtitle's lines, if prose goes on after it up to a stop. A list has none.
_BREAK = regex.compile(r"(?<=[\w,] ?)(?i:<br ?/?>)")
_GOES_ON = regex.compile(r" ?(?:\p{Ll}|I\b)")
_LAST_STOP = regex.compile(r"(?r)[\p{Sentence_Terminal},;…]\W*")
_TRADE_MARKS = "™®℠"
_MOST_PAIRS = 64  # of tags in a sentence; further ones get placeholders
_LONGEST_UNIT_NAME = 2  # letters, as in °C


class Kept(NamedTuple):
    """What the model doesn't read, and the reader gets as `text`."""

    start: int
    end: int
    text: str
    kind: Literal["tag", "symbol", "word", "exact"]  # "exact" is any protected span but a tag


class Placement(NamedTuple):
    """Marks that the model doesn't read, and that go around the translation of `content`."""

    content: Span
    before: str
    after: str
    in_capitals: bool = False
    is_wrap: bool = False  # `after` is a line break that only wraps the sentence, and takes the place of a space

    @property
    def encloses(self) -> bool:
        """As tags do, unlike a footnote's mark."""
        return bool(self.before or TAG.fullmatch(self.after))


class Respelling(NamedTuple):
    """A word that the model reads without some of its accents."""

    span: Span
    word: str
    plain: str


class Swap(NamedTuple):
    """A glossary's target term, which the model reads in the place of the source's."""

    span: Span
    text: str
    is_hidden: bool  # behind a placeholder


@dataclass
class Parts:
    edits: list[Edit] = field(default_factory=list)  # cleaning, and the removal of what is placed
    kept: list[Kept] = field(default_factory=list)
    placements: list[Placement] = field(default_factory=list)
    respellings: list[Respelling] = field(default_factory=list)
    unreadable: list[Span] = field(default_factory=list)

    def taken(self) -> list[Span]:
        """What the model doesn't read as it was typed."""
        return [*(each[:2] for each in self.kept), *(each[:2] for each in self.edits)]


def sort_parts(text: str, alphabet: Alphabet, also_hidden: Sequence[Span] = ()) -> Parts:
    """`also_hidden` are kept from the model, though it could read them."""
    parts = Parts()
    protected = protected_spans(text)
    prose = masked(text, (each.span for each in protected))
    _sort_protected(text, prose, protected, parts)
    _place_half_pairs(prose, parts)
    if not _is_clean(text, alphabet):
        for span in _between([each.span for each in protected], len(text)):
            _sort_prose(list(_tokens(text, span, alphabet)), alphabet, parts)
    for start, end in also_hidden:
        _hide(Kept(start, end, text[start:end], "word"), parts)
    parts.kept.sort()
    return parts


def _is_clean(text: str, alphabet: Alphabet) -> bool:
    """Whether the model can read all of it as it stands."""
    if not (text.isprintable() and alphabet.has(text)):
        return False
    return text.isascii() or not (_MAY_NEED_CARE.search(text) or cleaned(text, alphabet) != text)


def _sort_protected(text: str, prose: str, protected: Sequence[Protected], parts: Parts) -> None:
    closers: set[Span] = set()
    is_sentence = bool(protected and _LAST_STOP.match(prose))
    for each in protected:
        content = (each.end, each.closed_by[0]) if each.closed_by else (0, 0)
        is_wrap = is_sentence and _BREAK.match(text, each.start) and _GOES_ON.match(prose, each.end)
        if each.kind == "mark":
            _sort_mark(text, prose, each.span, parts)
        elif is_wrap and len(parts.placements) < _MOST_PAIRS:
            parts.placements.append(Placement((0, each.start), "", text[each.start : each.end], is_wrap=True))
            parts.edits.append(Edit(*each.span, " "))
        elif _ALPHANUMERIC.search(prose, *content) and each.closed_by and _add_pair(text, each, content, parts):
            parts.edits += [Edit(each.start, each.end, ""), Edit(*each.closed_by, "")]
            closers.add(each.closed_by)
        elif each.span not in closers:
            parts.kept.append(Kept(*each.span, text[slice(*each.span)], "tag" if each.kind == "tag" else "exact"))


def _add_pair(text: str, opening: Protected, content: Span, parts: Parts) -> bool:
    """A pair that fills another is placed with it as one."""
    assert opening.closed_by is not None
    before, after = text[slice(*opening.span)], text[slice(*opening.closed_by)]
    if parts.placements and parts.placements[-1].content == (opening.start, opening.closed_by[1]):
        outer = parts.placements.pop()
        before, after = outer.before + before, after + outer.after
    elif len(parts.placements) >= _MOST_PAIRS:
        return False
    parts.placements.append(Placement(content, before, after))
    return True


def _sort_mark(text: str, prose: str, span: Span, parts: Parts) -> None:
    """It goes after the translation of the word before it."""
    start, end = span
    word = _LAST_WORD.search(prose, 0, start)
    touches_it = word and _END_TAGS.fullmatch(text, word.end(), start)
    if word and (touches_it or _ALPHANUMERIC.search(prose, end)) and len(parts.placements) < _MOST_PAIRS:
        parts.placements.append(Placement(word.span(), "", text[start:end]))
        parts.edits.append(Edit(start, end, ""))
    else:  # at the sentence's edge, where it stays
        parts.kept.append(Kept(start, end, text[start:end], "tag"))


def _place_half_pairs(prose: str, parts: Parts) -> None:
    """A document's tag whose partner is in another sentence reaches to this one's edge. It stands for no word."""
    spoken = [at for at, character in enumerate(prose) if character.isalnum()] if parts.kept else []
    halves = [
        each
        for each in parts.kept
        if spoken and spoken[0] < each.start < spoken[-1] and (tag := TAG.fullmatch(each.text)) and not tag["alone"]
    ]
    closes = {each.text.startswith("</") for each in halves}
    # Where one pair ends and another starts, a new word order could make them cross.
    if len(closes) != 1 or len(halves) > _MOST_PAIRS:
        return
    for each in halves:
        parts.kept.remove(each)
        parts.edits.append(Edit(each.start, each.end, ""))
        if True in closes:
            parts.placements.append(Placement((0, each.start), "", each.text))
        else:
            parts.placements.append(Placement((each.end, len(prose)), each.text, ""))


def swap_in(swap: Swap, alphabet: Alphabet, parts: Parts) -> None:
    """It takes the place of whatever was planned within it. One that cuts through something else is left out."""
    start, end = swap.span

    def is_outside(span: Span) -> bool:
        return not start <= span[0] < span[1] <= end

    if any(overlap(span, swap.span) and is_outside(span) for span in parts.taken()):
        return
    parts.edits = [edit for edit in parts.edits if is_outside(edit[:2])]
    parts.kept = [each for each in parts.kept if is_outside(each[:2])]
    parts.respellings = [each for each in parts.respellings if is_outside(each.span)]
    if swap.is_hidden:
        parts.kept = sorted([*parts.kept, Kept(start, end, swap.text, "exact")])
    else:
        plain = without_missing_accents(swap.text, alphabet)
        parts.edits.append(Edit(start, end, plain))
        words = zip(swap.text.split(), plain.split(), strict=True)
        parts.respellings += (Respelling(swap.span, word, read) for word, read in words if word != read)


def edit_prose(edit: Edit, parts: Parts) -> None:
    """It takes the place of the cleaning within it. One that touches anything else is left out."""
    others = [each for each in parts.edits if not edit.start <= each.start < each.end <= edit.end]
    if not any(overlap(span, edit[:2]) for span in [each[:2] for each in parts.kept] + [each[:2] for each in others]):
        parts.edits = [*others, edit]


def _hide(part: Kept, parts: Parts) -> None:
    parts.edits = [edit for edit in parts.edits if not part.start <= edit.start < edit.end <= part.end]
    parts.respellings = [word for word in parts.respellings if word.span != part[:2]]
    if not any(overlap(span, part[:2]) for span in parts.taken()):
        parts.kept.append(part)


def _between(spans: Sequence[Span], length: int) -> Iterator[Span]:
    return zip([0, *(end for _, end in spans)], [*(start for start, _ in spans), length], strict=True)


class _Token(NamedTuple):
    """A word, or one character of any other kind."""

    span: Span
    typed: str
    clean: str
    is_word: bool
    is_emoji: bool
    is_readable: bool

    @property
    def is_sign(self) -> bool:
        return not (self.is_readable or self.is_word or self.is_emoji)

    @property
    def is_number(self) -> bool:
        return self.is_word and self.clean[:1].isdigit()


_NOTHING = _Token((0, 0), "", "", False, False, True)


def _tokens(text: str, span: Span, alphabet: Alphabet) -> Iterator[_Token]:
    for found in _TOKEN.finditer(text, *span):
        is_emoji = bool(found["emoji"])
        clean = found[0] if is_emoji else cleaned(found[0], alphabet)
        yield _Token(found.span(), found[0], clean, bool(found["word"]), is_emoji, not is_emoji and alphabet.has(clean))


def _sort_prose(tokens: list[_Token], alphabet: Alphabet, parts: Parts) -> None:
    for before, token, after in zip([_NOTHING, *tokens], tokens, [*tokens[1:], _NOTHING], strict=False):
        if not token.is_readable:
            parts.unreadable += _unreadable(token, alphabet)
        if _is_one_measure(before, token) or _is_one_measure(token, after):
            parts.kept.append(Kept(*token.span, token.clean, "word"))
        elif token.is_readable:
            if token.clean != token.typed:
                parts.edits.append(Edit(*token.span, token.clean))
        elif token.is_word:
            _sort_word(token, alphabet, parts)
        elif token.clean in _TRADE_MARKS and before.is_word and before.is_readable:
            parts.placements.append(Placement(before.span, "", token.clean))
            parts.edits.append(Edit(*token.span, ""))
        else:
            is_letter = token.clean[0].isalpha() and not token.is_emoji
            parts.kept.append(Kept(*token.span, token.clean, "word" if is_letter else "symbol"))


def _is_one_measure(first: _Token, second: _Token) -> bool:
    """¥500, 20° and °C each stay in one piece."""
    names_a_unit = second.is_word and len(second.clean) <= _LONGEST_UNIT_NAME
    return (first.is_number and second.is_sign) or (first.is_sign and (second.is_number or names_a_unit))


def _sort_word(token: _Token, alphabet: Alphabet, parts: Parts) -> None:
    """A word with a character that the model can't read."""
    footnoted = _FOOTNOTED.fullmatch(token.clean)
    plain = without_missing_accents(token.clean, alphabet)
    if footnoted and alphabet.has(footnoted["word"]):
        parts.placements.append(Placement(token.span, "", footnoted["mark"]))
        parts.edits.append(Edit(*token.span, footnoted["word"]))
    elif alphabet.has(plain):
        parts.respellings.append(Respelling(token.span, token.clean, plain))
        parts.edits.append(Edit(*token.span, plain))
    else:
        parts.kept.append(Kept(*token.span, token.clean, "word"))


def _unreadable(token: _Token, alphabet: Alphabet) -> Iterator[Span]:
    for character in regex.finditer(r"\X", token.typed):
        if not alphabet.has(cleaned(character[0], alphabet)):
            yield shifted(character.span(), token.span[0])


def merged(text: str, kept: Sequence[Kept]) -> list[Kept]:
    """Neighbours become one, since each placeholder is a chance to lose something."""
    runs: list[list[Kept]] = []
    for each in kept:
        if runs and not text[runs[-1][-1].end : each.start].strip():
            runs[-1].append(each)
        else:
            runs.append([each])
    return [_as_one(text, run) for run in runs]


def _as_one(text: str, run: list[Kept]) -> Kept:
    gaps = [*(text[first.end : second.start] for first, second in pairwise(run)), ""]
    whole = "".join(each.text + gap for each, gap in zip(run, gaps, strict=True))
    is_exact = any(each.kind in ("exact", "tag") for each in run)
    return Kept(run[0].start, run[-1].end, whole, "exact" if is_exact else "word")
