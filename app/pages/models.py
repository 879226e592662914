"""What is installed, and what can be downloaded."""

import gc
from functools import partial
from pathlib import Path

from PySide6.QtCore import Qt, Signal
from PySide6.QtWidgets import QFileDialog, QMessageBox, QWidget

from app.state.bridge import Task
from app.state.library import Library
from app.state.model import ModelState
from app.widgets.notices import Activity
from app.widgets.parts import STRETCH, button, column, label, language_name, line_edit, readout, row
from app.widgets.tables import Column, Table
from engine.service import requests
from engine.service.worker import IOJob, Priority
from engine.store.capacity import need
from engine.store.card import ModelCard
from engine.store.catalogue import CatalogueEntry, catalogue
from engine.store.locate import STARTER_NAME, ModelInfo, describe
from engine.system.progress import Progress
from engine.text.wording import size_in_words
from engine.translation.tasks import usual_task

_COLUMNS = (
    Column("Model"),
    Column("Languages", stretches=True),
    Column("Shape"),
    Column("Size, MB", ",.0f"),
    Column("Licence"),
)
_CATALOGUE_COLUMNS = (
    Column("Model"),
    Column("Languages"),
    Column("Size, MB", ",.0f"),
    Column("Memory, GB", ".1f", "About what Beamscope needs while this model is open. Fast needs about half."),
    Column("Licence"),
    Column("Tried", tip="Whether Beamscope has been checked with this model's real weights, or only with its shape."),
    Column("About", stretches=True),
)
_MOST_NAMED = 4


def languages_of(card: ModelCard) -> str:
    entry = catalogue().get(card.name)
    if not card.translates:
        return f"{entry.languages}; encoder only" if entry else "encoder only"
    if entry:
        return entry.languages
    if usual_task(card) == "summarise":
        return "summarises a text"
    if card.config.decoder_only:
        return "chat; any, by prompt" if card.chats else "continues a text"
    if card.source_tokens:
        return f"{len(card.source_tokens)} languages"
    is_many = len(card.prompts) > _MOST_NAMED
    targets = f"{len(card.prompts)} languages" if is_many else ", ".join(map(language_name, card.prompts))
    return (
        f"{language_name(card.source_language) or '?'} → {targets or '?'}"
        if card.source_language or targets
        else "not stated"
    )


def _catalogue_row(entry: CatalogueEntry) -> tuple[object, ...]:
    tried = "real weights" if entry.tried else "shape only"
    gigabytes = need(entry.size) / 1000
    return entry.name, entry.languages, entry.megabytes, gigabytes, entry.licence, tried, entry.summary


