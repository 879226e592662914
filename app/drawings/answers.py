"""The answers to “why this word?”, drawn: tinted text and the logit lens, and any answer as a figure."""

import math
from itertools import pairwise

import numpy as np
from PySide6.QtCore import QPointF, QRectF
from PySide6.QtGui import QColor, QPainter, QPen

from app.drawings.canvas import CENTRE, RIGHT, Drawing, set_font, write
from app.drawings.charts import SideBySide
from app.drawings.figure import Figure, start_qt
from app.drawings.heatmap import Heatmap
from app.drawings.text_flow import HEADING, Chip, Paragraph, Tall, TextFlow, paint_heading, tint
from app.widgets.theme import Colours
from engine.inspection.why.answers import (
    SENTENCE_LENS_NOTE,
    Attribution,
    Found,
    HeadEffects,
    Lens,
    NearestPairs,
    Patching,
    groups_of,
    short_number,
)
from engine.text.tokens import Tokens

_ROW = 22
_LAYER_WIDTH = 58
_NUMBER_WIDTH = 80
_LEAST_PIECE_WIDTH = 96
_CELL_WIDTH = 76
_SIGNED = "In log P. Red speaks for the word, and blue against."
_SHARES = "Each token's part of the whole."
_ONE_LAYER = "A recurrent model's lower layers can't be read out."


def why(first: Found, *others: Found, by_word: bool = True) -> Figure:
    """Answers about one topic, side by side."""
    start_qt()
    topic = first.topic
    drawings = [drawing for found in (first, *others) for drawing in _drawings_of(found, by_word)]
    origin = topic.settings() | {"note": " ".join([_note_on(first), *topic.warnings()])}
    if isinstance(first, Patching):
        origin["second_source"] = first.other.text
    return Figure(SideBySide(*drawings), origin)


def _drawings_of(found: Found, by_word: bool) -> list[Drawing]:
    is_of_a_word = found.topic.word is not None
    match found:
        case Attribution():
            return [tinted_text(found, by_word) if is_of_a_word else Heatmap(found.matrix(by_word))]
        case Lens():
            return [WordLens(found) if is_of_a_word else SentenceLens(found)]
        case NearestPairs():
            return [nearest_pairs(found)]
    return [Heatmap(matrix) for matrix in found.matrices().values()]


def _note_on(found: Found) -> str:
    match found:
        case HeadEffects():
            return found.summary
        case Patching():
            return f"Patching, for {found.topic.measure}. {found.summary}"
    return ""


def tinted_text(attribution: Attribution, by_word: bool) -> TextFlow:
    """Of one word. The later words are there to be clicked."""
    topic = attribution.topic
    matrix = attribution.matrix(by_word)
    largest = matrix.largest or 1
    numbers = zip(matrix.values[0].tolist(), attribution.table(by_word).values[0].tolist(), strict=True)
    chips = [
        Chip(text, value / largest, short_number(value, matrix.is_signed), tip=f"{text}    {exact:+.4g}")
        for text, (value, exact) in zip(matrix.columns, numbers, strict=True)
    ]
    earlier = chips[matrix.divider :]
    written = []
    for place, (text, group) in enumerate(groups_of(topic.target, by_word)):
        is_chosen = group[0] in topic.positions
        chip = earlier[place] if place < len(earlier) else Chip(text, is_chosen=is_chosen, is_faint=not is_chosen)
        written.append(chip._replace(position=group[0]))
    paragraphs = Paragraph("Source", chips[: matrix.divider], 8), Paragraph("Translation", written)
    note = attribution.completeness or (_SIGNED if matrix.is_signed else _SHARES)
    return TextFlow(attribution.title, note, paragraphs)


def nearest_pairs(found: NearestPairs) -> TextFlow:
    """Each with its near word marked."""
    paragraphs = []
    for pair in found.pairs:
        paragraphs.append(Paragraph(f"cosine {pair.cosine:.2f}", _words(pair.source), 0))
        paragraphs.append(Paragraph("", _words(pair.target, pair.position), 10))
    flow = TextFlow(found.title, found.summary, paragraphs)
    flow.natural_width = 900
    return flow


