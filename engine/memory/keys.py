"""How a memory compares texts. Its files hold these keys and hashes, so a change here needs a new format version."""

import hashlib
import struct
import unicodedata
import zlib
from functools import lru_cache

import regex

from engine.memory.entry import Languages
from engine.text.languages import label_fits, language_code, language_tag
from engine.text.scripts import UNSPACED, encodable
from engine.text.tags import TAG, renumbered, tag_numbers, without_tags

_LETTERS = rf"[\w--[{UNSPACED}]]++"
# In a script without spaces, each character counts as a word.
_WORD = regex.compile(rf"{_LETTERS}(?:['’]{_LETTERS})*+|\w\p{{M}}*+", regex.V1)
PIECE = regex.compile(rf"{TAG.pattern}|{_WORD.pattern}|\S", regex.V1)  # a tag, a word or a mark
_STEM_LETTERS = 6


def language_keys(languages: Languages) -> Languages:
    """en-GB, eng and English are one language here."""
    source, target = (language_code(name) or name.strip().casefold() for name in languages)
    return source, target


variety_of = lru_cache(language_tag)  # an import asks for each pair


@lru_cache
def is_same_variety(stored: str, wanted: str) -> bool:
    """An unknown one suits any."""
    return stored in ("", wanted) or label_fits(stored, wanted)


def in_nfc(text: str) -> str:
    """In NFC, the form that models were trained on."""
    return unicodedata.normalize("NFC", encodable(text))


def exact_key(text: str) -> bytes:
    """Equal for texts that differ only in their white space, their Unicode form or the numbers of their tags."""
    plain = " ".join(in_nfc(text).split())
    in_order = {number: str(place) for place, number in enumerate(tag_numbers(plain), 1)}
    return hashlib.blake2b(renumbered(plain, in_order).encode(), digest_size=16).digest()


def search_form(text: str) -> str:
    """Without what a search ignores: case, tags, and the kind of space or apostrophe."""
    plain = unicodedata.normalize("NFC", without_tags(encodable(text)).casefold())
    return " ".join(plain.replace("’", "'").split())


def count_words(text: str) -> int:
    return len(_WORD.findall(search_form(text)))


def word_hashes(text: str) -> bytes:
    """For each word, two little-endian 32-bit hashes: its own and its stem's."""
    return b"".join(map(_hashes, _WORD.findall(search_form(text))))


@lru_cache(maxsize=2**15)
def _hashes(word: str) -> bytes:
    stem = word.removesuffix("s") if len(word) > 3 else word
    return struct.pack("<II", zlib.crc32(word.encode()), zlib.crc32(stem[:_STEM_LETTERS].encode()))
