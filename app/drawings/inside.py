"""Inside a head: how one token's query and the keys become one row of the heatmap."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
from PySide6.QtCore import QRectF, QSize
from PySide6.QtGui import QPainter

from app.drawings.colour_maps import BLUE_TO_RED, draw_cells, pixels, to_image
from app.widgets.canvas import RIGHT, set_font, write
from app.widgets.theme import Colours, tinted

if TYPE_CHECKING:
    from engine.inspection.attention import InsideHead

_ROW = 16
_LABEL = 96
_TOP = 70


class InsideDrawing:
    def __init__(self, inside: "InsideHead", query: str, keys: Sequence[str], title: str) -> None:
        seen = np.isfinite(inside.bias)  # the decoder can't see later tokens
        self.inside = inside
        self._query = query
        self._title = title
        self.keys = [key for key, visible in zip(keys, seen, strict=True) if visible]
        self._vectors = inside.keys[seen]
        self.columns = {_formula(inside.scale): inside.products[seen]}
        if inside.bias[seen].any():
            self.columns["+ position bias"] = inside.bias[seen]
        self.columns["softmax"] = inside.weights[seen]

    def natural_size(self) -> QSize:
        return QSize(720, _TOP + _ROW * len(self.keys) + 34)

    def paint(self, painter: QPainter, area: QRectF, ink: Colours) -> None:
        set_font(painter, 13, bold=True)
        write(painter, QRectF(area.left(), area.top(), area.width(), 17), self._title, ink.text)
        width = min(130.0, (area.width() - _LABEL) / (len(self.columns) + 1.5))
        strip = QRectF(area.left() + _LABEL, area.top() + 26, area.width() - _LABEL - width * len(self.columns), _ROW)
        top = area.top() + _TOP - 6
        set_font(painter, 12, bold=True)
        write(painter, QRectF(area.left(), strip.top(), _LABEL - 6, _ROW), self._query, ink.accent, RIGHT)
        for vectors, box in (
            (self.inside.query[None], strip),
            (self._vectors, QRectF(strip.left(), top, strip.width(), _ROW * len(self.keys))),
        ):
            peak = float(np.abs(vectors).max())
            draw_cells(painter, box, to_image(pixels(vectors, -peak, peak, BLUE_TO_RED)))
        set_font(painter, 11)
        write(
            painter,
            QRectF(strip.right() + 8, strip.top(), 260, _ROW),
            f"its query q: {len(self.inside.query)} numbers",
            ink.muted,
        )
        write(
            painter,
            QRectF(strip.left(), top - 17, strip.width(), _ROW),
            "keys k (blue is negative, red positive)",
            ink.muted,
        )
        for index, key in enumerate(self.keys):
            write(painter, QRectF(area.left(), top + index * _ROW, _LABEL - 6, _ROW), key, ink.text, RIGHT)
        for place, (name, values) in enumerate(self.columns.items()):
            left = strip.right() + place * width + 8
            peak = max(float(np.abs(values).max()), 1e-9)
            write(painter, QRectF(left, top - 17, width - 8, _ROW), name, ink.muted, RIGHT)
            for index, value in enumerate(values.tolist()):
                box = QRectF(left, top + index * _ROW, width - 8, _ROW)
                colour = ink.good if name == "softmax" else ink.series[1 if value > 0 else 0]
                painter.fillRect(
                    QRectF(left, box.top() + 2, box.width() * abs(value) / peak, _ROW - 4),
                    tinted(colour, 0.35),
                )
                write(painter, box, f"{value:.3f}" if name == "softmax" else f"{value:+.2f}", ink.text, RIGHT)


def _formula(scale: float | None) -> str:
    if scale is None:  # Bahdanau's attention
        return "v · tanh(q + k)"
    return "q · k" if scale == 1 else f"q · k × {scale:.3g}"