def _words(tokens: Tokens, marked: int | None = None) -> list[Chip]:
    return [
        Chip(text, strength=0.6 * (marked in group), is_faint=marked is None)
        for text, group in groups_of(tokens, by_word=True)
        if tokens.spans[group[0]] or marked in group
    ]


class WordLens(Tall):
    """A row for each layer: log P of the word and of the foil, as numbers and as a curve, and the likeliest pieces."""

    natural_width = 1000

    def __init__(self, lens: Lens) -> None:
        self.lens = lens
        topic = lens.topic
        self._curves = [(topic.word_text, lens.log_probs.sum(1))]
        self._piece = lens.telling_piece
        if topic.foil and lens.foil_log_probs is not None:
            self._curves.append((topic.foil.text, lens.foil_log_probs.sum(1)))

    def least_width(self) -> float:
        return 440

    def height_for(self, width: float) -> float:
        return 2 * HEADING + _ROW * (len(self.lens.layers) + 1)

    def paint(self, painter: QPainter, area: QRectF, ink: Colours) -> None:
        lens = self.lens
        note = lens.summary if lens.layers[0] == 0 else f"{lens.summary} {_ONE_LAYER}"
        paint_heading(painter, area, f"Lens for {lens.topic.subject}", note, ink)
        rows = QRectF(area.left(), area.top() + 2 * HEADING + _ROW, area.width(), _ROW * len(lens.layers))
        for place, layer in enumerate(lens.layers):
            line = QRectF(rows.left(), rows.top() + place * _ROW, rows.width(), _ROW)
            if layer == lens.overtakes_at:
                painter.fillRect(line, QColor(ink.selection))
            set_font(painter, 12)
            write(painter, line.adjusted(4, 0, 0, 0), f"layer {layer}", ink.muted)
        numbers_end = self._paint_numbers(painter, rows, ink)
        spare = rows.right() - numbers_end
        curves = max(0.36 * spare, 116)
        self._paint_curves(painter, QRectF(numbers_end + 18, rows.top(), curves - 36, rows.height()), ink)
        self._paint_best(painter, QRectF(numbers_end + curves, rows.top(), spare - curves, rows.height()), ink)

    def _paint_numbers(self, painter: QPainter, rows: QRectF, ink: Colours) -> float:
        """Returns where they end."""
        left = rows.left() + _LAYER_WIDTH
        for (text, values), colour in zip(self._curves, ink.series, strict=False):
            box = QRectF(left, rows.top() - _ROW, _NUMBER_WIDTH - 6, _ROW)
            set_font(painter, 12, bold=True)
            write(painter, box, text, colour, RIGHT)
            set_font(painter, 12)
            for place, value in enumerate(values, 1):
                write(painter, box.translated(0, place * _ROW), f"{value:.2f}".replace("-", "−"), ink.text, RIGHT)
            left += _NUMBER_WIDTH
        return left

    def _paint_curves(self, painter: QPainter, plot: QRectF, ink: Colours) -> None:
        low = min(-1, math.floor(min(values.min() for _, values in self._curves)))
        set_font(painter, 11)
        for share, text in ((0, f"−{-low}"), (0.5, "log P"), (1, "0")):
            box = QRectF(plot.left() + share * plot.width() - 24, plot.top() - _ROW, 48, _ROW)
            write(painter, box, text, ink.muted, CENTRE)
        painter.setPen(QColor(ink.border))
        painter.drawLine(plot.topLeft(), plot.bottomLeft())
        painter.drawLine(plot.topRight(), plot.bottomRight())
        painter.save()
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        for (_, values), colour in zip(self._curves, ink.series, strict=False):
            points = [
                QPointF(plot.right() - plot.width() * value / low, plot.top() + (place + 0.5) * _ROW)
                for place, value in enumerate(values.tolist())
            ]
            painter.setPen(QPen(QColor(colour), 1.5))
            painter.setBrush(QColor(colour))
            for start, end in pairwise(points):
                painter.drawLine(start, end)
            for point in points:
                painter.drawEllipse(point, 2.5, 2.5)
        painter.restore()

    def _paint_best(self, painter: QPainter, table: QRectF, ink: Colours) -> None:
        lens = self.lens
        before = "".join(lens.topic.target.pieces[i] for i in lens.topic.positions[: self._piece])
        set_font(painter, 11)
        heading = "The likeliest pieces" + (f" after “{before}”" if before else "")
        write(painter, QRectF(table.left(), table.top() - _ROW, table.width(), _ROW), heading, ink.muted)
        ranks = max(1, int(table.width() / _LEAST_PIECE_WIDTH))
        pieces = lens.best_pieces[:, self._piece, :ranks]
        width = table.width() / pieces.shape[1]
        for (place, rank), probability in np.ndenumerate(np.exp(lens.best_log_probs[:, self._piece, :ranks])):
            box = QRectF(table.left() + rank * width, table.top() + place * _ROW + 1, width - 3, _ROW - 2)
            painter.fillRect(box, tint(float(probability)))
            set_font(painter, 12)
            write(painter, box.adjusted(4, 0, -32, 0), str(pieces[place, rank]), ink.text)
            set_font(painter, 10)
            write(painter, box.adjusted(0, 0, -3, 0), f"{probability:.0%}", ink.text, RIGHT)


