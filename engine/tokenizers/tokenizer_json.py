"""Hugging Face's `tokenizer.json`: byte-level BPE (Radford et al., 2019), BPE with byte fallback, or Unigram.

Pieces are spelled as SentencePiece spells them, whatever the file does: "▁" for a space, and "<0xE2>" for a byte
that is only a part of a character. So the views, the completion and the glossary need to know one spelling.
"""

import codecs
import json
import re
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from engine.files.text_files import read_lines
from engine.files.versions import FORMAT_VERSION, read_json
from engine.system.errors import ModelError
from engine.text.scripts import encodable
from engine.text.spans import Span, clipped, shifted
from engine.text.tokens import Tokens, is_byte_piece
from engine.tokenizers.base import END, PAD, UNKNOWN, WORD_START, Frame, Tokenizer, Vocabulary, visible_spans
from engine.tokenizers.sentence_piece import SOURCE_IDS

JSON_TOKENIZER = "tokenizer.json"
FRAMING_FILE = "framing.json"
OPENING = "<s>"
MASK = "<mask>"
MERGES = "merges.txt"
LINE_BREAK = "↵"  # as a piece spells it
# A control token is read only after this noncharacter, which is taken out of all that a user types.
_CONTROL_MARK = "\ufdd1"
_PRINTABLE_BYTES = (*range(0x21, 0x7F), *range(0xA1, 0xAD), *range(0xAE, 0x100))
# Byte-level BPE writes each byte as a printable character: itself, or one of those from U+0100 on.
_BYTE_OF = {chr(byte): byte for byte in _PRINTABLE_BYTES} | {
    chr(0x100 + place): byte for place, byte in enumerate(sorted(set(range(256)) - set(_PRINTABLE_BYTES)))
}
_LOOSE_BYTE = 0xDC00  # "surrogateescape" adds this to a byte that is no whole character
_SHOWN = {
    **{byte: f"<0x{byte:02X}>" for byte in (*range(0x20), 0x7F)},
    **{_LOOSE_BYTE + byte: f"<0x{byte:02X}>" for byte in range(0x80, 0x100)},
    ord(WORD_START): "<0xE2><0x96><0x81>",
    ord(" "): WORD_START,
    ord("\n"): LINE_BREAK,
}


