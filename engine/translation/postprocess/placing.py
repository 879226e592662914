"""Putting what the model didn't write beside the words that attention links it to."""

import re
from collections.abc import Iterator, Sequence
from itertools import pairwise

import numpy as np
import regex

from engine.inspection.alignment import THRESHOLD, link
from engine.inspection.links import Links, best_sum, diagonal
from engine.text.check import Check, quoted
from engine.text.function_words import ARTICLES, LINKING_WORDS, OPENING_WORDS
from engine.text.scripts import SPACED_LETTER, is_unspaced
from engine.text.spans import Edit, Span, masked, overlap
from engine.text.tokens import words_of
from engine.translation.postprocess.draft import HypothesisDraft
from engine.translation.preprocess.parts import Placement
from engine.translation.preprocess.placeholders import Placeholder
from engine.translation.preprocess.prepare import Prepared
from engine.translation.preprocess.truecase import uppercase_edits

_TAKEN = -1e6  # the gain of a word that another pair of tags has
_ELIDED = re.compile(r"[ld]['’](?=\w)", re.IGNORECASE)
_SMALL_WORDS = ARTICLES | LINKING_WORDS | OPENING_WORDS
_LONGEST_WORD = 40  # letters on each side of the tags
_WORD_BEFORE = regex.compile(rf"(?r){SPACED_LETTER}{{0,{_LONGEST_WORD}}}", regex.V1)
_WORD_AFTER = regex.compile(rf"{SPACED_LETTER}{{0,{_LONGEST_WORD}}}", regex.V1)
_START = rf"(?<!{SPACED_LETTER})"
_END = rf"(?!{SPACED_LETTER})"


def place(draft: HypothesisDraft, source: Prepared, links: Links | None) -> None:
    """Inserts the source's placements, and the protected spans whose placeholders were lost."""
    mixture = links.weights if links else None
    if phrases := [each.content for each in source.placements if each.in_capitals]:
        words = _Words(draft, source, mixture)
        prose = masked(draft.text, draft.exact)
        draft.edit({edit for span in words.counterparts(phrases) for edit in uppercase_edits(prose, span)})
    words = _Words(draft, source, mixture)
    pairs = [each for each in source.placements if each.encloses]
    marks = [each for each in source.placements if not each.encloses and each.after not in draft.typed]
    inner: list[Edit] = []
    outer: list[Edit] = []  # those that follow an end tag
    for mark in (each for each in marks if not each.is_wrap):
        at = words.end_of_counterpart(mark.content)
        (outer if source.text.startswith("</", mark.content[1]) else inner).append(Edit(at, at, mark.after))
    wraps = words.wraps([each for each in marks if each.is_wrap])
    returns = [words.return_of(each) for each in draft.lost]
    pairs.sort(key=lambda each: (each.content[0], -each.content[1]))
    rewrite = draft.edit([*inner, *words.around(pairs, range(len(words.targets))), *outer, *wraps, *returns])
    for each, edit in zip(draft.lost, returns, strict=True):
        start = rewrite.text.find(each.original, rewrite.forward((0, edit.start))[1] if edit.start else 0)
        message = f"The model lost {quoted(each.original)}, so its place is a guess."
        draft.notes.append(Check("protected", message, each.span, (start, start + len(each.original))))
    draft.lost = []


