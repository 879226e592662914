"""What an inspection gives, as arrays with labelled axes: attention, one head's insides, a mask's guesses. No torch."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from engine.files.text_files import unpacked_suffix
from engine.files.writing import replacing, write_csv
from engine.inspection.origin import Origin, write_beside
from engine.models.config import NO_ATTENTION, Head, Kind
from engine.search.results import Candidate
from engine.system.errors import ModelError, SettingError
from engine.text.html_tables import heat_table, html_table
from engine.text.spans import Edit, Rewrite
from engine.text.tokens import Span, Tokens, words_of
from engine.tokenizers.base import WORD_START

START = "<start>"
# What a row and a column stand for.
AXES: dict[Kind, tuple[str, str]] = {
    "cross": ("token being predicted", "source token it looks at"),
    "encoder": ("source token", "source token it looks at"),
    "decoder": ("token being predicted", "earlier token it looks at"),
}
_PARTS_OF_ONE: dict[Kind, str] = {
    "cross": "Attention to the prompt",
    "encoder": "Attention within the prompt",
    "decoder": "Attention to the output",
}
# Endings that promise another format than the one `save_arrays` writes.
_PICTURES = (".pdf", ".svg", ".eps", ".png", ".jpg", ".jpeg", ".gif", ".webp", ".tif", ".tiff", ".bmp")
_TABLES_AND_TEXTS = (".csv", ".tsv", ".xls", ".xlsx", ".json", ".jsonl", ".txt", ".html", ".htm", ".xml")
_GOES_ON = "##"  # WordPiece's mark of a piece inside a word


def attention_name(kind: Kind, decoder_only: bool) -> str:
    """A decoder-only model has no cross attention: its one attention is shown in three parts."""
    return _PARTS_OF_ONE[kind] if decoder_only else f"{kind.title()} attention"


class Matrix(NamedTuple):
    """Numbers as a picture shows them, in the window, in a figure or in a web page."""

    values: np.ndarray  # [row, column]; not a number where there is none
    rows: tuple[str, ...]
    columns: tuple[str, ...]
    axes: tuple[str, str]  # what a row and a column stand for
    title: str
    is_signed: bool = False
    high: float = 0.0  # where the colours end; with 0, at its largest value
    divider: int | None = None  # the column that begins a second part

    @property
    def largest(self) -> float:
        return float(np.abs(np.nan_to_num(self.values)).max())


def on_one_scale(*matrices: Matrix) -> list[Matrix]:
    high = max((each.largest for each in matrices), default=0.0)
    return [each._replace(high=high) for each in matrices]


@dataclass(frozen=True)
class Alternative:
    """A token that the model weighed: at one place of a translation, or for a mask."""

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
    guesses: tuple[Alternative, ...]  # the likeliest first. Other masks are still masks for each

    def to_json(self) -> dict[str, Any]:
        guesses = [{"text": each.text, "token": each.piece, "probability": each.probability} for each in self.guesses]
        return {"span": list(self.span), "guesses": guesses}


@dataclass(frozen=True, eq=False)
class InsideHead:
    """How one row of one head comes about: softmax(products + bias) = weights."""

    query: np.ndarray  # [d_head]
    keys: np.ndarray  # [key, d_head]
    products: np.ndarray  # [key]: query · key × scale; with Bahdanau's attention, v · tanh(query + key)
    bias: np.ndarray  # [key]: the position bias; minus infinity where the key is masked
    weights: np.ndarray  # [key]
    scale: float | None  # None with Bahdanau's attention


@dataclass(frozen=True, eq=False)
class AttentionMap:
    """One kind of attention, as it is shown."""

    kind: Kind
    weights: np.ndarray  # [layer, head, row, column]
    rows: tuple[str, ...]
    columns: tuple[str, ...]
    row_tokens: tuple[tuple[int, ...], ...]  # the token positions behind each row
    column_tokens: tuple[tuple[int, ...], ...] = ()
    origin: Origin = field(default_factory=dict)
    heads_off: frozenset[Head] = frozenset()
    decoder_only: bool = False

    @property
    def name(self) -> str:
        return attention_name(self.kind, self.decoder_only)

    def head(self, layer: int, head: int | None) -> np.ndarray:
        """[row, column]. With no `head`, the layer's mean."""
        return self.weights[layer].mean(0) if head is None else self.weights[layer, head]

    def title(self, layer: int, head: int | None) -> str:
        shown = "mean of the heads" if head is None else f"head {head}"
        return f"{self.name}, layer {layer}, {shown}" + " (with heads off)" * bool(self.heads_off)

    def matrix(self, layer: int, head: int | None) -> Matrix:
        return Matrix(self.head(layer, head), self.rows, self.columns, AXES[self.kind], self.title(layer, head))

    def save_csv(self, path: Path | str, layer: int, head: int | None) -> None:
        rows = ([label, *weights] for label, weights in zip(self.rows, self.head(layer, head).tolist(), strict=True))
        write_csv(Path(path), ["", *self.columns], rows)
        write_beside(Path(path), {**self.origin, "shown": self.title(layer, head)})

    def _repr_html_(self) -> str:
        caption = f"{self.name}, mean of all heads"
        return heat_table(caption, self.rows, self.columns, self.weights.mean((0, 1)).tolist())


