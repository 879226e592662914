"""Character normalisation: NFC, with nothing invisible, in the spaces and punctuation that a model knows."""

import unicodedata
from collections.abc import Iterator

import regex

from engine.text.function_words import LINKING_WORDS
from engine.text.scripts import SPACED_LETTER, with_plain_spaces
from engine.text.spans import Edit
from engine.text.word_lists import word_list
from engine.tokenizers.alphabet import Alphabet

# Persian, the Indic scripts and some others are spelled with the two joiners.
_NEEDS_JOINERS = r"[\p{L}\p{M}--\p{Latin}--\p{Cyrillic}--\p{Greek}--\p{Han}--\p{Thai}--\p{Inherited}]"
INVISIBLE = regex.compile(
    rf"(?<!{_NEEDS_JOINERS})[\u200c\u200d]"
    r"|[\p{Default_Ignorable_Code_Point}\p{Cc}--\s--[\u200c\u200d\u180b-\u180f]]",
    regex.V1,
)
_PLAIN_MARKS = {
    **dict.fromkeys("‘’‚‛‹›ʼ´", "'"),
    **dict.fromkeys("“”„‟«»", '"'),
    **dict.fromkeys("‒–—―−", "-"),
    "…": "...",
}
_PLAIN_HYPHENS = str.maketrans("\u2010\u2011", "--")
_BROKEN_WORD = regex.compile(r"(?<!\p{L})(\p{L}{2,}+)([-\u2010\u00ad]\s++)(\p{Ll}{2,}+)")
_RUN_TOGETHER = regex.compile(rf"(?<!{SPACED_LETTER}){SPACED_LETTER}++(?:\u200b{SPACED_LETTER}++)++", regex.V1)


def cleaned(text: str, alphabet: Alphabet) -> str:
    composed = unicodedata.normalize("NFC", INVISIBLE.sub("", with_plain_spaces(text))).translate(_PLAIN_HYPHENS)
    if alphabet.has(composed):
        return composed
    return "".join(_known_form(character, alphabet) for character in composed)


def _known_form(character: str, alphabet: Alphabet) -> str:
    if alphabet.has(character):
        return character
    is_mere_form = "ﬀ" <= character <= "ﬆ" or unicodedata.decomposition(character).startswith(("<wide>", "<narrow>"))
    plain = unicodedata.normalize("NFKC", character) if is_mere_form else _PLAIN_MARKS.get(character, character)
    return plain if alphabet.has(plain) else character


def word_break_edits(text: str, language: str, alphabet: Alphabet) -> Iterator[Edit]:
    """Joins the words that a line's end broke, as in "infor- mation", and parts those between zero-width spaces.

    In "pre- and post-war", the hyphen is meant. A zero-width space may also just allow a break in a long word.
    """

    def is_word(word: str) -> bool:
        return alphabet.has_word(word.lower()) or word_list(language).frequency(word) > 0

    for found in _BROKEN_WORD.finditer(text) if "- " in text or not text.isascii() else ():
        if found[2][0] == "\u00ad":  # which is cleaned away with its word
            yield Edit(found.start(2) + 1, found.end(2), "")
        elif found[3] not in LINKING_WORDS and is_word(found[1] + found[3]):
            yield Edit(*found.span(2), "")
    for found in _RUN_TOGETHER.finditer(text) if "\u200b" in text else ():
        words = found[0].split("\u200b")
        if alphabet.has("".join(words)) and not is_word("".join(words)) and all(map(is_word, words)):
            yield Edit(*found.span(), " ".join(words))


def without_missing_accents(word: str, alphabet: Alphabet) -> str:
    """Of the same length. Only the Latin letters that the alphabet lacks are changed."""
    bases = (unicodedata.normalize("NFD", letter)[0] for letter in word)
    return "".join(
        base if base.isascii() and not alphabet.has(letter) else letter
        for letter, base in zip(word, bases, strict=True)
    )
