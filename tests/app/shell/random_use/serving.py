"""Other programs, which ask the window's server while the person works."""

import socket
from concurrent.futures import ThreadPoolExecutor
from unittest.mock import patch
from urllib.parse import urlencode

from tests.app.server.test_server import ask
from tests.app.shell.random_use.freshness import new_translator
from tests.app.shell.random_use.user import SNIPPETS, Action

# By protocol: its request, and where its reply has the translation.
_PROTOCOLS = [
    (
        lambda text, to: "/translate?" + urlencode({"q": text, "source": "en", "target": to}),
        lambda reply: reply["translatedText"],
    ),
    (
        lambda text, to: "/translate?" + urlencode({"q": text, "langpair": f"en|{to}"}),
        lambda reply: reply["responseData"]["translatedText"],
    ),
    (
        lambda text, to: (
            "/MtRestService/TranslateJson?" + urlencode({"input": text, "srcLangCode": "en", "trgLangCode": to})
        ),
        lambda reply: reply["translation"],
    ),
]


def actions(user, ledger):
    window = user.window
    switch = window.serving
    clients = user.resources.enter_context(ThreadPoolExecutor(2))
    under_way = []

    def collect():
        while under_way:
            status, reply, _ = under_way.pop().result()
            assert status in (200, 400), reply

    def turn(on):
        collect()
        with patch("app.shell.server_switch.PORT", 0):
            switch.action.setChecked(on)
        assert (switch.server is not None) == switch.address.isVisible() == on

    def find_the_port_taken():
        turn(False)
        with (
            socket.create_server(("127.0.0.1", 0)) as taken,
            patch("app.shell.server_switch.PORT", taken.getsockname()[1]),
        ):
            switch.action.trigger()
        assert not switch.action.isChecked() and switch.problem.isVisible()

    def ask_meanwhile():
        """The replies come during the next actions."""
        turn(True)
        for request, _ in user.chance.sample(_PROTOCOLS, 2):
            path = request(user.pick(SNIPPETS), user.pick(["de", "de", "fi"]))
            under_way.append(clients.submit(ask, switch.server.url, path))

    def ask_and_compare():
        """It answers with the model, the glossary and the memory that are in use now."""
        turn(True)
        window.settle()
        choice = window.model.current.choice
        if choice.models == ("starter",) and not window.model.reads_whole:
            request, translation_in = user.pick(_PROTOCOLS)
            text = user.pick(["Tom has a dog.", "We eat."])
            reply = ask(switch.server.url, request(text, "de"))[1]
            assert translation_in(reply) == new_translator(window, raw=False).translate(text).text

    user.resources.callback(collect)
    return [
        Action(1, ask_meanwhile),
        Action(0.5, ask_and_compare),
        Action(0.3, lambda: turn(False)),
        Action(0.1, find_the_port_taken),
    ]
