"""Beside a new run's corpus: what is doubtful in it, and fetching one from OPUS."""

from itertools import islice

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QDialog, QWidget

from app import places
from app.state.bridge import Bridge, Task
from app.widgets.files import attempt
from app.widgets.notices import Activity
from app.widgets.parts import STRETCH, button, check_box, column, label, line_edit, row, tooltip
from app.widgets.tables import Column, Table
from engine.corpora.cleaning import screened
from engine.corpora.downloads import OpusCorpus, download_opus, list_opus, opus_licence
from engine.corpora.reading import CorpusReport, CorpusSpec, parse_two
from engine.corpora.spec import Pair
from engine.service.worker import IOJob
from engine.system.errors import InputError
from engine.system.progress import Progress

_SCREENED = 40_000  # pairs. The run itself screens them all
_EXAMPLE_COLUMNS = (
    Column("Doubt"),
    Column("Pairs", ",d"),
    Column("Source", stretches=True),
    Column("Target", stretches=True),
)
_OPUS_COLUMNS = (
    Column("Corpus", stretches=True),
    Column("Languages", tip="As the corpus names them."),
    Column("Version"),
    Column("Pairs", ",d"),
    Column("MB", ",.1f"),
)


class Doubts(QWidget):
    """It shows once there is something to drop."""

    def __init__(self, bridge: Bridge) -> None:
        super().__init__()
        self._report = CorpusReport()
        self.screening = Task[CorpusReport](bridge)
        self.clean = check_box("Drop the doubtful pairs", lambda: None, "")
        self.examples = button("Examples…", self._show_examples, "See what is doubtful, and why.")
        self.setLayout(row(self.clean, self.examples, STRETCH))
        self.screening.on_done(self._show)
        self.hide()

    def show_corpus(self, spec: CorpusSpec | None) -> None:
        self.screening.cancel()
        self._show(CorpusReport())
        if spec:  # the picker tells of any failure
            self.screening.start(IOJob(_screened, spec))

    def _show(self, report: CorpusReport) -> None:
        self._report = report
        count = report.doubtful.total()
        among = f", of the first {_SCREENED:,}" * (report.kept >= _SCREENED)
        self.clean.setText(f"Drop {f'{count:,}' if count else 'any'} doubtful pair{'s' * (count != 1)}{among}")
        self.clean.setToolTip(tooltip(", ".join(f"{each:,} {doubt}" for doubt, each in report.doubtful.most_common())))
        self.examples.setVisible(bool(count))
        self.setVisible(bool(count) or self.clean.isChecked())

    def _show_examples(self) -> None:
        self.table = Table("Doubtful pairs", _EXAMPLE_COLUMNS)
        self.table.wrap_rows()
        self.table.set_rows(
            [
                (*((doubt, count) if place == 0 else ("", None)), *pair)
                for doubt, count in self._report.doubtful.most_common()
                for place, pair in enumerate(self._report.examples[doubt])
            ]
        )
        dialog = QDialog(self)
        dialog.setWindowTitle("Doubtful pairs")
        dialog.setLayout(column((self.table, 1), row(STRETCH, button("Close", dialog.close)), margin=12))
        dialog.finished.connect(dialog.deleteLater)
        dialog.resize(860, 520)
        dialog.open()


def _screened(spec: CorpusSpec, progress: Progress) -> CorpusReport:
    report = CorpusReport()
    for count, _ in enumerate(islice(screened(spec, report), _SCREENED)):
        if count % 500 == 0:
            progress("Screening", count, 0)
    return report


class OpusDialog(QDialog):
    """Nothing is asked of OPUS until Search is pressed."""

    downloaded = Signal(object)  # a CorpusSpec

    def __init__(self, bridge: Bridge, parent: QWidget) -> None:
        super().__init__(parent)
        self.setWindowTitle("Get a corpus from OPUS")
        self._pair: Pair = ("", "")
        self._listed: list[OpusCorpus] = []
        self.languages = line_edit("Languages", "e.g. en,de", "The source and the target: codes or names.")
        self.search = button("Search", self._search, "Ask opus.nlpl.eu for its corpora in these languages.")
        self.search.setDefault(True)
        self.table = Table("Corpora", _OPUS_COLUMNS, "Name two languages, and press Search.", sortable=True)
        self.licence = label(wrap=True)
        self.download = button(
            "Download", self._download, "A download that ends early goes on from there.", primary=True
        )
        self.download.setEnabled(False)
        self._listing = Task[list[OpusCorpus]](bridge)
        self._asking = Task[str](bridge)
        self._downloading = Task[CorpusSpec](bridge)
        self.activity = Activity(self._listing, self._downloading)
        asking = row(label("Languages"), (self.languages, 1), self.search)
        closing = row((self.licence, 1), button("Close", self.reject), self.download)
        self.setLayout(column(asking, (self.table, 1), self.activity, closing, spacing=10, margin=12))
        self.resize(620, 460)
        self._listing.on_done(self._list)
        self.table.picked.connect(self._pick)
        self._asking.on_done(self._show_licence)
        self._downloading.on_done(self.downloaded.emit)
        self._downloading.on_done(lambda _: self.accept())
        self.rejected.connect(self._downloading.cancel)

    def _search(self) -> None:
        attempt(self.activity.notice, self._start_search)

    def _start_search(self) -> None:
        if not (pair := parse_two("Languages", self.languages.text())):
            raise InputError("Name two languages, such as en,de.")
        self._list([])
        self._pair = pair
        self._listing.start(IOJob(list_opus, pair))

    def _list(self, listed: list[OpusCorpus]) -> None:
        self._listed = listed
        self._asking.cancel()
        self.table.set_rows(
            [(each.corpus, each.pair, each.version, each.alignment_pairs, each.megabytes) for each in listed]
        )
        self.licence.setText("Select a corpus to see its licence." if listed else "")
        self.download.setEnabled(False)

    def _pick(self, place: int) -> None:
        self.licence.setText("Asking for its licence…")
        self.download.setEnabled(False)
        self._asking.start(IOJob(opus_licence, self._listed[place]))

    def _show_licence(self, licence: str) -> None:
        self.licence.setText(f"Licence: {licence}")
        self.download.setEnabled(True)

    def _download(self) -> None:
        if self.table.selected is not None and not self._downloading.busy:
            chosen = self._listed[self.table.selected]
            self._downloading.start(IOJob(download_opus, chosen, self._pair, places.corpora_folder() / "opus"))
