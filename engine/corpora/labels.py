"""What a column name, a JSON key or a file suffix says about the text under it."""

import re
from collections.abc import Iterable
from functools import cache, cmp_to_key
from pathlib import Path

from engine.corpora.spec import composed
from engine.files.text_files import unpacked_suffix
from engine.text.languages import english_name

_WORDS_BY_ROLE = {
    "source": "source src original input quelle quelltext ausgangstext 原文 ต้นฉบับ",
    "target": "target tgt trg translation translated output reference ref ziel zieltext übersetzung cible "
    "traduction traducción 译文 คำแปล",
    "metadata": "id idx index key nr number note notes comment comments context credit attribution license "
    "remark remarks licence author date score domain category status url lang language",
}
_ROLES = {word: role for role, words in _WORDS_BY_ROLE.items() for word in words.split()}
_FILLERS = {"", "text", "texts", "sentence", "sentences", "segment", "phrase", "words", "column", "term", "terms"}
_LANGUAGE_TAG = re.compile(r"([a-z]{2,3})(?:[-_](?:[a-z]{2}|[a-z]{4}|\d{3})){1,2}")  # en-us, deu_latn
_WITH_REMARK = re.compile(r"\w+ \(.+\)")  # english (uk)
# The words taken for a language are fewer than `language_code` knows, on purpose: a first row that seems to name
# languages is skipped as a header, and "cat", "run" and "Ewe" all name one.
# Any language is known by its two-letter code, and these by their longer codes and their names too.
_COMMON = "ar bg bn cs da de el en es fa fi fr he hi hu id it ja ko nl no pl pt ro ru sv sw th tr uk vi zh"
# The commonest of all are also known by what these languages call them.
_COMMONEST = "de en es fr it"
_NAMED_IN = "de es fr ja th zh"
# Codes and names that a table more often holds as ordinary words or abbreviations.
_ORDINARY = "ae cr cu ho hz ik kj kr kv ng pi sh vo ben dan fin hun nor vie indonesia"
# Usual spellings that the libraries don't give.
_ALSO = {
    "bengali": "bn",
    "ger": "de",
    "英文": "en",
    "ภาษาอังกฤษ": "en",
    "fre": "fr",
    "ภาษาไทย": "th",
    "cmn": "zh",
    "mandarin": "zh",
    "汉语": "zh",
}


def meaning_of(label: str) -> str | None:
    """Return "source", "target", "metadata", a language's code, or None for any other text."""
    # The last part of a dotted JSON key names the value; a sentence's full stop leaves nothing.
    name = composed(label).strip().casefold().rpartition(".")[2]
    words = [word for word in re.split(r'[\s_/():"-]+', name) if word not in _FILLERS]
    if not words:
        return None
    if _LANGUAGE_TAG.fullmatch(name):
        return _meaning_of_word(words[0])
    if len(words) <= 2 and _ROLES.get(words[-1]) == "metadata":
        return "metadata"
    if _WITH_REMARK.fullmatch(name):
        return _meaning_of_word(words[0])
    if len(words) > 2:
        return None
    meanings = [_meaning_of_word(word) for word in words]
    if None in meanings:
        return None
    languages = [meaning for meaning in meanings if meaning not in _WORDS_BY_ROLE]
    # Two codes in a row are more likely words: "it is".
    return None if len(languages) > 1 else (languages or meanings)[0]


def language_of(label: str) -> str | None:
    """Return the two-letter code of the language that `label` names, taking "id" as Indonesian."""
    meaning = "id" if label.strip().lower() == "id" else meaning_of(label)
    return None if meaning in _WORDS_BY_ROLE else meaning


def language_by_suffix(path: Path) -> str | None:
    return language_of(unpacked_suffix(path)[1:])


def is_plain_label(label: str) -> bool:
    """Whether it says only that text follows, as `sentence` does."""
    return label.strip().casefold() in _FILLERS


def in_usual_order(records: Iterable[Iterable[str]]) -> list[str]:
    """The records' labels, in the order that most give them: the first record may lack one."""
    places = [{label: place for place, label in enumerate(record)} for record in records]

    def votes_for_later(label: str, other: str) -> int:
        return sum(1 if each[label] > each[other] else -1 for each in places if label in each and other in each)

    fullest_first = sorted(places, key=len, reverse=True)
    return sorted(dict.fromkeys(label for each in fullest_first for label in each), key=cmp_to_key(votes_for_later))


def _meaning_of_word(word: str) -> str | None:
    return _ROLES.get(word) or language_named(word)


def language_named(word: str) -> str | None:
    """The two-letter code of the language that a case-folded word stands for."""
    if word in _ORDINARY.split() or not word[0].isalpha():
        return None
    if word.isascii() and len(word) <= 3:
        return _ALSO.get(word) or _codes().get(word)
    return _ALSO.get(word) or _english_names().get(word) or _native_names().get(word)


@cache
def _codes() -> dict[str, str]:
    from babel import Locale
    from langcodes import Language

    two_letters = {code: code for code in map(str, Locale("en").languages) if len(code) == 2}
    return two_letters | {Language.get(code).to_alpha3(): code for code in _COMMON.split()}


@cache
def _english_names() -> dict[str, str]:
    return {english_name(code).casefold(): code for code in _COMMON.split()}


@cache
def _native_names() -> dict[str, str]:
    from babel import Locale

    names = {Locale(code).languages[code]: code for code in _COMMON.split()}
    for speaker in _NAMED_IN.split():
        names |= {Locale(speaker).languages[code]: code for code in _COMMONEST.split()}
    return {name.casefold(): code for name, code in names.items()}
