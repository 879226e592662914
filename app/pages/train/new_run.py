"""The form that starts a run. Functions that take a `progress` run off the window's thread."""

import re
from contextlib import suppress
from functools import partial
from itertools import count
from pathlib import Path

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QComboBox, QFormLayout, QWidget

from app import places
from app.pages.train.corpus_tools import Doubts, OpusDialog
from app.pages.train.settings_form import SchedulePlot, SettingsForm
from app.state.bridge import Bridge, Task
from app.state.library import Library
from app.widgets.corpus_picker import CorpusPicker
from app.widgets.files import attempt
from app.widgets.notices import Activity
from app.widgets.parts import (
    STRETCH,
    Yielding,
    button,
    check_box,
    column,
    combo_box,
    label,
    line_edit,
    panel,
    row,
    scrolling,
    silently,
)
from engine.corpora.downloads import download_multi30k
from engine.corpora.reading import CorpusSpec
from engine.corpora.toy_language import TOY_PRESETS, write_toy_corpus
from engine.runs.run import Run, RunConfig
from engine.runs.settings import Settings
from engine.service import requests
from engine.service.worker import IOJob
from engine.system.errors import InputError, SettingError
from engine.system.progress import Progress
from engine.system.runtime import Runtime
from engine.training.create import create_runs
from engine.training.launch import launch
from engine.training.presets import make_settings, preset_names, preset_summary
from engine.training.run_queue import enqueue, split_values, variations

ATTENTION_DEMO = "toy-gru"  # how the names of its two runs begin


