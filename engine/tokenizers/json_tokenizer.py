"""A model's tokenizer from its `tokenizer.json`, and how that is saved with the model."""

from collections.abc import Mapping
from pathlib import Path

from pydantic import BaseModel

from engine.files.versions import FORMAT_VERSION, read_stored
from engine.system.errors import ModelError
from engine.text.spans import Span, shifted
from engine.text.tokens import Tokens
from engine.tokenizers.causal_tokenizer import PROMPTING_FILE, CausalTokenizer, Prompting
from engine.tokenizers.json_vocabulary import JSON_TOKENIZER, JsonVocabulary
from engine.tokenizers.tokenizer import Frame, Tokenizer, load_tokenizer

FRAMING_FILE = "framing.json"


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
        self.size = len(self.source)
        opening = self.source.frame()[0]
        self.frame = Frame(opening, target_opening=opening if self.framing.opens_targets else ())

    def encode(self, first: str, second: str = "") -> tuple[Tokens, list[int]]:
        """For a model that only reads, as `WordPiece.encode`: a text or a pair in the file's own frame, and each
        token's segment. Spans index the two joined by a space.
        """
        sentences = [first, second] if second.strip() else [first]
        opening, *closings = self.source.frame(pair=len(sentences) == 2)
        ids = list(opening)
        segments = [0] * len(opening)
        spans: list[Span | None] = [None] * len(opening)
        unreadable: list[Span] = []
        for segment, (sentence, closing) in enumerate(zip(sentences, closings, strict=True)):
            found = self.source.encode(sentence)
            shift = segment * (len(first) + 1)
            ids += [*found.ids, *closing]
            segments += [segment] * (len(found) + len(closing))
            spans += [*(span and shifted(span, shift) for span in found.spans), *[None] * len(closing)]
            unreadable += (shifted(span, shift) for span in found.unreadable)
        pieces = tuple(self.source.pieces[i] for i in ids)
        return Tokens(" ".join(sentences), tuple(ids), pieces, tuple(spans), tuple(unreadable)), segments


def read_json_tokenizer(folder: Path) -> bytes:
    if not (folder / JSON_TOKENIZER).is_file():
        raise ModelError(f"{folder} has no {JSON_TOKENIZER}, the model's vocabulary.")
    return (folder / JSON_TOKENIZER).read_bytes()


def json_files(folder: Path, framing: Framing) -> dict[str, bytes]:
    """What a `JsonTokenizer` is made of, from a folder that has `tokenizer.json`."""
    return {JSON_TOKENIZER: read_json_tokenizer(folder), FRAMING_FILE: framing.model_dump_json().encode()}


def load_saved_tokenizer(folder: Path) -> Tokenizer:
    """That of one of our own model folders, of whichever kind."""
    if (folder / PROMPTING_FILE).is_file():
        prompting = read_stored(folder / PROMPTING_FILE, Prompting, ModelError)
        return CausalTokenizer.of((folder / JSON_TOKENIZER).read_bytes(), prompting)
    if not (folder / FRAMING_FILE).is_file():
        return load_tokenizer(folder)
    return JsonTokenizer(json_files(folder, read_stored(folder / FRAMING_FILE, Framing, ModelError)))
