"""What the model should read of a sentence, and all that is needed to undo that in its translation."""

import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

import regex

from engine.search.lexical_constraint import LexicalConstraint
from engine.store.prompts import NO_AIDS, PromptAids
from engine.text.scripts import squeeze, with_plain_spaces
from engine.text.spans import Edit, Rewrite, Span, masked
from engine.text.tokens import Tokens, moved, without_tokens
from engine.tokenizers.alphabet import Alphabet
from engine.tokenizers.base import Tokenizer
from engine.translation.preprocess.characters import INVISIBLE, word_break_edits
from engine.translation.preprocess.parts import (
    Kept,
    Parts,
    Placement,
    Respelling,
    Swap,
    edit_prose,
    merged,
    sort_parts,
    swap_in,
)
from engine.translation.preprocess.placeholders import Placeholder, PlaceholderStyle, placeholder_words
from engine.translation.preprocess.truecase import in_sentence_case, is_in_capitals, runs_of_capitals

_BRACKETS = {"(": ")", "[": "]", "“": "”", "„": "“", "«": "»", "‘": "’", "（": "）", "「": "」", '"': '"'}
_OPENERS = {closer: [each for each in _BRACKETS if _BRACKETS[each] == closer] for closer in _BRACKETS.values()}
_REACH = 2000  # characters within which a bracket's partner is looked for
_SPACE_BETWEEN_WORDS = regex.compile(r"(?<=\p{L})[\p{Zs}--\x20](?=\p{L})", regex.V1)
_CLUSTER = regex.compile(r"(?! )\X")
_SYMBOL = regex.compile(r"(?=[\p{So}\p{Sk}\p{Regional_Indicator}])\X")


@dataclass(frozen=True)
class Variant:
    """One way to prepare a sentence. If its translation loses something, another is tried."""

    style: PlaceholderStyle = "natural"
    hidden: tuple[Span, ...] = ()  # numbers and names that get placeholders too
    swaps: tuple[Swap, ...] = ()
    aids: PromptAids = NO_AIDS


@dataclass(frozen=True)
class Prepared:
    """A sentence that is only tokenised has nothing but `tokens`. One with no tokens is copied."""

    tokens: Tokens  # what the model reads, with spans of the typed sentence
    lead: str = ""  # goes before and after the translation as it stands
    trail: str = ""
    placeholders: tuple[Placeholder, ...] = ()
    placements: tuple[Placement, ...] = ()
    respellings: tuple[Respelling, ...] = ()
    in_capitals: bool = False
    variant: Variant = field(default=Variant(), compare=False)
    constraint: LexicalConstraint | None = None  # how the search is led to a glossary's term

    def __hash__(self) -> int:
        return hash((self.tokens.text, self.constraint))

    @property
    def text(self) -> str:
        return self.tokens.text

    @property
    def is_copied(self) -> bool:
        return not self.tokens.ids

    @property
    def may_lose_something(self) -> bool:
        return bool(self.placeholders or self.respellings or any(map(str.isdecimal, self.text)))


def copied(text: str) -> Prepared:
    return Prepared(without_tokens(text))


def prepare(
    text: str,
    tokenizer: Tokenizer,
    alphabet: Alphabet,
    language: str,
    prompt: str,
    variant: Variant,
    may_copy: bool = True,
) -> Prepared:
    parts = sort_parts(text, alphabet, variant.hidden)
    blots = [Edit(each.start, each.end, "\ufffc") for each in parts.kept]
    prose = Rewrite(text, [*parts.edits, *blots]).text if parts.edits or blots else text
    if may_copy and not any(map(str.isalpha, prose)):
        return Prepared(replace(without_tokens(text), unreadable=tuple(parts.unreadable)))
    for swap in variant.swaps:
        swap_in(swap, alphabet, parts)
    for edit in word_break_edits(text, language, alphabet):
        edit_prose(edit, parts)
    start, end = _core(text, parts)
    in_capitals = is_in_capitals(prose)
    is_plain = not (parts.edits or parts.kept or parts.unreadable or in_capitals) and end - start == len(text)
    if is_plain and not runs_of_capitals(text, alphabet.has_word):  # as most sentences are
        return Prepared(tokenizer.encode_source(text, prompt), variant=variant)
    kept = merged(text, [each for each in parts.kept if start <= each.start < end])
    placeholders = _placeholders(text, kept, variant.style, (start, end))
    edits = [Edit(0, start, ""), Edit(end, len(text), "")]
    edits += (edit for edit in parts.edits if start <= edit.start < end)
    edits += (Edit(*each.span, each.padded) for each in placeholders)
    rewrite = Rewrite(text, (edit for edit in edits if edit.end > edit.start))
    read, runs = _in_sentence_case(rewrite, placeholders, in_capitals, alphabet)
    parts.placements += (Placement(rewrite.backward(run), "", "", in_capitals=True) for run in runs)
    tokens = moved(tokenizer.encode_source(read, prompt), text, rewrite.backward)
    model_text = None if squeeze(read) == squeeze(with_plain_spaces(text)) else squeeze(read)
    return Prepared(
        replace(tokens, unreadable=tuple(parts.unreadable), model_text=model_text),
        text[:start],
        text[end:],
        placeholders,
        tuple(parts.placements),
        tuple(parts.respellings),
        in_capitals,
        variant,
    )