class _Words:
    def __init__(self, draft: HypothesisDraft, source: Prepared, mixture: np.ndarray | None) -> None:
        self._draft = draft
        self._source = source
        self._sources = [word.span for word in words_of(source.tokens)]
        self.targets = [word.span for word in words_of(draft.tokens)]
        # [target word, source word]
        self._weights = diagonal(len(self.targets), len(self._sources)) if mixture is None else mixture
        self._weights = self._with_terms_tied()
        self._links = link(self._weights, THRESHOLD) if self._weights.size else []

    def around(self, pairs: Sequence[Placement], within: range, earliest: int = 0) -> Iterator[Edit]:
        """In the order in which tags that meet must stand. `pairs` are sorted; they nest as in the source."""
        free = np.zeros(len(self.targets), bool)
        free[within.start : within.stop] = True
        families = list(_families(pairs))
        parts = self._parts_of_words([pair for pair, inner in families if not inner], free, earliest)
        placed = [(span, range(0), pair, list[Placement]()) for pair, span in parts.items()]
        for part in parts.values():
            free[[overlap(word, part) for word in self.targets]] = False
        for pair, inner in families:
            if pair not in parts:
                words = self._without_commas(self._best_run(pair.content, free), pair.content)
                words = self._without_article(words, pair.content)
                free[words.start : words.stop] = False
                words = words or range(within.stop, within.stop)
                end = self._allowed(self.targets[words.stop - 1][1] if words.stop else 0)
                start = self._allowed(max(earliest, self._start_of(words, pair.content))) if words else end
                placed.append(((start, end), words, pair, inner))
        for (start, end), words, pair, inner in sorted(placed, key=lambda each: each[0][0]):
            if pair.before not in self._draft.typed:
                yield Edit(start, start, pair.before)
            yield from self.around(inner, words, start)
            if self._draft.typed.count(pair.after) <= (pair.before == pair.after):
                yield Edit(end, end, pair.after)

    def counterparts(self, phrases: Sequence[Span]) -> Iterator[Span]:
        """The words that attend most to the phrases, wherever they stand."""
        for span, weights in zip(self.targets, self._weights, strict=True):
            source = self._sources[weights.argmax()] if self._sources else (0, 0)
            if any(overlap(source, phrase) for phrase in phrases):
                yield span

    def end_of_counterpart(self, content: Span) -> int:
        words = self._best_run(content, np.ones(len(self.targets), bool))
        return self._allowed(self.targets[words[-1]][1] if words else len(self._draft.text))

    def wraps(self, breaks: Sequence[Placement]) -> Iterator[Edit]:
        """Each goes between two words, about as far into the translation as it was in the source."""
        text = self._draft.text
        gaps = [
            (end, start)
            for (_, end), (start, _) in pairwise(self.targets)
            if end == self._allowed(end) <= start
            and not text[end:start].strip()
            and (end < start or is_unspaced(text[start : start + 1]))
        ]
        for each in breaks:
            wanted = len(text) * (each.content[1] + len(each.after) / 2) / len(self._source.text)
            gap = gaps.pop(np.argmin([abs(end - wanted) for end, _ in gaps])) if gaps else (len(text), len(text))
            yield Edit(*gap, each.after)

    def return_of(self, lost: Placeholder) -> Edit:
        """After the translation of the word before it, or at the sentence's edge if it stood there."""
        text = self._draft.text
        before = [span for span in self._sources if span[1] <= lost.span[0]]
        if not before and not self._draft.typed:
            return Edit(0, 0, lost.original + " " * bool(text))
        limit = len(text)
        if before and any(map(str.isalnum, self._source.text[lost.span[1] :])):
            limit = self.end_of_counterpart(before[-1])
        # Before the punctuation, so that the full stop stays last.
        ends = [end for start, end in self.targets if end <= limit and any(map(str.isalnum, text[start:end]))]
        at = self._allowed(max(ends, default=0))
        return Edit(at, at, " " * bool(at) + lost.original + " " * text[at : at + 1].isalnum())

    def _with_terms_tied(self) -> np.ndarray:
        """A glossary's term is known to stand for its source, though a model that was made to write it looked away."""
        weights = self._weights.copy()
        for content, term in self._draft.terms.items():
            own = np.array([overlap(word, term) for word in self.targets], bool)
            inside = self._inside(content)
            if inside.any() and own.any():
                weights[:, inside] /= 2
                weights[np.ix_(own, inside)] = self._weights.sum(1).max()
        return weights

    def _best_run(self, content: Span, free: np.ndarray) -> range:
        """The free words in a row with the most links into `content`, and the fewest out of it."""
        inside = self._inside(content)
        if not inside.any() or not free.any():
            return range(0)
        share = self._weights[:, inside].sum(1) / np.maximum(self._weights.sum(1), 1e-9)  # [target word]
        gains = 0.5 * (share - 0.55)
        for source, target in self._links:
            gains[target] += 1 if inside[source] else -1
        if gains[free].max() <= 0:  # no word is the content's alone, as in "l'enquête" for "the <b>survey</b>"
            gains = self._weights[:, inside].sum(1) - 1
        if self._is_whole(inside):  # the whole sentence, whatever attention says
            text = self._draft.text
            gains = np.array(
                [1.0 if inside.all() or text[start:end].isalnum() else -0.01 for start, end in self.targets]
            )
        return best_sum(np.where(free, gains, _TAKEN))

    def _parts_of_words(self, pairs: Sequence[Placement], free: np.ndarray, earliest: int) -> dict[Placement, Span]:
        """The places of the pairs that are around a part of a word which the translation has too, as in H<1>2</1>O."""
        found: dict[Placement, Span] = {}
        if not free.any():
            return found
        first, last = np.flatnonzero(free)[[0, -1]]
        limits = max(earliest, self.targets[first][0]), self.targets[last][1]
        for pair in pairs:
            spans = [
                span
                for span in same_parts(self._source, pair.content, self._draft.text, limits)
                if span == tuple(map(self._allowed, span)) and not any(overlap(span, other) for other in found.values())
            ]
            if spans:
                likely = self._best_run(pair.content, free)
                near = self.targets[likely[0]][0] if likely else 0
                found[pair] = spans[int(np.argmin([abs(start - near) for start, _ in spans]))]
        return found

    def _without_commas(self, words: range, content: Span) -> range:
        """A comma attends to the clause that it sets off. It stays outside, unless the source has a mark there too."""
        own = self._source.text[slice(*content)].strip()
        if len(words) > 1 and self._is_comma(words[0]) and own[0].isalnum():
            words = words[1:]
        if len(words) > 1 and self._is_comma(words[-1]) and own[-1].isalnum():
            words = words[:-1]
        return words

    def _is_comma(self, word: int) -> bool:
        return self._draft.text[slice(*self.targets[word])].strip() == ","

    def _without_article(self, words: range, content: Span) -> range:
        """An article attends to its noun, so it comes with it. Where the source has none, it stays outside."""
        is_article = len(words) > 1 and self._draft.text[slice(*self.targets[words[0]])].lower() in ARTICLES
        return words[1:] if is_article and self._is_bare(content) else words

    def _start_of(self, words: range, content: Span) -> int:
        """Where `words` start, past an elided article that the source lacks, as in "l'eau"."""
        start, end = self.targets[words[0]]
        elided = _ELIDED.match(self._draft.text, start, end)
        return elided.end() if elided and self._is_bare(content) else start

    def _is_bare(self, content: Span) -> bool:
        """Whether it is a part of the sentence that starts with a word of substance."""
        inside = self._inside(content)
        first = self._source.text[slice(*self._sources[inside.argmax()])]
        return re.split("['’]", first.lower())[0] not in _SMALL_WORDS and not self._is_whole(inside)

    def _inside(self, content: Span) -> np.ndarray:
        """Whether each source word lies in `content`."""
        return np.array([overlap(word, content) for word in self._sources], bool)

    def _is_whole(self, inside: np.ndarray) -> bool:
        spoken = np.array([any(map(str.isalnum, self._source.text[slice(*span)])) for span in self._sources], bool)
        return bool(inside[spoken].all())

    def _allowed(self, position: int) -> int:
        """The first place from `position` on that is neither in what a person typed nor in a protected span."""
        position = max(position, len(self._draft.typed))
        return next((end for start, end in self._draft.exact if start < position < end), position)


