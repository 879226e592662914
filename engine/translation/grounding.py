"""Grounding: a stored word may vote only where the new sentence gives a reason for it.

A stored sentence's states are so like those of its one-word variant that they outvote the model on the very word that
differs. So the two sources are compared, and word alignment tells which stored words translate the difference.
"""

from collections.abc import Iterator, Sequence
from itertools import compress
from typing import NamedTuple

import numpy as np
import regex
from rapidfuzz.distance import OSA, LCSseq

from engine.inspection.links import Links
from engine.memory.entry import Entry
from engine.memory.keys import search_form
from engine.text.check import Check, quoted
from engine.text.function_words import DETERMINERS, LINKING_WORDS, OPENING_WORDS
from engine.text.tokens import Tokens, Word, words_of
from engine.text.word_lists import CAPITALISES_NOUNS, word_list

_CLOSE = 0.5  # of two sources' words, in the same order
_STEM_LETTERS = 6
_MOSTLY = 0.5  # of a stored word's attention. With more on words that the sentence lacks, it translates those
_PARTLY = 0.2  # which is enough for the word that attends to one of them most
_SMALL_WORD_WEIGHT = 0.3  # an article attends to its noun too
_LETTERS_OR_DIGITS = regex.compile(r"[\p{Latin}\p{Cyrillic}\p{Greek}\p{Arabic}\p{M}]+|\d+")
_WORD_STARTS = "▁Ġ"
_SMALL_WORDS = DETERMINERS | LINKING_WORDS | {"do", "does", "did", "sie", "zu"}
_NO_NOUNS = _SMALL_WORDS | OPENING_WORDS


def _key(word: str) -> str:
    """A plural, a genitive or an elided article leaves it the same term. The "n'" of "n'est" doesn't."""
    bare = word[2:] if word.startswith(("l'", "d'")) else word
    return bare.removesuffix("s").removesuffix("'") if len(bare) > 3 else bare


class Wording:
    """A text's words, as they are compared."""

    def __init__(self, text: str, words: Sequence[Word]) -> None:
        self.text = text
        self.spans = [word.span for word in words]
        self.typed = [text[start:end] for start, end in self.spans]
        self.words = [word.lower() if word.isascii() and word.isalnum() else search_form(word) for word in self.typed]
        self.keys = [_key(word) for word in self.words]
        self.stems = [key[:_STEM_LETTERS] if key.isalpha() else key for key in self.keys]
        self.is_word = [any(map(str.isalnum, word)) for word in self.words]
        self.vocabulary = set(compress(self.stems, self.is_word))

    @classmethod
    def of(cls, tokens: Tokens) -> "Wording":
        return cls(tokens.text, words_of(tokens))

    def is_telling(self, place: int) -> bool:
        return self.is_word[place] and self.words[place] not in _SMALL_WORDS


class _Alignment:
    def __init__(self, weights: np.ndarray, target: Wording) -> None:
        """A link counts as far as it holds from both sides, since attention parks on some words whatever is written."""
        mutual = weights**2 / np.maximum(weights.sum(0), 1e-9)
        self.shares = mutual / np.maximum(mutual.sum(1, keepdims=True), 1e-12)  # [target word, source word]
        substance = [1 if target.is_telling(place) else _SMALL_WORD_WEIGHT for place in range(len(weights))]
        best = (weights * self.shares * np.array(substance)[:, None]).argmax(0)
        # [source word]: the target word that stands for it, or -1.
        self.counterparts = np.where(self.shares[best, np.arange(len(best))] > _PARTLY, best, -1)

    def translating(self, sources: list[int]) -> np.ndarray:
        """[target word]: whether it translates any of these source words."""
        found = self.shares[:, sources].sum(1) > _MOSTLY
        counterparts = self.counterparts[sources]
        found[counterparts[counterparts >= 0]] = True
        return found


class _Unexplained(NamedTuple):
    word: int  # of the target
    part: str  # of that word. It has a vote only in a sentence that has it too
    may_be_a_term: bool  # or where another entry spells it the same way


