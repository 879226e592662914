"""One HTML file with a sentence's candidates, heads, search tree and explanations, which stands alone."""

import base64
import json
import zlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from html import escape
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from engine.files.writing import write_file
from engine.inspection.alignment import aligning_head
from engine.inspection.maps import AXES, Attention, AttentionMap, Matrix, attention_name
from engine.inspection.origin import caption_lines, heads_in_words
from engine.inspection.search_tree import SearchTree
from engine.inspection.why.answers import (
    METHODS,
    SENTENCE_LENS_NOTE,
    Attribution,
    Found,
    HeadEffects,
    Lens,
    Patching,
    short_number,
)
from engine.models.config import Kind
from engine.search.results import Candidate
from resources import INSPECTION_PAGE

Json = dict[str, Any]
# A weight is stored as the 2000th that it lies in, which decides how it rounds to two or three places.
_LEVELS = 2000


class Listed(NamedTuple):
    name: str  # its rank, or "yours"
    candidate: Candidate | None  # None for a text that is only read
    attention: Attention | None


@dataclass(frozen=True, eq=False)
class WebPage:
    listed: Sequence[Listed]
    chosen: int = 0  # the one that it opens on, which has attention
    tree: SearchTree | None = None
    answers: Sequence[Found] = ()

    def html(self) -> str:
        data = json.dumps(self._data(), separators=(",", ":"), allow_nan=False).replace("<", "\\u003c")
        return INSPECTION_PAGE.read_text("utf-8").replace("DATA", data, 1)

    def save(self, path: Path | str) -> None:
        write_file(Path(path), self.html().encode())

    def _repr_html_(self) -> str:
        style = "width: 100%; height: 860px; border: none"
        return f'<iframe sandbox="allow-scripts" style="{style}" srcdoc="{escape(self.html())}"></iframe>'

    def _data(self) -> Json:
        attention = self.listed[self.chosen].attention
        assert attention is not None
        weights = _Weights()
        candidates = [
            {"cells": _cells(each), "maps": each.attention and weights.maps_of(each.attention)} for each in self.listed
        ]
        return {
            "source": attention.source.text,
            "origin": "\n".join(caption_lines(attention.origin)),
            "candidates": candidates,
            "chosen": self.chosen,
            "kinds": {kind: attention_name(kind, attention.decoder_only) for kind in attention.weights},
            "head": aligning_head(attention) or (next(iter(attention.weights), "cross"), 0, 0),
            "off": heads_in_words(attention.heads_off).split(),
            "levels": _LEVELS,
            "weights": weights.packed(),
            "tree": self.tree and _tree(self.tree),
            "answers": [panel for found in self.answers for panel in _panels(found)],
        }


class _Weights:
    """Those of all maps in one array, each once: the candidates share the source's."""

    def __init__(self) -> None:
        self._starts: dict[bytes, int] = {}
        self._size = 0

    def maps_of(self, attention: Attention) -> dict[Kind, list[Json]]:
        """By pieces, and by words."""
        return {
            kind: [self._add(attention.map(kind, each, each)) for each in (False, True)] for kind in attention.weights
        }

    def packed(self) -> str:
        """All low bytes and then all high ones, which are nearly all 0."""
        planes = np.frombuffer(b"".join(self._starts), np.uint8).reshape(-1, 2).T
        return base64.b64encode(zlib.compress(planes.tobytes(), 9)).decode()

    def _add(self, shown: AttentionMap) -> Json:
        layers, count = shown.weights.shape[:2]
        heads = [*range(count), *[None] * (count > 1)]
        weights = np.array([[shown.head(layer, head) for head in heads] for layer in range(layers)], np.float64)
        levels = (np.nan_to_num(weights).clip(0, 2) * _LEVELS).astype("<u2").tobytes()
        if levels not in self._starts:
            self._starts[levels] = self._size
            self._size += weights.size
        return {
            "start": self._starts[levels],
            "layers": layers,
            "heads": ["mean" if head is None else str(head) for head in heads],
            "rows": shown.rows,
            "columns": shown.columns,
            "axes": "Rows: {}. Columns: {}. Point at a cell for its weight.".format(*AXES[shown.kind]),
        }


def _cells(listed: Listed) -> list[str]:
    each = listed.candidate
    return [listed.name, each.text, f"{each.score:.3f}", f"{each.log_prob:.3f}", str(len(each.tokens))] if each else []


