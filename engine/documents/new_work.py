"""From a file to a new work, which may take over what was written for an earlier one."""

import hashlib
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import accumulate, count
from pathlib import Path

from engine.documents.outline import outline, pieces_of
from engine.documents.segments import Piece, Segmentation
from engine.documents.work import Origin, SegmentEntry, UnitInfo, Work
from engine.files.text_files import read_text
from engine.formats import format_name
from engine.formats.base import Unit
from engine.formats.opening import Document, open_document, require_text
from engine.memory.keys import in_nfc
from engine.system.errors import InputError
from engine.system.progress import Progress, quietly
from engine.text.languages import language_code
from engine.text.segmentation import frame_of


@dataclass(frozen=True)
class OpeningOptions:
    """How a file is to be read."""

    source_language: str = "en"
    target_language: str = ""
    encoding: str = "utf-8"
    unwrap: bool = True  # for plain text


def new_work(path: Path, reading: OpeningOptions, progress: Progress = quietly) -> Work:
    name = format_name(path)
    if name is None:
        return _of_text(path, reading, progress)
    progress("Reading", 0, 0)
    return _of_document(open_document(path, name, reading.encoding), reading.source_language, progress)


def reread(work: Work) -> Work:
    """A document's work with the units that its format finds today, which an earlier release may not have."""
    fresh = _as_opened(work)
    if fresh is None:  # what was written can still be read and copied, and saving says what is wrong
        return work
    if fresh.origin == work.origin:
        return replace(work, units=fresh.units)
    fresh.entries = {}  # the work has the file's own translations already, or a person's in their place
    carry_over(work, fresh)
    return fresh


def _as_opened(work: Work) -> Work | None:
    """A new work on the document that this one holds, if there is one and it can be read."""
    if work.origin and (name := work.origin.format):
        encoding = work.origin.encoding
        with suppress(InputError):
            document = Document.of(Path(work.origin.path), work.original, name, encoding)
            return _of_document(document, work.source_language or "en", quietly)
    return None


def _of_text(path: Path, reading: OpeningOptions, progress: Progress) -> Work:
    require_text(path)
    # The pane would start a new line at these, and so see another text.
    text = read_text(path, reading.encoding).replace("\r", " ").replace("\u2029", " ")
    found = outline(text, reading.source_language, reading.unwrap, raw=False, progress=progress)
    origin = Origin(str(path), _digest(text), encoding=reading.encoding)
    return Work(Segmentation(text).split(found.pieces, found.frame, {}), origin=origin)


def _of_document(document: Document, language: str, progress: Progress) -> Work:
    units = document.content.units()
    text = frame_of("\n".join(unit.text for unit in units), unwrap=False)
    starts = unit_starts(units)
    pieces = list(_pieces(text, units, starts, language, progress))
    segmentation = Segmentation(text).split(pieces, text, {})
    digest = hashlib.sha256(document.data).hexdigest() + _digest(text)[:16]  # another encoding gives another text
    origin = Origin(str(document.path), digest, document.format, document.encoding, starts)
    work = Work(segmentation, origin=origin, original=document.data)
    described = (
        UnitInfo(in_nfc(unit.context), list(unit.notes), unit.is_heading, {str(n): tag for n, tag in unit.tags.items()})
        for unit in units
    )
    work.units = {index: info for index, info in enumerate(described) if any(info)}
    for segment in work.segments:
        unit = units[work.unit_of(segment)]
        if unit.translation is not None:
            work.entries[segment.id] = SegmentEntry(segment.source, unit.translation, unit.confirmed)
    if work.entries and language_code(document.content.language):  # whatever the model translates into
        work.language = document.content.language
    return work


def unit_starts(units: Sequence[Unit]) -> tuple[int, ...]:
    """In a work's text, which has a line feed between them."""
    return tuple(accumulate((len(unit.text) + 1 for unit in units), initial=0))[:-1]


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


def carry_over(earlier: Work, work: Work) -> None:
    """A three-way merge. Entries follow their sentences as through an edit.

    Where `work` has a translation of its own that the earlier file lacked, that stays, and the other is set aside.
    """
    base = _as_opened(earlier) if work.entries else None
    unchanged = set(base.entries.values() if base else ())
    aside = list(work.set_aside().values())
    pieces = [Piece(each.start, each.end, each.is_prose) for each in work.segments]
    own = [work.entries.get(each.id) for each in work.segments]
    moved = earlier.segmentation.edited(work.segmentation.text, 0)
    plain = tuple(each._replace(is_cut=False, is_joined=False) for each in moved.segments)
    work.segmentation = replace(moved, segments=plain).split(
        pieces, work.segmentation.frame, earlier.sources_written_for()
    )
    if earlier.units:
        work.segmentation = _matched_by_context(earlier, work)
    work.entries = dict(earlier.entries)
    work.drafts = dict(earlier.drafts)
    if earlier.language:
        work.language, work.source_language = earlier.language, earlier.source_language
    work.is_begun |= earlier.is_begun
    work.memory = earlier.memory or work.memory
    work.glossary = earlier.glossary or work.glossary
    for segment, entry in zip(work.segments, own, strict=True):
        carried = work.entries.get(segment.id)
        if entry and not (carried and entry in unchanged):
            aside += [carried] if carried and carried.text != entry.text else []
            work.entries[segment.id] = entry._replace(leader=None)  # the ids are now others
    first = work.segmentation.next_id
    work.entries |= dict(enumerate(aside, first))
    work.segmentation = replace(work.segmentation, next_id=first + len(aside))


def _matched_by_context(earlier: Work, work: Work) -> Segmentation:
    """Equal sentences were dealt out in order, but a translation belongs to its own context."""
    contexts = {each.id: earlier.info_of(each).context for each in earlier.segments}
    placed = [(each, work.info_of(each).context) for each in work.segments]
    kept = {each.id for each, context in placed if contexts.get(each.id) == context}
    spare = {(each.source, contexts[each.id]): each.id for each in earlier.segments if each.id not in kept}
    ids = count(work.segmentation.next_id)
    segments = []
    for each, context in placed:
        id = each.id if each.id in kept else spare.pop((each.source, context), None)
        segments.append(each._replace(id=(next(ids) if each.id in contexts else each.id) if id is None else id))
    return replace(work.segmentation, segments=tuple(segments), next_id=next(ids))


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="surrogatepass")).hexdigest()
