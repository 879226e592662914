"""What the person wrote, kept apart from the window's own record of it.

Each piece of typing carries a signature. It is owed to the person until they themselves remove it.
"""

from collections import defaultdict
from contextlib import contextmanager

from app import places
from engine.documents.work_store import WorkStore, read_work
from engine.memory.store import Memory
from tests.app.shell.random_use.user import signatures_in


class Ledger:
    def __init__(self, window, disk):
        self._disk = disk
        self._confirmed_for = defaultdict(set)  # signatures, by the name of the memory that was chosen then
        self._resources = {}  # by the id of a work: it, and the memory and glossary that it was last written with
        self._window = window
        self._work = window.document.work
        self._here = set()  # those owed that belong in the open work
        self.owed = set()
        self.typed = 0

    def owe(self, signature):
        self.owed.add(signature)
        self._here.add(signature)
        self.typed += 1

    @contextmanager
    def watching(self, may_change):
        """Around one action, and whatever arrives from the model meanwhile."""
        document = self._window.document
        work = document.work
        source = document.text
        entries = dict(work.entries)
        is_awaited = self._awaits_an_edit()
        at_risk = (
            set(self._here) if may_change == "anything" else self._selected() if may_change == "selected" else set()
        )
        resources = document.memory.name, document.glossary.name
        was_gone = resources[0] not in places.memories().names()
        yield
        self._follow_resources(work, entries, resources, was_gone)
        assert may_change in ("source", "anything") or document.work is not work or document.text == source
        assert may_change not in ("", "source") or is_awaited or work.entries == entries
        kept = _written_in(self._work)
        # An equal segment's copy doesn't count: it follows the next correction.
        own = signatures_in(*(entry.text for entry in self._work.entries.values() if entry.leader is None))
        given_up = at_risk if self._awaits_an_edit() else at_risk - own
        self.owed -= given_up
        self._here -= given_up
        assert self._here <= kept, f"lost from {entries}: {self._here - kept}"
        if document.work is not self._work:
            self._work = document.work
            self._here = _written_in(self._work) & self.owed

    def check_the_disk(self):
        self._disk.mend()
        self._window.settle()
        for name in places.memories().names():
            with Memory(places.memories().path_of(name), read_only=True) as memory:
                targets = (entry.target for pair in memory.language_pairs() for entry in memory.entries(pair))
                assert signatures_in(*targets) <= self._confirmed_for[name], f"stored in the wrong memory, {name}"
        works = [read_work(path) for path, _ in WorkStore(places.work_folder()).listed()]
        assert not self.owed.difference(*map(_written_in, works))

    def _follow_resources(self, work, entries, before, was_gone):
        document = self._window.document
        now = document.memory.name, document.glossary.name
        confirmed = signatures_in(*(entry.text for entry in work.entries.values() if entry.confirmed))
        if work.entries != entries:
            self._confirmed_for[before[0]] |= confirmed
            self._resources[id(work)] = work, before
        if document.work is not work:
            assert self._resources.get(id(document.work), (None, now))[1] == now
        elif now != before:  # the person chose another
            self._resources.pop(id(work), None)
            self._confirmed_for[now[0]] |= self._confirmed_for[before[0]] if was_gone else set()
        elif work.entries == entries:
            self._confirmed_for[now[0]] |= confirmed  # any may have been confirmed again

    def _selected(self):
        """As the translation's box shows them."""
        boxes = self._window.translate.editors.boxes
        start, end = boxes.target.selection
        near = [place for place in boxes.bitext.places if place.start <= end + 1 and start - 1 <= place.end]
        places = filter(None, [*near, boxes.bitext.selected])
        return signatures_in(*(boxes.target.text[place.start : place.end] for place in places))

    def _awaits_an_edit(self):
        """The person has chosen an alternative, or asked for a match, and it hasn't come yet."""
        return self._window.document.forcing.busy or self._window.translate.side.matches.is_awaited


def _written_in(work):
    return signatures_in(*(entry.text for entry in work.entries.values()))