class AlignedEntry:
    """An entry with two word alignments, which differ where it overrules the model.

    `links` tell what each stored word means. `wanted` [target word, source word] tells what the model was about to
    translate there, and `preferred` has, for each word that overrules it, the piece that it would write.
    """

    def __init__(
        self, entry: Entry, links: Links, wanted: np.ndarray, preferred: dict[int, str], language: str
    ) -> None:
        self.entry = entry
        self.source = Wording(entry.source, links.source_words)
        self.target = Wording(entry.target, links.target_words)
        self.meant = _Alignment(links.weights, self.target)
        self.wanted = _Alignment(wanted, self.target)
        self._language = language
        # A piece's capital tells the start of "Antwort" from "an", but not in the first word.
        preferred = {word: (piece if word else piece.lower()).lstrip(_WORD_STARTS) for word, piece in preferred.items()}
        self.replacements = [word for word, piece in preferred.items() if self._replaces(word, piece)]
        self.unexplained = [each for word, piece in preferred.items() for each in self._unexplained(word, piece)]

    def _origin(self, word: int) -> int:
        return int(self.wanted.shares[word].argmax())

    def _replaces(self, word: int, piece: str) -> bool:
        """Whether it is another term for a word of substance, and not just another order of the model's words."""
        comes_later = len(piece) > 2 and any(
            other.startswith(search_form(piece)) for other in self.target.words[word + 1 :]
        )
        are_telling = self.target.is_telling(word) and self.source.is_telling(self._origin(word))
        return are_telling and piece[:1].isalpha() and piece not in DETERMINERS and not comes_later

    def _unexplained(self, word: int, piece: str) -> Iterator[_Unexplained]:
        """Numbers, misspellings and names. They are true of their own sentence, and no way to translate a word."""
        known = word_list(self._language)
        original = self.source.words[self._origin(word)]
        for part in _LETTERS_OR_DIGITS.findall(self.target.typed[word]):
            if part.isdecimal():
                yield _Unexplained(word, part, False)
            elif not known.has(part) and (OSA.distance(part.lower(), original) == 1 or known.is_near(part)):
                yield _Unexplained(word, part.casefold(), part.islower())
            elif part.lower() != part and self._is_a_new_name(word, part, piece):
                yield _Unexplained(word, part.casefold(), False)

    def _is_a_new_name(self, word: int, part: str, piece: str) -> bool:
        """Where any word may have a capital, a name shows by taking an article's place, or by following a noun."""
        origin = self._origin(word)
        if not self.source.typed[origin].islower() and any(self.source.is_word[:origin]):  # it translates a name
            return False
        earlier = list(compress(self.target.typed[:word], self.target.is_word))
        if (earlier and self._language not in CAPITALISES_NOUNS) or not part.istitle():
            return True
        follows_a_noun = len(earlier) > 1 and earlier[-1].istitle() and earlier[-1].lower() not in _NO_NOUNS
        follows_a_noun &= not piece[:1].isupper()  # as "Idee" follows "Toms"
        had_an_article = not DETERMINERS.union(["the"]).isdisjoint(self.source.words[max(0, origin - 2) : origin + 1])
        has_no_article = had_an_article and piece in DETERMINERS and part.lower() not in _NO_NOUNS
        return follows_a_noun or has_no_article or not word_list(self._language).has(part)


class EntryDiff:
    """An entry beside the sentence that it was retrieved for."""

    def __init__(self, aligned: AlignedEntry, sentence: Wording) -> None:
        self._aligned = aligned
        self._sentence = sentence
        stored = aligned.source
        shared = len(stored.vocabulary & sentence.vocabulary)
        self.overlap = 2 * shared / (len(stored.vocabulary) + len(sentence.vocabulary) or 1)
        in_order = LCSseq.similarity(stored.keys, sentence.keys)
        self.is_close = 2 * in_order >= _CLOSE * (len(stored.keys) + len(sentence.keys))
        edits = LCSseq.editops(stored.keys, sentence.keys) if self.is_close else ()
        self._edits = [(edit.tag, edit.src_pos, edit.dest_pos) for edit in edits]

    def silenced(self, retrieved: Sequence[AlignedEntry]) -> np.ndarray:
        """[target word]: whether it has no vote."""
        aligned = self._aligned
        if self.is_close:  # the order counts too, or buyer and seller could change places
            removed = [place for kind, place, _ in self._edits if kind == "delete"]
            silent = aligned.wanted.translating(removed) | aligned.meant.translating(removed)
        else:
            stems = set(self._sentence.stems)
            silent = aligned.wanted.translating(
                [at for at, stem in enumerate(aligned.source.stems) if stem not in stems]
            )
        for word, part, may_be_a_term in aligned.unexplained:
            if not silent[word] and part not in _LETTERS_OR_DIGITS.findall(self._sentence.text.casefold()):
                uses = sum(aligned.target.words[word] in other.target.words for other in retrieved)
                silent[word] = not may_be_a_term or uses < 2
        return silent

    def doubt(self, translation: Wording) -> Check | None:
        """Where `translation` reads like the entry's, although the two sources differ."""
        stored, target, sentence = self._aligned.source, self._aligned.target, self._sentence
        removed = [(place, here) for kind, place, here in self._edits if kind == "delete" and stored.is_word[place]]
        added = [place for kind, _, place in self._edits if kind == "insert" and sentence.is_word[place]]
        entry = f"the memory's translation of {quoted(stored.text)}"
        for place, here in removed:
            if not stored.is_telling(place) or stored.keys[place] in sentence.keys:
                continue
            counterpart = int(self._aligned.meant.counterparts[place])
            word = target.words[counterpart] if counterpart >= 0 and target.is_telling(counterpart) else None
            if word and translation.words.count(word) >= target.words.count(word):
                at = translation.words.index(word)
                nearest = min(added, key=lambda other: abs(other - here), default=min(here, len(sentence.spans) - 1))
                meaning = f"{quoted(translation.typed[at])} stands for {quoted(stored.typed[place])} in {entry}"
                return Check("memory", f"{meaning}. Does it fit here?", sentence.spans[nearest], translation.spans[at])
        ours, theirs = (list(compress(each.words, each.is_word)) for each in (translation, target))
        new = [place for place in added if sentence.is_telling(place) and sentence.keys[place] not in stored.keys]
        if ((removed or added) and ours == theirs) or (new and not removed and set(ours) <= set(theirs)):
            span = sentence.spans[(new or added)[0]] if added else (0, len(sentence.text))
            return Check("memory", f"This reads like {entry}, whose source differs here.", span, None)
        return None
