"""More room for the text panes when a whole page is pasted into them, and for rows."""

from PySide6.QtCore import QObject, QTimer
from PySide6.QtWidgets import QWidget

from app.pages.translate.editor.editors import Editors
from app.preferences import Preferences
from app.widgets.parts import splitter

_NAME = "translate"
_USUAL_SHARES = 23, 18, 59  # of the text, the candidates and the tabs, in per cent
_LARGEST_SHARE = 0.42  # of the splitter, so that the views below stay usable
_SHARE_OF_ROWS = 0.56


class Room(QObject):
    """Grows the text at the tabs' cost, and gives the room back when the text or the rows are gone.

    Once the user has moved a handle, the sizes are theirs.
    """

    def __init__(self, editors: Editors, preferences: Preferences, text: QWidget, band: QWidget, tabs: QWidget) -> None:
        super().__init__(editors)
        self.splitter = splitter(_NAME, True, *zip((text, band, tabs), _USUAL_SHARES, strict=True))
        self._editors = editors
        self._pane = editors.source
        self._tabs = tabs
        saved = preferences.splitters.get(_NAME, [])
        self._own_sizes = saved if len(saved) == len(_USUAL_SHARES) else [100 * each for each in _USUAL_SHARES]
        self._is_left_to_user = False
        self._has_taken = False
        self._soon = QTimer(self, singleShot=True)  # after Qt has laid the text out
        self._soon.timeout.connect(self._fit)
        self._pane.verticalScrollBar().rangeChanged.connect(self._ask)
        self._pane.textChanged.connect(self._ask)
        editors.view_changed.connect(self._follow_view)
        self.splitter.splitterMoved.connect(self._leave_to_user)

    def give_back(self) -> None:
        """Before the sizes are saved, too: only the user's own are worth remembering."""
        if self._has_taken:
            self._has_taken = False
            self.splitter.setSizes(self._own_sizes)

    def _follow_view(self) -> None:
        self.give_back()
        self._ask()

    def _ask(self) -> None:
        if not self._is_left_to_user:
            self._soon.start(0)

    def _leave_to_user(self) -> None:
        self._is_left_to_user = True
        self._has_taken = False

    def _fit(self) -> None:
        shows_rows = self._editors.shows_rows
        if not (shows_rows or self._pane.text):
            self.give_back()
            return
        text, band, tabs = self.splitter.sizes()
        whole = text + band + tabs
        out_of_sight = self._pane.verticalScrollBar().maximum() * self._pane.fontMetrics().lineSpacing()
        wanted = round((_SHARE_OF_ROWS if shows_rows else _LARGEST_SHARE) * whole) - text
        pixels = min(wanted, tabs - self._tabs.minimumHeight(), wanted if shows_rows else out_of_sight)
        if text and tabs and pixels > 0:  # a size is 0 while its part is hidden
            self._has_taken = True
            band = band or whole * self._own_sizes[1] // max(1, sum(self._own_sizes))  # for when it comes back
            self.splitter.setSizes([text + pixels, band, tabs - pixels])
