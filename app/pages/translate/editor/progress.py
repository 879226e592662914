"""How far the model has come with the work, and how far the person."""

from PySide6.QtCore import QTimer
from PySide6.QtWidgets import QProgressBar, QWidget

from app.state.document import DocumentState
from app.widgets.parts import button, explained, readout, row

_COUNT_MS = 250  # counting takes a look at every segment, so it waits for a pause
_MANY = 8  # segments; for fewer, stopping the model isn't worth a button


class WorkProgress(QWidget):
    def __init__(self, document: DocumentState) -> None:
        super().__init__()
        self._document = document
        self.text = readout()
        self.bar = explained(QProgressBar(textVisible=False), "Confirmed segments")
        self.bar.setFixedWidth(70)
        self.stop = button("Stop", self._stop_or_go_on, "Stop translating, or go on. The selected segment always is.")
        self.setLayout(row((self.text, 1), self.stop, self.bar))
        self._soon = QTimer(self, singleShot=True, interval=_COUNT_MS)
        self._soon.timeout.connect(self.count)
        editing = document.editing
        for signal in (editing.restructured, editing.rewritten, document.drafts.arrived, document.drafts.changed):
            signal.connect(self._count_soon)
        self.count()

    def count(self) -> None:
        work = self._document.work
        drafts = self._document.drafts
        total = len(work.segments)
        confirmed = sum(work.state_of(segment) == "confirmed" for segment in work.segments) if work.entries else 0
        waiting = drafts.count_waiting()
        is_a_job = bool(work.entries or work.is_document) and not work.is_passage
        parts = [f"{confirmed:,} of {total:,} confirmed"] if is_a_job and total else []
        if waiting > _MANY or (waiting and drafts.is_paused):
            parts.append(f"{waiting:,} waiting")
        self.text.setText("  ·  ".join(parts) or "tinted words are unsure" * bool(total))
        self.bar.setRange(0, max(1, total))
        self.bar.setValue(confirmed)
        self.bar.setVisible(is_a_job)
        self.stop.setText("Go on" if drafts.is_paused else "Stop")
        self.stop.setVisible(waiting > (0 if drafts.is_paused else _MANY))

    def _count_soon(self) -> None:
        if not self._soon.isActive():
            self._soon.start()

    def _stop_or_go_on(self) -> None:
        self._document.drafts.set_paused(not self._document.drafts.is_paused)
        self.count()
