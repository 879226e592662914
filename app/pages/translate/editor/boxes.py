"""What the two ways of showing a work share: a pair of boxes, and all that acts in them."""

from PySide6.QtCore import QObject, Signal

from app.pages.translate.editor.counterparts import Counterparts
from app.pages.translate.editor.sides import Sides
from app.pages.translate.editor.typist import Typist
from app.pages.translate.editor.word_menu import WordMenu
from app.state.checks import Checks
from app.state.completion import Completion
from app.state.document import DocumentState
from app.state.model import ModelState
from app.widgets.target_pane import TargetPane
from app.widgets.text_pane import TextPane
from engine.text.spans import Span, shifted


class Boxes(QObject):
    refused = Signal(str)  # why something that was asked for wasn't done

    def __init__(
        self,
        model: ModelState,
        document: DocumentState,
        checks: Checks,
        completion: Completion,
        source: TextPane,
        target: TargetPane,
    ) -> None:
        super().__init__(source)
        self.source = source
        self.target = target
        self.sides = Sides(document, checks, source, target)
        self.typist = Typist(self.sides, completion)
        self.words = WordMenu(model, self.sides, self.typist)
        self.counterparts = Counterparts(model, self.sides)
        self.typist.refused.connect(self.refused)
        self.words.refused.connect(self.refused)

    def go_to(self, index: int, in_source: Span = (0, 0), in_translation: Span = (0, 0)) -> None:
        """Selects a segment, and these spans of its two sides."""
        sides = self.sides
        segment = sides.document.work.segments[index]
        sides.document.editing.move_to(segment.start + in_source[1])
        with self.source.quietly():
            self.source.select(shifted(in_source, segment.start - sides.source_start))
        if place := sides.selected:
            with self.target.quietly():
                self.target.select(shifted(in_translation, place.start))
