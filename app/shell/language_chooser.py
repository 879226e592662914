"""Two languages, and the models that serve them."""

from PySide6.QtCore import QEvent, QObject, Qt
from PySide6.QtGui import QKeyEvent
from PySide6.QtWidgets import QApplication, QWidget

from app.state.library import Library
from app.state.model import ModelState
from app.widgets.parts import STRETCH, Dialog, button, column, label, line_edit, row
from app.widgets.tables import Column, Table
from engine.store.capacity import need
from engine.store.catalogue import Offer, known_languages, offers, recommended
from engine.store.locate import STARTER_NAME
from engine.text.languages import matching_languages, pick_language
from engine.text.wording import size_in_words
from engine.translation.tasks import TRANSLATING

_COLUMNS = (
    Column("Model", stretches=True),
    Column("On this computer", tip="The models are listed by their published quality, the best first."),
    Column("Where"),
    Column("Size, MB", ",.0f", "On the disk."),
    Column("Memory, GB", ".1f", "About what Beamscope needs while this model is open."),
    Column("Sentence, s", ".1f", "A rough estimate for this computer."),
    Column("Licence"),
    Column("Tried", tip="Whether Beamscope has been checked with this model's real weights, or only with its shape."),
)
_LIST_KEYS = Qt.Key.Key_Up, Qt.Key.Key_Down, Qt.Key.Key_PageUp, Qt.Key.Key_PageDown


class LanguageList(QWidget):
    """A list with a search field above it. The arrow keys move in the list while the field has the focus."""

    def __init__(self, title: str, languages: dict[str, str]) -> None:
        super().__init__()
        self._languages = languages
        self._shown: list[str] = []
        self.search = line_edit(f"{title}: search", "Search by name or code")
        self.table = Table(title, [Column("Language", stretches=True), Column("Code")], "No language has that name.")
        self.table.horizontalHeader().hide()
        self.table.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.setLayout(column(row(label(title, "heading"), (self.search, 1)), (self.table, 1)))
        self.search.textEdited.connect(self._narrow)
        self.search.installEventFilter(self)

    @property
    def code(self) -> str:
        return "" if self.table.selected is None else self._shown[self.table.selected]

    def choose(self, language: str) -> None:
        code = pick_language(language, self._languages) if language else None
        self.search.clear()
        self._list()
        if code and code in self._shown:
            self.table.select(self._shown.index(code))
            self.table.scrollTo(self.table.currentIndex(), Table.ScrollHint.PositionAtCenter)
        else:
            self.table.select(None)

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if isinstance(event, QKeyEvent) and event.type() == QEvent.Type.KeyPress and event.key() in _LIST_KEYS:
            QApplication.sendEvent(self.table, event)
            return True
        return False

    def _narrow(self) -> None:
        if self.search.text().strip():
            self._list()
            self.table.select(0)
        else:
            self.choose(self.code)
        self.table.picked.emit(0)

    def _list(self) -> None:
        self._shown = matching_languages(self.search.text(), self._languages)
        self.table.set_rows([(self._languages[code], code) for code in self._shown])


class LanguageChooser(Dialog):
    def __init__(self, model: ModelState, library: Library, parent: QWidget) -> None:
        super().__init__(parent, "Choose languages")
        self._model = model
        self._installed = library.models
        self._offers: list[Offer] = []
        languages = known_languages(self._installed)
        self.source = LanguageList("From", languages)
        self.target = LanguageList("Into", languages)
        self.swap = button("Swap", self._swap, "Translate the other way.")
        self.models = Table("Models for these languages", _COLUMNS)
        self.about = label(role="muted", wrap=True)
        self.about.setAlignment(Qt.AlignmentFlag.AlignTop)
        self.about.setFixedHeight(3 * self.fontMetrics().lineSpacing() + 2)
        self.use = button("Use", self._use, "A model is downloaded once, and then works offline.", primary=True)
        cancel = button("Cancel", self.reject)
        self.use.setDefault(True)
        self.setLayout(
            column(
                (row((self.source, 1), self.swap, (self.target, 1), spacing=10), 1),
                label("Models for these languages", "heading"),
                (self.models, 2),
                self.about,
                row(STRETCH, cancel, self.use),
                spacing=8,
                margin=12,
            )
        )
        self.setTabOrder(self.source.search, self.target.search)
        self.resize(1060, 660)
        self.source.table.picked.connect(self._list_offers)
        self.target.table.picked.connect(self._list_offers)
        self.models.picked.connect(self._describe)
        self.models.opened.connect(self._use)

    def show_pair(self, source: str, target: str) -> None:
        self.source.choose(source)
        self.target.choose(target)
        self._list_offers()

    def _swap(self) -> None:
        self.show_pair(self.target.code, self.source.code)

    def _list_offers(self) -> None:
        source = self.source.code
        target = self.target.code
        self._offers = offers(source, target, self._installed, self._model.computer) if source and target else []
        self.models.placeholder = (
            "Beamscope knows no model for this pair. Train one on the Train page."
            if source and target and source != target
            else "Choose two different languages above."
        )
        quick, best = recommended(self._offers)
        self.models.set_rows([_row_of(offer, offer is quick, offer is best) for offer in self._offers])
        now = self._model.current.choice if self._model.current else None
        kept = (
            row
            for row, offer in enumerate(self._offers)
            if now and offer.model in now.models and offer.via == (now.via or "")
            if offer.is_for_the_pair and offer.model != STARTER_NAME
        )
        # Not the best, which may be a download of many gigabytes that Enter would start.
        self.models.select(next(kept, self._offers.index(quick) if quick else 0))
        self._describe()

    def _selected(self) -> Offer | None:
        return None if self.models.selected is None else self._offers[self.models.selected]

    def _describe(self) -> None:
        offer = self._selected()
        needs_download = offer is not None and not offer.is_installed
        self.about.setText(offer.about if offer else "")
        size = size_in_words(offer.size.megabytes) if offer else ""
        self.use.setText(f"Download {size} and use" if needs_download else "Use")
        self.use.setEnabled(offer is not None and offer.fit is not None)

    def _use(self) -> None:
        if self.use.isEnabled() and (offer := self._selected()):
            self._model.open(
                offer.model, language=self.target.code, source=self.source.code, task=TRANSLATING, via=offer.via
            )
            self.accept()


def _row_of(offer: Offer, is_quick: bool, is_best: bool) -> tuple[object, ...]:
    fit = offer.fit
    merit = "best that fits" if is_best else "best at typing speed" if is_quick else "" if fit else "too large"
    here = ", ".join(filter(None, [merit, "in Fast only" if fit and fit.precision == "int8" else ""]))
    where = "installed" if offer.is_installed else "to download"
    tried = "real weights" if offer.tried else "shape only"
    gigabytes = (fit.megabytes if fit else need(offer.size, "int8")) / 1000
    return offer.name, here, where, offer.size.megabytes, gigabytes, fit and fit.seconds, offer.licence, tried
