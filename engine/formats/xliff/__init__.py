"""XLIFF 1.2 and 2. New targets are marked as needing review until they are confirmed."""

import re
from bisect import bisect_left
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import NamedTuple
from xml.sax.saxutils import quoteattr

from engine.files.xml import parse_xml
from engine.formats.base import Fault, Format, Leftover, Target, Unit
from engine.formats.icu import Branches
from engine.formats.source_text import Encoded, edited, line_end_of
from engine.formats.xliff.content import Content, Scope
from engine.formats.xliff.elements import Element, read_elements
from engine.formats.xliff.limits import MAY_HAVE_LIMITS, size_faults
from engine.system.errors import InputError
from engine.text.languages import label_fits
from engine.text.spans import Edit

_ANNOTATIONS = {"resname", "name", "maxwidth", "restype", "type"}
_HEADING = re.compile(r"heading|title|h[1-6]$")
_UNTRANSLATED_STATES = ("new", "needs-translation", "needs-l10n", "initial")
_CONFIRMED_STATES_1 = ("translated", "signed-off", "final")
_CONFIRMED_STATES_2 = ("reviewed", "final")
_CONFIRMED_IN_TRADOS = ("Translated", "ApprovedTranslation", "ApprovedSignOff")
_LOCKS = {("mq:locked", "locked"), ("m:locked", "true")}  # memoQ's and Phrase's
_PHRASE_NAMESPACE = "http://www.memsource.com/mxlf/"


class _ToolState(NamedTuple):
    """An attribute of a trans-unit, in which a CAT tool keeps what the standard has `state` for."""

    attribute: str
    draft: str
    confirmed: tuple[str, ...]  # the first is written


_TOOL_STATES = (
    _ToolState("mq:status", "PartiallyEdited", ("ManuallyConfirmed", "Reviewer1Confirmed", "Proofread")),
    _ToolState("m:confirmed", "0", tuple("123456789")),  # the step of Phrase's workflow
)


class TransUnit:
    """A trans-unit of version 1. If it is cut into segments, each is a content."""

    def __init__(self, unit_id: str, element: Element, source: Element, scope: Scope, line_end: str) -> None:
        self._element = element
        self._has_copies = scope.has_copies
        self._target = element.child("target")
        segmented = element.child("seg-source")
        self._last_source = segmented or source
        # Trados keeps each segment's state and lock in elements of its own.
        self._trados = {
            seg.attributes.get("id"): seg for defs in element.children("seg-defs") for seg in defs.children("seg")
        }
        self._tool = next((each for each in _TOOL_STATES if each.attribute in element.attributes), None)
        self._places = _segments(self._target)
        segments = _segments(segmented) if self._places or not _has_text(self._target) else {}
        self._segmented = segmented if segments else None
        self.contents: list[Content] = []
        if not segments:
            self._add(Content(unit_id, source, scope.within(source), line_end), self._target, None)
        for mid, segment in segments.items():
            is_locked = mid in self._trados and self._trados[mid].attributes.get("locked") == "true"
            is_merged_away = bool(self._places) and mid not in self._places and _has_text(self._target)
            if not is_locked and not is_merged_away:
                content = Content(f"{unit_id}/{mid}", segment, scope.within(self._last_source), line_end)
                self._add(content, self._places.get(mid), self._trados.get(mid))
        Content.keep_moved_codes(self.contents)

    def _add(self, content: Content, target: Element | None, trados: Element | None) -> None:
        state = self._target.attributes.get("state") if self._target else None
        approved = self._element.attributes.get("approved")
        if trados:
            confirmed = trados.attributes.get("conf") in _CONFIRMED_IN_TRADOS
        elif self._tool:
            confirmed = self._element.attributes[self._tool.attribute] in self._tool.confirmed
        else:
            confirmed = approved == "yes" or state in _CONFIRMED_STATES_1 or (state is None and approved is None)
        is_unmarked = state is None and approved is None and not (trados or self._tool)
        _read_target(content, target, "new" if is_unmarked and self._has_copies else state, confirmed)
        content.unit = _annotated(content.unit, self._element)
        self.contents.append(content)

    def edits(self, targets: Mapping[str, Target], language: str) -> Iterator[Edit]:
        changed = [content for content in self.contents if content.targets_in(targets)]
        if not changed:
            return
        confirmed = all(_is_confirmed(content, targets) for content in self.contents)
        values = {"state": "translated" if confirmed else "needs-review-translation", "state-qualifier": None}
        xml = self._target_content(changed, targets)
        yield _target_edit(self._target, self._last_source, xml, values, language)
        own = self._element.attributes
        states = {"approved": "no"} if not confirmed and own.get("approved") == "yes" else {}
        if self._tool and not (confirmed and own[self._tool.attribute] in self._tool.confirmed):
            states[self._tool.attribute] = self._tool.confirmed[0] if confirmed else self._tool.draft
        if states:
            yield self._element.with_attributes(states)
        for content in changed:
            if trados := self._trados.get(content.source.attributes.get("mid")):
                yield trados.with_attributes({"conf": "Translated" if _is_confirmed(content, targets) else "Draft"})

    def _target_content(self, changed: list[Content], targets: Mapping[str, Target]) -> str:
        if self._segmented is None:
            return changed[0].written(targets)
        written = {content.source.attributes.get("mid"): content.written(targets) for content in changed}
        if self._target and written.keys() <= self._places.keys():
            return self._target.edited_content([self._places[mid].with_content(xml) for mid, xml in written.items()])
        # A new target has the seg-source's frame. A segment that waits for its translation is empty there.
        waiting = [content for content in self.contents if content not in changed and any(content.units())]
        edits = [content.source.with_content(content.written(targets)) for content in changed]
        return self._segmented.edited_content([*edits, *(content.source.with_content("") for content in waiting)])


