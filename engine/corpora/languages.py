"""Which language a file of sentences is in, by its name and by its text."""

import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import regex

from engine.corpora.labels import language_of
from engine.files.archives import is_packed
from engine.text.identifying import is_telling, likeliest_language
from engine.text.languages import language_tag

Languages = tuple[str, str]  # the source's and the target's; empty where unknown

_PAIR = re.compile(r"(?<![a-z])(?=([a-z]{2,3})[-_2]([a-z]{2,3})(?![a-z]))")  # en-fr, eng_deu, en2de
_WORD = regex.compile(r"[\p{Han}\p{Hiragana}\p{Katakana}]|\p{Thai}{1,3}|[\p{L}\p{M}]+")
_SAMPLED = 40  # sentences
_FEWEST_VOTES = 3
_PLAIN_MAJORITY = 0.8
# Of a text's different words, fewer are anywhere in a test set of another language: 28% of English news in French.
_SHARED_BY_ONE_LANGUAGE = 0.4


def languages_in_names(files: Sequence[Path], pairs: Sequence[tuple[str, str]]) -> Languages | None:
    """What the names of a corpus's one or two files say of its `pairs`, if they name two different languages."""
    sources, targets = zip(*pairs, strict=True)
    source, target = language_in_name(files[0], 0, sources), language_in_name(files[-1], 1, targets)
    return (source, target) if source and target and source != target else None


def language_in_name(path: Path, side: int, lines: Sequence[str]) -> str:
    """What the file's name says of its `lines`, which are sources (side 0) or references (side 1). Empty if nothing.

    The last suffix is believed: test.fr, newstest.en-fr.fr.gz. Any other part, as in test.fr.txt or en-fr.tsv,
    may be there for another reason, and counts only if the text doesn't say otherwise.
    """
    name = path.stem if is_packed(path) else path.name
    parts = name.split(".")
    if len(parts) > 1 and not _pair_in(parts[-1]) and (language := _language_of(parts[-1])):
        return language
    for part in reversed(parts):
        pair = _pair_in(part)
        if guess := pair[side] if pair else _language_of(part):
            found = plain_language(lines)
            if found in (pair or ()):  # a pair's test set also serves the other way
                return found
            return guess if found in ("", language_of(guess)) else ""
    return ""


def plain_language(lines: Sequence[str]) -> str:
    """The language of nearly all of them. Empty if there is none, or too little text to tell."""
    sample = [line for line in dict.fromkeys(even_sample(lines)) if not _is_loop(line)]
    voters = [line for line in sample if is_telling(line)]
    if len(voters) < _FEWEST_VOTES:  # short sentences vote in groups
        groups = (" ".join(sample[start::_FEWEST_VOTES]) for start in range(_FEWEST_VOTES))
        voters = list(filter(is_telling, groups))
    if not voters:
        return ""
    ((language, votes),) = Counter(map(likeliest_language, voters)).most_common(1)
    return language if votes >= _PLAIN_MAJORITY * len(voters) else ""


def share_a_language(output: Sequence[str], references: Sequence[str]) -> bool:
    """By their words, which also holds for a language that the identifier lacks or confuses with its neighbour."""
    written = _words_of(even_sample(output))
    return len(written & _words_of(references)) >= _SHARED_BY_ONE_LANGUAGE * len(written) > 0


def even_sample(lines: Sequence[str]) -> list[str]:
    """A sample from all parts."""
    filled = [line for line in lines if line.strip()]
    return filled[:: max(1, len(filled) // _SAMPLED)][:_SAMPLED]


def _language_of(part: str) -> str:
    """With its region or script, if it has one: pt-BR."""
    code = language_of(part) or ""
    return (code and re.fullmatch(r"[a-z]{2,3}[-_][A-Z][A-Za-z]+", part) and language_tag(part)) or code


def _pair_in(part: str) -> Languages | None:
    for found in _PAIR.finditer(part):
        source, target = map(language_of, found.groups())
        if source and target and source != target:
            return source, target
    return None


def _is_loop(line: str) -> bool:
    """An untrained model repeats a few pieces, which are in no language."""
    start = line[:200]
    return len({start[place : place + 3] for place in range(len(start))}) < len(start) / 2


def _words_of(lines: Sequence[str]) -> set[str]:
    return {word for line in lines for word in _WORD.findall(line.casefold())}
