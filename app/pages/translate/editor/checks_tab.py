"""The places in the translation that a person should look at."""

from PySide6.QtCore import Signal

from app.pages.translate.tab import Tab
from app.state.checks import Checks, Finding
from app.state.document import DocumentState
from app.state.inspection import InspectionState
from app.state.model import ModelState
from app.widgets.parts import button, readout, row
from app.widgets.tables import Column, Table
from engine.text.tokens import unreadable_warning

_COLUMNS = (
    Column("Segment", "d", "Its number in the text."),
    Column("Kind"),
    Column("What to look at", stretches=True),
    Column("Translation", stretches=True),
)
_NEAR = 100  # segments on either side of the cursor, whose unreadable characters are named
_SHOWN_CHARACTERS = 300
_ALL_WELL = (
    "Nothing was found. The checks look for changed numbers, lost addresses and placeholders, omissions, "
    "repetition, guessed letters, untranslated text and your terms. They can't tell whether the meaning is right."
)


class ChecksTab(Tab):
    finding_chosen = Signal(object)

    def __init__(self, model: ModelState, document: DocumentState, inspection: InspectionState, checks: Checks) -> None:
        super().__init__(inspection)
        self._model = model
        self._document = document
        self._checks = checks
        self._current: Finding | None = None
        self._listed: list[Finding] = []
        self.table = Table("Checks", _COLUMNS)
        self.unreadable = readout()
        self._next = button("Next", self.go_to_next, "Go to the next check (F8). Shift+F8 goes back.")
        self.fill((self.table, 1), row((self.unreadable, 1), self._next))
        self.table.picked.connect(self._pick)
        checks.changed.connect(self.refresh)

    def show_selection(self) -> None:
        findings = self._checks.findings
        self.table.placeholder = self._why_empty()
        if findings is not self._listed:
            self._listed = findings
            self.table.set_rows([self._row(finding) for finding in findings])
        self.table.select(findings.index(self._current) if self._current in findings else None)
        self._next.setEnabled(bool(findings))
        document = self._document
        near = document.work.segments[max(0, document.editing.index - _NEAR) : document.editing.index + _NEAR]
        sources = (each.source for whole in filter(None, map(document.drafts.whole, near)) for each in whole.sentences)
        warning = None if self._model.raw else unreadable_warning(sources)
        self.unreadable.setText(f"{warning}  They are carried over as they are." if warning else "")

    def go_to_next(self) -> None:
        self._step(1)

    def go_to_previous(self) -> None:
        self._step(-1)

    def _step(self, by: int) -> None:
        """From the last check that was visited or, if the cursor has left its sentence, from the cursor."""
        findings = self._checks.findings
        here = self._document.editing.index
        if self._current in findings and self._current.segment == here:
            place = findings.index(self._current) + by
        else:
            place = sum(finding.segment < here for finding in findings) - (by < 0)
        if findings:
            self._pick(place % len(findings))

    def _pick(self, place: int) -> None:
        self._current = self._checks.findings[place]
        self.finding_chosen.emit(self._current)
        self.refresh()

    def _row(self, finding: Finding) -> tuple[int, str, str, str]:
        work = self._document.work
        text = work.text_or_source(work.segments[finding.segment])[:_SHOWN_CHARACTERS]
        return finding.segment + 1, finding.check.kind, finding.check.message, text

    def _why_empty(self) -> str:
        if self._model.raw:
            return "Nothing is checked while Raw is on."
        if not self._document.text.strip():
            return "Type or paste a text. Whatever is doubtful in its translation is listed here."
        if self._checks.busy or self._document.drafts.busy or self._model.busy:
            return "Checking…"
        return _ALL_WELL if self._document.segment else "There is no translation to check."
