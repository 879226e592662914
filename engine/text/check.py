"""A place in a translation that a person should look at."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal

from engine.text.spans import Span

# A "choice" says that the likeliest translation lost something, and another is used.
CheckKind = Literal[
    "number", "negation", "protected", "omission", "repetition", "untranslated", "letter", "punctuation", "spelling",
    "choice", "term", "memory", "consistency",
]  # fmt: skip
_LONGEST_QUOTE = 60  # characters
_CONTROL_PICTURES = {code: 0x2400 + code for code in range(32)}  # or a terminal would obey them


@dataclass(frozen=True)
class Check:
    kind: CheckKind
    message: str
    source_span: Span | None = None  # None where that side has nothing to point at
    target_span: Span | None = None

    def moved(self, in_source: Callable[[Span], Span], in_target: Callable[[Span], Span]) -> "Check":
        source_span = self.source_span and in_source(self.source_span)
        target_span = self.target_span and in_target(self.target_span)
        return Check(self.kind, self.message, source_span, target_span)

    def on_line(self, number: int) -> str:
        return f"Line {number}, {self.kind}: {self.message}"

    def to_json(self) -> dict[str, Any]:
        return {
            "kind": self.kind,
            "message": self.message,
            "source_span": self.source_span and list(self.source_span),
            "target_span": self.target_span and list(self.target_span),
        }


def quoted(text: str) -> str:
    """A part of a text, for a message."""
    line = " ".join(text.split()).translate(_CONTROL_PICTURES)
    return f"“{line if len(line) <= _LONGEST_QUOTE else line[: _LONGEST_QUOTE - 1] + '…'}”"
