"""The progress of fine-tuning on the memory, and its verdict."""

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QWidget

from app.state.memory_tuning import MemoryTuning
from app.state.model import ModelState
from app.widgets.notices import Activity, in_banner
from app.widgets.parts import button, column, label, panel, row


class TuningBar(QWidget):
    comparison_requested = Signal(object)  # with an Evaluation

    def __init__(self, model: ModelState, tuning: MemoryTuning) -> None:
        super().__init__()
        self._model = model
        self._tuning = tuning
        self.start_button = button(
            "Fine-tune",
            tuning.start,
            "Train a copy of the model on this memory, as a run on the Train page. "
            "Then both are scored on pairs that were kept back.",
        )
        self.activity = Activity(*tuning.tasks)
        self.activity.cancel_button.clicked.connect(tuning.stop)
        self.verdict = label(wrap=True)
        self.see = button("See the sentences", self._request_comparison, "Compare the two on the Evaluate page.")
        self.use = button("Use it", self._use, "Translate with the fine-tuned model.")
        layout = row((self.verdict, 1), self.see, self.use, button("Dismiss", tuning.dismiss))
        self._result = panel(in_banner(layout), "info")
        self.setLayout(column(self.activity, self._result))
        tuning.changed.connect(self._show)
        self.activity.notice.changed.connect(self._show)
        self._show()

    def _show(self) -> None:
        evaluation = self._tuning.result
        self.start_button.setEnabled(not self._tuning.busy)
        self._result.setVisible(evaluation is not None)
        self.setVisible(evaluation is not None or self._tuning.busy or bool(self.activity.notice.text))
        if evaluation:
            before, after = (system.scores.bleu for system in evaluation.systems)
            scores = f"BLEU on {len(evaluation.sources):,} pairs kept back: {before:.1f} before, {after:.1f} after."
            self.verdict.setText(" ".join([scores, *evaluation.verdicts()]))

    def _request_comparison(self) -> None:
        self.comparison_requested.emit(self._tuning.result)

    def _use(self) -> None:
        if self._tuning.result:
            tuned = self._tuning.result.systems[1].setup
            self._model.open(*tuned.models, language=tuned.target_language)
