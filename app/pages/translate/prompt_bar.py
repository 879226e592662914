"""The prompt that the model is given. It is hidden while a translation model simply translates."""

from PySide6.QtWidgets import QWidget

from app.state.model import ModelState
from app.widgets.parts import button, combo_box, label, line_edit, row
from engine.system.errors import SettingError
from engine.text.template import TEXT
from engine.translation.tasks import TaskChoice

_LINE_BREAK = "\\n"
_FORMALITIES = {"": "Any address", "formal": "Formal", "informal": "Informal"}
_TIP = (
    f"What the model is given. {TEXT} stands for your text, and {_LINE_BREAK} for a line break. Enter applies it. "
    "A chat model gets it as the user's turn. Try: Answer this question: {text}"
)


class PromptBar(QWidget):
    def __init__(self, model: ModelState) -> None:
        super().__init__()
        self._model = model
        self._shown = ""
        self.prompt = line_edit("Prompt", TEXT, _TIP)
        self.problem = label(f"Add {TEXT} where your text goes.", "error")
        self.problem.setContentsMargins(6, 0, 6, 0)
        self.reset = button("Reset", self._reset, "Back to the task's own prompt.")
        self.formality = combo_box("Formality", "How the translation addresses its reader.", _FORMALITIES)
        parts = label("Prompt", "heading"), (self.prompt, 1), self.problem, self.formality, self.reset
        self.setLayout(row(*parts, spacing=8))
        self.formality.activated.connect(self._set_formality)
        self.prompt.editingFinished.connect(self._apply)
        self.prompt.textEdited.connect(self.problem.hide)
        model.changed.connect(self._show)
        self.hide()

    def _show(self) -> None:
        model = self._model.current
        assert model is not None
        choice = model.choice
        self.setVisible(model.card.config.decoder_only or self._model.reads_whole)
        if not self.isHidden():
            template = choice.task.template_for(model.card, choice.source or "", choice.language or "")
            self._shown = template.prompt.replace("\n", _LINE_BREAK)
            self.prompt.setText(self._shown)
            self.formality.setVisible("formality" in choice.task.takes(model.card, choice.language or ""))
            self.formality.setCurrentIndex(self.formality.findData(choice.task.formality or ""))
            self.problem.hide()
            self.reset.setEnabled(choice.task.prompt is not None)

    def _apply(self) -> None:
        typed = self.prompt.text()
        if typed == self._shown:
            return
        try:
            self._model.set_task(TaskChoice(self._model.task, typed.replace(_LINE_BREAK, "\n") or None))
        except SettingError:
            self.problem.show()

    def _set_formality(self) -> None:
        self._model.set_task(TaskChoice(self._model.task, None, self.formality.currentData() or None))

    def _reset(self) -> None:
        self._model.set_task(TaskChoice(self._model.task))
