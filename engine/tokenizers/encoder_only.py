"""The tokenizers of models that only read. Each takes a text or a pair, in which a typed mask is one token."""

from abc import ABC, abstractmethod
from collections.abc import Mapping

from engine.text.scripts import encodable
from engine.text.spans import shifted
from engine.text.tokens import Span, Tokens
from engine.tokenizers.tokenizer_json import JsonTokenizer

SEPARATOR = "[SEP]"
_MASK = "[MASK]"


class EncoderTokenizer(ABC):
    pieces: list[str]
    mask_id: int | None
    has_segments: bool  # else only the end tokens between them tell two sentences apart

    @abstractmethod
    def _split(self, sentence: str) -> Tokens: ...

    @abstractmethod
    def _frame(self, pair: bool) -> list[tuple[int, ...]]:
        """The ids before the text, and after each of its sentences."""

    def encode(self, first: str, second: str = "") -> tuple[Tokens, list[int]]:
        """The tokens, and each one's segment. Spans index the two joined by a space."""
        sentences = [first, second] if second.strip() else [first]
        opening, *closings = self._frame(pair=len(sentences) == 2)
        ids = list(opening)
        segments = [0] * len(opening)
        spans: list[Span | None] = [None] * len(opening)
        unreadable: list[Span] = []
        for segment, (sentence, closing) in enumerate(zip(sentences, closings, strict=True)):
            found = self._split(sentence)
            shift = segment * (len(first) + 1)
            ids += [*found.ids, *closing]
            segments += [segment * self.has_segments] * (len(found) + len(closing))
            spans += [*(span and shifted(span, shift) for span in found.spans), *[None] * len(closing)]
            unreadable += (shifted(span, shift) for span in found.unreadable)
        pieces = tuple(self.pieces[i] for i in ids)
        return Tokens(" ".join(sentences), tuple(ids), pieces, tuple(spans), tuple(unreadable)), segments


class WordPiece(EncoderTokenizer):
    """WordPiece (Wu et al., 2016), as BERT has it."""

    has_segments = True

    def __init__(
        self, ids: dict[str, int], lowercase: bool, strip_accents: bool | None = None, split_chinese: bool = True
    ) -> None:
        # Here, since the window imports this module to read a model's card, before it is shown.
        from tokenizers import AddedToken, Tokenizer, models, normalizers, pre_tokenizers

        if missing := {"[CLS]", SEPARATOR, "[UNK]"} - ids.keys():
            raise ValueError(f"it lacks {min(missing)}")
        self._ids = ids
        by_id = {i: piece for piece, i in ids.items()}
        self.pieces = [by_id.get(i, "[UNK]") for i in range(max(by_id) + 1)]
        self.mask_id = ids.get(_MASK)
        # Built from parts so that a typed "[SEP]" stays text.
        self._tokenizer = Tokenizer(models.WordPiece(ids, unk_token="[UNK]"))
        self._tokenizer.normalizer = normalizers.BertNormalizer(
            lowercase=lowercase, strip_accents=strip_accents, handle_chinese_chars=split_chinese
        )
        self._tokenizer.pre_tokenizer = pre_tokenizers.BertPreTokenizer()
        if _MASK in ids:
            self._tokenizer.add_tokens([AddedToken(_MASK, normalized=False)])

    def _split(self, sentence: str) -> Tokens:
        found = self._tokenizer.encode(encodable(sentence))
        unreadable = (span for piece, span in zip(found.tokens, found.offsets, strict=True) if piece == "[UNK]")
        return Tokens(sentence, tuple(found.ids), tuple(found.tokens), tuple(found.offsets), tuple(unreadable))

    def _frame(self, pair: bool) -> list[tuple[int, ...]]:
        return [(self._ids["[CLS]"],), *[(self._ids[SEPARATOR],)] * (1 + pair)]


class JsonEncoderTokenizer(EncoderTokenizer):
    """RoBERTa's and XLM-R's. Its framing's `typed` is the mask."""

    has_segments = False

    def __init__(self, files: Mapping[str, bytes]) -> None:
        tokenizer = JsonTokenizer(files)
        vocabulary = self._vocabulary = tokenizer.source
        self.pieces = vocabulary.pieces
        self.mask_id = next((vocabulary.ids[mask] for mask in tokenizer.framing.typed if mask in vocabulary.ids), None)

    def _split(self, sentence: str) -> Tokens:
        return self._vocabulary.encode(sentence)

    def _frame(self, pair: bool) -> list[tuple[int, ...]]:
        return self._vocabulary.frame(pair)
