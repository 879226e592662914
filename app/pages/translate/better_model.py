"""Says when the starter is out of its depth, and gets a better model in one click."""

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QFrame, QProgressBar

from app.state.checks import Checks
from app.state.document import DocumentState
from app.state.library import Library
from app.state.model import ModelState
from app.widgets.notices import in_banner
from app.widgets.parts import button, explained, label, row
from engine.service.worker import Progressed
from engine.store.catalogue import catalogue
from engine.store.locate import STARTER_NAME
from engine.system.errors import Failure
from engine.translation.checking.depth import is_out_of_depth

BETTER_MODEL = "google-t5/t5-small"
_NAME = BETTER_MODEL.partition("/")[2]
_SEGMENTS_JUDGED = 200
_OFFER = "This text is beyond the starter model, which only knows short, everyday sentences. Expect mistakes."


class BetterModel(QFrame):
    """Once shown it stays, so that it doesn't come and go with each keystroke."""

    explained = Signal()  # a failure, which needs no second notice

    def __init__(self, model: ModelState, document: DocumentState, checks: Checks, library: Library) -> None:
        super().__init__()
        self.setProperty("role", "warning")
        self._model = model
        self._document = document
        self._checks = checks
        self._library = library
        self._is_declined = False
        self._is_getting = False
        self.message = label(_OFFER, wrap=True)
        self.get = button(
            "Get a better model", self._get, "It is downloaded once, and then works offline.", primary=True
        )
        self._decline = button("Not now", self._dismiss, "The Models page has it too.")
        self.bar = explained(QProgressBar(textVisible=False, maximum=1000), "Download")
        self.bar.setFixedWidth(160)
        self.bar.hide()
        self.setLayout(in_banner(row((self.message, 1), self.bar, self.get, self._decline)))
        self.hide()
        checks.changed.connect(self._judge)
        library.changed.connect(self._name_offer)
        model.changed.connect(self._reset)
        model.loading_ended.connect(self._end)
        for task in (model.fetching, model.loading):
            task.on_progress(self._advance)
            task.on_failed(self._fail)

    def _judge(self) -> None:
        document = self._document
        is_starter = self._model.current is not None and self._model.current.choice.models == (STARTER_NAME,)
        if not (is_starter and (document.text.strip() or self._is_getting)):
            self._reset()
        elif self.isHidden() and not (self._is_declined or self._checks.busy or document.busy):
            self._name_offer()
            found = filter(None, map(document.drafts.whole, document.work.segments[:_SEGMENTS_JUDGED]))
            self.setVisible(is_out_of_depth([each.candidates[0] for whole in found for each in whole.sentences]))

    def _name_offer(self) -> None:
        is_here = any(info.model == BETTER_MODEL for info in self._library.models)
        self.get.setText(f"Use {_NAME}" if is_here else f"Get {_NAME} ({catalogue()[BETTER_MODEL].megabytes} MB)")

    def _get(self) -> None:
        self._is_getting = True
        self.get.setEnabled(False)
        self.message.setText(f"Getting {_NAME}. The starter goes on translating meanwhile.")
        self._model.open(BETTER_MODEL)

    def _advance(self, report: Progressed) -> None:
        if self._is_getting:
            self.bar.setMaximum(1000 if report.total else 0)
            self.bar.setValue(round(1000 * report.done / report.total) if report.total else 0)
            self.bar.show()

    def _fail(self, failure: Failure) -> None:
        if self._is_getting:
            self._end()
            self.message.setText(f"Getting {_NAME} failed, and the starter is still in use. {failure.message}")
            self.explained.emit()

    def _end(self) -> None:
        if self._is_getting:
            self._is_getting = False
            self.message.setText(_OFFER)
        self.get.setEnabled(True)
        self.bar.hide()

    def _reset(self) -> None:
        self._end()
        self.message.setText(_OFFER)
        self.hide()

    def _dismiss(self) -> None:
        self._is_declined = True
        self.hide()
