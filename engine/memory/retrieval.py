"""Example retrieval by greedy coverage: a few entries that between them have a sentence's words, the rare ones first.

Each costs a pass through the model, and the most similar ones mostly repeat each other. So they are picked in turn,
and a word counts for less each time that it is covered.
"""

import math
import re
import sqlite3

import numpy as np

from engine.memory import database
from engine.memory.entry import Entry
from engine.memory.index import WordIndex, bigrams, unpacked
from engine.memory.keys import word_hashes

_MOST_ALIKE = 100  # entries that are considered for their likeness to the whole sentence
_LATEST = 4  # and for each word or bigram, the latest that have it
_LONGEST = 200  # words. A model can't take much more in one piece
_LARGE = 5000  # entries. The states of fewer soon lie in kNN-MT's cache; with more, each sentence pays anew
_WORDS_AN_ENTRY = 2.0  # of the sentence, which sets how many are picked
_FEWEST = 2
_MOST = 16
_LEFT_ONCE_COVERED = 0.4  # of a word's weight
_LENGTH_POWER = 0.3  # an entry's gain is divided by its length to this power
_CONFIRMED_GAIN = 2.0  # how much more a person's own entry gains
_BUDGET = 1.2  # the words of a large memory's entries that are read, for each word of the sentence
_RECENT = 2000  # of the entries that a person confirmed: the latest are read beyond that budget


def retrieve(connection: sqlite3.Connection, index: WordIndex, sentence: str) -> tuple[Entry, ...]:
    """The entries to learn `sentence` from. The oldest comes first, so that the same ones make the same tuple."""
    _, stems = unpacked(word_hashes(sentence))
    grams = np.concatenate([stems, bigrams(stems), _with_other_apostrophes(sentence, stems, index)])
    holders = [places for places in index.holders(np.unique(grams)) if len(places)]
    if not holders:
        return ()
    # Rarity in whole bits, which most changes to the memory leave as it is.
    bits = len(index.ids).bit_length() + 1
    weights = np.array([max(1, bits - len(places).bit_length()) for places in holders], float)  # [gram]
    pool = _pool(index, holders, weights)
    has = _membership(pool, holders, len(index.ids))  # [candidate, gram]
    lengths = index.lengths[pool]
    is_budgeted = ~index.confirmed[pool] | (
        pool < np.flatnonzero(index.confirmed)[-_RECENT:].min(initial=len(index.ids))
    )
    worth = np.where(index.confirmed[pool], _CONFIRMED_GAIN, 1) / lengths**_LENGTH_POWER
    wanted = min(max(round(len(stems) / _WORDS_AN_ENTRY), _FEWEST), _MOST)
    room = _BUDGET * len(stems) if len(index.ids) > _LARGE else math.inf
    picked: set[Entry] = set()
    while worth.any() and len(picked) < wanted:
        best = int(((has * weights).sum(1) * worth).argmax())
        if is_budgeted[best] and lengths[best] > room:
            worth[is_budgeted] = 0
            continue
        worth[best] = 0
        entry = _preferred(connection, index, pool[best])
        if entry not in picked:  # a source may have several translations
            picked.add(entry)
            weights[has[best]] *= _LEFT_ONCE_COVERED
            room -= lengths[best] * is_budgeted[best]
    return tuple(sorted(picked))


def _with_other_apostrophes(sentence: str, stems: np.ndarray, index: WordIndex) -> np.ndarray:
    """The index takes "dog's" and "l'eau" for words of their own. A small memory needs them for "dog" and "eau"."""
    if len(index.ids) > _LARGE:
        return stems[:0]
    words = re.findall(r"\w{3,}", sentence)
    return unpacked(word_hashes(" ".join(f"{word} {word}'s l'{word} d'{word}" for word in words)))[1]


def _pool(index: WordIndex, holders: list[np.ndarray], weights: np.ndarray) -> np.ndarray:
    """The places worth a closer look. The latest come first, and so win a tie."""
    shared = np.bincount(np.concatenate(holders), weights.repeat([len(places) for places in holders]))
    places = np.flatnonzero(shared > 0)
    likeness = shared[places] / np.sqrt(index.lengths[places]) * (1 + index.confirmed[places])
    if len(places) > _MOST_ALIKE:
        places = places[likeness >= np.partition(likeness, -_MOST_ALIKE)[-_MOST_ALIKE]][-2 * _MOST_ALIKE :]
    pool = np.unique(np.concatenate([places, *(each[-_LATEST:] for each in holders)]))[::-1]
    return pool[index.lengths[pool] <= _LONGEST]


def _membership(pool: np.ndarray, holders: list[np.ndarray], entries: int) -> np.ndarray:
    row_of = np.full(entries, len(pool), np.int32)  # the last row takes all that aren't in the pool
    row_of[pool] = np.arange(len(pool))
    has = np.zeros((len(pool) + 1, len(holders)), bool)
    for gram, places in enumerate(holders):
        has[row_of[places], gram] = True
    return has[:-1]


def _preferred(connection: sqlite3.Connection, index: WordIndex, place: int) -> Entry:
    (key,) = connection.execute("SELECT source_key FROM entries WHERE id = ?", (int(index.ids[place]),)).fetchone()
    return database.translations_of(connection, key, index.languages)[0]
