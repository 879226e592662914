"""XLIFF 1.2 and 2. New targets are marked as needing review until they are confirmed."""

from bisect import bisect_left
from collections.abc import Iterator, Mapping

from engine.documents.formats.base import Fault, Format, Target, Unit
from engine.documents.formats.edits import Edit, edited, line_end_of
from engine.documents.formats.encoded import Encoded
from engine.documents.formats.labels import fits
from engine.documents.formats.safe_xml import parse_xml
from engine.documents.formats.xliff.elements import Element, read_elements
from engine.documents.formats.xliff.events import Scope
from engine.documents.formats.xliff.inline import Content
from engine.documents.formats.xliff.limits import MAY_HAVE_LIMITS, size_faults
from engine.documents.formats.xliff.versions import Segment, TransUnit
from engine.system.errors import InputError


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
        # By the element that names their target language.
        self._holders = {
            labelled: list(self._holders_in(labelled, Scope().within(root)))
            for labelled in ([root] if is_version_2 else root.children("file"))
        }
        self.language = next(filter(None, (each.attributes.get(self._label) for each in self._holders)), "")

    def units(self) -> list[Unit]:
        return [unit for content in self._contents() for unit in content.units()]

    def write(self, targets: Mapping[str, Target], language: str) -> bytes:
        edits: list[Edit] = []
        for labelled, holders in self._holders.items():
            declared = labelled.attributes.get(self._label, "")
            is_labelled = fits(declared, language)
            label = declared if is_labelled else language
            changes = [edit for holder in holders for edit in holder.edits(targets, label)]
            if changes and not is_labelled:
                changes.append(labelled.with_attributes({self._label: label}))
            elif changes and not declared and self._label == "trgLang":  # version 2 has no target without it
                changes.append(labelled.with_attributes({self._label: "und"}))
            edits += changes
        return self._file.encode(self._with_references(edited(self._file.text, edits)))

    def faults(self, targets: Mapping[str, Target]) -> Iterator[Fault]:
        for content in self._contents():
            yield from content.faults(targets)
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

    def _holders_in(self, element: Element, scope: Scope) -> Iterator[TransUnit | Segment]:
        scope = scope.within(element)
        for child in element.children(
            "file", "body", "group", "bin-unit", "unit", "trans-unit", "segment", "ignorable"
        ):
            if (source := child.child("source")) is None:
                holders = list(self._holders_in(child, scope))
                if child.name == "unit":
                    Content.keep_moved_codes([content for holder in holders for content in holder.contents])
                yield from holders
                continue
            self._holder_count += 1  # the file's own ids repeat from one of its parts to the next
            if child.name == "trans-unit":
                yield TransUnit(str(self._holder_count), child, source, scope.within(child), self._line_end)
            else:
                yield Segment(str(self._holder_count), child, source, scope, self._line_end)

    def _with_references(self, text: str) -> str:
        """XML spells what its encoding can't hold as a number, so the encoding need never change."""
        foreign = (character for character in set(text) if not self._file.can_hold(character))
        return text.translate({ord(character): f"&#{ord(character)};" for character in foreign})
