"""A translation on its way from what the model wrote to what the reader gets."""

from collections.abc import Iterable
from dataclasses import replace

from engine.text.check import Check
from engine.text.spans import Edit, Rewrite, Span
from engine.text.tokens import Tokens, moved
from engine.translation.preprocess.placeholders import Placeholder


class HypothesisDraft:
    """A hypothesis as text. It keeps its tokens and notes pointing at the right characters through every edit."""

    def __init__(self, decoded: Tokens) -> None:
        self._decoded = decoded
        self._tokens = decoded
        self.notes: list[Check] = []  # what restoring had to guess
        self.typed = ""  # the start that a person wrote, which no edit may touch
        self.exact: list[Span] = []  # protected spans that are back in place
        self.lost: list[Placeholder] = []  # those that are yet to be put somewhere
        self.may_be_cut_short = False  # by what a memory made the model write
        self.terms: dict[Span, Span] = {}  # a glossary's, from their places in the source

    @property
    def text(self) -> str:
        return self._tokens.text

    @property
    def tokens(self) -> Tokens:
        if self.text == self._decoded.text:
            return self._tokens
        return replace(self._tokens, model_text=self._decoded.model_text or self._decoded.text)

    def allows(self, start: int) -> bool:
        return start >= len(self.typed)

    def edit(self, edits: Iterable[Edit]) -> Rewrite:
        allowed = [edit for edit in edits if self.allows(edit.start)]
        rewrite = Rewrite(self.text, allowed)
        if allowed:
            self._tokens = moved(self._tokens, rewrite.text, rewrite.forward)
            self.notes = [note.moved(lambda span: span, rewrite.forward) for note in self.notes]
            self.exact = list(map(rewrite.forward, self.exact))
            self.terms = {source: rewrite.forward(own) for source, own in self.terms.items()}
        return rewrite

    def start_with(self, prefix: Tokens) -> None:
        """Its first tokens are those of `prefix`, and get its spelling."""
        forced = self._tokens.spans[: len(prefix)]
        end = max((span[1] for span in forced if span), default=0)
        self.edit([Edit(0, end, prefix.text if end else f"{prefix.text} ")])  # an emoji alone forces no token
        self._tokens = replace(self._tokens, spans=(*prefix.spans, *self._tokens.spans[len(prefix) :]))
        self.typed = prefix.text

    def surround(self, lead: str, trail: str) -> None:
        """The last edit, since it moves what was typed."""
        end = len(self.text)
        self.typed = ""
        self.edit(edit for edit in (Edit(0, 0, lead), Edit(end, end, trail)) if edit.text)
