"""An attribution, the heads' effects and a patching, as heatmaps."""

from collections.abc import Sequence

import numpy as np
from PySide6.QtCore import QLineF, QRectF
from PySide6.QtGui import QColor, QPainter, QPen

from app.drawings.head_drawing import Cell
from app.drawings.heatmap import Heatmap
from app.widgets.theme import Colours
from engine.inspection.maps import AttentionMap
from engine.inspection.why.answers import Attribution, HeadEffects, Patching
from engine.inspection.why.methods import METHODS
from engine.models.config import Kind


class Matrix(Heatmap):
    """Any numbers, with labelled axes. A place with no number is crossed out."""

    def __init__(
        self,
        values: np.ndarray,
        labels: tuple[Sequence[str], Sequence[str]],
        axes: tuple[str, str],
        title: str,
        signed: bool = True,
        high: float = 0,
    ) -> None:
        rows, columns = map(tuple, labels)
        shown = AttentionMap("cross", np.nan_to_num(values)[None, None], rows, columns, ())
        super().__init__(shown, 0, 0, title, signed, high)
        self.axes = axes
        self.is_missing = np.isnan(values)
        self.divider: int | None = None  # the column that begins a second part

    def describe(self, cell: Cell) -> str:
        return "No counterpart" if None not in cell and self.is_missing[cell] else super().describe(cell)

    def paint(self, painter: QPainter, area: QRectF, ink: Colours) -> None:
        super().paint(painter, area, ink)
        rows = self.rows
        columns = self.columns
        plot = QRectF(columns.edge, rows.edge, columns.length, rows.length)
        painter.setPen(QColor(ink.faint))
        for row, column in zip(*np.nonzero(self.is_missing), strict=True):
            box = QRectF(columns.start + column * columns.cell, rows.start + row * rows.cell, columns.cell, rows.cell)
            if plot.contains(box.center()):
                painter.drawLine(box.bottomLeft(), box.topRight())
        if self.divider is not None and plot.left() < (x := columns.start + self.divider * columns.cell) < plot.right():
            painter.setPen(QPen(QColor("black" if self.signed else "white"), 1.5))
            painter.drawLine(QLineF(x, plot.top(), x, plot.bottom()))


def attribution_matrix(attribution: Attribution, by_word: bool) -> Matrix:
    table = attribution.table(by_word)
    about = METHODS[attribution.method]
    note = attribution.completeness or ("In log P" if about.is_signed else "Each row adds up to 1")
    matrix = Matrix(
        table.values if about.is_signed else table.shares(),
        (table.rows, table.columns),
        ("token being predicted", "source | earlier translation"),
        f"{about.title}. {note}",
        about.is_signed,
    )
    matrix.divider = table.source_columns
    return matrix


def head_matrices(found: HeadEffects) -> dict[Kind, Matrix]:
    """All on one scale."""
    high = max(map(abs, found.effects.values()))
    return {kind: _by_head(grid, kind, high) for kind, grid in found.grids().items()}


def patching_matrices(found: Patching) -> dict[Kind, Matrix]:
    """All on one scale."""
    high = max(abs(found.share(cell)) for cell in found.changes)
    if found.by == "head":
        return {kind: _by_head(found.grid(kind), kind, high) for kind in found.kinds}
    sides = {
        "encoder": (found.topic.source, "source token", "States of the source"),
        "decoder": (found.topic.target, "token being predicted", "States of the translation"),
    }
    matrices = {}
    for kind in found.kinds:
        tokens, name, title = sides[kind]
        grid = found.grid(kind)
        labels = _numbered("layer", len(grid)), tokens.labels[: grid.shape[1]]
        matrices[kind] = Matrix(grid, labels, ("", name), title, high=high)
    return matrices


def _by_head(grid: np.ndarray, kind: Kind, high: float) -> Matrix:
    labels = _numbered("layer", grid.shape[0]), _numbered("head", grid.shape[1])
    return Matrix(grid, labels, ("", ""), f"{kind.title()} attention", high=high)


def _numbered(name: str, count: int) -> list[str]:
    return [f"{name} {number}" for number in range(count)]