class JsonVocabulary(Vocabulary):
    """`end` is the end token, or its id. A typed control token stays text, but for those in `typed`."""

    spells_in_bytes = True

    def __init__(self, content: bytes, end: str | int, typed: Collection[str] = ()) -> None:
        try:
            document = json.loads(content)
        except ValueError as cause:
            raise ValueError(f"{JSON_TOKENIZER} is not valid JSON: {cause}") from cause
        added = document.get("added_tokens") or []
        controls = [token for token in added if token["special"]]
        self._fast = _splitter(document, typed)
        stored: dict[str, int] = self._fast.get_vocab()
        self.controls = {token["content"]: stored[token["content"]] for token in controls}
        self._control_ids = frozenset(self.controls.values())
        self._marked_ids = self._add_marked(controls)
        self._any_control = re.compile("|".join(map(re.escape, sorted(self.controls, key=len, reverse=True))) or "(?!)")
        self._read_pieces(stored, {token["content"] for token in added}, _has_step(document["decoder"], "ByteLevel"))
        self.end_id = stored[end] if isinstance(end, str) else end
        unknown = document["model"].get("unk_id")
        self.unknown_id = stored.get(document["model"].get("unk_token") or "", -1) if unknown is None else unknown
        self.spaces_first_word = self.encode("a").pieces[:1] != ("a",)

    def _add_marked(self, controls: list[dict[str, Any]]) -> dict[int, int]:
        """Teaches the splitter each control token with the mark before it. From the new ids to the real ones."""
        from tokenizers import AddedToken

        names = {_CONTROL_MARK + token["content"]: token for token in controls}
        self._fast.add_tokens(
            [AddedToken(name, lstrip=t["lstrip"], rstrip=t["rstrip"], normalized=False) for name, t in names.items()]
        )
        return {self._fast.token_to_id(name): self.controls[token["content"]] for name, token in names.items()}

    def _read_pieces(self, stored: dict[str, int], added: set[str], is_byte_level: bool) -> None:
        size = max(stored.values()) + 1
        self._bytes = [b""] * size
        self.pieces = [UNKNOWN] * size
        for name, i in stored.items():
            if i in self._control_ids:
                self.pieces[i] = name
            elif name:
                self._bytes[i] = name.encode() if is_byte_level and name in added else _spelled(name, is_byte_level)
                self.pieces[i] = self._bytes[i].decode(errors="surrogateescape").translate(_SHOWN)
        # Gemma has a line break both as a piece and as a byte, and writes the piece.
        spare = {i for name, i in stored.items() if is_byte_piece(name)}
        self.ids = {self.pieces[i]: i for i in sorted(range(size), key=lambda i: i not in spare)} | self.controls

    def frame(self, pair: bool = False) -> list[tuple[int, ...]]:
        """The ids that the file puts before and after a text or, for a pair, before, between and after the two."""
        found = self._fast.encode("a", "a" if pair else None)
        parts: list[list[int]] = [[] for _ in range(3 if pair else 2)]
        part = 0
        for i, sequence in zip(found.ids, found.sequence_ids, strict=True):
            if sequence is None:
                parts[part].append(i)
            else:
                part = sequence + 1
        return list(map(tuple, parts))

    def encode(self, text: str) -> Tokens:
        return self.encode_between("", text, "")

    def encode_between(self, before: str, text: str, after: str) -> Tokens:
        """The three as one text, which `with_controls` or `as_text` made of the outer two. Only `text` has spans."""
        read = before + as_text(text) + after
        found = self._fast.encode(read, add_special_tokens=False)
        ids = tuple(self._marked_ids.get(i, i) for i in found.ids)
        pieces = tuple(self.pieces[i] for i in ids)
        start = len(before)
        end = start + len(text)
        is_inside = ((first < end and last > start) or start <= first == last <= end for first, last in found.offsets)
        spans = tuple(
            clipped(shifted(span, -start), len(text)) if inside else None
            for inside, span in zip(is_inside, visible_spans(read, pieces, found.offsets), strict=True)
        )
        unread = (span for i, span in zip(ids, spans, strict=True) if span and i == self.unknown_id)
        return Tokens(text, ids, pieces, spans, tuple(dict.fromkeys(unread)))

    def with_controls(self, template: str) -> str:
        """A model's own text, for `encode_between`: each control token in it will be read as one."""
        return self._any_control.sub(lambda found: _CONTROL_MARK + found[0], as_text(template))

    def encode_many(self, texts: list[str]) -> list[list[int]]:
        found = self._fast.encode_batch_fast(list(map(as_text, texts)), add_special_tokens=False)
        return [each.ids for each in found]

    def decode(self, ids: Sequence[int]) -> Tokens:
        decoder = codecs.getincrementaldecoder("utf-8")("replace")
        text = ""
        offsets: list[Span] = []
        for i in ids:
            start = len(text)
            text += "⁇" if i == self.unknown_id else decoder.decode(self._bytes[i])
            unfinished, _ = decoder.getstate()
            offsets.append((start, len(text) + bool(unfinished)))
        text += decoder.decode(b"", final=True)
        pieces = tuple(self.pieces[i] for i in ids)
        spans = (
            None if i in self._control_ids and i != self.unknown_id else span
            for i, span in zip(ids, visible_spans(text, pieces, offsets), strict=True)
        )
        return Tokens(text, tuple(ids), pieces, tuple(spans))


def as_text(typed: str) -> str:
    """Of the same length, and with no way to spell a control token."""
    return encodable(typed).replace(_CONTROL_MARK, "\ufffd")


def _splitter(document: dict[str, Any], typed: Collection[str]) -> Any:
    # Here, since the window imports this module to read a model's card, before it is shown.
    from tokenizers import Tokenizer

    model = document["model"]
    if "vocab" not in model or model.get("type", "BPE") not in ("BPE", "Unigram") or model.get("end_of_word_suffix"):
        raise ValueError("tokenizer.json holds neither a BPE nor a Unigram model that marks the start of a word")
    added = [
        token | {"special": token["special"] and token["content"] not in typed}
        for token in document.get("added_tokens") or []
    ]
    changes: dict[str, Any] = {"added_tokens": added, "truncation": None, "padding": None}
    hidden = [token["content"] for token in added if token["special"]]
    if hidden and isinstance(model["vocab"], list):  # Unigram would find a control token among its own pieces
        steps = [document.get("pre_tokenizer"), _cutting(hidden)]
        changes["pre_tokenizer"] = {"type": "Sequence", "pretokenizers": list(filter(None, steps))}
    try:
        splitter = Tokenizer.from_str(json.dumps(document | changes))
    except Exception as cause:  # the library raises nothing more specific
        raise ValueError(f"tokenizer.json: {cause}") from cause
    splitter.encode_special_tokens = True  # its name for reading them as text
    return splitter


