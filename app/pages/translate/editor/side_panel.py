"""What stands beside the text while a person writes: the selected segment's context, matches, terms and checks."""

from bisect import bisect_left
from typing import TYPE_CHECKING

from PySide6.QtCore import Qt, Signal
from PySide6.QtGui import QTextCharFormat
from PySide6.QtWidgets import QWidget

from app.pages.translate.editor.editors import Editors
from app.pages.translate.editor.glossary_manager import RULES
from app.pages.translate.editor.manager import NameChooser
from app.pages.translate.editor.marks import terms_of
from app.state.checks import Checks, Finding
from app.state.document import DocumentState
from app.state.matches import LEAST_PERCENT, Matches, ShownMatch
from app.state.model import ModelState
from app.widgets.marked_text import CellMark, MarkedRow, MarkedTable
from app.widgets.parts import Section, button, column, label, readout, row, scrolling
from app.widgets.tables import Column, Table
from app.widgets.text_pane import background_format, inked
from app.widgets.theme import colours, tinted
from engine.text.tags import tag_numbers, without_tags
from engine.text.tokens import unreadable_warning

if TYPE_CHECKING:
    from engine.glossary.constraints import TermMark

_LEAST_HEIGHT = 44  # of a table
_CONTEXT_LINES = 5  # more of them scroll
_CHECKS_LISTED = 40  # at a time, since each is laid out
_NEAR = 100  # segments on either side of the cursor, whose unreadable characters are named
_ALL_WELL = "Nothing was found. The checks can't tell whether the meaning is right."


class SidePanel(QWidget):
    def __init__(self, model: ModelState, document: DocumentState, checks: Checks, editors: Editors) -> None:
        super().__init__()
        self.context = ContextSection(document)
        self.matches = MatchSection(model, document, editors)
        self.terms = TermSection(model, document, checks)
        self.checks = CheckSection(model, document, checks)
        self.setLayout(column(self.context, (self.matches, 4), (self.terms, 3), (self.checks, 3), spacing=8))
        for table in (self.matches.table, self.terms.table, self.checks.table):
            table.horizontalHeader().hide()
            table.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
            table.setMinimumHeight(_LEAST_HEIGHT)


class ContextSection(Section):
    """What the document says about the segment. Its height changes with the work, so the tables below hold still."""

    counts_requested = Signal()

    def __init__(self, document: DocumentState) -> None:
        super().__init__()
        self._document = document
        self.title = label(role="heading")
        self.length = readout()
        self.counts = button("Word count", self.counts_requested.emit, "The whole work's, by state and by match.")
        self.notes = label(wrap=True)
        self.notes.setAlignment(Qt.AlignmentFlag.AlignTop)
        self.notes.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
        self._area = scrolling(self.notes)
        self._area.hide()
        self.setLayout(column(row(self.title, (self.length, 1), self.counts), self._area, spacing=4))
        document.changed.connect(self.refresh)
        document.autosave.changed.connect(self._make_room)

    def show_selection(self) -> None:
        work = self._document.work
        segment = self._document.segment
        self.title.setText(f"Segment {self._document.editing.index + 1:,}" if segment else "No segment yet")
        if segment is None:
            self.length.clear()
            self.notes.clear()
            return
        plain = without_tags if work.is_document else str
        source, target = (len(plain(text)) for text in (segment.source, work.text_of(segment) or ""))
        self.length.setText(f"{source:,} → {target:,} characters")
        info = work.info_of(segment)
        tags: dict[str, str] = {}  # by what they stand for
        for number in filter(info.tags.__contains__, tag_numbers(segment.source)):
            tags[info.tags[number]] = tags.get(info.tags[number], "") + f"<{number}>"
        legend = "   ".join(f"{numbers}: {meaning}" for meaning, numbers in tags.items())
        lines = "A heading" * info.is_heading, info.context and f"Context: {info.context}", *info.notes, legend
        self.notes.setText("\n".join(filter(None, lines)))

    def _make_room(self) -> None:
        infos = self._document.work.units.values()
        lines = max(
            (len(each.notes) + bool(each.context) + each.is_heading + min(len(each.tags), 2) for each in infos),
            default=0,
        )
        self._area.setFixedHeight(min(lines, _CONTEXT_LINES) * self.notes.fontMetrics().lineSpacing() + 4)
        self._area.setVisible(lines > 0)


