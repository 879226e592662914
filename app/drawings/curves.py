"""Line plots, with a read-out under the pointer."""

import html
from collections.abc import Sequence

import numpy as np
import pyqtgraph as pg
from PySide6.QtCore import QEvent, QPointF, Qt, Signal
from PySide6.QtWidgets import QFrame

from app.drawings.charts import LineChart, Series, are_counts
from app.widgets.parts import column, explained, label, readout, row
from app.widgets.theme import Colours, colours, tinted

_UNBOUNDED = -1e307  # pyqtgraph's own default


def smoothed(values: np.ndarray, strength: float) -> np.ndarray:
    """A trailing mean over up to a twentieth of the curve. Its window starts small, to keep the early fall."""
    width = 1 + int(strength * max(20, len(values) / 20))
    ends = np.arange(1, len(values) + 1)
    starts = ends - np.minimum(width, (ends + 3) // 4)
    totals = np.concatenate([[0], values.cumsum()])
    return (totals[ends] - totals[starts]) / (ends - starts)


class _XAxis(pg.AxisItem):
    counts = False

    def tickSpacing(self, minVal: float, maxVal: float, size: float) -> list[tuple[float, float]]:
        levels = super().tickSpacing(minVal, maxVal, size)
        return ([level for level in levels if level[0] % 1 == 0] or [(1, 0)]) if self.counts else levels


class Plot(QFrame):
    clicked = Signal(float)  # an x value

    def __init__(self, title: str, x_name: str, y_format: str = ".3f", legend: bool = True, y_name: str = "") -> None:
        """Without `y_name` the title must name both axes, which leaves the curves more room."""
        super().__init__()
        self.setProperty("role", "card")
        self.title = title
        self._x_name = x_name
        self._y_name = y_name
        self._y_format = y_format
        self.series: Sequence[Series] = ()
        self.legend_has_dashed = True
        self._heading = label(title, "heading")
        self.readout = readout()
        self.readout.setAlignment(Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter)
        self._x_axis = _XAxis("bottom")
        self.view = explained(pg.PlotWidget(self, enableMenu=False, axisItems={"bottom": self._x_axis}), title)
        self.view.setMinimumSize(150, 80)
        self.view.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self._item = self.view.getPlotItem()
        self._item.showGrid(y=True, alpha=0.15)
        self._legend = self._item.addLegend(offset=(-6, 2), verSpacing=-6) if legend else None
        self._curves: list[pg.PlotDataItem] = []
        self._notes: list[pg.TextItem] = []
        self._looks: list[str] = []  # how each curve was last styled
        self._placeholder = pg.LabelItem(parent=self._item.getViewBox())
        self._placeholder.anchor((0.5, 0.5), (0.5, 0.5))
        self._pointer = pg.InfiniteLine()
        self._pointer.hide()
        self._item.addItem(self._pointer, ignoreBounds=True)
        self.view.scene().sigMouseMoved.connect(self._follow_pointer)
        self.view.scene().sigMouseClicked.connect(self._click)
        self.setLayout(column(row(self._heading, (self.readout, 1)), (self.view, 1), spacing=0, margin=6))
        self.restyle()

    def show_series(self, series: Sequence[Series]) -> None:
        """Reuses the plot's curves, which is quicker than making new ones."""
        self.series = [each for each in series if len(each.x)]
        self._x_axis.counts = are_counts(self.series)
        while len(self._curves) > len(self.series):
            self._item.removeItem(self._curves.pop())
        while len(self._curves) < len(self.series):
            self._curves.append(self._item.plot())
        for curve, each in zip(self._curves, self.series, strict=True):
            curve.setClipToView(each.is_long)
            curve.setDownsampling(ds=1, auto=each.is_long, method="peak")
            curve.setData(each.x, each.y)
        self._bound_axes()
        self._style(colours())

    def set_title(self, title: str, x_name: str = "") -> None:
        self.title = title
        self._x_name = x_name or self._x_name
        self._heading.setText(title)

    def set_log_scale(self, wanted: bool) -> None:
        self._item.setLogMode(y=wanted)
        self._bound_axes()

    def set_legend_corner(self, bottom: bool, left: bool = False) -> None:
        assert self._legend is not None
        self._legend.setOffset((6 if left else -6, -4 if bottom else 2))

    def restyle(self) -> None:
        self._looks = []
        self._style(colours())

    def drawing(self) -> LineChart:
        """What it shows now, for a figure."""
        return LineChart(self.title, self._x_name, self.series, self._y_name, self._item.ctrl.logYCheck.isChecked())

    def describe(self, x: float) -> str:
        nearest = [(each, int(np.abs(each.x - x).argmin())) for each in self.series]
        if not nearest:
            return ""
        closest, index = min(nearest, key=lambda pair: abs(pair[0].x[pair[1]] - x))
        values = (f"{each.name + ' ' if len(nearest) > 1 else ''}{each.y[i]:{self._y_format}}" for each, i in nearest)
        return f"{self._x_name} {closest.x[index]:,.7g}: {', '.join(values)}"

    def leaveEvent(self, event: QEvent) -> None:
        self._pointer.hide()
        self.readout.clear()

    def _bound_axes(self) -> None:
        """An axis stops at 0 if its values do, as steps and BLEU do."""
        x, y = (all(getattr(each, axis).min() >= 0 for each in self.series) for axis in "xy")
        is_log = self._item.ctrl.logYCheck.isChecked()
        self._item.getViewBox().setLimits(xMin=0 if x else _UNBOUNDED, yMin=0 if y and not is_log else _UNBOUNDED)

    def _style(self, ink: Colours) -> None:
        for note in self._notes:
            self._item.removeItem(note)
        self._notes = []
        for each in self.series:
            for text, x, y in zip(each.notes, each.x, each.y, strict=False):
                note = pg.TextItem(text, ink.muted, anchor=(0.5, 1.1))
                note.setPos(x, y)
                self._item.addItem(note)
                self._notes.append(note)
        # The rest is slow, so it is done only when a curve's look has changed.
        looks = [f"{each.name} {each.colour} {each.marked} {each.is_long}" for each in self.series] or [""]
        if looks == self._looks:
            return
        self._looks = looks
        self.view.setBackground(ink.surface)
        self._placeholder.setText("Nothing to draw yet", color=ink.muted)
        self._placeholder.setVisible(not self.series)
        self._pointer.setPen(pg.mkPen(ink.muted, style=Qt.PenStyle.DotLine))
        for side, name in (("left", self._y_name), ("bottom", self._x_name if self._y_name else "")):
            axis = self._item.getAxis(side)
            axis.setOpacity(bool(self.series))  # an empty plot's would be those of its last curves
            axis.setPen(ink.border)
            axis.setTextPen(ink.muted)
            axis.setTickPen(ink.muted)
            axis.enableAutoSIPrefix(False)
            axis.setStyle(maxTickLevel=1)
            axis.setLabel(name or None, color=ink.muted)
        if self._legend is not None:
            self._legend.clear()
            self._legend.setVisible(len(self.series) > 1)
            self._legend.setLabelTextColor(ink.text)
            self._legend.setBrush(tinted(ink.surface, 0.75))
        for curve, each in zip(self._curves, self.series, strict=True):
            colour = ink.series[each.colour % len(ink.series)]
            # A wide or smoothed line is slow to draw through many points.
            curve.opts["antialias"] = not each.is_long
            curve.setPen(
                pg.mkPen(
                    colour,
                    width=1 if each.is_long else 1.6,
                    style=Qt.PenStyle.DashLine if each.dashed else Qt.PenStyle.SolidLine,
                )
            )
            curve.setSymbol("o" if each.marked else None)
            curve.setSymbolSize(6)
            curve.setSymbolPen(colour)
            curve.setSymbolBrush(ink.surface if each.dashed else colour)
            if self._legend is not None and len(self.series) > 1 and (self.legend_has_dashed or not each.dashed):
                self._legend.addItem(curve, html.escape(each.name))

    def _follow_pointer(self, point: QPointF) -> None:
        x = self._item.getViewBox().mapSceneToView(point).x()
        self._pointer.setPos(x)
        self._pointer.setVisible(bool(self.series))
        self.readout.setText(self.describe(x))

    def _click(self, event: "pg.MouseClickEvent") -> None:
        box = self._item.getViewBox()
        if (
            event.button() == Qt.MouseButton.LeftButton
            and not event.isAccepted()
            and box.sceneBoundingRect().contains(event.scenePos())
        ):
            self.clicked.emit(box.mapSceneToView(event.scenePos()).x())
