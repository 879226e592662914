"""What an encoder would put in the place of each mask."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from engine.text.rewriting import Edit, Rewrite
from engine.text.tokens import Span
from engine.tokenizers.tokenizer import WORD_START

_GOES_ON = "##"  # WordPiece's mark of a piece inside a word


@dataclass(frozen=True)
class Guess:
    id: int
    piece: str
    probability: float

    @property
    def text(self) -> str:
        return self.piece.removeprefix(_GOES_ON).replace(WORD_START, " ").strip() or self.piece


@dataclass(frozen=True)
class Mask:
    position: int  # among the tokens
    span: Span
    guesses: tuple[Guess, ...]  # the likeliest first. Other masks are still masks for each

    def to_json(self) -> dict[str, Any]:
        guesses = [{"text": each.text, "token": each.piece, "probability": each.probability} for each in self.guesses]
        return {"span": list(self.span), "guesses": guesses}


def filled(text: str, masks: Sequence[Mask]) -> str:
    """With the likeliest word in the place of each of its `masks`."""
    return Rewrite(text, (Edit(*mask.span, mask.guesses[0].text) for mask in masks)).text
