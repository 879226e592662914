"""The way from the starter to a real model: at the first launch, and when the starter is out of its depth."""

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QFrame, QProgressBar, QWidget

from app.state.checks import Checks
from app.state.document import DocumentState
from app.state.library import Library
from app.state.model import ModelState
from app.widgets.notices import in_banner, in_window_terms
from app.widgets.parts import STRETCH, button, column, combo_box, explained, label, row, tooltip
from engine.service.worker import Progressed
from engine.store.catalogue import Offer, known_languages, offers, recommended
from engine.store.locate import STARTER_NAME
from engine.system.errors import Failure
from engine.translation.checking.depth import is_out_of_depth
from engine.translation.tasks import TRANSLATING

_SEGMENTS_JUDGED = 200
_WELCOME = "Choose your languages, and a model. Meanwhile the starter puts short English sentences into German."
_OUT_OF_DEPTH = "This text is beyond the starter model, which only knows short, everyday sentences. Expect mistakes."
_NONE = "Beamscope knows no model for this pair that fits this computer."


class Recommendation(QWidget):
    """One recommended model."""

    chosen = Signal(object)

    def __init__(self, primary: bool = False) -> None:
        super().__init__()
        self.offer: Offer | None = None
        self.get = button("Get a model", lambda: self.chosen.emit(self.offer), primary=primary)
        self.facts = label(wrap=True)
        self.setLayout(row(self.get, (self.facts, 1)))
        self.hide()

    def show_offer(self, offer: Offer | None, merit: str) -> None:
        self.offer = offer
        self.setVisible(offer is not None)
        if offer:
            self.get.setText(f"{'Use' if offer.is_installed else 'Get'} {offer.name.rpartition('/')[2]}")
            self.facts.setText(f"{merit}: {offer.facts}")
            self.setToolTip(tooltip(offer.about))


class BetterModel(QFrame):
    """Once shown it stays, so that it doesn't come and go with each keystroke."""

    explained = Signal()  # a failure, which needs no second notice
    chosen = Signal()
    answered = Signal()  # with another model, or Not now
    more_requested = Signal(str, str)  # the languages

    def __init__(self, model: ModelState, document: DocumentState, checks: Checks, library: Library) -> None:
        super().__init__()
        self._model = model
        self._document = document
        self._checks = checks
        self._library = library
        self._reason = ""  # why it shows
        self._is_declined = False
        self._getting = ""
        self.message = label(wrap=True)
        self.source = combo_box("From", "The language that you translate from.", {"en": "English"})
        self.target = combo_box("Into", "The language that you translate into.", {"de": "German"})
        self.bar = explained(QProgressBar(textVisible=False, maximum=1000), "Download")
        self.bar.setFixedWidth(160)
        self.bar.hide()
        self.more = button("All models…", self._ask_for_more, "Every model for these languages.")
        self.decline = button("Not now", self._dismiss, "Other languages, in the top bar, offers them too.")
        self.picks = Recommendation(primary=True), Recommendation(), Recommendation()
        self.none = label()  # it also holds the row's place until the offers are known
        self.none.setMinimumHeight(2 * self.fontMetrics().lineSpacing())
        languages = self.source, label("→"), self.target
        first = row(*languages, (self.message, 1), self.bar, self.more, self.decline, spacing=8)
        second = row(*zip(self.picks, (10, 12, 8), strict=True), self.none, STRETCH, spacing=8)
        self.setLayout(in_banner(column(first, second)))
        self.hide()
        for box in (self.source, self.target):
            box.setSizeAdjustPolicy(box.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
            box.setMinimumContentsLength(11)
            box.setMaxVisibleItems(20)
            box.activated.connect(self._offer)
        for pick in self.picks:
            pick.chosen.connect(self._get)
        checks.changed.connect(self._judge)
        library.changed.connect(self._offer)
        model.changed.connect(self._follow_model)
        model.loading_ended.connect(self._end)
        for task in (model.fetching, model.loading):
            task.on_progress(self._advance)
            task.on_failed(self._fail)

    def welcome(self) -> None:
        self._show(_WELCOME, "info")

    @property
    def _is_starter(self) -> bool:
        return self._model.current is not None and self._model.current.choice.models == (STARTER_NAME,)

    def _show(self, reason: str, role: str = "warning") -> None:
        self._reason = reason
        self.message.setText(reason)
        self.setProperty("role", role)
        self.style().polish(self)
        self.setVisible(bool(reason))
        self._offer()

    def _judge(self) -> None:
        document = self._document
        if not self._is_starter or self._getting:
            return
        if not document.text.strip():
            if self._reason == _OUT_OF_DEPTH:
                self._show("")
        elif self._reason != _OUT_OF_DEPTH and not (self._is_declined or self._checks.busy or document.busy):
            found = filter(None, map(document.drafts.whole, document.work.segments[:_SEGMENTS_JUDGED]))
            if is_out_of_depth([each.candidates[0] for whole in found for each in whole.sentences]):
                self._show(_OUT_OF_DEPTH)

    def _follow_model(self) -> None:
        if not self._is_starter:
            self.answered.emit()
            self._show("")
        self._offer()

    def _offer(self) -> None:
        """Not before a model is open: the languages' names would slow the launch, and the GPU is yet unknown."""
        if not (self._reason and self._model.current):
            return
        if self.source.count() == 1:
            for box in (self.source, self.target):
                tag = box.currentData()
                box.clear()
                for each, name in known_languages([]).items():
                    box.addItem(name, each)
                box.setCurrentIndex(box.findData(tag))
        pair = self.source.currentData(), self.target.currentData()
        ranked = offers(*pair, self._library.models, self._model.computer)
        ranked = [each for each in ranked if each.fit and each.is_for_the_pair and each.model != STARTER_NAME]
        quick, best = recommended(ranked)
        here = next((each for each in ranked if each.is_installed), None)
        first, second, third = self.picks
        first.show_offer(quick, "best at typing speed")
        second.show_offer(None if best is quick else best, "best that fits")
        third.show_offer(None if here in (quick, best) else here, "works offline")
        self.none.setText("" if best else _NONE if pair[0] != pair[1] else "Choose two different languages.")

    def _get(self, offer: Offer) -> None:
        self._getting = offer.name
        self._enable(False)
        self.message.setText(f"Getting {offer.name}. The starter goes on translating meanwhile.")
        source, target = self.source.currentData(), self.target.currentData()
        self._model.open(offer.model, language=target, source=source, task=TRANSLATING, via=offer.via)
        self.chosen.emit()

    def _enable(self, enabled: bool) -> None:
        for part in (*self.picks, self.source, self.target):
            part.setEnabled(enabled)

    def _advance(self, report: Progressed) -> None:
        if self._getting:
            self.bar.setMaximum(1000 if report.total else 0)
            self.bar.setValue(round(1000 * report.done / report.total) if report.total else 0)
            self.bar.show()

    def _fail(self, failure: Failure) -> None:
        if self._getting:
            self._end()
            self.message.setText(f"The starter is still in use. {in_window_terms(failure.message)}")
            self.explained.emit()

    def _end(self) -> None:
        if self._getting:
            self._getting = ""
            self.message.setText(self._reason)
        self._enable(True)
        self.bar.hide()

    def _ask_for_more(self) -> None:
        self.more_requested.emit(self.source.currentData(), self.target.currentData())

    def _dismiss(self) -> None:
        """Who waves the welcome away is still told of a text that the starter can't do."""
        self._is_declined = self._reason == _OUT_OF_DEPTH
        self.answered.emit()
        self._show("")
