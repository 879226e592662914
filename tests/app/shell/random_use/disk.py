"""A disk that sometimes refuses every write to a work or a memory."""

import sqlite3

_WRITES = sqlite3.SQLITE_INSERT, sqlite3.SQLITE_UPDATE, sqlite3.SQLITE_DELETE


class Disk:
    def __init__(self, window, monkeypatch):
        self._window = window
        self._connect = sqlite3.connect
        self.fails = False
        monkeypatch.setattr(sqlite3, "connect", self._connected)

    def fail(self):
        self.fails = True

    def mend(self):
        self.fails = False
        self._window.document.save()
        self._window.document.memory.update()

    def _connected(self, address, *arguments, **options):
        connection = self._connect(address, *arguments, **options)
        if address in ("", ":memory:"):
            return connection
        connection.set_authorizer(lambda action, *_: sqlite3.SQLITE_DENY * (self.fails and action in _WRITES))
        return connection