class NewRun(QWidget):
    started = Signal(object)  # the runs' folders

    def __init__(self, bridge: Bridge, library: Library) -> None:
        super().__init__()
        self._library = library
        self._runtime = bridge.runtime
        self._stem = ""  # of the name that a run gets if none is typed
        self.corpus = CorpusPicker(bridge, "Corpus")
        self.valid = CorpusPicker(bridge, "Validation", preview=False)
        self.has_valid = check_box(
            "Separate validation files",
            self._show_valid,
            "Without them, some source sentences are held out of the corpus.",
        )
        self.valid.hide()
        self.doubts = Doubts(bridge)
        self.opus = OpusDialog(bridge, self)
        self.naming_device = Task[str](bridge)
        self._usual_preset = "tiny"
        self.preset = combo_box("Preset", "A set of settings to start from.", preset_names())
        self.base = combo_box("Start from", "Train a new model, or fine-tune one that is installed.")
        self.base.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
        self.name = line_edit(
            "Name",
            "",
            f"A folder of this name is made in {places.runs_folder()}. A full path works too. Enter starts the run.",
        )
        self.varied = combo_box(
            "Vary",
            "Train a run for each of several values of one setting. They run one after another.",
            {"": "Nothing"} | {key: key for key in sorted(Settings.model_fields)},
        )
        self.values = line_edit("Values", "Values, such as 0.1, 0.2", "With commas between them. Each gets a run.")
        self._summary = label(role="muted", wrap=True)
        self.form = SettingsForm()
        self.schedule = SchedulePlot()
        self.starting = Task[list[Path]](bridge)
        self._generating = Task[CorpusSpec](bridge)
        self.downloading = Task[dict[str, CorpusSpec]](bridge)
        self.activity = Activity(self.starting, self.downloading, self._generating)
        self.start_button = button(
            "Start training", self.start, "Training goes on if you close the window.", primary=True
        )
        self.queue_button = button("Add to the queue", self.queue, "Start once the runs that train or wait have ended.")
        self.queue_button.hide()
        multi30k = button(
            "Get Multi30k",
            self.download,
            "29,000 English-German image captions (1.3 MB), for research and education.",
        )
        opus = button("Get from OPUS…", self.opus.open, "Choose among OPUS's open corpora for a pair of languages.")

        choices = QFormLayout(verticalSpacing=6, fieldGrowthPolicy=QFormLayout.FieldGrowthPolicy.AllNonFixedFieldsGrow)
        choices.addRow(label("Preset"), self.preset)
        choices.addRow(self._summary)
        choices.addRow(label("Start from"), self.base)
        choices.addRow(label("Vary"), row((self.varied, 1), (self.values, 1)))
        choices.addRow(label("Name"), self.name)
        data = column(
            row(label("1. Data", "heading"), STRETCH, multi30k, opus),
            (self.corpus, 1),
            self.doubts,
            self.has_valid,
            self.valid,
            margin=10,
        )
        recipe = column(label("2. Recipe", "heading"), choices, (Yielding(self.schedule, 150), 1), margin=10)
        settings = column(row(label("3. Settings", "heading"), STRETCH, self.form.show_all), self.form, margin=10)
        body = scrolling(
            panel(
                column(
                    (row((panel(data, "card"), 1), (panel(recipe, "card"), 1), spacing=8), 1),
                    panel(settings, "card"),
                    spacing=8,
                )
            )
        )
        heading = row(label("New run", "title"), STRETCH, self.queue_button, self.start_button)
        self.setLayout(column(heading, self.activity, (body, 1)))
        self.setTabOrder(list(self.form.controls.values())[-1], self.start_button)  # it comes after all the choices
        self.setTabOrder(self.start_button, self.queue_button)

        self.preset.currentIndexChanged.connect(self._show_preset)
        self.preset.activated.connect(self._offer_toy_corpus)
        self.varied.currentIndexChanged.connect(self._show_varied)
        self._generating.on_done(self.corpus.set_spec)
        self.values.textChanged.connect(self._count_runs)
        self.name.returnPressed.connect(self.start)
        self.base.activated.connect(self._choose_base)
        self.form.changed.connect(self._check)
        self.starting.on_done(self._announce)
        self.downloading.on_done(self._take_multi30k)
        library.changed.connect(self._follow_library)
        self._follow_library()
        self._show_varied()
        self.preset.setCurrentText(self._usual_preset)
        self.corpus.changed.connect(lambda: self.doubts.show_corpus(self.corpus.spec()))
        for picker in (self.corpus, self.valid):
            picker.share_failures_with(self.activity.notice)
        self.opus.downloaded.connect(self._take_from_opus)
        self.naming_device.on_done(self.propose_for)
        self.naming_device.start(requests.NameDevice())

    def propose_for(self, device: str) -> None:
        """The preset that suits it, unless the user has already made a choice."""
        usual, self._usual_preset = self._usual_preset, "gpu" if device == "cuda" else "tiny"
        with suppress(SettingError):
            if self.preset.currentText() == usual and self.form.settings() == make_settings(usual):
                self.preset.setCurrentText(self._usual_preset)

    def start(self) -> None:
        attempt(self.activity.notice, partial(self._start, waits=False))

    def queue(self) -> None:
        attempt(self.activity.notice, partial(self._start, waits=True))

    def copy(self, run: Run) -> None:
        """Fill the form with its corpus and settings."""
        config = run.read_config()
        self.doubts.clean.setChecked(config.clean)
        self.corpus.set_spec(config.corpus)
        self.has_valid.setChecked(config.valid is not None)
        if config.valid:
            self.valid.set_spec(config.valid)
        self._list_models(config.base_model)
        self.form.set_fine_tuning(config.base_model is not None)
        self.preset.setPlaceholderText(f"Like {run.name}")
        with silently(self.preset):
            self.preset.setCurrentIndex(-1)
        self._summary.setText("Change a setting below, or compare several values of one.")
        self.form.show_settings(config.settings)
        self.varied.setCurrentIndex(0)
        self.name.clear()
        self._suggest_name(re.split(r"-\d", run.name)[0] or "run")

    def start_demo(self, preset: str = "demo") -> None:
        if not self.starting.busy:
            self.starting.start(IOJob(start_demo, self._runtime, preset))

    def download(self) -> None:
        self.downloading.start(IOJob(download_multi30k, places.corpora_folder() / "multi30k"))

    def _start(self, waits: bool) -> None:
        if self.starting.busy:  # a second press
            return
        corpus = self.corpus.spec()
        if corpus is None:
            raise InputError("Choose a corpus first. With none at hand, press Get Multi30k or Run the demo.")
        config = RunConfig(
            corpus=corpus,
            valid=self.valid.spec() if self.has_valid.isChecked() else None,
            base_model=self.base.currentData(),
            settings=self.form.settings(),
            device=self._runtime.device,
            threads=self._runtime.threads,
            clean=self.doubts.clean.isChecked(),
        )
        name = Path(self.name.text().strip()).expanduser()
        folder = places.runs_folder() / name if name.name else free_folder(self._stem)
        key = self.varied.currentData()
        planned = variations(folder, config, key, self.values.text()) if key else {folder: config}
        self.starting.start(IOJob(start_runs, planned, waits))

    def _announce(self, folders: list[Path]) -> None:
        self.name.clear()
        self.varied.setCurrentIndex(0)
        self._suggest_name(self._stem)
        self.started.emit(folders)

    def _suggest_name(self, stem: str) -> None:
        self._stem = stem
        self.name.setPlaceholderText(free_folder(stem).name)

    def _show_varied(self) -> None:
        key = self.varied.currentData()
        self.values.setVisible(bool(key))
        self.form.set_varied(key)
        self.values.setText(self.form.values_to_try(key) if key else "")

    def _count_runs(self) -> None:
        runs = len(split_values(self.values.text()))
        self.start_button.setText(f"Start {runs} runs in turn" if runs > 1 else "Start training")

    def _offer_toy_corpus(self) -> None:
        if self.preset.currentText() in TOY_PRESETS and not self.corpus.first.text():
            self._generating.start(IOJob(toy_corpus, self.preset.currentText()))

    def _show_preset(self) -> None:
        preset = self.preset.currentText()
        self._summary.setText(preset_summary(preset))
        self._suggest_name(preset)
        self.form.show_settings(make_settings(preset))

    def _check(self) -> None:
        # A half-typed value is no error yet; Start names what is still wrong.
        with suppress(SettingError):
            self.schedule.show_settings(self.form.settings())

    def _follow_library(self) -> None:
        self._list_models(self.base.currentData())

    def _list_models(self, chosen: str | None) -> None:
        with silently(self.base):
            self.base.clear()
            self.base.addItem("Random weights", None)
            for info in self._library.models:
                if info.card.translates:
                    self.base.addItem(f"Fine-tune {info.card.name}", info.model)
            if chosen and self.base.findData(chosen) < 0:  # such as a checkpoint that an earlier run started from
                self.base.addItem(f"Fine-tune {chosen}", chosen)
            self.base.setCurrentIndex(max(0, self.base.findData(chosen)))

    def _choose_base(self) -> None:
        fine_tunes = self.base.currentData() is not None
        self.form.set_fine_tuning(fine_tunes)
        chosen = (info.card for info in self._library.models if info.model == self.base.currentData())
        if fine_tunes:
            self.preset.setCurrentText("lora" if any(card.config.decoder_only for card in chosen) else "finetune")
        elif self.preset.currentText() in ("finetune", "lora"):
            self.preset.setCurrentText(self._usual_preset)

    def _take_from_opus(self, spec: CorpusSpec) -> None:
        self.corpus.set_spec(spec)
        self.has_valid.setChecked(False)

    def _show_valid(self) -> None:
        self.valid.setVisible(self.has_valid.isChecked())

    def _take_multi30k(self, splits: dict[str, CorpusSpec]) -> None:
        self.corpus.set_spec(splits["train"])
        self.valid.set_spec(splits["val"])
        self.has_valid.setChecked(True)


