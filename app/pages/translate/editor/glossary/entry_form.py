"""One entry of the glossary, to add or to change."""

from PySide6.QtCore import Qt, Signal
from PySide6.QtGui import QKeyEvent
from PySide6.QtWidgets import QWidget

from app.widgets.parts import button, combo_box, line_edit, row
from engine.glossary.entries import GlossaryEntry, Kind

RULES: dict[Kind, str] = {"use": "translate as", "keep": "never translate", "avoid": "never use"}
_RULE_TIP = (
    "Translate as: the translation must have the target, in any form. Add a second entry to accept another one too.\n"
    "Never translate: the term stays as it is.\n"
    "Never use: the target is forbidden. With a term, only in the sentences that have it."
)


class EntryForm(QWidget):
    submitted = Signal()
    delete_requested = Signal()
    cleared = Signal()

    def __init__(self) -> None:
        super().__init__()
        self.editing: GlossaryEntry | None = None  # None while a new one is typed
        self.source = line_edit(
            "Term",
            "",
            "Found as a whole word, in the plural too. Lower case matches any case, and capitals must match.",
        )
        self.rule = combo_box("Rule", _RULE_TIP, RULES)
        self.target = line_edit("Target", "", "In its dictionary form. The model inflects it as the sentence needs.")
        self.note = line_edit("Note", "Note, if you like", "Shown when you point at the term.")
        self.submit = button("Add", self.submitted.emit, "Save this entry (Enter).", primary=True)
        self.delete = button("Delete", self.delete_requested.emit, "Delete this entry. Undo brings it back.")
        self.new = button("New", self.start_anew, "Empty these fields, for a new entry (Esc).")
        boxes = (self.source, 3), self.rule, (self.target, 3), (self.note, 3)
        self.setLayout(row(*boxes, self.submit, self.delete, self.new))
        for box in (self.source, self.target, self.note):
            box.returnPressed.connect(self.submitted)
        self.rule.currentIndexChanged.connect(self._follow_rule)
        self.fill()

    @property
    def is_empty(self) -> bool:
        return not (self.source.text() or self.target.text() or self.note.text())

    def entry(self) -> GlossaryEntry:
        kind = self.rule.currentData()
        return GlossaryEntry(self.source.text(), "" if kind == "keep" else self.target.text(), kind, self.note.text())

    def fill(
        self,
        source: str = "",
        target: str = "",
        kind: Kind = "use",
        note: str = "",
        editing: GlossaryEntry | None = None,
    ) -> None:
        self.editing = editing
        self.source.setText(source)
        self.target.setText(target)
        self.note.setText(note)
        self.rule.setCurrentIndex(self.rule.findData(kind))
        self.submit.setText("Change" if editing else "Add")
        self.submit.setAccessibleName(self.submit.text())
        self.delete.setEnabled(editing is not None)
        self._follow_rule()

    def show_entry(self, entry: GlossaryEntry, editing: GlossaryEntry | None) -> None:
        self.fill(entry.source, entry.target, entry.kind, entry.note, editing)

    def start_anew(self) -> None:
        self.fill()
        self.source.setFocus()
        self.cleared.emit()

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() == Qt.Key.Key_Escape and not self.is_empty:
            self.start_anew()
        else:
            super().keyPressEvent(event)

    def _follow_rule(self) -> None:
        kind = self.rule.currentData()
        self.source.setPlaceholderText("Term, or empty for everywhere" if kind == "avoid" else "Term in the source")
        targets = {"use": "Its translation", "keep": "It stays as it is", "avoid": "The forbidden word"}
        self.target.setPlaceholderText(targets[kind])
        self.target.setEnabled(kind != "keep")
