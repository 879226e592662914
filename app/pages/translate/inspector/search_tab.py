"""The search tree, which plays step by step, beside what the model weighed at one place or that branch's attention."""

import math

from PySide6.QtCore import QTimer
from PySide6.QtGui import QHideEvent
from PySide6.QtWidgets import QStackedWidget, QWidget

from app.drawings import attention as figures
from app.drawings.heatmap import Heatmap
from app.drawings.matrix_view import MatrixView
from app.drawings.search_tree import TreeDrawing, TreeView
from app.pages.translate.inspector.tab import Tab
from app.state.bridge import Task
from app.state.document import DocumentState
from app.state.inspection import COPIED, InspectionState
from app.state.model import ModelState
from app.widgets.notices import Activity
from app.widgets.parts import (
    STRETCH,
    ChoiceButtons,
    button,
    check_box,
    column,
    combo_box,
    label,
    line_edit,
    menu_button,
    panel,
    row,
    scrolling,
    silently,
    slider,
    splitter,
)
from app.widgets.tables import Column, Table
from engine.inspection.maps import Attention
from engine.inspection.search_tree import SearchTree
from engine.service import requests
from engine.system.errors import Failure
from engine.text.layout import joint
from engine.text.tokens import Tokens, words_of

_COLUMNS = Column("Token"), Column("Probability", ".1%"), Column("", stretches=True, bar=True)
_SIDES = {"alternatives": "The likeliest tokens at one place.", "attention": "Where the chosen branch looks."}
_STEP_MS = 1200


class SearchTab(Tab):
    def __init__(self, model: ModelState, document: DocumentState, inspection: InspectionState) -> None:
        super().__init__(inspection)
        self._model = model
        self._document = document
        self.tree: SearchTree | None = None
        self.story = label(wrap=True)
        self.story.setMinimumHeight(2 * self.fontMetrics().lineSpacing() + 2)  # so that playing moves nothing
        self.view = TreeView("Type a sentence to see the branches that the search kept and pruned.")
        self.play = button("Play", self._toggle, "Watch the search, a step at a time.", primary=True)
        self.step = slider("Step", "How far the search has come. At the right end it is over.")
        self._pruned = check_box("Pruned branches", self._draw, "Also show the paths that were ranked but not kept.")
        with silently(self._pruned):
            self._pruned.setChecked(True)
        self.export = menu_button(
            "Export",
            "Save a figure or the numbers.",
            {"The tree, as a figure or CSV…": self._save_tree, "The alternatives…": self._save_alternatives},
        )
        self.sides = ChoiceButtons(_SIDES)
        self.alternatives = Alternatives(document, inspection)
        self.head = MatrixView("The chosen branch's attention")
        self._beside = QStackedWidget()
        self._beside.addWidget(self.alternatives)
        self._beside.addWidget(self.head)
        self._scrolling = scrolling(self.view)
        self.tracing = Task[SearchTree](model.bridge)
        model.follow(self.tracing)
        self._clock = QTimer(self, interval=_STEP_MS)
        left = column(row(self.play, (self.step, 1), self._pruned, spacing=10), (self._scrolling, 1), self.story)
        right = column(row(self.sides, STRETCH, self.export), (self._beside, 1))
        views = splitter("search", False, (panel(left), 7), (panel(right), 3))
        self.fill(Activity(self.tracing, shows_progress=False), (views, 1))
        self.tracing.on_done(self._show_tree)
        self.tracing.on_failed(self._note_failure)
        self.view.picked.connect(self._pick)
        self.sides.chosen.connect(self.refresh)
        self.step.valueChanged.connect(self._show_step)
        self._clock.timeout.connect(self._advance)

    def show_selection(self) -> None:
        model = self._model
        shown = self._inspection.shown
        prepared, prefix = self._document.prepared, self._document.prefix
        if model.current is None or prepared is None:
            self.tracing.cancel()
            self._show_tree(None)
        else:
            self.tracing.ensure(requests.TraceSearch(model.current.choice, prepared, model.options, prefix))
        if self.view.drawing:
            branch = self._inspection.own_target
            self.view.drawing.selected = branch if isinstance(branch, tuple) else None
            self.view.update()
        view = self._inspection.view
        drawing = Heatmap(shown.matrix(view.layer, view.head)) if shown else None
        self.head.show_drawing(drawing, self._inspection.why_empty)
        self._beside.setCurrentIndex(self.sides.current == "attention")
        self.alternatives.show_selection()

    def hideEvent(self, event: QHideEvent) -> None:
        self._set_playing(False)

    def _note_failure(self, failure: Failure) -> None:
        self._show_tree(None)

    def _show_tree(self, tree: SearchTree | None) -> None:
        self.tree = tree
        self._set_playing(False)
        for control in (self.play, self.step, self.export):
            control.setEnabled(tree is not None)
        with silently(self.step):
            self.step.setRange(1, tree.steps + 1 if tree else 1)
            self.step.setValue(self.step.maximum())
        self._draw()

    def _draw(self) -> None:
        self.view.show_drawing(TreeDrawing(self.tree, self._pruned.isChecked()) if self.tree else None)
        self._show_step()

    def _show_step(self) -> None:
        tree = self.tree
        drawing = self.view.drawing
        if tree is None or drawing is None:
            self.story.setText(COPIED if self._document.is_copied else "")
            return
        step = self.step.value()
        drawing.last_step = step if step <= tree.steps else None
        self.story.setText(tree.describe_step(step) if drawing.last_step else f"{tree.comparison} {tree.stop_reason}")
        if drawing.last_step:
            self._bring_into_sight(drawing.shown[-1][0].ids)
        self.view.update()

    def _toggle(self) -> None:
        self._set_playing(not self._clock.isActive())
        if self._clock.isActive() and self.step.value() == self.step.maximum():
            self.step.setValue(1)

    def _set_playing(self, plays: bool) -> None:
        (self._clock.start if plays else self._clock.stop)()
        self.play.setText("Pause" if plays else "Play")

    def _advance(self) -> None:
        self.step.setValue(self.step.value() + 1)
        self._set_playing(self.step.value() < self.step.maximum())

    def _pick(self, ids: tuple[int, ...]) -> None:
        if self.view.drawing and not self.tracing.busy:
            self.step.setValue(max(self.step.value(), len(ids)))
            self._bring_into_sight(ids)
            self._inspection.set_view(token=len(ids) - 1)
            self._inspection.set_own_target(ids)

    def _bring_into_sight(self, ids: tuple[int, ...]) -> None:
        if self.view.drawing:
            middle = self.view.drawing.boxes[ids].center().toPoint()
            self._scrolling.ensureVisible(middle.x(), middle.y(), 90, 64)

    def _save_tree(self) -> None:
        if tree := self.tree:
            figure = figures.tree(tree, self._pruned.isChecked())
            self.exporter.ask_for_figure("search", figure, {".csv": tree.save_csv})

    def _save_alternatives(self) -> None:
        if attention := self._inspection.attention:
            self.exporter.ask_for_figure("alternatives", figures.alternatives(attention, self.alternatives.position))


