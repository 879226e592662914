"""Scores and verdicts, above a tab for each closer look."""

from itertools import groupby

import numpy as np
from PySide6.QtCore import Qt
from PySide6.QtWidgets import QPlainTextEdit, QTabWidget, QWidget

from app.drawings.curves import Plot, Series
from app.drawings.exporter import TABLE, FigureExporter
from app.pages.evaluate.comparison import DifferencesView, Pairing, SentenceBleuView, Sentences, lettered
from app.state.bridge import Bridge
from app.widgets.notices import Notice
from app.widgets.parts import Yielding, button, column, explained, label, panel, readout, row, tooltip
from app.widgets.tables import Column, Table
from engine.evaluation.report import Evaluation, as_lines
from engine.evaluation.scores import Interval, LengthBand
from engine.evaluation.sweep_report import Sweep
from engine.evaluation.system import System

_INTERVAL = "Half the width of its 95% confidence interval, from 1,000 resamples of the sentences."
_COLUMNS = (
    Column("System", stretches=True),
    Column("Direction"),
    Column("BLEU", ".2f", "The geometric mean of the four precisions, times the brevity penalty."),
    Column("±", ".1f", _INTERVAL),
    Column("chrF", ".2f", "The overlap of character n-grams. It gives credit for nearly right words."),
    Column("±", ".1f", _INTERVAL),
    Column("1- to 4-grams", tip="The percentage of its word n-grams that the reference has too."),
    Column("Brevity", ".3f", "The brevity penalty: below 1 if the translations are shorter than the references."),
    Column("Length", ".3f", "The translations' length over the references'."),
    Column(
        "Errors",
        "s",
        "Search errors / model errors. In a search error, the model scores the reference above what the search "
        "found, so a wider beam could help. In a model error it prefers its own translation, and no search can help.",
    ),
    Column("Time", ".1f", "The seconds it took to translate."),
)


class Results(QWidget):
    def __init__(self, bridge: Bridge) -> None:
        super().__init__()
        self.scores = Table("Scores", _COLUMNS, "Tick systems, choose a test set, and press Evaluate.")
        self.verdict = Notice("info")
        self.warnings = Notice("warning")
        self._signatures = label(role="muted", wrap=True)
        self._signatures.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
        self._signatures.hide()
        self.pairing = Pairing()
        self.sentences = Sentences(self.pairing)
        self.sentence_bleu = SentenceBleuView(self.pairing)
        self.sentences.table.picked.connect(self.sentence_bleu.show_line)
        self.differences = DifferencesView(bridge, self.pairing)
        self.by_length = Plot("BLEU by source length", "length", ".1f", y_name="BLEU")
        self.by_length.view.setLimits(minYRange=1)
        self.sweep = SweepView(bridge)
        self.record = explained(
            QPlainTextEdit(readOnly=True, tabChangesFocus=True),
            "Record",
            "Every export holds this too.",
        )
        self.record.setPlaceholderText("All that it takes to repeat a result appears here.")
        self.tabs = QTabWidget()
        for view, name in (
            (self.sentences, "Sentences"),
            (self.differences, "Differences"),
            (self.sentence_bleu, "A sentence's BLEU"),
            (self.by_length, "By length"),
            (self.sweep, "Beam and alpha"),
            (self.record, "Record"),
        ):
            layout = column(view)
            layout.setContentsMargins(0, 6, 0, 0)
            self.tabs.addTab(panel(layout), name)
        self._fit_scores(2)
        above = self.scores, self._signatures, self.warnings, self.verdict, self.pairing
        self.setLayout(column(*above, (Yielding(self.tabs, 270), 1)))

    def show_evaluation(self, evaluation: Evaluation) -> None:
        names = lettered(evaluation)
        self.scores.set_rows([(name, *_cells(each)) for name, each in zip(names, evaluation.everyone, strict=True)])
        self._fit_scores(len(names))
        scores = evaluation.systems[0].scores
        self._signatures.setText(f"BLEU: {scores.bleu_signature}   chrF: {scores.chrf_signature}")
        self._signatures.show()
        verdicts = [evaluation.verdict(*pair) for pair in evaluation.pairings()]
        self.warnings.say("\n".join([*(each.text for each in verdicts if each.is_setback), *evaluation.warnings]))
        self.verdict.say("\n".join(each.text for each in verdicts if not each.is_setback))
        self.pairing.show_evaluation(evaluation)
        measured = "source" if any(evaluation.sources) else "reference"
        self.by_length.set_title(f"BLEU by {measured} length, in {evaluation.length_unit}")
        self.by_length.show_series(
            [_curve(name, evaluation.everyone[place].by_length, place) for place, name in enumerate(names)]
        )
        self.record.setPlainText(as_lines(evaluation.record()).replace("\n", "\n\n"))

    def show_sweep(self, sweep: Sweep) -> None:
        self.sweep.show_sweep(sweep)
        self._turn_to(self.sweep)

    def show_sentence_bleu(self) -> None:
        self._turn_to(self.sentence_bleu)

    def _turn_to(self, view: QWidget) -> None:
        self.tabs.setCurrentIndex(self.tabs.indexOf(view.parentWidget() or view))

    def _fit_scores(self, rows: int) -> None:
        self.scores.setFixedHeight(34 + min(max(rows, 1), 6) * self.scores.verticalHeader().defaultSectionSize())


