"""A prompt: what a model is given, with a place for the user's text."""

from dataclasses import dataclass
from typing import Literal

from engine.system.errors import SettingError
from engine.text.spans import Span
from engine.text.tokens import Tokens

TEXT = "{text}"
# For a decoder-only model: in its chat template if it has one, after its opening token, or with nothing.
Wrapping = Literal["chat", "plain", "bare"]


@dataclass(frozen=True)
class Template:
    """Other braces mean nothing."""

    prompt: str = TEXT
    is_answered_in_a_line: bool = False  # for a model that would otherwise write on
    wrapping: Wrapping = "chat"
    closing: str = ""  # after the prompt. Unlike that, it may hold control tokens

    def __post_init__(self) -> None:
        if TEXT not in self.prompt:
            raise SettingError(f"The prompt needs {TEXT} where the text goes, as in “Answer this question: {TEXT}”.")

    def around(self, text: str) -> tuple[str, str]:
        """What comes before and after the text's first place."""
        before, _, after = self.prompt.partition(TEXT)
        return before, after.replace(TEXT, text)


def within(whole: Tokens, text: str, start: int) -> Tokens:
    """The same tokens, with spans of `text` alone, which stands at `start` of the whole."""

    def own(span: Span) -> Span | None:
        first = max(span[0] - start, 0)
        last = min(span[1] - start, len(text))
        return (first, last) if first < last or (first == last and span[0] == span[1]) else None

    unreadable = tuple(filter(None, map(own, whole.unreadable)))
    return Tokens(text, whole.ids, whole.pieces, tuple(span and own(span) for span in whole.spans), unreadable)
