"""The search tree, and what else the model weighed at each token."""

import math

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QListView, QListWidget, QListWidgetItem

from app.drawings import attention as figures
from app.drawings.head_view import HeadView
from app.drawings.heatmap import Heatmap
from app.drawings.search_tree import TreeDrawing, TreeView
from app.pages.translate.tab import Tab
from app.state.bridge import Task
from app.state.document import DocumentState
from app.state.inspection import COPIED, InspectionState
from app.state.model import ModelState
from app.widgets.notices import Activity
from app.widgets.parts import (
    STRETCH,
    button,
    check_box,
    column,
    explained,
    label,
    line_edit,
    panel,
    row,
    scrolling,
    silently,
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
        self.tracing = Task[SearchTree](model.bridge)
        model.follow(self.tracing)
        self._activity = Activity(self.tracing, shows_progress=False)
        views = splitter("tree", False, (self._scrolling, 7), (self.head, 3))
        self.fill(row((self.story, 1), self._pruned, self._export), self._activity, (views, 1))
        self.tracing.on_done(self._show_tree)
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


class AlternativesTab(Tab):
    def __init__(self, document: DocumentState, inspection: InspectionState) -> None:
        super().__init__(inspection)
        self._document = document
        self.tokens = explained(QListWidget(), "The translation's tokens")
        self.tokens.setFlow(QListView.Flow.LeftToRight)
        self.tokens.setWrapping(True)
        self.tokens.setResizeMode(QListView.ResizeMode.Adjust)
        self.tokens.setSpacing(5)
        self.table = Table("Alternatives", _COLUMNS, "Type a sentence, then click a word of its translation.")
        self.word = line_edit("Your own word", "Or type your own word for this place, and press Enter")
        self.undo = button("Undo", document.undo, "Take back the last edit (Ctrl+Z).")
        self._reset = button("Let the model choose", document.revert, "Drop your edit of this sentence.")
        self._export = button("Export…", self._save, "Save this list as a figure.")
        hint = label("▁ starts a word.", "muted")
        left = column(
            label("Pick a place in the translation", "heading"),
            (self.tokens, 1),
            row((hint, 1), self.undo, self._reset),
        )
        right = column(
            row(
                label("What the model weighed there", "heading"),
                STRETCH,
                label("click one to decode again from it", "muted"),
            ),
            (self.table, 1),
            row((self.word, 1), self._export),
        )
        self.fill(splitter("alternatives", False, (panel(left), 5), (panel(right), 5)))
        self._listed: Attention | None = None
        self.tokens.currentRowChanged.connect(self._pick_place)
        self.table.clicked.connect(self._take_selected)
        self.table.opened.connect(self.take)
        self.word.returnPressed.connect(self._take_word)

    @property
    def _position(self) -> int:
        return min(max(self._inspection.view.token, self._first_choice), self.tokens.count() - 1)

    @property
    def _first_choice(self) -> int:
        """A translation may open with a token that spells nothing, and that the model was given: its language's."""
        target = self._listed.target if self._listed else None
        return int(target is not None and len(target.tokens) > 1 and target.tokens.spans[0] is None)

    def show_selection(self) -> None:
        attention = self._inspection.attention
        target = attention.target if attention else None
        with silently(self.tokens):
            if attention is not self._listed:
                self._listed = attention
                self.tokens.clear()
                for piece, log_prob in zip(target.tokens.labels, target.token_log_probs, strict=True) if target else ():
                    self.tokens.addItem(QListWidgetItem(f"{piece}\n{math.exp(log_prob):.0%}"))
                if self._first_choice:
                    self.tokens.item(0).setFlags(Qt.ItemFlag.NoItemFlags)
                    self.tokens.item(0).setToolTip("The model is given this first token, so there is no choice.")
            self.tokens.setCurrentRow(self._position)
        alternatives = attention.alternatives[self._position] if attention and target else ()
        self.table.set_rows([(each.piece, each.probability, each.probability) for each in alternatives])
        ids = [each.id for each in alternatives]
        own = target.tokens.ids[self._position] if target else None
        self.table.select(ids.index(own) if own in ids else None)
        self.word.setEnabled(target is not None)
        self._export.setEnabled(target is not None)
        self.undo.setEnabled(bool(self._document.editing.history.past))
        self._reset.setEnabled(self._document.entry is not None)

    def take(self, row: int) -> None:
        attention = self._current()
        if attention and attention.target:
            tokens = attention.target.tokens
            chosen = attention.alternatives[self._position][row]
            if attention.source.model_text is None or chosen.piece.startswith("<"):
                self._document.set_prefix((*tokens.ids[: self._position], chosen.id))
            else:  # as text, since the next translation may have other stand-ins
                self._document.set_prefix(_text_before(tokens, self._position) + chosen.piece.replace("▁", " "))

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
            start = next((word.span[0] for word in words_of(tokens) if self._position in word.tokens), None)
            before = tokens.text + joint(tokens.text, typed) if start is None else tokens.text[:start]
            self._document.set_prefix(before + typed)
            self.word.clear()

    def _save(self) -> None:
        if self._listed:
            self.exporter.ask_for_figure("alternatives", figures.alternatives(self._listed, self._position))

    def _pick_place(self, position: int) -> None:
        self._inspection.set_view(token=max(0, position))


def _text_before(tokens: Tokens, position: int) -> str:
    span = tokens.spans[position]
    return tokens.text[: span[0] if span else None].rstrip()