@dataclass(frozen=True, eq=False)
class Attention:
    """One teacher-forced pass. Row t of cross and decoder attention belongs to the token being predicted."""

    model: str
    source: Tokens
    target: Candidate | None  # None for a text that is only read
    weights: dict[Kind, np.ndarray]  # [layer, head, query, key]
    alternatives: tuple[tuple[Alternative, ...], ...] = ()  # the likeliest tokens at each target position
    masks: tuple[Mask, ...] = ()  # those that an encoder was given, if it can fill them
    decoder_only: bool = False
    origin: Origin = field(default_factory=dict)
    heads_off: frozenset[Head] = frozenset()

    def map(self, kind: Kind, hide_special: bool = False, merge_words: bool = False) -> AttentionMap:
        """A word's row is the mean of its pieces' rows, and its column their sum. Hiding rescales nothing."""
        if kind not in self.weights:
            offered = f"{self.model} has no {kind} attention, only: {', '.join(self.weights)}."
            raise ModelError(offered if self.weights else NO_ATTENTION)
        written = self.source if kind == "encoder" or self.target is None else self.target.tokens
        rows = token_groups(written, hide_special, merge_words)
        if kind == "decoder" and self.target:  # its keys are the start token, then the target one place later
            shifted = ((label, tuple(i + 1 for i in group if i + 1 < len(written))) for label, group in rows)
            columns = [*([] if hide_special else [(START, (0,))]), *(each for each in shifted if each[1])]
            columns = columns or [(START, (0,))]
        else:
            columns = token_groups(self.source, hide_special, merge_words)
        weights = self.weights[kind]
        row_tokens = tuple(group for _, group in rows)
        column_tokens = tuple(group for _, group in columns)
        if merge_words:
            weights = pool(weights, row_tokens, column_tokens)
        elif hide_special:
            weights = weights.take([i for (i,) in row_tokens], 2).take([i for (i,) in column_tokens], 3)
        row_labels = tuple(label for label, _ in rows)
        column_labels = tuple(label for label, _ in columns)
        origin = {**self.origin, "special_tokens": "hidden" * hide_special, "pieces": "merged" * merge_words}
        return AttentionMap(
            kind,
            weights,
            row_labels,
            column_labels,
            row_tokens,
            column_tokens,
            origin,
            self.heads_off,
            self.decoder_only,
        )

    def save(self, path: Path | str) -> None:
        """As `.npz`. A kind that the model lacks is an empty array."""
        target = self.target.tokens.pieces if self.target else ()
        arrays = {str(kind): self.weights.get(kind, np.zeros((0, 0, 0, 0), np.float32)) for kind in AXES}
        arrays |= {"source_tokens": np.array(self.source.pieces, str), "target_tokens": np.array(target, str)}
        arrays |= {name: np.array(value) for name, value in self.origin.items()}
        advice = "For a table use map(kind).save_csv, and for a figure the command `beamscope attention`."
        save_arrays(path, arrays, "Attention", advice)

    def _repr_html_(self) -> str:
        if self.weights:
            return self.map("cross" if "cross" in self.weights else next(iter(self.weights)))._repr_html_()
        return html_table(NO_ATTENTION, ("setting", "value"), self.origin.items())


def save_arrays(path: Path | str, arrays: dict[str, np.ndarray], name: str, advice: str) -> None:
    """As `.npz`. A file name that promises another format is refused, with the `advice`."""
    suffix = unpacked_suffix(Path(path))
    if suffix in _PICTURES or suffix in _TABLES_AND_TEXTS:
        raise SettingError(f"{name} is saved as NumPy arrays, not as {suffix}. End the name in .npz. {advice}")
    with replacing(Path(path)) as temporary, temporary.open("wb") as file:
        np.savez_compressed(file, allow_pickle=False, **arrays)


def token_groups(tokens: Tokens, hide_special: bool, merge_words: bool) -> list[tuple[str, tuple[int, ...]]]:
    single: list[tuple[str, tuple[int, ...]]] = [(label, (i,)) for i, label in enumerate(tokens.labels)]
    special = [each for each, span in zip(single, tokens.spans, strict=True) if span is None]
    if merge_words:
        own = [(tokens.text[slice(*word.span)], word.tokens) for word in words_of(tokens)]
    else:
        own = [each for each, span in zip(single, tokens.spans, strict=True) if span is not None]
    return own if hide_special and own else sorted([*own, *special], key=lambda each: each[1])


def pool(weights: np.ndarray, rows: tuple[tuple[int, ...], ...], columns: tuple[tuple[int, ...], ...]) -> np.ndarray:
    """[..., query, key] to [..., row, column]: the mean over each row's queries, the sum over each column's keys."""
    queries = membership(rows, weights.shape[-2])
    keys = membership(columns, weights.shape[-1])
    return queries / np.maximum(queries.sum(1, keepdims=True), 1) @ weights @ keys.T


def membership(groups: tuple[tuple[int, ...], ...], size: int) -> np.ndarray:
    table = np.zeros((len(groups), size), np.float32)
    table.put([row * size + member for row, group in enumerate(groups) for member in group], 1)
    return table


def with_masks_filled(text: str, masks: Sequence[Mask]) -> str:
    """With the likeliest word in the place of each of its `masks`."""
    return Rewrite(text, (Edit(*mask.span, mask.guesses[0].text) for mask in masks)).text
