"""From weights to pixels."""

import numpy as np
from PySide6.QtCore import QRectF, QSize, Qt
from PySide6.QtGui import QColor, QImage, QPainter


def _table(*stops: str) -> np.ndarray:
    """256 opaque colours through evenly spaced `stops`."""
    channels = np.array([[int(stop[i : i + 2], 16) for i in (0, 2, 4)] for stop in stops])
    places = np.linspace(0, len(stops) - 1, 256)
    red, green, blue = (np.interp(places, range(len(stops)), each).round().astype(np.uint32) for each in channels.T)
    return np.uint32(0xFF000000) | red << 16 | green << 8 | blue


VIRIDIS = _table("440154", "472d7b", "3b528b", "2c728e", "21918c", "28ae80", "5ec962", "addc30", "fde725")
BLUE_TO_RED = _table("2166ac", "67a9cf", "d1e5f0", "f7f7f7", "fddbc7", "ef8a62", "b2182b")


def pixels(values: np.ndarray, low: float, high: float | np.ndarray, table: np.ndarray = VIRIDIS) -> np.ndarray:
    shares = np.nan_to_num((values - low) / np.maximum(high - low, 1e-12))
    return table[(shares.clip(0, 1) * 255).astype(np.uint8)]


def to_image(argb: np.ndarray) -> QImage:
    argb = np.ascontiguousarray(argb)
    return QImage(argb.data, argb.shape[1], argb.shape[0], argb.strides[0], QImage.Format.Format_ARGB32).copy()


def ink_on(argb: int) -> QColor:
    """The colour of text that can be read on this one."""
    return QColor("black" if QColor(argb).lightnessF() > 0.45 else "white")


def draw_cells(painter: QPainter, target: QRectF, image: QImage) -> None:
    """With sharp edges. SVG and PDF viewers blur an enlarged image, so theirs is enlarged beforehand."""
    if painter.paintEngine().type() != painter.paintEngine().Type.Raster:
        across = max(1, round(3 * target.width() / image.width()))
        down = max(1, round(3 * target.height() / image.height()))
        size = QSize(image.width() * across, image.height() * down)
        image = image.scaled(size, mode=Qt.TransformationMode.FastTransformation)
    painter.drawImage(target, image)
