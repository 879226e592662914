"""Rule-based corpus filtering: the kinds of noise of Khayrallah and Koehn (2018) that show without a model.

What is usual for a corpus, such as its languages and its ratio of lengths, is learned from its first pairs.
"""

import math
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import chain, islice
from statistics import median

import numpy as np

from engine.corpora.languages import languages_in_names
from engine.corpora.reading import read_pairs
from engine.corpora.spec import CorpusReport, CorpusSpec, Doubt, Pair
from engine.text.identifying import language_chances, likeliest_language
from engine.text.languages import english_name, language_code

_BLOCK = 20_000  # pairs
_SAMPLED = 1000  # of the first block
_FEWEST = 20  # pairs, below which nothing is usual
_EXAMPLES = 3
_ODDS = 6  # that another language must have against the side's own
_MOSTLY, _HARDLY = 0.7, 0.15  # shares of a sentence's words that are usual on its side
_WORDS_TO_TELL = 6
_MOST_RATIO = 2.0  # of two lengths, over the usual one
_SLACK = 8  # characters added to both, since short sentences vary more
_WORD = re.compile(r"[^\W\d_]+")
_SYMBOL = re.compile(r"[#$%&*+<=>@\\^_`{|}~]")
_NOT_ALPHANUMERIC = re.compile(r"[\W_]+")
# The bytes that follow a character's first in UTF-8, as Windows-1252 and Latin-1 show them.
_TRAILING = "[\x80-\xbf" + bytes(range(0x80, 0xA0)).decode("cp1252", "ignore") + "]"
_GARBLED = re.compile(
    f"[ÂÃ]{_TRAILING}|[Ä-Û]{_TRAILING}[Â-Û]{_TRAILING}|[à-ï](?![\xa0…][«»”“\xa0…]){_TRAILING}{{2}}"
    r"|[\ufffd\x00-\x08\x0e-\x1f\x7f-\x9f]|[A-Za-z]\?{1,3}[a-z]+\b(?!=)|(?<!\S)\?{4}"
)


def screened(spec: CorpusSpec, report: CorpusReport, clean: bool = False) -> Iterator[tuple[Pair, Doubt | None]]:
    """Every pair, with what is doubtful about it. `report` counts those, and with `clean` counts them as dropped."""
    pairs = read_pairs(spec, report)
    first = list(islice(pairs, _BLOCK))
    if not first:
        return
    sample = first[:: max(1, len(first) // _SAMPLED)]
    report.languages = report.languages or languages_in_names(spec.files, sample)
    usual = _Usual(sample)
    _note_reversal(usual, report)
    seen = _Seen()
    for block in chain([first], iter(lambda: list(islice(pairs, _BLOCK)), [])):
        for pair, is_repeated in zip(block, seen.add(block), strict=True):
            if doubt := "duplicate" if is_repeated else usual.doubt(*pair):
                report.doubtful[doubt] += 1
                if report.doubtful[doubt] <= _EXAMPLES:
                    report.examples.setdefault(doubt, []).append(pair)
                if clean:
                    report.kept -= 1
                    report.dropped[doubt] += 1
            yield pair, doubt


class _Side:
    """The language that most of a side's sentences are in, if there is one, and the words that they share."""

    def __init__(self, sentences: Sequence[str]) -> None:
        languages = list(map(likeliest_language, sentences))
        ((language, votes),) = Counter(languages).most_common(1)
        self.language = language if votes >= max(_FEWEST, len(sentences)) * 0.45 else ""
        own = (sentence for sentence, found in zip(sentences, languages, strict=True) if found == language)
        counts = Counter(word for sentence in own for word in set(_WORD.findall(sentence.casefold())))
        self._usual_words = {word for word, count in counts.items() if count > 1}
        self._repeats_words = median(self._usual_share(each)[0] for each in sentences) > _MOSTLY

    def _usual_share(self, sentence: str) -> tuple[float, int]:
        """Of its words, and how many it has."""
        words = _WORD.findall(sentence.casefold())
        return sum(map(self._usual_words.__contains__, words)) / len(words) if words else 1, len(words)

    def other_language(self, sentence: str) -> str | None:
        """The language that it is in instead, which is empty for none at all."""
        share, words = self._usual_share(sentence)
        # The words also vouch for a language that the identifier lacks, and takes for several of its neighbours.
        if not self.language or share >= 0.5:
            return None
        found = likeliest_language(sentence)
        if found == self.language:  # as its letters still are, when they are jumbled
            return "" if self._repeats_words and words >= _WORDS_TO_TELL and share < _HARDLY else None
        chances = language_chances(sentence)
        own = sum(chance for language, chance in chances.items() if language_code(language) == self.language)
        return found if max(*chances.values(), 1 - sum(chances.values())) > _ODDS * own else None


class _Usual:
    def __init__(self, sample: Sequence[Pair]) -> None:
        self.source, self.target = (_Side(side) for side in zip(*sample, strict=True))
        self._ratio = median(len(target) / len(source) for source, target in sample) if len(sample) >= _FEWEST else 0

    def doubt(self, source: str, target: str) -> Doubt | None:
        if _is_garbled(source, target) or _is_garbled(target, source):
            return "garbled text"
        if _bare(source) == _bare(target):
            return "copy of the source"
        of_source, of_target = self.source.other_language(source), self.target.other_language(target)
        if of_source is not None or of_target is not None:
            if not (of_source or of_target):
                return "garbled text"
            is_swapped = likeliest_language(target) == self.source.language != self.target.language
            return "swapped languages" if is_swapped and of_source is not None else "wrong language"
        if self._ratio:
            scale = min(self._ratio, 1)  # both lengths count in characters of the wordier language
            lengths = len(source) * self._ratio / scale + _SLACK, len(target) / scale + _SLACK
            if abs(math.log(lengths[0] / lengths[1])) > math.log(_MOST_RATIO):
                return "odd length ratio"
        return None


def _bare(text: str) -> str:
    return _NOT_ALPHANUMERIC.sub("", text).casefold()


def _is_garbled(text: str, other: str) -> bool:
    """Decoded with the wrong encoding; or with no word, or many symbols, where the other side is plain text."""
    if _GARBLED.search(text) or (not _WORD.search(text) and len(_WORD.findall(other)) > 2):
        return True
    return len(_SYMBOL.findall(text)) > max(2, len(text) / 12) and not _SYMBOL.search(other)


class _Seen:
    """The hashes of all pairs so far, at eight bytes each: in sorted runs, which merge as they grow."""

    def __init__(self) -> None:
        self._runs: list[np.ndarray] = []

    def add(self, pairs: Sequence[Pair]) -> list[bool]:
        """Returns which of them came before, in any case of letters."""
        hashes = np.fromiter((hash((source.casefold(), target.casefold())) for source, target in pairs), np.int64)
        new, firsts = np.unique(hashes, return_index=True)
        is_repeated = np.ones(len(hashes), bool)
        is_repeated[firsts] = False
        for run in self._runs:
            is_repeated |= run.take(run.searchsorted(hashes), mode="clip") == hashes
        while self._runs and len(self._runs[-1]) <= len(new):
            new = np.sort(np.concatenate([self._runs.pop(), new]))
        self._runs.append(new)
        return is_repeated.tolist()


def _note_reversal(usual: _Usual, report: CorpusReport) -> None:
    found = usual.source.language, usual.target.language
    if report.languages and found[0] != found[1] and found[::-1] == tuple(map(language_code, report.languages)):
        source, target = map(english_name, found)
        report.note("direction", f"Its sources are in {source} and its targets in {target}, against its labels.")
