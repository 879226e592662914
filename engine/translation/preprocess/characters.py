"""Character normalisation: NFC, with nothing invisible, in the spaces and punctuation that a model knows."""

import unicodedata

import regex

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
    **dict.fromkeys("‐‑‒–—―−", "-"),
    "…": "...",
}


def cleaned(text: str, alphabet: Alphabet) -> str:
    composed = unicodedata.normalize("NFC", INVISIBLE.sub("", text))
    return "".join(_known_form(character, alphabet) for character in composed)


def _known_form(character: str, alphabet: Alphabet) -> str:
    if alphabet.has(character):
        return character
    is_ligature = "ﬀ" <= character <= "ﬆ"
    plain = unicodedata.normalize("NFKC", character) if is_ligature else _PLAIN_MARKS.get(character, character)
    return plain if alphabet.has(plain) else character


def without_missing_accents(word: str, alphabet: Alphabet) -> str:
    """Of the same length. Only the Latin letters that the alphabet lacks are changed."""
    bases = (unicodedata.normalize("NFD", letter)[0] for letter in word)
    return "".join(
        base if base.isascii() and not alphabet.has(letter) else letter
        for letter, base in zip(word, bases, strict=True)
    )
