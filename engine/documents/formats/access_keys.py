"""The mark of a menu item's key, as in "_Open" and "Save &As". A model takes such a word for a name, and copies it."""

import re
from dataclasses import dataclass

from engine.text.protected import protected_spans
from engine.text.spans import masked

# Before a word, or inside one that has a capital: E_xit, but neither file_name, R&D nor &amp;
_MARKED = re.compile(r"(?<!\S)(?:[A-Z][a-z]*(?=[_&][a-z]))?(?P<mark>[_&])[A-Za-z]++(?![\w;=(])")
_MOST_WORDS = 6
_MOST_WORDS_IF_UNSURE = 3  # "_as" may be a key in "Save _as", and is a name in a longer message


@dataclass(frozen=True)
class AccessKey:
    label: str  # without the mark
    position: int
    mark: str

    def marked(self, translation: str) -> str:
        """The mark goes before the same letter if the translation has it, else before its first."""
        if translation == self.label:
            return translation[: self.position] + self.mark + translation[self.position :]
        prose = masked(translation, (each.span for each in protected_spans(translation)))
        key = re.escape(self.label[self.position])
        choices = (re.search(pattern, prose, re.IGNORECASE) for pattern in (rf"\b{key}", key, r"[^\W\d_]"))
        found = next(filter(None, choices), None)
        if found is None or self.mark in prose:
            return translation
        return translation[: found.start()] + self.mark + translation[found.start() :]


def find_access_key(message: str) -> AccessKey | None:
    found = _MARKED.search(message)
    if found is None or message.count(found["mark"]) > 1 or "\n" in message:
        return None
    position = found.start("mark")
    label = message[:position] + message[position + 1 :]
    is_unsure = found["mark"] == "_" and label[position].islower()
    if not label[0].isupper() or len(label.split()) > (_MOST_WORDS_IF_UNSURE if is_unsure else _MOST_WORDS):
        return None
    return AccessKey(label, position, found["mark"])