def _cutting(tokens: list[str]) -> dict[str, Any]:
    """A pre-tokenizer's step that cuts each of `tokens` in two, before its last character."""
    pattern = "|".join(f"{re.escape(token[:-1])}(?={re.escape(token[-1:])})" for token in tokens if len(token) > 1)
    return {"type": "Split", "pattern": {"Regex": pattern}, "behavior": "MergedWithPrevious", "invert": False}


def _has_step(stage: dict[str, Any] | None, kind: str) -> bool:
    return stage is not None and any(step["type"] == kind for step in stage.get("decoders", [stage]))


def _spelled(name: str, is_byte_level: bool) -> bytes:
    """The bytes of text that a stored piece stands for."""
    if is_byte_level:
        return bytes(map(_BYTE_OF.__getitem__, name)) if _BYTE_OF.keys() >= set(name) else name.encode()
    return bytes.fromhex(name[3:5]) if is_byte_piece(name) else name.replace(WORD_START, " ").encode()


class Framing(BaseModel, frozen=True):
    """What `tokenizer.json` doesn't say."""

    format_version: int = FORMAT_VERSION
    end: str = "</s>"
    typed: tuple[str, ...] = ()  # the control tokens that a user may type, such as a mask
    opens_targets: bool = False  # as it opens a source


class JsonTokenizer(Tokenizer):
    """A source is the file's own opening (BART's `<s>`), the prompt, the text and the end token."""

    source: JsonVocabulary
    target: JsonVocabulary

    def __init__(self, files: Mapping[str, bytes]) -> None:
        self.files = dict(files)
        self.framing = Framing.model_validate_json(files[FRAMING_FILE])
        self.source = JsonVocabulary(files[JSON_TOKENIZER], self.framing.end, self.framing.typed)
        self.target = self.source
        opening = self.source.frame()[0]
        self.frame = Frame(opening, target_opening=opening if self.framing.opens_targets else ())


def read_json_tokenizer(folder: Path, controls: Sequence[str] = (OPENING, PAD, END, UNKNOWN, MASK)) -> bytes:
    """The content of `tokenizer.json`. An older GPT-2 or BART has two files instead, which name no `controls`."""
    if (folder / JSON_TOKENIZER).is_file():
        return (folder / JSON_TOKENIZER).read_bytes()
    if not (folder / MERGES).is_file():
        raise ModelError(f"{folder} has no {JSON_TOKENIZER}, the model's vocabulary.")
    from tokenizers import AddedToken, Tokenizer, decoders, models, pre_tokenizers, processors

    merges = [pair for line in read_lines(folder / MERGES) if not line.startswith("#version") if (pair := line.split())]
    if not merges:  # every text would be read letter by letter
        raise ValueError(f"{MERGES} is empty")
    ids = read_json(folder / SOURCE_IDS, ModelError)
    try:
        splitter = Tokenizer(models.BPE(ids, [(first, second) for first, second in merges]))
    except Exception as cause:  # the library raises nothing more specific
        raise ValueError(f"{SOURCE_IDS} and {MERGES}: {cause}") from cause
    splitter.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    splitter.decoder = decoders.ByteLevel()
    if OPENING in controls:
        splitter.post_processor = processors.RobertaProcessing((END, ids[END]), (OPENING, ids[OPENING]), True, False)
    known = (token for token in controls if token in ids)
    splitter.add_special_tokens([AddedToken(token, lstrip=token == MASK, special=True) for token in known])
    return splitter.to_str().encode()


def json_files(folder: Path, framing: Framing) -> dict[str, bytes]:
    """What a `JsonTokenizer` is made of."""
    return {JSON_TOKENIZER: read_json_tokenizer(folder), FRAMING_FILE: framing.model_dump_json().encode()}