class SegmentElement:
    """A segment of version 2, whose state "translated" means that it isn't reviewed yet."""

    def __init__(self, unit_id: str, element: Element, source: Element, scope: Scope, line_end: str) -> None:
        self._element = element
        self._target = element.child("target")
        own_scope = scope.within(source)
        content = Content(unit_id, source, own_scope, line_end)
        scope.annotations = own_scope.annotations  # those left open go on in the unit's next segment
        state = element.attributes.get("state", "initial" if scope.has_copies else None)
        _read_target(content, self._target, state, state in _CONFIRMED_STATES_2)
        self.contents = [content] if element.name == "segment" else []

    def edits(self, targets: Mapping[str, Target], language: str) -> Iterator[Edit]:
        for content in self.contents:
            if content.targets_in(targets):
                state = "reviewed" if _is_confirmed(content, targets) else "translated"
                yield self._element.with_attributes({"state": state, "subState": None})
                yield _target_edit(self._target, content.source, content.written(targets), {}, language)


def _annotated(unit: Unit, element: Element) -> Unit:
    """With what a trans-unit of version 1, or a unit of version 2, says about it."""
    attributes = element.attributes
    if _ANNOTATIONS.isdisjoint(attributes) and not element.children("note", "notes", "context-group"):
        return unit
    within = [element, *element.children("notes", "context-group")]
    notes = [f"Comment: {note.text().strip()}" for each in within for note in each.children("note")]
    contexts = {
        each.attributes.get("context-type"): each.text() for group in within for each in group.children("context")
    }
    limit = attributes.get("maxwidth") if attributes.get("size-unit") == "char" else None
    said = {
        "Name": attributes.get("resname") or attributes.get("name"),
        "Used in": contexts.get("sourcefile"),
        "Length": limit and f"at most {limit} characters",
    }
    notes += (f"{label}: {value}" for label, value in said.items() if value)
    is_heading = bool(_HEADING.search(attributes.get("restype", attributes.get("type", ""))))
    return replace(unit, context=contexts.get("x-gettext-msgctxt", ""), notes=tuple(notes), is_heading=is_heading)


def _sources(root: Element) -> Iterator[Element]:
    return (each for each in root.descendants() if each.name == "source")


def _segments(element: Element | None) -> dict[str | None, Element]:
    marks = (each for each in element.descendants() if each.attributes.get("mtype") == "seg") if element else ()
    return {mark.attributes.get("mid"): mark for mark in marks}


def _has_text(element: Element | None) -> bool:
    return element is not None and bool(element.text().strip())


def _read_target(content: Content, target: Element | None, state: str | None, confirmed: bool) -> None:
    """Tools fill an untranslated target with a copy of its source. Any other text is someone's work."""
    if target is None or not _has_text(target):
        return
    if state not in _UNTRANSLATED_STATES or not _is_copy(target, content.source):
        content.take_translation(target, confirmed)


def _is_copy(target: Element, source: Element) -> bool:
    return target.text().split() == source.text().split()


def _has_copies(root: Element) -> bool:
    """Okapi and others fill the targets so, with no state. Here and there, an equal target is a translation."""
    sources = copies = 0
    for holder in (each for each in root.descendants() if each.name in ("trans-unit", "segment")):
        source, target = holder.child("source"), holder.child("target")
        sources += 1
        if source and target and _has_text(target):
            if not _is_copy(target, source):
                return False
            copies += 1
    return copies > max(1, sources / 2)


def _is_confirmed(content: Content, targets: Mapping[str, Target]) -> bool:
    return all(targets.get(unit.id, unit).confirmed for unit in content.units())


def _target_edit(
    target: Element | None, source: Element, xml: str, values: Mapping[str, str | None], language: str
) -> Edit:
    """Fills the target, or adds one after `source`."""
    if target:
        label = {"xml:lang": language} if language and "xml:lang" in target.attributes else {}
        return target.with_content(xml, {**values, **label})
    name = source.qualified_name.removesuffix(source.name) + "target"
    inherited = {key: value for key, value in source.attributes.items() if key.startswith(("xmlns", "xml:space"))}
    attributes = "".join(f" {key}={quoteattr(value)}" for key, value in {**inherited, **values}.items() if value)
    return Edit(source.end, source.end, f"{source.indentation}<{name}{attributes}>{xml}</{name}>")


