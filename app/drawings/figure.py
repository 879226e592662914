"""Drawings as PNG, SVG or PDF files, dark on white whatever the theme."""

import base64
import sys
from collections.abc import Callable
from pathlib import Path

from PySide6.QtCore import QBuffer, QMarginsF, QRect, QRectF, QSize, QSizeF, Qt
from PySide6.QtGui import (
    QColor,
    QFont,
    QFontMetrics,
    QGuiApplication,
    QImage,
    QPageSize,
    QPaintDevice,
    QPainter,
    QPdfWriter,
)
from PySide6.QtSvg import QSvgGenerator

from app.drawings.canvas import PADDING, Drawing, printable
from app.widgets.theme import LIGHT, Colours
from engine.files.text_files import replacing, unpacked_suffix
from engine.inspection.origin import Origin, caption_lines
from engine.system.errors import SettingError

_DPI = 96
_PNG_SCALE = 3
_MOST_PNG_PIXELS = 60e6
_WRAPPED = Qt.TextFlag.TextWordWrap | Qt.TextFlag.TextDontClip


class Figure:
    """A drawing, with its origin as a caption. It can be saved on any thread, and needs no display."""

    def __init__(self, drawing: Drawing, origin: Origin | None = None) -> None:
        start_qt()
        self.caption = printable("\n".join(caption_lines(origin or {})))
        self._whole = _Captioned(drawing, self.caption) if self.caption else drawing

    def save(self, path: Path | str) -> None:
        """As PNG, SVG or PDF, by its name's ending."""
        save_figure(Path(path), self._whole)

    def _repr_html_(self) -> str:
        png = base64.b64encode(_rendered(self._whole, _write_png)).decode()
        return f'<img src="data:image/png;base64,{png}" width="{self._whole.natural_size().width()}" alt="A figure">'


class _Captioned:
    def __init__(self, drawing: Drawing, caption: str) -> None:
        self._drawing = drawing
        self._caption = caption
        self._font = QFont()
        self._font.setPixelSize(11)
        room = QRect(0, 0, drawing.natural_size().width() - 2 * PADDING, 0)
        self._height = QFontMetrics(self._font).boundingRect(room, _WRAPPED, caption).height() + PADDING

    def natural_size(self) -> QSize:
        return self._drawing.natural_size() + QSize(0, self._height)

    def paint(self, painter: QPainter, area: QRectF, ink: Colours) -> None:
        painter.save()
        self._drawing.paint(painter, area.adjusted(0, 0, 0, -self._height), ink)
        painter.restore()
        painter.setFont(self._font)
        painter.setPen(QColor(ink.muted))
        painter.drawText(area.adjusted(0, area.height() - self._height + PADDING, 0, 0), _WRAPPED, self._caption)


def start_qt() -> None:
    """Text can't be measured or drawn before this."""
    if QGuiApplication.instance() is None:
        # Qt's offscreen platform finds no fonts on Windows, where there is always a desktop.
        QGuiApplication(["beamscope", *([] if sys.platform == "win32" else ["-platform", "offscreen"])])


def save_figure(path: Path, drawing: Drawing) -> None:
    """It needs no display."""
    write = _WRITERS.get(unpacked_suffix(path))
    if write is None:
        raise SettingError(f"Can't tell what kind of figure {path.name} is. End its name in .png, .svg or .pdf.")
    content = _rendered(drawing, write)
    with replacing(path) as temporary:
        temporary.write_bytes(content)


def _rendered(drawing: Drawing, write: Callable[[Drawing, QBuffer], None]) -> bytes:
    content = QBuffer()
    content.open(QBuffer.OpenModeFlag.WriteOnly)
    write(drawing, content)
    return bytes(content.data().data())


def _write_png(drawing: Drawing, content: QBuffer) -> None:
    size = drawing.natural_size()
    largest_scale = int((_MOST_PNG_PIXELS / size.width() / size.height()) ** 0.5)
    scale = max(1, min(_PNG_SCALE, largest_scale))
    image = QImage(size * scale, QImage.Format.Format_RGB32)
    _paint(drawing, image, scale)
    image.save(content, "PNG")  # type: ignore[call-overload]


def _write_svg(drawing: Drawing, content: QBuffer) -> None:
    svg = QSvgGenerator()
    svg.setOutputDevice(content)
    svg.setSize(drawing.natural_size())
    svg.setViewBox(_area_of(drawing))
    svg.setResolution(_DPI)
    svg.setTitle("Beamscope figure")
    svg.setDescription("")
    _paint(drawing, svg)


def _write_pdf(drawing: Drawing, content: QBuffer) -> None:
    points = QSizeF(drawing.natural_size()) * 72 / _DPI
    pdf = QPdfWriter(content)
    pdf.setResolution(_DPI)
    pdf.setPageSize(QPageSize(points, QPageSize.Unit.Point, "", QPageSize.SizeMatchPolicy.ExactMatch))
    pdf.setPageMargins(QMarginsF())
    _paint(drawing, pdf)


_WRITERS = {".png": _write_png, ".svg": _write_svg, ".pdf": _write_pdf}


def _paint(drawing: Drawing, device: QPaintDevice, scale: int = 1) -> None:
    area = _area_of(drawing)
    with QPainter(device) as painter:
        painter.scale(scale, scale)
        painter.fillRect(area, QColor(LIGHT.surface))
        drawing.paint(painter, area.adjusted(PADDING, PADDING, -PADDING, -PADDING), LIGHT)


def _area_of(drawing: Drawing) -> QRectF:
    size = drawing.natural_size()
    return QRectF(0, 0, size.width(), size.height())
