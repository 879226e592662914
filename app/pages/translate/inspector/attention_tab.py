"""Every head as a thumbnail, and the chosen one large."""

from copy import copy
from functools import partial
from typing import cast

from PySide6.QtWidgets import QStackedWidget

from app.drawings import attention as figures
from app.drawings.attention import InsideDrawing
from app.drawings.canvas import Canvas
from app.drawings.exporter import ARRAYS, TABLE
from app.drawings.figure import Figure
from app.drawings.head_grid import GridDrawing, HeadGrid, LayerHead
from app.drawings.heatmap import Heatmap, Lines, RowColumn
from app.drawings.matrix_view import MatrixView
from app.pages.translate.inspector.ranking import Ranking
from app.pages.translate.inspector.tab import Tab
from app.state.bridge import Task
from app.state.inspection import InspectionState
from app.state.model import ModelState
from app.widgets.notices import Activity
from app.widgets.parts import (
    STRETCH,
    ChoiceButtons,
    button,
    check_box,
    column,
    combo_box,
    menu_button,
    panel,
    readout,
    row,
    scrolling,
    silently,
    splitter,
    tooltip,
)
from engine.inspection.maps import InsideHead
from engine.models.config import Head, Kind
from engine.service import requests

_KINDS = {
    "cross": "Where the decoder looks in the source as it predicts each token.",
    "encoder": "How the source's tokens look at each other.",
    "decoder": "Which of its earlier tokens the decoder looks at as it predicts the next.",
}
# A decoder-only model has one kind of attention, which is shown in three parts.
_PARTS = {
    "cross": "The part of a head's attention that falls on the prompt as it predicts each token.",
    "encoder": "How the prompt's tokens look at earlier ones. These are the same heads: the model has no encoder.",
    "decoder": "The part that falls on what it has written. <start> is the prompt's last token.",
}
_PART_NAMES = {"cross": "To prompt", "encoder": "In prompt", "decoder": "To output"}
_PICTURES = {
    "heatmap": "Each row shares out a weight of 1 over the columns.",
    "lines": "A line for each weight, the stronger the darker.",
    "inside": "One token's query, the keys, and the softmax that makes its row.",
}


