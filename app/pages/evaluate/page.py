"""Which of several systems is better, whether that is more than chance, and how they differ."""

import re
from collections.abc import Iterable
from functools import partial
from pathlib import Path

from PySide6.QtCore import Signal
from PySide6.QtGui import QShowEvent
from PySide6.QtWidgets import QCheckBox, QFileDialog, QSpinBox, QWidget

from app.drawings.exporter import FigureExporter
from app.pages.evaluate.results import Results
from app.pages.evaluate.systems import Systems
from app.state.bridge import Bridge, Task
from app.state.library import Library
from app.state.model import ModelState
from app.state.runs import Runs
from app.widgets.corpus_picker import CorpusPicker
from app.widgets.files import attempt
from app.widgets.notices import Activity
from app.widgets.parts import (
    button,
    column,
    combo_box,
    explained,
    label,
    line_edit,
    panel,
    readout,
    row,
    scrolling,
    splitter,
)
from engine.corpora.spec import CorpusReport, CorpusSpec, Pair
from engine.evaluation.report import Evaluation
from engine.evaluation.scores import TOKENIZERS
from engine.evaluation.sweep_report import Sweep
from engine.evaluation.test_sets import read_test_set
from engine.service import requests
from engine.service.worker import Priority
from engine.store.locate import STARTER_NAME
from engine.system.errors import InputError
from resources import EXAMPLE_STUDY

_EXPORTS = {".html": "HTML report", ".csv": "CSV table", ".json": "JSON"}


