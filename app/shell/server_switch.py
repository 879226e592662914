"""The window's switch for the local server, which answers with the model, glossary and memory in use."""

from typing import TYPE_CHECKING

from PySide6.QtCore import QObject, Qt
from PySide6.QtGui import QAction

from app.server import PORT
from app.state.bridge import Bridge
from app.state.model import ModelState
from app.widgets.notices import Notice
from app.widgets.parts import explained, label
from engine.system.errors import BeamscopeError

if TYPE_CHECKING:
    from app.server.server import Server

_ADDRESS_TIP = "Give this to Trados, memoQ, OmegaT or Weblate. They get the model, glossary and memory that are in use."
_FAILED = "Other programs aren't served."
_ADVICE = "If OPUS-CAT's engine or another Beamscope is running, close it. For another port, run beamscope serve."


class ServerSwitch(QObject):
    def __init__(self, bridge: Bridge, model: ModelState, notice: Notice) -> None:
        super().__init__(bridge)
        self._bridge = bridge
        self._model = model
        self.server: Server | None = None
        self.action = QAction("Translate for other &programs", self, checkable=True)
        self.action.toggled.connect(self._switch)
        self.address = explained(label(), "The server's address", _ADDRESS_TIP)
        self.address.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
        self.address.hide()
        self.problem = notice  # the window's own, since a small screen has no room for another

    def _switch(self, on: bool) -> None:
        if self.server:
            self.server.stop()
            self.server = None
        if on:
            self._start()
        self.address.setText(f"Serving at {self.server.url}" if self.server else "")
        self.address.setVisible(bool(self.server))

    def _start(self) -> None:
        from app.server.server import Access, Server  # slow to import
        from engine.service.batcher import Batcher, OfferedModel

        def offers() -> list[OfferedModel]:
            model = self._model.current  # frozen, so the server's thread may read it
            return [OfferedModel(model.card, model.choice)] if model else []

        try:
            self.server = Server(Batcher(self._bridge.worker, offers), Access(PORT))
        except BeamscopeError as error:
            self.action.setChecked(False)
            self.problem.say(f"{_FAILED} {error} {_ADVICE}")
        else:
            self.server.start()
            if self.problem.text.startswith(_FAILED):
                self.problem.clear()