class Xliff(Format):
    def __init__(self, data: bytes, encoding: str = "utf-8") -> None:
        """`encoding` isn't used: XML that declares none is UTF-8."""
        self._file = Encoded.read(data, parse_xml(data).getroottree().docinfo.encoding)
        self._line_end = line_end_of(self._file.text)
        self._root = read_elements(self._file.text)
        root = self._root
        if root.name != "xliff":
            raise InputError(f"It isn't XLIFF: it starts with <{root.name}>, not <xliff>.")
        is_version_2 = root.attributes.get("version", "").startswith("2")
        self._label = "trgLang" if is_version_2 else "target-language"
        self._holder_count = 0
        is_from_phrase = root.attributes.get("xmlns:m", "").startswith(_PHRASE_NAMESPACE)
        scope = Scope(is_from_phrase=is_from_phrase, has_copies=_has_copies(root)).within(root)
        # By the element that names their target language.
        self._holders = {
            labelled: list(self._holders_in(labelled, scope))
            for labelled in ([root] if is_version_2 else root.children("file"))
        }
        self.language = next(filter(None, (each.attributes.get(self._label) for each in self._holders)), "")
        source_label = "srcLang" if is_version_2 else "source-language"
        self.source_language = next(filter(None, (each.attributes.get(source_label) for each in self._holders)), "")
        self._branches = Branches(unit for content in self._contents() for unit in content.units())

    def units(self) -> list[Unit]:
        return list(self._branches.units)

    def leftovers(self) -> list[Leftover]:
        return self._branches.leftovers

    def is_intact(self, written: bytes) -> bool:
        before, after = ([each.text() for each in _sources(file._root)] for file in (self, Xliff(written)))
        return before == after

    def write(self, targets: Mapping[str, Target], language: str) -> bytes:
        targets = self._branches.joined(targets, language)
        edits: list[Edit] = []
        for labelled, holders in self._holders.items():
            declared = labelled.attributes.get(self._label, "")
            is_labelled = label_fits(declared, language)
            label = declared if is_labelled else language
            changes = [edit for holder in holders for edit in holder.edits(targets, label)]
            if changes and not is_labelled:
                changes.append(labelled.with_attributes({self._label: label}))
            elif changes and not declared and self._label == "trgLang":  # version 2 has no target without it
                changes.append(labelled.with_attributes({self._label: "und"}))
            edits += changes
        return self._file.encode(self._with_references(edited(self._file.text, edits)))

    def faults(self, targets: Mapping[str, Target]) -> Iterator[Fault]:
        yield from self._branches.faults(targets)
        whole = self._branches.joined(targets, "")
        for content in self._contents():
            yield from content.faults(whole)
        if MAY_HAVE_LIMITS.search(self._file.text):
            yield from Xliff(self.write(targets, ""))._size_faults(targets)

    def _size_faults(self, targets: Mapping[str, Target]) -> Iterator[Fault]:
        """Each at the first unit of `targets` that it concerns."""
        changed = [content for content in self._contents() if content.unit.id in targets]
        for element, message in size_faults(self._root):
            first = bisect_left(changed, element.start, key=lambda content: content.source.start)
            if first < len(changed) and changed[first].source.start < element.end:
                yield Fault(changed[first].unit.id, message)

    def _contents(self) -> Iterator[Content]:
        return (content for holders in self._holders.values() for holder in holders for content in holder.contents)

    def _holders_in(self, element: Element, scope: Scope) -> Iterator[TransUnit | SegmentElement]:
        scope = scope.within(element)
        for child in element.children(
            "file", "body", "group", "bin-unit", "unit", "trans-unit", "segment", "ignorable"
        ):
            if (source := child.child("source")) is None:
                holders = list(self._holders_in(child, scope))
                if child.name == "unit":
                    contents = [content for holder in holders for content in holder.contents]
                    Content.keep_moved_codes(contents)
                    for content in contents:
                        content.unit = _annotated(content.unit, child)
                yield from holders
                continue
            self._holder_count += 1  # the file's own ids repeat from one of its parts to the next
            if child.name != "trans-unit":
                yield SegmentElement(str(self._holder_count), child, source, scope, self._line_end)
            elif _LOCKS.isdisjoint(child.attributes.items()):
                yield TransUnit(str(self._holder_count), child, source, scope.within(child), self._line_end)

    def _with_references(self, text: str) -> str:
        """XML spells what its encoding can't hold as a number, so the encoding need never change."""
        unwritable = (character for character in set(text) if not self._file.can_hold(character))
        return text.translate({ord(character): f"&#{ord(character)};" for character in unwritable})
