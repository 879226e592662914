"""Grounding: a stored word may vote only where the new sentence gives a reason for it.

A stored sentence's states are so like those of its one-word variant that they outvote the model on the very word that
differs. So the two sources are compared, and word alignment tells which stored words translate the difference.
"""

from collections.abc import Iterator, Sequence
from itertools import compress

import numpy as np
import regex
from rapidfuzz.distance import OSA, LCSseq

from engine.inspection.links import Links
from engine.memory.entry import Entry
from engine.memory.keys import folded
from engine.text.check import Check, quoted
from engine.text.function_words import ARTICLES, DETERMINERS, LINKING_WORDS
from engine.text.tokens import Tokens, Word, words_of
from engine.text.word_lists import CAPITALISES_NOUNS, word_list

_CLOSE = 0.5  # of two sources' words, in the same order
_STEM_LETTERS = 6
_MOSTLY = 0.5  # of a stored word's attention. With more on words that the sentence lacks, it translates those
_PARTLY = 0.2  # which is enough for the word that attends to one of them most
_LETTERS_OR_DIGITS = regex.compile(r"[\p{Latin}\p{Cyrillic}\p{Greek}\p{Arabic}\p{M}]+|\d+")
_SMALL_WORDS = DETERMINERS | LINKING_WORDS
_ARTICLES = ARTICLES | {"a", "an", "the"}


class Wording:
    """A text's words, as they are compared."""

    def __init__(self, text: str, words: Sequence[Word]) -> None:
        self.text = text
        self.spans = [word.span for word in words]
        self.words = [folded(text[start:end]) for start, end in self.spans]
        # A plural still asks for the same term.
        self.keys = [word.removesuffix("s") if len(word) > 3 else word for word in self.words]
        self.stems = [key[:_STEM_LETTERS] if key.isalpha() else key for key in self.keys]
        self.is_word = [any(map(str.isalnum, word)) for word in self.words]
        self.vocabulary = {stem for stem, is_word in zip(self.stems, self.is_word, strict=True) if is_word}

    @classmethod
    def of(cls, tokens: Tokens) -> "Wording":
        return cls(tokens.text, words_of(tokens))


class AlignedEntry:
    """`rivals` has, for each target word at which the entry overrules the model, the piece that the model preferred."""

    def __init__(self, entry: Entry, links: Links, rivals: dict[int, str], language: str) -> None:
        self.entry = entry
        self.source = Wording(entry.source, links.source_words)
        self.target = Wording(entry.target, links.target_words)
        # A link counts as far as it holds from both sides, since attention parks on some words whatever is written.
        mutual = links.weights**2 / np.maximum(links.weights.sum(0), 1e-9)
        self.shares = mutual / np.maximum(mutual.sum(1, keepdims=True), 1e-12)  # [target word, source word]
        # [source word]: the target word that stands for it, or -1. An article attends to its noun too.
        substance = [0.3 if word in _SMALL_WORDS else 1 if word.isalpha() else 0.5 for word in self.target.words]
        best = (links.weights * self.shares * np.array(substance)[:, None]).argmax(0)
        self.counterparts = np.where(self.shares[best, np.arange(len(best))] > _PARTLY, best, -1)
        # (target word, a part of it that the sentence must have too, whether another entry can vouch for it)
        self.unexplained = [each for word, rival in rivals.items() for each in self._unexplained(word, rival, language)]

    def _unexplained(self, word: int, rival: str, language: str) -> Iterator[tuple[int, str, bool]]:
        """Numbers, names and misspellings. They are true of their own sentence, and no way to translate a word."""
        text = self.entry.target
        start, end = self.target.spans[word]
        origin = int(self.shares[word].argmax())
        translated = self.entry.source[slice(*self.source.spans[origin])]
        translates_a_name = not translated.islower() and any(self.source.is_word[:origin])
        known = word_list(language)
        for found in _LETTERS_OR_DIGITS.finditer(text, start, end):
            part = found[0]
            is_known = known.frequency(part) > 0
            if part.isdecimal():
                yield word, part, False
            elif not is_known and (known.is_near(part) or OSA.distance(part.lower(), translated.lower()) == 1):
                yield word, part.casefold(), part.islower()
            elif not (part.islower() or part.lower() == part.upper() or translates_a_name):
                # Where any word has a capital, a name shows by taking the place of an article, or by following a noun.
                before = (
                    text[slice(*self.target.spans[word - 1])] if any(self.target.is_word[: max(word - 1, 0)]) else ""
                )
                may_be_common = language in CAPITALISES_NOUNS or not any(self.target.is_word[:word])
                stands_as_a_name = before.istitle() or (
                    rival.lstrip("▁Ġ ").lower() in DETERMINERS and part.lower() not in _SMALL_WORDS
                )
                if not (is_known and part.istitle() and may_be_common and not stands_as_a_name):
                    yield word, part.casefold(), False


