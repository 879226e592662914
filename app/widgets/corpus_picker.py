"""Choosing a corpus or a test set, with a preview of what will be read."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import partial
from itertools import islice, pairwise
from pathlib import Path
from typing import Any

from PySide6.QtCore import Signal
from PySide6.QtGui import QDragEnterEvent, QDropEvent
from PySide6.QtWidgets import QFileDialog, QGridLayout, QLineEdit, QWidget

from app.state.bridge import Bridge, Task
from app.widgets.files import CorpusFields, Readings, dropped_files
from app.widgets.notices import Notice, in_window_terms
from app.widgets.parts import Yielding, button, column, label, line_edit
from app.widgets.tables import Column, Table
from engine.corpora.languages import languages_in_names
from engine.corpora.reading import CorpusReport, CorpusSpec, read_pairs
from engine.corpora.spec import Pair
from engine.service.worker import IOJob
from engine.system.errors import BeamscopeError, Failure, failure_of, options_in
from engine.system.progress import Progress

_PREVIEWED = 100
_COUNTED = 200_000
_MORE = "More follow."


@dataclass(frozen=True)
class _Preview:
    pairs: list[Pair]
    summary: list[str]


class CorpusPicker(QWidget):
    changed = Signal()

    def __init__(self, bridge: Bridge, name: str, second: str = "Target", preview: bool = True) -> None:
        super().__init__()
        self.setAcceptDrops(True)
        self.first = line_edit(
            name,
            "Table, TMX or source lines",
            "TSV, CSV, Excel, JSON, TMX or plain lines, zipped or not. You can also drop files here.",
        )
        self.second = line_edit(
            f"{second} lines",
            "Aligned lines, if any",
            "Line n must translate line n of the file above.",
        )
        fields = self.fields = CorpusFields()
        self._quotes_name = label("Quotes")
        self.readings = Readings()
        self.summary = label(role="muted", wrap=True)
        self.notice = Notice(stacked=True)
        self.preview = Table(
            f"{name} preview",
            [Column("Source", stretches=True), Column(second, stretches=True)],
            "Choose or drop a file to see its first pairs.",
        )
        grid = self._files = QGridLayout()
        grid.setSpacing(6)
        for line, (text, edit, browse) in enumerate(
            ((name, self.first, self._browse_first), (second, self.second, self._browse_second))
        ):
            for place, widget in enumerate((label(text), edit, button("Browse…", browse))):
                grid.addWidget(widget, line, place)
        self._swap = button("Swap", self.swap, "Exchange the two files, to translate the other way.")
        self._swap.hide()
        grid.addWidget(self._swap, 0, 3, 2, 1)
        formats = QGridLayout()
        for place, control in enumerate((fields.languages, fields.columns, fields.encoding, fields.header)):
            formats.addWidget(label(control.accessibleName()), place // 2, place % 2 * 2)
            formats.addWidget(control, place // 2, place % 2 * 2 + 1)
        formats.addWidget(self._quotes_name, 2, 0)
        formats.addWidget(fields.quotes, 2, 1)
        formats.setSpacing(6)
        names = name, second, "Languages"
        for each in (grid, formats):  # so that the fields of both begin on one line
            each.setColumnMinimumWidth(0, max(label(text).sizeHint().width() for text in names))
        pairs = Yielding(self.preview, 110)
        self.setLayout(column(grid, formats, self.notice, self.readings, self.summary, (pairs, 1)))
        pairs.setVisible(preview)
        self.summary.hide()

        self.reading = Task[_Preview](bridge)
        self.reading.on_done(self._show)
        self.reading.on_failed(self.notice.fail)
        self.reading.on_failed(self.readings.offer)
        self.readings.chosen.connect(self._settle)
        self.reading.on_failed(self._show_failure)
        self._show_quotes([])
        self._read_last: CorpusSpec | None = None
        self._filled = set[str]()  # the options that were set for one file, and not by the user
        self._filled_for = ""
        for option, control in fields.controls.items():
            edited = control.textEdited if isinstance(control, QLineEdit) else control.activated
            edited.connect(lambda _, option=option: self._filled.discard(option))
        for edit in (self.first, self.second, fields.columns, fields.languages):
            edit.editingFinished.connect(self._read)
        for box in (fields.encoding, fields.header, fields.quotes):
            box.activated.connect(self._read)

    def share_failures_with(self, other: Notice) -> None:
        """`other` is that of a job that reads these files. A fault in them is said once, here beside its fields."""

        def drop_repetition() -> None:
            if other.text and other.text == self.notice.text:
                other.clear()
                self.first.setFocus()

        other.changed.connect(drop_repetition)
        self.notice.changed.connect(drop_repetition)
        self.changed.connect(other.clear)

    def spec(self) -> CorpusSpec | None:
        """None while no file is named. Raises for a field that is mistyped."""
        return self.fields.spec(self.first.text(), self.second.text())

    def set_files(self, *files: Path) -> None:
        self.first.setText(str(files[0]) if files else "")
        self.second.setText(str(files[1]) if len(files) > 1 else "")
        self._read()

    def set_spec(self, spec: CorpusSpec) -> None:
        self._fill(dict(spec))

    def set_languages(self, source: str, target: str) -> None:
        self.fields.languages.setText(f"{source},{target}" if source and target else "")

    def add_file_row(self, *widgets: QWidget) -> None:
        """A label, a field and a button, below the two files."""
        line = self._files.rowCount()
        for place, widget in enumerate(widgets):
            self._files.addWidget(widget, line, place)
        for before, after in pairwise((self._swap, *widgets[1:])):
            self.setTabOrder(before, after)

    @staticmethod
    def pairs_of(spec: CorpusSpec, report: CorpusReport) -> Iterable[Pair]:
        """As they will be read. It runs on another thread."""
        return read_pairs(spec, report)

    def dragEnterEvent(self, event: QDragEnterEvent) -> None:
        event.setAccepted(bool(dropped_files(event)))

    def dropEvent(self, event: QDropEvent) -> None:
        self.set_files(*dropped_files(event))

    def _browse_first(self) -> None:
        if files := QFileDialog.getOpenFileNames(self, "Choose a corpus, or two aligned files")[0]:
            kept = [self.second.text()] if len(files) == 1 and self.second.text() and not self.first.text() else []
            self.set_files(*map(Path, [*files, *kept]))

    def swap(self) -> None:
        self.fields.languages.setText(",".join(reversed(self.fields.languages.text().split(","))))
        self._fill({"files": (self.second.text(), self.first.text())})

    def _browse_second(self) -> None:
        if file := QFileDialog.getOpenFileName(self, "Choose the aligned translations")[0]:
            self.second.setText(file)
            self._read()

    def _settle(self, fields: Mapping[str, Any]) -> None:
        self.first.setFocus()  # the button that has it is about to go
        self._fill(fields)

    def _fill(self, fields: Mapping[str, Any]) -> None:
        """With fields of a `CorpusSpec`. Unlike those that the user sets, they last only as long as their file."""
        for name in fields.keys() & self.fields.controls.keys():
            self.fields.set(name, fields[name])
            self._filled.add(name)
        self._filled_for = str(fields["files"][0]) if "files" in fields else self.first.text()
        if "files" in fields:
            self.set_files(*fields["files"])
        else:
            self._read()

    def _show_failure(self, failure: Failure) -> None:
        self._show_quotes([failure.message])

    def _show_quotes(self, said: list[str]) -> None:
        """Few files need the setting. It waits until a message names it, or the unread rest of a file may."""
        box = self.fields.quotes
        is_wanted = "quotes" in options_in(" ".join(said)) or _MORE in said or box.currentData() is not None
        for widget in (self._quotes_name, box):
            widget.setVisible(is_wanted)

    def _read(self) -> None:
        while self._filled and self.first.text() != self._filled_for:
            self.fields.set(self._filled.pop(), None)
        try:
            spec = self.spec()
        except BeamscopeError as error:
            self.notice.fail(failure_of(error))
            return
        if spec != self._read_last or self.notice.text:
            self._read_last = spec
            self._swap.setVisible(spec is not None and len(spec.files) == 2)
            self.notice.clear()
            self.readings.hide()
            self.summary.hide()
            self.preview.set_rows([])
            self.reading.cancel()
            if spec is not None:
                self.reading.start(IOJob(partial(_preview, self.pairs_of, spec)))
            self.changed.emit()

    def _show(self, preview: _Preview) -> None:
        self.preview.set_rows(preview.pairs)
        self.summary.setText(in_window_terms(" ".join(preview.summary)))
        self.summary.show()
        self._show_quotes(preview.summary)


def _preview(
    read: Callable[[CorpusSpec, CorpusReport], Iterable[Pair]], spec: CorpusSpec, progress: Progress
) -> _Preview:
    report = CorpusReport()
    first = []
    for count, pair in enumerate(islice(read(spec, report), _COUNTED)):
        if count < _PREVIEWED:
            first.append(pair)
        elif count % 1000 == 0:
            progress("Reading", count, 0)
    if first and not report.languages:
        report.languages = languages_in_names(spec.files, first)
    more = [_MORE] if report.kept >= _COUNTED else []
    return _Preview(first, [*report.summary(), *more])
