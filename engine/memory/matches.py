"""Fuzzy matches: the stored sources at the least word-level Levenshtein distance, and how each differs."""

import sqlite3
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import groupby, pairwise
from typing import NamedTuple

import numpy as np
from rapidfuzz.distance import LCSseq, Levenshtein

from engine.memory import database
from engine.memory.entry import Entry
from engine.memory.index import WordIndex, unpacked
from engine.memory.keys import PIECE, exact_key, word_hashes
from engine.system.errors import SettingError
from engine.text.spans import Span

_COMPARED_AT_ONCE = 64


@dataclass(frozen=True)
class Match:
    entry: Entry  # with its tags numbered as in the sentence, if both have as many
    percent: int  # 100 only for an exact match. 99 differs in case, punctuation, tags, variety or context
    sentence_spans: tuple[Span, ...]  # what differs, in the sentence that was asked about
    entry_spans: tuple[Span, ...]  # and in `entry.source`


class _Rank(NamedTuple):
    """The highest is the best."""

    percent: int
    confirmed: bool
    id: int


def closest(
    connection: sqlite3.Connection, index: WordIndex, sentence: str, exact: list[Entry], limit: int, least: int
) -> list[Match]:
    """Exactly what comparing with every entry would find. Those that share too few words are never read."""
    if limit < 1 or not 1 <= least <= 100:
        raise SettingError("Ask for at least one match, and for a percentage from 1 to 100.")
    words, stems = unpacked(word_hashes(sentence))
    key = exact_key(sentence)
    of_source = database.translations_of(connection, key, index.languages)
    ranks = (_Rank(100 if entry in exact else 99, entry.confirmed, entry.id) for entry in of_source)
    best = sorted(ranks, reverse=True)[:limit]
    for bound, ids in _candidates(index, stems, least):
        if len(best) == limit and best[-1] > bound:
            break
        best = sorted([*best, *_ranks(connection, ids, words.tolist(), key)], reverse=True)[:limit]
    kept = (rank for rank in best if rank.percent >= least)
    return [_match(sentence, database.select(connection, "id = ?", rank.id)[0], rank.percent) for rank in kept]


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


_Change = tuple[str, int, int, int, int]  # its kind, and the pieces' range in the old text and in the new


class Tracked(NamedTuple):
    """Two texts as one, the way a word processor tracks changes."""

    text: str
    removed: list[Span]
    added: list[Span]


def tracked(old: str, new: str) -> Tracked:
    """`new`, with the words that only `old` has put in where they stood."""
    sides = [_spaced_pieces(text) for text in (old, new)]
    found = Tracked("", [], [])
    changes = LCSseq.opcodes(*([piece.strip() for piece in side] for side in sides))
    for kind, old_start, old_end, new_start, new_end in _removals_first(changes.as_list()):
        part = "".join(sides[0][old_start:old_end] if kind == "delete" else sides[1][new_start:new_end])
        if found.text[-1:].isalnum() and part[0].isalnum() and " " in old + new:  # both began their sentence
            part = f" {part}"
        text = found.text + part if found.text else part.lstrip()
        if kind != "equal":
            (found.removed if kind == "delete" else found.added).append((len(text) - len(part.lstrip()), len(text)))
        found = found._replace(text=text)
    return found


def _spaced_pieces(text: str) -> list[str]:
    """Each with the space before it."""
    ends = [0, *(piece.end() for piece in PIECE.finditer(text))]
    return [text[start:end] for start, end in pairwise(ends)]


def _removals_first(changes: list[_Change]) -> Iterator[_Change]:
    for _, run in groupby(changes, lambda change: change[0] == "equal"):
        yield from sorted(run)  # "delete" sorts before "insert"
