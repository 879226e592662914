"""Drawings as PNG, SVG or PDF files, dark on white whatever the theme. SVG and PDF are vectors throughout."""

import base64
import re
import sys
import unicodedata
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from PySide6.QtCore import QBuffer, QMarginsF, QRect, QRectF, QSizeF, Qt
from PySide6.QtGui import (
    QColor,
    QFont,
    QFontInfo,
    QFontMetrics,
    QGuiApplication,
    QImage,
    QPageSize,
    QPaintDevice,
    QPainter,
    QPdfWriter,
)
from PySide6.QtSvg import QSvgGenerator

from app.drawings.canvas import PADDING, Drawing, height_of, least_width_of, printable
from app.widgets.theme import LIGHT
from engine.files.text_files import unpacked_suffix
from engine.files.writing import write_file
from engine.inspection.origin import Origin, caption_lines
from engine.system.errors import SettingError

_PIXELS_A_MM = 96 / 25.4
_USUAL_POINTS = 9  # of a token's label, which is 12 pixels high
_PNG_SCALE = 3.2  # about 300 dots an inch
_MOST_PNG_PIXELS = 60e6
_WRAPPED = Qt.TextFlag.TextWordWrap | Qt.TextFlag.TextDontClip
# One character has other shapes in each of these languages, and a system's own choice of font is blind to that.
_HAN_FONTS = {
    "ja": ("Noto Sans CJK JP", "Hiragino Sans", "Yu Gothic"),
    "ko": ("Noto Sans CJK KR", "Apple SD Gothic Neo", "Malgun Gothic"),
    "zh-Hant": ("Noto Sans CJK TC", "PingFang TC", "Microsoft JhengHei"),
    "zh": ("Noto Sans CJK SC", "PingFang SC", "Microsoft YaHei"),
}
_HAN_SIGNS = {"ja": r"HIRAGANA|KATAKANA|\b(ja|jpn)(\b|_)", "ko": r"HANGUL|\b(ko|kor)(\b|_)", "zh-Hant": r"Hant|-TW|-HK"}


class _Page(NamedTuple):
    size: QSizeF  # in the drawing's own pixels
    scale: float  # of each, in 96ths of an inch
    caption: str
    caption_height: int


