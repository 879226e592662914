"""Close matches: the stored sources that are the fewest word edits away."""

import sqlite3
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from rapidfuzz.distance import LCSseq, Levenshtein

from engine.memory import rows
from engine.memory.entry import Entry
from engine.memory.index import WordIndex, unpacked
from engine.memory.wording import PIECE, exact_key, word_hashes
from engine.system.errors import SettingError
from engine.text.spans import Span

_COMPARED_AT_ONCE = 64


@dataclass(frozen=True)
class Match:
    entry: Entry  # with its tags numbered as in the sentence, if both have as many
    percent: int  # 100 only for an exact match. 99 differs in case, punctuation or tags alone
    sentence_spans: tuple[Span, ...]  # what differs, in the sentence that was asked about
    entry_spans: tuple[Span, ...]  # and in `entry.source`


class _Rank(NamedTuple):
    """The highest is the best."""

    percent: int
    confirmed: bool
    id: int


def closest(connection: sqlite3.Connection, index: WordIndex, sentence: str, limit: int, least: int) -> list[Match]:
    """Exactly what comparing with every entry would find. Those that share too few words are never read."""
    if limit < 1 or not 1 <= least <= 100:
        raise SettingError("Ask for at least one match, and for a percentage from 1 to 100.")
    words, stems = unpacked(word_hashes(sentence))
    key = exact_key(sentence)
    of_source = rows.translations_of(connection, key, index.languages)
    best = [_Rank(100, entry.confirmed, entry.id) for entry in of_source[:limit]]
    for bound, ids in _candidates(index, stems, least):
        if len(best) == limit and best[-1] > bound:
            break
        best = sorted([*best, *_ranks(connection, ids, words.tolist(), key)], reverse=True)[:limit]
    kept = (rank for rank in best if rank.percent >= least)
    return [_match(sentence, rows.select(connection, "id = ?", rank.id)[0], rank.percent) for rank in kept]


def _candidates(index: WordIndex, stems: np.ndarray, least: int) -> Iterator[tuple[_Rank, list[int]]]:
    """Blocks of ids, each with the best rank that it or a later one can reach."""
    if not len(stems):
        return
    shared = np.bincount(np.concatenate(index.holders(np.unique(stems))))
    places = np.flatnonzero(shared >= -(-least * len(stems) // 100))
    bounds = np.minimum(shared[places], len(stems)) * 100 // np.maximum(index.lengths[places], len(stems))
    places = places[bounds >= least]
    bounds = bounds[bounds >= least].clip(max=99)
    order = np.lexsort((index.confirmed[places], bounds))[::-1]  # stable, so the latest come first among equals
    for start in range(0, len(order), _COMPARED_AT_ONCE):
        block = places[order[start : start + _COMPARED_AT_ONCE]]
        ids = index.ids[block].tolist()
        yield _Rank(int(bounds[order[start]]), bool(index.confirmed[block[0]]), ids[0]), ids


def _ranks(connection: sqlite3.Connection, ids: list[int], words: list[int], key: bytes) -> Iterator[_Rank]:
    """The ranks of those of `ids` that aren't exact matches."""
    query = f"SELECT id, confirmed, words FROM entries WHERE source_key != ? AND id IN ({', '.join('?' * len(ids))})"
    for number, confirmed, hashes in connection.execute(query, (key, *ids)):
        stored = unpacked(hashes)[0].tolist()
        longest = max(len(words), len(stored))
        percent = (longest - Levenshtein.distance(words, stored)) * 100 // longest
        yield _Rank(min(percent, 99), bool(confirmed), number)


def _match(sentence: str, entry: Entry, percent: int) -> Match:
    entry = entry.numbered_as(sentence)
    if percent == 100:
        return Match(entry, percent, (), ())
    ours = list(PIECE.finditer(sentence))
    theirs = list(PIECE.finditer(entry.source))
    changes = LCSseq.opcodes([piece[0] for piece in ours], [piece[0] for piece in theirs])
    only_ours = (ours[each.src_start : each.src_end] for each in changes if each.tag == "delete")
    only_theirs = (theirs[each.dest_start : each.dest_end] for each in changes if each.tag == "insert")
    sentence_spans = tuple((run[0].start(), run[-1].end()) for run in only_ours)
    entry_spans = tuple((run[0].start(), run[-1].end()) for run in only_theirs)
    return Match(entry, percent, sentence_spans, entry_spans)
