"""BERT's WordPiece vocabulary."""

from engine.text.scripts import encodable
from engine.text.tokens import Tokens

SEPARATOR = "[SEP]"
_MASK = "[MASK]"


class WordPiece:
    def __init__(
        self, ids: dict[str, int], lowercase: bool, strip_accents: bool | None = None, split_chinese: bool = True
    ) -> None:
        # Here, since the window imports this module to read a model's card, before it is shown.
        from tokenizers import AddedToken, Tokenizer, models, normalizers, pre_tokenizers

        if missing := {"[CLS]", SEPARATOR, "[UNK]"} - ids.keys():
            raise ValueError(f"it lacks {min(missing)}")
        self._ids = ids
        self.size = max(ids.values()) + 1
        by_id = {i: piece for piece, i in ids.items()}
        self.pieces = [by_id.get(i, "[UNK]") for i in range(self.size)]
        self.mask_id = ids.get(_MASK)
        # Built from parts so that a typed "[SEP]" stays text.
        self._tokenizer = Tokenizer(models.WordPiece(ids, unk_token="[UNK]"))
        self._tokenizer.normalizer = normalizers.BertNormalizer(
            lowercase=lowercase, strip_accents=strip_accents, handle_chinese_chars=split_chinese
        )
        self._tokenizer.pre_tokenizer = pre_tokenizers.BertPreTokenizer()
        if _MASK in ids:
            self._tokenizer.add_tokens([AddedToken(_MASK, normalized=False)])

    def encode(self, first: str, second: str = "") -> tuple[Tokens, list[int]]:
        """`[CLS] first [SEP] second [SEP]`, and each token's segment. Spans index the two joined by a space."""
        pieces = ["[CLS]"]
        segments = [0]
        spans: list[tuple[int, int] | None] = [None]
        sentences = [first, second] if second.strip() else [first]
        for segment, sentence in enumerate(sentences):
            found = self._tokenizer.encode(encodable(sentence))
            shift = segment * (len(first) + 1)
            pieces += [*found.tokens, SEPARATOR]
            spans += [*((start + shift, end + shift) for start, end in found.offsets), None]
            segments += [segment] * (len(found.tokens) + 1)
        ids = tuple(self._ids[piece] for piece in pieces)
        unreadable = tuple(span for piece, span in zip(pieces, spans, strict=True) if piece == "[UNK]" and span)
        return Tokens(" ".join(sentences), ids, tuple(pieces), tuple(spans), unreadable), segments