class ModelsPage(QWidget):
    models_chosen = Signal(object)
    announced = Signal(str)
    languages_requested = Signal()

    def __init__(self, model: ModelState, library: Library) -> None:
        super().__init__()
        self._model = model
        self._library = library
        self._listed: list[ModelInfo] = []
        self._offered: list[CatalogueEntry] = []
        self._wanted = ""  # the model to select once it is listed
        self._doomed = ""  # the model to delete once another is in use
        self.installed = Table("Installed models", _COLUMNS, "Looking for models…")
        self.catalogue = Table(
            "Catalogue",
            _CATALOGUE_COLUMNS,
            "Every model of the catalogue is installed.",
        )
        self.about = label(wrap=True)
        self.about.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
        self.about.setAlignment(Qt.AlignmentFlag.AlignTop)
        self.about.setMinimumSize(100, 4 * self.fontMetrics().lineSpacing())
        self.use = button("Use", self._use, "Translate with the selected model, or inspect it.", primary=True)
        self.together = button(
            "Use ticked as an ensemble",
            self._use_together,
            "Average the predictions of models that share a vocabulary.",
        )
        self._export = button(
            "Export…", self._ask_to_export, "Write a Marian folder, for transformers and CTranslate2."
        )
        self._remove = button("Remove from list", self._forget, "Its folder stays.")
        self.delete = button("Delete…", self._measure, "Free the disk space of a downloaded model.")
        self.question: QMessageBox | None = None  # the last that was asked
        self.by_language = button(
            "Find by language…", self.languages_requested.emit, "Among over a thousand pairs of languages."
        )
        self.download = button("Download", self._download, "Once downloaded, it works offline.")
        self.name = line_edit(
            "Folder or hub name",
            "A folder, or a hub name such as Helsinki-NLP/opus-mt-en-fr",
            "Hugging Face models of the supported families open, and so do your own models, checkpoints and runs.",
        )
        self.downloading = Task[ModelInfo](model.bridge)
        self.exporting = Task[Path](model.bridge, Priority.BACKGROUND)
        self.measuring = Task[tuple[str, float]](model.bridge)
        self.closing = Task[str](model.bridge)
        self.deleting = Task[str](model.bridge)
        self.activity = Activity(self.downloading, self.exporting, self.measuring, self.closing, self.deleting)
        hint = readout()
        hint.setText("The Train page adds your averages and runs to this list.")
        actions = self.use, self.together, self._export, self._remove, self.delete
        self.setLayout(
            column(
                row(label("Installed", "title"), (hint, 1), *actions, spacing=8),
                (self.installed, 1),
                self.about,
                row(label("Catalogue", "title"), STRETCH, self.by_language, self.download),
                (self.catalogue, 1),
                self.activity,
                label("Any other model", "title"),
                row(
                    (self.name, 1),
                    button("Open", self.open_named, "Download it if need be, and work with it."),
                    button("Browse…", self._browse, "Choose a model's or a run's folder."),
                ),
                spacing=8,
            )
        )
        self.installed.picked.connect(self._describe)
        self.installed.ticked_changed.connect(self._describe)
        self.installed.opened.connect(self._use)
        self.catalogue.picked.connect(self._describe)
        self.catalogue.opened.connect(self._download)
        self.name.returnPressed.connect(self.open_named)
        self.downloading.on_done(self._take_download)
        self.exporting.on_done(self._announce_export)
        self.measuring.on_done(self._ask_to_delete)
        self.closing.on_done(self._delete_closed)
        model.loading_ended.connect(self._close_doomed)
        self.deleting.on_done(self._take_deletion)
        model.changed.connect(self._follow_model)
        library.changed.connect(self._list)
        self._list()

    def open_named(self) -> None:
        self._model.open(self.name.text().strip().strip('"'))

    def _selected(self) -> ModelInfo | None:
        row = self.installed.selected
        return None if row is None else self._listed[row]

    def _list(self) -> None:
        before = self._selected()
        ticked = [self._listed[row].model for row in self.installed.ticked]
        self._listed = self._library.models
        names = [info.model for info in self._listed]
        rows = [
            (i.card.name, languages_of(i.card), i.card.shape, i.size.megabytes, i.card.licence or "not stated")
            for i in self._listed
        ]
        self.installed.set_rows(rows, ticked={row for row, name in enumerate(names) if name in ticked})
        in_use = self._model.current and self._model.current.choice.models[0]
        candidates = self._wanted, before and before.model, in_use
        self.installed.select(next((names.index(name) for name in candidates if name and name in names), 0))
        if self._wanted in names:
            self._wanted = ""
        self._offered = [entry for entry in catalogue().values() if entry.featured and entry.name not in names]
        self.catalogue.set_rows([_catalogue_row(entry) for entry in self._offered])
        self.catalogue.select(0)
        self._describe()

    def _follow_model(self) -> None:
        if self._model.current:
            self._wanted = self._model.current.choice.models[0]
            self._list()

    def _describe(self) -> None:
        info = self._selected()
        entry = catalogue().get(info.model) if info else None
        self.about.setText(
            f"{entry.summary if entry else info.card.description}\nIn {info.folder}".strip() if info else ""
        )
        self.use.setEnabled(info is not None)
        self.together.setEnabled(len(self.installed.ticked) > 1)
        self._export.setEnabled(info is not None and info.card.exportable)
        self._remove.setEnabled(info is not None and self._library.can_remove(info.model))
        self.delete.setEnabled(info is not None and info.is_downloaded)
        self.download.setEnabled(self.catalogue.selected is not None)

    def _use(self) -> None:
        if info := self._selected():
            self.models_chosen.emit([info.model])

    def _use_together(self) -> None:
        self.models_chosen.emit([self._listed[row].model for row in self.installed.ticked])

    def _forget(self) -> None:
        if info := self._selected():
            self._library.remove(info.model)

    def _measure(self) -> None:
        if info := self._selected():
            self.measuring.start(IOJob(partial(_measured, info.model)))

    def _ask_to_delete(self, measured: tuple[str, float]) -> None:
        name, megabytes = measured
        text = (
            f"Delete {name}, and free {size_in_words(megabytes)}?\n\n"
            "Other programs that share the Hugging Face cache lose it too. It can be downloaded again."
        )
        box = self.question = QMessageBox(QMessageBox.Icon.Question, "Delete a model", text, parent=self)
        box.setTextFormat(Qt.TextFormat.PlainText)
        box.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        box.addButton("Delete", QMessageBox.ButtonRole.AcceptRole).clicked.connect(partial(self._delete, name))
        box.setDefaultButton(box.addButton(QMessageBox.StandardButton.Cancel))
        box.open()

    def _delete(self, name: str) -> None:
        """It is closed first: its files stay mapped while it is open, and Windows deletes no such file."""
        self._doomed = name
        if self._model.current and name in self._model.current.choice.models:
            self._model.open(STARTER_NAME)
        else:
            self._close_doomed()

    def _close_doomed(self) -> None:
        name, self._doomed = self._doomed, ""
        if name and not (self._model.current and name in self._model.current.choice.models):
            self.closing.start(requests.Close(name))

    def _delete_closed(self, name: str) -> None:
        gc.collect()  # here, since no other thread may collect
        self.deleting.start(IOJob(partial(_deleted, name)))

    def _take_deletion(self, name: str) -> None:
        self._library.refresh()
        self.announced.emit(f"{name} is deleted.")

    def _browse(self) -> None:
        if folder := QFileDialog.getExistingDirectory(self, "Open a model or run folder"):
            self.name.setText(folder)
            self.open_named()

    def _download(self) -> None:
        row = self.catalogue.selected
        if row is not None:
            self.downloading.start(IOJob(partial(describe, self._offered[row].name)))

    def _take_download(self, info: ModelInfo) -> None:
        self._wanted = info.model
        self._library.refresh()
        self.announced.emit(f"{info.card.name} is installed. Press Use to work with it.")

    def _ask_to_export(self) -> None:
        info = self._selected()
        if info is None:
            return
        folder, _ = QFileDialog.getSaveFileName(self, "Name the new Marian folder", f"{Path(info.model).name}-marian")
        if folder:
            self.exporting.start(requests.Export(info.model, Path(folder)))

    def _announce_export(self, folder: Path) -> None:
        self.announced.emit(f"Exported to {folder}.")


def _measured(name: str, progress: Progress) -> tuple[str, float]:
    from engine.store import hub  # slow to import

    return name, hub.stored_megabytes(name)


def _deleted(name: str, progress: Progress) -> str:
    from engine.store import hub

    hub.delete(name)
    return name