def _families(pairs: Sequence[Placement]) -> Iterator[tuple[Placement, list[Placement]]]:
    """Each outermost pair, with those that open inside it."""
    index = 0
    while index < len(pairs):
        outer = pairs[index]
        inner = [each for each in pairs[index + 1 :] if each.content[0] < outer.content[1]]
        yield outer, inner
        index += 1 + len(inner)


def same_parts(source: Prepared, content: Span, translation: str, limits: Span) -> list[Span]:
    """Where the translation has the same part of the same word. Nowhere, if `content` is no mere part of a word."""
    part = source.text[slice(*content)]
    if not regex.fullmatch(r"\S+", part):
        return []
    before = _WORD_BEFORE.findall(_untagged(source, (0, content[0])))[0]
    after = _WORD_AFTER.findall(_untagged(source, (content[1], len(source.text))))[0]
    if len(part) == 1 and part.isupper() and after.islower() and not _untagged(source, (0, content[0])).strip():
        return [first.span() for first in [regex.compile(r"\X").match(translation, *limits)] if first]  # a drop cap
    # The model may put a space after the part. Digits it may also move to the translation of their word.
    contexts = [(_START + before, after + _END)] if before or after else []
    if before and not part.isalpha():
        contexts += [(_START + before, r"(?!\d)"), (r"(?<!\d)", r"(?!\d)")]
    for left, right in contexts:
        pattern = regex.compile(f"{left}({regex.escape(part)}){right}", regex.V1)
        if spans := [found.span(1) for found in pattern.finditer(translation, *limits)]:
            return spans
    return []


def _untagged(source: Prepared, span: Span) -> str:
    """That span of the source without the tags of its pairs."""
    tagged: set[int] = set()
    for pair in source.placements:
        if pair.encloses:
            start, end = pair.content
            tagged.update(range(start - len(pair.before), start), range(end, end + len(pair.after)))
    return "".join(source.text[at] for at in range(*span) if at not in tagged)
