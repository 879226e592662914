"""Omissions, by coverage: source words in a row that no word of the translation attends to."""

import math
import re

import numpy as np

from engine.inspection.links import Links, best_sum
from engine.text.check import Check, quoted
from engine.text.spans import Span
from engine.translation.checking.text_checks import spoken_length

# For a model that the catalogue has no limit for. It is high, since a weak model's attention is blurred.
DEFAULT_LIMIT = 4.0
# A word's largest log weight from any target word: it counts as covered above the first, and as lost at the second.
_COVERED = -1.2
_LOST = -3.0
_SPOKEN = re.compile(r"[^\W_]")
_FULL_WORD = 8  # letters. Shorter words count for less, since articles and the like often have no counterpart
_PER_LOG_LENGTH = 3.0  # how much a translation's shortness adds
_MOST_LOG_LENGTH = 0.5  # languages differ in length, so it can't decide alone


def omission_check(links: Links, source: str, target: str, limit: float) -> list[Check]:
    evidence, span = omission_evidence(links, source, target)
    if span is None or evidence <= limit:
        return []
    message = f"{quoted(source[slice(*span)])} may have been left out."
    return [Check("omission", message, span, _gap(links, span))]


def omission_evidence(links: Links, source: str, target: str) -> tuple[float, Span | None]:
    """How strongly attention suggests that some words in a row were left out, and which."""
    spans = [word.span for word in links.source_words]
    weights = links.weights  # [target word, source word]
    coverage = np.log(weights.max(0) / max(weights.sum(1).max(), 1e-9) + 1e-3)
    sizes = [end - start if _SPOKEN.search(source, start, end) else 0 for start, end in spans]
    doubts = (_COVERED - np.maximum(coverage, _LOST)) * np.minimum(sizes, _FULL_WORD) / _FULL_WORD
    words = best_sum(doubts)
    doubted = [index for index, doubt in enumerate(doubts.tolist()) if doubt > 0 and index in words]
    if not doubted:
        return 0.0, None
    shortness = math.log(max(1, spoken_length(source)) / max(1, spoken_length(target)))
    evidence = doubts[words].sum() + _PER_LOG_LENGTH * max(-_MOST_LOG_LENGTH, min(shortness, _MOST_LOG_LENGTH))
    return float(evidence), (spans[doubted[0]][0], spans[doubted[-1]][1])


def _gap(links: Links, omitted: Span) -> Span:
    """The target word at which the missing ones would be expected: the translation of their neighbour."""
    before = [index for index, word in enumerate(links.source_words) if word.span[1] <= omitted[0]]
    place = int(links.weights[:, before[-1]].argmax()) if before else 0
    return links.target_words[place].span
