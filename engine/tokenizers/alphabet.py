"""Which characters a vocabulary has."""

import unicodedata

from engine.tokenizers.base import WORD_START, Vocabulary

# SentencePiece may turn these into their plain forms, which mean the same. "²" as "2" does not.
_MERE_FORMS = (
    "<wide>",
    "<narrow>",
    "<noBreak>",
    "<small>",
    "<vertical>",
    "<isolated>",
    "<initial>",
    "<medial>",
    "<final>",
)


class Alphabet:
    def __init__(self, vocabulary: Vocabulary) -> None:
        self._vocabulary = vocabulary
        self._known: set[str] = set()
        self._lacking: set[str] = set()

    def has(self, text: str) -> bool:
        """Whether every character becomes a piece of its own meaning, and not `<unk>`, bytes or a look-alike."""
        return self._known.issuperset(text) or all(map(self._has_character, text))

    def has_word(self, word: str) -> bool:
        """Whether it is common enough to be one piece."""
        return WORD_START + word in self._vocabulary.ids

    def is_abbreviation(self, word: str) -> bool:
        """Whether it is common in capitals only, as EU is."""
        return (
            len(word) > 1 and self.has_word(word) and not (self.has_word(word.lower()) or self.has_word(word.title()))
        )

    def _has_character(self, character: str) -> bool:
        if character not in self._known and character not in self._lacking:
            (self._known if character.isspace() or self._survives(character) else self._lacking).add(character)
        return character in self._known

    def _survives(self, character: str) -> bool:
        tokens = self._vocabulary.encode(character)
        if tokens.unreadable or not tokens.ids:
            return False
        is_spelled = self._vocabulary.spells_in_bytes and "<0x" in tokens.pieces[-1]
        if is_spelled and unicodedata.category(character)[0] in "LMP":  # a letter, its mark, or punctuation
            return True
        return any(character in piece for piece in tokens.pieces) or _is_mere_form(character)


def _is_mere_form(character: str) -> bool:
    is_ligature = character.isalpha() and len(unicodedata.normalize("NFKC", character)) > 1
    form = unicodedata.decomposition(character)
    return character == "…" or form.startswith(_MERE_FORMS) or (is_ligature and form.startswith("<compat>"))