class Alternatives(QWidget):
    """What else the model weighed at one token, and what follows from choosing otherwise."""

    def __init__(self, document: DocumentState, inspection: InspectionState) -> None:
        super().__init__()
        self._document = document
        self._inspection = inspection
        self._listed: Attention | None = None
        self.tokens = combo_box("Place", "A token of the translation. You can also click a word there, or the tree.")
        self.tokens.setSizeAdjustPolicy(self.tokens.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
        self.table = Table("Alternatives", _COLUMNS, "Type a sentence, then click a word of its translation.")
        self.word = line_edit("Your own word", "Click one to decode on from it, or type a word")
        self.undo = button("Undo", document.undo, "Take back the last edit (Ctrl+Z).")
        self._reset = button("Let the model choose", document.revert, "Drop your edit of this sentence.")
        place = row(label("Instead of"), (self.tokens, 1))
        self.setLayout(column(place, (self.table, 1), self.word, row(STRETCH, self.undo, self._reset), spacing=4))
        self.tokens.activated.connect(self._pick_place)
        self.table.clicked.connect(self._take_selected)
        self.table.opened.connect(self.take)
        self.word.returnPressed.connect(self._take_word)

    @property
    def position(self) -> int:
        return self.tokens.currentData() or 0

    def show_selection(self) -> None:
        attention = self._inspection.attention
        target = attention.target if attention else None
        if attention is not self._listed:
            self._listed = attention
            self.tokens.clear()
            for position, piece in enumerate(target.tokens.labels if target else ()):
                # A translation may open with a token that spells nothing, and that the model was given: its language's.
                if target and (position or len(target.tokens) == 1 or target.tokens.spans[0]):
                    self.tokens.addItem(f"{piece}   {math.exp(target.token_log_probs[position]):.0%}", position)
        wanted = self._inspection.view.token - (self.tokens.itemData(0) or 0)
        self.tokens.setCurrentIndex(min(max(wanted, 0), self.tokens.count() - 1))
        alternatives = attention.alternatives[self.position] if attention and target else ()
        self.table.set_rows([(each.piece, each.probability, each.probability) for each in alternatives])
        ids = [each.id for each in alternatives]
        own = target.tokens.ids[self.position] if target else None
        self.table.select(ids.index(own) if own in ids else None)
        self.word.setEnabled(target is not None)
        self.undo.setEnabled(bool(self._document.editing.history.past))
        self._reset.setEnabled(self._document.entry is not None)

    def take(self, row: int) -> None:
        attention = self._current()
        if attention and attention.target:
            tokens = attention.target.tokens
            chosen = attention.alternatives[self.position][row]
            if attention.source.model_text is None or chosen.piece.startswith("<"):
                self._document.set_prefix((*tokens.ids[: self.position], chosen.id))
            else:  # as text, since the next translation may have other placeholders
                self._document.set_prefix(_text_before(tokens, self.position) + chosen.piece.replace("▁", " "))

    def _current(self) -> Attention | None:
        """None while the list is of a sentence or model that has since been left."""
        request = self._inspection.request
        return self._listed if request and request.source == self._document.prepared else None

    def _take_selected(self) -> None:
        row = self.table.selected
        if row is not None:
            self.take(row)

    def _take_word(self) -> None:
        """The translation must start with the words before the chosen place, and then the typed one."""
        attention = self._current()
        typed = self.word.text().strip()
        if attention and attention.target and typed:
            tokens = attention.target.tokens
            start = next((word.span[0] for word in words_of(tokens) if self.position in word.tokens), None)
            before = tokens.text + joint(tokens.text, typed) if start is None else tokens.text[:start]
            self._document.set_prefix(before + typed)
            self.word.clear()

    def _pick_place(self) -> None:
        self._inspection.set_view(token=self.position)


def _text_before(tokens: Tokens, position: int) -> str:
    span = tokens.spans[position]
    return tokens.text[: span[0] if span else None].rstrip()
