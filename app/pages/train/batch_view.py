"""One real batch: what the model reads, is fed and must predict, and its prediction beside the smoothed target."""

from PySide6.QtCore import QModelIndex
from PySide6.QtWidgets import QAbstractItemView, QWidget

from app.state.bridge import Bridge, Task
from app.widgets.notices import Activity
from app.widgets.parts import column, label, readout, row
from app.widgets.tables import Column, Table
from engine.runs.example_batch import ExampleBatch
from engine.runs.monitor import RunMonitor
from engine.service import requests
from engine.service.worker import Priority

_ROLES = "source", "decoder is fed", "must predict"
_COLUMNS = (
    Column("Token", stretches=True),
    Column("Target", ".3%", "What the loss asks for: most for the right token, and the rest spread over all."),
    Column("Model", ".3%", "What the model predicts here, without dropout."),
)


class BatchView(QWidget):
    def __init__(self, bridge: Bridge) -> None:
        super().__init__()
        self._request: requests.ShowBatch | None = None
        self._batch: ExampleBatch | None = None
        self.loading = Task[ExampleBatch](bridge, Priority.BACKGROUND)
        self.summary = label(role="muted", wrap=True)
        self.tokens = Table(
            "The batch's tokens", [Column("", stretches=True)], "A batch appears with the first checkpoint."
        )
        self.tokens.setSelectionBehavior(QAbstractItemView.SelectionBehavior.SelectItems)
        self.tokens.setHorizontalScrollMode(QAbstractItemView.ScrollMode.ScrollPerPixel)
        self.place = readout("heading")
        self.prediction = Table("The target beside the prediction", _COLUMNS)
        tables = row((self.tokens, 5), (column(self.place, (self.prediction, 1)), 2))
        self.setLayout(column(Activity(self.loading), self.summary, (tables, 1)))
        self.loading.on_done(self._show)
        self.tokens.selectionModel().currentChanged.connect(self._predict)

    def show_run(self, monitor: RunMonitor) -> None:
        step = monitor.checkpoints[-1].step if monitor.checkpoints else 0
        # A checkpoint's event comes before its folder.
        request = requests.ShowBatch(monitor.run.folder, step) if step in monitor.run.history() and step else None
        if self._request and self._request.run != monitor.run.folder:
            self._request = self._batch = None
            self.loading.cancel()
            self.summary.clear()
            self.tokens.set_rows([])
            self._predict()
        self._request = request or self._request
        if self._request:
            self.loading.ensure(self._request)

    def _show(self, batch: ExampleBatch) -> None:
        current = self.tokens.currentIndex()
        line, place = (current.row(), current.column()) if self._batch and current.isValid() else (2, 2)
        self._batch = batch
        self.summary.setText(
            f"{len(batch.pairs)} of the {batch.size:,} pairs of one batch. {batch.padding:,} of its {batch.tokens:,} "
            f"places are padding, which attention and the loss leave out. The decoder is fed the target, "
            f"one place late. Click a token to see what the model of step {batch.step:,} predicts there."
        )
        width = max(len(side) for side in batch.pairs[0][:3])
        rows = [
            (number if role == _ROLES[0] else None, role, *pieces, *[""] * (width - len(pieces)))
            for number, pair in enumerate(batch.pairs, 1)
            for role, pieces in zip(_ROLES, pair[:3], strict=True)
        ]
        self.tokens.set_rows(
            rows, [Column("Pair", "d"), Column(" "), *(Column(str(each + 1)) for each in range(width))]
        )
        self.tokens.setCurrentIndex(self.tokens.model().index(line, place))

    def _predict(self, current: QModelIndex | None = None) -> None:
        self.place.clear()
        self.prediction.set_rows([])
        if self._batch is None or current is None or not current.isValid():
            return
        number, place = current.row() // len(_ROLES), max(0, current.column() - 2)
        predictions = self._batch.pairs[number].predictions
        self.place.setText(f"Pair {number + 1}, place {place + 1}")
        self.prediction.placeholder = "Nothing is predicted for padding."
        if place < len(predictions):
            pieces, targets, probabilities = predictions[place]
            rest = f"{self._batch.vocabulary - len(pieces):,} others", 1 - sum(targets), max(0, 1 - sum(probabilities))
            self.prediction.set_rows([*zip(pieces, targets, probabilities, strict=True), rest])
