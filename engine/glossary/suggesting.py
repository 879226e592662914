"""What a glossary says of the next word, while a person types a translation."""

from engine.glossary.demands import Demands
from engine.glossary.units import units_of

_TELLING_LETTERS = 2  # one letter starts too many other words


def next_word_under(demands: Demands, source: str, typed: str, word: str) -> str:
    """In the place of `word`, the model's own. Empty where only a translation of the whole sentence can tell."""
    before = demands.marks(source, typed)
    after = demands.marks(source, typed + word)
    missing = [entry.wording for mark in before if not mark.target_span for entry in mark.entries]
    if sum(mark.is_fault for mark in after) < sum(mark.is_fault for mark in before):
        return word
    if rest := _rest_of_any(missing, typed):
        return rest
    is_new_word = not typed[-1:].isalnum() or not word[:1].isalnum()
    return "" if (missing and is_new_word) or is_forbidden(demands, source, typed, word) else word


def is_forbidden(demands: Demands, source: str, before: str, word: str) -> bool:
    marks = demands.marks(source, before + word)
    return any(mark.target_span[1] > len(before) for mark in marks if mark.target_span and not mark.source_span)


def _rest_of_any(wordings: list[str], typed: str) -> str:
    """The rest of the first term whose start has just been typed."""
    for unit in units_of(typed):
        begun = typed[unit.span[0] :]
        for wording in wordings if len(begun) >= _TELLING_LETTERS else ():
            if len(begun) < len(wording) and wording[: len(begun)].lower() == begun.lower():
                return wording[len(begun) :]
    return ""
