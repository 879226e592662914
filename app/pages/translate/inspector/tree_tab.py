"""The search tree, beside the attention of the chosen branch."""

from app.drawings import attention_figures as figures
from app.drawings.head_view import HeadView
from app.drawings.heatmap import Heatmap
from app.drawings.search_tree import TreeDrawing, TreeView
from app.pages.translate.tab import Tab
from app.state.bridge import Task
from app.state.document import DocumentState
from app.state.inspection import COPIED, InspectionState
from app.state.model import ModelState
from app.widgets.notices import Activity
from app.widgets.parts import button, check_box, label, row, scrolling, silently, splitter
from engine.inspection.search_tree import SearchTree
from engine.service import requests
from engine.system.errors import Failure


class TreeTab(Tab):
    def __init__(self, model: ModelState, document: DocumentState, inspection: InspectionState) -> None:
        super().__init__(inspection)
        self._model = model
        self._document = document
        self.tree: SearchTree | None = None
        self.story = label(wrap=True)
        self.view = TreeView("Type a sentence to see the branches that the search kept and pruned.")
        self.head = HeadView("The chosen branch's attention")
        self._pruned = check_box(
            "Pruned branches", self._draw, "Also show the extensions that were ranked but not kept."
        )
        with silently(self._pruned):
            self._pruned.setChecked(True)
        self._export = button("Export…", self._save, "Save the tree as a figure, or its nodes as CSV.")
        self._scrolling = scrolling(self.view)
        self.tracing = Task[requests.Traced](model.bridge)
        model.follow(self.tracing)
        self._activity = Activity(self.tracing, shows_progress=False)
        views = splitter("tree", False, (self._scrolling, 7), (self.head, 3))
        self.fill(row((self.story, 1), self._pruned, self._export), self._activity, (views, 1))
        self.tracing.on_done(self._take)
        self.tracing.on_failed(self._note_failure)
        self.view.picked.connect(self._pick)

    def show_selection(self) -> None:
        shown = self._inspection.shown
        if self._model.current is None or self._document.prepared is None:
            self.tracing.cancel()
            self._show_tree(None)
            self.story.setText(COPIED if self._document.is_copied else "")
        else:
            request = requests.TraceSearch(
                self._model.current.choice,
                self._document.prepared,
                self._model.options,
                self._document.prefix,
            )
            self.tracing.ensure(request)
        if self.view.drawing:
            self.view.drawing.selected = (
                self._inspection.own_target if isinstance(self._inspection.own_target, tuple) else None
            )
            self.view.update()
        drawing = Heatmap(shown, self._inspection.view.layer, self._inspection.view.head) if shown else None
        self.head.show_drawing(drawing, self._inspection.why_empty)

    def _take(self, result: requests.Traced) -> None:
        self._show_tree(result.tree)

    def _note_failure(self, failure: Failure) -> None:
        self._show_tree(None)

    def _show_tree(self, tree: SearchTree | None) -> None:
        self.tree = tree
        self.story.setText(
            f"{tree.comparison} {tree.stop_reason} Click any token for its branch's attention." if tree else ""
        )
        self._export.setEnabled(tree is not None)
        self._draw()

    def _draw(self) -> None:
        self.view.show_drawing(TreeDrawing(self.tree, self._pruned.isChecked()) if self.tree else None)

    def _pick(self, ids: tuple[int, ...]) -> None:
        if self.view.drawing and not self.tracing.busy:
            middle = self.view.drawing.placed[ids].box.center().toPoint()
            self._scrolling.ensureVisible(middle.x(), middle.y(), 90, 24)
            self._inspection.set_own_target(ids)

    def _save(self) -> None:
        if tree := self.tree:
            self.exporter.ask_for_figure("search", figures.tree(tree, self._pruned.isChecked()), tree.save_csv)