def _cells(system: System) -> tuple[object, ...]:
    scores = system.scores
    return (
        system.setup.direction,
        scores.bleu,
        _reach(system.bleu_interval),
        scores.chrf,
        _reach(system.chrf_interval),
        "/".join(f"{each:.1f}" for each in scores.precisions),
        scores.brevity_penalty,
        scores.length_ratio,
        "" if system.search_errors is None else f"{system.search_errors:,} / {system.model_errors:,}",
        system.seconds if system.setup.models else None,
    )


def _reach(interval: Interval) -> float:
    return (interval.high - interval.low) / 2


def _curve(name: str, bands: tuple[LengthBand, ...], place: int) -> Series:
    middles = np.array([(band.shortest + band.longest) / 2 for band in bands])
    notes = [] if place else [band.span for band in bands]
    return Series(name, middles, np.array([band.bleu for band in bands]), place, marked=True, notes=notes)


class SweepView(QWidget):
    def __init__(self, bridge: Bridge) -> None:
        super().__init__()
        self._sweep: Sweep | None = None
        self.plot = Plot("Quality by beam width: press Sweep to fill this", "beam width", ".2f", y_name="BLEU")
        self.plot.set_legend_corner(bottom=True)
        self.plot.view.setDefaultPadding(0.07)  # room for the times
        self.plot.view.setLimits(minYRange=1)  # or equal scores would be told apart in their twelfth digit
        self.caption = readout()
        self.exporter = FigureExporter(bridge)
        self.export_button = button("Export sweep…", self._export, "Save every point, as CSV or JSON.")
        self.export_button.setEnabled(False)
        self.setLayout(column(row((self.caption, 1), self.export_button), self.exporter, (self.plot, 1)))

    def show_sweep(self, sweep: Sweep) -> None:
        self._sweep = sweep
        series = []
        for colour, (alpha, group) in enumerate(groupby(sweep, lambda point: point.alpha)):
            own = list(group)
            beams, bleu = np.array([(point.beam, point.bleu) for point in own]).T
            seconds = (
                []
                if colour
                else [f"{point.seconds:.2g} s" if point.seconds < 10 else f"{point.seconds:.0f} s" for point in own]
            )
            series.append(Series(f"alpha {alpha:g}", beams, bleu, colour, marked=True, notes=seconds))
        self.plot.set_title("Quality by beam width, with the time that each width took")
        self.plot.show_series(series)
        facts = sweep.setup.facts()
        test_set = f"on {sweep.test_set.name}, {sweep.test_set.size()}"
        self.caption.setText(f"{sweep.model}, {facts['direction']}, {test_set}, {facts['precision']}")
        self.caption.setToolTip(tooltip(as_lines(sweep.record())))
        self.export_button.setEnabled(True)

    def _export(self) -> None:
        if self._sweep is not None:
            self.exporter.ask("sweep", TABLE | {".json": "JSON"}, self._sweep.save)
