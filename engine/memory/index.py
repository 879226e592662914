"""Which sources hold a word, or two words in a row: an inverted index in arrays, kept in step with the database."""

import sqlite3

import numpy as np

from engine.memory.database import OF_LANGUAGES, revision_of
from engine.memory.entry import Languages

_WORD_BYTES = 8
_MIXER = np.uint32(0x9E3779B1)


def unpacked(hashes: bytes) -> tuple[np.ndarray, np.ndarray]:
    """The words and their stems, each [word], of what `word_hashes` made."""
    both = np.frombuffer(hashes, "<u4").reshape(-1, 2)
    return both[:, 0], both[:, 1]


def bigrams(stems: np.ndarray) -> np.ndarray:
    """[word - 1]: a hash of each two stems in a row."""
    return (stems[:-1] + np.uint32(1)) * _MIXER ^ stems[1:]


class WordIndex:
    """Of one language pair. Entries are numbered by their place, the oldest first."""

    def __init__(self, languages: Languages) -> None:
        self.languages = languages
        self.ids = np.empty(0, np.int64)  # [entry]
        self.lengths = np.empty(0, np.int32)  # [entry], in words
        self.confirmed = np.empty(0, bool)  # [entry]
        self._grams = np.empty(0, np.uint32)  # [posting], sorted: stems and bigrams
        self._places = np.empty(0, np.int32)  # [posting]: the entry that has it, rising within a gram
        self._revision = -1

    def holders(self, grams: np.ndarray) -> list[np.ndarray]:
        """For each gram, the places of the entries that have it. One that has it twice is there twice."""
        starts = self._grams.searchsorted(grams, "left")
        ends = self._grams.searchsorted(grams, "right")
        return [self._places[start:end] for start, end in zip(starts, ends, strict=True)]

    def catch_up(self, connection: sqlite3.Connection) -> None:
        """Entries never change and no id comes back, so there are only new ones and missing ones."""
        revision = revision_of(connection)
        if revision == self._revision:
            return
        last = int(self.ids[-1]) if len(self.ids) else 0
        known = f"FROM entries WHERE {OF_LANGUAGES} AND id <= ?"
        if connection.execute(f"SELECT count(*) {known}", (*self.languages, last)).fetchone()[0] < len(self.ids):
            left = connection.execute(f"SELECT id {known}", (*self.languages, last))
            self._keep(np.isin(self.ids, [number for (number,) in left]))
        later = f"SELECT id, confirmed, words FROM entries WHERE {OF_LANGUAGES} AND id > ? ORDER BY id"
        if new := connection.execute(later, (*self.languages, last)).fetchall():
            self._extend(new)
        self._revision = revision

    def _keep(self, kept: np.ndarray) -> None:
        postings = kept[self._places]
        self._grams = self._grams[postings]
        self._places = (kept.cumsum(dtype=np.int32) - 1)[self._places[postings]]
        self.ids = self.ids[kept]
        self.lengths = self.lengths[kept]
        self.confirmed = self.confirmed[kept]

    def _extend(self, new: list[tuple[int, int, bytes]]) -> None:
        lengths = np.array([len(words) // _WORD_BYTES for _, _, words in new], np.int32)
        _, stems = unpacked(b"".join(words for _, _, words in new))
        owners = np.arange(len(self.ids), len(self.ids) + len(new), dtype=np.uint64).repeat(lengths)  # [word]
        within = owners[:-1] == owners[1:]
        grams = np.concatenate([stems, bigrams(stems)[within]]).astype(np.uint64)
        postings = np.sort(grams << np.uint64(32) | np.concatenate([owners, owners[1:][within]]))
        grams = (postings >> np.uint64(32)).astype(np.uint32)
        before = self._grams.searchsorted(grams, "right")
        self._grams = np.insert(self._grams, before, grams)
        self._places = np.insert(self._places, before, postings.astype(np.int32))
        self.ids = np.append(self.ids, [number for number, _, _ in new])
        self.lengths = np.append(self.lengths, lengths)
        self.confirmed = np.append(self.confirmed, [bool(confirmed) for _, confirmed, _ in new])
