"""Naming a memory, correcting an entry, and choosing a corpus to import."""

from collections.abc import Callable

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QDialog, QPlainTextEdit, QWidget

from app.state.memory import MemoryState
from app.widgets.files import attempt
from app.widgets.notices import Notice
from app.widgets.parts import STRETCH, Item, button, column, explained, label, line_edit, row
from engine.corpora.spec import CorpusSpec
from engine.memory.entry import Entry, require_fit
from engine.system.errors import InputError


class Form(QDialog):
    """It stays open, and says why, for as long as `submit` fails."""

    def __init__(self, parent: QWidget, title: str, verb: str, *items: Item) -> None:
        super().__init__(parent)
        self.setWindowTitle(title)
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self.notice = Notice()
        self.ok = button(verb, self._try, primary=True)
        self.cancel = button("Cancel", self.reject)
        self.setLayout(column(*items, self.notice, row(STRETCH, self.cancel, self.ok), margin=12, spacing=8))
        self.ok.setDefault(True)
        self.setMinimumWidth(440)

    def submit(self) -> None:
        raise NotImplementedError

    def _try(self) -> None:
        if attempt(self.notice, self.submit):
            self.accept()


class NameForm(Form):
    def __init__(self, parent: QWidget, memory: MemoryState) -> None:
        name = line_edit("Name", "Such as a client's name")
        super().__init__(parent, "New memory", "Create", label("Name"), name)
        self.name = name
        self._memory = memory

    def submit(self) -> None:
        self._memory.create(self.name.text().strip())


class DeleteForm(Form):
    def __init__(self, parent: QWidget, memory: MemoryState) -> None:
        warning = f"Delete “{memory.name}”, with its entries in every language? This can't be undone."
        advice = label("To keep a copy, export it first.", "muted")
        super().__init__(parent, "Delete the memory", "Delete", label(warning, wrap=True), advice)
        self.cancel.setDefault(True)
        self._memory = memory
        self._name = memory.name

    def submit(self) -> None:
        if self._memory.name == self._name:  # else another window has deleted it meanwhile
            self._memory.delete()


class EntryForm(Form):
    def __init__(self, parent: QWidget, memory: MemoryState, entry: Entry) -> None:
        source = explained(QPlainTextEdit(entry.source, tabChangesFocus=True), "Source")
        target = explained(QPlainTextEdit(entry.target, tabChangesFocus=True), "Translation")
        super().__init__(parent, "Correct the entry", "Save", label("Source"), source, label("Translation"), target)
        self.source = source
        self.target = target
        self._memory = memory
        self._entry = entry
        self._languages = memory.languages
        self.resize(620, 320)
        target.setFocus()

    def submit(self) -> None:
        # `toPlainText` would turn a no-break space into a plain one.
        source, target = (box.document().toRawText().replace("\u2029", "\n") for box in (self.source, self.target))
        require_fit(source, target)
        entry = self._entry
        languages = self._languages
        self._memory.change(lambda memory: memory.correct(entry, source, target, languages))


class ImportForm(Form):
    def __init__(self, parent: QWidget, memory: MemoryState, start: Callable[[CorpusSpec], None]) -> None:
        from app.widgets.corpus_picker import CorpusPicker  # here, since the window starts sooner without the readers

        corpus = CorpusPicker(memory.bridge, "Corpus")
        super().__init__(parent, f"Import into {memory.name}", "Import", (corpus, 1))
        self.corpus = corpus
        self._start = start
        corpus.set_languages(*memory.languages)
        corpus.reading.setParent(self)
        self.finished.connect(corpus.reading.cancel)
        self.resize(720, 460)

    def submit(self) -> None:
        spec = self.corpus.spec()
        if spec is None:
            raise InputError("Choose a file first: a table, TMX, JSON Lines, or two files of aligned lines.")
        self._start(spec)
