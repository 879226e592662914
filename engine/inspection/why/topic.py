"""What a question is about. Every answer carries it. No torch."""

from dataclasses import dataclass

from engine.inspection.origin import heads_in_words
from engine.models.config import Head
from engine.text.tokens import Tokens
from engine.text.words import words_of
from engine.tokenizers.tokenizer import UNKNOWN


@dataclass(frozen=True)
class Topic:
    model: str
    source: Tokens
    target: Tokens
    word: range | None = None  # positions in the target; None asks about all of it
    rival: Tokens | None = None  # what might have stood in the word's place
    heads_off: frozenset[Head] = frozenset()

    @property
    def positions(self) -> range:
        return range(len(self.target)) if self.word is None else self.word

    @property
    def word_text(self) -> str:
        """As the reader sees it. The end token has only its piece."""
        return _text_of(self.target, self.positions) or "".join(self.target.pieces[i] for i in self.positions)

    @property
    def subject(self) -> str:
        """For a title."""
        if self.word is None:
            return "the translation"
        return f"“{self.word_text}”" + (f" and not “{self.rival.text}”" if self.rival else "")

    @property
    def measure(self) -> str:
        """The number that the answers explain."""
        own = "log P(translation)" if self.word is None else f"log P({self.word_text})"
        return own + (f" − log P({self.rival.text})" if self.rival else "")

    def warnings(self) -> list[str]:
        """One for each word asked about, or rival, that the model can't spell. And one for an unfair contest."""
        asked = (
            [range(word.tokens[0], word.tokens[-1] + 1) for word in words_of(self.target)]
            if self.word is None
            else [self.word]
        )
        spellings = [(_text_of(self.target, positions), self.target, positions) for positions in asked]
        if self.rival:
            spellings.append((self.rival.text, self.rival, range(len(self.rival))))
        found = []
        for text, tokens, positions in spellings:
            unknown = [i for i in positions if tokens.pieces[i] == UNKNOWN]
            if unknown:
                letters = " ".join(dict.fromkeys(_text_of(tokens, range(i, i + 1)) for i in unknown))
                pieces = " ".join(tokens.pieces[i] for i in positions)
                found.append(
                    f"{self.model} can't spell “{text}”: it has no piece for {letters.strip() or 'a part of it'}. "
                    f"It is scored as {pieces}, where {UNKNOWN} stands for any missing letter."
                )
        return list(dict.fromkeys(found + self._unfairness()))

    def _unfairness(self) -> list[str]:
        if self.rival is None:
            return []
        own = tuple(self.target.ids[i] for i in self.positions)
        (short, start), (long, whole) = sorted([(own, self.word_text), (self.rival.ids, self.rival.text)])
        if short == long or long[: len(short)] != short:
            return []
        return [f"The pieces of “{start}” begin “{whole}”, so it is the likelier whatever the source."]

    def settings(self) -> dict[str, str]:
        """What an export must carry for its numbers to be understood."""
        return {
            "model": self.model,
            "source": self.source.text,
            "target": self.target.text,
            "word": "" if self.word is None else self.word_text,
            "rival": self.rival.text if self.rival else "",
            "heads_off": heads_in_words(self.heads_off),
        }


def _text_of(tokens: Tokens, positions: range) -> str:
    spans = [span for i in positions if (span := tokens.spans[i])]
    return tokens.text[min(start for start, _ in spans) : max(end for _, end in spans)] if spans else ""
