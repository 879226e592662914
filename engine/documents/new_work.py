"""From a file to a work: a new one, or the one that was begun on it earlier."""

import hashlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate
from pathlib import Path

from engine.documents.formats import format_name
from engine.documents.formats.base import Unit
from engine.documents.opening import naming, open_document, require_text
from engine.documents.outline import outline, pieces_of
from engine.documents.segments import Piece, Segmentation
from engine.documents.work import Entry, Origin, Work
from engine.documents.work_store import SUFFIX, SavedWork, WorkStore, read_work
from engine.files.text_files import read_text
from engine.system.progress import Progress, quietly
from engine.text.languages import language_code
from engine.text.segmentation import frame_of


@dataclass(frozen=True)
class Reading:
    """How a file is to be read."""

    source_language: str = "en"
    target_language: str = ""
    encoding: str = "utf-8"
    unwrap: bool = True  # for plain text


def start_work(store: WorkStore, path: Path, reading: Reading, progress: Progress = quietly) -> SavedWork | Path:
    """A new work; or where the earlier work on this very file, in this language, is kept.

    If the file has changed since, what was written for its earlier version is carried into the new work.
    """
    if path.suffix == SUFFIX:
        return path
    path = path.resolve()
    wanted = language_code(reading.target_language)
    earlier = [each for each in store.listed(path) if not wanted or language_code(each[1].language) in ("", wanted)]
    name = format_name(path)
    work = _of_document(path, name, reading, progress) if name else _of_text(path, reading, progress)
    assert work.origin is not None
    if same := next((saved for saved, about in earlier if about.digest == work.origin.digest), None):
        return same
    if earlier:
        _carry_over(read_work(earlier[0][0]), work)
    return store.add(work)


def _of_text(path: Path, reading: Reading, progress: Progress) -> Work:
    require_text(path)
    # The pane would start a new line at these, and so see another text.
    text = read_text(path, reading.encoding).replace("\r", " ").replace("\u2029", " ")
    found = outline(text, reading.source_language, reading.unwrap, raw=False, progress=progress)
    origin = Origin(str(path), _digest(text), encoding=reading.encoding)
    return Work(Segmentation(text).split(found.pieces, found.frame, {}), origin=origin)


def _of_document(path: Path, name: str, reading: Reading, progress: Progress) -> Work:
    progress("Reading", 0, 0)
    document = open_document(path, name, reading.encoding)
    with naming(path):
        units = document.content.units()
    text = frame_of("\n".join(unit.text for unit in units), unwrap=False)
    starts = tuple(accumulate((len(unit.text) + 1 for unit in units[:-1]), initial=0))[: len(units)]
    pieces = list(_pieces(text, units, starts, reading.source_language, progress))
    segmentation = Segmentation(text).split(pieces, text, {})
    digest = hashlib.sha256(document.data).hexdigest() + _digest(text)[:16]  # another encoding gives another text
    work = Work(segmentation, origin=Origin(str(path), digest, name, reading.encoding, starts), original=document.data)
    for segment in work.segments:
        unit = units[work.unit_of(segment)]
        if unit.translation is not None:
            work.entries[segment.id] = Entry(segment.source, unit.translation, unit.confirmed)
    return work


def _pieces(
    text: str, units: Sequence[Unit], starts: Sequence[int], language: str, progress: Progress
) -> Iterator[Piece]:
    """A unit that the file has a translation of is one segment, since nobody knows which sentence is which."""
    for unit, start in zip(units, starts, strict=True):
        progress("Finding the sentences", start, len(text))
        end = start + len(unit.text)
        if unit.translation is not None:
            yield Piece(start, end)
        else:
            found = pieces_of(text[start:end], language)
            yield from (Piece(start + piece.start, start + piece.end, piece.is_prose) for piece in found)


def _carry_over(earlier: Work, work: Work) -> None:
    """Entries follow their sentences as through an edit. One that the new file has itself stays, if they differ."""
    pieces = [Piece(each.start, each.end, each.is_prose) for each in work.segments]
    own = [work.entries.get(each.id) for each in work.segments]
    moved = earlier.segmentation.edited(work.segmentation.text, 0)
    plain = tuple(each._replace(is_cut=False, is_joined=False) for each in moved.segments)
    work.segmentation = replace(moved, segments=plain).split(
        pieces, work.segmentation.frame, earlier.sources_written_for()
    )
    work.entries = dict(earlier.entries)
    work.drafts = dict(earlier.drafts)
    work.language = earlier.language
    work.source_language = earlier.source_language
    next_id = work.segmentation.next_id
    for segment, entry in zip(work.segments, own, strict=True):
        if entry is None:
            continue
        carried = work.entries.get(segment.id)
        if carried and carried.text != entry.text:  # it is set aside
            work.entries[next_id] = carried
            next_id += 1
        work.entries[segment.id] = entry
    work.segmentation = replace(work.segmentation, next_id=next_id)


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="surrogatepass")).hexdigest()