def free_folder(stem: str) -> Path:
    """Its name also begins no other run's, as those of a comparison begin with theirs."""
    taken = [f"{folder.name}-" for folder in places.runs_folder().glob("*")]
    names = (f"{stem}-{number}" for number in count(1))
    return places.runs_folder() / next(name for name in names if not any(t.startswith(f"{name}-") for t in taken))


def start_runs(planned: dict[Path, RunConfig], waits: bool, progress: Progress) -> list[Path]:
    ahead = list(map(Run, places.known_runs())) if waits else []
    runs = create_runs(planned, progress)
    for run in reversed(runs):  # the newest is listed first
        places.remember_run(run.folder)
    if waits or len(runs) > 1:
        enqueue(runs, after=ahead)
    else:
        launch(runs[0])
    return [run.folder for run in runs]


def toy_corpus(preset: str, progress: Progress) -> CorpusSpec:
    return write_toy_corpus(places.corpora_folder(), preset)


def start_demo(runtime: Runtime, preset: str, progress: Progress) -> list[Path]:
    settings = make_settings(preset)
    config = RunConfig(
        corpus=toy_corpus(preset, progress), settings=settings, device=runtime.device, threads=runtime.threads
    )
    if preset == "attention":
        planned = variations(free_folder(ATTENTION_DEMO), config, "attention", "luong, none")
        return start_runs(planned, False, progress)
    return start_runs({free_folder(preset): config}, False, progress)