class AttentionTab(Tab):
    def __init__(self, model: ModelState, inspection: InspectionState) -> None:
        super().__init__(inspection)
        self._model = model
        self.kinds = ChoiceButtons(_KINDS)
        self.pictures = ChoiceButtons(_PICTURES, upright=True)
        self.hide_special = check_box(
            "Hide special tokens",
            self._set_filters,
            "Leave out the task prefix and the start and end tokens, which soak up attention.",
        )
        self.merge_words = check_box("Whole words", self._set_filters, "Merge the pieces of each word.")
        self.ranking = Ranking(model, inspection)
        self._switch = menu_button(
            "Switch off",
            "See what the model does without some of its heads.",
            {"This head (Space, or a right click)": self.switch_head, "This whole layer": self.switch_layer},
        )
        self._export = menu_button(
            "Export",
            "Save a figure or the numbers.",
            {
                "This view, as a figure…": self._export_view,
                "The grid, as a figure…": self._export_grid,
                "The ranking, as a figure…": self._export_ranking,
                "This head, as CSV…": self._export_csv,
                "Every head, as .npz…": self._export_arrays,
            },
        )
        self.grid = HeadGrid("Every head appears here: layers down, heads across.")
        self.head = MatrixView("The chosen head")
        self.inside = Canvas[InsideDrawing](
            "Inside the head", "Choose one head in the grid: a layer's mean has no query."
        )
        self._large = QStackedWidget()
        self._large.addWidget(self.head)
        self._large.addWidget(scrolling(self.inside))
        self.readout = readout("")
        self._token = combo_box("Token", "The token whose query is shown.")
        self._token.setSizeAdjustPolicy(self._token.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
        self._token.setMinimumContentsLength(6)
        self._zoom = panel(
            column(
                button("−", self.head.zoom_out, "Zoom out, as far as an overview (Ctrl and the wheel, or -)."),
                button("+", self.head.zoom_in, "Zoom in (Ctrl and the wheel, or +). Scroll or drag to pan."),
                button("Fit", self.head.fit, "Show as much as fits with every label (a double click, or 0)."),
                spacing=2,
            )
        )
        self.looking = Task[InsideHead](model.bridge)
        model.follow(self.looking)
        self._activity = Activity(self.looking, shows_progress=False)

        left = column(
            row(self.kinds, STRETCH, self.ranking.chooser),
            (row((self.grid.scroller, 1), self.ranking), 1),
            row(self.hide_special, self.merge_words, STRETCH, self._switch),
            self.readout,
            spacing=4,
        )
        # The picture's controls stand beside it, since its rows need the height.
        right = row((self._large, 1), column(self.pictures, self._token, self._zoom, STRETCH, self._export, spacing=12))
        self.fill(self._activity, (splitter("heads", False, (panel(left), 5), (panel(right), 8)), 1))

        self.kinds.chosen.connect(self._set_kind)
        self.pictures.chosen.connect(self.refresh)
        self.grid.picked.connect(self._pick_head)
        self.grid.switched.connect(self.switch_head)
        self.head.hovered.connect(self._read_out)
        self.head.clicked.connect(self._pick_cell)
        self._token.activated.connect(self._pick_token)
        self.looking.on_done(self._show_inside)
        self.ranking.link_chosen.connect(self.head.choose)

    def show_selection(self) -> None:
        view = self._inspection.view
        shown = self._inspection.shown
        offered = self._model.current.card.attention_kinds if self._model.current else _KINDS
        is_decoder_only = self._model.current is not None and self._model.current.card.config.decoder_only
        for kind, each in self.kinds.buttons.items():
            each.setVisible(kind in offered)
            each.setText(_PART_NAMES[kind] if is_decoder_only else kind.capitalize())
            each.setToolTip(tooltip((_PARTS if is_decoder_only else _KINDS)[kind]))
        self.kinds.buttons[view.kind].setChecked(True)
        with silently(self.hide_special, self.merge_words):
            self.hide_special.setChecked(view.hide_special)
            self.merge_words.setChecked(view.merge_words)
        for control in (self._switch, self._export, self._zoom, self.ranking.chooser):
            control.setEnabled(shown is not None)
        is_inside = self.pictures.current == "inside" and shown is not None
        self._large.setCurrentIndex(is_inside)
        self._zoom.setVisible(not is_inside)
        self._token.setVisible(is_inside)
        if shown is None:
            self.grid.show_drawing(None)
            self.head.show_drawing(None, self._inspection.why_empty)
            return
        is_new = self.grid.drawing is None or self.grid.drawing.shown is not shown
        if is_new:
            self.grid.show_drawing(GridDrawing(shown))
        assert self.grid.drawing is not None
        self.grid.drawing.off = self._model.heads_shown_off
        self.grid.select((view.layer, view.head))
        picture = Lines if self.pictures.current == "lines" else Heatmap
        self.head.show_drawing(picture(shown.matrix(view.layer, view.head)))
        if is_new and (link := self.ranking.link):
            self.head.choose(link)
        if is_inside:
            self._look_inside()

    def switch_head(self) -> None:
        view = self._inspection.view
        if view.head is None:
            self.switch_layer()
        else:
            self._model.switch_heads([Head(view.kind, view.layer, view.head)])

    def switch_layer(self) -> None:
        view = self._inspection.view
        shown = self._inspection.shown
        if shown is not None:
            self._model.switch_heads([Head(view.kind, view.layer, head) for head in range(shown.weights.shape[1])])

    def _set_kind(self, kind: Kind) -> None:
        self._inspection.set_view(kind=kind)

    def _set_filters(self) -> None:
        self._inspection.set_view(hide_special=self.hide_special.isChecked(), merge_words=self.merge_words.isChecked())

    def _pick_head(self, place: LayerHead) -> None:
        self._inspection.set_view(layer=place[0], head=place[1])

    def _pick_cell(self, cell: RowColumn) -> None:
        if cell[0] is not None and self._inspection.shown:
            self._inspection.set_view(token=self._inspection.shown.row_tokens[cell[0]][0])
            if cell[1] is not None:
                self.ranking.set_link(cell[0], cell[1])

    def _pick_token(self, position: int) -> None:
        self._inspection.set_view(token=position)

    def _read_out(self, text: str) -> None:
        self.readout.setText(text or ("Point to read a weight. ▁ starts a word." if self._inspection.shown else ""))

    def _look_inside(self) -> None:
        view = self._inspection.view
        if self._inspection.attention is None or self._inspection.request is None:
            return
        rows = self._inspection.attention.map(view.kind).rows
        position = min(view.token, len(rows) - 1)
        self._token.clear()
        self._token.addItems(rows)
        self._token.setCurrentIndex(position)
        is_a_part = self._model.current and self._model.current.card.config.decoder_only and view.kind != "encoder"
        self.readout.setText(
            "One softmax runs over the prompt and the output."
            if is_a_part
            else "The last column is this token's row of the heatmap."
        )
        if view.head is None:
            self.looking.cancel()
            self.inside.show_drawing(None)
        else:
            self.looking.ensure(
                requests.LookInside(self._inspection.request, Head(view.kind, view.layer, view.head), position)
            )

    def _show_inside(self, result: InsideHead) -> None:
        request = cast(requests.LookInside, self.looking.request)
        attention = self._inspection.attention
        if attention is None or request.of != self._inspection.request:
            self.looking.cancel()
            return
        drawing = InsideDrawing(attention, result, request.head, request.row)
        self.inside.show_drawing(drawing)
        self.inside.setMinimumHeight(drawing.natural_size().height())

    def _export_view(self) -> None:
        attention = self._inspection.attention
        shown = self._inspection.shown
        view = self._inspection.view
        if attention is None or shown is None:
            return
        if self.pictures.current == "inside" and self.inside.drawing:
            figure = Figure(copy(self.inside.drawing), attention.origin)
        else:
            draw = figures.lines if self.pictures.current == "lines" else figures.heatmap
            figure = draw(shown, view.layer, view.head)
        self.exporter.ask_for_figure("head", figure)

    def _export_grid(self) -> None:
        if shown := self._inspection.shown:
            self.exporter.ask_for_figure("heads", figures.grid(shown))

    def _export_ranking(self) -> None:
        attention = self._inspection.attention
        if attention and self.ranking.scores:
            figure = figures.ranking(attention, self.ranking.scores, self.ranking.title, self.ranking.controls)
            self.exporter.ask_for_figure("ranking", figure)
        else:
            self.exporter.notice.say("There is no ranking to save. Choose one under Rank heads first.")

    def _export_csv(self) -> None:
        if shown := self._inspection.shown:
            view = self._inspection.view
            self.exporter.ask("head", TABLE, partial(shown.save_csv, layer=view.layer, head=view.head))

    def _export_arrays(self) -> None:
        if attention := self._inspection.attention:
            self.exporter.ask("attention", ARRAYS, attention.save)
