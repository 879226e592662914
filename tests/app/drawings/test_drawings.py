import random
from xml.etree import ElementTree

import numpy as np
import pytest
from PySide6.QtCore import QPoint, QPointF, Qt
from PySide6.QtGui import QImage, QTextDocument, QWheelEvent
from PySide6.QtTest import QTest

from app.drawings import token_axis
from app.drawings.canvas import VIRIDIS
from app.drawings.curves import Plot, Series, smoothed
from app.drawings.figure import Figure
from app.drawings.head_grid import GridDrawing, HeadGrid
from app.drawings.heatmap import LINE, Heatmap, Lines
from app.drawings.matrix_view import MatrixView
from app.drawings.token_axis import READABLE_COLUMN
from app.widgets.parts import tooltip
from app.widgets.text_pane import Offsets
from engine.inspection.maps import AttentionMap

AWKWARD = ("<b>x</b>", "</s>", "<unk>", "&", "=1+1", "แมว", "你好")


def a_map(rows, columns, weights=None):
    if weights is None:
        weights = np.random.default_rng(0).dirichlet(np.ones(len(columns)), (2, 3, len(rows))).astype(np.float32)
    return AttentionMap("cross", weights, tuple(rows), tuple(columns), tuple((i,) for i in range(len(rows))))


def test_zoom_and_pan_keep_200_tokens_readable(qtbot):
    view = MatrixView("head")
    qtbot.addWidget(view)
    view.resize(680, 300)
    view.show()
    qtbot.waitExposed(view)
    drawing = Heatmap(a_map([f"r{i}" for i in range(200)], [f"c{i}" for i in range(190)]).matrix(1, 2))
    view.show_drawing(drawing)
    view.grab()
    QTest.keyClicks(view, "+")
    view.grab()
    assert min(drawing.rows.cell, drawing.columns.cell) >= READABLE_COLUMN
    QTest.mousePress(view, Qt.MouseButton.LeftButton, pos=QPoint(300, 200))
    QTest.mouseMove(view, QPoint(-9000, -9000))
    QTest.mouseRelease(view, Qt.MouseButton.LeftButton, pos=QPoint(-9000, -9000))
    view.grab()
    corner = QPointF(drawing.columns.middle(189), drawing.rows.middle(199))
    assert view.rect().contains(corner.toPoint())
    assert drawing.describe(drawing.cell_at(corner)).split() == ["r199", "→", "c189", f"{drawing.values[-1, -1]:.3f}"]
    QTest.keyClicks(view, "0--------")
    view.grab()
    assert drawing.rows.visible() == range(200)


def a_view(qtbot, picture, rows, columns, size):
    view = MatrixView("head")
    qtbot.addWidget(view)
    view.resize(*size)
    view.show_drawing(picture(a_map([f"r{i}" for i in range(rows)], [f"c{i}" for i in range(columns)]).matrix(0, 0)))
    view.grab()
    return view


def turn_wheel(view, notches, keys=Qt.KeyboardModifier.NoModifier):
    middle = QPointF(view.rect().center())
    buttons = Qt.MouseButton.NoButton
    turned = QPoint(0, 120 * notches)
    view.wheelEvent(QWheelEvent(middle, middle, QPoint(), turned, buttons, keys, Qt.ScrollPhase.NoScrollPhase, False))
    view.grab()


@pytest.mark.parametrize("picture", [Heatmap, Lines])
@pytest.mark.parametrize(
    ("rows", "columns", "size"), [(14, 12, (700, 190)), (30, 33, (400, 130)), (70, 90, (700, 400))]
)
def test_every_token_is_labelled_legibly_and_the_wheel_reaches_it(qtbot, monkeypatch, picture, rows, columns, size):
    view = a_view(qtbot, picture, rows, columns, size)
    written = {}
    monkeypatch.setattr(token_axis, "write", lambda painter, _, text, *__: written.update({text: painter.font()}))
    view.grab()
    for keys in (Qt.KeyboardModifier.NoModifier, Qt.KeyboardModifier.ShiftModifier):
        for _ in range(20):
            turn_wheel(view, -1, keys)
    assert set(written) == {*view.drawing.shown.rows, *view.drawing.shown.columns}
    assert min(font.pixelSize() for font in written.values()) >= 9
    assert min(view.drawing.rows.cell, view.drawing.columns.cell) >= 10


def test_a_scroll_bar_can_be_dragged_and_ctrl_zooms(qtbot):
    view = a_view(qtbot, Heatmap, 60, 8, (600, 200))
    rows = view.drawing.rows
    assert view.drawing.columns.scroll_bar.isEmpty()
    top = rows.scroll_bar.topLeft().toPoint() + QPoint(2, 2)
    QTest.mousePress(view, Qt.MouseButton.LeftButton, pos=top)
    QTest.mouseMove(view, top + QPoint(0, round(rows.length)))
    QTest.mouseRelease(view, Qt.MouseButton.LeftButton, pos=top + QPoint(0, round(rows.length)))
    view.grab()
    assert rows.visible()[-1] == 59
    view.choose((3, 2))
    view.grab()
    assert 3 in rows.visible()
    before = rows.cell
    turn_wheel(view, 1, Qt.KeyboardModifier.ControlModifier)
    assert rows.cell == pytest.approx(1.25 * before)