class MatchSection(Section):
    manager_requested = Signal()
    announced = Signal(str)

    def __init__(self, model: ModelState, document: DocumentState, editors: Editors) -> None:
        super().__init__()
        self._model = model
        self._document = document
        self._editors = editors
        self.state = Matches(document)
        self.is_awaited = False  # the key came before the segment's matches did
        self.table = MarkedTable("Matches", (Column("%"), Column("Stored source and translation", stretches=True)))
        self.chooser = NameChooser(document.memory)
        self.take_button = button("Take", self._take_selected, "Put the match into the segment. Ctrl+M takes the best.")
        self.browse_button = button(
            "Browse", self.manager_requested.emit, "Search, correct, import or export the memory."
        )
        self.browse_button.setAccessibleName("Browse the memory")
        heading = row(label("Matches", "heading"), (self.chooser, 1), self.take_button, self.browse_button)
        self.setLayout(column(heading, (self.table, 1), spacing=4))
        self.table.opened.connect(self.take)
        self.state.changed.connect(self._follow_matches)
        for signal in (document.memory.changed, document.changed):
            signal.connect(self.refresh)
        document.editing.moved.connect(self._stop_waiting)
        document.editing.rewritten.connect(self._stop_waiting)

    def show_selection(self) -> None:
        opened = self._document.memory.opened
        if self._document.memory.trouble and not opened:
            empty = "The memory can't be read."
        elif not (opened and opened.entries):
            empty = "Each segment that you confirm (Ctrl+Enter) is kept, and offered here when a like one comes."
        elif self._document.segment is None:
            empty = "Type a sentence to see the memory's closest ones."
        else:
            empty = f"Nothing in the memory is {LEAST_PERCENT}% like this segment."
        self.table.show_rows([self._row(each) for each in self.state.found], empty)
        self.take_button.setEnabled(bool(self.state.found))

    def take_best(self) -> None:
        self.is_awaited = self.state.finding.busy
        self.take(0)

    def take(self, place: int) -> None:
        if self.state.finding.busy or not self._model.translates:
            return
        if place >= len(self.state.found):
            self.announced.emit("The memory has no close match for this segment.")
            return
        match = self.state.found[place]
        self._editors.boxes.controller.put(match.text, len(match.text))
        self._editors.boxes.target.setFocus()
        self.announced.emit(f"Took the {match.percent}% match." + " See to what differs." * (match.percent < 100))

    def _row(self, match: ShownMatch) -> MarkedRow:
        """The stored source, with what only it has struck out and what only the segment has tinted; then its target."""
        entry, changes = match.entry, match.changes
        about = ", ".join(filter(None, [entry.variety * ("-" in entry.variety), entry.context]))
        source = f"{changes.text}  ({about})" if about else changes.text
        marks = [CellMark(1, (0, len(source)), _muted), *(CellMark(1, span, _removed) for span in changes.removed)]
        marks += [CellMark(1, span, _added) for span in changes.added]
        is_used = match.percent == 100 and self._editors.boxes.controller.text == match.text
        return MarkedRow((f"{match.percent}%" + "\nused" * is_used, f"{source}\n{entry.target}"), marks, entry)

    def _take_selected(self) -> None:
        self.take(self.table.selected or 0)

    def _stop_waiting(self) -> None:
        self.is_awaited = False

    def _follow_matches(self) -> None:
        self.refresh()
        if self.is_awaited:
            self.take_best()


class TermSection(Section):
    manager_requested = Signal()
    entry_opened = Signal(object)

    def __init__(self, model: ModelState, document: DocumentState, checks: Checks) -> None:
        super().__init__()
        self._model = model
        self._document = document
        self._checks = checks
        self._marks: list[TermMark] = []
        columns = Column("In this segment", stretches=True), Column("Glossary", stretches=True), Column("State")
        self.table = Table("Terms of this segment", columns)
        self.chooser = NameChooser(document.glossary)
        self.browse_button = button(
            "Browse", self.manager_requested.emit, "Search, edit, import or export the glossary."
        )
        self.browse_button.setAccessibleName("Browse the glossary")
        heading = row(label("Terms", "heading"), (self.chooser, 1), self.browse_button)
        self.setLayout(column(heading, (self.table, 1), spacing=4))
        self.table.opened.connect(self._open)
        for signal in (document.changed, checks.changed, document.glossary.changed, model.options_changed):
            signal.connect(self.refresh)

    def show_selection(self) -> None:
        segment = self._document.segment
        self._marks = terms_of(segment, self._document, self._checks) if segment else []
        text = self._document.work.text_of(segment) if segment else None
        how = "None here. Select words on both sides, and press Ctrl+G."
        self.table.placeholder = "Raw is on, so no term is used." if self._model.raw else how
        self.table.set_rows([_term_row(mark, segment.source, text) for mark in self._marks] if segment else [])

    def _open(self, place: int) -> None:
        self.entry_opened.emit(self._marks[place].entries[0])


