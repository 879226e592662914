"""What a search found: hypotheses, the trace of how it got there, and the candidates that a reader gets."""

import math
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal

from engine.text.spans import Span
from engine.text.tokens import Tokens, without_tokens, words_of

Fate = Literal["kept", "pruned", "finished", "cut off"]


@dataclass(frozen=True)
class Hypothesis:
    ids: tuple[int, ...]
    token_log_probs: tuple[float, ...]
    log_prob: float
    score: float
    cut_off: bool  # it met the length limit before its end token


@dataclass(frozen=True)
class Node:
    """One extension that the search ranked. `ids` is its whole path."""

    ids: tuple[int, ...]
    token_log_prob: float
    log_prob: float
    fate: Fate


@dataclass(frozen=True)
class SearchResult:
    hypotheses: tuple[Hypothesis, ...]  # the best first; samples come as they were drawn
    nodes: tuple[Node, ...] = ()  # by step, then rank; empty unless a trace was asked for
    # The next best that had ended when the search stopped. Going on might have found better ones.
    spares: tuple[Hypothesis, ...] = field(default=(), compare=False)


@dataclass(frozen=True)
class Candidate:
    tokens: Tokens
    token_log_probs: tuple[float, ...]
    log_prob: float
    score: float
    cut_off: bool = False  # it met the length limit before its end token

    @property
    def text(self) -> str:
        return self.tokens.text

    @cached_property
    def word_probabilities(self) -> list[tuple[Span, float]]:
        return [
            (word.span, math.exp(sum(self.token_log_probs[i] for i in word.tokens))) for word in words_of(self.tokens)
        ]

    def to_json(self) -> dict[str, Any]:
        return {
            "text": self.text,
            "score": self.score,
            "log_prob": self.log_prob,
            "tokens": list(self.tokens.pieces),
            "token_log_probs": list(self.token_log_probs),
            "cut_off": self.cut_off,
        }


def candidate_of(found: Hypothesis, tokens: Tokens) -> Candidate:
    """`tokens` are the hypothesis as the reader gets it."""
    return Candidate(tokens, found.token_log_probs, found.log_prob, found.score, found.cut_off)


def verbatim(text: str) -> Candidate:
    """For a text that was copied, or taken from a memory: no tokens, and a score of 0."""
    return Candidate(without_tokens(text), (), 0.0, 0.0)