class EvaluatePage(QWidget):
    sentence_opened = Signal(object, int, int)  # the Evaluation, the sentence and the system

    def __init__(self, model: ModelState, library: Library, runs: Runs) -> None:
        super().__init__()
        self._model = model
        self._runs = runs
        self.evaluation: Evaluation | None = None
        self.systems = Systems(model, library, runs)
        self.test_set = TestSetPicker(model.bridge)
        self.evaluating = Task[Evaluation](model.bridge, Priority.BACKGROUND)
        self.sweeping = Task[Sweep](model.bridge, Priority.BACKGROUND)
        self.activity = Activity(self.evaluating, self.sweeping)
        self.exporter = FigureExporter(model.bridge)
        self.export_button = button(
            "Export…", self._export, "Save one HTML report, or every sentence and score as CSV or JSON."
        )
        self.export_button.setEnabled(False)
        self.results = Results(model.bridge)
        self.caption = readout()
        main = column(
            row(label("Results", "title"), (self.caption, 1), self.export_button, spacing=12),
            self.activity,
            self.exporter,
            (scrolling(self.results), 1),
        )
        self.setLayout(column(splitter("evaluate", False, (scrolling(self._side()), 27), (panel(main), 73))))
        self.test_set.share_failures_with(self.activity.notice)
        self.evaluating.on_done(self._take_evaluation)
        self.sweeping.on_done(self.results.show_sweep)
        self.results.sentences.opened.connect(self._open)
        runs.listed.connect(self._list_runs)
        runs.updated.connect(self._list_runs)

    def evaluate(self) -> None:
        attempt(self.activity.notice, self._start_evaluation)

    def sweep(self) -> None:
        attempt(self.activity.notice, self._start_sweep)

    def compare_run(self, folder: Path, on_test_set: bool = False) -> None:
        self._list_runs()
        self.run.setCurrentIndex(max(0, self.run.findData(str(folder))))
        attempt(self.activity.notice, partial(self._start_comparison, folder, on_test_set))

    def show_sentence_bleu(self) -> None:
        """For the tour. With nothing scored yet, the starter translates the example pairs."""
        self.results.show_sentence_bleu()
        if not (self.evaluation or self.evaluating.busy):
            pairs = CorpusSpec(files=(EXAMPLE_STUDY,), columns=("source", "target"))
            self.evaluating.start(requests.Evaluate((requests.ModelChoice((STARTER_NAME,)),), pairs, self._scoring()))

    def show_result(self, evaluation: Evaluation, request: object = None) -> None:
        self.evaluation = evaluation
        self.results.show_evaluation(evaluation)
        self.caption.setText(_caption(evaluation, request))
        self.export_button.setEnabled(True)

    def restyle(self) -> None:
        for plot in (self.results.by_length, self.results.sweep.plot):
            plot.restyle()

    def showEvent(self, event: QShowEvent) -> None:
        self.systems.refresh()
        self._list_runs()

    def _side(self) -> QWidget:
        self.most = explained(QSpinBox(maximum=10**7, singleStep=100), "Sentences", "Score only the first so many.")
        self.most.setSpecialValueText("all")
        self.tokenizer = combo_box(
            "Tokenizer",
            "How BLEU splits words. Auto uses char for Thai and zh for Chinese; none is for tokenised text.",
            ("auto", *TOKENIZERS),
        )
        self.any_language = explained(
            QCheckBox("Any language"),
            "Any language",
            "Score output even if it is in another language than the references, which is otherwise refused.",
        )
        self.evaluate_button = button(
            "Evaluate",
            self.evaluate,
            "Score the ticked systems, each against the first. Models use the Search settings at the top.",
            primary=True,
        )
        self.sweep_button = button(
            "Sweep", self.sweep, "Try beam widths 1 to 16 with three alphas, on the first ticked model."
        )
        self.run = combo_box("Run", "A training run.")
        self.run.setSizeAdjustPolicy(self.run.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
        self.run.setPlaceholderText("No runs yet")
        self.compare_button = button(
            "Score the run",
            self._compare_chosen_run,
            "Score its last checkpoint, average and ensemble: on the test set, or else on its validation pairs.",
        )
        side = column(
            (self.systems, 1),
            label("2. Test set", "heading"),
            self.test_set,
            row(label("Sentences"), (self.most, 1), label("Tokenizer"), (self.tokenizer, 1)),
            self.any_language,
            row((self.evaluate_button, 1), self.sweep_button),
            label("Or a run's last checkpoint, average and ensemble", "muted", wrap=True),
            row((self.run, 1), self.compare_button),
            margin=10,
            spacing=8,
        )
        return panel(side, "card")

    def _start_evaluation(self) -> None:
        models = self.systems.ticked_models
        outputs = self.systems.ticked_outputs
        if not (models or outputs):
            raise InputError("Tick at least one system.")
        test_set, references = self._chosen_test_set(for_a_model=bool(models))
        self.evaluating.start(requests.Evaluate(models, test_set, self._scoring(), references, outputs))

    def _start_sweep(self) -> None:
        if not self.systems.ticked_models:
            raise InputError("Tick the model to sweep.")
        test_set, references = self._chosen_test_set(for_a_model=True)
        self.sweeping.start(requests.RunSweep(self.systems.ticked_models[0], test_set, self._scoring(), references))

    def _start_comparison(self, run: Path, on_test_set: bool) -> None:
        has_own = on_test_set and self.test_set.chosen()
        test_set, references = self._chosen_test_set(for_a_model=True) if has_own else (None, ())
        self.evaluating.start(requests.CompareRun(run, test_set, self._scoring(), references))

    def _chosen_test_set(self, for_a_model: bool) -> tuple[CorpusSpec, tuple[Path, ...]]:
        chosen = self.test_set.chosen()
        if chosen is None:
            raise InputError("Choose a test set first.")
        if for_a_model and not chosen[0].files:
            raise InputError("A model needs sources to translate. Name them as the test set, or tick only outputs.")
        return chosen

    def _scoring(self) -> requests.Scoring:
        return requests.Scoring(
            self._model.scoring_options,
            self.tokenizer.currentData(),
            self.most.value() or None,
            self._model.translates_raw,
            self._model.fast,
            self.any_language.isChecked(),
        )

    def _compare_chosen_run(self) -> None:
        self.compare_run(Path(self.run.currentData()), on_test_set=True)

    def _list_runs(self) -> None:
        """A run is offered from its first checkpoint on."""
        runs = [monitor.run for monitor in self._runs.monitors.values() if monitor.checkpoints]
        self.compare_button.setEnabled(bool(runs))
        if [str(run.folder) for run in runs] == list(map(self.run.itemData, range(self.run.count()))):
            return
        chosen = self.run.currentData()
        self.run.clear()
        for run in runs:
            self.run.addItem(run.name, str(run.folder))
        self.run.setCurrentIndex(max(0, self.run.findData(chosen)))
        self.systems.refresh()

    def _take_evaluation(self, evaluation: Evaluation) -> None:
        self.show_result(evaluation, self.evaluating.request)

    def _open(self, line: int, system: int) -> None:
        self.sentence_opened.emit(self.evaluation, line, system)

    def _export(self) -> None:
        if self.evaluation:
            self.exporter.ask("evaluation", _EXPORTS, self.evaluation.save)


def _caption(evaluation: Evaluation, request: object) -> str:
    subject = f"run {request.run.name} " if isinstance(request, requests.CompareRun) and request.test_set else ""
    caption = f"{subject}on {evaluation.test_set.name}, {evaluation.test_set.size()}"
    setup = evaluation.systems[0].setup
    facts = setup.facts()
    return ", ".join([caption, *(facts[name] for name in ("beam", "alpha", "precision") if setup.search)])


class TestSetPicker(CorpusPicker):
    def __init__(self, bridge: Bridge) -> None:
        super().__init__(bridge, "Test set", "Reference", preview=False)
        self.more = line_edit(
            "More references",
            "More references",
            "Other translations of the same lines, a file each. Put each of several names in quotes.",
        )
        browse = button("Browse…", self._browse_more)
        self.add_file_row(label("More"), self.more, browse)

    def spec(self) -> CorpusSpec | None:
        """None while there is no source, so that references alone aren't read as a corpus."""
        return super().spec() if self.first.text().strip() else None

    def chosen(self) -> tuple[CorpusSpec, tuple[Path, ...]] | None:
        """The spec, which has no files if there are only references, and the references that it lacks."""
        spec = super().spec()
        if spec is None:
            return None
        typed = self.more.text().strip()
        more = tuple(Path(name).expanduser() for name in re.findall(r'"([^"]+)"', typed) or [typed] if name)
        return (spec, more) if self.spec() else (spec.model_copy(update={"files": ()}), (*spec.files, *more))

    @staticmethod
    def pairs_of(spec: CorpusSpec, report: CorpusReport) -> Iterable[Pair]:
        return read_test_set(spec, report=report)

    def _browse_more(self) -> None:
        if files := QFileDialog.getOpenFileNames(self, "Choose further references")[0]:
            self.more.setText(" ".join(f'"{file}"' for file in files))
