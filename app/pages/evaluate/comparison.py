"""Two of an evaluation's systems side by side: sentence by sentence, and how they differ overall."""

from collections.abc import Sequence

from PySide6.QtCore import Qt, Signal
from PySide6.QtGui import QShowEvent
from PySide6.QtWidgets import QPlainTextEdit, QSpinBox, QWidget

from app.state.bridge import Bridge, Task
from app.widgets.notices import Activity
from app.widgets.parts import STRETCH, column, combo_box, explained, label, readout, row
from app.widgets.tables import Column, Table
from engine.evaluation.differences import CLEAR_GAP, Differences
from engine.evaluation.report import Evaluation
from engine.service.worker import IOJob

_RISING = Qt.SortOrder.AscendingOrder
_FALLING = Qt.SortOrder.DescendingOrder
_OPENING = "Enter or a double click opens a translation on the Translate page."
_NGRAM_COLUMNS = (
    Column("System"),
    Column("n", "d", "The n-grams' length."),
    Column(
        "Precision", "s", "A test set's BLEU adds up these counts over all its sentences, and is no mean of theirs."
    ),
    Column("In a reference", stretches=True),
    Column("In none, or too often", stretches=True),
)
_INVITATION = "Score two systems to see how they differ."
_MEASURES = (
    "Word accuracy is the F-measure of the words that the references have so often: a system is usually weakest on "
    "rare ones. The checks are those of the Translate page, here by the texts alone."
)
_INTERVAL = "The gap's 95% confidence interval, from 1,000 resamples of the sentences."
_NGRAMS = "Runs of 1 to 4 words that it wrote where the reference has them, with how often each system did."


def letter(place: int) -> str:
    """A system's short name in the tables."""
    return chr(ord("A") + place) if place < 26 else str(place + 1)


def lettered(evaluation: Evaluation) -> list[str]:
    return [f"{letter(place)}: {name}" for place, name in enumerate(evaluation.names)]


class Pairing(QWidget):
    """It shows only when there is a choice."""

    changed = Signal()

    def __init__(self) -> None:
        super().__init__()
        self.evaluation: Evaluation | None = None
        self.first = combo_box("First system", "The system to show.")
        self.second = combo_box("Second system", "The system to compare it with.")
        self.setLayout(row(label("Show"), self.first, label("against"), self.second, STRETCH))
        for box in (self.first, self.second):
            box.setSizeAdjustPolicy(box.SizeAdjustPolicy.AdjustToContents)
            box.setMaximumWidth(260)
            box.activated.connect(self.changed)
        self.hide()

    @property
    def chosen(self) -> list[int]:
        """One place in `evaluation.everyone`, or two different ones."""
        return list(dict.fromkeys((self.first.currentIndex(), self.second.currentIndex())))

    def show_evaluation(self, evaluation: Evaluation) -> None:
        """It starts with the two of the first verdict, so that each gap has the verdict's sign."""
        self.evaluation = evaluation
        names = lettered(evaluation)
        pair = next(iter(evaluation.pairings()), (0, 0))
        for place, box in zip(pair, (self.first, self.second), strict=True):
            box.clear()
            box.addItems(names)
            box.setCurrentIndex(place)
        self.setVisible(len(names) > 2)
        self.changed.emit()