class Comparison:
    """An entry beside the sentence that it was retrieved for."""

    def __init__(self, aligned: AlignedEntry, sentence: Wording) -> None:
        self._aligned = aligned
        self._sentence = sentence
        stored = aligned.source
        shared = len(stored.vocabulary & sentence.vocabulary)
        self.overlap = 2 * shared / (len(stored.vocabulary) + len(sentence.vocabulary) or 1)
        in_order = LCSseq.similarity(stored.keys, sentence.keys)
        self.is_close = 2 * in_order >= _CLOSE * (len(stored.keys) + len(sentence.keys))
        self._edits = LCSseq.editops(stored.keys, sentence.keys).as_list() if self.is_close else []
        if self.is_close:  # the order counts too, or buyer and seller could change places
            self._removed = [place for kind, place, _ in self._edits if kind == "delete"]
        else:
            stems = set(sentence.stems)
            self._removed = [place for place, stem in enumerate(stored.stems) if stem not in stems]
        self.ungrounded = aligned.shares[:, self._removed].sum(1)  # [target word]: the share that is on those

    def silenced(self, others: Sequence[AlignedEntry]) -> np.ndarray:
        """[target word]: whether it has no vote. `others` are all the entries that were retrieved."""
        aligned = self._aligned
        silent = self.ungrounded > _MOSTLY
        counterparts = aligned.counterparts[self._removed]
        silent[counterparts[counterparts >= 0]] = True
        own = (
            {part.casefold() for part in _LETTERS_OR_DIGITS.findall(self._sentence.text)} if aligned.unexplained else ()
        )
        for word, part, may_be_vouched in aligned.unexplained:
            if part not in own and not silent[word]:
                users = (other for other in others if aligned.target.words[word] in other.target.words)
                silent[word] = not may_be_vouched or sum(1 for _ in users) < 2
        return silent

    def doubt(self, translation: Wording) -> Check | None:
        """Where `translation` reads like the entry's, although the two sources differ."""
        stored, target, sentence = self._aligned.source, self._aligned.target, self._sentence
        removed = [place for kind, place, _ in self._edits if kind == "delete" and stored.is_word[place]]
        added = [place for kind, _, place in self._edits if kind == "insert" and sentence.is_word[place]]
        if not (removed or added):
            return None
        entry = f"the memory's translation of {quoted(stored.text)}"
        for kind, place, here in self._edits:
            counterpart = self._aligned.counterparts[place] if kind == "delete" and stored.is_word[place] else -1
            if counterpart < 0 or stored.keys[place] in sentence.keys:
                continue
            word = target.words[counterpart]
            is_telling = target.is_word[counterpart] and not {word, stored.words[place]} & _ARTICLES
            if is_telling and translation.words.count(word) >= target.words.count(word):
                span = translation.spans[translation.words.index(word)]
                nearest = min(added, key=lambda other: abs(other - here), default=min(here, len(sentence.spans) - 1))
                meant = quoted(stored.text[slice(*stored.spans[place])])
                message = f"{quoted(translation.text[slice(*span)])} stands for {meant} in {entry}. Does it fit here?"
                return Check("memory", message, sentence.spans[nearest], span)
        ours, theirs = (list(compress(each.words, each.is_word)) for each in (translation, target))
        new = [place for place in added if sentence.keys[place] not in (*stored.keys, *_ARTICLES)]
        if ours == theirs or (new and not removed and set(ours) <= set(theirs)):
            span = sentence.spans[(new or added)[0]] if added else (0, len(sentence.text))
            return Check("memory", f"This reads like {entry}, whose source differs here.", span, None)
        return None
