"""What else the model weighed at each token, and what follows from choosing otherwise."""

import math

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QListView, QListWidget, QListWidgetItem

from app.drawings import attention_figures as figures
from app.pages.translate.tab import Tab
from app.state.document import DocumentState
from app.state.inspection import InspectionState
from app.widgets.parts import (
    STRETCH,
    button,
    column,
    explained,
    label,
    line_edit,
    panel,
    row,
    silently,
    splitter,
)
from app.widgets.tables import Column, Table
from engine.inspection.maps import Attention
from engine.text.joining import joint
from engine.text.tokens import Tokens
from engine.text.words import words_of

_COLUMNS = Column("Token"), Column("Probability", ".1%"), Column("", stretches=True, bar=True)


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
