"""A least-recently-used cache that grows with the text in hand."""

from collections import OrderedDict
from typing import Generic, TypeVar

CACHED_SENTENCES = 300  # at least; each takes tens of kilobytes
Key = TypeVar("Key")
Value = TypeVar("Value")


class Cache(Generic[Key, Value]):
    """Every sentence passes several of these, and cachetools' would take a tenth of its time."""

    def __init__(self) -> None:
        self.clear()

    def clear(self) -> None:
        self._entries: OrderedDict[Key, Value] = OrderedDict()
        self._most = CACHED_SENTENCES

    def make_room(self, count: int) -> None:
        """A text is read in order, so in a cache smaller than the text each sentence would push out the next."""
        if 2 * count > self._most:
            self._most = 3 * count

    def get(self, key: Key) -> Value | None:
        if (value := self._entries.get(key)) is not None:
            self._entries.move_to_end(key)
        return value

    def put(self, key: Key, value: Value) -> Value:
        self._entries[key] = value
        if len(self._entries) > self._most:
            self._entries.popitem(last=False)
        return value
