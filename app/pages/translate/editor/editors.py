"""The source and its translation, as two flowing texts or as rows, under one heading."""

from PySide6.QtCore import QEvent, QObject, Signal
from PySide6.QtWidgets import QApplication, QStackedWidget, QWidget

from app.pages.translate.editor.boxes import Boxes
from app.pages.translate.editor.rows import RowsView
from app.pages.translate.editor.toolbar import Headings
from app.pages.translate.examples import words_for
from app.preferences import LARGEST_FONT_STEP, SMALLEST_FONT_STEP, Preferences
from app.state.checks import Checks
from app.state.completion import Completion
from app.state.document import DocumentState
from app.state.model import ModelState
from app.widgets.parts import column, splitter
from app.widgets.target_pane import TargetPane
from app.widgets.text_pane import TextPane

_POINTS_ABOVE_THE_CONTROLS = 2
_INVITATION = "Type or paste a text here, open a document, or pick an example."
_PROMISE = "The {} appears here as you type. You can correct it."


class Editors(QWidget):
    refused = Signal(str)

    def __init__(self, model: ModelState, document: DocumentState, checks: Checks, preferences: Preferences) -> None:
        super().__init__()
        self._model = model
        self._document = document
        self._preferences = preferences
        self.completion = Completion(model, document, preferences)
        self.source = TextPane("Source text", _INVITATION)
        self.output = TargetPane("Translation", _PROMISE.format("translation"))
        self.second = TextPane(
            "Second sentence", "An encoder can read a pair. Type a second sentence here, or leave this empty."
        )
        self.flow = Boxes(model, document, checks, self.completion, self.source, self.output)
        self.rows = RowsView(model, document, checks, self.completion)
        self._right = QStackedWidget()
        self._right.addWidget(self.output)
        self._right.addWidget(self.second)
        self._panes = splitter("editors", False, (self.source, 5), (self._right, 5))
        self._views = QStackedWidget()
        self._views.addWidget(self._panes)
        self._views.addWidget(self.rows)
        self.headings = Headings(model, document, checks, self.rows.filter)
        self.setLayout(column(self.headings, (self._views, 1), spacing=4))

        self.second.changed.connect(self._report_second)
        self.headings.view.chosen.connect(self.show_as)
        self.rows.filter.activated.connect(self.focus)
        self.rows.columns_changed.connect(self._align_headings)
        self._right.installEventFilter(self)
        for boxes in (self.flow, self.rows.boxes):
            boxes.refused.connect(self.refused)
        model.changed.connect(self._show_model)
        document.influence.changed.connect(self.restyle)
        document.editing.restructured.connect(self._follow_passage)
        document.autosave.changed.connect(self._show_work)
        self.change_font(0)
        self.show_as("text")

    @property
    def shows_rows(self) -> bool:
        return self._views.currentWidget() is self.rows

    @property
    def boxes(self) -> Boxes:
        """Of the view in use."""
        return self.rows.boxes if self.shows_rows else self.flow

    def show_as(self, view: str) -> None:
        shows_rows = view == "rows" and self._model.translates and not self._document.work.is_passage
        self.completion.dismiss()
        if shows_rows:
            self._document.editing.catch_up()
        self._views.setCurrentIndex(shows_rows)
        self.flow.bitext.set_active(not shows_rows)
        self.rows.set_active(shows_rows)
        self.headings.follow_view("rows" if shows_rows else "text")
        self._align_headings()
        self.focus()

    def focus(self) -> None:
        """On the box that is there to be typed in."""
        boxes = self.boxes
        (boxes.target if boxes.source.isReadOnly() and self._model.translates else boxes.source).setFocus()

    def focus_translation(self) -> None:
        if self._model.translates and self._document.segment:
            self.boxes.target.setFocus()
        else:
            self.focus()

    def switch_view(self) -> None:
        self.show_as("text" if self.shows_rows else "rows")

    def open_filter(self) -> None:
        self.show_as("rows")
        self.rows.filter.showPopup()

    def switch_side(self) -> None:
        boxes = self.boxes
        (boxes.source if boxes.target.hasFocus() else boxes.target).setFocus()

    def change_font(self, by: int | None) -> None:
        """By that many points, or back to the usual size."""
        step = 0 if by is None else self._preferences.font_step + by
        self._preferences.font_step = min(max(step, SMALLEST_FONT_STEP), LARGEST_FONT_STEP)
        points = QApplication.font().pointSizeF() + _POINTS_ABOVE_THE_CONTROLS + self._preferences.font_step
        # A font given by `setFont` is dropped whenever the theme's style sheet is applied.
        self.setStyleSheet(f"QPlainTextEdit {{ font-size: {points}pt; }}")

    def restyle(self) -> None:
        self.boxes.bitext.restyle()
        self.rows.refresh()

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if event.type() == QEvent.Type.Resize:
            self._align_headings()
        return False

    def _align_headings(self) -> None:
        self.headings.align(self.rows.translations_left if self.shows_rows else self._right.x(), self._views.width())

    def _show_work(self) -> None:
        self.rows.filter.choose("")
        self.show_as("rows" if self._document.work.is_document else "text")

    def _follow_passage(self) -> None:
        if self.shows_rows and self._document.work.is_passage:
            self.show_as("text")

    def _show_model(self) -> None:
        model = self._model.current
        assert model is not None
        translates = model.card.translates
        words = words_for(self._model.task, model.card) if self._model.reads_whole else None
        self.source.setPlaceholderText(words.invitation if words else _INVITATION)
        self.output.setPlaceholderText(_PROMISE.format(words.result.lower() if words else "translation"))
        self._right.setCurrentWidget(self.output if translates else self.second)
        if self.shows_rows and not translates:
            self.show_as("text")

    def _report_second(self) -> None:
        self._document.set_second_text(self.second.text)