def _core(text: str, parts: Parts) -> Span:
    """The sentence without the emoji, lone tags and unpaired quote marks at its edges, which models drop."""
    decorations = [each for each in parts.kept if each.kind in ("tag", "symbol") and not _is_a_word(each, text)]
    ends = {each.start: each.end for each in decorations}
    starts = {each.end: each.start for each in decorations}
    marks = masked(text, (span for span in parts.taken() if span[1] - span[0] > 1))
    start = 0
    end = len(text)
    while start < end and (start in ends or text[start].isspace() or _is_unclosed(marks, start)):
        start = ends.get(start, start + 1)
    while start < end and (end in starts or text[end - 1].isspace() or _is_unopened(marks, end - 1)):
        end = starts.get(end, end - 1)
    return (start, end) if start < end else (0, len(text))


def _is_a_word(part: Kept, text: str) -> bool:
    """As the tag is in "<1/> is here" and "Press <1/>", where it stands for a field or a picture."""
    before = with_plain_spaces(text[max(0, part.start - 2) : part.start])
    after = with_plain_spaces(text[part.end : part.end + 2])
    is_in_a_clause = (before.endswith(" ") and before[0].isalpha()) or (after.startswith(" ") and after.islower())
    return part.text.endswith("/>") and is_in_a_clause


def _is_unclosed(text: str, at: int) -> bool:
    return text[at] in _BRACKETS and text.find(_BRACKETS[text[at]], at + 1, at + _REACH) < 0


def _is_unopened(text: str, at: int) -> bool:
    openers = _OPENERS.get(text[at])
    if not openers:
        return False
    is_apostrophe = text[at] == "’" and text[at - 1].isalpha()
    is_opened = any(text.find(opener, max(0, at - _REACH), at) >= 0 for opener in openers)
    return not is_apostrophe and not is_opened


def _placeholders(text: str, kept: Sequence[Kept], style: PlaceholderStyle, core: Span) -> tuple[Placeholder, ...]:
    return tuple(
        Placeholder(
            word,
            each.text,
            (each.start, each.end),
            is_exact=each.kind == "exact",
            padded_before=each.start > core[0] and text[each.start - 1].isalnum(),
            padded_after=each.end < core[1] and text[each.end].isalnum(),
        )
        for each, word in zip(kept, placeholder_words(style, text, (each[:2] for each in kept)), strict=False)
    )


def _in_sentence_case(
    rewrite: Rewrite, placeholders: Sequence[Placeholder], is_whole: bool, alphabet: Alphabet
) -> tuple[str, list[Span]]:
    """The rewritten text and, unless all of it is in capitals, the phrases that were."""
    spans = [rewrite.forward(each.span) for each in placeholders]
    prose = masked(rewrite.text, spans)
    runs = [] if is_whole else runs_of_capitals(prose, alphabet.has_word)
    if not (is_whole or runs):
        return rewrite.text, []
    lowered = in_sentence_case(prose, runs or [(0, len(prose))], alphabet.is_abbreviation)
    return Rewrite(lowered, (Edit(*span, rewrite.text[slice(*span)]) for span in spans)).text, runs


def prepare_target(text: str, source: Prepared, tokenizer: Tokenizer, alphabet: Alphabet) -> Tokens:
    """`alphabet` is the target's."""
    edits = []
    free = text  # masked wherever an edit is planned
    for part, replacement in _swaps(source):
        if (start := free.find(part)) >= 0:
            edits.append(Edit(start, start + len(part), replacement))
            free = masked(free, [edits[-1][:2]])
    if source.lead and free.startswith(source.lead):
        edits.append(Edit(0, len(source.lead), ""))
    if source.trail and masked(free, [(0, len(source.lead))]).endswith(source.trail):
        edits.append(Edit(len(text) - len(source.trail), len(text), ""))
    free = Rewrite(text, (Edit(start, end, " " * (end - start)) for start, end, _ in edits)).text
    # A model that is made to write `<unk>` for a symbol tends to go on writing it.
    edits += (Edit(*found.span(), "") for found in _SYMBOL.finditer(free) if not alphabet.has(found[0]))
    for found in () if free.isascii() else _CLUSTER.finditer(free):
        clean = unicodedata.normalize("NFC", INVISIBLE.sub("", found[0]))
        if clean != found[0] and not _SYMBOL.match(found[0]):
            edits.append(Edit(*found.span(), clean))
    rewrite = Rewrite(text, edits)
    # A no-break space is a part of the spelling only beside a number or a mark.
    written = _SPACE_BETWEEN_WORDS.sub(" ", rewrite.text)
    if source.in_capitals and written.isupper():
        written = in_sentence_case(written, [(0, len(written))], alphabet.is_abbreviation)
    tokens = moved(tokenizer.encode_target(written), text, rewrite.backward)
    return replace(tokens, model_text=None if written == text else squeeze(written))


def _swaps(source: Prepared) -> Iterator[tuple[str, str]]:
    for each in sorted(source.placeholders, key=lambda each: -len(each.original)):  # one may hold another
        yield each.original, each.padded
    for placement in source.placements:
        yield from ((mark, " " * placement.is_wrap) for mark in (placement.before, placement.after) if mark)
    for respelling in source.respellings:
        yield respelling.word, respelling.plain
