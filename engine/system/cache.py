"""A least-recently-used cache that grows with the text in hand."""

from typing import Generic, TypeVar

from cachetools import LRUCache

CACHED_SENTENCES = 300  # at least; each takes tens of kilobytes
Key = TypeVar("Key")
Value = TypeVar("Value")


class Cache(Generic[Key, Value]):
    """Forgets what was used longest ago."""

    def __init__(self) -> None:
        self.entries: LRUCache[Key, Value] = LRUCache(CACHED_SENTENCES)

    def make_room(self, count: int) -> None:
        """A text is read in order, so in a cache smaller than the text each sentence would push out the next."""
        if 2 * count > self.entries.maxsize:
            larger: LRUCache[Key, Value] = LRUCache(3 * count)
            larger.update(self.entries)
            self.entries = larger

    def clear(self) -> None:
        self.entries = LRUCache(CACHED_SENTENCES)
