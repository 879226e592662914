"""A pinned view beside the present one, and their difference."""

import numpy as np

from app.drawings import attention as figures
from app.drawings.heatmap import Heatmap
from app.drawings.matrix_view import MatrixView
from app.pages.translate.inspector.tab import Tab
from app.state.inspection import TWO_SCORES, InspectionState
from app.widgets.parts import button, column, label, readout, row, tooltip
from engine.inspection.comparison import difference
from engine.inspection.maps import Attention, AttentionMap, on_one_scale

_HOW = "Pin what you see now. Then choose another model, checkpoint or candidate."


class CompareTab(Tab):
    def __init__(self, inspection: InspectionState) -> None:
        super().__init__(inspection)
        self.pinned: Attention | None = None
        self._pinned_note = ""
        self.pin_button = button("Pin the present view", self.pin, _HOW, primary=True)
        self.export = button("Export…", self._save, "Save the three as one figure.")
        self.views = MatrixView("Pinned"), MatrixView("Present"), MatrixView("Difference")
        self._names = [readout("heading") for _ in self.views]
        self._texts = [readout() for _ in self.views]
        columns = [
            (column(name, text, (view, 1), spacing=2), 1)
            for name, text, view in zip(self._names, self._texts, self.views, strict=True)
        ]
        hint = label("Both show the kind, layer and head that are chosen on the Attention tab.", "muted")
        self.fill(row(self.pin_button, (hint, 1), self.export, spacing=12), (row(*columns), 1))

    def pin(self) -> None:
        self.pinned = self._inspection.attention
        self._pinned_note = self._heads_off_note()
        self.refresh()

    def show_selection(self) -> None:
        view = self._inspection.view
        pinned = self._pinned_map()
        present = self._inspection.shown
        self.pin_button.setEnabled(present is not None)
        self.export.setEnabled(pinned is not None and present is not None)
        self._describe(0, f"Pinned{self._pinned_note}", self.pinned)
        self._describe(1, f"Present{self._heads_off_note()}", self._inspection.attention)
        matrices = on_one_scale(*(each.matrix(view.layer, view.head) for each in (pinned, present) if each))
        missing = f"The pinned model has no such head. {_HOW}" if self.pinned else _HOW
        for index, shown, placeholder in ((0, pinned, missing), (1, present, self._inspection.why_empty)):
            self.views[index].show_drawing(Heatmap(matrices.pop(0)) if shown else None, placeholder)
        self._show_difference(pinned, present)

    def _describe(self, index: int, name: str, attention: Attention | None) -> None:
        self._names[index].setText(f"{name}: {attention.model}" if attention else name)
        target = attention.target if attention else None
        self._texts[index].setText(f"{target.score:.3f} in float32:  {target.text}" if target else "")
        self._texts[index].setToolTip(tooltip(f"{target.text}\n\n{TWO_SCORES}") if target else "")

    def _save(self) -> None:
        view = self._inspection.view
        if (pinned := self._pinned_map()) and (present := self._inspection.shown):
            self.exporter.ask_for_figure("comparison", figures.comparison(pinned, present, view.layer, view.head))

    def _show_difference(self, pinned: AttentionMap | None, present: AttentionMap | None) -> None:
        view = self._inspection.view
        self._names[2].setText("Difference")
        self._texts[2].setText("on shared tokens, and on pairs like he → she")
        if pinned is None or present is None:
            self.views[2].show_drawing(None, "The difference appears here.")
            return
        change = difference(pinned, present, view.layer, view.head, substituted=True)
        if change is None:
            self.views[2].show_drawing(None, "The two have no tokens to compare.")
            return
        drawing = Heatmap(change.matrix(0, 0)._replace(title="Present less pinned", is_signed=True))
        before = self.views[2].drawing
        self.views[2].show_drawing(drawing)
        if before is None or not np.array_equal(before.values, drawing.values):
            # A long sentence scrolls, and two candidates often differ only near its end.
            cell = divmod(int(np.abs(drawing.values).argmax()), len(change.columns))
            for each in self.views:
                each.reveal(cell)

    def _heads_off_note(self) -> str:
        count = len(self._inspection.request.options.heads_off) if self._inspection.request else 0
        return f", with {count} of its heads off" if count else ""

    def _pinned_map(self) -> AttentionMap | None:
        view = self._inspection.view
        if self.pinned is None or view.kind not in self.pinned.weights:
            return None
        layers, heads = self.pinned.weights[view.kind].shape[:2]
        fits = view.layer < layers and (view.head or 0) < heads
        return self.pinned.map(view.kind, view.hide_special, view.merge_words) if fits else None
