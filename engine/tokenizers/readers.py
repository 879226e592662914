"""The tokenizers of models that only read. Each takes a text or a pair, in which a typed mask is one token."""

from collections.abc import Mapping

from engine.text.tokens import Tokens
from engine.tokenizers.json_tokenizer import JsonTokenizer
from engine.tokenizers.wordpiece import WordPiece


class JsonReader(JsonTokenizer):
    """RoBERTa's and XLM-R's. Its framing's `typed` is the mask."""

    def __init__(self, files: Mapping[str, bytes]) -> None:
        super().__init__(files)
        self.pieces = self.source.pieces
        self.mask_id = next((self.source.ids[mask] for mask in self.framing.typed if mask in self.source.ids), None)

    def encode(self, first: str, second: str = "") -> tuple[Tokens, list[int]]:
        """Only the end tokens between them tell two sentences apart."""
        tokens, _ = super().encode(first, second)
        return tokens, [0] * len(tokens)


Reader = WordPiece | JsonReader
