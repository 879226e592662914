import socket

import pytest

from tests.app.conftest import settle
from tests.app.driving import enter, translations
from tests.app.server.test_server import HUND, LIBRE, ask


def test_the_windows_switch(window, qtbot, monkeypatch):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        monkeypatch.setattr("app.shell.server_switch.PORT", taken.getsockname()[1])
        window.serving.action.trigger()
        assert not window.serving.action.isChecked() and window.serving.problem.isVisible()
    monkeypatch.setattr("app.shell.server_switch.PORT", 0)
    window.serving.action.trigger()
    url = window.serving.server.url
    assert url in window.serving.address.text() and not window.serving.problem.isVisible()
    enter(window, "We eat.")
    assert ask(url, "/translate", LIBRE)[1] == {"translatedText": HUND}
    settle(qtbot, window)
    assert translations(window) == ["Wir essen."]
    window.serving.action.trigger()
    with pytest.raises(ConnectionRefusedError):
        ask(url, "/languages")