class Sentences(QWidget):
    opened = Signal(int, int)  # the sentence, and the system

    def __init__(self, pairing: Pairing) -> None:
        super().__init__()
        self._pairing = pairing
        self._orders: dict[str, tuple[int, Qt.SortOrder]] = {}
        self._second_systems_column = 0
        self.order = combo_box("Order", "Which sentences come first, by chrF. A click on any heading also sorts.")
        self.order.setSizeAdjustPolicy(self.order.SizeAdjustPolicy.AdjustToContents)
        self.order.addItem("by line")
        self.table = Table(
            "Sentences",
            [Column("Source", stretches=True)],
            "Each sentence appears here with its scores.",
            sortable=True,
        )
        self.table.setWordWrap(True)
        self.table.verticalHeader().setDefaultSectionSize(2 * self.fontMetrics().lineSpacing() + 8)
        self.whole = explained(
            QPlainTextEdit(readOnly=True, tabChangesFocus=True, placeholderText="Select a sentence to read it whole."),
            "The selected sentence",
        )
        self.whole.setFixedHeight(84)
        self._hint = readout()
        self.setLayout(column(row(label("Order"), self.order, (self._hint, 1)), (self.table, 1), self.whole))
        pairing.changed.connect(self._list)
        self.order.activated.connect(self._sort)
        self.table.picked.connect(self._read)
        self.table.opened.connect(self._open)

    def _list(self) -> None:
        evaluation = self._pairing.evaluation
        assert evaluation is not None
        chosen = self._pairing.chosen
        lines = range(len(evaluation.sources))
        columns: list[tuple[Column, Sequence[object]]] = [(Column("Line", "d"), [line + 1 for line in lines])]
        if any(evaluation.sources):
            columns.append((Column("Source", stretches=True), evaluation.sources))
        columns.append((Column("Reference", stretches=True), evaluation.references))
        self._orders = {"by line": (-1, _RISING)}
        for place in chosen:
            system = evaluation.everyone[place]
            self._second_systems_column = len(columns)
            columns.append((Column(letter(place), stretches=True), system.translations))
            self._orders[f"{letter(place)}'s worst first"] = len(columns), _RISING
            columns.append((Column(f"chrF {letter(place)}", ".1f"), system.sentence_chrf))
        if len(chosen) == 2:
            first, second = map(letter, chosen)
            self._orders[f"where {first} wins most"] = len(columns), _RISING
            self._orders[f"where {second} wins most"] = len(columns), _FALLING
            scores = zip(*(evaluation.everyone[place].sentence_chrf for place in chosen), strict=True)
            gap = Column(f"{second} − {first}", "+.1f", "The difference in chrF.")
            columns.append((gap, [after - before for before, after in scores]))
        if seen := {line for place in chosen for line in evaluation.everyone[place].trained_on}:
            trained_on = Column("Seen", tip="Whether the source is in a shown system's training data.")
            columns.append((trained_on, ["yes" * (line in seen) for line in lines]))
        self.table.set_rows(list(zip(*(cells for _, cells in columns), strict=True)), [each for each, _ in columns])
        kept = self.order.currentText()
        self.order.clear()
        self.order.addItems(list(self._orders))
        self.order.setCurrentText(kept)
        self._sort()
        self._hint.setText(_OPENING if any(evaluation.sources) else "")
        self.whole.clear()

    def _sort(self) -> None:
        if order := self._orders.get(self.order.currentText()):
            self.table.sortByColumn(*order)
            self.table.scrollToTop()

    def _read(self, line: int) -> None:
        evaluation = self._pairing.evaluation
        assert evaluation is not None
        texts = [f"Source: {evaluation.sources[line]}"] if any(evaluation.sources) else []
        texts += (f"Reference: {each[line]}" for each in (evaluation.references, *evaluation.more_references))
        texts += (f"{letter(place)}: {evaluation.everyone[place].translations[line]}" for place in self._pairing.chosen)
        self.whole.setPlainText("\n".join(texts))

    def _open(self, line: int) -> None:
        """With the system whose column is current. Without a source, the Translate page has nothing to show."""
        assert self._pairing.evaluation is not None
        in_second = self.table.currentIndex().column() >= self._second_systems_column
        if self._pairing.evaluation.sources[line]:
            self.opened.emit(line, self._pairing.chosen[-1 if in_second else 0])