class Figure:
    """A drawing, with its origin as a caption. It can be saved on any thread, and needs no display."""

    def __init__(self, drawing: Drawing, origin: Origin | None = None) -> None:
        start_qt()
        self.caption = printable("\n".join(caption_lines(origin or {})))
        self._drawing = drawing
        self._font = QFont()
        self._font.setFamilies([QFontInfo(self._font).family(), *_fonts_for(origin or {})])
        self._font.setHintingPreference(QFont.HintingPreference.PreferNoHinting)
        self._font.setPixelSize(11)

    def save(
        self, path: Path | str, width: float | None = None, font_size: float | None = None, caption: bool = True
    ) -> None:
        """As PNG, SVG or PDF, by its name's ending. `width` is in mm, and the labels' `font_size` in points."""
        path = Path(path)
        write = {".png": self._png, ".svg": self._svg, ".pdf": self._pdf}.get(unpacked_suffix(path))
        if write is None:
            raise SettingError(f"Can't tell what kind of figure {path.name} is. End its name in .png, .svg or .pdf.")
        content = _rendered(write, self._page(width, font_size, caption))
        write_file(path, content)

    def _repr_html_(self) -> str:
        page = self._page(None, None, caption=True)
        png = base64.b64encode(_rendered(self._png, page)).decode()
        return f'<img src="data:image/png;base64,{png}" width="{page.size.width():.0f}" alt="A figure">'

    def _page(self, width: float | None, font_size: float | None, caption: bool) -> _Page:
        """A width alone makes the font as small as it must be. With both, what doesn't fit is refused."""
        if width is not None and not 20 <= width <= 2000:
            raise SettingError(f"A figure's width must be from 20 to 2,000 mm, not {width:g}.")
        if font_size is not None and not 3 <= font_size <= 72:
            raise SettingError(f"A figure's font size must be from 3 to 72 points, not {font_size:g}.")
        scale = (font_size or _USUAL_POINTS) / _USUAL_POINTS
        size = QSizeF(self._drawing.natural_size())
        if width is not None:
            least = least_width_of(self._drawing) + 2 * PADDING
            fitting = width * _PIXELS_A_MM / least
            if font_size and fitting < scale:
                raise SettingError(
                    f"At {font_size:g} points this figure needs {least * scale / _PIXELS_A_MM + 0.5:.0f} mm. "
                    f"In {width:g} mm, the font can have {fitting * _USUAL_POINTS - 0.05:.1f} points."
                )
            scale = min(scale, fitting)
            inner = width * _PIXELS_A_MM / scale - 2 * PADDING
            size = QSizeF(inner + 2 * PADDING, height_of(self._drawing, inner) + 2 * PADDING)
        text = self.caption if caption else ""
        room = QRect(0, 0, int(size.width()) - 2 * PADDING - 4, 0)
        height = QFontMetrics(self._font).boundingRect(room, _WRAPPED, text).height() + PADDING if text else 0
        return _Page(size + QSizeF(0, height), scale, text, height)

    def _png(self, page: _Page, content: QBuffer) -> None:
        dots = min(_PNG_SCALE * page.scale, (_MOST_PNG_PIXELS / page.size.width() / page.size.height()) ** 0.5)
        image = QImage((page.size * dots).toSize(), QImage.Format.Format_RGB32)
        image.fill(QColor(LIGHT.surface))
        self._paint(page, image, dots)
        for set_density in (image.setDotsPerMeterX, image.setDotsPerMeterY):
            set_density(round(1000 * _PIXELS_A_MM * dots / page.scale))
        image.save(content, "PNG")  # type: ignore[call-overload]

    def _svg(self, page: _Page, content: QBuffer) -> None:
        svg = QSvgGenerator()
        svg.setOutputDevice(content)
        svg.setResolution(2540)  # so that its size, in whole dots, is exact
        svg.setSize((page.size * (100 * page.scale / _PIXELS_A_MM)).toSize())
        svg.setViewBox(QRectF(0, 0, page.size.width(), page.size.height()))
        svg.setTitle("Beamscope figure")
        svg.setDescription("")
        self._paint(page, svg, 1)
        # Qt names one font, and a reader who lacks it would get a serif.
        families = ", ".join([*(f"'{name}'" for name in self._font.families()), "Helvetica", "Arial", "sans-serif"])
        written = re.sub(rb'(<[^<>]*?)font-family="[^"]*"', rb"\1", bytes(content.data().data()))
        written = re.sub(rb'(<g [^<>]*stroke-width="0.25")', rb'\1 shape-rendering="crispEdges"', written)  # the cells
        content.close()
        content.setData(written.replace(b"<svg ", f'<svg font-family="{families}" '.encode(), 1))

    def _pdf(self, page: _Page, content: QBuffer) -> None:
        pdf = QPdfWriter(content)
        pdf.setResolution(96)
        points = page.size * (page.scale * 72 / 96)
        pdf.setPageSize(QPageSize(points, QPageSize.Unit.Point, "", QPageSize.SizeMatchPolicy.ExactMatch))
        pdf.setPageMargins(QMarginsF())
        self._paint(page, pdf, page.scale)

    def _paint(self, page: _Page, device: QPaintDevice, scale: float) -> None:
        whole = QRectF(0, 0, page.size.width(), page.size.height())
        area = whole.adjusted(PADDING, PADDING, -PADDING, -PADDING - page.caption_height)
        with QPainter(device) as painter:
            painter.scale(scale, scale)
            painter.fillRect(whole, QColor(LIGHT.surface))
            painter.setFont(self._font)
            painter.save()
            self._drawing.paint(painter, area, LIGHT)
            painter.restore()
            painter.setPen(QColor(LIGHT.muted))
            painter.drawText(area.translated(0, area.height() + PADDING), _WRAPPED, page.caption)


def start_qt() -> None:
    """Text can't be measured or drawn before this."""
    if QGuiApplication.instance() is None:
        # Qt's offscreen platform finds no fonts on Windows, where there is always a desktop.
        QGuiApplication(["beamscope", *([] if sys.platform == "win32" else ["-platform", "offscreen"])])


def _fonts_for(origin: Origin) -> list[str]:
    """For the scripts of its texts, which Unicode's names of their letters begin with."""
    letters = {each for each in "".join(origin.values()) if each.isalpha()}
    scripts = sorted({unicodedata.name(each, "LATIN").split()[0] for each in letters} - {"LATIN", "GREEK", "CYRILLIC"})
    others = [name for name in scripts if not name.startswith(("CJK", "HIRAGANA", "KATAKANA", "HANGUL"))]
    signs = " ".join([*scripts, origin.get("from", ""), origin.get("to", "")])
    language = next((language for language, sign in _HAN_SIGNS.items() if re.search(sign, signs)), "zh")
    return [*(_HAN_FONTS[language] if others != scripts else ()), *(f"Noto Sans {name.title()}" for name in others)]


def _rendered(write: Callable[[_Page, QBuffer], None], page: _Page) -> bytes:
    content = QBuffer()
    content.open(QBuffer.OpenModeFlag.WriteOnly)
    write(page, content)
    return bytes(content.data().data())