class SentenceLens(Tall):
    """A column for each target token, in as many bands as the width needs."""

    def __init__(self, lens: Lens, chosen: range | None = None) -> None:
        self.lens = lens
        self._chosen = chosen or range(0)
        self.natural_width = _LAYER_WIDTH + _CELL_WIDTH * min(max(len(lens.topic.target), 8), 14) + 20
        self.placed: list[tuple[QRectF, int]] = []  # each token's column, as last painted

    def height_for(self, width: float) -> float:
        return 2 * HEADING + math.ceil(len(self.lens.topic.target) / _columns_in(width)) * self._band_height

    def chip_at(self, point: QPointF) -> Chip | None:
        for box, position in self.placed:
            if box.contains(point):
                place = max(0, int((point.y() - box.top()) / _ROW) - 1)
                own = self.lens.topic.target.labels[position]
                best = self.lens.best_pieces[place, position, 0]
                tip = f"{best} is likeliest. log P({own}) = {self.lens.log_probs[place, position]:.2f}"
                return Chip(own, position=position, tip=tip)
        return None

    def paint(self, painter: QPainter, area: QRectF, ink: Colours) -> None:
        lens = self.lens
        note = _ONE_LAYER if lens.layers[0] else SENTENCE_LENS_NOTE
        paint_heading(painter, area, f"Lens for {lens.topic.subject}", note, ink)
        self.placed = []
        for position in range(len(lens.topic.target)):
            band, column = divmod(position, _columns_in(area.width()))
            top = area.top() + 2 * HEADING + band * self._band_height
            cell = QRectF(area.left() + _LAYER_WIDTH + column * _CELL_WIDTH, top, _CELL_WIDTH - 2, _ROW - 1)
            self.placed.append((cell.adjusted(0, 0, 0, _ROW * len(lens.layers)), position))
            self._paint_column(painter, cell, position, ink)
            for place, layer in enumerate(lens.layers if column == 0 else (), 1):
                write(painter, QRectF(area.left(), top + place * _ROW, _LAYER_WIDTH, _ROW), f"layer {layer}", ink.muted)

    @property
    def _band_height(self) -> int:
        return _ROW * (len(self.lens.layers) + 1) + 8

    def _paint_column(self, painter: QPainter, cell: QRectF, position: int, ink: Colours) -> None:
        lens = self.lens
        set_font(painter, 12, bold=True)
        colour = ink.accent if position in self._chosen else ink.text
        write(painter, cell, lens.topic.target.labels[position], colour, CENTRE)
        set_font(painter, 12)
        for place, log_prob in enumerate(lens.log_probs[:, position].tolist()):
            box = cell.translated(0, (place + 1) * _ROW)
            painter.fillRect(box, tint(math.exp(log_prob)))
            write(painter, box, lens.best_pieces[place, position, 0], ink.text, CENTRE)


def _columns_in(width: float) -> int:
    return max(1, int((width - _LAYER_WIDTH) / _CELL_WIDTH))