class SentenceBleuView(QWidget):
    """BLEU worked out on the sentence that was last selected: its matched n-grams, and the brevity penalty."""

    def __init__(self, pairing: Pairing) -> None:
        super().__init__()
        self._pairing = pairing
        self.line = explained(QSpinBox(minimum=1, maximum=1), "Line", "It follows the selection under Sentences.")
        self.reference = label(wrap=True)
        self.working = label(wrap=True)
        self.table = Table("N-grams", _NGRAM_COLUMNS, "Score a system to see how a sentence's BLEU comes about.")
        self.table.wrap_rows()
        self.setLayout(column(row(label("Line"), self.line, (self.reference, 1)), self.working, (self.table, 1)))
        self.line.valueChanged.connect(self._work_out)
        pairing.changed.connect(self._work_out)

    def show_line(self, line: int) -> None:
        self.line.setValue(line + 1)

    def _work_out(self) -> None:
        if not (evaluation := self._pairing.evaluation):
            return
        self.line.setMaximum(len(evaluation.references))
        line = self.line.value() - 1
        rows, workings = [], []
        for place in self._pairing.chosen:
            found = evaluation.sentence_bleu(line, place)
            shares = []
            for order, (matched, unmatched) in enumerate(zip(found.matched, found.unmatched, strict=True), 1):
                if matched or unmatched:
                    shares.append(f"{len(matched)}/{len(matched) + len(unmatched)}")
                    rows.append((letter(place), order, shares[-1], " | ".join(matched), " | ".join(unmatched)))
            smoothing = ", each 0 raised a little" * (any(found.matched) and not all(found.matched[: len(shares)]))
            workings.append(
                f"{letter(place)}: {evaluation.everyone[place].translations[line][:400]}\n"
                f"    BLEU {found.score:.1f} = 100 × brevity penalty {found.brevity_penalty:.3f} "
                f"({found.length} tokens against {found.reference_length}) "
                f"× the geometric mean of {', '.join(shares) or 'nothing'}{smoothing}."
            )
        self.reference.setText(f"Reference: {evaluation.references[line][:400]}")
        self.working.setText("\n".join(workings))
        self.table.set_rows(rows)


class DifferencesView(QWidget):
    """They are worked out when they are first looked at."""

    def __init__(self, bridge: Bridge, pairing: Pairing) -> None:
        super().__init__()
        self._pairing = pairing
        self._is_stale = False
        self.finding = Task[Differences](bridge)
        self.figures = Table("Figures of both systems", [Column("Measure", stretches=True)], _INVITATION)
        self.first_ngrams, self.second_ngrams = (
            Table(f"N-grams of the {which} system", [Column("Right more often", tip=_NGRAMS, stretches=True)])
            for which in ("first", "second")
        )
        self.key = readout()
        figures = column((self.figures, 1), self.key, spacing=2)
        tables = row((figures, 3), (column(self.first_ngrams, self.second_ngrams), 2))
        self.setLayout(column(Activity(self.finding), (tables, 1)))
        self.finding.on_done(self._show)
        pairing.changed.connect(self._forget)

    def showEvent(self, event: QShowEvent) -> None:
        self._is_stale |= not (self.figures.rows or self.finding.busy)  # as after a cancel
        self._find()

    def _forget(self) -> None:
        self.finding.cancel()
        for table in (self.figures, self.first_ngrams, self.second_ngrams):
            table.placeholder = ""
            table.set_rows([])
        if len(self._pairing.chosen) < 2:
            self.figures.placeholder = _INVITATION
        self.key.clear()
        self._is_stale = True
        if self.isVisible():
            self._find()

    def _find(self) -> None:
        evaluation = self._pairing.evaluation
        if self._is_stale and evaluation and len(self._pairing.chosen) == 2:
            self._is_stale = False
            first, second = self._pairing.chosen
            self.finding.start(IOJob(evaluation.differences, first, second))

    def _show(self, found: Differences) -> None:
        first, second = map(letter, self._pairing.chosen)
        rows = []
        for title, group in found.groups().items():
            rows.append((title, "", "", "", "", ""))
            rows += [(f"    {each.measure}", *each.cells(), "*" * each.is_clear) for each in group]
        numbers = [Column(title, "s") for title in (first, second, f"{second} − {first}")]
        interval = Column("95% interval", "s", _INTERVAL), Column("", tip=CLEAR_GAP)
        self.figures.set_rows(rows, [Column("Measure", tip=_MEASURES, stretches=True), *numbers, *interval])
        self.key.setText(CLEAR_GAP)
        for table, own, ngrams in (
            (self.first_ngrams, first, found.first_ngrams),
            (self.second_ngrams, second, found.second_ngrams),
        ):
            ngram = Column(f"Right more often in {own}", tip=_NGRAMS, stretches=True)
            table.placeholder = "None."
            table.set_rows(
                [(each.text, each.first, each.second) for each in ngrams],
                [ngram, Column(first, ",d"), Column(second, ",d")],
            )
