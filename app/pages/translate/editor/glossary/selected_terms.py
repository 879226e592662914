"""The words that are selected in the two boxes, as a glossary would have them."""

import re

from app.widgets.text_pane import TextPane
from engine.text.tags import without_tags

_EDGES = ' \t\n\u00a0.,;:!?"„“”«»()'
_SENTENCE_END = re.compile(r"(?:^|[.!?\n])\W*$")
_LOOK_BACK = 20  # characters
_CAPITALISES_NOUNS = "de", "lb"


def selected_pair(source: TextPane, target: TextPane, languages: tuple[str, str]) -> tuple[str, str]:
    """A capital that a word has only from starting its sentence is dropped, since an entry's capitals must match."""
    words = _selected(source), _selected(target)
    if words[0] == words[1]:  # a name
        return words
    first, second = (
        word[:1].lower() + word[1:] if _has_a_sentences_capital(word, pane, language) else word
        for word, pane, language in zip(words, (source, target), languages, strict=True)
    )
    return first, second


def _selected(pane: TextPane) -> str:
    return " ".join(without_tags(pane.text[slice(*pane.selection)]).strip(_EDGES).split())


def _has_a_sentences_capital(word: str, pane: TextPane, language: str) -> bool:
    start = pane.selection[0]
    before = without_tags(pane.text[max(0, start - _LOOK_BACK) : start])
    return language not in _CAPITALISES_NOUNS and word[1:].islower() and bool(_SENTENCE_END.search(before))
