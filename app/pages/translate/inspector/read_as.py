"""What the model read and wrote for the sentence at the cursor, where that is not what the panes show."""

from PySide6.QtWidgets import QLabel, QWidget

from app.state.document import DocumentState
from app.widgets.parts import divide, readout, row, tooltip


class ReadAs(QWidget):
    def __init__(self, document: DocumentState) -> None:
        super().__init__()
        self._document = document
        self.read = readout()
        self.written = readout()
        self._row = row((self.read, 1), (self.written, 1), spacing=8)
        self.setLayout(self._row)
        document.changed.connect(self._show)

    def align(self, left: int, width: int) -> None:
        divide(self._row, left, width)

    def _show(self) -> None:
        sentence = self._document.sentence
        candidate = self._document.candidate
        _say(self.read, "The model read", sentence.source.model_text if sentence else None)
        _say(self.written, "It wrote", candidate.tokens.model_text if candidate else None)


def _say(line: QLabel, start: str, text: str | None) -> None:
    line.setText(f"{start}: {text}" if text else "")
    line.setToolTip(tooltip(text) if text else "")