def _tree(tree: SearchTree) -> Json:
    columns = tree.columns()
    rows = {node.ids: row for column in columns for row, node in enumerate(column)}
    paths = {"winner": tree.winner.ids, "greedy": tree.greedy.ids}
    drawn = []
    for step, column in enumerate(columns, 1):
        nodes = [
            {
                "piece": tree.pieces[node.ids[-1]],
                "log_p": f"{node.log_prob:z.2f}",
                "text": tree.describe(node),
                "marks": " ".join([node.fate, *(name for name, ids in paths.items() if ids[:step] == node.ids)]),
                "parent": rows.get(node.ids[:-1]),
            }
            for node in column
        ]
        drawn.append({"title": f"step {step}  ÷ {tree.options.penalty(step):.2f}", "nodes": nodes})
    steps = [*map(tree.describe_step, range(1, tree.steps + 1)), f"{tree.comparison} {tree.stop_reason}"]
    return {"columns": drawn, "steps": steps, "winner": tree.winner_name}


def _panels(found: Found) -> Iterator[Json]:
    """Each is a table, or tinted text. A cell is its text and its tint, from -1 to 1."""
    match found:
        case Attribution():
            yield _attribution(found)
        case Lens():
            yield _lens(found)
        case HeadEffects():
            yield from _by_layer(found, f"{found.summary} Click one to see it.", of_heads=True)
        case Patching():
            note = f"Patching, for {found.topic.measure}. Second source: {found.other.text} {found.summary}"
            yield from _by_layer(found, note, of_heads=found.by == "head")
        case _:
            rows = [(f"{each.cosine:.2f}", [(each.source.text, 0), (each.target.text, 0)]) for each in found.pairs]
            yield {"title": found.title, "note": f"By cosine. {found.summary}", "columns": [], "rows": rows}


def _by_layer(found: HeadEffects | Patching, note: str, of_heads: bool) -> Iterator[Json]:
    """A panel with a `kind` leads from each cell to that head's attention."""
    for kind, matrix in found.matrices().items():
        rows = _rows(matrix._replace(rows=tuple(f"layer {layer}" for layer in matrix.rows)))
        yield {"title": matrix.title, "note": note, "columns": matrix.columns, "rows": rows, "kind": of_heads and kind}


def _rows(matrix: Matrix) -> list[tuple[str, list[tuple[str, float]]]]:
    high = matrix.high or matrix.largest or 1
    return [
        (label, [("", 0) if np.isnan(value) else (f"{value:z.2f}", value / high) for value in row])
        for label, row in zip(matrix.rows, matrix.values.tolist(), strict=True)
    ]


def _attribution(found: Attribution) -> Json:
    matrix = found.matrix(by_word=True)
    completeness = [f"{found.completeness}."] if found.completeness else []
    note = " ".join([*completeness, METHODS[found.method].tells, *found.topic.warnings()])
    panel = {"title": found.title, "note": note, "columns": matrix.columns, "rows": _rows(matrix)}
    if found.topic.word is None:
        return panel
    high = matrix.largest or 1
    words = zip(np.nan_to_num(matrix.values[0]).tolist(), matrix.columns, strict=True)
    chips = [(short_number(value, matrix.is_signed), value / high, word) for value, word in words]
    written = [*chips[matrix.divider :], ("the word", 0, found.topic.word_text)]
    return panel | {"is_text": True, "rows": [("Source", chips[: matrix.divider]), ("Translation", written)]}


def _lens(found: Lens) -> Json:
    topic = found.topic
    if topic.word is None:
        note = SENTENCE_LENS_NOTE
        columns = list(topic.target.labels)
        layers = zip(found.best_pieces[..., 0].tolist(), np.exp(found.log_probs).tolist(), strict=True)
        cells = [list(zip(pieces, shares, strict=True)) for pieces, shares in layers]
    else:
        note = found.summary
        curves = [found.log_probs, *([] if found.foil_log_probs is None else [found.foil_log_probs])]
        columns = [f"log P({text})" for text in (topic.word_text, *([topic.foil.text] if topic.foil else []))]
        columns.append("the likeliest pieces")
        likeliest = (each[:, found.telling_piece] for each in (found.best_pieces, found.best_log_probs))
        cells = [
            [(f"{curve[place].sum():.2f}", 0) for curve in curves]
            + [(f"{piece} {share:.0%}", share) for piece, share in zip(pieces, np.exp(best).tolist(), strict=True)]
            for place, (pieces, best) in enumerate(zip(*likeliest, strict=True))
        ]
    rows = [(f"layer {layer}", own) for layer, own in zip(found.layers, cells, strict=True)]
    return {"title": f"Lens for {topic.subject}", "note": note, "columns": columns, "rows": rows}