def test_a_redrawn_matrix_stays_put_while_its_chosen_cell_is_in_sight(qtbot):
    view = a_view(qtbot, Heatmap, 60, 8, (600, 200))
    seen = view.drawing.rows.visible()
    view.show_drawing(Heatmap(view.drawing.shown))
    view.choose((seen[-2], 2))
    view.grab()
    assert view.drawing.rows.visible() == seen


def test_a_small_thumbnail_keeps_a_peak_in_its_last_row(qtbot):
    weights = np.zeros((2, 3, 201, 150), np.float32)
    weights[1, 2, 200, 0] = 1
    grid = HeadGrid("")
    qtbot.addWidget(grid)
    grid.resize(220, 140)
    grid.show_drawing(GridDrawing(a_map(["r"] * 201, ["c"] * 150, weights)))
    image = grid.grab().toImage()
    box = grid.drawing.box(1, 2).toRect()
    assert image.pixel(box.bottomLeft()) == VIRIDIS[-1]
    assert image.pixel(box.topRight()) == VIRIDIS[0]


@pytest.mark.parametrize("picture", [Heatmap, Lines])
def test_tokens_stay_text_in_svg(qapp, tmp_path, picture):
    Figure(picture(a_map(AWKWARD, AWKWARD[::-1]).matrix(0, 0))).save(tmp_path / "head.svg")
    texts = ["".join(each.itertext()) for each in ElementTree.parse(tmp_path / "head.svg").iterfind(".//{*}text")]
    assert all(texts.count(token) == 2 for token in AWKWARD)


def test_a_tooltip_shows_markup_as_typed(qapp):
    document = QTextDocument()
    document.setHtml(tooltip(" ".join(AWKWARD)))
    assert document.toPlainText() == " ".join(AWKWARD)


def test_curves_export_and_read_out(qtbot, tmp_path):
    plot = Plot("Loss", "step")
    qtbot.addWidget(plot)
    plot.show()
    plot.show_series([Series("<a>", np.array([1.0, 10, 20]), np.array([3.0, 2, 1.5]))])
    assert plot.describe(12) == "step 10: 2.000"
    Figure(plot.drawing()).save(tmp_path / "loss.png")
    Figure(plot.drawing()).save(tmp_path / "loss.pdf")
    assert QImage(str(tmp_path / "loss.png")).size() == plot.drawing().natural_size() * 3.2
    assert (tmp_path / "loss.pdf").read_bytes().startswith(b"%PDF")


def test_smoothing_is_a_trailing_mean():
    values = np.random.default_rng(0).random(200)
    assert np.allclose(smoothed(values, 0), values)
    assert smoothed(values, 1)[[0, 150]] == pytest.approx([values[0], values[130:151].mean()])


def test_offsets_agree_with_utf16():
    chance = random.Random(0)
    for _ in range(50):
        text = "".join(chance.choices("a🦊é你𝒳\n", k=12))
        offsets = Offsets(text)
        for index in range(len(text) + 1):
            units = len(text[:index].encode("utf-16-le")) // 2
            assert (offsets.to_qt(index), offsets.from_qt(units)) == (units, index)


def inked_columns(image, plot_top, title_bottom):
    pixels = np.frombuffer(image.convertToFormat(QImage.Format.Format_Grayscale8).constBits().tobytes(), np.uint8)
    band = pixels.reshape(image.height(), -1)[title_bottom:plot_top, 4 : image.width() - 4]
    return np.flatnonzero((band < 160).any(0)) + 4


@pytest.mark.parametrize("picture", [Heatmap, Lines])
@pytest.mark.parametrize(("count", "zooms"), [(4, 0), (12, 0), (12, 1), (40, 0), (40, 3)])
def test_a_label_lies_wholly_over_its_own_column(qtbot, picture, count, zooms):
    labels = [" ", " ", "▁lampshade", *[" "] * (count - 3)]
    view = MatrixView("head")
    qtbot.addWidget(view)
    view.resize(700, 420)
    drawing = picture(a_map(labels, labels).matrix(0, 0)._replace(title=" "))
    view.show_drawing(drawing)
    for _ in range(zooms):
        view.grab()
        view.zoom_in()
    image = view.grab().toImage()
    axis = drawing.columns if picture is Heatmap else drawing.rows
    top = 8 + LINE
    ink = inked_columns(image, round(top + axis.depth), top)
    ink = ink[ink < axis.edge + axis.length]  # not the legend's
    assert len(ink) > 4 and {axis.index_at(x + 0.5) for x in ink} == {2}


def test_no_axis_reaches_below_0_unless_its_values_do(qtbot):
    plot = Plot("BLEU", "step")
    qtbot.addWidget(plot)
    plot.show()
    for values, is_below in (([0.0, 0.0], False), ([0.0, 30.0], False), ([-2.0, 3.0], True)):
        plot.show_series([Series("", np.array([0.0, 100]), np.array(values))])
        plot.grab()
        (first_step, _), (lowest, _) = plot.view.viewRange()
        assert (first_step, lowest < 0) == (0, is_below)
        assert (plot.drawing()._y.ticks(7).min() < 0) == is_below
    plot.show_series([Series("", np.array([0.0, 100]), np.array([0.01, 3]))])
    plot.set_log_scale(True)
    plot.grab()
    assert plot.view.viewRange()[1][0] <= -2
