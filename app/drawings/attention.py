"""The figures of one inspection, for the window and for `app.figures` alike, and the inside of a head."""

from collections.abc import Mapping

import numpy as np
from PySide6.QtCore import QRectF, QSize
from PySide6.QtGui import QPainter

from app.drawings.canvas import BLUE_TO_RED, RIGHT, draw_cells, pixels, set_font, to_image, write, write_title
from app.drawings.charts import Bars, SideBySide
from app.drawings.figure import Figure
from app.drawings.head_grid import GridDrawing
from app.drawings.heatmap import Heatmap, Lines
from app.drawings.search_tree import TreeDrawing
from app.widgets.theme import Colours, tinted
from engine.inspection.comparison import difference
from engine.inspection.maps import Attention, AttentionMap, InsideHead, on_one_scale
from engine.inspection.search_tree import SearchTree
from engine.models.config import Head
from engine.system.errors import SettingError

_ROW = 16
_TALLEST_ROW = 32
_LABEL = 96
_TOP = 70


def heatmap(shown: AttentionMap, layer: int, head: int | None = None) -> Figure:
    """With no `head`, the layer's mean."""
    return Figure(Heatmap(shown.matrix(layer, head)), shown.origin)


def lines(shown: AttentionMap, layer: int, head: int | None = None) -> Figure:
    return Figure(Lines(shown.matrix(layer, head)), shown.origin)


def grid(shown: AttentionMap) -> Figure:
    return Figure(GridDrawing(shown, shown.heads_off), shown.origin)


def inside(attention: Attention, found: InsideHead, head: Head, row: int) -> Figure:
    """`found` is what `engine.inside_head` gave for that head and row."""
    return Figure(InsideDrawing(attention, found, head, row), attention.origin)


def comparison(first: AttentionMap, second: AttentionMap, layer: int, head: int | None = None) -> Figure:
    """Both on one scale, and their difference."""
    change = difference(first, second, layer, head, substituted=True)
    if change is None:
        raise SettingError("One of the two has no tokens to compare.")
    one, other = on_one_scale(first.matrix(layer, head), second.matrix(layer, head))
    less = change.matrix(0, 0)._replace(title="Second less first", is_signed=True)
    parts = one._replace(title=f"First: {one.title}"), other._replace(title="Second"), less
    return Figure(SideBySide(*map(Heatmap, parts)), change.origin)


def alternatives(attention: Attention, position: int) -> Figure:
    """The likeliest tokens at one place of the translation."""
    if attention.target is None:
        raise SettingError(f"{attention.model} wrote nothing, so it weighed no alternatives.")
    title = f"What the model weighed at token {position}, {attention.target.tokens.labels[position]}"
    bars = [(each.piece, each.probability) for each in attention.alternatives[position]]
    return Figure(Bars(title, bars, ".1%"), attention.origin)


def ranking(
    attention: Attention,
    scores: Mapping[Head, float],
    title: str = "Ranked heads",
    controls: Mapping[Head, float] | None = None,
) -> Figure:
    """`scores` are from `head_importance`, `rank_by_link` or `rank_by_pattern`, and `controls` a link's in nonsense."""
    names = {
        head: f"{head.layer}, {head.head}" if attention.decoder_only else f"{head.kind} {head.layer}, {head.head}"
        for head in scores
    }
    bars = Bars(title, [(names[head], score) for head, score in scores.items()])
    if not controls:
        return Figure(bars, attention.origin)
    beside = Bars("Control: the same places in nonsense", [(names[head], controls[head]) for head in scores])
    bars.reach = beside.reach = max(*scores.values(), *controls.values())
    return Figure(SideBySide(bars, beside), attention.origin)


def tree(search: SearchTree, pruned: bool = True) -> Figure:
    return Figure(TreeDrawing(search, pruned), search.origin)


class InsideDrawing:
    def __init__(self, attention: Attention, inside: InsideHead, head: Head, row: int) -> None:
        shown = attention.map(head.kind)
        seen = np.isfinite(inside.bias)  # the decoder can't see later tokens
        self.inside = inside
        self._query = shown.rows[row]
        self._title = shown.title(head.layer, head.head)
        self.keys = [key for key, visible in zip(shown.columns, seen, strict=True) if visible]
        self._vectors = inside.keys[seen]
        self.columns = {_formula(inside.scale): inside.products[seen]}
        if inside.bias[seen].any():
            self.columns["+ position bias"] = inside.bias[seen]
        self.columns["softmax"] = inside.weights[seen]

    def natural_size(self) -> QSize:
        return QSize(720, _TOP + _ROW * len(self.keys) + 34)

    def paint(self, painter: QPainter, area: QRectF, ink: Colours) -> None:
        write_title(painter, area, self._title, ink)
        width = min(130.0, (area.width() - _LABEL) / (len(self.columns) + 1.5))
        strip = QRectF(area.left() + _LABEL, area.top() + 26, area.width() - _LABEL - width * len(self.columns), _ROW)
        top = area.top() + _TOP - 6
        height = min(max((area.height() - _TOP) // max(len(self.keys), 1), _ROW), _TALLEST_ROW)  # of a key's row
        set_font(painter, 12, bold=True)
        write(painter, QRectF(area.left(), strip.top(), _LABEL - 6, _ROW), self._query, ink.accent, RIGHT)
        for vectors, box in (
            (self.inside.query[None], strip),
            (self._vectors, QRectF(strip.left(), top, strip.width(), height * len(self.keys))),
        ):
            peak = float(np.abs(vectors).max())
            draw_cells(painter, box, to_image(pixels(vectors, -peak, peak, BLUE_TO_RED)))
        set_font(painter, 11)
        beside, above = QRectF(strip.right() + 8, strip.top(), 260, _ROW), strip.translated(0, top - 17 - strip.top())
        write(painter, beside, f"its query q: {len(self.inside.query)} numbers", ink.muted)
        write(painter, above, "keys k (blue is negative, red positive)", ink.muted)
        for index, key in enumerate(self.keys):
            write(painter, QRectF(area.left(), top + index * height, _LABEL - 6, height), key, ink.text, RIGHT)
        for place, (name, values) in enumerate(self.columns.items()):
            left = strip.right() + place * width + 8
            peak = max(float(np.abs(values).max()), 1e-9)
            write(painter, QRectF(left, top - 17, width - 8, _ROW), name, ink.muted, RIGHT)
            for index, value in enumerate(values.tolist()):
                box = QRectF(left, top + index * height, width - 8, height)
                colour = ink.good if name == "softmax" else ink.series[1 if value > 0 else 0]
                bar = QRectF(left, box.top() + 2, box.width() * abs(value) / peak, height - 4)
                painter.fillRect(bar, tinted(colour, 0.35))
                write(painter, box, f"{value:.3f}" if name == "softmax" else f"{value:+.2f}", ink.text, RIGHT)


def _formula(scale: float | None) -> str:
    if scale is None:  # Bahdanau's attention
        return "v · tanh(q + k)"
    return "q · k" if scale == 1 else f"q · k × {scale:.3g}"