class CheckSection(Section):
    """The whole work's checks, scrolled to those of the selected segment."""

    finding_chosen = Signal(object)

    def __init__(self, model: ModelState, document: DocumentState, checks: Checks) -> None:
        super().__init__()
        self._model = model
        self._document = document
        self._checks = checks
        self._current: Finding | None = None
        self._here = -1
        self._first = 0  # the place of the first that is listed
        self.table = MarkedTable("Checks", (Column("#"), Column("What to look at", stretches=True)))
        self.count = readout()
        self.unreadable = label(role="muted", wrap=True)
        self._next = button("Next", self.go_to_next, "Go to the next check (F8). Shift+F8 goes back.")
        heading = row(label("Checks", "heading"), (self.count, 1), self._next)
        self.setLayout(column(heading, (self.table, 1), self.unreadable, spacing=4))
        self.table.picked.connect(self._pick_listed)
        checks.changed.connect(self.refresh)
        document.changed.connect(self.refresh)

    def show_selection(self) -> None:
        findings = self._checks.findings
        here = self._document.editing.index
        place = bisect_left(findings, here, key=lambda finding: finding.segment)
        own = bisect_left(findings, here + 1, key=lambda finding: finding.segment) - place
        if self._current in findings[place : place + own]:
            place = findings.index(self._current, place)
        self._first = max(0, min(place - place % (_CHECKS_LISTED // 2), len(findings) - _CHECKS_LISTED))
        listed = findings[self._first : self._first + _CHECKS_LISTED]
        self.table.show_rows([_check_row(finding, here) for finding in listed], self._why_empty())
        if (wanted := place - self._first if own else None) != self.table.selected or here != self._here:
            self._here = here
            self.table.select(wanted)
            self.table.scrollTo(self.table.model().index(place - self._first, 0), self.table.ScrollHint.PositionAtTop)
        self.count.setText(f"{own:,} here, {len(findings):,} in all" if findings else "")
        self._next.setEnabled(bool(findings))
        near = self._document.work.segments[max(0, here - _NEAR) : here + _NEAR]
        drafts = filter(None, map(self._document.drafts.whole, near))
        sources = (each.source for draft in drafts for each in draft.sentences)
        warning = None if self._model.raw else unreadable_warning(sources)
        self.unreadable.setText(f"{warning}  They are carried over as they are." if warning else "")
        self.unreadable.setVisible(bool(warning))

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

    def _pick_listed(self, place: int) -> None:
        self._pick(self._first + place)

    def _pick(self, place: int) -> None:
        self._current = self._checks.findings[place]
        self.finding_chosen.emit(self._current)
        self.refresh()

    def _why_empty(self) -> str:
        if self._model.raw:
            return "Nothing is checked while Raw is on."
        if not self._document.text.strip():
            return "Type or paste a text. Whatever is doubtful in its translation is listed here."
        if self._checks.busy or self._document.drafts.busy or self._model.busy:
            return "Checking…"
        if self._document.editing.mixes_languages:
            return "Translations are checked only while the model is set to their language."
        return _ALL_WELL if self._document.segment and self._model.current else "There is no translation to check."


def _check_row(finding: Finding, here: int) -> MarkedRow:
    texts = f"{finding.segment + 1:,}", finding.check.message
    marks = [CellMark(side, (0, len(text)), _muted) for side, text in enumerate(texts) if finding.segment != here]
    return MarkedRow(texts, marks)


def _term_row(mark: "TermMark", source: str, text: str | None) -> tuple[str, str, str]:
    if mark.source_span is None:
        return (text or "")[slice(*mark.target_span or (0, 0))], RULES["avoid"], "forbidden"
    wanted = " or ".join(entry.target or RULES["keep"] for entry in mark.entries)
    return source[slice(*mark.source_span)], wanted, "✓ used" if mark.target_span else "missing" * (text is not None)


def _muted() -> QTextCharFormat:
    return inked(colours().muted)


def _removed() -> QTextCharFormat:
    style = inked(colours().error)
    style.setFontStrikeOut(True)
    return style


def _added() -> QTextCharFormat:
    return background_format(tinted(colours().accent, 0.22))
